/* Lists the store's batches, and shows one with a page of its rows. routes.c names the handlers.
 * The counts are the library's, and the filters only choose the rows. Counting reads every run, so
 * the page first asks with `max_runs`, and a larger batch then gives its first rows and no counts.
 */
#include "ui.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The page asks for the counts of each. */
    PAGE_BATCHES = 20
};

static int newest_first(const void *left, const void *right) {
    double first = oa_value_float(oa_value_get(*(const oa_value *const *)left, "saved_at"));
    double second = oa_value_float(oa_value_get(*(const oa_value *const *)right, "saved_at"));
    return (first < second) - (first > second);
}

static oa_status offer_in_order(const oa_value *batches, ui_page *page, oa_error **err) {
    size_t count = oa_value_count(batches);
    const oa_value **order = (const oa_value **)calloc(count + 1, sizeof(const oa_value *));
    OA_TRY(cli_made((void *)order, err));
    for (size_t i = 0; i < count; i++)
        order[i] = oa_value_at(batches, i);
    qsort((void *)order, count, sizeof(const oa_value *), newest_first);
    oa_status status = OA_OK;
    for (size_t i = 0; i < count && !status; i++)
        status = ui_page_offer(order[i], page, err);
    free((void *)order);
    return status;
}

oa_status ui_list_batches(http_request *request, oa_error **err) {
    UI_PAGE(page);
    OA_AUTO(oa_value) batches = NULL;
    OA_AUTO(oa_value) reply = NULL;
    OA_TRY(ui_page_begin(&page, request, PAGE_BATCHES, err));
    OA_TRY(oa_batch_list(ui_store(request), ui_keep, (void *)&batches, err));
    OA_TRY(offer_in_order(batches, &page, err));
    OA_TRY(ui_page_put(&page, &reply, "batches", err));
    return ui_reply(request, OA_MOVE(reply));
}

typedef struct selection {
    const char *status, *category;
    ui_page *page;
    int64_t with_vendor; /* of all rows. The library counts these as pending */
    double max_runs;     /* 0 for no limit */
    int64_t runs;
    bool is_partial;
} selection;

static bool fits(const char *wanted, const char *actual) {
    return !wanted || !strcmp(wanted, actual ? actual : "unknown");
}

static oa_status offer_row(const oa_value *run, void *data, oa_error **err) {
    selection *self = data;
    self->is_partial = self->max_runs > 0 && (double)++self->runs > self->max_runs;
    if (self->is_partial)
        return oa_fail(err, OA_ERR_LIMIT, "the batch has more runs than were asked for");
    bool with_vendor = oa_record_waits_for_vendor(run);
    self->with_vendor += with_vendor;
    bool is_wanted = fits(self->status, with_vendor ? "with_vendor" : cli_text_at(run, "status")) &&
                     fits(self->category, cli_text_at(oa_value_get(run, "error"), "category"));
    return is_wanted ? ui_page_offer(run, self->page, err) : OA_OK;
}

static oa_status take_if_same(const oa_value *entry, void *data, oa_error **err) {
    oa_value **batch = (oa_value **)data;
    bool is_same = oa_value_equal(oa_value_get(entry, "id"), oa_value_get(*batch, "id"));
    return is_same ? oa_value_extend(batch, entry, err) : OA_OK;
}

static oa_status load_batch(const http_request *request, selection *wanted, oa_value **out,
                            oa_error **err) {
    oa_store *store = ui_store(request);
    oa_status status = oa_batch_load(store, http_id(request), offer_row, wanted, out, err);
    if (!wanted->is_partial)
        return status ? status
                      : oa_value_set_take(out, "with_vendor",
                                          OA_TEMP(oa_value_new_int(wanted->with_vendor)), err);
    if (err)
        oa_error_free(OA_MOVE(*err));
    *out = oa_value_pack("{s:s, s:b}", "id", http_id(request), "is_partial", true);
    OA_TRY(cli_made(*out, err));
    return oa_batch_list(store, take_if_same, (void *)out, err);
}

oa_status ui_get_batch(http_request *request, oa_error **err) {
    UI_PAGE(page);
    OA_AUTO(oa_value) batch = NULL;
    selection wanted = {ui_parameter(request, "status"), ui_parameter(request, "category"), &page};
    OA_TRY(ui_page_begin(&page, request, UI_PAGE_ITEMS, err));
    OA_TRY(ui_read_number(request, "max_runs", &wanted.max_runs, err));
    OA_TRY(load_batch(request, &wanted, &batch, err));
    OA_TRY(ui_add_standings(request, &page.items, err));
    OA_TRY(ui_page_put(&page, &batch, "runs", err));
    return ui_reply(request, OA_MOVE(batch));
}
