/* Opens and closes the SQL store, over a connection that a driver has made. It checks the stored
 * format before anything is written. */
#include "store/sql.h"

#include "base/memory.h"

#include <inttypes.h>

static void free_store(void *data) {
    oa__sql_store *store = data;
    store->driver->close(store->connection);
    oa__index_clear(&store->last_saves, oa__sql_last_save_free);
    pthread_mutex_destroy(&store->connection_mutex);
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
};

static oa_status set_up(oa__sql_store *store, void *data, oa_error **err) {
    const oa_switch *create = data;
    int64_t format = 0;
    OA_TRY(store->driver->read_format(store->connection, &format, err));
    if (format > OA__STORE_FORMAT)
        return oa_fail(err, OA_ERR_UNSUPPORTED,
                       "it has format %" PRId64 ", from a later version; this one reads format %d",
                       format, OA__STORE_FORMAT);
    if (format == 0 && *create == OA_OFF)
        return oa_fail(err, OA_ERR_NOT_FOUND, "nothing has been stored there");
    return store->driver->set_up(store->connection, format == 0, err);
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
                             .connection_mutex = PTHREAD_MUTEX_INITIALIZER,
                             .connection = connection,
                             .mutex = PTHREAD_MUTEX_INITIALIZER};
    OA_AUTO(oa_store) handle = NULL;
    oa_store_backend backend = BACKEND;
    backend.data = store;
    OA_TRY(oa_store_new(&backend, options, &handle, err));
    OA_TRY(oa__made(store->name, err));
    oa_switch create = options->create;
    OA_TRY(oa__sql_perform(store, set_up, &create, err));
    *out = OA_MOVE(handle);
    return OA_OK;
}
