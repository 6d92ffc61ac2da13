/* Finds passages by their words, with SQLite's FTS5 or PostgreSQL's text search. src/index/ calls
 * it. It assumes words that hold no ASCII but lower-case letters and digits, so that none is an
 * operator to FTS5. Each database stems English words in its own way. */
#include "store/passages/passages.h"
#include "store/passages/schema.h"
#include "store/sql.h"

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

const oa__word_statements oa__postgres_words = {
    .insert = {"INSERT INTO oa_words VALUES ($1, to_tsvector('english', $2)"
               " || array_to_tsvector(ARRAY['#' || $3]))"},
    .remove = {"DELETE FROM oa_words WHERE id >= $1 AND id < $2"},
    .count = {"SELECT count(*) FROM (SELECT 1" TS_MATCHES ") AS found"},
    .match = {"SELECT id, ts_rank(words, (SELECT " TS_QUERY "), 1)::float8" TS_MATCHES}};

oa_status oa__words_count(oa__passage_store *store, int64_t shard, const oa_value *words,
                          int64_t limit, int64_t *out, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(store, &store->driver->words->count,
                        oa_value_pack("[v, I, I]", words, shard, limit), &rows, err));
    *out = oa_value_int(oa__sql_cell(rows, 0, 0));
    return OA_OK;
}

oa_status oa__words_match(oa__passage_store *store, int64_t shard, const oa_value *words,
                          int64_t limit, oa_value **out, oa_error **err) {
    return oa__sql_read(store, &store->driver->words->match,
                        oa_value_pack("[v, I, I]", words, shard, limit), out, err);
}
