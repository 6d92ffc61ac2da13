/* Checks messages and their content blocks (llm-provider §3), and reads their text. Requests,
 * replies and the wires all use it. It assumes that a value's depth has been checked. */
#include "llm/message.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "base/value/items.h"
#include "base/value/value.h"
#include "document/files.h"
#include "document/media_type.h"
#include "provider/usage.h"

#include <string.h>

static oa_status require(bool holds, const char *rule, oa_error **err) {
    return holds ? OA_OK : oa__fail_as(err, "provider_invalid_request", NULL, "%s", rule);
}

static oa_status check_image(const oa_value *block, oa_error **err) {
    const oa_value *source = oa_value_get(block, "source");
    const oa_value *detail = oa__field(block, "detail");
    OA_TRY(require(!detail || oa__value_is(detail, "auto") || oa__value_is(detail, "low") ||
                       oa__value_is(detail, "high"),
                   "an image's detail must be auto, low or high", err));
    if (oa__field_is(source, "type", "url"))
        return require(oa__field_text(source, "url"), "an image's source lacks its url", err);
    OA_TRY(require(oa__field_is(source, "type", "inline") && oa__field_text(source, "base64_data"),
                   "an image needs a source: {type: url, url} or {type: inline, base64_data}",
                   err));
    const char *media_type = oa_value_string(oa_value_get(block, "media_type"));
    return require(media_type && strncmp(media_type, "image/", strlen("image/")) == 0,
                   "an inline image needs a media_type such as image/png", err);
}

static oa_status check_inline(const oa_value *block, const char *kind, const char *rule,
                              oa_error **err) {
    const oa_value *source = oa_value_get(block, "source");
    return require(oa__field_is(source, "type", "inline") &&
                       oa__field_text(source, "base64_data") &&
                       oa__media_type_is(oa_value_string(oa_value_get(block, "media_type")), kind),
                   rule, err);
}

static oa_status check_block(const oa_value *block, bool from_user, oa_error **err) {
    if (from_user && oa__field_is(block, "type", "image"))
        return check_image(block, err);
    if (from_user && oa__field_is(block, "type", "document"))
        return check_inline(block, OA__MEDIA_PDF,
                            "a document needs the media_type application/pdf, and a source: {type: "
                            "inline, base64_data}",
                            err);
    if (from_user && oa__field_is(block, "type", "audio"))
        return check_inline(
            block, "audio/",
            "audio needs a media_type such as audio/wav, and a source: {type: inline, base64_data}",
            err);
    if (from_user && oa__field_is(block, "type", "file"))
        return require(oa__is_file(oa_value_get(block, "file")),
                       "its file must be the value of a field of the type file", err);
    if (!from_user && oa__field_is(block, "type", "redacted_thinking"))
        return require(oa__field_text(block, "data"), "redacted thinking needs its data", err);
    OA_TRY(require(oa__field_is(block, "type", "text") ||
                       (!from_user && oa__field_is(block, "type", "thinking")),
                   from_user ? "a user's block must be of type text, image, document, audio or file"
                             : "an assistant's block must be text, thinking or redacted_thinking",
                   err));
    /* Models sign text that they withhold, and want the empty block back. */
    bool signed_block = !from_user && oa__field(block, "signature");
    return require(oa__field_text(block, "text") ||
                       (signed_block && oa_value_string(oa_value_get(block, "text"))),
                   "its text must be a string, and not empty", err);
}

static oa_status check_content(const oa_value *content, bool from_user, oa_error **err) {
    OA_TRY(require(content, "it has no content", err));
    OA_TRY(
        require(oa_value_kind(content) == OA_KIND_STRING || oa_value_kind(content) == OA_KIND_LIST,
                "content must be a string or a list of blocks", err));
    OA_TRY(require(oa_value_count(content) > 0, "content must not be empty", err));
    for (size_t i = 0; oa_value_at(content, i); i++) {
        oa_status status = check_block(oa_value_at(content, i), from_user, err);
        if (status)
            return oa_error_wrap(err, status, "block %zu", i + 1);
    }
    return OA_OK;
}

static oa_status check_tool_calls(const oa_value *calls, oa_error **err) {
    OA_TRY(
        require(!calls || oa_value_kind(calls) == OA_KIND_LIST, "tool_calls must be a list", err));
    OA_AUTO(oa_value) seen = NULL;
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        const oa_value *call = oa_value_at(calls, i);
        const oa_value *id = oa__field_text(call, "id");
        const oa_value *arguments = oa__field(call, "arguments");
        OA_TRY(
            require(id && oa__field_text(call, "name"), "a tool call needs an id and a name", err));
        OA_TRY(require(!arguments || oa_value_kind(arguments) == OA_KIND_MAP,
                       "a tool call's arguments must be a map", err));
        OA_TRY(require(!oa_value_find(seen, id), "two of its tool calls have the same id", err));
        OA_TRY(oa_value_put(&seen, id, call, err));
    }
    return OA_OK;
}

static oa_status check_message(const oa_value *message, oa_error **err) {
    const oa_value *content = oa__field(message, "content");
    const oa_value *calls = oa__field(message, "tool_calls");
    bool assistant = oa__field_is(message, "role", "assistant");
    bool tool = oa__field_is(message, "role", "tool");
    OA_TRY(require(assistant || !calls, "only an assistant message may have tool_calls", err));
    OA_TRY(require(tool || !oa__field(message, "tool_call_id"),
                   "only a tool message may have a tool_call_id", err));
    if (tool)
        return require(oa_value_string(content) && oa__field_text(message, "tool_call_id"),
                       "a tool message needs a tool_call_id, and a string as its content", err);
    if (oa__field_is(message, "role", "system"))
        return require(oa__field_text(message, "content"),
                       "a system message's content must be a string, and not empty", err);
    if (oa__field_is(message, "role", "user"))
        return check_content(content, true, err);
    OA_TRY(require(assistant, "its role must be system, user, assistant or tool", err));
    OA_TRY(check_tool_calls(calls, err));
    if (oa_value_count(calls) > 0 && oa_value_count(content) == 0)
        return OA_OK;
    return check_content(content, false, err);
}

/* A valid message's memo has its form, then its bytes of text or 0 if they do not fit, and then
 * OA__MEMO_PLAIN. */
enum {
    FORMS = 8,
    MAX_MEMO_BYTES = OA__MEMO_PLAIN / FORMS - 1
};

static oa__message_form find_form(const oa_value *message) {
    const oa_value *calls = oa_value_get(message, "tool_calls");
    if (oa__field_is(message, "role", "tool"))
        return oa_value_string(oa_value_get(message, "content")) ? OA__MESSAGE_RESULT
                                                                 : OA__MESSAGE_OTHER;
    if (oa_value_count(calls) > 0 &&
        oa_value_kind(oa_value_get(message, "content")) != OA_KIND_LIST)
        return OA__MESSAGE_CALLS;
    if (!oa__field_text(message, "content") || calls)
        return OA__MESSAGE_OTHER;
    if (oa__field_is(message, "role", "user"))
        return OA__MESSAGE_USER_TEXT;
    return oa__field_is(message, "role", "assistant") ? OA__MESSAGE_ASSISTANT_TEXT
                                                      : OA__MESSAGE_OTHER;
}

static bool holds_file(const oa_value *value) {
    for (size_t i = 0; oa_value_at(value, i); i++)
        if (oa__value_is(oa_value_key_at(value, i), "base64_data") ||
            holds_file(oa_value_at(value, i)))
            return true;
    return oa__is_file(value);
}

oa_status oa__message_check(const oa_value *message, oa_error **err) {
    if (oa__value_memo(message))
        return OA_OK;
    OA_TRY(check_message(message, err));
    size_t bytes = oa__text_bytes(message);
    size_t memo = find_form(message) + (bytes <= MAX_MEMO_BYTES ? bytes * FORMS : 0);
    if (!oa_value_get(message, "replay") && !holds_file(message))
        memo |= OA__MEMO_PLAIN;
    oa__value_set_memo(message, (uint16_t)memo);
    return OA_OK;
}

oa__message_form oa__message_form_of(const oa_value *message) {
    return oa__value_memo(message) % FORMS;
}

size_t oa__message_bytes(const oa_value *message) {
    size_t bytes = oa__value_memo(message) % OA__MEMO_PLAIN / FORMS;
    return bytes ? bytes : oa__text_bytes(message);
}

int64_t oa__messages_tokens(const oa_value *messages) {
    size_t total = 0;
    const oa_value *const *items = NULL;
    for (size_t start = 0, count; (count = oa__list_items(messages, start, &items)); start += count)
        for (size_t i = 0; i < count; i++)
            total += oa__message_bytes(items[i]);
    return oa__tokens_in(total);
}

/* `asked` gathers the ids of the tool calls so far. */
static oa_status check_in_place(const oa_value *messages, size_t index, oa_value **asked,
                                oa_error **err) {
    const oa_value *message = oa_value_at(messages, index);
    OA_TRY(oa__message_check(message, err));
    bool assistant = oa__field_is(message, "role", "assistant");
    bool system = oa__field_is(message, "role", "system");
    OA_TRY(require(index == 0 || !system, "a system message may only come first", err));
    OA_TRY(require(index > 0 || !assistant, "the first must be a system or user message", err));
    OA_TRY(require(index + 1 < oa_value_count(messages) || !(assistant || system),
                   "the last must be a user or tool message", err));
    const oa_value *answers = oa__field(message, "tool_call_id");
    OA_TRY(require(!answers || oa_value_find(*asked, answers),
                   "its tool_call_id matches no earlier tool call", err));
    const oa_value *calls = oa_value_get(message, "tool_calls");
    for (size_t i = 0; i < oa_value_count(calls); i++)
        OA_TRY(oa_value_put(asked, oa_value_get(oa_value_at(calls, i), "id"), message, err));
    return OA_OK;
}

oa_status oa__messages_check(const oa_value *messages, oa_error **err) {
    OA_TRY(require(oa_value_kind(messages) == OA_KIND_LIST && oa_value_count(messages) > 0,
                   "messages must be a list, and not an empty one", err));
    OA_AUTO(oa_value) asked = NULL;
    for (size_t i = 0; i < oa_value_count(messages); i++) {
        oa_status status = check_in_place(messages, i, &asked, err);
        if (status)
            return oa_error_wrap(err, status, "message %zu", i + 1);
    }
    return OA_OK;
}

const oa_value *oa__messages_system(const oa_value *messages) {
    const oa_value *first = oa_value_at(messages, 0);
    return oa__field_is(first, "role", "system") ? oa__field_text(first, "content") : NULL;
}

oa_status oa__messages_add_history(oa_value **messages, const oa_value *history, oa_error **err) {
    const oa_value *ours = oa__messages_system(*messages);
    const oa_value *theirs = oa__messages_system(history);
    if (!ours || !theirs)
        return oa_value_extend(messages, history, err);
    OA__BUFFER(text);
    oa__buffer_append(&text, oa_value_string(ours), oa_value_count(ours));
    oa__buffer_append_string(&text, "\n\n");
    oa__buffer_append(&text, oa_value_string(theirs), oa_value_count(theirs));
    OA_AUTO(oa_value) content = NULL;
    OA_TRY(oa__buffer_to_value(&text, &content, err));
    OA_AUTO(oa_value) system = oa_value_pack("{s:s, s:v}", "role", "system", "content", content);
    OA_TRY(oa__made(system, err));
    oa__value_assign(messages, history);
    return oa_value_set_at(messages, 0, system, err);
}

static oa_value *join_text(const oa_value *blocks) {
    OA__BUFFER(text);
    for (size_t i = 0; i < oa_value_count(blocks); i++)
        if (oa__field_is(oa_value_at(blocks, i), "type", "text"))
            oa__buffer_append_text(&text, oa_value_get(oa_value_at(blocks, i), "text"));
    return oa__buffer_value(&text);
}

oa_value *oa__message_text(const oa_value *message) {
    const oa_value *content = oa_value_get(message, "content");
    return oa_value_string(content) ? oa_value_ref(content) : join_text(content);
}

oa_value *oa__message_blocks(const oa_value *message) {
    const oa_value *content = oa_value_get(message, "content");
    if (oa_value_kind(content) == OA_KIND_LIST)
        return oa_value_ref(content);
    oa_value *blocks = oa_value_new_list();
    oa__list_push(&blocks, oa__block_new("text", oa__field_text(message, "content"), NULL));
    return blocks;
}

oa_value *oa__block_new(const char *type, const oa_value *text, const oa_value *signature) {
    if (!text && !signature)
        return oa_value_new_null();
    return oa_value_pack("{s:s, s:t, s:v?}", "type", type, "text",
                         text ? oa_value_ref(text) : oa_value_new_string(""), "signature",
                         signature);
}

static oa_value *simplest_content(const oa_value *blocks) {
    size_t count = oa_value_count(blocks);
    for (size_t i = 0; i < count; i++) {
        const oa_value *block = oa_value_at(blocks, i);
        if (!oa__field_is(block, "type", "text") || oa__field(block, "signature"))
            return oa_value_ref(blocks);
    }
    return count == 1 ? oa_value_ref(oa_value_get(oa_value_at(blocks, 0), "text"))
                      : join_text(blocks);
}

oa_value *oa__content_of(oa_value *blocks) {
    oa_value *content = blocks ? simplest_content(blocks) : NULL;
    oa_value_free(blocks);
    return content;
}

oa_value *oa__assistant_message(oa_value *content, oa_value *tool_calls) {
    oa_value *message = NULL;
    bool has_calls = oa_value_count(tool_calls) > 0;
    if (content && tool_calls)
        message = oa_value_pack("{s:s, s:v, s:v?}", "role", "assistant", "content", content,
                                "tool_calls", has_calls ? tool_calls : NULL);
    if (oa_value_count(content) == 0)
        oa__map_put(&message, "content", oa_value_new_string(has_calls ? NULL : ""));
    oa_value_free(content);
    oa_value_free(tool_calls);
    return message;
}

oa_value *oa__tool_call_id(void) {
    uint8_t bytes[12];
    char id[sizeof "call_" + 2 * sizeof bytes] = "call_";
    oa__random_bytes(bytes, sizeof bytes);
    oa__hex_encode(bytes, sizeof bytes, id + strlen("call_"));
    return oa_value_new_string(id);
}
