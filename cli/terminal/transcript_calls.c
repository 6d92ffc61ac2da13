/* Prints a model call as a conversation, and any other call as its request and its reply.
 * transcript.c calls it, with the calls that oa_history_load() gives. */
#include "terminal/transcript_calls.h"

#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>

enum {
    CALL_INDENT = 2 * CLI_STEP_INDENT,
    CAPTION_WIDTH = 11
};

static size_t put_caption(const cli_page *page, size_t indent, const char *caption) {
    printf("%*s", (int)indent, "");
    cli_page_style(page, caption && !strcmp(caption, "error") ? CLI_RED : CLI_FAINT);
    cli_put_padded(caption, CAPTION_WIDTH - 1, stdout);
    cli_page_style(page, CLI_PLAIN);
    putchar(' ');
    return indent + CAPTION_WIDTH;
}

void cli_print_captioned(cli_page *page, size_t indent, const char *caption,
                         const oa_value *value) {
    cli_page_value(page, put_caption(page, indent, caption), value);
}

static void print_if_any(cli_page *page, const char *caption, const oa_value *value) {
    if (oa_value_kind(value) != OA_KIND_NULL)
        cli_print_captioned(page, CALL_INDENT, caption, value);
}

static const char *source_in_words(const oa_value *holder) {
    const char *source = cli_text_at(holder, "source");
    if (oa_value_bool(oa_value_get(holder, "scripted")))
        return "canned replies";
    if (!source)
        return NULL;
    return !strcmp(source, "cache")    ? "cache hit"
           : !strcmp(source, "record") ? "answered from the recorded run"
           : !strcmp(source, "replay") ? "replayed"
           : !strcmp(source, "script") ? "canned"
                                       : source;
}

void cli_print_figures(const cli_page *page, const oa_value *holder) {
    const oa_value *attempts = oa_value_get(holder, "attempts");
    int64_t tries = oa_value_int(attempts) + (int64_t)oa_value_count(attempts) +
                    (oa_value_kind(attempts) == OA_KIND_LIST);
    double ms = oa_value_float(oa_value_get(holder, "ms"));
    double cost = oa_value_float(oa_value_get(holder, "cost"));
    cli_page_style(page, CLI_FAINT);
    if (oa_value_get(holder, "ms"))
        printf(ms < 1000 ? "  %.0f ms" : "  %.1f s", ms < 1000 ? ms : ms / 1000);
    if (cli_int_at(holder, "input_tokens") || cli_int_at(holder, "output_tokens"))
        printf("  %" PRId64 " in, %" PRId64 " out", cli_int_at(holder, "input_tokens"),
               cli_int_at(holder, "output_tokens"));
    if (cost > 0)
        printf("  cost %.6f", cost);
    cli_page_style(page, CLI_YELLOW);
    if (tries > 1)
        printf("  %" PRId64 " attempts", tries);
    if (oa_value_bool(oa_value_get(holder, "batched")))
        fputs("  batched", stdout);
    if (source_in_words(holder)) {
        fputs("  ", stdout);
        cli_put_safe(source_in_words(holder), stdout);
    }
    cli_page_style(page, CLI_PLAIN);
}

/* A block is text, the model's reasoning, or something such as an image, which is shown as JSON. */
static void print_block(cli_page *page, const char *role, const oa_value *block) {
    const oa_value *text = oa_value_get(block, "text");
    const char *type = cli_text_at(block, "type");
    print_if_any(page, text && type && strcmp(type, "text") != 0 ? type : role,
                 text ? text : block);
}

static void print_message(cli_page *page, const char *caption, const oa_value *message) {
    const oa_value *content = oa_value_get(message, "content");
    const oa_value *calls = oa_value_get(message, "tool_calls");
    if (oa_value_kind(content) == OA_KIND_LIST)
        for (size_t i = 0; i < oa_value_count(content); i++)
            print_block(page, caption, oa_value_at(content, i));
    else if (oa_value_count(content) > 0 || oa_value_count(calls) == 0)
        print_if_any(page, caption, content);
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        size_t column = put_caption(page, CALL_INDENT, "asks for");
        column += cli_put_safe(cli_text_at(oa_value_at(calls, i), "name"), stdout);
        putchar(' ');
        cli_page_value(page, column + 1, oa_value_get(oa_value_at(calls, i), "arguments"));
    }
}

static void print_messages(cli_page *page, const oa_value *call) {
    const oa_value *messages = oa_value_get(oa_value_get(call, "request"), "messages");
    size_t repeated = page->detail == CLI_FOLDED ? (size_t)cli_int_at(call, "repeated") : 0;
    if (repeated > 0) {
        put_caption(page, CALL_INDENT,
                    repeated > 1 ? "" : cli_text_at(oa_value_at(messages, 0), "role"));
        cli_page_style(page, CLI_FAINT);
        if (repeated > 1)
            printf("(%zu messages from above)\n", repeated);
        else
            puts("(as above)");
        cli_page_style(page, CLI_PLAIN);
    }
    for (size_t i = repeated; i < oa_value_count(messages); i++)
        print_message(page, cli_text_at(oa_value_at(messages, i), "role"),
                      oa_value_at(messages, i));
}

/* The entries of a request or a reply, apart from one. */
static void print_entries(cli_page *page, const oa_value *map, const char *except) {
    for (size_t i = 0; oa_value_key_at(map, i); i++) {
        const char *key = oa_value_string(oa_value_key_at(map, i));
        if (strcmp(key, except) != 0)
            print_if_any(page, strcmp(key, "response_schema") ? key : "schema",
                         oa_value_at(map, i));
    }
}

static void print_reply(cli_page *page, const oa_value *reply, bool is_chat) {
    if (!is_chat) {
        if (reply)
            cli_print_captioned(page, CALL_INDENT, "result", reply);
        return;
    }
    const char *reason = cli_text_at(reply, "finish_reason");
    print_message(page, "reply", oa_value_get(reply, "message"));
    if (reason && strcmp(reason, "stop") != 0 && strcmp(reason, "tool_calls") != 0)
        print_if_any(page, "ended by", oa_value_get(reply, "finish_reason"));
}

static void print_outcome(cli_page *page, const oa_value *attempt, bool is_chat) {
    const oa_value *error = oa_value_get(attempt, "error");
    print_reply(page, oa_value_get(attempt, "reply"), is_chat);
    print_if_any(page, "error", oa_value_get(error, "summary"));
    print_if_any(page, "", oa_value_get(error, "message"));
}

void cli_print_call(cli_page *page, const oa_value *call) {
    const char *kind = cli_text_at(call, "kind");
    const oa_value *request = oa_value_get(call, "request");
    const oa_value *attempts = oa_value_get(call, "attempts");
    bool is_chat = kind && !strcmp(kind, "llm");
    printf("%*s", CLI_STEP_INDENT, "");
    cli_put_safe(kind, stdout);
    putchar(' ');
    cli_put_safe(cli_text_at(call, "name"), stdout);
    cli_print_figures(page, call);
    putchar('\n');
    if (kind && !strcmp(kind, "tool"))
        print_if_any(page, "arguments", request);
    else if (!is_chat || page->detail == CLI_WHOLE)
        print_entries(page, request, "messages");
    if (is_chat)
        print_messages(page, call);
    for (size_t i = 0; i < oa_value_count(attempts); i++) {
        printf("%*sattempt %zu, ", CALL_INDENT, "", i + 1);
        cli_put_safe(cli_text_at(oa_value_at(attempts, i), "name"), stdout);
        putchar('\n');
        print_outcome(page, oa_value_at(attempts, i), is_chat);
    }
    if (oa_value_count(attempts) > 0)
        printf("%*sattempt %zu\n", CALL_INDENT, "", oa_value_count(attempts) + 1);
    print_outcome(page, call, is_chat);
}
