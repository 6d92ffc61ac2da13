/* Writes requests for Gemini's generateContent API and reads its answers (llm-provider §8.3).
 * wire.c calls it through the vendor's table, with a request that has been validated. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/batches/batches.h"
#include "llm/wires/vendors.h"
#include "provider/usage.h"

#include <string.h>
#include <strings.h>

/* What Google says to send for a call that no Gemini model made. */

/* The request */

/* NULL leaves it to the server. */
static const char *media_type_of(const char *url) {
    static const char *const types[][2] = {{".png", "image/png"},   {".jpg", "image/jpeg"},
                                           {".jpeg", "image/jpeg"}, {".webp", "image/webp"},
                                           {".gif", "image/gif"},   {".heic", "image/heic"}};
    size_t end = strcspn(url, "?#");
    for (size_t i = 0; i < OA__COUNT(types); i++) {
        size_t length = strlen(types[i][0]);
        if (end >= length && strncasecmp(url + end - length, types[i][0], length) == 0)
            return types[i][1];
    }
    return NULL;
}

static oa_value *encode_media(const oa_value *block) {
    const oa_value *source = oa_value_get(block, "source");
    const char *given = oa_value_string(oa_value_get(block, "media_type"));
    if (oa__field_is(source, "type", "inline"))
        return oa_value_pack("{s:{s:s, s:v}}", "inlineData", "mimeType", given, "data",
                             oa_value_get(source, "base64_data"));
    const char *url = oa_value_string(oa_value_get(source, "url"));
    const char *inferred = media_type_of(url);
    return oa_value_pack("{s:{s:s?, s:s}}", "fileData", "mimeType", inferred ? inferred : given,
                         "fileUri", url);
}

static const oa_value *signature_of(const oa__wire_call *call, const oa_value *record) {
    return call->remedies & OA__NO_OLD_REASONING ? NULL : oa__field_text(record, "signature");
}

static bool sends_block(const oa__wire_call *call, const oa_value *message, const oa_value *block) {
    if (oa__field_is(block, "type", "text"))
        return oa__field_text(block, "text") || signature_of(call, block);
    return oa__field_is(block, "type", "thinking") &&
           oa__wire_owns_reasoning(&oa__gemini_wire, call, message);
}

static oa_value *encode_block(const oa_value *block, const void *call) {
    if (!oa__field_is(block, "type", "text") && !oa__field_is(block, "type", "thinking"))
        return encode_media(block);
    oa_value *part = oa_value_pack("{s:v, s:v?}", "text", oa_value_get(block, "text"),
                                   "thoughtSignature", signature_of(call, block));
    if (oa__field_is(block, "type", "thinking"))
        oa__map_put(&part, "thought", oa_value_new_bool(true));
    oa__wire_replay(call, &part, block); /* stored format 1 has a thought's signature there */
    return part;
}

/* Vertex may refuse ids. Results then pair with calls by their order. */
static const oa_value *id_to_send(const oa__wire_call *call, const oa_value *id) {
    return call->remedies & OA__NO_CALL_IDS ? NULL : id;
}

static oa_value *encode_tool_call(const oa_value *tool_call, const void *call) {
    return oa_value_pack(
        "{s:{s:v, s:v?, s:t}, s:v?}", "functionCall", "name", oa_value_get(tool_call, "name"), "id",
        id_to_send(call, oa_value_get(tool_call, "id")), "args", oa__wire_arguments(tool_call),
        "thoughtSignature", signature_of(call, tool_call));
}

/* Gemini signs only the first call of a turn, and refuses the turn if that has no signature. */
static void waive_signature(oa_value **parts) {
    size_t first = 0;
    while (oa_value_at(*parts, first) && !oa_value_get(oa_value_at(*parts, first), "functionCall"))
        first++;
    OA_AUTO(oa_value) part = oa_value_ref(oa_value_at(*parts, first));
    if (!part || oa_value_get(part, "thoughtSignature"))
        return;
    oa__map_put(&part, "thoughtSignature", oa_value_new_string(OA__WAIVED_SIGNATURE));
    if (!part || oa_value_set_at(parts, first, part, NULL) != OA_OK)
        oa__value_assign(parts, NULL);
}

typedef struct result_context {
    const oa__wire_call *call;
    const oa_value *names; /* from the id of each earlier call to its tool */
} result_context;

static oa_value *encode_tool_result(const oa_value *message, const void *data) {
    const result_context *context = data;
    const oa_value *id = oa_value_get(message, "tool_call_id");
    return oa_value_pack("{s:{s:v, s:v?, s:{s:v}}}", "functionResponse", "name",
                         oa_value_find(context->names, id), "id", id_to_send(context->call, id),
                         "response",
                         oa_value_bool(oa_value_get(message, "is_error")) ? "error" : "result",
                         oa_value_get(message, "content"));
}

static oa_value *encode_parts(const oa__wire_call *call, const oa_value *message,
                              oa_value **names) {
    const oa_value *calls = oa_value_get(message, "tool_calls");
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        const oa_value *tool_call = oa_value_at(calls, i);
        if (oa_value_put(names, oa_value_get(tool_call, "id"), oa_value_get(tool_call, "name"),
                         NULL))
            return NULL;
    }
    oa_value *parts =
        oa__wire_encode_parts(&oa__gemini_wire, call, message, encode_block, encode_tool_call);
    if (call->remedies & OA__WAIVE_SIGNATURES)
        waive_signature(&parts);
    return parts;
}

static oa_value *encode_contents(const oa__wire_call *call) {
    OA_AUTO(oa_value) names = NULL;
    oa_value *list = oa_value_new_list();
    for (size_t i = oa__messages_system(call->messages) ? 1 : 0;
         i < oa_value_count(call->messages);) {
        const oa_value *message = oa_value_at(call->messages, i);
        const char *role = oa__field_is(message, "role", "assistant") ? "model" : "user";
        OA_AUTO(oa_value) parts =
            oa__field_is(message, "role", "tool")
                ? oa__wire_tool_results(call->messages, &i, encode_tool_result,
                                        &(result_context){call, names})
                : encode_parts(call, oa_value_at(call->messages, i++), &names);
        oa__list_push(&list, oa_value_pack("{s:s, s:t}", "role", role, "parts", OA_MOVE(parts)));
    }
    return list;
}

/* `parameters` takes only a subset of OpenAPI, which lacks `additionalProperties` and `$ref`. */
static oa_value *encode_tool(const oa_value *tool, const void *context) {
    const oa__wire_call *call = context;
    return oa_value_pack("{s:v, s:v?, s:v}", "name", oa_value_get(tool, "name"), "description",
                         oa__field(tool, "description"),
                         call->lenient ? "parametersJsonSchema" : "parameters",
                         oa_value_get(tool, "parameters"));
}

static oa_value *encode_tool_choice(const oa_value *choice) {
    if (!oa_value_string(choice))
        return oa_value_pack("{s:{s:s, s:[v]}}", "functionCallingConfig", "mode", "ANY",
                             "allowedFunctionNames", oa_value_get(choice, "name"));
    const char *mode = oa__value_is(choice, "auto")   ? "AUTO"
                       : oa__value_is(choice, "none") ? "NONE"
                                                      : "ANY";
    return oa_value_pack("{s:{s:s}}", "functionCallingConfig", "mode", mode);
}

/* Extras go under generationConfig, but Gemini knows these only at the root. */
static oa_status hoist_extras(oa_value **generation, oa_value **body, oa_error **err) {
    static const char *const keys[] = {"toolConfig",  "safetySettings", "cachedContent",
                                       "serviceTier", "labels",         "store"};
    for (size_t i = 0; i < OA__COUNT(keys); i++) {
        const oa_value *extra = oa_value_get(*generation, keys[i]);
        const oa_value *managed = oa_value_get(*body, keys[i]);
        if (extra && managed && !oa_value_equal(extra, managed))
            return oa__fail_as(err, "provider_invalid_request", NULL,
                               "the extra \"%s\" conflicts with tool_choice", keys[i]);
        oa__map_put_ref(body, keys[i], extra);
        OA_TRY(oa_value_remove(generation, keys[i], err));
    }
    return OA_OK;
}

static oa_status encode(const oa__wire_call *call, oa_value **body, oa_error **err) {
    static const oa__wire_settings settings = {{"temperature", "maxOutputTokens", "topP", "seed",
                                                "frequencyPenalty", "presencePenalty",
                                                "stopSequences"}};
    const oa_value *system = oa__messages_system(call->messages);
    *body = oa_value_pack("{s:t}", "contents", encode_contents(call));
    if (system)
        oa__map_put(body, "systemInstruction",
                    oa_value_pack("{s:[{s:v}]}", "parts", "text", system));
    if (call->tools)
        oa__map_put(body, "tools",
                    oa_value_pack("[{s:t}]", "functionDeclarations",
                                  oa__list_convert(call->tools, encode_tool, call)));
    if (call->tool_choice)
        oa__map_put(body, "toolConfig", encode_tool_choice(call->tool_choice));
    OA_AUTO(oa_value) generation = oa_value_pack("{s:s?, s:v?}", "responseMimeType",
                                                 call->response_schema ? "application/json" : NULL,
                                                 "responseJsonSchema", call->response_schema);
    OA_TRY(oa__wire_configure(call, &settings, &generation, err));
    OA_TRY(hoist_extras(&generation, body, err));
    if (oa_value_count(generation) > 0)
        oa__map_put_ref(body, "generationConfig", generation);
    return oa__made(*body, err);
}

static void path(const oa__wire_call *call, oa__buffer *out) {
    oa__wire_model_path(call, out);
    oa__buffer_append_string(out,
                             call->stream ? ":streamGenerateContent?alt=sse" : ":generateContent");
}

/* The answer */

static oa_value *decode_block(const oa_value *part, const void *call) {
    (void)call;
    bool only_signature = oa_value_count(part) == 1 && oa__field(part, "thoughtSignature");
    if (!only_signature && !oa_value_string(oa_value_get(part, "text")))
        return oa_value_new_null();
    return oa__block_new(oa_value_bool(oa_value_get(part, "thought")) ? "thinking" : "text",
                         oa__field_text(part, "text"), oa__field_text(part, "thoughtSignature"));
}

/* Both `id` and `args` are optional in Gemini's own description. */
static oa_value *decode_tool_call(const oa_value *part, const void *call) {
    (void)call;
    const oa_value *function = oa__field(part, "functionCall");
    if (!function)
        return oa_value_new_null();
    const oa_value *id = oa__field_text(function, "id");
    const oa_value *arguments = oa__field(function, "args");
    return oa_value_pack("{s:t, s:v, s:t, s:v?}", "id", id ? oa_value_ref(id) : oa__tool_call_id(),
                         "name", oa_value_get(function, "name"), "arguments",
                         arguments ? oa_value_ref(arguments) : oa_value_new_map(), "signature",
                         oa__field_text(part, "thoughtSignature"));
}

/* §8.3.2 reports any reply with a call as "tool_calls". One that was cut off or filtered keeps its
 * reason here, so that nobody runs its calls unawares. */
static void decode_ending(const oa__wire_call *call, const oa_value *candidate, oa_value **reply) {
    static const oa__wire_ending endings[] = {
        {"STOP", "stop"},
        {"MAX_TOKENS", "length"},
        {"SAFETY", "content_filter"},
        {"RECITATION", "content_filter"},
        {"BLOCKLIST", "content_filter"},
        {"PROHIBITED_CONTENT", "content_filter"},
        {"SPII", "content_filter"},
        {"MALFORMED_FUNCTION_CALL", "error", .fault = "provider_unavailable"},
        {"MALFORMED_RESPONSE", "error", .fault = "provider_unavailable"},
        {"UNEXPECTED_TOOL_CALL", "error", .fault = "provider_unavailable"},
        {"CONTINUATION", "length", .needs_lenient = true},
        {"LANGUAGE", "content_filter", .needs_lenient = true},
        {"IMAGE_SAFETY", "content_filter", .needs_lenient = true},
        {"IMAGE_PROHIBITED_CONTENT", "content_filter", .needs_lenient = true},
        {"IMAGE_RECITATION", "content_filter", .needs_lenient = true},
        {NULL}};
    const oa_value *word = oa__field_text(candidate, "finishReason");
    if (oa_value_get(oa_value_get(*reply, "message"), "tool_calls") &&
        (!word || oa__value_is(word, "STOP"))) {
        oa__map_put(reply, "finish_reason", oa_value_new_string("tool_calls"));
        oa__map_put_ref(reply, "stop_reason", word);
    } else {
        oa__wire_end(call, word, endings, reply);
    }
}

/* Gemini counts thinking and the prompts of its own tools apart, and leaves out a count of 0. */
static oa_value *decode_usage(const oa__wire_call *call, const oa_value *raw) {
    (void)call;
    const oa_value *usage = oa_value_get(raw, "usageMetadata");
    const oa_value *thoughts = oa_value_get(usage, "thoughtsTokenCount");
    const oa_value *answer = oa_value_get(usage, "candidatesTokenCount");
    int64_t input = oa__wire_add_tokens(oa__token_count(oa_value_get(usage, "promptTokenCount")),
                                        oa_value_get(usage, "toolUsePromptTokenCount"));
    int64_t output =
        answer ? oa__wire_add_tokens(oa__token_count(answer), thoughts) : oa__token_count(thoughts);
    return oa_value_pack("{s:I, s:I, s:v, s:v, s:v}", "prompt_tokens", input, "completion_tokens",
                         output, "total_tokens", oa_value_get(usage, "totalTokenCount"),
                         "cached_tokens", oa_value_get(usage, "cachedContentTokenCount"),
                         "reasoning_tokens", thoughts);
}

static oa_status decode(const oa__wire_call *call, const oa_value *raw, oa_value **out,
                        oa_error **err) {
    const oa_value *candidate = oa_value_at(oa_value_get(raw, "candidates"), 0);
    const oa_value *blocked = oa__field(oa_value_get(raw, "promptFeedback"), "blockReason");
    if (!candidate && !blocked)
        return oa__wire_malformed("has no candidates", err);
    const oa_value *parts = oa_value_get(oa_value_get(candidate, "content"), "parts");
    *out = oa_value_pack(
        "{s:t, s:s, s:v, s:t, s:v, s:v}", "message",
        oa__wire_decode_parts(&oa__gemini_wire, parts, decode_block, decode_tool_call),
        "finish_reason", "content_filter", "stop_reason", blocked, "usage", decode_usage(call, raw),
        "response_id", oa_value_get(raw, "responseId"), "response_model",
        oa_value_get(raw, "modelVersion"));
    if (candidate)
        decode_ending(call, candidate, out);
    return oa__made(*out, err);
}

static const oa__refusal_rule refusals[] = {{{"JSON mode"}, OA__NO_NATIVE_SCHEMA},
                                            {{"response mime type"}, OA__NO_NATIVE_SCHEMA},
                                            {{"schema", "too many states"}, OA__NO_NATIVE_SCHEMA},
                                            {{"Unknown name \"id\"", "function_"}, OA__NO_CALL_IDS},
                                            {{"missing", "signature"}, OA__WAIVE_SIGNATURES},
                                            {{"thought", "signature"}, OA__NO_OLD_REASONING},
                                            {{"penalty", "not enabled"}, OA__NO_PENALTIES},
                                            {{"alternate"}, OA__ALTERNATE_ROLES},
                                            {{NULL}}};

const oa__wire oa__gemini_wire = {
    .api = "gemini",
    .vendor = {.default_url = "https://generativelanguage.googleapis.com",
               .version = "v1beta",
               .key_header = "x-goog-api-key"},
    .refusals = refusals,
    .batches = &oa__gemini_batches,
    .audio_types = "wav, mpeg, aiff, aac, ogg, flac, mp4, webm",
    .sends_block = sends_block,
    .path = path,
    .encode = encode,
    .stream = oa__gemini_stream,
    .decode = decode,
    .usage = decode_usage,
    .ready = oa__wire_look_up_model,
};
