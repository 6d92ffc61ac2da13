/* OpenAI's batch API, for chat completions and Responses alike: a file of requests is uploaded, and
 * a batch is made from it. src/batch/waves calls it through its table. Our token is in the file's
 * name and the batch's metadata, so that each can be found again. */
#include "llm/batches/batches.h"

#include "base/format/json.h"
#include "base/value/builders.h"
#include "llm/wires/wire.h"
#include "provider/failure.h"

#include <stdio.h>

#define TOKEN_KEY "openarmature"
#define FILE_NAME "openarmature-%s.jsonl"
#define NAME_SIZE 96

static void write_request(const char *path, const char *custom_id, const oa_value *body,
                          oa__buffer *out) {
    oa__buffer_format(out, "{\"custom_id\":\"%s\",\"method\":\"POST\",\"url\":\"/v1/%s\",\"body\":",
                      custom_id, path);
    oa__buffer_append_text(out, body);
    oa__buffer_append_string(out, "}\n");
}

/* JSON text holds no carriage return, so the boundary cannot occur in the file. */
static oa_status upload(const oa__vendor_batch *batch, const char *requests, size_t length,
                        oa_value **file_id, oa_error **err) {
    OA__BUFFER(form);
    oa__buffer_format(&form,
                      "--%s\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n"
                      "--%s\r\nContent-Disposition: form-data; name=\"file\"; "
                      "filename=\"" FILE_NAME "\"\r\n"
                      "Content-Type: application/octet-stream\r\n\r\n",
                      batch->token, batch->token, batch->token);
    oa__buffer_append(&form, requests, length);
    oa__buffer_format(&form, "\r\n--%s--\r\n", batch->token);
    char type[NAME_SIZE];
    (void)snprintf(type, sizeof type, "multipart/form-data; boundary=%s", batch->token);
    return oa__batch_post(batch, "files", type, &form, "id", file_id, err);
}

static oa_status submit(const oa__vendor_batch *batch, const char *requests, size_t length,
                        oa_value **id, oa_error **err) {
    OA_AUTO(oa_value) file_id = NULL;
    OA_TRY(upload(batch, requests, length, &file_id, err));
    OA__BUFFER(body);
    oa__buffer_append_string(&body, "{\"input_file_id\":");
    oa__json_write(&body, file_id, 0);
    oa__buffer_format(&body,
                      ",\"endpoint\":\"/v1/%s\",\"completion_window\":\"24h\","
                      "\"metadata\":{\"" TOKEN_KEY "\":\"%s\"}}",
                      batch->path, batch->token);
    return oa__batch_post(batch, "batches", "application/json", &body, "id", id, err);
}

static bool is_ours(const oa__vendor_batch *batch, const oa_value *item) {
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, FILE_NAME, batch->token);
    return oa__field_is(oa_value_get(item, "metadata"), TOKEN_KEY, batch->token) ||
           oa__field_is(item, "filename", name);
}

/* Searches a listing of batches or of files, which has the newest first. */
static oa_status search(const oa__vendor_batch *batch, const char *listing, oa_value **id,
                        oa_error **err) {
    OA_AUTO(oa_value) page = NULL;
    do {
        OA_TRY(oa__batch_list(batch, listing, oa__batch_next_page(page), &page, err));
        const oa_value *items = oa_value_get(page, "data");
        for (size_t i = 0; i < oa_value_count(items); i++) {
            const oa_value *item = oa_value_at(items, i);
            int64_t created_at = oa_value_int(oa_value_get(item, "created_at"));
            if (is_ours(batch, item))
                *id = oa_value_ref(oa__field_text(item, "id"));
            if (*id || (created_at && created_at < batch->sent_at - OA__VENDOR_CLOCK_SLACK_S))
                return OA_OK;
        }
    } while (oa__batch_next_page(page));
    return OA_OK;
}

static oa_status find(const oa__vendor_batch *batch, oa_value **id, bool *is_undecided,
                      oa_error **err) {
    *is_undecided = false;
    return search(batch, "batches?limit=100&after=", id, err);
}

/* A line without a response is that of a request which expired or was cancelled. */
static oa_status take_line(void *data, const oa_value *line, bool *finished, oa_error **err) {
    const oa__result_reader *reader = data;
    const oa_value *response = oa__field(line, "response");
    oa__vendor_result result = {.custom_id = oa_value_string(oa_value_get(line, "custom_id")),
                                .status = (int)oa_value_int(oa_value_get(response, "status_code")),
                                .body = oa__field(response, "body")};
    *finished = false;
    return result.custom_id && result.body ? reader->take(reader->data, &result, err) : OA_OK;
}

/* A batch that fails its validation has errors, each about one line or about all. */
static oa_status read_errors(const oa_value *errors, const oa__result_reader *reader,
                             oa_error **err) {
    for (size_t i = 0; i < oa_value_count(errors); i++) {
        const oa_value *error = oa_value_at(errors, i);
        OA_AUTO(oa_value) body = oa_value_pack("{s:v}", "error", error);
        OA_TRY(oa__made(body, err));
        bool lacks_room = oa__field_is(error, "code", "token_limit_exceeded") ||
                          oa__field_is(error, "code", "request_limit_exceeded");
        oa__vendor_result result = {.line =
                                        lacks_room ? 0 : oa_value_int(oa_value_get(error, "line")),
                                    .status = OA__HTTP_BAD_REQUEST,
                                    .body = body,
                                    .lacks_room = lacks_room};
        OA_TRY(reader->take(reader->data, &result, err));
    }
    return OA_OK;
}

static const char *const files[] = {"output_file_id", "error_file_id", "input_file_id", NULL};

static oa_status collect(const oa__vendor_batch *batch, const oa__result_reader *reader,
                         bool *has_ended, oa_error **err) {
    OA_AUTO(oa_value) state = NULL;
    OA_TRY(oa__batch_get(batch, "batches/", batch->id, &state, err));
    if (!oa__field_text(state, "status"))
        return oa__wire_malformed("does not say how the batch stands", err);
    *has_ended =
        oa__field_is(state, "status", "completed") || oa__field_is(state, "status", "failed") ||
        oa__field_is(state, "status", "expired") || oa__field_is(state, "status", "cancelled");
    if (!*has_ended)
        return OA_OK;
    oa__result_reader own = *reader;
    for (size_t i = 0; i < 2; i++) {
        const char *file = oa_value_string(oa__field_text(state, files[i]));
        if (file)
            OA_TRY(oa__batch_get_lines(batch, "files/", file, "/content",
                                       &(oa__stream_reader){take_line, &own}, err));
    }
    return read_errors(oa_value_get(oa_value_get(state, "errors"), "data"), reader, err);
}

/* The batch itself cannot be deleted, and holds no text. */
static oa_status remove_files(const oa__vendor_batch *batch, oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    if (!batch->id) {
        OA_TRY(search(batch, "files?purpose=batch&after=", &found, err));
        return found ? oa__batch_delete(batch, "files/", oa_value_string(found), err) : OA_OK;
    }
    OA_TRY(oa__batch_get(batch, "batches/", batch->id, &found, err));
    for (const char *const *key = files; *key; key++) {
        const char *file = oa_value_string(oa__field_text(found, *key));
        if (file)
            OA_TRY(oa__batch_delete(batch, "files/", file, err));
    }
    return OA_OK;
}

/* OpenAI takes 50,000 requests and 200 MB, but a batch is held in memory while it is sent. */
const oa__batch_api oa__openai_batches = {.max_requests = 10000,
                                          .max_bytes = 64000000,
                                          .write_request = write_request,
                                          .submit = submit,
                                          .find = find,
                                          .collect = collect,
                                          .remove = remove_files};
