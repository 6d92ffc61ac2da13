/* Decides about a retry that has no key, for recognise.c. The official clients send one after a
 * timeout or a lost connection, when no header of ours can stop them, and say only how many tries
 * came before. So an earlier run of the same content may be this call's, or an equal call's, and
 * nothing tells which: even a reply that was sent whole may have been lost on its way.
 *
 * A retry therefore never gets an earlier run's reply. It runs if that is harmless whichever of
 * those runs was its own, and is refused otherwise. */
#include "parts.h"

#include <string.h>
#include <time.h>

enum {
    /* By default those clients make three tries, and give each ten minutes. */
    ALL_TRIES_S = 1800
};

static bool has_tools(const serve_pipeline *served) {
    return oa_value_count(oa_value_get(oa_pipeline_describe(served->pipeline), "tools")) > 0;
}

static oa_status stop_at_tool(const oa_value *call, void *data, oa_error **err) {
    (void)data;
    return strcmp(cli_text_at(call, "kind"), "tool") ? OA_OK : oa_fail(err, OA_ERR_LIMIT, "a tool");
}

bool serve_may_have_called_tool(const serve_server *server, const serve_pipeline *served,
                                const char *run_id) {
    if (!has_tools(served))
        return false;
    /* A call is saved once it has ended, so a run that was cut off may have made one more. One that
     * waits may make its call once it is answered. */
    OA_AUTO(oa_value) record = NULL;
    return !server->store ||
           !oa_value_bool(oa_value_get(oa_pipeline_describe(served->pipeline), "record")) ||
           oa_store_load_run(server->store, run_id, &record, NULL) != OA_OK || !record ||
           serve_has_status(record, "running") || serve_has_status(record, "suspended") ||
           oa_store_list_calls(server->store, run_id, stop_at_tool, NULL, NULL) != OA_OK;
}

/* Only a turn that has failed, or that died and that no server continues, adds nothing to its
 * session. The lease comes first: a run that has none has saved all that it will. */
static bool may_be_in_session(oa_store *store, const char *run_id) {
    OA_AUTO(oa_value) record = NULL;
    bool is_live = false;
    if (oa_store_run_is_live(store, run_id, &is_live, NULL) != OA_OK || is_live ||
        oa_store_load_run(store, run_id, &record, NULL) != OA_OK)
        return true;
    if (serve_has_status(record, "running"))
        return oa_value_bool(oa_value_get(oa_value_get(record, "labels"), SERVE_LABEL));
    return serve_has_status(record, "completed") || serve_has_status(record, "suspended");
}

static bool is_recent(const oa_value *run) {
    return serve_has_status(run, "running") ||
           (double)time(NULL) - oa_value_float(oa_value_get(run, "last_saved_at")) < ALL_TRIES_S;
}

/* `run` is NULL without a store. */
static oa_status refuse(const char *effect, const oa_value *run, oa_error **err) {
    return oa_fail_with(err, OA_ERR_CONFLICT, &(oa_error_options){.category = "retry_refused"},
                        "this may be a retry of an equal request that %s%s%s; send each request "
                        "with an Idempotency-Key, and its retries get its reply",
                        effect, run ? ", in run " : "", run ? cli_text_at(run, "run_id") : "");
}

typedef struct search {
    const serve_repeatable *retry;
    bool is_over; /* no older run can matter */
} search;

static oa_status check_equal_run(const oa_value *summary, void *data, oa_error **err) {
    search *self = data;
    const serve_server *server = self->retry->server;
    const char *run_id = cli_text_at(summary, "run_id");
    bool has_session = cli_text_at(summary, "session_id") != NULL;
    self->is_over = !is_recent(summary) || !(has_session || has_tools(self->retry->pipeline));
    if (self->is_over)
        return OA_ERR_LIMIT;
    if (serve_may_have_called_tool(server, self->retry->pipeline, run_id))
        return refuse("may call or have called a tool", summary, err);
    if (has_session && may_be_in_session(server->store, run_id))
        return refuse("took a turn in this session", summary, err);
    return OA_OK;
}

oa_status serve_check_retry(const serve_repeatable *self, oa_error **err) {
    if (!self->server->store)
        return has_tools(self->pipeline) ? refuse("may have called a tool", NULL, err) : OA_OK;
    if (self->continues) {
        OA_AUTO(oa_value) run = NULL;
        OA_TRY(serve_find_first(self, &run, err));
        return run && is_recent(run) ? refuse("was accepted", run, err) : OA_OK;
    }
    search equal = {self};
    oa_status status = serve_list_begun(self, 0, check_equal_run, &equal, err);
    if (!equal.is_over)
        return status;
    if (err)
        oa_error_free(OA_MOVE(*err));
    return OA_OK;
}
