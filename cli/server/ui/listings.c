/* Lists the served pipelines, the store's runs and its sessions, and shows one session. routes.c
 * names the handlers. Unlike GET /runs, a listing reads no run's state, and so needs no file. */
#include "ui.h"

#include "server/runs.h"

oa_status ui_list_pipelines(http_request *request, oa_error **err) {
    const serve_server *server = serve_call_of(request)->server;
    OA_AUTO(oa_value) all = oa_value_new_list();
    for (size_t i = 0; i < server->pipeline_count; i++) {
        const serve_pipeline *served = &server->pipelines[i];
        const oa_value *file = oa_pipeline_describe(served->pipeline);
        oa_value *one = oa_value_pack(
            "{s:s, s:v, s:v, s:v}", "name", served->name, "file", oa_value_get(file, "file"),
            "input", oa_value_get(file, "input"), "graph", oa_graph_describe(served->graph));
        OA_TRY(oa_value_append_take(&all, &one, err));
    }
    return ui_reply(request, OA_MOVE(all));
}

/* The parameter is `graph`, since `pipeline` would have to name one that is served. */
oa_status ui_list_runs(http_request *request, oa_error **err) {
    OA_AUTO(oa_value) where = NULL;
    OA_AUTO(oa_value) runs = oa_value_new_list();
    OA_TRY(cli_made(runs, err));
    OA_TRY(serve_read_conditions(request, &where, err));
    oa_run_filter filter = {.status = ui_parameter(request, "status"),
                            .graph = ui_parameter(request, "graph"),
                            .session_id = ui_parameter(request, "session"),
                            .metadata = where,
                            .limit = UI_PAGE_ITEMS + 1,
                            .flags = OA_LIST_NEWEST_FIRST,
                            .after = ui_parameter(request, "cursor")};
    OA_TRY(ui_read_number(request, "since", &filter.saved_after, err));
    OA_TRY(ui_read_number(request, "until", &filter.saved_before, err));
    OA_TRY(oa_store_list(ui_store(request), &filter, ui_keep, (void *)&runs, err));
    bool has_more = oa_value_count(runs) > UI_PAGE_ITEMS;
    OA_TRY(oa_value_slice(&runs, 0, UI_PAGE_ITEMS, err));
    OA_TRY(ui_add_standings(request, &runs, err));
    const oa_value *last = has_more ? oa_value_at(runs, UI_PAGE_ITEMS - 1) : NULL;
    return ui_reply(
        request, oa_value_pack("{s:v, s:s}", "runs", runs, "cursor", cli_text_at(last, "run_id")));
}

/* It stops at the first session beyond the page, so the page's `total` only says if there is one.
 */
static oa_status offer_session(const oa_value *session, void *data, oa_error **err) {
    const ui_page *page = data;
    OA_TRY(ui_page_offer(session, data, err));
    return page->total > page->offset + page->size ? OA_ERR_LIMIT : OA_OK;
}

oa_status ui_list_sessions(http_request *request, oa_error **err) {
    UI_PAGE(page);
    OA_AUTO(oa_value) where = NULL;
    OA_AUTO(oa_value) reply = NULL;
    OA_TRY(ui_page_begin(&page, request, UI_PAGE_ITEMS, err));
    OA_TRY(serve_read_conditions(request, &where, err));
    oa_status status = oa_store_find_sessions(ui_store(request), ui_parameter(request, "id"), where,
                                              offer_session, &page, err);
    if (page.total <= page.offset + page.size)
        OA_TRY(status);
    OA_TRY(ui_page_put(&page, &reply, "sessions", err));
    return ui_reply(request, OA_MOVE(reply));
}

oa_status ui_get_session(http_request *request, oa_error **err) {
    const char *key = ui_parameter(request, "key");
    OA_AUTO(oa_value) found = NULL;
    OA_AUTO(oa_value) record = NULL;
    if (key)
        OA_TRY(oa_store_find_sessions(ui_store(request), key, NULL, ui_keep, (void *)&found, err));
    if (oa_value_count(found) > 1)
        return oa_fail(err, OA_ERR_INVALID, "several sessions have this id; choose one by its key");
    OA_AUTO(oa_value) session = oa_value_ref(oa_value_at(found, 0));
    if (session)
        OA_TRY(oa_store_load_session(ui_store(request), cli_text_at(session, "stored_as"), &record,
                                     err));
    if (!record)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no session \"%.200s\"", key ? key : "");
    OA_TRY(oa_value_set(&session, "state", oa_value_get(record, "state"), err));
    return ui_reply(request, OA_MOVE(session));
}
