/* Writes requests for OpenAI's Responses API and reads its answers. wire.c calls it through the
 * vendor's table, with a request that has been validated. The server is told to store nothing, so a
 * reply's items are kept in its message, under `replay`, and go back with each later turn. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/batches/batches.h"
#include "llm/wires/vendors.h"
#include "provider/config.h"

/* The answer */

static bool is(const oa_value *item, const char *type) {
    return oa__field_is(item, "type", type);
}

/* `type` is that of the block to make. */
static oa_value *decode_part(const oa_value *part, const void *type) {
    return oa__block_new(type, oa__field_text(part, is(part, "refusal") ? "refusal" : "text"),
                         NULL);
}

static oa_value *decode_tool_call(const oa_value *item, const void *context) {
    const oa__wire_call *call = context;
    if (!is(item, "function_call"))
        return oa_value_new_null();
    return oa_value_pack("{s:v, s:v, s:t}", "id", oa__field_text(item, "call_id"), "name",
                         oa__field_text(item, "name"), "arguments",
                         oa__openai_arguments(oa_value_get(item, "arguments"), call->lenient));
}

/* Commentary tells what the model is doing, and is not the answer. */
static oa_value *decode_message(const oa__wire_call *call, const oa_value *items) {
    oa_value *blocks = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(items); i++) {
        const oa_value *item = oa_value_at(items, i);
        if (!is(item, "message") && !is(item, "reasoning"))
            continue;
        bool answers = is(item, "message") && !oa__field_is(item, "phase", "commentary");
        oa__list_push_each(&blocks, oa_value_get(item, "summary"), decode_part, "thinking");
        oa__list_push_each(&blocks, oa_value_get(item, "content"), decode_part,
                           answers ? "text" : "thinking");
    }
    return oa__assistant_message(oa__content_of(blocks),
                                 oa__list_convert(items, decode_tool_call, call));
}

static bool has_refusal(const oa_value *items) {
    for (size_t i = 0; i < oa_value_count(items); i++) {
        const oa_value *parts = oa_value_get(oa_value_at(items, i), "content");
        for (size_t j = 0; oa_value_at(parts, j); j++)
            if (is(oa_value_at(parts, j), "refusal"))
                return true;
    }
    return false;
}

static void decode_ending(const oa__wire_call *call, const oa_value *raw, oa_value **reply) {
    static const oa__wire_ending endings[] = {
        {"completed", "stop"},
        {"max_output_tokens", "length"},
        {"max_messages", "length"},
        {"reasoning_deadline_exceeded", "length"},
        {"steered", "length"},
        {"incomplete", "length"},
        {"content_filter", "content_filter"},
        {"server_error", "error", .fault = "provider_unavailable"},
        {"rate_limit_exceeded", "error", .fault = "provider_rate_limit"},
        {NULL}};
    const oa_value *word = oa__field_text(oa_value_get(raw, "error"), "code");
    if (!word)
        word = oa__field_text(oa_value_get(raw, "incomplete_details"), "reason");
    oa__wire_end(call, word ? word : oa__field_text(raw, "status"), endings, reply);
    if (has_refusal(oa_value_get(raw, "output")))
        oa__wire_end_refused("content_filter", reply);
    else if (oa__field_is(*reply, "finish_reason", "stop") &&
             oa_value_get(oa_value_get(*reply, "message"), "tool_calls"))
        oa__map_put(reply, "finish_reason", oa_value_new_string("tool_calls"));
}

static oa_value *decode_usage(const oa__wire_call *call, const oa_value *raw) {
    (void)call;
    const oa_value *inner = oa_value_get(raw, "response"); /* of the event `response.failed` */
    const oa_value *usage = oa_value_get(inner ? inner : raw, "usage");
    const oa_value *input = oa_value_get(usage, "input_tokens_details");
    return oa_value_pack(
        "{s:v, s:v, s:v, s:v, s:v, s:v}", "prompt_tokens", oa_value_get(usage, "input_tokens"),
        "completion_tokens", oa_value_get(usage, "output_tokens"), "total_tokens",
        oa_value_get(usage, "total_tokens"), "cached_tokens", oa_value_get(input, "cached_tokens"),
        "cache_creation_tokens", oa_value_get(input, "cache_write_tokens"), "reasoning_tokens",
        oa_value_get(oa_value_get(usage, "output_tokens_details"), "reasoning_tokens"));
}

static oa_status decode(const oa__wire_call *call, const oa_value *raw, oa_value **out,
                        oa_error **err) {
    const oa_value *items = oa_value_get(raw, "output");
    if (oa_value_kind(items) != OA_KIND_LIST)
        return oa__wire_malformed("has no list of output", err);
    oa_value *message = decode_message(call, items);
    oa__map_put(&message, "replay",
                oa_value_pack("{s:s, s:v}", "server", call->server, "items", items));
    *out = oa_value_pack("{s:t, s:t, s:v, s:v}", "message", message, "usage",
                         decode_usage(call, raw), "response_id", oa_value_get(raw, "id"),
                         "response_model", oa_value_get(raw, "model"));
    decode_ending(call, raw, out);
    return oa__made(*out, err);
}

/* The request */

/* The server keeps nothing, so it cannot look up reasoning that comes without its content. */
static bool can_replay(const oa__wire_call *call, const oa_value *item) {
    return !is(item, "reasoning") || (!(call->remedies & OA__NO_OLD_REASONING) &&
                                      (oa__field_text(item, "encrypted_content") ||
                                       oa_value_count(oa_value_get(item, "content")) > 0));
}

/* A history cannot use its items to speak in another role. */
static bool is_the_models(const oa_value *item) {
    return oa_value_kind(item) == OA_KIND_MAP &&
           (!oa__field(item, "role") || oa__field_is(item, "role", "assistant"));
}

/* An item with an id is refused without the reasoning that led to it. */
static void replay(const oa__wire_call *call, const oa_value *items, oa_value **input) {
    bool whole = true;
    for (size_t i = 0; i < oa_value_count(items); i++) {
        const oa_value *given = oa_value_at(items, i);
        whole = whole && can_replay(call, given);
        if (!can_replay(call, given) || !is_the_models(given))
            continue;
        oa_value *item = oa_value_ref(given);
        oa__map_drop(&item, "created_by");
        if (!whole && !is(item, "reasoning"))
            oa__map_drop(&item, "id");
        oa__list_push(input, item);
    }
}

/* Whether the items say what the message does, which they no longer do once it has been edited.
 * `*input` becomes NULL if memory runs out. */
static bool still_match(const oa__wire_call *call, const oa_value *items, const oa_value *message,
                        oa_value **input) {
    OA_AUTO(oa_value) original = decode_message(call, items);
    OA_AUTO(oa_value) then = original ? oa__message_text(original) : NULL;
    OA_AUTO(oa_value) now = oa__message_text(message);
    if (!then || !now)
        oa__value_assign(input, NULL);
    const oa_value *calls = oa__field(original, "tool_calls");
    return oa_value_equal(then, now) &&
           (calls ? oa_value_equal(calls, oa_value_get(message, "tool_calls"))
                  : oa_value_count(oa_value_get(message, "tool_calls")) == 0);
}

static oa_value *encode_tool_call(const oa_value *tool_call, const void *unused) {
    (void)unused;
    OA_AUTO(oa_value) arguments = oa__wire_arguments(tool_call);
    return oa_value_pack("{s:s, s:v, s:v, s:t}", "type", "function_call", "call_id",
                         oa_value_get(tool_call, "id"), "name", oa_value_get(tool_call, "name"),
                         "arguments", oa__json_text(arguments, OA_JSON_SORTED));
}

static void encode_assistant(const oa__wire_call *call, const oa_value *message, oa_value **input) {
    const oa_value *kept = oa_value_get(message, "replay");
    const oa_value *items = oa_value_get(kept, "items");
    if (oa__field_is(kept, "server", call->server) && oa_value_kind(items) == OA_KIND_LIST &&
        still_match(call, items, message, input)) {
        replay(call, items, input);
        return;
    }
    OA_AUTO(oa_value) text = oa__message_text(message);
    if (!text || oa_value_count(text) > 0)
        oa__list_push(input,
                      oa_value_pack("{s:s, s:t}", "role", "assistant", "content", OA_MOVE(text)));
    oa__list_push_each(input, oa_value_get(message, "tool_calls"), encode_tool_call, NULL);
}

static oa_value *encode_user_block(const oa_value *block, const void *unused) {
    (void)unused;
    if (is(block, "text"))
        return oa__block_new("input_text", oa_value_get(block, "text"), NULL);
    if (is(block, "audio"))
        return oa_value_pack("{s:s, s:t}", "type", "input_audio", "audio_url",
                             oa__openai_block_url(block));
    if (is(block, "document")) {
        oa_value *part = oa__openai_file(block);
        oa__map_put(&part, "type", oa_value_new_string("input_file"));
        return part;
    }
    const char *detail = oa_value_string(oa_value_get(block, "detail"));
    return oa_value_pack("{s:s, s:t, s:s}", "type", "input_image", "image_url",
                         oa__openai_block_url(block), "detail", detail ? detail : "auto");
}

static oa_value *encode_input(const oa__wire_call *call) {
    oa_value *input = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(call->messages); i++) {
        const oa_value *message = oa_value_at(call->messages, i);
        const oa_value *content = oa_value_get(message, "content");
        if (oa__field_is(message, "role", "assistant"))
            encode_assistant(call, message, &input);
        else if (oa__field_is(message, "role", "tool"))
            oa__list_push(&input, oa_value_pack("{s:s, s:v, s:v}", "type", "function_call_output",
                                                "call_id", oa_value_get(message, "tool_call_id"),
                                                "output", content));
        else if (oa__field_is(message, "role", "user"))
            oa__list_push(&input,
                          oa_value_pack("{s:s, s:t}", "role", "user", "content",
                                        oa_value_string(content)
                                            ? oa_value_ref(content)
                                            : oa__list_convert(content, encode_user_block, NULL)));
    }
    return input;
}

/* Unless `strict` is stated, the server may make every parameter required. */
static oa_value *encode_tool(const oa_value *tool, const void *call) {
    (void)call;
    return oa_value_pack("{s:s, s:v, s:v?, s:v, s:b}", "type", "function", "name",
                         oa_value_get(tool, "name"), "description", oa__field(tool, "description"),
                         "parameters", oa_value_get(tool, "parameters"), "strict", false);
}

static oa_value *encode_tool_choice(const oa_value *choice) {
    if (oa_value_string(choice))
        return oa_value_ref(choice);
    return oa_value_pack("{s:s, s:v}", "type", "function", "name", oa_value_get(choice, "name"));
}

static oa_status ask_for_reasoning(oa_value **body, oa_error **err) {
    OA_AUTO(oa_value) key = oa_value_new_string("include");
    OA_AUTO(oa_value) wanted = oa_value_pack("[s]", "reasoning.encrypted_content");
    if (!key || !wanted)
        return oa__nomem(err);
    return oa_value_find(*body, key) ? oa__config_merge_extra(body, key, wanted, err)
                                     : oa_value_put(body, key, wanted, err);
}

/* So that a model can move here from Chat Completions with the config that it has. */
static oa_status move_effort(oa_value **body, oa_error **err) {
    oa_value *effort = oa_value_ref(oa_value_get(*body, "reasoning_effort"));
    if (effort)
        OA_TRY(oa__wire_set_inside(body, "reasoning", "effort", effort, err));
    return oa_value_remove(body, "reasoning_effort", err);
}

static oa_status encode(const oa__wire_call *call, oa_value **body, oa_error **err) {
    static const oa__wire_settings settings = {{[OA__TEMPERATURE] = "temperature",
                                                [OA__MAX_TOKENS] = "max_output_tokens",
                                                [OA__TOP_P] = "top_p"},
                                               .has_stream_flag = true};
    *body =
        oa_value_pack("{s:s, s:b, s:v?, s:t}", "model", call->model, "store", false, "instructions",
                      oa__messages_system(call->messages), "input", encode_input(call));
    if (call->tools)
        oa__map_put(body, "tools", oa__list_convert(call->tools, encode_tool, call));
    if (call->tool_choice)
        oa__map_put(body, "tool_choice", encode_tool_choice(call->tool_choice));
    OA_TRY(oa__wire_configure(call, &settings, body, err));
    OA_TRY(move_effort(body, err));
    if (!(call->remedies & OA__NO_ENCRYPTED_REASONING))
        OA_TRY(ask_for_reasoning(body, err));
    if (!call->response_schema)
        return OA_OK;
    return oa__wire_set_inside(body, "text", "format",
                               oa_value_pack("{s:s, s:s, s:v, s:b}", "type", "json_schema", "name",
                                             "response", "schema", call->response_schema, "strict",
                                             oa__openai_is_strict(call->response_schema)),
                               err);
}

static void path(const oa__wire_call *call, oa__buffer *out) {
    (void)call;
    oa__buffer_append_string(out, "responses");
}

static const oa__refusal_rule refusals[] = {{{"text.format"}, OA__NO_NATIVE_SCHEMA},
                                            {{"response_format"}, OA__NO_NATIVE_SCHEMA},
                                            {{"json_schema"}, OA__NO_NATIVE_SCHEMA},
                                            {{"encrypted", "support"}, OA__NO_ENCRYPTED_REASONING},
                                            {{"encrypted"}, OA__NO_OLD_REASONING},
                                            {{"item", "reasoning"}, OA__NO_OLD_REASONING},
                                            {{"item", "not persisted"}, OA__NO_OLD_REASONING},
                                            {{"temperature", "support"}, OA__NO_TEMPERATURE},
                                            {{"top_p", "support"}, OA__NO_TOP_P},
                                            {{NULL}}};

const oa__wire oa__responses_wire = {
    .api = "openai-responses",
    .vendor = {.default_url = "https://api.openai.com", .version = "v1", .path_is_complete = true},
    .refusals = refusals,
    .batches = &oa__openai_batches,
    .audio_types = "wav, mpeg, mp4, webm, ogg",
    .fit_schema = oa__openai_fit_schema,
    .enforces = oa__openai_is_strict,
    .path = path,
    .encode = encode,
    .stream = oa__responses_stream,
    .decode = decode,
    .usage = decode_usage,
    .ready = oa__openai_ready,
};
