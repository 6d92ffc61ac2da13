/* Writes requests for the OpenAI-compatible Chat Completions API and reads its answers
 * (llm-provider §8.1). wire.c calls it through the vendor's table, with a request that has been
 * validated. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/batches/batches.h"
#include "llm/wires/vendors.h"
#include "provider/usage.h"

#include <string.h>

/* The request */

oa_value *oa__openai_block_url(const oa_value *block) {
    const oa_value *source = oa_value_get(block, "source");
    if (oa__field_is(source, "type", "url"))
        return oa_value_ref(oa_value_get(source, "url"));
    OA__BUFFER(url);
    oa__buffer_format(&url, "data:%s;base64,", oa_value_string(oa_value_get(block, "media_type")));
    oa__buffer_append_text(&url, oa_value_get(source, "base64_data"));
    return oa__buffer_value(&url);
}

oa_value *oa__openai_file(const oa_value *block) {
    const char *name = oa_value_string(oa__field_text(block, "name"));
    return oa_value_pack("{s:s, s:t}", "filename", name ? name : "file.pdf", "file_data",
                         oa__openai_block_url(block));
}

static oa_value *encode_user_block(const oa_value *block, const void *call) {
    (void)call;
    if (oa__field_is(block, "type", "text"))
        return oa__block_new("text", oa_value_get(block, "text"), NULL);
    if (oa__field_is(block, "type", "document"))
        return oa_value_pack("{s:s, s:t}", "type", "file", "file", oa__openai_file(block));
    if (oa__field_is(block, "type", "audio"))
        return oa_value_pack("{s:s, s:{s:v, s:s}}", "type", "input_audio", "input_audio", "data",
                             oa_value_get(oa_value_get(block, "source"), "base64_data"), "format",
                             oa__field_is(block, "media_type", "audio/wav") ? "wav" : "mp3");
    return oa_value_pack("{s:s, s:{s:t, s:v?}}", "type", "image_url", "image_url", "url",
                         oa__openai_block_url(block), "detail", oa__field(block, "detail"));
}

static oa_value *encode_tool_call(const oa_value *tool_call, const void *call) {
    OA_AUTO(oa_value) arguments = oa__wire_arguments(tool_call);
    oa_value *entry =
        oa_value_pack("{s:v, s:s, s:{s:v, s:t}}", "id", oa_value_get(tool_call, "id"), "type",
                      "function", "function", "name", oa_value_get(tool_call, "name"), "arguments",
                      oa__json_text(arguments, OA_JSON_SORTED));
    oa__wire_replay(call, &entry, tool_call);
    const oa__wire_call *asked = call;
    if ((asked->remedies & OA__WAIVE_SIGNATURES) && !oa_value_get(entry, "extra_content"))
        oa__map_put(
            &entry, "extra_content",
            oa_value_pack("{s:{s:s}}", "google", "thought_signature", OA__WAIVED_SIGNATURE));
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
    /* Some of the servers that want it take an empty one for none. */
    if ((call->remedies & OA__FILL_REASONING) && !oa__field_text(entry, "reasoning_content"))
        oa__map_put(&entry, "reasoning_content", oa_value_new_string(" "));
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

static oa_status encode(const oa__wire_call *call, oa_value **body, oa_error **err) {
    oa__wire_settings settings = {{"temperature", "max_tokens", "top_p", "seed",
                                   "frequency_penalty", "presence_penalty", "stop"},
                                  .has_stream_flag = true,
                                  .stop_may_be_string = true};
    if (call->remedies & OA__RENAME_MAX_TOKENS)
        settings.names[OA__MAX_TOKENS] = "max_completion_tokens";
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
                                  oa__openai_is_strict(call->response_schema)));
    if (call->stream && !(call->remedies & OA__NO_STREAM_OPTIONS))
        oa__map_put(body, "stream_options", oa_value_pack("{s:b}", "include_usage", true));
    return oa__wire_configure(call, &settings, body, err);
}

static void path(const oa__wire_call *call, oa__buffer *out) {
    (void)call;
    oa__buffer_append_string(out, "chat/completions");
}

/* The answer */

oa_value *oa__openai_arguments(const oa_value *given, bool lenient) {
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
                      oa__openai_arguments(oa_value_get(function, "arguments"), call->lenient));
    if (!call->lenient)
        return tool_call;
    if (!oa__field_text(entry, "id"))
        oa__map_put(&tool_call, "id", oa__tool_call_id());
    oa__wire_keep(call, &tool_call, entry, (const char *const[]){"extra_content", NULL});
    return tool_call;
}

/* A part's text may be a string, or again a list of parts. */
static void append_part_text(oa__buffer *text, const oa_value *part) {
    static const char *const keys[] = {"text", "thinking", "reasoning"};
    oa__buffer_append_text(text, part);
    for (size_t i = 0; oa_value_kind(part) == OA_KIND_LIST && i < oa_value_count(part); i++)
        append_part_text(text, oa_value_at(part, i));
    for (size_t i = 0; oa_value_kind(part) == OA_KIND_MAP && i < OA__COUNT(keys); i++)
        append_part_text(text, oa_value_get(part, keys[i]));
}

oa_value *oa__openai_part(const oa_value *part, const void *unused) {
    (void)unused;
    const char *type = oa_value_string(oa_value_get(part, "type"));
    bool thinks = type && (strstr(type, "thinking") || strstr(type, "reasoning"));
    OA__BUFFER(text);
    append_part_text(&text, part);
    if (text.length == 0 && !text.failed)
        return oa_value_new_null();
    return oa_value_pack("{s:s, s:t}", "type", thinks ? "thinking" : "text", "text",
                         oa__buffer_value(&text));
}

static oa_value *decode_message(const oa__wire_call *call, const oa_value *given) {
    const oa_value *reasoning = oa__field_text(given, "reasoning_content");
    const oa_value *calls = oa_value_get(given, "tool_calls");
    const oa_value *refusal = oa_value_count(calls) ? NULL : oa__field_text(given, "refusal");
    oa_value *blocks = oa_value_new_list();
    oa__list_push(&blocks,
                  oa__block_new("thinking",
                                reasoning ? reasoning : oa__field_text(given, "reasoning"), NULL));
    oa__list_push(
        &blocks, oa__block_new("text", refusal ? refusal : oa__field_text(given, "content"), NULL));
    if (!refusal)
        oa__list_push_each(&blocks, oa_value_get(given, "content"), oa__openai_part, NULL);
    oa_value *message = oa__assistant_message(oa__content_of(blocks),
                                              oa__list_convert(calls, decode_tool_call, call));
    if (call->lenient)
        oa__wire_keep(
            call, &message, given,
            (const char *const[]){"reasoning_content", "reasoning_details", "extra_content", NULL});
    return message;
}

static void decode_ending(const oa__wire_call *call, const oa_value *choice, oa_value **reply) {
    static const oa__wire_ending endings[] = {
        {"stop", "stop"},
        {"length", "length"},
        {"tool_calls", "tool_calls"},
        {"function_call", "tool_calls"},
        {"content_filter", "content_filter"},
        {"error", "error", .fault = "provider_unavailable"},
        {"abort", "error", .fault = "provider_unavailable"},
        {"network_error", "error", .fault = "provider_unavailable"},
        {"insufficient_system_resource", "error", .fault = "provider_unavailable"},
        {"eos", "stop", .needs_lenient = true},
        {"eos_token", "stop", .needs_lenient = true},
        {"end_turn", "stop", .needs_lenient = true},
        {"stop_sequence", "stop", .needs_lenient = true},
        {"tool_use", "tool_calls", .needs_lenient = true},
        {"max_tokens", "length", .needs_lenient = true},
        {"model_length", "length", .needs_lenient = true},
        {"refusal", "content_filter", .needs_lenient = true},
        {"sensitive", "content_filter", .needs_lenient = true},
        {NULL}};
    const oa_value *word = oa__field_text(choice, "finish_reason");
    const oa_value *message = oa_value_get(choice, "message");
    if (word || !call->lenient)
        oa__wire_end(call, word, endings, reply);
    else
        oa__map_put(reply, "finish_reason", oa_value_new_string("stop"));
    /* Beside tool calls, the specification keeps the server's reason (§8.1.2). */
    bool overrides = call->lenient || oa_value_count(oa_value_get(message, "tool_calls")) == 0;
    if (oa__field_text(message, "refusal"))
        oa__wire_end_refused(overrides ? "content_filter" : NULL, reply);
}

/* Some compatible servers leave reasoning out of `completion_tokens`, which only the total shows.
 */
static oa_value *decode_usage(const oa__wire_call *call, const oa_value *raw) {
    const oa_value *usage = oa_value_get(raw, "usage");
    const oa_value *prompt = oa_value_get(usage, "prompt_tokens_details");
    const oa_value *reads = oa__field(prompt, "cached_tokens");
    int64_t input = oa__token_count(oa_value_get(usage, "prompt_tokens"));
    int64_t output = oa__token_count(oa_value_get(usage, "completion_tokens"));
    int64_t total = oa__token_count(oa_value_get(usage, "total_tokens"));
    if (call->lenient && input >= 0 && output >= 0 && total - input > output)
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
    *out = oa_value_pack("{s:t, s:t, s:v, s:v}", "message", decode_message(call, message), "usage",
                         decode_usage(call, raw), "response_id", oa_value_get(raw, "id"),
                         "response_model", oa_value_get(raw, "model"));
    decode_ending(call, choice, out);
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

oa_status oa__openai_ready(const oa__wire_call *call, const oa_cancel *cancel, oa_error **err) {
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

static const oa__refusal_rule refusals[] = {
    {{"v1/responses"}, .advice = "for this request the model needs the api openai-responses"},
    {{"response_format"}, OA__NO_NATIVE_SCHEMA},
    {{"json_schema"}, OA__NO_NATIVE_SCHEMA},
    {{"stream_options"}, OA__NO_STREAM_OPTIONS},
    {{"include_usage"}, OA__NO_STREAM_OPTIONS},
    {{"max_tokens", "unsupported"}, OA__RENAME_MAX_TOKENS},
    {{"max_completion_tokens", "support"}, OA__RENAME_MAX_TOKENS},
    {{"temperature", "support"}, OA__NO_TEMPERATURE},
    {{"temperature", "deprecated"}, OA__NO_TEMPERATURE},
    {{"top_p", "support"}, OA__NO_TOP_P},
    {{"top_p", "deprecated"}, OA__NO_TOP_P},
    {{"top_p", "cannot both"}, OA__NO_TOP_P_WITH_TEMPERATURE}, /* Claude, behind a gateway */
    {{"penalty", "support"}, OA__NO_PENALTIES},
    {{"tool call id", "length of 9"}, OA__SHORT_CALL_IDS}, /* Mistral */
    {{"tool_calls", "maximum length"}, OA__SHORT_CALL_IDS},
    {{"reasoning_content", "missing"}, OA__FILL_REASONING}, /* DeepSeek, Moonshot */
    {{"reasoning_content", "passed back"}, OA__FILL_REASONING},
    {{"missing", "thought_signature"}, OA__WAIVE_SIGNATURES}, /* Gemini */
    {{"must define", "tools"}, OA__DECLARE_PAST_TOOLS},       /* Claude, behind a gateway */
    {{"without `tools=`"}, OA__DECLARE_PAST_TOOLS},
    {{"role", "alternate"}, OA__ALTERNATE_ROLES},
    {{NULL}}};

const oa__wire oa__openai_wire = {
    .api = "openai",
    .vendor = {.default_url = "https://api.openai.com", .version = "v1", .path_is_complete = true},
    .refusals = refusals,
    .batches = &oa__openai_batches,
    .audio_types = "wav, mpeg",
    .schema_may_silence_tools = true,
    .fit_schema = oa__openai_fit_schema,
    .enforces = oa__openai_is_strict,
    .path = path,
    .encode = encode,
    .stream = oa__openai_stream,
    .decode = decode,
    .usage = decode_usage,
    .ready = oa__openai_ready,
};
