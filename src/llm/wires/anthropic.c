/* Writes requests for Anthropic's Messages API and reads its answers (llm-provider §8.2). wire.c
 * calls it through the vendor's table, with a request that has been validated. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/response.h"
#include "llm/wires/streams.h"
#include "provider/limiter.h"

/* The request */

static oa_value *encode_image_source(const oa_value *block) {
    const oa_value *source = oa_value_get(block, "source");
    if (oa__field_is(source, "type", "url"))
        return oa_value_pack("{s:s, s:v}", "type", "url", "url", oa_value_get(source, "url"));
    return oa_value_pack("{s:s, s:v, s:v}", "type", "base64", "media_type",
                         oa_value_get(block, "media_type"), "data",
                         oa_value_get(source, "base64_data"));
}

/* Anthropic signs all of its thinking, so a block without a signature is another vendor's. */
static oa_value *encode_block(const oa_value *block, const void *call) {
    (void)call;
    const oa_value *signature = oa__field_text(block, "signature");
    if (oa__field_is(block, "type", "text"))
        return oa__block_new("text", oa__field_text(block, "text"), NULL);
    if (oa__field_is(block, "type", "image"))
        return oa_value_pack("{s:s, s:t}", "type", "image", "source", encode_image_source(block));
    if (oa__field_is(block, "type", "redacted_thinking"))
        return oa_value_pack("{s:s, s:v}", "type", "redacted_thinking", "data",
                             oa_value_get(block, "data"));
    if (!signature)
        return oa_value_new_null();
    return oa_value_pack("{s:s, s:v, s:v}", "type", "thinking", "thinking",
                         oa_value_get(block, "text"), "signature", signature);
}

static oa_value *encode_tool_call(const oa_value *tool_call, const void *call) {
    (void)call;
    return oa_value_pack("{s:s, s:v, s:v, s:t}", "type", "tool_use", "id",
                         oa_value_get(tool_call, "id"), "name", oa_value_get(tool_call, "name"),
                         "input", oa__wire_arguments(tool_call));
}

static oa_value *encode_tool_result(const oa_value *message, const void *call) {
    (void)call;
    return oa_value_pack("{s:s, s:v, s:v}", "type", "tool_result", "tool_use_id",
                         oa_value_get(message, "tool_call_id"), "content",
                         oa_value_get(message, "content"));
}

static oa_value *encode_content(const oa_value *message) {
    const oa_value *calls = oa_value_get(message, "tool_calls");
    if (oa__field_text(message, "content") && oa_value_count(calls) == 0)
        return oa_value_ref(oa_value_get(message, "content"));
    OA_AUTO(oa_value) blocks = oa__message_blocks(message);
    oa_value *content = blocks ? oa__list_convert(blocks, encode_block, NULL) : NULL;
    oa__list_push_each(&content, calls, encode_tool_call, NULL);
    return content;
}

static oa_value *encode_messages(const oa__wire_call *call) {
    oa_value *list = oa_value_new_list();
    for (size_t i = oa__wire_system(call) ? 1 : 0; i < oa_value_count(call->messages);) {
        const oa_value *message = oa_value_at(call->messages, i);
        oa_value *content =
            oa__field_is(message, "role", "tool")
                ? oa__wire_tool_results(call->messages, &i, encode_tool_result, call)
                : encode_content(oa_value_at(call->messages, i++));
        if (content && oa_value_count(content) == 0) /* it held only another vendor's thinking */
            oa_value_free(content);
        else
            oa__list_push(
                &list,
                oa_value_pack("{s:s, s:t}", "role",
                              oa__field_is(message, "role", "assistant") ? "assistant" : "user",
                              "content", content));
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

/* Only `format` is ours: the extras may set `effort` beside it. */
static oa_status add_output_format(const oa_value *schema, oa_value **body, oa_error **err) {
    OA_AUTO(oa_value) format = oa_value_pack("{s:s, s:v}", "type", "json_schema", "schema", schema);
    OA_TRY(oa__made(format, err));
    OA_AUTO(oa_value) config = oa_value_ref(oa_value_get(*body, "output_config"));
    const oa_value *given = oa_value_get(config, "format");
    if ((config && oa_value_kind(config) != OA_KIND_MAP) ||
        (given && !oa_value_equal(given, format)))
        return oa__fail_as(err, "provider_invalid_request", NULL,
                           "the extra \"output_config\" conflicts with the response schema");
    OA_TRY(oa_value_set(&config, "format", format, err));
    return oa_value_set(body, "output_config", config, err);
}

static oa_status encode(const oa__wire_call *call, oa_value **body, oa_error **err) {
    static const oa__wire_settings settings = {{[OA__TEMPERATURE] = "temperature",
                                                [OA__MAX_TOKENS] = "max_tokens",
                                                [OA__TOP_P] = "top_p",
                                                [OA__STOP_SEQUENCES] = "stop_sequences"},
                                               .has_stream_flag = true};
    if (!oa_value_get(call->config, "max_tokens"))
        return oa__fail_as(err, "provider_invalid_request", NULL,
                           "config: the Anthropic api requires max_tokens");
    *body = oa_value_pack("{s:s, s:v?, s:t}", "model", call->model, "system", oa__wire_system(call),
                          "messages", encode_messages(call));
    if (call->tools)
        oa__map_put(body, "tools", oa__list_convert(call->tools, encode_tool, call));
    if (call->tool_choice)
        oa__map_put(body, "tool_choice", encode_tool_choice(call->tool_choice));
    OA_TRY(oa__wire_configure(call, &settings, body, err));
    return call->response_schema ? add_output_format(call->response_schema, body, err) : OA_OK;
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

/* Anthropic's `input_tokens` leaves out what it read from the cache or wrote to it. */
static oa_value *decode_usage(const oa_value *usage) {
    const oa_value *reads = oa_value_get(usage, "cache_read_input_tokens");
    const oa_value *writes = oa_value_get(usage, "cache_creation_input_tokens");
    const oa_value *output = oa_value_get(usage, "output_tokens");
    int64_t input = oa__token_count(oa_value_get(usage, "input_tokens"));
    input = oa__wire_add_tokens(oa__wire_add_tokens(input, reads), writes);
    int64_t total =
        oa__token_count(output) < 0 ? OA__UNKNOWN_TOKENS : oa__wire_add_tokens(input, output);
    return oa_value_pack(
        "{s:I, s:v, s:I, s:v, s:v, s:v, s:v}", "prompt_tokens", input, "completion_tokens", output,
        "total_tokens", total, "cached_tokens", reads, "cache_creation_tokens", writes,
        "cache_creation_1h_tokens",
        oa_value_get(oa_value_get(usage, "cache_creation"), "ephemeral_1h_input_tokens"),
        "reasoning_tokens",
        oa_value_get(oa_value_get(usage, "output_tokens_details"), "thinking_tokens"));
}

static oa_status decode(const oa__wire_call *call, const oa_value *raw, oa_value **out,
                        oa_error **err) {
    static const oa__wire_word reasons[] = {{"end_turn", "stop"},
                                            {"stop_sequence", "stop"},
                                            {"pause_turn", "stop"},
                                            {"max_tokens", "length"},
                                            {"model_context_window_exceeded", "length"},
                                            {"tool_use", "tool_calls"},
                                            {"refusal", "content_filter"},
                                            {NULL}};
    const oa_value *content = oa_value_get(raw, "content");
    if (oa_value_kind(content) != OA_KIND_LIST)
        return oa__wire_malformed("has no list of content", err);
    *out = oa_value_pack("{s:t, s:s, s:t, s:v, s:v}", "message",
                         oa__assistant_message(oa__list_convert(content, decode_block, call),
                                               oa__list_convert(content, decode_tool_call, call)),
                         "finish_reason",
                         oa__wire_finish_reason(oa_value_get(raw, "stop_reason"), reasons), "usage",
                         decode_usage(oa_value_get(raw, "usage")), "response_id",
                         oa_value_get(raw, "id"), "response_model", oa_value_get(raw, "model"));
    return oa__made(*out, err);
}

const oa__wire oa__anthropic_wire = {
    .api = "anthropic",
    .vendor = {.default_url = "https://api.anthropic.com",
               .version = "v1",
               .key_header = "x-api-key",
               /* Later versions drop `temperature` and `top_p`, which §8.2.1 maps. */
               .header = {"anthropic-version", "2023-06-01"}},
    .schema_words = {"output_config", "output format"},
    .falls_back_on_tool = true,
    .path = path,
    .encode = encode,
    .stream = oa__anthropic_stream,
    .decode = decode,
    .ready = oa__wire_look_up_model,
};
