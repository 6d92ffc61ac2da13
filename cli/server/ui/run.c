/* Shows one run: its history with a page of its steps, and its spans. routes.c names the handlers.
 * They read the store alone, and so serve a run whose file is not loaded. */
#include "ui.h"

#include "options/stores.h"
#include "short_history.h"

#include <string.h>

enum {
    FIRST_SPANS = 2000
};

static bool is_wanted(const http_request *request, const oa_value *step) {
    const char *node = ui_parameter(request, "node");
    const char *status = ui_parameter(request, "status");
    const char *own_node = oa_value_string(ui_outer_node(step));
    const char *own_status = cli_text_at(step, "status");
    return (!node || (own_node && !strcmp(node, own_node))) &&
           (!status || (own_status && !strcmp(status, own_status)));
}

/* With the parameter `whole`, the page is one step, with every message of its calls. */
static oa_status page_steps(const http_request *request, oa_value **history, oa_error **err) {
    UI_PAGE(page);
    bool whole = ui_parameter(request, "whole") != NULL;
    const oa_value *steps = oa_value_get(*history, "steps");
    OA_TRY(ui_page_begin(&page, request, whole ? 1 : UI_PAGE_ITEMS, err));
    for (size_t i = 0; i < oa_value_count(steps); i++) {
        if (!is_wanted(request, oa_value_at(steps, i)))
            continue;
        OA_AUTO(oa_value) step = oa_value_ref(oa_value_at(steps, i));
        if (ui_page_wants(&page)) {
            OA_TRY(
                oa_value_set_take(&step, "position", OA_TEMP(oa_value_new_int((int64_t)i)), err));
            OA_TRY(whole ? OA_OK : cli_shorten_step(&step, err));
        }
        OA_TRY(ui_page_offer(step, &page, err));
    }
    return ui_page_put(&page, history, "steps", err);
}

oa_status ui_get_run(http_request *request, oa_error **err) {
    OA_AUTO(oa_value) history = NULL;
    OA_AUTO(oa_value) path = NULL;
    OA_TRY(oa_history_load(ui_store(request), http_id(request), &history, err));
    OA_TRY(ui_trace_path(oa_value_get(history, "steps"), &path, err));
    OA_TRY(oa_value_set(&history, "path", path, err));
    OA_TRY(page_steps(request, &history, err));
    OA_TRY(ui_add_standing(request, &history, err));
    OA_TRY(oa_value_remove(&history, "signals", err));
    return ui_reply(request, OA_MOVE(history));
}

/* It reads no history, so the page can show it at once, and ask for it each second. */
oa_status ui_get_summary(http_request *request, oa_error **err) {
    static const char *const keys[] = {"run_id",        "graph",  "status",  "session_id",
                                       "metadata",      "labels", "usage",   "started_at",
                                       "last_saved_at", "error",  "standing"};
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) summary = NULL;
    OA_TRY(cli_load_run(ui_store(request), http_id(request), &record, err));
    OA_TRY(ui_add_standing(request, &record, err));
    for (size_t i = 0; i < CLI_COUNT(keys); i++)
        if (oa_value_get(record, keys[i]))
            OA_TRY(oa_value_set(&summary, keys[i], oa_value_get(record, keys[i]), err));
    return ui_reply(request, OA_MOVE(summary));
}

/* The first spans can be drawn while the page asks for `all`. */
oa_status ui_get_spans(http_request *request, oa_error **err) {
    OA_AUTO(oa_value) spans = NULL;
    OA_TRY(oa_trace_load(ui_store(request), http_id(request), &spans, err));
    int64_t total = (int64_t)oa_value_count(spans);
    if (!ui_parameter(request, "all"))
        OA_TRY(oa_value_slice(&spans, 0, FIRST_SPANS, err));
    return ui_reply(request, oa_value_pack("{s:v, s:I}", "spans", spans, "total", total));
}
