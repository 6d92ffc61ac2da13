/* Says how a run stands, where its status alone would mislead. The handlers in this folder call it
 * for each run that they show, so that the page has no such rule of its own. */
#include "ui.h"

/* A history has no `suspension`, but lists the waits that a person could answer. */
static bool is_with_vendor(const oa_value *run) {
    const oa_value *signals = oa_value_get(run, "signals");
    return signals ? serve_has_status(run, "suspended") && oa_value_count(signals) == 0
                   : oa_record_waits_for_vendor(run);
}

/* A run that is not live is read again, since it may simply have ended meanwhile. */
static oa_status is_interrupted(oa_store *store, const oa_value *run, bool *out, oa_error **err) {
    OA_AUTO(oa_value) latest = NULL;
    bool live = true;
    if (serve_has_status(run, "running"))
        OA_TRY(oa_store_run_is_live(store, cli_text_at(run, "run_id"), &live, err));
    if (!live)
        OA_TRY(oa_store_load_run(store, cli_text_at(run, "run_id"), &latest, err));
    *out = serve_has_status(latest, "running");
    return OA_OK;
}

oa_status ui_add_standing(const http_request *request, oa_value **run, oa_error **err) {
    bool interrupted = false;
    OA_TRY(is_interrupted(ui_store(request), *run, &interrupted, err));
    const char *standing = is_with_vendor(*run) ? "with_vendor" : cli_text_at(*run, "status");
    if (interrupted)
        standing = "interrupted";
    return oa_value_set_take(run, "standing", OA_TEMP(oa_value_pack("s", standing)), err);
}

oa_status ui_add_standings(const http_request *request, oa_value **runs, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(*runs); i++) {
        OA_AUTO(oa_value) run = oa_value_ref(oa_value_at(*runs, i));
        OA_TRY(ui_add_standing(request, &run, err));
        OA_TRY(oa_value_set_at(runs, i, run, err));
    }
    return OA_OK;
}
