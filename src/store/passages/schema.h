/* The tables of indexes, which each driver adds to those of OA__SQL_SCHEMA. */
#ifndef OA_STORE_PASSAGES_SCHEMA_H
#define OA_STORE_PASSAGES_SCHEMA_H

#include "store/sql_driver.h"

// clang-format off
#define OA__SQL_PASSAGE_SCHEMA(serial, rowid, key, blob)                                          \
    "CREATE TABLE oa_shards (number " serial ", name " key ", owner " key ", model " key ","      \
    " chunking TEXT, dimensions BIGINT NOT NULL, added BIGINT NOT NULL, removed BIGINT NOT NULL," \
    " UNIQUE (name, owner, model));"                                                              \
    "CREATE TABLE oa_sources (id " rowid ", shard BIGINT NOT NULL, name " key " NOT NULL,"        \
    " passages BIGINT NOT NULL, digest TEXT NOT NULL, origin TEXT, codes " blob " NOT NULL,"      \
    " UNIQUE (shard, name));"                                                                     \
    "CREATE TABLE oa_passages (id " rowid ", vector BIGINT NOT NULL, checksum BIGINT NOT NULL,"   \
    " data " blob " NOT NULL);"                                                                   \
    "CREATE TABLE oa_vectors (key " rowid ", shard BIGINT NOT NULL, data " blob " NOT NULL);"     \
    "CREATE INDEX oa_vectors_shard ON oa_vectors (shard);"                                        \
    "CREATE INDEX oa_passages_vector ON oa_passages (vector);"

#define OA__SQLITE_WORDS_SCHEMA                                                                   \
    "CREATE VIRTUAL TABLE oa_words USING fts5 (words, tokenize = 'porter ascii');"
#define OA__POSTGRES_WORDS_SCHEMA                                                                 \
    "CREATE TABLE oa_words (id BIGINT PRIMARY KEY, words tsvector NOT NULL);"                     \
    "CREATE INDEX oa_words_words ON oa_words USING gin (words)"                                   \
    " WITH (gin_pending_list_limit = 256);" /* in KiB: each query reads all that is pending */
// clang-format on

/* FTS5 removes a row by noting that it is gone, and keeps its words until segments are merged. */
#define OA__SQLITE_MERGE_WORDS "INSERT INTO oa_words (oa_words) VALUES ('optimize');"

/* Gives SQLite's result code. */
struct sqlite3;
int oa__sqlite_add_weight(struct sqlite3 *db);

/* The statements on oa_words, where the dialects differ. Words are given with spaces between. */
typedef struct oa__word_statements {
    oa__statement insert; /* id, words, shard */
    oa__statement remove; /* the first id, and the one past the last */
    /* These take words, a shard and a limit, and find the passages that have all of the words. */
    oa__statement count;
    oa__statement count_one; /* the same for a single word, if that has a cheaper way */
    oa__statement match;     /* gives {id, weight} */
} oa__word_statements;

extern const oa__word_statements oa__sqlite_words, oa__postgres_words;

#endif
