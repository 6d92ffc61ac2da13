/* A tool that makes one HTTP request for each call, which users and pipeline files make through
 * tool.h. Only the arguments and the result are recorded, never the request. It assumes that the
 * server may repeat a credential in its answer, and that the arguments are not trusted. */
#include "net/http.h"
#include "base/format/json.h"
#include "base/options.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/value/builders.h"
#include "graph/events/call.h"
#include "tool/tool.h"
#include "tool/url_template.h"

#include <string.h>

typedef struct method {
    const char *name;
    bool has_body;
} method;

static const method methods[] = {{"GET", false},  {"POST", true},    {"PUT", true},
                                 {"PATCH", true}, {"DELETE", false}, {"HEAD", false}};

typedef struct endpoint {
    const method *method;
    oa__value_template *url, *headers, *query, *json;
    oa_value *variables; /* that those read */
    oa_value *parameters;
    oa_value *secrets;
    oa_http *http;
    uint64_t timeout_ms, max_output_bytes;
} endpoint;

static void endpoint_free(void *data) {
    endpoint *self = data;
    if (!self)
        return;
    oa__value_template_free(self->url);
    oa__value_template_free(self->headers);
    oa__value_template_free(self->query);
    oa__value_template_free(self->json);
    oa_value_free(self->variables);
    oa_value_free(self->parameters);
    oa_value_free(self->secrets);
    oa_http_free(self->http);
    oa__free(self);
}
OA_DEFINE_AUTO(endpoint);

/* The request. */

typedef struct message {
    oa__buffer url, body;
    oa_value *headers;
} message;

static void message_clear(message *self) {
    oa__buffer_free(&self->url);
    oa__buffer_free(&self->body);
    oa_value_free(self->headers);
}

static bool sends_arguments(const endpoint *self) {
    return !self->json && self->method->has_body;
}

static oa_status fill_in(const endpoint *self, const oa_tool_request *request, message *out,
                         oa_error **err) {
    OA_AUTO(oa_value) meta = NULL;
    OA_AUTO(oa_value) query = NULL;
    OA_AUTO(oa_value) json = sends_arguments(self) ? oa_value_ref(request->arguments) : NULL;
    oa__template_names names;
    OA_TRY(oa__call_names(self->parameters, request, &meta, &names, err));
    OA_TRY(oa__value_template_render(self->query, &names, NULL, &query, err));
    OA_TRY(oa__url_template_render(self->url, &names, query, &out->url, err));
    OA_TRY(oa__value_template_render(self->headers, &names, NULL, &out->headers, err));
    OA_TRY(oa__http_check_headers(out->headers, err));
    OA_TRY(oa__value_template_render(self->json, &names, NULL, &json, err));
    if (json)
        oa__json_write(&out->body, json, 0);
    return oa__buffer_check(&out->body, err);
}

/* Gives a failure one of this tool's types. The run's own troubles stay as they are. */
static oa_status fail_as_type(const oa_tool_request *request, const oa_error *cause,
                              const char *type, oa_error **err) {
    if (oa_error_status(cause) == OA_ERR_NOMEM)
        return oa__nomem(err);
    OA_TRY(oa_cancel_check(request->cancel, err));
    oa_error_options options = {.type = type,
                                .transient = oa_error_is_transient(cause) ? OA_ON : OA_OFF};
    return oa_fail_with(err, oa_error_status(cause), &options, "%s", oa_error_summary(cause));
}

static const char *type_of_trouble(const oa_error *failure) {
    if (oa_error_status(failure) == OA_ERR_TIMEOUT)
        return "http_timeout";
    if (oa_error_status(failure) != OA_ERR_LIMIT)
        return "http_unavailable";
    const char *type = oa_error_type(failure);
    return type && strcmp(type, "TooManyRedirects") == 0 ? "http_failed" : "http_output_too_large";
}

static oa_status send_request(const endpoint *self, const oa_tool_request *request,
                              oa__http_response **out, oa_error **err) {
    __attribute__((cleanup(message_clear))) message filled = {0};
    OA_AUTO(oa_error) failure = NULL;
    if (fill_in(self, request, &filled, &failure))
        return fail_as_type(request, failure, "invalid_arguments", err);
    bool has_body = filled.body.length > 0;
    oa__http_header headers[] = {
        {"Content-Type", has_body ? "application/json" : NULL},
        {"Idempotency-Key", request->call_id},
        {"traceparent", *request->traceparent ? request->traceparent : NULL},
        {"tracestate", oa__step_tracestate(request->step)}};
    oa__http_request sent = {.method = self->method->name,
                             .url = oa__buffer_text(&filled.url),
                             .headers = headers,
                             .header_count = OA__COUNT(headers),
                             .extra_headers = filled.headers,
                             .body = has_body ? filled.body.bytes : NULL,
                             .body_length = filled.body.length,
                             .timeout_ms = self->timeout_ms,
                             .max_response_bytes = (size_t)self->max_output_bytes,
                             .cancel = request->cancel};
    if (oa__http_send(self->http, &sent, out, &failure))
        return fail_as_type(request, failure, type_of_trouble(failure), err);
    return OA_OK;
}

/* The answer. */

static oa_status fail_with_answer(int status, const oa_value *body, oa_error **err) {
    OA_AUTO(oa_value) text = oa_value_string(body) ? oa_value_ref(body) : oa__json_text(body, 0);
    OA_TRY(oa__made(text, err));
    bool may_pass = status == 408 || status == 429 || status >= 500;
    oa_error_options options = {.type = "http_failed",
                                .message = oa_value_count(text) ? oa_value_string(text) : NULL,
                                .message_length = oa_value_count(text),
                                .transient = may_pass ? OA_ON : OA_OFF};
    return oa_fail_with(err, OA_ERR_FAILED, &options, "HTTP %d%s", status,
                        status / 100 == 3 ? ", a redirect that is not followed" : "");
}

/* Secrets are looked for after parsing, since JSON may spell them with escapes. */
static oa_status run(const oa_tool_request *request, oa_value **out, oa_error **err) {
    const endpoint *self = request->data;
    OA_AUTO(oa__http_response) response = NULL;
    OA_TRY(send_request(self, request, &response, err));
    const oa__buffer *body = oa__http_body(response);
    OA_AUTO(oa_value) answer = NULL;
    OA_TRY(oa__json_read_answer(oa__buffer_text(body), body->length, &answer, err));
    if (!answer)
        OA_TRY(oa__buffer_to_value(body, &answer, err));
    OA_TRY(oa__remove_secrets(&answer, self->secrets, err));
    if (oa__http_status(response) / 100 != 2)
        return fail_with_answer(oa__http_status(response), answer, err);
    *out = OA_MOVE(answer);
    return OA_OK;
}

/* The settings. */

static oa_status choose_method(endpoint *self, const oa_http_tool_options *options,
                               oa_error **err) {
    const char *usual = oa__present(options->json) ? "POST" : "GET";
    for (size_t i = 0; i < OA__COUNT(methods); i++)
        if (strcasecmp(options->method ? options->method : usual, methods[i].name) == 0)
            self->method = &methods[i];
    if (!self->method)
        return oa_fail(err, OA_ERR_INVALID,
                       "the method must be GET, POST, PUT, PATCH, DELETE or HEAD");
    return OA_OK;
}

static oa_status compile(endpoint *self, const char *key, const oa_value *written,
                         oa__template_form form, oa__value_template **out, oa_error **err) {
    oa_status status =
        oa__value_template_compile(oa__present(written), form, &self->variables, out, err);
    return status ? oa_error_wrap(err, status, "%s", key) : OA_OK;
}

static oa_status compile_request(endpoint *self, const oa_http_tool_options *options,
                                 oa_error **err) {
    if (!options->url)
        return oa_fail(err, OA_ERR_INVALID, "an HTTP tool needs a url");
    if (oa__present(options->query) && oa_value_kind(options->query) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the query must be a map");
    OA_TRY(oa__url_template_check(options->url, err));
    OA_TRY(oa__http_check_headers(options->headers, err));
    OA_AUTO(oa_value) url = oa_value_new_string(options->url);
    OA_TRY(oa__made(url, err));
    OA_TRY(compile(self, "url", url, OA__TEMPLATE_TEXT, &self->url, err));
    OA_TRY(compile(self, "headers", options->headers, OA__TEMPLATE_TEXT, &self->headers, err));
    OA_TRY(compile(self, "query", options->query, OA__TEMPLATE_VALUE, &self->query, err));
    return compile(self, "json", options->json, OA__TEMPLATE_VALUE, &self->json, err);
}

/* NULL if memory ran out. */
static oa_value *infer_parameters(const oa_value *variables) {
    oa_value *properties = oa_value_new_map();
    oa_value *required = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(variables); i++) {
        const oa_value *name = oa_value_key_at(variables, i);
        if (oa__value_is(name, "meta"))
            continue;
        oa__map_put(&properties, oa_value_string(name), oa_value_pack("{s:s}", "type", "string"));
        if (!oa_value_bool(oa_value_get(oa_value_at(variables, i), "optional")))
            oa__list_push(&required, oa_value_ref(name));
    }
    return oa_value_pack("{s:s, s:t, s:t}", "type", "object", "properties", properties, "required",
                         required);
}

/* A server may repeat a secret as it arrived in the URL. */
static oa_status add_secret(endpoint *self, const oa_value *secret, oa_error **err) {
    if (!oa_value_string(secret))
        return oa_fail(err, OA_ERR_INVALID, "the secrets must be a list of strings");
    if (strlen(oa_value_string(secret)) < OA__MIN_SECRET_LENGTH)
        return OA_OK;
    OA__BUFFER(encoded);
    oa__url_escape(&encoded, oa_value_string(secret));
    OA_TRY(oa_value_append(&self->secrets, secret, err));
    return oa_value_append_take(&self->secrets, OA_TEMP(oa__buffer_value(&encoded)), err);
}

static oa_status check_bound(const oa_tool *tool, const oa_value *name, oa_error **err) {
    const endpoint *self = tool->data;
    if (sends_arguments(self) || oa_value_find(self->variables, name))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "\"%.80s\" is bound, but would not be sent; put {{ %.80s }} in the request",
                   oa_value_string(name), oa_value_string(name));
}

oa_status oa_tool_open_http_sized(const oa_http_tool_options *options, size_t size, oa_tool **out,
                                  oa_error **err) {
    *out = NULL;
    oa_http_tool_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_AUTO(endpoint) self = OA__NEW(endpoint);
    OA_TRY(oa__made(self, err));
    OA_TRY(choose_method(self, &known, err));
    OA_TRY(compile_request(self, &known, err));
    for (size_t i = 0; i < oa_value_count(known.secrets); i++)
        OA_TRY(add_secret(self, oa_value_at(known.secrets, i), err));
    self->parameters =
        known.parameters ? oa_value_ref(known.parameters) : infer_parameters(self->variables);
    OA_TRY(oa__made(self->parameters, err));
    self->timeout_ms = known.timeout_ms ? known.timeout_ms : OA__TOOL_DEFAULT_TIMEOUT_MS;
    self->max_output_bytes =
        known.max_output_bytes ? known.max_output_bytes : OA__TOOL_DEFAULT_MAX_OUTPUT_BYTES;
    OA_TRY(oa__http_or_default(known.http, &self->http, err));
    oa_tool_options tool = {known.name, known.description, self->parameters, NULL, endpoint_free};
    tool.data = OA_MOVE(self);
    OA_TRY(oa_tool_new(run, &tool, out, err));
    (*out)->check_bound = check_bound;
    return OA_OK;
}
