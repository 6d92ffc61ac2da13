/* Writes requests for Gemini's generateContent API and reads its answers (llm-provider §8.3).
 * wire.c calls it through the vendor's table, with a request that has been validated. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/wires/streams.h"
#include "provider/usage.h"

#include <string.h>
#include <strings.h>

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

static oa_value *encode_image(const oa_value *block) {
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

/* Thinking that is redacted, or has a signature of its own, is Anthropic's. */
static oa_value *encode_block(const oa_value *block, const void *call) {
    const oa_value *text = oa_value_get(block, "text");
    const oa_value *signature = oa__field_text(block, "signature");
    if (oa__field_is(block, "type", "image"))
        return encode_image(block);
    if (oa__field_is(block, "type", "text"))
        return oa_value_pack("{s:v, s:v?}", "text", text, "thoughtSignature", signature);
    if (!oa__field_is(block, "type", "thinking") || signature)
        return oa_value_new_null();
    oa_value *part = oa_value_pack("{s:v, s:b}", "text", text, "thought", true);
    oa__wire_replay(call, &part, block);
    return part;
}

static oa_value *encode_tool_call(const oa_value *tool_call, const void *call) {
    (void)call;
    return oa_value_pack("{s:{s:v, s:v, s:t}, s:v?}", "functionCall", "name",
                         oa_value_get(tool_call, "name"), "id", oa_value_get(tool_call, "id"),
                         "args", oa__wire_arguments(tool_call), "thoughtSignature",
                         oa__field_text(tool_call, "signature"));
}

/* `names` maps the id of each earlier call to its tool. */
static oa_value *encode_tool_result(const oa_value *message, const void *names) {
    const oa_value *id = oa_value_get(message, "tool_call_id");
    return oa_value_pack("{s:{s:v, s:v, s:{s:v}}}", "functionResponse", "name",
                         oa_value_find(names, id), "id", id, "response", "result",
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
    OA_AUTO(oa_value) blocks = oa__message_blocks(message);
    oa_value *parts = blocks ? oa__list_convert(blocks, encode_block, call) : NULL;
    oa__list_push_each(&parts, calls, encode_tool_call, call);
    return parts;
}

static oa_value *encode_contents(const oa__wire_call *call) {
    OA_AUTO(oa_value) names = NULL;
    oa_value *list = oa_value_new_list();
    for (size_t i = oa__wire_system(call) ? 1 : 0; i < oa_value_count(call->messages);) {
        const oa_value *message = oa_value_at(call->messages, i);
        const char *role = oa__field_is(message, "role", "assistant") ? "model" : "user";
        OA_AUTO(oa_value) parts =
            oa__field_is(message, "role", "tool")
                ? oa__wire_tool_results(call->messages, &i, encode_tool_result, names)
                : encode_parts(call, oa_value_at(call->messages, i++), &names);
        if (!parts || oa_value_count(parts) > 0)
            oa__list_push(&list,
                          oa_value_pack("{s:s, s:t}", "role", role, "parts", OA_MOVE(parts)));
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
    static const char *const keys[] = {"toolConfig", "safetySettings", "cachedContent"};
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
    const oa_value *system = oa__wire_system(call);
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
    const oa_value *text = oa__field_text(part, "text");
    if (oa__field(part, "functionCall"))
        return oa_value_new_null();
    if (!text || !oa_value_bool(oa_value_get(part, "thought")))
        return oa__block_new("text", text, oa__field_text(part, "thoughtSignature"));
    oa_value *block = oa__block_new("thinking", text, NULL);
    oa__wire_keep(call, &block, part, (const char *const[]){"thoughtSignature", NULL});
    return block;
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

static const char *decode_finish_reason(const oa_value *candidate, const oa_value *message) {
    static const oa__wire_word reasons[] = {{"STOP", "stop"},
                                            {"MAX_TOKENS", "length"},
                                            {"SAFETY", "content_filter"},
                                            {"RECITATION", "content_filter"},
                                            {"BLOCKLIST", "content_filter"},
                                            {"PROHIBITED_CONTENT", "content_filter"},
                                            {"SPII", "content_filter"},
                                            {NULL}};
    if (!candidate)
        return "content_filter";
    if (oa_value_get(message, "tool_calls"))
        return "tool_calls";
    return oa__wire_finish_reason(oa_value_get(candidate, "finishReason"), reasons);
}

/* Gemini counts thinking and the prompts of its own tools apart, and leaves out a count of 0. */
static oa_value *decode_usage(const oa_value *usage) {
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
    if (!candidate && !oa__field(oa_value_get(raw, "promptFeedback"), "blockReason"))
        return oa__wire_malformed("has no candidates", err);
    const oa_value *parts = oa_value_get(oa_value_get(candidate, "content"), "parts");
    OA_AUTO(oa_value) message =
        oa__assistant_message(oa__list_convert(parts, decode_block, call),
                              oa__list_convert(parts, decode_tool_call, call));
    OA_TRY(oa__made(message, err));
    *out = oa_value_pack("{s:v, s:s, s:t, s:v, s:v}", "message", message, "finish_reason",
                         decode_finish_reason(candidate, message), "usage",
                         decode_usage(oa_value_get(raw, "usageMetadata")), "response_id",
                         oa_value_get(raw, "responseId"), "response_model",
                         oa_value_get(raw, "modelVersion"));
    return oa__made(*out, err);
}

const oa__wire oa__gemini_wire = {
    .api = "gemini",
    .vendor = {.default_url = "https://generativelanguage.googleapis.com",
               .version = "v1beta",
               .key_header = "x-goog-api-key"},
    .schema_words = {"JSON mode", "response mime type"},
    .path = path,
    .encode = encode,
    .stream = oa__gemini_stream,
    .decode = decode,
    .ready = oa__wire_look_up_model,
};
