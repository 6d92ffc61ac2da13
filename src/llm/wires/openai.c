/* Writes requests for the OpenAI-compatible Chat Completions API and reads its answers
 * (llm-provider §8.1). wire.c calls it through the vendor's table, with a request that has been
 * validated. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/wires/streams.h"
#include "provider/usage.h"

#include <string.h>

/* The request */

static oa_value *image_url(const oa_value *block) {
    const oa_value *source = oa_value_get(block, "source");
    if (oa__field_is(source, "type", "url"))
        return oa_value_ref(oa_value_get(source, "url"));
    OA__BUFFER(url);
    oa__buffer_format(&url, "data:%s;base64,", oa_value_string(oa_value_get(block, "media_type")));
    oa__buffer_append_text(&url, oa_value_get(source, "base64_data"));
    return oa__buffer_value(&url);
}

static oa_value *encode_user_block(const oa_value *block, const void *call) {
    (void)call;
    if (oa__field_is(block, "type", "text"))
        return oa__block_new("text", oa_value_get(block, "text"), NULL);
    return oa_value_pack("{s:s, s:{s:t, s:v?}}", "type", "image_url", "image_url", "url",
                         image_url(block), "detail", oa__field(block, "detail"));
}

static oa_value *encode_tool_call(const oa_value *tool_call, const void *call) {
    OA_AUTO(oa_value) arguments = oa__wire_arguments(tool_call);
    oa_value *entry =
        oa_value_pack("{s:v, s:s, s:{s:v, s:t}}", "id", oa_value_get(tool_call, "id"), "type",
                      "function", "function", "name", oa_value_get(tool_call, "name"), "arguments",
                      oa__json_text(arguments, OA_JSON_SORTED));
    oa__wire_replay(call, &entry, tool_call);
    return entry;
}

static oa_value *encode_assistant(const oa_value *message, const oa__wire_call *call) {
    const oa_value *calls = oa_value_get(message, "tool_calls");
    oa_value *entry =
        oa_value_pack("{s:s, s:t}", "role", "assistant", "content", oa__message_text(message));
    if (oa_value_count(calls) > 0) {
        oa__map_put(&entry, "tool_calls", oa__list_convert(calls, encode_tool_call, call));
        if (!oa__field_text(entry, "content"))
            oa__map_put(&entry, "content", oa_value_new_null());
    }
    oa__wire_replay(call, &entry, message);
    return entry;
}

static oa_value *encode_message(const oa_value *message, const void *call) {
    if (oa__field_is(message, "role", "assistant"))
        return encode_assistant(message, call);
    const oa_value *content = oa_value_get(message, "content");
    return oa_value_pack("{s:v, s:t, s:v?}", "role", oa_value_get(message, "role"), "content",
                         oa_value_string(content)
                             ? oa_value_ref(content)
                             : oa__list_convert(content, encode_user_block, call),
                         "tool_call_id", oa__field(message, "tool_call_id"));
}

static oa_value *encode_tool(const oa_value *tool, const void *call) {
    (void)call;
    return oa_value_pack("{s:s, s:{s:v, s:v?, s:v}}", "type", "function", "function", "name",
                         oa_value_get(tool, "name"), "description", oa__field(tool, "description"),
                         "parameters", oa_value_get(tool, "parameters"));
}

static oa_value *encode_tool_choice(const oa_value *choice) {
    if (oa_value_string(choice))
        return oa_value_ref(choice);
    return oa_value_pack("{s:s, s:{s:v}}", "type", "function", "function", "name",
                         oa_value_get(choice, "name"));
}

static bool is_strict(const oa_value *schema);

static bool all_strict(const oa_value *schemas) {
    for (size_t i = 0; i < oa_value_count(schemas); i++)
        if (!is_strict(oa_value_at(schemas, i)))
            return false;
    return true;
}

static bool is_closed_object(const oa_value *schema) {
    const oa_value *others = oa_value_get(schema, "additionalProperties");
    const oa_value *properties = oa_value_get(schema, "properties");
    const oa_value *required = oa_value_get(schema, "required");
    for (size_t i = 0; i < oa_value_count(required); i++)
        if (!oa_value_find(properties, oa_value_at(required, i)))
            return false;
    return oa_value_kind(others) == OA_KIND_BOOL && !oa_value_bool(others) &&
           oa_value_count(required) == oa_value_count(properties) && all_strict(properties);
}

/* Strict mode takes a subset of JSON Schema: everything typed, every object closed and every
 * property required. Outside it the schema is only a guide, and our own validation decides. */
static bool is_strict(const oa_value *schema) {
    static const char *const refused[] = {"allOf",
                                          "oneOf",
                                          "not",
                                          "if",
                                          "dependentRequired",
                                          "dependentSchemas",
                                          "patternProperties",
                                          "prefixItems",
                                          "uniqueItems",
                                          "contains",
                                          "propertyNames"};
    for (size_t i = 0; i < OA__COUNT(refused); i++)
        if (oa_value_get(schema, refused[i]))
            return false;
    const oa_value *items = oa_value_get(schema, "items");
    const oa_value *options = oa_value_get(schema, "anyOf");
    bool object = oa__field_is(schema, "type", "object") || oa_value_get(schema, "properties");
    return (options || oa_value_get(schema, "type") || oa_value_get(schema, "$ref")) &&
           (!object || is_closed_object(schema)) &&
           (items ? is_strict(items) : !oa__field_is(schema, "type", "array")) &&
           all_strict(options) && all_strict(oa_value_get(schema, "$defs")) &&
           all_strict(oa_value_get(schema, "definitions"));
}

static oa_status encode(const oa__wire_call *call, oa_value **body, oa_error **err) {
    static const oa__wire_settings settings = {{"temperature", "max_tokens", "top_p", "seed",
                                                "frequency_penalty", "presence_penalty", "stop"},
                                               .has_stream_flag = true,
                                               .stop_may_be_string = true};
    *body = oa_value_pack("{s:s, s:t}", "model", call->model, "messages",
                          oa__list_convert(call->messages, encode_message, call));
    if (call->tools)
        oa__map_put(body, "tools", oa__list_convert(call->tools, encode_tool, call));
    if (call->tool_choice)
        oa__map_put(body, "tool_choice", encode_tool_choice(call->tool_choice));
    if (call->response_schema)
        oa__map_put(body, "response_format",
                    oa_value_pack("{s:s, s:{s:s, s:v, s:b}}", "type", "json_schema", "json_schema",
                                  "name", "response", "schema", call->response_schema, "strict",
                                  is_strict(call->response_schema)));
    if (call->stream)
        oa__map_put(body, "stream_options", oa_value_pack("{s:b}", "include_usage", true));
    return oa__wire_configure(call, &settings, body, err);
}

static void path(const oa__wire_call *call, oa__buffer *out) {
    (void)call;
    oa__buffer_append_string(out, "chat/completions");
}

/* The answer */

/* Null unless they are an object. */
static oa_value *decode_arguments(const oa_value *given, bool lenient) {
    if (lenient && oa_value_kind(given) == OA_KIND_MAP)
        return oa_value_ref(given);
    if (lenient && (!oa__present(given) || oa__value_is(given, "")))
        return oa_value_new_map();
    if (!oa_value_string(given))
        return oa_value_new_null();
    OA_AUTO(oa_value) parsed = oa__json_or_null(oa_value_string(given), oa_value_count(given));
    return !parsed || oa_value_kind(parsed) == OA_KIND_MAP ? OA_MOVE(parsed) : oa_value_new_null();
}

static oa_value *decode_tool_call(const oa_value *entry, const void *context) {
    const oa__wire_call *call = context;
    const oa_value *function = oa_value_get(entry, "function");
    oa_value *tool_call =
        oa_value_pack("{s:v, s:v, s:t}", "id", oa__field_text(entry, "id"), "name",
                      oa__field_text(function, "name"), "arguments",
                      decode_arguments(oa_value_get(function, "arguments"), call->lenient));
    if (!call->lenient)
        return tool_call;
    if (!oa__field_text(entry, "id"))
        oa__map_put(&tool_call, "id", oa__tool_call_id());
    oa__wire_keep(call, &tool_call, entry, (const char *const[]){"extra_content", NULL});
    return tool_call;
}

static oa_value *decode_part(const oa_value *part, const void *call) {
    (void)call;
    return oa__block_new("text", oa__field_text(part, "text"), NULL);
}

static oa_value *decode_message(const oa__wire_call *call, const oa_value *given) {
    const oa_value *reasoning = oa__field_text(given, "reasoning_content");
    const oa_value *text = oa__field_text(given, "content");
    oa_value *blocks = oa_value_new_list();
    oa__list_push(&blocks,
                  oa__block_new("thinking",
                                reasoning ? reasoning : oa__field_text(given, "reasoning"), NULL));
    oa__list_push(&blocks,
                  oa__block_new("text", text ? text : oa__field_text(given, "refusal"), NULL));
    oa__list_push_each(&blocks, oa_value_get(given, "content"), decode_part, call);
    oa_value *message = oa__assistant_message(
        blocks, oa__list_convert(oa_value_get(given, "tool_calls"), decode_tool_call, call));
    if (call->lenient)
        oa__wire_keep(
            call, &message, given,
            (const char *const[]){"reasoning_content", "reasoning_details", "extra_content", NULL});
    return message;
}

static const char *decode_finish_reason(const oa_value *choice, bool lenient) {
    static const oa__wire_word reasons[] = {{"stop", "stop"},
                                            {"length", "length"},
                                            {"tool_calls", "tool_calls"},
                                            {"function_call", "tool_calls"},
                                            {"content_filter", "content_filter"},
                                            {NULL}};
    static const oa__wire_word dialects[] = {{"eos", "stop"},
                                             {"eos_token", "stop"},
                                             {"end_turn", "stop"},
                                             {"stop_sequence", "stop"},
                                             {"max_tokens", "length"},
                                             {"model_length", "length"},
                                             {NULL}};
    const oa_value *word = oa__field_text(choice, "finish_reason");
    const char *reason = oa__wire_finish_reason(word, reasons);
    if (lenient && oa__field_text(oa_value_get(choice, "message"), "refusal"))
        return "content_filter";
    if (!lenient || strcmp(reason, "error") != 0)
        return reason;
    return word ? oa__wire_finish_reason(word, dialects) : "stop";
}

/* Some compatible servers leave reasoning out of `completion_tokens`, which only the total shows.
 */
static oa_value *decode_usage(const oa_value *usage, bool lenient) {
    const oa_value *prompt = oa_value_get(usage, "prompt_tokens_details");
    const oa_value *reads = oa__field(prompt, "cached_tokens");
    int64_t input = oa__token_count(oa_value_get(usage, "prompt_tokens"));
    int64_t output = oa__token_count(oa_value_get(usage, "completion_tokens"));
    int64_t total = oa__token_count(oa_value_get(usage, "total_tokens"));
    if (lenient && input >= 0 && output >= 0 && total - input > output)
        output = total - input;
    return oa_value_pack(
        "{s:I, s:I, s:I, s:v, s:v, s:v}", "prompt_tokens", input, "completion_tokens", output,
        "total_tokens", total, "cached_tokens",
        reads ? reads : oa_value_get(usage, "prompt_cache_hit_tokens"), "cache_creation_tokens",
        oa_value_get(prompt, "cache_write_tokens"), "reasoning_tokens",
        oa_value_get(oa_value_get(usage, "completion_tokens_details"), "reasoning_tokens"));
}

static oa_status decode(const oa__wire_call *call, const oa_value *raw, oa_value **out,
                        oa_error **err) {
    const oa_value *choice = oa_value_at(oa_value_get(raw, "choices"), 0);
    const oa_value *message = oa_value_get(choice, "message");
    const oa_value *calls = oa__field(message, "tool_calls");
    if (oa_value_kind(message) != OA_KIND_MAP)
        return oa__wire_malformed("has no choices[0].message", err);
    if (calls && oa_value_kind(calls) != OA_KIND_LIST)
        return oa__wire_malformed("has tool_calls that are not a list", err);
    *out = oa_value_pack("{s:t, s:s, s:t, s:v, s:v}", "message", decode_message(call, message),
                         "finish_reason", decode_finish_reason(choice, call->lenient), "usage",
                         decode_usage(oa_value_get(raw, "usage"), call->lenient), "response_id",
                         oa_value_get(raw, "id"), "response_model", oa_value_get(raw, "model"));
    return oa__made(*out, err);
}

/* Readiness */

static oa_status check_loaded(const oa_value *entry, oa_error **err) {
    const oa_value *status = oa_value_get(entry, "status");
    const char *word =
        oa_value_string(oa_value_string(status) ? status : oa_value_get(status, "value"));
    if (word && (strstr(word, "not_loaded") || strstr(word, "unloaded") || strstr(word, "loading")))
        return oa__fail_as(err, "provider_model_not_loaded", NULL, "the model is not loaded yet");
    return OA_OK;
}

static oa_status ready(const oa__wire_call *call, const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) listing = NULL;
    OA_TRY(oa__endpoint_call(call->endpoint, &(oa__exchange){.path = "models", .cancel = cancel},
                             &listing, err));
    const oa_value *models = oa_value_get(listing, "data");
    if (oa_value_kind(models) != OA_KIND_LIST)
        return oa__wire_malformed("has no list of models", err);
    for (size_t i = 0; i < oa_value_count(models); i++)
        if (oa__field_is(oa_value_at(models, i), "id", call->model))
            return check_loaded(oa_value_at(models, i), err);
    /* llama.cpp serves its one model under any name. */
    if (call->lenient && oa_value_count(models) == 1 &&
        oa__field_is(oa_value_at(models, 0), "owned_by", "llamacpp"))
        return check_loaded(oa_value_at(models, 0), err);
    return oa__fail_as(err, "provider_invalid_model", NULL,
                       "the model \"%s\" is not among the %zu that the server lists", call->model,
                       oa_value_count(models));
}

const oa__wire oa__openai_wire = {
    .api = "openai",
    .vendor = {.default_url = "https://api.openai.com", .version = "v1", .path_is_complete = true},
    .schema_words = {"response_format", "json_schema"},
    .schema_may_silence_tools = true,
    .path = path,
    .encode = encode,
    .stream = oa__openai_stream,
    .decode = decode,
    .ready = ready,
};
