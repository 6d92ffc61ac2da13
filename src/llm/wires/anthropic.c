/* Writes requests for Anthropic's Messages API and reads its answers (llm-provider §8.2). wire.c
 * calls it through the vendor's table, with a request that has been validated. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/batches/batches.h"
#include "llm/wires/vendors.h"
#include "provider/usage.h"

#include <string.h>

/* Anthropic requires a limit. Every current model allows this one. */
#define DEFAULT_MAX_TOKENS 16384

/* The request */

static oa_value *encode_source(const oa_value *block) {
    const oa_value *source = oa_value_get(block, "source");
    if (oa__field_is(source, "type", "url"))
        return oa_value_pack("{s:s, s:v}", "type", "url", "url", oa_value_get(source, "url"));
    return oa_value_pack("{s:s, s:v, s:v}", "type", "base64", "media_type",
                         oa_value_get(block, "media_type"), "data",
                         oa_value_get(source, "base64_data"));
}

/* Anthropic signs all of its thinking, so a block without a signature is another vendor's. */
static bool sends_block(const oa__wire_call *call, const oa_value *message, const oa_value *block) {
    if (oa__field_is(block, "type", "text"))
        return oa__field_text(block, "text");
    return oa__wire_owns_reasoning(&oa__anthropic_wire, call, message) &&
           (oa__field_is(block, "type", "redacted_thinking") || oa__field_text(block, "signature"));
}

static oa_value *encode_block(const oa_value *block, const void *call) {
    (void)call;
    if (oa__field_is(block, "type", "text"))
        return oa__block_new("text", oa__field_text(block, "text"), NULL);
    if (oa__field_is(block, "type", "image") || oa__field_is(block, "type", "document"))
        return oa_value_pack("{s:v, s:t}", "type", oa_value_get(block, "type"), "source",
                             encode_source(block));
    if (oa__field_is(block, "type", "redacted_thinking"))
        return oa_value_pack("{s:s, s:v}", "type", "redacted_thinking", "data",
                             oa_value_get(block, "data"));
    return oa_value_pack("{s:s, s:v, s:v}", "type", "thinking", "thinking",
                         oa_value_get(block, "text"), "signature",
                         oa_value_get(block, "signature"));
}

/* Other servers' ids may have characters that Anthropic refuses, as "functions.find:0" does. */
static oa_value *encode_id(const oa_value *id) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    OA__BUFFER(text);
    for (const char *at = oa_value_string(id); *at; at++) {
        if (strchr(allowed, *at))
            oa__buffer_append_byte(&text, *at);
        else
            oa__buffer_format(&text, "-%02x", (unsigned char)*at);
    }
    return oa__buffer_value(&text);
}

static oa_value *encode_tool_call(const oa_value *tool_call, const void *call) {
    (void)call;
    return oa_value_pack("{s:s, s:t, s:v, s:t}", "type", "tool_use", "id",
                         encode_id(oa_value_get(tool_call, "id")), "name",
                         oa_value_get(tool_call, "name"), "input", oa__wire_arguments(tool_call));
}

static oa_value *encode_tool_result(const oa_value *message, const void *call) {
    (void)call;
    const oa_value *failed = oa_value_get(message, "is_error");
    return oa_value_pack("{s:s, s:t, s:v, s:v?}", "type", "tool_result", "tool_use_id",
                         encode_id(oa_value_get(message, "tool_call_id")), "content",
                         oa_value_get(message, "content"), "is_error",
                         oa_value_bool(failed) ? failed : NULL);
}

static oa_value *encode_content(const oa__wire_call *call, const oa_value *message) {
    if (oa__field_text(message, "content") &&
        oa_value_count(oa_value_get(message, "tool_calls")) == 0)
        return oa_value_ref(oa_value_get(message, "content"));
    return oa__wire_encode_parts(&oa__anthropic_wire, call, message, encode_block,
                                 encode_tool_call);
}

/* Takes text or a list of blocks, and asks for the prompt up to its end to be cached. */
static oa_value *marked_for_cache(oa_value *content) {
    OA_AUTO(oa_value) given = content;
    OA_AUTO(oa_value) blocks = oa_value_string(given)
                                   ? oa_value_pack("[{s:s, s:v}]", "type", "text", "text", given)
                                   : oa_value_ref(given);
    size_t last = oa_value_count(blocks) - 1;
    OA_AUTO(oa_value) block = oa_value_ref(oa_value_at(blocks, last));
    oa__map_put(&block, "cache_control", oa_value_pack("{s:s}", "type", "ephemeral"));
    return block && oa_value_set_at(&blocks, last, block, NULL) == OA_OK ? OA_MOVE(blocks) : NULL;
}

/* The caller's own `cache_control` may have another lifetime, which ours must not precede. */
static bool caches(const oa__wire_call *call) {
    return call->prompt_cache && !(call->remedies & OA__NO_CACHE_MARKS) &&
           !oa_value_get(call->extras, "cache_control");
}

/* Writing to the cache costs extra, so a lone question, which no later turn repeats, is left out.
 */
static oa_value *encode_messages(const oa__wire_call *call) {
    size_t first = oa__messages_system(call->messages) ? 1 : 0;
    size_t count = oa_value_count(call->messages);
    bool goes_on = (call->tools && !call->tool_choice) || count - first > 1;
    oa_value *list = oa_value_new_list();
    for (size_t i = first; i < count;) {
        const oa_value *message = oa_value_at(call->messages, i);
        oa_value *content =
            oa__field_is(message, "role", "tool")
                ? oa__wire_tool_results(call->messages, &i, encode_tool_result, call)
                : encode_content(call, oa_value_at(call->messages, i++));
        const char *role = oa__field_is(message, "role", "assistant") ? "assistant" : "user";
        bool marked = i == count && goes_on && caches(call);
        oa__list_push(&list, oa_value_pack("{s:s, s:t}", "role", role, "content",
                                           marked ? marked_for_cache(content) : content));
    }
    return list;
}

static oa_value *encode_tool(const oa_value *tool, const void *call) {
    (void)call;
    return oa_value_pack("{s:v, s:v?, s:v}", "name", oa_value_get(tool, "name"), "description",
                         oa__field(tool, "description"), "input_schema",
                         oa_value_get(tool, "parameters"));
}

static oa_value *encode_tool_choice(const oa_value *choice) {
    if (!oa_value_string(choice))
        return oa_value_pack("{s:s, s:v}", "type", "tool", "name", oa_value_get(choice, "name"));
    return oa_value_pack("{s:s}", "type",
                         oa__value_is(choice, "required") ? "any" : oa_value_string(choice));
}

/* Lenient mode supplies one, which leaves room for an answer after any budget for thinking. */
static oa_status require_max_tokens(const oa__wire_call *call, oa_value **body, oa_error **err) {
    if (oa_value_get(*body, "max_tokens"))
        return OA_OK;
    if (!call->lenient)
        return oa__fail_as(err, "provider_invalid_request", NULL,
                           "config: the Anthropic api requires max_tokens");
    int64_t limit = oa__wire_add_tokens(
        DEFAULT_MAX_TOKENS, oa_value_get(oa_value_get(*body, "thinking"), "budget_tokens"));
    return oa_value_set_take(body, "max_tokens", OA_TEMP(oa_value_new_int(limit)), err);
}

static oa_status encode(const oa__wire_call *call, oa_value **body, oa_error **err) {
    static const oa__wire_settings settings = {{[OA__TEMPERATURE] = "temperature",
                                                [OA__MAX_TOKENS] = "max_tokens",
                                                [OA__TOP_P] = "top_p",
                                                [OA__STOP_SEQUENCES] = "stop_sequences"},
                                               .has_stream_flag = true};
    const oa_value *system = oa__messages_system(call->messages);
    *body = oa_value_pack("{s:s, s:v?, s:t}", "model", call->model, "system", system, "messages",
                          encode_messages(call));
    if (system && caches(call))
        oa__map_put(body, "system", marked_for_cache(oa_value_ref(system)));
    if (call->tools)
        oa__map_put(body, "tools", oa__list_convert(call->tools, encode_tool, call));
    if (call->tool_choice)
        oa__map_put(body, "tool_choice", encode_tool_choice(call->tool_choice));
    OA_TRY(oa__wire_configure(call, &settings, body, err));
    OA_TRY(require_max_tokens(call, body, err));
    if (!call->response_schema)
        return OA_OK;
    return oa__wire_set_inside(
        body, "output_config", "format",
        oa_value_pack("{s:s, s:v}", "type", "json_schema", "schema", call->response_schema), err);
}

static void path(const oa__wire_call *call, oa__buffer *out) {
    (void)call;
    oa__buffer_append_string(out, "messages");
}

/* The answer */

static oa_value *decode_block(const oa_value *entry, const void *call) {
    (void)call;
    if (oa__field_is(entry, "type", "text"))
        return oa__block_new("text", oa__field_text(entry, "text"), NULL);
    if (oa__field_is(entry, "type", "thinking"))
        return oa__block_new("thinking", oa__field_text(entry, "thinking"),
                             oa__field_text(entry, "signature"));
    return oa__field_is(entry, "type", "redacted_thinking") ? oa_value_ref(entry)
                                                            : oa_value_new_null();
}

static oa_value *decode_tool_call(const oa_value *entry, const void *call) {
    (void)call;
    if (!oa__field_is(entry, "type", "tool_use"))
        return oa_value_new_null();
    const oa_value *input = oa_value_get(entry, "input");
    return oa_value_pack("{s:v, s:v, s:v}", "id", oa_value_get(entry, "id"), "name",
                         oa_value_get(entry, "name"), "arguments",
                         oa_value_kind(input) == OA_KIND_MAP ? input : NULL);
}

/* Anthropic's `input_tokens` leaves out what it read from the cache or wrote to it. A reply that
 * did neither has no cache counts, as llm-provider §8.2.2 says. */
static oa_value *decode_usage(const oa__wire_call *call, const oa_value *raw) {
    (void)call;
    const oa_value *usage = oa_value_get(raw, "usage");
    const oa_value *reads = oa_value_get(usage, "cache_read_input_tokens");
    const oa_value *writes = oa_value_get(usage, "cache_creation_input_tokens");
    const oa_value *output = oa_value_get(usage, "output_tokens");
    if (oa__token_count(reads) == 0 && oa__token_count(writes) == 0)
        reads = writes = NULL;
    int64_t input = oa__token_count(oa_value_get(usage, "input_tokens"));
    input = oa__wire_add_tokens(oa__wire_add_tokens(input, reads), writes);
    int64_t total =
        oa__token_count(output) < 0 ? OA__UNKNOWN_TOKENS : oa__wire_add_tokens(input, output);
    return oa_value_pack(
        "{s:I, s:v, s:I, s:v, s:v, s:v}", "prompt_tokens", input, "completion_tokens", output,
        "total_tokens", total, "cached_tokens", reads, "cache_creation_tokens", writes,
        "reasoning_tokens",
        oa_value_get(oa_value_get(usage, "output_tokens_details"), "thinking_tokens"));
}

static oa_status decode(const oa__wire_call *call, const oa_value *raw, oa_value **out,
                        oa_error **err) {
    static const oa__wire_ending endings[] = {
        {"end_turn", "stop"},
        {"stop_sequence", "stop"},
        {"pause_turn", "length", .needs_lenient = true}, /* the answer is still to come */
        {"pause_turn", "stop"},
        {"max_tokens", "length"},
        {"model_context_window_exceeded", "length"},
        {"tool_use", "tool_calls"},
        {"refusal", "content_filter"},
        {"schema_enforcement_failed", "error", .fault = "structured_output_invalid"},
        {NULL}};
    const oa_value *content = oa_value_get(raw, "content");
    if (oa_value_kind(content) != OA_KIND_LIST)
        return oa__wire_malformed("has no list of content", err);
    *out = oa_value_pack(
        "{s:t, s:t, s:v, s:v}", "message",
        oa__wire_decode_parts(&oa__anthropic_wire, content, decode_block, decode_tool_call),
        "usage", decode_usage(call, raw), "response_id", oa_value_get(raw, "id"), "response_model",
        oa_value_get(raw, "model"));
    oa__wire_end(call, oa__field_text(raw, "stop_reason"), endings, out);
    return oa__made(*out, err);
}

static const oa__refusal_rule refusals[] = {
    {{"output_config"}, OA__NO_NATIVE_SCHEMA},
    {{"output format"}, OA__NO_NATIVE_SCHEMA},
    {{"schema", "too complex"}, OA__NO_NATIVE_SCHEMA},
    {{"schema", "too many"}, OA__NO_NATIVE_SCHEMA},
    {{"schema", "circular"}, OA__NO_NATIVE_SCHEMA},
    {{"grammar"}, OA__NO_NATIVE_SCHEMA},
    {{"tool_choice"}, OA__NO_FORCED_TOOL},
    {{"must define", "tools"}, OA__DECLARE_PAST_TOOLS},
    {{"cache_control"}, OA__NO_CACHE_MARKS},
    {{"prompt caching"}, OA__NO_CACHE_MARKS},
    {{"different conversation"}, OA__NO_OLD_REASONING},
    {{"thinking", "signature"}, OA__NO_OLD_REASONING},
    {{"thinking", "modified"}, OA__NO_OLD_REASONING},
    {{"top_p", "cannot both"}, OA__NO_TOP_P_WITH_TEMPERATURE},
    {{"temperature", "when thinking"}, OA__NO_TEMPERATURE_WITH_THINKING},
    {{"top_p", "when thinking"}, OA__NO_TOP_P_WITH_THINKING},
    {{"top_k", "when thinking"}, OA__NO_TOP_K_WITH_THINKING},
    {{"temperature", "deprecated"}, OA__NO_TEMPERATURE},
    {{"temperature", "support"}, OA__NO_TEMPERATURE},
    {{"top_p", "deprecated"}, OA__NO_TOP_P},
    {{"top_p", "support"}, OA__NO_TOP_P},
    {{"top_k", "deprecated"}, OA__NO_TOP_K},
    {{"top_k", "support"}, OA__NO_TOP_K},
    {{NULL}}};

const oa__wire oa__anthropic_wire = {
    .api = "anthropic",
    .vendor = {.default_url = "https://api.anthropic.com",
               .version = "v1",
               .key_header = "x-api-key",
               /* Later versions drop `temperature` and `top_p`, which §8.2.1 maps. */
               .header = {"anthropic-version", "2023-06-01"}},
    .refusals = refusals,
    .batches = &oa__anthropic_batches,
    .falls_back_on_tool = true,
    .fit_schema = oa__anthropic_fit_schema,
    .sends_block = sends_block,
    .path = path,
    .encode = encode,
    .stream = oa__anthropic_stream,
    .decode = decode,
    .usage = decode_usage,
    .ready = oa__wire_look_up_model,
};
