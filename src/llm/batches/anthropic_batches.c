/* Anthropic's Message Batches. src/batch/waves calls it through its table. A batch has no label, so
 * one whose id was lost is known only by the token in its results, once it has ended. */
#include "llm/batches/batches.h"

#include "base/value/builders.h"
#include "llm/wires/wire.h"
#include "provider/failure.h"

#include <string.h>
#include <time.h>

#define BATCHES "messages/batches"

static void write_request(const char *path, const char *custom_id, const oa_value *body,
                          oa__buffer *out) {
    (void)path;
    oa__buffer_format(out, "{\"custom_id\":\"%s\",\"params\":", custom_id);
    oa__buffer_append_text(out, body);
    oa__buffer_append_string(out, "},");
}

static oa_status submit(const oa__vendor_batch *batch, const char *requests, size_t length,
                        oa_value **id, oa_error **err) {
    OA__BUFFER(body);
    oa__buffer_append_string(&body, "{\"requests\":[");
    oa__buffer_append(&body, requests, length - 1);
    oa__buffer_append_string(&body, "]}");
    return oa__batch_post(batch, BATCHES, "application/json", &body, "id", id, err);
}

/* `results_url` is this, but the key is to go to no host other than the base URL's. */
static oa_status read_results(const oa__vendor_batch *batch, const char *id,
                              const oa__stream_reader *reader, oa_error **err) {
    return oa__batch_get_lines(batch, BATCHES "/", id, "/results", reader, err);
}

static bool is_older(const oa__vendor_batch *batch, const oa_value *item) {
    const char *created_at = oa_value_string(oa_value_get(item, "created_at"));
    struct tm parts = {0};
    return created_at && strptime(created_at, "%Y-%m-%dT%H:%M:%S", &parts) &&
           timegm(&parts) < batch->sent_at - OA__VENDOR_CLOCK_SLACK_S;
}

static int64_t count_requests(const oa_value *item) {
    const oa_value *counts = oa_value_get(item, "request_counts");
    int64_t total = 0;
    for (size_t i = 0; i < oa_value_count(counts); i++)
        total = oa__wire_add_tokens(total, oa_value_at(counts, i));
    return total;
}

typedef struct proof {
    const char *token;
    bool is_ours;
} proof;

static oa_status take_first(void *data, const oa_value *line, bool *finished, oa_error **err) {
    (void)err;
    proof *self = data;
    const char *id = oa_value_string(oa_value_get(line, "custom_id"));
    self->is_ours = id && strncmp(id, self->token, strlen(self->token)) == 0;
    *finished = true;
    return OA_OK;
}

static oa_status examine(const oa__vendor_batch *batch, const oa_value *item, oa_value **id,
                         bool *is_undecided, oa_error **err) {
    const oa_value *candidate = oa__field_text(item, "id");
    if (!candidate || count_requests(item) != batch->count)
        return OA_OK;
    if (!oa__field_is(item, "processing_status", "ended")) {
        *is_undecided = true;
        return OA_OK;
    }
    proof first = {batch->token};
    oa_status status = read_results(batch, oa_value_string(candidate),
                                    &(oa__stream_reader){take_first, &first}, err);
    if (first.is_ours)
        *id = oa_value_ref(candidate);
    if (status == OA_OK || oa__error_http_status(*err) != OA__HTTP_NOT_FOUND)
        return status;
    oa_error_free(OA_MOVE(*err)); /* its owner has just deleted it */
    return OA_OK;
}

static oa_status find(const oa__vendor_batch *batch, oa_value **id, bool *is_undecided,
                      oa_error **err) {
    OA_AUTO(oa_value) page = NULL;
    do {
        OA_TRY(oa__batch_list(batch, BATCHES "?limit=100&after_id=", oa__batch_next_page(page),
                              &page, err));
        const oa_value *items = oa_value_get(page, "data");
        for (size_t i = 0; !*id && i < oa_value_count(items); i++) {
            if (is_older(batch, oa_value_at(items, i)))
                return OA_OK;
            OA_TRY(examine(batch, oa_value_at(items, i), id, is_undecided, err));
        }
    } while (!*id && oa__batch_next_page(page));
    return OA_OK;
}

static oa_status take_line(void *data, const oa_value *line, bool *finished, oa_error **err) {
    const oa__result_reader *reader = data;
    const oa_value *outcome = oa_value_get(line, "result");
    bool succeeded = oa__field_is(outcome, "type", "succeeded");
    oa__vendor_result result = {.custom_id = oa_value_string(oa_value_get(line, "custom_id")),
                                .status = succeeded ? OA__HTTP_OK : 0,
                                .body = oa__field(outcome, succeeded ? "message" : "error")};
    *finished = false;
    return result.custom_id && result.body ? reader->take(reader->data, &result, err) : OA_OK;
}

static oa_status collect(const oa__vendor_batch *batch, const oa__result_reader *reader,
                         bool *has_ended, oa_error **err) {
    OA_AUTO(oa_value) state = NULL;
    OA_TRY(oa__batch_get(batch, BATCHES "/", batch->id, &state, err));
    if (!oa__field_text(state, "processing_status"))
        return oa__wire_malformed("does not say how the batch stands", err);
    *has_ended = oa__field_is(state, "processing_status", "ended");
    oa__result_reader own = *reader;
    return *has_ended ? read_results(batch, batch->id, &(oa__stream_reader){take_line, &own}, err)
                      : OA_OK;
}

static oa_status remove_batch(const oa__vendor_batch *batch, oa_error **err) {
    return batch->id ? oa__batch_delete(batch, BATCHES "/", batch->id, err) : OA_OK;
}

/* Anthropic takes 100,000 requests and 256 MB, but a batch is held in memory while it is sent. */
const oa__batch_api oa__anthropic_batches = {.max_requests = 10000,
                                             .max_bytes = 64000000,
                                             .write_request = write_request,
                                             .submit = submit,
                                             .find = find,
                                             .collect = collect,
                                             .remove = remove_batch};
