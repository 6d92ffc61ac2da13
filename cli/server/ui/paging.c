/* Reads the parameters that the routes of `oa ui` share, and cuts a long list down to the page that
 * a request asks for. The handlers in this folder call it. */
#include "ui.h"

#include <stdlib.h>

#define MAX_NUMBER 1e15

const char *ui_parameter(const http_request *request, const char *name) {
    const char *value = http_query(request, name, 0);
    return value && *value ? value : NULL;
}

oa_status ui_read_number(const http_request *request, const char *name, double *out,
                         oa_error **err) {
    const char *given = ui_parameter(request, name);
    char *end = NULL;
    *out = given ? strtod(given, &end) : 0;
    if (!given || (!*end && *out >= 0 && *out <= MAX_NUMBER))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "the parameter %s must be a number, from 0", name);
}

oa_status ui_reply(http_request *request, oa_value *document) {
    http_reply(request, HTTP_OK, NULL, document);
    oa_value_free(document);
    return OA_OK;
}

oa_status ui_keep(const oa_value *item, void *list, oa_error **err) {
    return oa_value_append(list, item, err);
}

void ui_page_clear(ui_page *page) {
    oa_value_free(page->items);
}

oa_status ui_page_begin(ui_page *page, const http_request *request, size_t size, oa_error **err) {
    double offset = 0;
    OA_TRY(ui_read_number(request, "offset", &offset, err));
    *page = (ui_page){(size_t)offset, size, .items = oa_value_new_list()};
    return cli_made(page->items, err);
}

bool ui_page_wants(const ui_page *page) {
    return page->total >= page->offset && oa_value_count(page->items) < page->size;
}

oa_status ui_page_offer(const oa_value *item, void *page, oa_error **err) {
    ui_page *self = page;
    if (ui_page_wants(self))
        OA_TRY(oa_value_append(&self->items, item, err));
    self->total++;
    return OA_OK;
}

oa_status ui_page_put(const ui_page *page, oa_value **map, const char *key, oa_error **err) {
    oa_value *described =
        oa_value_pack("{s:v, s:I, s:I, s:I}", "items", page->items, "offset", (int64_t)page->offset,
                      "size", (int64_t)page->size, "total", (int64_t)page->total);
    return oa_value_set_take(map, key, &described, err);
}
