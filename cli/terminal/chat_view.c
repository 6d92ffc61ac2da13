/* Writes a chat's replies and tool calls as they happen. commands/chat.c calls it, and so does the
 * thread that delivers events. It assumes that any text may be hostile: of the control characters,
 * only a reply's newlines and tabs get through. */
#include "terminal/chat_view.h"

#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

enum {
    MAX_EXCERPT_BYTES = 200
};

static bool says(const oa_value *map, const char *key, const char *text) {
    return cli_text_at(map, key) && strcmp(cli_text_at(map, key), text) == 0;
}

static void end_line(cli_chat_view *view) {
    if (view->is_within_line)
        putchar('\n');
    view->is_within_line = false;
    (void)fflush(stdout);
}

static void put_text(cli_chat_view *view, const oa_value *text) {
    const char *end = oa_value_string(text) + oa_value_count(text);
    for (const char *at = oa_value_string(text); at < end;) {
        size_t plain = *at ? strcspn(at, "\t\r\n") : 1;
        cli_put_safe_bytes(at, plain, stdout);
        if (plain == 0 && *at != '\r')
            putchar(*at);
        if (*at != '\r')
            view->is_within_line = *at != '\n';
        at += plain ? plain : 1;
    }
    (void)fflush(stdout);
}

/* The text without the blanks around it, which a template may have trimmed. NULL if memory ran out.
 */
static oa_value *trimmed(const char *text) {
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    return oa_value_new_text(text, length);
}

/* One line, however long the value is. `oa show` has all of it. */
static oa_status show_line(cli_chat_view *view, const char *mark, const char *name,
                           const oa_value *value, oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(value ? value : oa_value_new_null(), 0, &json, err));
    const char *text = oa_value_string(json);
    size_t length =
        oa_value_count(json) < MAX_EXCERPT_BYTES ? oa_value_count(json) : MAX_EXCERPT_BYTES;
    while ((text[length] & 0xC0) == 0x80)
        length--;
    end_line(view);
    cli_say("  %s %.200s %.*s%s", mark, name ? name : "", (int)length, text,
            text[length] ? "..." : "");
    return OA_OK;
}

/* Of calls that stream at once, it follows the first. The others' text shows when the turn ends. */
static void hear_token(cli_chat_view *view, const oa_value *token) {
    const oa_value *call_id = oa_value_get(token, "call_id");
    int64_t attempt = cli_int_at(token, "llm_attempt_index");
    if (!view->call_id && cli_int_at(token, "chunk_index") == 0) {
        view->call_id = oa_value_ref(call_id);
        view->attempt = attempt;
    }
    if (!view->call_id || !oa_value_equal(call_id, view->call_id))
        return;
    if (attempt != view->attempt) {
        end_line(view);
        cli_say("oa: the model starts its reply again");
        view->attempt = attempt;
    }
    if (says(token, "delta_kind", "content"))
        put_text(view, oa_value_get(token, "delta"));
}

static oa_status hear_reply(cli_chat_view *view, const oa_value *reply, oa_error **err) {
    const char *text = cli_text_at(reply, "output_content");
    if (view->call_id && oa_value_equal(oa_value_get(reply, "call_id"), view->call_id)) {
        oa_value_free(OA_MOVE(view->call_id));
        end_line(view);
        if (text)
            OA_TRY(oa_value_append_take(&view->shown, OA_TEMP(trimmed(text)), err));
    }
    const oa_value *calls = oa_value_get(reply, "output_tool_calls");
    for (size_t i = 0; i < oa_value_count(calls); i++)
        OA_TRY(show_line(view, "->", cli_text_at(oa_value_at(calls, i), "name"),
                         oa_value_get(oa_value_at(calls, i), "arguments"), err));
    return OA_OK;
}

static oa_status hear_tool(cli_chat_view *view, const oa_event *event, oa_error **err) {
    const oa_value *call = oa_event_fields(event);
    const char *name = cli_text_at(call, "tool_name");
    if (!cli_text_at(call, "tool_call_id")) /* no model asked for it */
        OA_TRY(show_line(view, "->", name, oa_value_get(call, "arguments"), err));
    if (oa_event_get_kind(event) == OA_EVENT_TOOL_CALL_FAILED)
        return show_line(view, "<- failed:", name, oa_value_get(call, "error_message"), err);
    return show_line(view, "<-", name, oa_value_get(call, "result"), err);
}

static oa_status hear(const oa_event *event, void *view, oa_error **err) {
    switch (oa_event_get_kind(event)) {
    case OA_EVENT_LLM_TOKEN: hear_token(view, oa_event_fields(event)); return OA_OK;
    case OA_EVENT_LLM_COMPLETION:
    case OA_EVENT_LLM_FAILED: return hear_reply(view, oa_event_fields(event), err);
    case OA_EVENT_TOOL_CALL:
    case OA_EVENT_TOOL_CALL_FAILED: return hear_tool(view, event, err);
    default: return OA_OK;
    }
}

oa_status cli_chat_view_observer(cli_chat_view *view, oa_observer **out, oa_error **err) {
    return oa_observer_new(hear, &(oa_observer_options){.data = view}, out, err);
}

/* Without its reasoning. NULL if memory ran out. */
static oa_value *text_of(const oa_value *message) {
    const oa_value *content = oa_value_get(message, "content");
    if (oa_value_string(content))
        return trimmed(oa_value_string(content));
    char *bytes = NULL;
    size_t length = 0;
    FILE *joined = open_memstream(&bytes, &length);
    for (size_t i = 0; joined && i < oa_value_count(content); i++) {
        const oa_value *block = oa_value_at(content, i);
        if (says(block, "type", "text") && cli_text_at(block, "text"))
            fputs(cli_text_at(block, "text"), joined);
    }
    oa_value *text = joined && fclose(joined) == 0 ? trimmed(bytes) : NULL;
    free(bytes);
    return text;
}

static bool was_shown(const cli_chat_view *view, const oa_value *text) {
    for (size_t i = 0; i < oa_value_count(view->shown); i++)
        if (oa_value_equal(oa_value_at(view->shown, i), text))
            return true;
    return false;
}

oa_status cli_chat_view_show(cli_chat_view *view, const oa_value *messages, oa_error **err) {
    end_line(view);
    for (size_t i = 0; i < oa_value_count(messages); i++) {
        if (!says(oa_value_at(messages, i), "role", "assistant"))
            continue;
        OA_AUTO(oa_value) text = text_of(oa_value_at(messages, i));
        OA_TRY(cli_made(text, err));
        if (was_shown(view, text))
            continue;
        put_text(view, text);
        end_line(view);
        OA_TRY(oa_value_append(&view->shown, text, err));
    }
    return OA_OK;
}

void cli_chat_view_clear(cli_chat_view *view) {
    oa_value_free(view->call_id);
    oa_value_free(view->shown);
}
