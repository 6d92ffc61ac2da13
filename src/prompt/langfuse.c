/* The prompt backend that asks Langfuse: GET /api/public/v2/prompts/NAME?label=LABEL. backend.c
 * calls its fetch, and does the caching. */
#include "prompt/prompt.h"

#include "base/format/json.h"
#include "base/options.h"
#include "base/random.h"
#include "base/text.h"
#include "base/value/value.h"
#include "net/http.h"

#include <openarmature/sys/prompt_backend.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 5000,
    CACHE_TTL_S = 60,
    /* Brief, since a run is waiting and another backend may have the prompt. */
    MAX_RETRIES = 2,
    BACKOFF_BASE_MS = 100,
    BACKOFF_CAP_MS = 200
};

typedef struct langfuse {
    oa_http *http;
    char *base_url;
    char *authorization; /* NULL without keys */
    uint64_t timeout_ms;
} langfuse;

static void langfuse_free(void *data) {
    langfuse *self = data;
    oa_http_free(self->http);
    oa__free(self->base_url);
    oa__free_secret(self->authorization);
    oa__free(self);
}
OA_DEFINE_AUTO(langfuse);

static oa_status read_segments(const oa_value *messages, oa_value **out, oa_error **err) {
    *out = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(messages); i++) {
        const oa_value *message = oa_value_at(messages, i);
        oa_value *segment =
            oa__value_is(oa_value_get(message, "type"), "placeholder")
                ? oa_value_pack("{s:v}", "placeholder", oa_value_get(message, "name"))
                : oa_value_pack("{s:v, s:v}", "role", oa_value_get(message, "role"), "content",
                                oa_value_get(message, "content"));
        OA_TRY(oa_value_append_take(out, &segment, err));
    }
    return OA_OK;
}

/* An answer that is not a prompt, such as a proxy's page, means that the store is unavailable. */
static oa_status read_record(const char *name, const oa__buffer *body, oa_value **record,
                             oa_error **err) {
    OA_AUTO(oa_value) answer = NULL;
    OA_TRY(oa__json_read_answer(oa__buffer_text(body), body->length, &answer, err));
    const oa_value *prompt = oa_value_get(answer, "prompt");
    const oa_value *version = oa_value_get(answer, "version");
    const oa_value *config = oa_value_get(answer, "config");
    bool is_chat = oa_value_kind(prompt) == OA_KIND_LIST;
    if (oa_value_kind(version) != OA_KIND_INT || (!is_chat && !oa_value_string(prompt)))
        return oa_fail(err, OA_ERR_IO, "the answer is not a prompt");
    OA_AUTO(oa_value) segments = NULL;
    if (is_chat)
        OA_TRY(read_segments(prompt, &segments, err));
    /* `config` is free-form, and teams keep owners and notes there that a model would refuse. */
    OA_AUTO(oa_value) sampling = oa__prompt_declared_settings(config);
    OA_TRY(oa__made(sampling, err));
    char version_text[24];
    snprintf(version_text, sizeof version_text, "%" PRId64, oa_value_int(version));
    *record = oa_value_pack("{s:s, s:v, s:v, s:{s:{s:s, s:v}}, s:{s:v?, s:v?, s:v?}}", "version",
                            version_text, is_chat ? "chat_template" : "template",
                            is_chat ? segments : prompt, "sampling", sampling,
                            "observability_entities", "langfuse_prompt", "name", name, "version",
                            version, "metadata", "labels", oa_value_get(answer, "labels"), "tags",
                            oa_value_get(answer, "tags"), "config", config);
    return oa__made(*record, err);
}

static oa_status read_response(const char *name, const oa__http_response *response,
                               oa_value **record, oa_error **err) {
    int status = oa__http_status(response);
    if (status == 200)
        return read_record(name, oa__http_body(response), record, err);
    if (status == 404)
        return oa_fail(err, OA_ERR_NOT_FOUND, "HTTP 404: no prompt has this name and label");
    if (status == 400)
        return oa_fail(err, OA_ERR_NOT_FOUND, "HTTP 400: the name or the label is not valid");
    bool refused = status == 401 || status == 403;
    return oa_fail_with(err, OA_ERR_IO,
                        &(oa_error_options){.transient = status >= 500 ? OA_ON : OA_OFF},
                        "HTTP %d%s", status,
                        refused ? ": check the keys, and that the base URL is their region's" : "");
}

static oa_status ask(const langfuse *self, const char *name, const oa__http_request *request,
                     oa_value **record, oa_error **err) {
    OA_AUTO(oa__http_response) response = NULL;
    OA_TRY(oa__http_send(self->http, request, &response, err));
    return read_response(name, response, record, err);
}

static oa_status fetch(const char *name, const oa_prompt_fetch_options *options, void *data,
                       oa_value **record, oa_error **err) {
    const langfuse *self = data;
    if (!self->authorization)
        return oa_fail(err, OA_ERR_IO, "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY are not set");
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) /* a URL cannot say these */
        return OA_OK;
    OA__BUFFER(url);
    oa__url_join(&url, self->base_url, "api/public/v2/prompts/");
    oa__url_escape(&url, name);
    oa__buffer_append_string(&url, "?label=");
    oa__url_escape(&url, options->label);
    OA_TRY(oa__buffer_check(&url, err));
    oa__http_header headers[] = {{"Authorization", self->authorization},
                                 {"Accept", "application/json"}};
    oa__http_request request = {.url = url.bytes,
                                .headers = headers,
                                .header_count = OA__COUNT(headers),
                                .timeout_ms = self->timeout_ms,
                                .max_response_bytes = OA__PROMPT_MAX_BYTES,
                                .cancel = options->cancel};
    for (uint32_t retries = 0;; retries++) {
        oa_status status = ask(self, name, &request, record, err);
        if (status != OA_ERR_IO || !oa_error_is_transient(*err) || retries == MAX_RETRIES)
            return status;
        oa_error_free(OA_MOVE(*err));
        OA_TRY(oa_cancel_sleep(options->cancel,
                               oa__backoff_ms(retries, BACKOFF_BASE_MS, BACKOFF_CAP_MS), err));
    }
}

/* An empty setting counts as none. */
static const char *setting(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : NULL;
}

static oa_status authorize(langfuse *self, const oa_langfuse_prompts_options *options,
                           oa_error **err) {
    const char *public_key = setting(options->public_key, "LANGFUSE_PUBLIC_KEY");
    const char *secret_key = setting(options->secret_key, "LANGFUSE_SECRET_KEY");
    if (!public_key || !secret_key)
        return OA_OK;
    char *pair = oa__format("%s:%s", public_key, secret_key);
    OA_TRY(oa__made(pair, err));
    oa__buffer header = {0};
    oa__buffer_append_string(&header, "Basic ");
    oa__base64_append(&header, pair, strlen(pair));
    oa__free_secret(pair);
    self->authorization = header.bytes;
    return oa__buffer_check(&header, err);
}

oa_status oa_prompt_backend_open_langfuse_sized(const oa_langfuse_prompts_options *options,
                                                size_t size, oa_prompt_backend **out,
                                                oa_error **err) {
    *out = NULL;
    oa_langfuse_prompts_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    const char *base_url = setting(known.base_url, "LANGFUSE_BASE_URL");
    base_url = setting(setting(base_url, "LANGFUSE_HOST"), "LANGFUSE_BASEURL"); /* older names */
    OA_AUTO(langfuse) self = OA__NEW(langfuse);
    OA_TRY(oa__made(self, err));
    self->timeout_ms = known.timeout_ms ? known.timeout_ms : DEFAULT_TIMEOUT_MS;
    self->base_url = oa__strdup(base_url ? base_url : "https://cloud.langfuse.com");
    OA_TRY(oa__made(self->base_url, err));
    oa_status status = oa__http_check_url(self->base_url, err);
    if (status != OA_OK)
        return oa_error_wrap(err, status, "the base URL of Langfuse");
    OA_TRY(authorize(self, &known, err));
    OA_TRY(oa__http_or_default(known.http, &self->http, err));
    return oa_prompt_backend_new(fetch,
                                 &(oa_prompt_backend_options){.name = "Langfuse",
                                                              .data = OA_MOVE(self),
                                                              .free_data = langfuse_free,
                                                              .cache_ttl_s = CACHE_TTL_S},
                                 out, err);
}
