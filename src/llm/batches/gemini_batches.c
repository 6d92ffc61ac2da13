/* Gemini's batch mode, with requests and results inline, so that there is no file to leave behind.
 * src/batch/waves calls it through its table. Our token is in the batch's display name. */
#include "llm/batches/batches.h"

#include "base/value/builders.h"
#include "llm/wires/wire.h"
#include "provider/failure.h"

#include <stdio.h>
#include <string.h>

#define BATCHES "batches/"
#define DISPLAY_NAME "openarmature-%s"
#define NAME_SIZE 64

static void write_request(const char *path, const char *custom_id, const oa_value *body,
                          oa__buffer *out) {
    (void)path;
    oa__buffer_format(out, "{\"metadata\":{\"key\":\"%s\"},\"request\":", custom_id);
    oa__buffer_append_text(out, body);
    oa__buffer_append_string(out, "},");
}

static oa_status submit(const oa__vendor_batch *batch, const char *requests, size_t length,
                        oa_value **id, oa_error **err) {
    OA__BUFFER(path);
    oa__buffer_format(&path, "%.*s:batchGenerateContent", (int)strcspn(batch->path, ":"),
                      batch->path);
    OA_TRY(oa__buffer_check(&path, err));
    OA__BUFFER(body);
    oa__buffer_format(&body,
                      "{\"batch\":{\"displayName\":\"" DISPLAY_NAME
                      "\",\"inputConfig\":{\"requests\":{\"requests\":[",
                      batch->token);
    oa__buffer_append(&body, requests, length - 1);
    oa__buffer_append_string(&body, "]}}}}");
    return oa__batch_post(batch, path.bytes, "application/json", &body, "name", id, err);
}

static oa_status find(const oa__vendor_batch *batch, oa_value **id, bool *is_undecided,
                      oa_error **err) {
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, DISPLAY_NAME, batch->token);
    *is_undecided = false;
    OA_AUTO(oa_value) next = NULL;
    do {
        OA_AUTO(oa_value) page = NULL;
        OA_TRY(oa__batch_get(batch,
                             next ? "batches?pageSize=100&pageToken=" : "batches?pageSize=100",
                             oa_value_string(next), &page, err));
        if (oa_value_kind(page) != OA_KIND_MAP || oa__field(page, "error"))
            return oa__wire_malformed("is not a listing", err);
        const oa_value *items = oa_value_get(page, "operations");
        for (size_t i = 0; !*id && i < oa_value_count(items); i++)
            if (oa__field_is(oa_value_get(oa_value_at(items, i), "metadata"), "displayName", name))
                *id = oa_value_ref(oa__field_text(oa_value_at(items, i), "name"));
        oa__value_assign(&next, oa__field_text(page, "nextPageToken"));
    } while (!*id && next);
    return OA_OK;
}

static const char *bare_id(const oa__vendor_batch *batch) {
    return batch->id + (strncmp(batch->id, BATCHES, strlen(BATCHES)) == 0 ? strlen(BATCHES) : 0);
}

/* Here an error's code is gRPC's. */
static int http_status_of(const oa_value *error) {
    static const int statuses[] = {500, 500, 500, 400, 504, 404, 409, 403, 429,
                                   400, 409, 400, 501, 500, 503, 500, 401};
    int64_t code = oa_value_int(oa_value_get(error, "code"));
    return code >= 0 && (size_t)code < OA__COUNT(statuses) ? statuses[code] : 0;
}

/* `item` has a `response` or an `error`. */
static oa_status take(const oa_value *item, const char *custom_id, const oa__result_reader *reader,
                      oa_error **err) {
    const oa_value *error = oa__field(item, "error");
    OA_AUTO(oa_value) body =
        error ? oa_value_pack("{s:v}", "error", error) : oa_value_ref(oa__field(item, "response"));
    if (!body)
        return error ? oa__nomem(err) : OA_OK;
    oa__vendor_result result = {.custom_id = custom_id,
                                .status = error ? http_status_of(error) : OA__HTTP_OK,
                                .body = body};
    return reader->take(reader->data, &result, err);
}

static oa_status collect(const oa__vendor_batch *batch, const oa__result_reader *reader,
                         bool *has_ended, oa_error **err) {
    OA_AUTO(oa_value) operation = NULL;
    OA_TRY(oa__batch_get(batch, BATCHES, bare_id(batch), &operation, err));
    const oa_value *facts = oa_value_get(operation, "metadata");
    if (!oa__field_text(facts, "state"))
        return oa__wire_malformed("does not say how the batch stands", err);
    *has_ended = oa__field_is(facts, "state", "BATCH_STATE_SUCCEEDED") ||
                 oa__field_is(facts, "state", "BATCH_STATE_FAILED") ||
                 oa__field_is(facts, "state", "BATCH_STATE_CANCELLED") ||
                 oa__field_is(facts, "state", "BATCH_STATE_EXPIRED");
    if (!*has_ended)
        return OA_OK;
    const oa_value *output = oa__field(facts, "output");
    const oa_value *inlined =
        oa_value_get(output ? output : oa_value_get(operation, "response"), "inlinedResponses");
    const oa_value *items = oa_value_get(inlined, "inlinedResponses");
    /* Taking them for lost would pay for every one again. */
    if (!items && oa__field_is(facts, "state", "BATCH_STATE_SUCCEEDED"))
        return oa__wire_malformed("has no results for a batch that succeeded", err);
    for (size_t i = 0; i < oa_value_count(items); i++) {
        const oa_value *item = oa_value_at(items, i);
        const char *key = oa_value_string(oa_value_get(oa_value_get(item, "metadata"), "key"));
        if (key)
            OA_TRY(take(item, key, reader, err));
    }
    return oa__field(operation, "error") ? take(operation, NULL, reader, err) : OA_OK;
}

static oa_status remove_batch(const oa__vendor_batch *batch, oa_error **err) {
    return batch->id ? oa__batch_delete(batch, BATCHES, bare_id(batch), err) : OA_OK;
}

/* Gemini takes 20 MB inline. All results come in one answer, which is held in memory. */
const oa__batch_api oa__gemini_batches = {.max_requests = 2000,
                                          .max_bytes = 19000000,
                                          .write_request = write_request,
                                          .submit = submit,
                                          .find = find,
                                          .collect = collect,
                                          .remove = remove_batch};
