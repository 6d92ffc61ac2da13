/* The durable store, which is the same over SQLite and PostgreSQL. */
#ifndef OA_STORE_SQL_H
#define OA_STORE_SQL_H

#include "base/buffer.h"
#include "store/index.h"
#include "store/sql_driver.h"

#include <pthread.h>
#include <stdatomic.h>

/* The most JSON in one row. Both databases stop at about twice as much. */
#define OA__SQL_MAX_BODY_BYTES ((size_t)512 << 20)
/* Declares a buffer for oa__body_from_lines(). */
#define OA__BODY_BUFFER(name) \
    OA__BUFFER(name);         \
    (name).max_bytes = OA__SQL_MAX_BODY_BYTES
/* An invocation that ends with no more JSON is packed into one row, which compresses better. */
#define OA__SQL_MAX_PACKED_BYTES 8192
/* How many rows a listing reads at a time. */
#define OA__SQL_PAGE_ROWS 256

/* An invocation owns this many ids in oa_records, from its number times as many. */
#define OA__SQL_RECORD_IDS 268435456
/* The condition that `id` is one of them. */
#define OA__SQL_RECORDS_OF(id, number) \
    id " >= " OA__SQL_FIRST_ID(number) " AND " id " < " OA__SQL_FIRST_ID(number " + 1")
#define OA__SQL_FIRST_ID(number) "(" number ") * " OA__SQL_NUMBER(OA__SQL_RECORD_IDS)

typedef struct oa__sql_job oa__sql_job;
typedef struct oa__history_cache oa__history_cache;
typedef struct oa__body_codec oa__body_codec;

typedef struct oa__sql_connection {
    pthread_mutex_t mutex;
    void *handle; /* the driver's */
} oa__sql_connection;

typedef struct oa__sql_store {
    const oa__sql_driver *driver;
    char *name;
    uint64_t timeout_ms;
    const oa_cancel *cancel;
    atomic_bool gave_up;   /* on a wait, since `cancel` was cancelled */
    oa__body_codec *codec; /* from oa__sql_use_dictionary(), before any body is read or written */

    /* The writer may wait for a lock or a disk, and a listing may be long, so they are apart. */
    oa__sql_connection writer;
    oa__sql_connection reader; /* also holds the leases */

    pthread_mutex_t mutex; /* for the rest */
    oa__sql_job *first_job;
    oa__sql_job *last_job;
    size_t job_count;
    bool committing;
    size_t jobs_expected;    /* a commit waits for this many, */
    uint64_t expected_by_ns; /* but no longer than this */
    pthread_cond_t jobs_gathered;
    oa__index last_saves; /* invocation id -> what was last committed for it, while it runs */
    oa__history_cache *histories; /* of the sessions that were used last, or NULL */
    pthread_cond_t renewal_changed;
    bool renewing; /* a thread renews the leases */
    bool closing;
} oa__sql_store;

static inline oa__sql_connection *oa__sql_reader(oa__sql_store *store) {
    return store->reader.handle ? &store->reader : &store->writer;
}

/* Work on the connection. It is called again after a transient failure, and may be called on
 * another thread. To refuse a write and let the others that share the transaction go on, it fails
 * with OA_ERR_CONFLICT, OA_ERR_LIMIT or OA_ERR_INVALID before it has changed anything. */
typedef oa_status (*oa__sql_work_fn)(oa__sql_store *store, void *data, oa_error **err);

/* Does the work in a transaction, which it shares with all that was waiting, and commits. */
OA_CHECKED oa_status oa__sql_write(oa__sql_store *store, oa__sql_work_fn work, void *data,
                                   oa_error **err);
/* The same, for work on one document that other processes may be writing too. */
OA_CHECKED oa_status oa__sql_write_shared(oa__sql_store *store, const char *collection,
                                          const char *key, oa__sql_work_fn work, void *data,
                                          oa_error **err);
/* The same, for work that removes users' data: it gets the space that is kept for a full disk, and
 * what it removed is then wiped from the store's files. */
OA_CHECKED oa_status oa__sql_delete(oa__sql_store *store, oa__sql_work_fn work, void *data,
                                    oa_error **err);
/* The last step of that, alone. */
OA_CHECKED oa_status oa__sql_wipe(oa__sql_store *store, oa_error **err);
/* After a write has failed: if the disk is full, frees that space, and says to try again. */
bool oa__sql_make_room(oa__sql_store *store);
/* Does the work outside a transaction, with the connection's mutex held. */
OA_CHECKED oa_status oa__sql_perform(oa__sql_store *store, oa__sql_connection *connection,
                                     oa__sql_work_fn work, void *data, oa_error **err);

/* Both take `parameters`, a list that may be NULL for want of memory, and set `*rows` to a list of
 * lists, or to NULL if there are none. */
/* On the writer, from inside a piece of work. `rows` may be NULL. */
OA_CHECKED oa_status oa__sql_run(oa__sql_store *store, const oa__statement *statement,
                                 oa_value *parameters, oa_value **rows, oa_error **err);
/* On the reader, from outside one. */
OA_CHECKED oa_status oa__sql_read(oa__sql_store *store, const oa__statement *statement,
                                  oa_value *parameters, oa_value **rows, oa_error **err);

/* Either of those two. */
typedef oa_status (*oa__sql_query_fn)(oa__sql_store *store, const oa__statement *statement,
                                      oa_value *parameters, oa_value **rows, oa_error **err);

static inline const oa_value *oa__sql_cell(const oa_value *rows, size_t row, size_t column) {
    return oa_value_at(oa_value_at(rows, row), column);
}

/* Bodies (sql_body.c): lines of JSON, compressed, with a checksum. The checksum continues from a
 * seed: the checksum of the row's key, or that of the row before it. */

typedef struct oa__body {
    oa_value *blob;
    int64_t checksum;
} oa__body;

#define OA__BODY(name) __attribute__((cleanup(oa__body_free))) oa__body name = {0}
void oa__body_free(oa__body *body);

/* Makes the compression dictionary of a new store (sql_dictionary.c). */
OA_CHECKED oa_status oa__sql_dictionary_new(oa_value **out, oa_error **err);
OA_CHECKED oa_status oa__sql_use_dictionary(oa__sql_store *store, const oa_value *dictionary,
                                            oa_error **err);
void oa__body_codec_free(oa__body_codec *codec);

int64_t oa__body_seed(const char *key);
/* Both replace what `*out` held. */
OA_CHECKED oa_status oa__body_from_lines(const oa__sql_store *store, const oa__buffer *lines,
                                         int64_t seed, oa__body *out, oa_error **err);
OA_CHECKED oa_status oa__body_encode(const oa__sql_store *store, const oa_value *value,
                                     int64_t seed, oa__body *out, oa_error **err);
/* Both read the checksum and the blob that a row has from `column` on. */
OA_CHECKED oa_status oa__body_to_lines(const oa__sql_store *store, const oa_value *row,
                                       size_t column, int64_t seed, oa__buffer *out,
                                       oa_error **err);
OA_CHECKED oa_status oa__body_decode(const oa__sql_store *store, const oa_value *row, size_t column,
                                     int64_t seed, oa_value **out, oa_error **err);
/* Passes on a failure to read `what` (such as "document") as damage to the store. */
OA_CHECKED oa_status oa__sql_damaged(const oa__sql_store *store, oa_status status, const char *what,
                                     const char *key, oa_error **err);

/* Records (sql_save.c and sql_load.c). */

/* Each takes its table's columns in order, apart from the number that the first returns. */
extern const oa__statement oa__sql_insert_invocation;
extern const oa__statement oa__sql_insert_record;
/* Drops what this process remembers of an invocation's history. */
void oa__sql_forget_last_save(oa__sql_store *store, const char *invocation_id);

/* Brings a stored summary up to date with its row's `status` column. */
OA_CHECKED oa_status oa__sql_update_status(oa_value **summary, const oa_value *status,
                                           oa_error **err);

/* Selects {id, checksum, data} of an invocation's rows, from its last snapshot on. */
extern const oa__statement oa__sql_latest_records;
/* Gives the value that such rows end with. `key` seeds the first. `query` reads the
 * history of a session, if they build on one.
 * @param[out] json_bytes How much JSON that took. */
OA_CHECKED oa_status oa__sql_replay(oa__sql_store *store, oa__sql_query_fn query,
                                    const oa_value *rows, const char *key, oa_value **out,
                                    size_t *json_bytes, oa_error **err);

/* Tags (sql_tags.c), which find the runs that may match a filter. */

/* Above every hash. */
#define OA__SQL_FIRST_EXPIRY_TAG 4294967296

/* Replaces a run's tags. `old` and `record` are records or summaries, and either may be NULL. */
OA_CHECKED oa_status oa__sql_retag(oa__sql_store *store, int64_t run, const oa_value *old,
                                   const oa_value *record, oa_error **err);
/* The same, where `old` is the stored summary of the invocation with this number. */
OA_CHECKED oa_status oa__sql_retag_stored(oa__sql_store *store, int64_t run, int64_t invocation,
                                          const oa_value *record, oa_error **err);
/* The tag of a run whose first wait expires at that time. A later time has no lower a tag. */
int64_t oa__sql_expiry_tag(double time_s);
/* Gives two tags, perhaps the same, that every run which matches has. False if there are none. */
bool oa__sql_filter_tags(const oa_run_filter *filter, int64_t tags[2]);
oa_status oa__sql_digest_runs(void *data, const char *label, const char *text, oa_value **out,
                              oa_error **err);

/* Format 1 (sql_migrate.c). Both are called inside the transaction that makes the tables: the first
 * before they are made, and the second after. */
OA_CHECKED oa_status oa__sql_set_format_1_aside(oa__sql_store *store, oa_error **err);
OA_CHECKED oa_status oa__sql_copy_format_1(oa__sql_store *store, oa_error **err);

/* The backend's functions. */

oa_status oa__sql_take_lease(void *data, const char *kind, const char *id, bool *taken,
                             oa_error **err);
void oa__sql_end_lease(void *data, const char *kind, const char *id);
/* Returns once no thread renews the leases. */
void oa__sql_stop_renewing(oa__sql_store *store);

oa_status oa__sql_save(void *data, const oa_value *record, oa_save_reason reason, oa_error **err);
void oa__sql_last_save_free(void *item);
oa_status oa__sql_remove(void *data, const oa_value *invocation_ids, oa_error **err);
oa_status oa__sql_rewrite(void *data, oa_error **err);

oa_status oa__sql_load(void *data, const char *invocation_id, oa_value **out, oa_error **err);
oa_status oa__sql_load_run(void *data, const char *id, oa_value **out, oa_error **err);
oa_status oa__sql_history(void *data, const char *run_id, oa_summary_fn visit, void *visit_data,
                          oa_error **err);
oa_status oa__sql_list(void *data, const oa_run_filter *filter, oa_summary_fn visit,
                       void *visit_data, oa_error **err);

oa_status oa__sql_put(void *data, const char *collection, const oa_value *documents,
                      const char *run_id, oa_error **err);
oa_status oa__sql_put_json(void *data, const char *collection, const oa_value *puts,
                           oa_error **err);
/* The halves of a put: one encodes, and the other writes within a transaction. */
oa_status oa__sql_plan_documents(const oa__sql_store *store, const char *collection,
                                 const oa_value *documents, const char *run_id, oa_value **changes,
                                 oa_error **err);
oa_status oa__sql_apply_documents(oa__sql_store *store, void *changes, oa_error **err);
oa_status oa__sql_claim_with(void *data, const oa_value *record, const char *collection,
                             const oa_value *documents, oa_error **err);
oa_status oa__sql_get(void *data, const char *collection, const char *key, oa_value **out,
                      oa_error **err);
oa_status oa__sql_scan(void *data, const char *collection, const char *prefix, const char *from,
                       size_t limit, oa_value **out, oa_error **err);
oa_status oa__sql_add(void *data, const char *collection, const char *key, int64_t amount,
                      int64_t ceiling, int64_t *total, oa_error **err);
oa_status oa__sql_save_session(void *data, const oa_value *record, oa_error **err);
oa_status oa__sql_load_session(void *data, const char *session_id, oa_value **out, oa_error **err);
oa_status oa__sql_remove_session(void *data, const char *session_id, oa_error **err);
oa_status oa__sql_list_sessions(void *data, const oa_session_filter *filter, oa_summary_fn visit,
                                void *visit_data, oa_error **err);

#endif
