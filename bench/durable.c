/* Workloads that save to SQLite, and the bare synced commit that they are compared with. */
#include "workloads.h"

#include <sqlite3.h>

#define SAVED_CONCURRENCY 100

static bool commit_rows(trial *self, sqlite3 *db) {
    sqlite3_stmt *insert = NULL;
    bool sound = sqlite3_exec(db,
                              "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
                              "CREATE TABLE steps (id INTEGER PRIMARY KEY, body BLOB)",
                              NULL, NULL, NULL) == SQLITE_OK &&
                 sqlite3_prepare_v2(db, "INSERT INTO steps (body) VALUES (zeroblob(100))", -1,
                                    &insert, NULL) == SQLITE_OK;
    trial_start(self);
    for (int64_t i = 0; sound && i < self->size; i++)
        sound = sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK;
    trial_stop(self);
    sqlite3_finalize(insert);
    return sound;
}

oa_status bare_commits(trial *self, oa_error **err) {
    sqlite3 *db = NULL;
    oa_status status = OA_OK;
    if (sqlite3_open(self->scratch, &db) != SQLITE_OK || !commit_rows(self, db))
        status = oa_fail(err, OA_ERR_IO, "SQLite: %s", sqlite3_errmsg(db));
    sqlite3_close(db);
    return status;
}

static oa_status run_saved(trial *self, oa_builder *builder, const char *field, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa_store_open(self->scratch, NULL, &store, err));
    oa_builder_set_checkpointer(builder, store);
    OA_TRY(oa_builder_compile(builder, &graph, err));
    return trial_invoke(self, graph, NULL, NULL, field, err);
}

oa_status saved_loop(trial *self, oa_error **err) {
    OA_AUTO(oa_builder) builder = loop_builder(self, count, NULL);
    return run_saved(self, builder, "n", err);
}

oa_status saved_history(trial *self, oa_error **err) {
    OA_AUTO(oa_builder) builder = history_builder(self);
    return run_saved(self, builder, "history", err);
}

oa_status saved_fan_out(trial *self, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(oa_store_open(self->scratch, NULL, &store, err));
    return run_fan_out(self, double_item, NULL, SAVED_CONCURRENCY, store, err);
}
