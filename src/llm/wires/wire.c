/* The chat provider for every vendor: it encodes a request with the vendor's table, sends it and
 * decodes the answer. It also chooses how the model learns of a response schema. oa_llm_open()
 * makes it. It leaves validation, retries and limits to the layers before it. */
#include "llm/wires/wire.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"
#include "llm/attempt.h"
#include "provider/failure.h"

#include <string.h>

#define SERVER_ID_BYTES 8
#define REFUSED_SLOTS 16

typedef struct connection {
    const oa__wire *wire;
    oa__endpoint *endpoint;
    char *model;
    char server[2 * SERVER_ID_BYTES + 1];
    bool lenient;
    oa_switch native_structured_output;
    /* The hashes of schemas that the server refused natively. Many refuse only certain keywords. */
    _Atomic uint64_t refused[REFUSED_SLOTS];
} connection;

static oa_status exchange(const oa__wire *wire, const oa__wire_call *call, oa_value **out,
                          oa_error **err) {
    OA_AUTO(oa_value) body = NULL;
    OA_TRY(wire->encode(call, &body, err));
    OA__BUFFER(path);
    wire->path(call, &path);
    OA_TRY(oa__buffer_check(&path, err));
    oa__exchange request = {path.bytes, body, oa_llm_attempt_headers(call->attempt),
                            oa_llm_attempt_cancel(call->attempt)};
    OA_AUTO(oa_value) raw = NULL;
    OA_TRY(call->stream ? wire->stream(call, &request, &raw, err)
                        : oa__endpoint_call(call->endpoint, &request, &raw, err));
    if (oa__value_depth(raw) > OA__MESSAGE_MAX_DEPTH)
        return oa__wire_malformed("nests too deeply", err);
    OA_TRY(wire->decode(call, raw, out, err));
    return oa_value_set(out, "raw", raw, err);
}

static oa_status exchange_through_prompt(const oa__wire *wire, oa__wire_call call, oa_value **out,
                                         oa_error **err) {
    const oa_value *system = oa__wire_system(&call);
    OA__BUFFER(text);
    oa__buffer_append_text(&text, system);
    oa__buffer_format(&text, "%sReply with only a JSON object that conforms to this JSON Schema:\n",
                      system ? "\n\n" : "");
    oa__json_write(&text, call.response_schema, OA_JSON_SORTED);
    OA_AUTO(oa_value) messages =
        oa_value_pack("[{s:s, s:t}]", "role", "system", "content", oa__buffer_value(&text));
    for (size_t i = system ? 1 : 0; i < oa_value_count(call.messages); i++)
        oa__list_push(&messages, oa_value_ref(oa_value_at(call.messages, i)));
    OA_TRY(oa__made(messages, err));
    call.messages = messages;
    call.response_schema = NULL;
    return exchange(wire, &call, out, err);
}

/* The model is made to call the only tool there is, and the arguments become its answer. */
static oa_status exchange_through_tool(const oa__wire *wire, oa__wire_call call, oa_value **out,
                                       oa_error **err) {
    static const char name[] = "structured_output";
    OA_AUTO(oa_value) forced = oa_value_pack("[[{s:s, s:s, s:v}], {s:s, s:s}]", "name", name,
                                             "description", "Gives the answer.", "parameters",
                                             call.response_schema, "type", "tool", "name", name);
    OA_TRY(oa__made(forced, err));
    call.tools = oa_value_at(forced, 0);
    call.tool_choice = oa_value_at(forced, 1);
    call.response_schema = NULL;
    OA_TRY(exchange(wire, &call, out, err));

    const oa_value *answer =
        oa_value_at(oa_value_get(oa_value_get(*out, "message"), "tool_calls"), 0);
    if (answer)
        oa__map_put(out, "message",
                    oa_value_pack("{s:s, s:t}", "role", "assistant", "content",
                                  oa__json_text(oa_value_get(answer, "arguments"), 0)));
    if (oa__field_is(*out, "finish_reason", "tool_calls"))
        oa__map_put(out, "finish_reason", oa_value_new_string("stop"));
    return oa__made(*out, err);
}

static oa_status fall_back(const oa__wire *wire, const oa__wire_call *call, oa_value **out,
                           oa_error **err) {
    return wire->falls_back_on_tool && !call->tools
               ? exchange_through_tool(wire, *call, out, err)
               : exchange_through_prompt(wire, *call, out, err);
}

static bool refuses_schema(const oa__wire *wire, const oa_error *error) {
    const char *message = oa_value_string(oa_error_message(error));
    return oa__error_is(error, "provider_invalid_request") && message &&
           (strcasestr(message, wire->schema_words[0]) ||
            strcasestr(message, wire->schema_words[1]));
}

static bool tries_native(const connection *self, const oa__wire_call *call) {
    bool risky = call->lenient && call->tools && self->wire->schema_may_silence_tools;
    return oa__switch_is_on(self->native_structured_output, !risky);
}

static oa_status exchange_structured(connection *self, const oa__wire_call *call, oa_value **out,
                                     oa_error **err) {
    uint64_t hash = oa__value_hash(call->response_schema);
    _Atomic uint64_t *refused = &self->refused[hash % REFUSED_SLOTS];
    if (!tries_native(self, call) || call->attempt->call.falling_back ||
        atomic_load(refused) == hash)
        return fall_back(self->wire, call, out, err);
    oa_status status = exchange(self->wire, call, out, err);
    if (status && self->native_structured_output != OA_ON && refuses_schema(self->wire, *err)) {
        atomic_store(refused, hash);
        call->attempt->call.falling_back = true;
    }
    return status;
}

static oa__wire_call call_on(const connection *self) {
    return (oa__wire_call){.endpoint = self->endpoint,
                           .model = self->model,
                           .server = self->server,
                           .lenient = self->lenient};
}

static oa_status complete(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    connection *self = data;
    const oa_value *request = oa_llm_attempt_request(attempt);
    oa__wire_call call = call_on(self);
    call.attempt = attempt;
    call.messages = oa_value_get(request, "messages");
    call.tools = oa_value_get(request, "tools");
    call.tool_choice = oa_value_get(request, "tool_choice");
    call.response_schema = oa_value_get(request, "response_schema");
    call.config = oa_value_get(request, "config");
    call.extras = oa_value_get(request, "extras");
    call.stream = oa_value_bool(oa_value_get(request, "stream"));
    return call.response_schema ? exchange_structured(self, &call, out, err)
                                : exchange(self->wire, &call, out, err);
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
