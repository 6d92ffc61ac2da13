/* Makes the HTTP requests that the vendors' batch APIs have in common, for the tables beside it. An
 * id comes from the server, so it is escaped before it goes into a path. */
#include "llm/batches/batches.h"

#include "base/value/builders.h"
#include "llm/wires/wire.h"
#include "provider/failure.h"

#include <string.h>

static oa_status write_path(oa__buffer *path, const char *before, const char *name,
                            const char *after, oa_error **err) {
    oa__buffer_append_string(path, before);
    if (name)
        oa__url_escape(path, name);
    oa__buffer_append_string(path, after);
    return oa__buffer_check(path, err);
}

static oa__exchange exchange_for(const oa__vendor_batch *batch, const char *path) {
    return (oa__exchange){.path = path, .cancel = batch->cancel, .is_bulk = true};
}

oa_status oa__batch_get(const oa__vendor_batch *batch, const char *before, const char *name,
                        oa_value **out, oa_error **err) {
    OA__BUFFER(path);
    OA_TRY(write_path(&path, before, name, "", err));
    oa__exchange exchange = exchange_for(batch, path.bytes);
    exchange.allows_error_field = true;
    return oa__endpoint_call(batch->endpoint, &exchange, out, err);
}

oa_status oa__batch_get_lines(const oa__vendor_batch *batch, const char *before, const char *name,
                              const char *after, const oa__stream_reader *reader, oa_error **err) {
    OA__BUFFER(path);
    OA_TRY(write_path(&path, before, name, after, err));
    oa__exchange exchange = exchange_for(batch, path.bytes);
    return oa__endpoint_read_lines(batch->endpoint, &exchange, reader, err);
}

oa_status oa__batch_delete(const oa__vendor_batch *batch, const char *before, const char *name,
                           oa_error **err) {
    OA__BUFFER(path);
    OA_TRY(write_path(&path, before, name, "", err));
    oa__exchange exchange = exchange_for(batch, path.bytes);
    exchange.method = "DELETE";
    oa_status status = oa__endpoint_read_lines(batch->endpoint, &exchange, NULL, err);
    if (status == OA_OK || oa__error_http_status(*err) != OA__HTTP_NOT_FOUND)
        return status;
    oa_error_free(OA_MOVE(*err));
    return OA_OK;
}

oa_status oa__batch_post(const oa__vendor_batch *batch, const char *path, const char *content_type,
                         const oa__buffer *bytes, const char *key, oa_value **out, oa_error **err) {
    OA_TRY(oa__buffer_check(bytes, err));
    oa__exchange exchange = exchange_for(batch, path);
    exchange.bytes = bytes;
    exchange.content_type = content_type;
    OA_AUTO(oa_value) answer = NULL;
    OA_TRY(oa__endpoint_call(batch->endpoint, &exchange, &answer, err));
    *out = oa_value_ref(oa__field_text(answer, key));
    return *out ? OA_OK : oa__wire_malformed("has no id for what was submitted", err);
}

oa_status oa__batch_list(const oa__vendor_batch *batch, const char *before, const char *last_id,
                         oa_value **out, oa_error **err) {
    OA__BUFFER(path);
    oa__buffer_append(&path, before,
                      last_id ? strlen(before) : (size_t)(strrchr(before, '&') - before));
    OA_TRY(oa__buffer_check(&path, err));
    OA_AUTO(oa_value) page = NULL;
    OA_TRY(oa__batch_get(batch, path.bytes, last_id, &page, err));
    if (oa_value_kind(oa_value_get(page, "data")) != OA_KIND_LIST)
        return oa__wire_malformed("is not a listing", err);
    oa__value_assign(out, page);
    return OA_OK;
}

const char *oa__batch_next_page(const oa_value *page) {
    const oa_value *items = oa_value_get(page, "data");
    const oa_value *last = oa_value_at(items, oa_value_count(items) - 1);
    return oa_value_bool(oa_value_get(page, "has_more")) ? oa_value_string(oa_value_get(last, "id"))
                                                         : NULL;
}
