/* The chat provider for every vendor: it adapts a request to what the server is known to refuse,
 * encodes it with the vendor's table, sends it and decodes the answer. oa_llm_open() makes it. It
 * leaves validation, retries and limits to the layers before it. */
#include "llm/wires/wire.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"
#include "base/value/items.h"
#include "graph/calls/call_entry.h"
#include "llm/attempt.h"
#include "llm/history.h"
#include "llm/schemas.h"
#include "llm/wires/structured.h"
#include "provider/limiter.h"

#include <string.h>

#define SERVER_ID_BYTES 8

typedef struct connection {
    const oa__wire *wire;
    oa__endpoint *endpoint;
    char *model;
    char server[2 * SERVER_ID_BYTES + 1];
    bool lenient;
    oa_switch native_structured_output;
    oa__refusal_memory memory;
} connection;

/* A request that is ready to send. */
typedef struct prepared {
    oa__wire_call call; /* points into `request` */
    oa_value *request;
    oa_value *body;
    oa__output_path path;
} prepared;

static void prepared_clear(prepared *self) {
    oa_value_free(self->request);
    oa_value_free(self->body);
}

#define PREPARED(name) __attribute__((cleanup(prepared_clear))) prepared name = {0}

static oa__wire_call call_on(const connection *self) {
    return (oa__wire_call){.endpoint = self->endpoint,
                           .model = self->model,
                           .server = self->server,
                           .lenient = self->lenient};
}

static oa_value *with_object_root(const oa_value *tool, const void *unused) {
    (void)unused;
    const oa_value *parameters = oa_value_get(tool, "parameters");
    oa_value *fitted = oa_value_ref(tool);
    if (oa_value_get(parameters, "$ref"))
        oa__map_put(&fitted, "parameters", oa__schema_inline_root(parameters));
    return fitted;
}

/* Whether nothing is left of a message once what belongs to another vendor is taken out. */
static bool is_emptied(const oa__wire *wire, const oa__wire_call *call, const oa_value *message) {
    const oa_value *content = oa_value_get(message, "content");
    for (size_t i = 0; oa_value_at(content, i); i++)
        if (oa__wire_sends_block(wire, call, message, oa_value_at(content, i)))
            return false;
    return oa_value_kind(content) == OA_KIND_LIST &&
           oa_value_count(oa_value_get(message, "tool_calls")) == 0;
}

/* The specification refuses an emptied message (§3.1.7). The repair leaves it out. */
static oa_status fit_history(const oa__wire *wire, const oa__wire_call *call, oa_value **request,
                             oa_error **err) {
    const oa_value *given = oa_value_get(*request, "messages");
    OA_AUTO(oa_value) messages = oa_value_ref(given);
    bool alternates = call->remedies & OA__ALTERNATE_ROLES;
    for (size_t i = 0; i < oa_value_count(given); i++) {
        if (!is_emptied(wire, call, oa_value_at(given, i)))
            continue;
        if (!call->lenient)
            return oa__fail_as(err, "provider_invalid_request", NULL,
                               "message %zu holds only reasoning that this api cannot take", i + 1);
        OA_AUTO(oa_value) empty = oa_value_pack("{s:s}", "role", "assistant");
        OA_TRY(oa__made(empty, err));
        OA_TRY(oa_value_set_at(&messages, i, empty, err));
    }
    if (messages == given && !alternates)
        return OA_OK;
    oa_value *repaired = NULL;
    OA_TRY(oa__history_repair(messages, alternates ? OA__HISTORY_ALTERNATING : OA__HISTORY_ANY,
                              &repaired, err));
    return oa_value_set_take(request, "messages", &repaired, err);
}

static oa_status check_audio(const oa__wire *wire, const oa_value *block, oa_error **err) {
    if (!wire->audio_types)
        return oa__fail_as(err, "provider_unsupported_content_block", NULL,
                           "the api \"%s\" takes no audio: choose a model of another api",
                           wire->api);
    const char *wanted = oa_value_string(oa_value_get(block, "media_type")) + strlen("audio/");
    for (const char *at = wire->audio_types; *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ",");
        if (length == strlen(wanted) && !strncmp(at, wanted, length))
            return OA_OK;
        at += length;
    }
    return oa__fail_as(err, "provider_unsupported_content_block", NULL,
                       "the api \"%s\" takes audio only of these types: %s", wire->api,
                       wire->audio_types);
}

static oa_status check_blocks(const oa__wire *wire, const oa_value *messages, oa_error **err) {
    for (size_t i = 0; oa_value_at(messages, i = oa__list_skip_plain(messages, i)); i++) {
        const oa_value *content = oa_value_get(oa_value_at(messages, i), "content");
        for (size_t j = 0; oa_value_at(content, j); j++)
            if (oa__field_is(oa_value_at(content, j), "type", "audio"))
                OA_TRY(check_audio(wire, oa_value_at(content, j), err));
    }
    return OA_OK;
}

static oa_status prepare(const connection *self, oa_llm_attempt *attempt, unsigned remedies,
                         prepared *out, oa_error **err) {
    oa__wire_call *call = &out->call;
    *call = call_on(self);
    call->attempt = attempt;
    call->remedies = remedies;
    out->request = oa_value_ref(oa_llm_attempt_request(attempt));
    oa__refusals_drop_settings(remedies, &out->request);
    if (attempt->call.route)
        oa__map_drop(&out->request, "stream");
    const oa_value *tools = oa_value_get(out->request, "tools");
    if (tools)
        oa__map_put(&out->request, "tools", oa__list_convert(tools, with_object_root, NULL));
    OA_TRY(oa__made(out->request, err));
    OA_TRY(check_blocks(self->wire, oa_value_get(out->request, "messages"), err));
    OA_TRY(fit_history(self->wire, call, &out->request, err));
    if (oa_value_get(out->request, "response_schema"))
        OA_TRY(oa__structured_route(self->wire, call, self->native_structured_output, &out->request,
                                    &out->path, err));
    oa__refusals_fit_calls(remedies, &out->request);
    OA_TRY(oa__made(out->request, err));
    call->messages = oa_value_get(out->request, "messages");
    call->tools = oa_value_get(out->request, "tools");
    call->tool_choice = oa_value_get(out->request, "tool_choice");
    call->response_schema = oa_value_get(out->request, "response_schema");
    call->config = oa_value_get(out->request, "config");
    call->extras = oa_value_get(out->request, "extras");
    call->stream = oa_value_bool(oa_value_get(out->request, "stream"));
    call->prompt_cache = oa_value_bool(oa_value_get(out->request, "prompt_cache"));
    return self->wire->encode(call, &out->body, err);
}

/* A server bills the tokens that it reports, even if no reply comes of them. */
static oa_status note_usage(const oa__wire *wire, const oa__wire_call *call, const oa_value *raw,
                            oa_error **err) {
    if (!raw)
        return OA_OK;
    OA_AUTO(oa_value) report = oa_value_pack("{s:t}", "usage", wire->usage(call, raw));
    OA_TRY(oa__made(report, err));
    if (oa__reply_tokens(report, "prompt_tokens") >= 0 ||
        oa__reply_tokens(report, "completion_tokens") >= 0)
        oa__value_assign(&call->attempt->reported, report);
    return OA_OK;
}

static oa_status fetch(const oa__wire *wire, oa__wire_call call, oa__exchange request,
                       oa_value **raw, oa_error **err) {
    OA_AUTO(oa_value) unfinished = NULL;
    OA_AUTO(oa_value) refusal = NULL;
    call.unfinished = &unfinished;
    request.refusal = &refusal;
    oa__model_call *asked = &call.attempt->call;
    oa_status status = asked->route  ? oa__vendor_queue_ask(asked, &request, raw, err)
                       : call.stream ? wire->stream(&call, &request, raw, err)
                                     : oa__endpoint_call(call.endpoint, &request, raw, err);
    OA_TRY(note_usage(wire, &call, unfinished, err));
    OA_TRY(note_usage(wire, &call, status ? refusal : *raw, err));
    return status;
}

static oa_status exchange(const oa__wire *wire, const prepared *outgoing, oa_value **out,
                          oa_error **err) {
    const oa__wire_call *call = &outgoing->call;
    OA__BUFFER(path);
    wire->path(call, &path);
    OA_TRY(oa__buffer_check(&path, err));
    oa__exchange request = {path.bytes, outgoing->body, oa_llm_attempt_headers(call->attempt),
                            oa_llm_attempt_cancel(call->attempt)};
    request.json_flags = oa__wire_json_flags(call);
    oa__llm_note_sent(call->attempt, outgoing->request, outgoing->path);
    OA_AUTO(oa_value) raw = NULL;
    OA_TRY(fetch(wire, *call, request, &raw, err));
    if (oa__value_depth(raw) > OA__MESSAGE_MAX_DEPTH)
        return oa__wire_malformed("nests too deeply", err);
    OA_TRY(wire->decode(call, raw, out, err));
    if (outgoing->path == OA__PATH_TOOL_COERCION)
        OA_TRY(oa__structured_unwrap(out, err));
    return oa_value_set(out, "raw", raw, err);
}

/* Finds a remedy for the refusal in `*err`, and then asks for the request to be sent again. Each
 * time adds a remedy to the call's, so that comes to an end. */
static oa_status find_remedy(const connection *self, const prepared *refused, oa_status status,
                             oa_error **err) {
    oa_llm_attempt *attempt = refused->call.attempt;
    for (const oa__refusal_rule *rule = self->wire->refusals; rule->words[0]; rule++) {
        if (!oa__refusal_matches(rule, *err, self->lenient))
            continue;
        if (rule->advice)
            return oa_error_wrap(err, status, "%s", rule->advice);
        unsigned remedies = refused->call.remedies | rule->remedy;
        PREPARED(other);
        oa_status trial = prepare(self, attempt, remedies, &other, NULL);
        if (trial == OA_ERR_NOMEM)
            return trial;
        if (trial || remedies == refused->call.remedies ||
            oa_value_equal(other.body, refused->body))
            continue;
        attempt->remedies_owner = self;
        attempt->remedies = remedies;
        attempt->call.falling_back = true;
        break;
    }
    return status;
}

static oa_status complete(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    connection *self = data;
    const oa_value *schema = oa_value_get(oa_llm_attempt_request(attempt), "response_schema");
    unsigned found = attempt->remedies_owner == self ? attempt->remedies : 0;
    unsigned remedies = oa__refusals_recall(&self->memory, schema) | found;
    PREPARED(outgoing);
    OA_TRY(prepare(self, attempt, remedies, &outgoing, err));
    oa_status status = exchange(self->wire, &outgoing, out, err);
    if (status)
        return find_remedy(self, &outgoing, status, err);
    /* Only now, since a refusal that quotes the request can seem to name any part of it. */
    oa__refusals_remember(&self->memory, found, schema, self->model);
    return OA_OK;
}

oa_status oa__wire_check_settings(const oa_llm *llm, const oa_value *request, bool is_whole,
                                  oa_error **err) {
    const oa__model_layer *provider = oa__model_layer_provider(OA__LAYER(llm));
    if (provider->chat != complete)
        return OA_OK;
    const connection *self = provider->data;
    oa__wire_call call = call_on(self);
    call.messages = oa_value_get(request, "messages");
    call.config = oa_value_get(request, "config");
    call.extras = oa_value_get(request, "extras");
    call.stream = oa_value_bool(oa_value_get(call.extras, "stream")); /* which only a call knows */
    call.lenient = call.lenient || !is_whole;
    OA_AUTO(oa_value) body = NULL;
    return self->wire->encode(&call, &body, err);
}

oa_status oa__wire_find_route(const oa__model_layer *model, oa__vendor_route *route,
                              oa_error **err) {
    route->model = model;
    route->provider = oa__model_layer_provider(model);
    if (route->provider->chat != complete)
        return oa_fail(err, OA_ERR_UNSUPPORTED, "it is the host's own");
    const connection *self = route->provider->data;
    if (oa__endpoint_is_cloud(self->endpoint))
        return oa_fail(err, OA_ERR_UNSUPPORTED, "it is served by a cloud");
    route->api = self->wire->batches;
    route->endpoint = self->endpoint;
    oa__wire_call call = call_on(self);
    self->wire->path(&call, &route->path);
    OA_TRY(oa__buffer_check(&route->path, err));
    OA_AUTO(oa_value) all =
        oa_value_pack("[s, s, s]", self->server, route->path.bytes, self->model);
    return oa__call_key(all, 0, route->id, err);
}

oa_status oa__wire_batched_cost(const oa__vendor_route *route, const oa_value *raw, double *out,
                                oa_error **err) {
    const connection *self = route->provider->data;
    oa__wire_call call = call_on(self);
    OA_AUTO(oa_value) report = oa_value_pack("{s:t}", "usage", self->wire->usage(&call, raw));
    OA_TRY(oa__made(report, err));
    oa__usage usage = oa__llm_reported_usage(report);
    *out = oa__limiter_batched_cost(route->model, &usage);
    return OA_OK;
}

static oa_status ready(const oa_cancel *cancel, void *data, oa_error **err) {
    const connection *self = data;
    oa__wire_call call = call_on(self);
    if (oa__endpoint_is_cloud(self->endpoint))
        return oa__endpoint_check_credentials(self->endpoint, cancel, err);
    return self->wire->ready(&call, cancel, err);
}

static void connection_free(void *data) {
    connection *self = data;
    oa__endpoint_free(self->endpoint);
    oa__free(self->model);
    oa__free(self);
}
OA_DEFINE_AUTO(connection);

static oa_status name_server(connection *self, oa_error **err) {
    OA__BUFFER(origin);
    oa__url_origin(&origin, oa__endpoint_url(self->endpoint));
    OA_TRY(oa__buffer_check(&origin, err));
    uint8_t digest[OA__SHA256_BYTES];
    oa__sha256(origin.bytes, origin.length, digest);
    oa__hex_encode(digest, SERVER_ID_BYTES, self->server);
    return OA_OK;
}

oa_status oa__wire_open(const oa__wire *wire, const oa_provider_options *options, oa_llm **out,
                        oa_error **err) {
    if (!options->model || !*options->model)
        return oa_fail(err, OA_ERR_INVALID, "the api \"%s\" needs the name of a model", wire->api);
    OA_AUTO(connection) self = OA__NEW(connection);
    OA_TRY(oa__made(self, err));
    self->wire = wire;
    self->lenient = oa__switch_is_on(options->lenient, false);
    self->native_structured_output = options->native_structured_output;
    self->model = oa__strdup(options->model);
    OA_TRY(oa__made(self->model, err));
    OA_TRY(oa__endpoint_new(&wire->vendor, options, &self->endpoint, err));
    OA_TRY(name_server(self, err));
    return oa_llm_new(&(oa_llm_provider){.system = options->system,
                                         .model = options->model,
                                         .complete = complete,
                                         .ready = ready,
                                         .data = OA_MOVE(self),
                                         .free_data = connection_free,
                                         .streams = OA_ON,
                                         .lenient = options->lenient},
                      out, err);
}
