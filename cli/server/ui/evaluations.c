/* Lists the store's evaluations, and shows one, or the comparison of two, with a page of the cases.
 * routes.c names the handlers. Every figure and verdict is the library's. */
#include "ui.h"

oa_status ui_list_evaluations(http_request *request, oa_error **err) {
    OA_AUTO(oa_value) all = oa_value_new_list();
    OA_TRY(oa_eval_list(ui_store(request), ui_keep, (void *)&all, err));
    return ui_reply(request, OA_MOVE(all));
}

static bool has_full_marks(const oa_value *result) {
    const oa_value *checks = oa_value_get(result, "checks");
    for (size_t i = 0; i < oa_value_count(checks); i++)
        if (oa_value_float(oa_value_get(oa_value_at(checks, i), "score")) < 1)
            return false;
    return true;
}

oa_status ui_get_evaluation(http_request *request, oa_error **err) {
    UI_PAGE(page);
    OA_AUTO(oa_value) evaluation = NULL;
    OA_TRY(ui_page_begin(&page, request, UI_PAGE_ITEMS, err));
    OA_TRY(oa_eval_load(ui_store(request), ui_parameter(request, "name"), &evaluation, err));
    const oa_value *results = oa_value_get(evaluation, "results");
    bool only_misses = ui_parameter(request, "misses") != NULL;
    for (size_t i = 0; i < oa_value_count(results); i++)
        if (!only_misses || !has_full_marks(oa_value_at(results, i)))
            OA_TRY(ui_page_offer(oa_value_at(results, i), &page, err));
    OA_TRY(ui_page_put(&page, &evaluation, "results", err));
    OA_TRY(oa_value_remove(&evaluation, "worst", err));
    return ui_reply(request, OA_MOVE(evaluation));
}

oa_status ui_get_comparison(http_request *request, oa_error **err) {
    UI_PAGE(page);
    OA_AUTO(oa_value) before = NULL;
    OA_AUTO(oa_value) after = NULL;
    OA_AUTO(oa_value) diff = NULL;
    OA_TRY(ui_page_begin(&page, request, UI_PAGE_ITEMS, err));
    OA_TRY(oa_eval_load(ui_store(request), ui_parameter(request, "before"), &before, err));
    OA_TRY(oa_eval_load(ui_store(request), ui_parameter(request, "after"), &after, err));
    OA_TRY(oa_eval_diff(before, after, &diff, err));
    const oa_value *outputs = oa_value_get(diff, "outputs");
    for (size_t i = 0; i < oa_value_count(outputs); i++)
        OA_TRY(ui_page_offer(oa_value_at(outputs, i), &page, err));
    OA_TRY(ui_page_put(&page, &diff, "outputs", err));
    return ui_reply(request, OA_MOVE(diff));
}
