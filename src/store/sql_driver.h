/* What SQLite and PostgreSQL each supply to the SQL store: its connections, and its dialect.
 *
 * One thread at a time uses a connection.
 * A driver marks an error as transient if the transaction certainly
 * took no effect and may succeed when it is tried again. */
#ifndef OA_STORE_SQL_DRIVER_H
#define OA_STORE_SQL_DRIVER_H

#include <openarmature/sys/store.h>

/* The version of the stored format. docs/durability.md describes it. */
#define OA__STORE_FORMAT 2

#define OA__SQL_QUOTE(text) #text
#define OA__SQL_NUMBER(constant) OA__SQL_QUOTE(constant)

/* The tables, given a dialect's types for: a key that numbers new rows, an integer key that the
 * rows are stored in order of, text that sorts by bytes, and a blob. `index_only` follows a table
 * that is all key. */
// clang-format off
#define OA__SQL_SCHEMA(serial, rowid, key, blob, index_only)                                      \
    "CREATE TABLE oa_format (version BIGINT PRIMARY KEY, dictionary " blob " NOT NULL);"          \
    "CREATE TABLE IF NOT EXISTS oa_runs (number " serial ", run_id " key " NOT NULL UNIQUE,"      \
    " epoch BIGINT NOT NULL, invocation BIGINT NOT NULL);"                                        \
    "CREATE TABLE oa_invocations (number " serial ", invocation_id " key " NOT NULL UNIQUE,"      \
    " run_id " key " NOT NULL, status TEXT NOT NULL, checksum BIGINT NOT NULL,"                   \
    " summary " blob " NOT NULL);"                                                                \
    "CREATE INDEX oa_invocations_run ON oa_invocations (run_id);"                                 \
    "CREATE TABLE oa_records (id " rowid ", is_snapshot BIGINT NOT NULL,"                         \
    " saved_at DOUBLE PRECISION NOT NULL, node_count BIGINT NOT NULL, checksum BIGINT NOT NULL,"  \
    " data " blob " NOT NULL, usage TEXT);"                                                       \
    "CREATE TABLE oa_tags (tag BIGINT NOT NULL, run BIGINT NOT NULL,"                             \
    " PRIMARY KEY (tag, run))" index_only ";"                                                     \
    "CREATE TABLE oa_replies (key BIGINT NOT NULL, record BIGINT NOT NULL,"                       \
    " PRIMARY KEY (key, record))" index_only ";"                                                  \
    "CREATE TABLE oa_documents (collection " key " NOT NULL, key " key " NOT NULL,"               \
    " run_id " key ", checksum BIGINT NOT NULL, data " blob " NOT NULL,"                          \
    " PRIMARY KEY (collection, key));"                                                            \
    "CREATE INDEX oa_documents_run ON oa_documents (run_id) WHERE run_id IS NOT NULL;"          \
    "CREATE TABLE oa_sessions (session_id " key " PRIMARY KEY, history BIGINT NOT NULL UNIQUE,"   \
    " position BIGINT NOT NULL, checksum BIGINT NOT NULL, summary " blob " NOT NULL);"            \
    "CREATE TABLE oa_session_records (history BIGINT NOT NULL, position BIGINT NOT NULL,"         \
    " checksum BIGINT NOT NULL, data " blob " NOT NULL, PRIMARY KEY (history, position));"        \
    "CREATE TABLE oa_session_turns (invocation " rowid ", history BIGINT NOT NULL);"              \
    "CREATE INDEX oa_session_turns_history ON oa_session_turns (history);"
// clang-format on

/* Statements are static, and a driver prepares each of them once. */
typedef struct oa__statement {
    const char *text; /* with parameters $1, $2 and so on */
    bool locks;       /* the rows that it selects stay locked until the transaction ends */
    bool numbers;     /* it inserts one row, and gives its `number`; RETURNING is slow in SQLite */
    size_t blob;      /* the number of the parameter that is a blob, or 0 */
} oa__statement;

/* At least as many as the SQL store has. */
#define OA__SQL_MAX_STATEMENTS 128
#define OA__SQL_MAX_PARAMETERS 7

/* How often a store that has taken a lease renews its leases, if its driver needs that. */
#define OA__SQL_RENEW_MS 1000

typedef struct oa__sql_driver {
    const char *schema;       /* creates the tables */
    const char *begin_change; /* begins a transaction that no other change of the tables overlaps */
    uint64_t max_retry_wait_ms;
    const struct oa__word_statements *words; /* passages/schema.h */

    /* Gives the version of the stored format, or 0 if there are no tables yet. Writes nothing. */
    oa_status (*read_format)(void *connection, int64_t *format, oa_error **err);
    /* Whether nothing that is done on the connection can change the store. May be NULL. */
    bool (*is_read_only)(void *connection);
    /* Called once the format is known to be one of ours. May be NULL. */
    oa_status (*set_up)(void *connection, int64_t format, oa_error **err);
    /* Makes a second connection, for reads and leases, or gives NULL if the first must serve. */
    oa_status (*open_reader)(void *connection, void **reader, oa_error **err);
    oa_free_fn close;

    /* Runs statements that have no parameters. */
    oa_status (*execute)(void *connection, const char *script, oa_error **err);
    oa_status (*begin)(void *connection, oa_error **err);
    /* Appends each row to `*rows` as a list. `parameters` lists strings, numbers and nulls.
     * If `rows` is NULL, a failure may be reported by a later call in the same transaction. */
    oa_status (*run)(void *connection, const oa__statement *statement, const oa_value *parameters,
                     oa_value **rows, oa_error **err);
    oa_status (*commit)(void *connection, oa_error **err);
    /* Abandons the transaction, if there is one. */
    void (*roll_back)(void *connection);

    /* After a failed removal: frees disk space if it failed for want of that, and says whether
     * another try may help. May be NULL. */
    bool (*make_room)(void *connection);
    /* Empties the log, which still holds what was removed. May be NULL. */
    oa_status (*wipe)(void *connection, oa_error **err);
    /* As in oa_store_backend, but the log may still need wiping. May be NULL. */
    oa_status (*rewrite)(void *connection, oa_error **err);
    /* Whether any process is doing that now. It may be called from any thread. May be NULL. */
    bool (*is_being_rewritten)(void *connection);

    /* Locks that end with the process. A connection is never asked for a key that it holds. */
    oa_status (*try_lock)(void *connection, int64_t key, bool *taken, oa_error **err);
    void (*unlock)(void *connection, int64_t key);
    /* Keeps the locks alive, and takes back any that an outage cost. May be NULL. */
    void (*renew_locks)(void *connection);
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
/* One that has no file, and so can take no lease. */
OA_CHECKED oa_status oa__sqlite_store_open_in_memory(oa_store **out, oa_error **err);
OA_CHECKED oa_status oa__postgres_store_open(const char *url, const oa_store_options *options,
                                             oa_store **out, oa_error **err);

#endif
