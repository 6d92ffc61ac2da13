/* Shows one run: its history with a page of its steps, its spans, and what it waits for. routes.c
 * names the handlers. They read the store alone, and so serve a run whose file is not loaded. */
#include "ui.h"

#include "options/stores.h"
#include "short_history.h"
#include "terminal/approval.h"

#include <string.h>

enum {
    PAGE_WAITS = 10,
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
    OA_TRY(oa_value_remove(&history, "signals", err));
    return ui_reply(request, OA_MOVE(history));
}

/* It reads no history, so the page can show it at once, and ask for it each second. */
oa_status ui_get_summary(http_request *request, oa_error **err) {
    static const char *const keys[] = {"run_id", "graph", "status",     "session_id",    "metadata",
                                       "labels", "usage", "started_at", "last_saved_at", "error"};
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) summary = NULL;
    bool live = false;
    OA_TRY(cli_load_run(ui_store(request), http_id(request), &record, err));
    for (size_t i = 0; i < CLI_COUNT(keys); i++)
        if (oa_value_get(record, keys[i]))
            OA_TRY(oa_value_set(&summary, keys[i], oa_value_get(record, keys[i]), err));
    const char *status = cli_text_at(record, "status");
    if (status && !strcmp(status, "running"))
        OA_TRY(oa_store_run_is_live(ui_store(request), cli_text_at(record, "run_id"), &live, err));
    OA_TRY(oa_value_set(&summary, "live", oa_value_new_bool(live), err));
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

/* The model call that led to a wait: the last one in the graph where that was raised. */
static const oa_value *call_before(const oa_value *steps, const oa_value *wait) {
    const oa_value *place = oa_value_get(wait, "place");
    for (size_t i = oa_value_count(steps); i-- > 0;) {
        const oa_value *step = oa_value_at(steps, i);
        const oa_value *calls = oa_value_get(step, "calls");
        if (place && !oa_value_equal(oa_value_get(step, "place"), place))
            continue;
        for (size_t j = oa_value_count(calls); j-- > 0;)
            if (!strcmp(cli_text_at(oa_value_at(calls, j), "kind"), "llm"))
                return oa_value_at(calls, j);
    }
    return NULL;
}

oa_status ui_get_waits(http_request *request, oa_error **err) {
    UI_PAGE(page);
    OA_AUTO(oa_value) history = NULL;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(ui_page_begin(&page, request, PAGE_WAITS, err));
    OA_TRY(oa_history_load(ui_store(request), http_id(request), &history, err));
    OA_TRY(oa_store_load_run(ui_store(request), http_id(request), &record, err));
    const oa_value *waits = oa_value_get(history, "signals");
    const oa_value *own = oa_value_get(record, "suspension");
    for (size_t i = 0; i < oa_value_count(waits); i++) {
        OA_AUTO(oa_value) wait = oa_value_ref(oa_value_at(waits, i));
        if (ui_page_wants(&page)) {
            bool is_own =
                oa_value_equal(oa_value_get(own, "signal_id"), oa_value_get(wait, "signal_id"));
            OA_AUTO(oa_value) context = oa_value_pack(
                "{s:b, s:b, s:v?, s:v?}", "is_approval", cli_is_approval(wait), "has_expired",
                cli_has_expired(wait), "call", call_before(oa_value_get(history, "steps"), wait),
                "schema", is_own ? oa_value_get(own, "schema") : NULL);
            OA_TRY(cli_made(context, err));
            OA_TRY(oa_value_extend(&wait, context, err));
        }
        OA_TRY(ui_page_offer(wait, &page, err));
    }
    OA_AUTO(oa_value) reply = oa_value_pack("{s:v}", "state", oa_value_get(history, "state"));
    OA_TRY(cli_made(reply, err));
    OA_TRY(ui_page_put(&page, &reply, "waits", err));
    return ui_reply(request, OA_MOVE(reply));
}
