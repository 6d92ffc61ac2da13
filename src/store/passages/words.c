/* Finds passages by their words, with SQLite's FTS5 or PostgreSQL's text search. src/index/ calls
 * it. It assumes words that hold no ASCII but lower-case letters and digits, so that none is an
 * operator to FTS5. Each database stems English words in its own way. */
#include "store/passages/passages.h"
#include "store/passages/schema.h"
#include "store/sql.h"

#include <string.h>

#define SHARD_IDS OA__SQL_NUMBER(OA__SHARD_IDS)

#define FTS5_MATCHES                                                      \
    " FROM oa_words WHERE oa_words MATCH $1 AND rowid >= $2 * " SHARD_IDS \
    " AND rowid < ($2 + 1) * " SHARD_IDS " LIMIT $3"

const oa__word_statements oa__sqlite_words = {
    .insert = {"INSERT INTO oa_words (rowid, words) VALUES ($1, $2)"},
    .remove = {"DELETE FROM oa_words WHERE rowid >= $1 AND rowid < $2"},
    .count = {"SELECT count(*) FROM (SELECT 1" FTS5_MATCHES ")"},
    .match = {"SELECT rowid, oa_weight(oa_words)" FTS5_MATCHES}};

/* The shard is a word of each passage, so that one index answers the whole condition. A query of
 * only stop words is empty, and would leave just that word. */
#define TS_QUERY "plainto_tsquery('english', $1)"
#define TS_MATCHES                                   \
    " FROM oa_words WHERE numnode(" TS_QUERY ") > 0" \
    " AND words @@ (" TS_QUERY " && ('#' || $2)::tsquery) LIMIT $3"

/* GIN lists every match before LIMIT sees the first, which for a common word is most of the shard.
 * So each passage also has its block of ids as a word, and a count takes the blocks in turn until
 * it has enough. Several words together have fewer matches, and are quicker in one go. */
#define BLOCK_IDS "8192" /* which divides SHARD_IDS */
#define BLOCK_FROM(id)                                                                \
    "(SELECT min(id) FROM oa_words WHERE id >= " id " AND id < ($2 + 1) * " SHARD_IDS \
    ") / " BLOCK_IDS
// clang-format off
#define TS_MATCHES_BY_BLOCK                                                                        \
    " FROM (WITH RECURSIVE blocks (block) AS (SELECT " BLOCK_FROM("$2 * " SHARD_IDS)               \
    "  UNION ALL SELECT " BLOCK_FROM("(block + 1) * " BLOCK_IDS)                                   \
    "  FROM blocks WHERE block IS NOT NULL) SELECT block FROM blocks) AS blocks,"                  \
    " LATERAL (SELECT 1 FROM oa_words WHERE words @@ (" TS_QUERY " && ('#b' || block)::tsquery)"   \
    "  OFFSET 0) AS matches WHERE numnode(" TS_QUERY ") > 0 LIMIT $3"
// clang-format on

const oa__word_statements oa__postgres_words = {
    .insert = {"INSERT INTO oa_words VALUES ($1, to_tsvector('english', $2)"
               " || array_to_tsvector(ARRAY['#' || $3, '#b' || $1 / " BLOCK_IDS "]))"},
    .remove = {"DELETE FROM oa_words WHERE id >= $1 AND id < $2"},
    .count = {"SELECT count(*) FROM (SELECT 1" TS_MATCHES ") AS found"},
    .count_one = {"SELECT count(*) FROM (SELECT 1" TS_MATCHES_BY_BLOCK ") AS found"},
    .match = {"SELECT id, ts_rank(words, (SELECT " TS_QUERY "), 1)::float8" TS_MATCHES}};

oa_status oa__words_count(oa__passage_store *store, int64_t shard, const oa_value *words,
                          int64_t limit, int64_t *out, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    const oa__word_statements *statements = store->driver->words;
    const char *space = strchr(oa_value_string(words), ' ');
    bool is_one = statements->count_one.text && (!space || !space[1]);
    OA_TRY(oa__sql_read(store, is_one ? &statements->count_one : &statements->count,
                        oa_value_pack("[v, I, I]", words, shard, limit), &rows, err));
    *out = oa_value_int(oa__sql_cell(rows, 0, 0));
    return OA_OK;
}

oa_status oa__words_match(oa__passage_store *store, int64_t shard, const oa_value *words,
                          int64_t limit, oa_value **out, oa_error **err) {
    return oa__sql_read(store, &store->driver->words->match,
                        oa_value_pack("[v, I, I]", words, shard, limit), out, err);
}
