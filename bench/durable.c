/* Workloads that save to SQLite, and the bare synced commit that they are compared with. */
#include "workloads.h"

#include <openarmature/sys/llm_provider.h>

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

/* It is no script, so its calls are indexed for the cache as a real model's are. */
static oa_status answer_at_once(oa_llm_attempt *attempt, void *data, oa_value **out,
                                oa_error **err) {
    (void)attempt, (void)data;
    *out = oa_value_pack("{s:{s:s, s:s}, s:s, s:{s:i, s:i, s:i}}", "message", "role", "assistant",
                         "content", "It is on its way, and should arrive on Monday.",
                         "finish_reason", "stop", "usage", "prompt_tokens", 30, "completion_tokens",
                         12, "total_tokens", 42);
    return *out ? OA_OK : oa_fail(err, OA_ERR_NOMEM, "out of memory");
}

static oa_status ask_about_order(oa_step *step, oa_error **err) {
    char question[64];
    (void)snprintf(question, sizeof question, "Where is order %lld?",
                   (long long)oa_value_int(oa_step_get(step, "n")));
    OA_AUTO(oa_value) messages =
        oa_value_pack("[{s:s, s:s}, {s:s, s:s}]", "role", "system", "content",
                      "You answer questions about orders.", "role", "user", "content", question);
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_complete(oa_step_data(step), &(oa_llm_request){.messages = messages}, &response,
                           err));
    return count(step, err);
}

oa_status saved_calls(trial *self, oa_error **err) {
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_llm_new(&(oa_llm_provider){"bench", "instant", answer_at_once}, &llm, err));
    OA_AUTO(oa_builder) builder = loop_builder(self, ask_about_order, llm);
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
