/* What SQLite and PostgreSQL each supply to the SQL store: one connection, and its dialect.
 *
 * One thread at a time calls a driver. It marks an error as transient if the transaction certainly
 * took no effect and may succeed when it is tried again. */
#ifndef OA_STORE_SQL_DRIVER_H
#define OA_STORE_SQL_DRIVER_H

#include <openarmature/sys/store.h>

/* The version of the stored format. docs/durability.md describes it. */
#define OA__STORE_FORMAT 1

#define OA__SQL_QUOTE(text) #text
#define OA__SQL_NUMBER(constant) OA__SQL_QUOTE(constant)

/* The tables, given a dialect's types for: a key that numbers new rows, an integer key that the
 * rows are stored in order of, and text that sorts by bytes. */
// clang-format off
#define OA__SQL_SCHEMA(serial, rowid, key)                                                        \
    "CREATE TABLE IF NOT EXISTS oa_format (version BIGINT PRIMARY KEY);"                          \
    "INSERT INTO oa_format VALUES (" OA__SQL_NUMBER(OA__STORE_FORMAT) ") ON CONFLICT DO NOTHING;" \
    "CREATE TABLE IF NOT EXISTS oa_runs (number " serial ", run_id " key " NOT NULL UNIQUE,"      \
    " epoch BIGINT NOT NULL, invocation BIGINT NOT NULL);"                                        \
    "CREATE TABLE IF NOT EXISTS oa_invocations (number " serial ","                               \
    " invocation_id " key " NOT NULL UNIQUE, run_id " key " NOT NULL, status TEXT NOT NULL,"      \
    " checksum BIGINT NOT NULL, heading TEXT NOT NULL);"                                          \
    "CREATE INDEX IF NOT EXISTS oa_invocations_run ON oa_invocations (run_id);"                   \
    "CREATE TABLE IF NOT EXISTS oa_records (id " rowid ", saved_at DOUBLE PRECISION NOT NULL,"    \
    " node_count BIGINT NOT NULL, checksum BIGINT NOT NULL, body TEXT NOT NULL);"                 \
    "CREATE TABLE IF NOT EXISTS oa_documents (collection " key " NOT NULL, key " key " NOT NULL," \
    " run_id " key ", checksum BIGINT NOT NULL, body TEXT NOT NULL,"                              \
    " PRIMARY KEY (collection, key));"                                                            \
    "CREATE INDEX IF NOT EXISTS oa_documents_run ON oa_documents (run_id)"                        \
    " WHERE run_id IS NOT NULL;"
// clang-format on

/* Statements are static, and a driver prepares each of them once. */
typedef struct oa__statement {
    const char *text; /* with parameters $1, $2 and so on */
    bool locks;       /* the rows that it selects stay locked until the transaction ends */
} oa__statement;

/* At least as many as the SQL store has. */
#define OA__SQL_MAX_STATEMENTS 48
#define OA__SQL_MAX_PARAMETERS 6

typedef struct oa__sql_driver {
    /* Gives the version of the stored format, or 0 if there are no tables yet. Writes nothing. */
    oa_status (*read_format)(void *connection, int64_t *format, oa_error **err);
    /* Called once the format is known to be ours. Another process may be creating the tables too.
     */
    oa_status (*set_up)(void *connection, bool create_tables, oa_error **err);
    oa_status (*begin)(void *connection, oa_error **err);
    /* Appends each row to `*rows` as a list. `parameters` lists strings, numbers and nulls. */
    oa_status (*run)(void *connection, const oa__statement *statement, const oa_value *parameters,
                     oa_value **rows, oa_error **err);
    oa_status (*commit)(void *connection, oa_error **err);
    /* Abandons the transaction, if there is one. */
    void (*roll_back)(void *connection);
    oa_free_fn close;
    uint64_t max_retry_pause_ms;
} oa__sql_driver;

/* How long a call may still wait once the store's token is cancelled. */
#define OA__SQL_STOPPING_MS 2000
/* The deadline, brought forward to that if the token is cancelled. */
uint64_t oa__sql_hurry(const oa_cancel *cancel, uint64_t deadline_ns);

/* Where a driver keeps a statement: its place in `known`, which is taken on first use. */
size_t oa__statement_slot(const oa__statement *known[OA__SQL_MAX_STATEMENTS],
                          const oa__statement *statement);

/* Makes a store over the connection, which it takes even on failure. `name` stands for the store in
 * errors. Here and below, `options->timeout_ms` has had its default applied. */
OA_CHECKED oa_status oa__sql_store_open(const oa__sql_driver *driver, void *connection,
                                        const char *name, const oa_store_options *options,
                                        oa_store **out, oa_error **err);

OA_CHECKED oa_status oa__sqlite_store_open(const char *path, const oa_store_options *options,
                                           oa_store **out, oa_error **err);
OA_CHECKED oa_status oa__postgres_store_open(const char *url, const oa_store_options *options,
                                             oa_store **out, oa_error **err);

#endif
