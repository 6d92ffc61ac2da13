/* Opens and closes the SQL store, over a connection that a driver has made. It checks the stored
 * format before anything is written. */
#include "store/sql.h"

#include "base/memory.h"
#include "graph/durable/store_handle.h"
#include "store/calls/sql_calls.h"
#include "store/passages/passages.h"
#include "store/sql_history.h"

#include <inttypes.h>

static void free_store(void *data) {
    oa__sql_store *store = data;
    oa__sql_stop_renewing(store);
    if (store->reader.handle)
        store->driver->close(store->reader.handle);
    store->driver->close(store->writer.handle);
    oa__body_codec_free(store->codec);
    oa__history_forget_all(store);
    oa__index_clear(&store->last_saves, oa__sql_last_save_free);
    pthread_mutex_destroy(&store->writer.mutex);
    pthread_mutex_destroy(&store->reader.mutex);
    pthread_cond_destroy(&store->jobs_gathered);
    pthread_cond_destroy(&store->renewal_changed);
    pthread_mutex_destroy(&store->mutex);
    oa__free(store->name);
    oa__free(store);
}

static const oa_store_backend BACKEND = {
    .free_data = free_store,
    .save = oa__sql_save,
    .load = oa__sql_load,
    .load_run = oa__sql_load_run,
    .remove = oa__sql_remove,
    .list = oa__sql_list,
    .save_session = oa__sql_save_session,
    .load_session = oa__sql_load_session,
    .remove_session = oa__sql_remove_session,
    .list_sessions = oa__sql_list_sessions,
    .put = oa__sql_put,
    .get = oa__sql_get,
    .scan = oa__sql_scan,
    .add = oa__sql_add,
    .take_lease = oa__sql_take_lease,
    .end_lease = oa__sql_end_lease,
    .rewrite = oa__sql_rewrite,
    .history = oa__sql_history,
};

static oa_status read_format(oa__sql_store *store, int64_t *format, oa_error **err) {
    *format = 0;
    OA_TRY(store->driver->read_format(store->writer.handle, format, err));
    if (*format <= OA__STORE_FORMAT)
        return OA_OK;
    return oa_fail(err, OA_ERR_UNSUPPORTED,
                   "it has format %" PRId64 ", from a later version; this one reads format %d",
                   *format, OA__STORE_FORMAT);
}

static oa_status create_tables(oa__sql_store *store, oa_error **err) {
    static const oa__statement INSERT = {
        "INSERT INTO oa_format VALUES (" OA__SQL_NUMBER(OA__STORE_FORMAT) ", $1)", .blob = 1};
    OA_AUTO(oa_value) dictionary = NULL;
    OA_TRY(oa__sql_dictionary_new(&dictionary, err));
    OA_TRY(store->driver->execute(store->writer.handle, store->driver->schema, err));
    OA_TRY(oa__sql_run(store, &INSERT, oa_value_pack("[v]", dictionary), NULL, err));
    return oa__sql_use_dictionary(store, dictionary, err);
}

/* One transaction, so a crash leaves the store as it was. */
static oa_status change_format(oa__sql_store *store, oa_error **err) {
    OA_TRY(store->driver->execute(store->writer.handle, store->driver->begin_change, err));
    /* Another process may have done it while this one waited. */
    int64_t format = 0;
    OA_TRY(read_format(store, &format, err));
    if (format == 1)
        OA_TRY(oa__sql_set_format_1_aside(store, err));
    if (format < OA__STORE_FORMAT)
        OA_TRY(create_tables(store, err));
    if (format == 1)
        OA_TRY(oa__sql_copy_format_1(store, err));
    return store->driver->execute(store->writer.handle, "COMMIT", err);
}

static oa_status load_dictionary(oa__sql_store *store, oa_error **err) {
    static const oa__statement SELECT = {"SELECT dictionary FROM oa_format"};
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &SELECT, oa_value_new_list(), &rows, err));
    return oa__sql_use_dictionary(store, oa__sql_cell(rows, 0, 0), err);
}

static oa_status set_up(oa__sql_store *store, void *data, oa_error **err) {
    const oa_store_options *options = data;
    int64_t format = 0;
    OA_TRY(read_format(store, &format, err));
    if (format == 0 && options->create == OA_OFF)
        return oa_fail(err, OA_ERR_NOT_FOUND, "nothing has been stored there");
    if (format == 1 && options->upgrade == OA_OFF &&
        !(store->driver->is_read_only && store->driver->is_read_only(store->writer.handle)))
        return oa_fail(err, OA_ERR_CONFLICT, "it has format 1, and must be upgraded to be read");
    if (store->driver->set_up)
        OA_TRY(store->driver->set_up(store->writer.handle, format, err));
    oa_status status = format < OA__STORE_FORMAT ? change_format(store, err) : OA_OK;
    if (status)
        return format ? oa_error_wrap(err, status, "upgrading it from format 1") : status;
    OA_TRY(load_dictionary(store, err));
    return store->driver->open_reader(store->writer.handle, &store->reader.handle, err);
}

oa_status oa__sql_store_open(const oa__sql_driver *driver, void *connection, const char *name,
                             const oa_store_options *options, oa_store **out, oa_error **err) {
    oa__sql_store *store = OA__NEW(oa__sql_store);
    if (!store) {
        driver->close(connection);
        return oa__nomem(err);
    }
    *store = (oa__sql_store){.driver = driver,
                             .name = oa__strdup(name),
                             .timeout_ms = options->timeout_ms,
                             .cancel = options->cancel,
                             .writer = {PTHREAD_MUTEX_INITIALIZER, connection},
                             .reader = {PTHREAD_MUTEX_INITIALIZER},
                             .jobs_gathered = PTHREAD_COND_INITIALIZER,
                             .renewal_changed = PTHREAD_COND_INITIALIZER,
                             .mutex = PTHREAD_MUTEX_INITIALIZER};
    OA_AUTO(oa_store) handle = NULL;
    oa_store_backend backend = BACKEND;
    backend.data = store;
    OA_TRY(oa_store_new(&backend, options, &handle, err));
    handle->calls = &oa__sql_call_backend;
    handle->claim_with = oa__sql_claim_with;
    handle->put_json = oa__sql_put_json;
    handle->digest_runs = oa__sql_digest_runs;
    handle->passages = &oa__sql_passage_backend;
    OA_TRY(oa__made(store->name, err));
    oa_store_options given = *options;
    OA_TRY(oa__sql_perform(store, &store->writer, set_up, &given, err));
    *out = OA_MOVE(handle);
    return OA_OK;
}
