/* Prints a run's heading, and then each step with its calls and its writes. `oa show` calls it. It
 * assumes the keys that history.h lists, and nothing of what they hold. */
#include "terminal/transcript.h"

#include "terminal/terminal.h"
#include "terminal/transcript_calls.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

enum {
    CAPTION_WIDTH = 10,
    MAX_LISTED_FORKS = 10,
    TIME_BYTES = 32
};

static bool is(const oa_value *map, const char *key, const char *text) {
    return cli_text_at(map, key) && !strcmp(cli_text_at(map, key), text);
}

static void put_after(const char *before, const char *text) {
    if (text) {
        fputs(before, stdout);
        cli_put_safe(text, stdout);
    }
}

static void put_time(const oa_value *seconds) {
    time_t whole = (time_t)oa_value_float(seconds);
    struct tm parts;
    char text[TIME_BYTES];
    if (gmtime_r(&whole, &parts) && strftime(text, sizeof text, "%F %T UTC", &parts))
        fputs(text, stdout);
}

static void put_caption(const cli_page *page, const char *caption) {
    cli_page_style(page, CLI_FAINT);
    printf("%-*s", CAPTION_WIDTH, caption);
    cli_page_style(page, CLI_PLAIN);
}

static void put_status(const cli_page *page, const oa_value *holder) {
    bool is_well = is(holder, "status", "completed");
    cli_page_style(page, is_well                          ? CLI_PLAIN
                         : is(holder, "status", "failed") ? CLI_RED
                                                          : CLI_YELLOW);
    cli_put_safe(cli_text_at(holder, "status"), stdout);
    cli_page_style(page, CLI_PLAIN);
}

static void print_links(const cli_page *page, const oa_value *history) {
    const oa_value *origin = oa_value_get(history, "forked_from");
    if (cli_text_at(origin, "run_id")) {
        put_caption(page, "fork of");
        put_after("", cli_text_at(origin, "run_id"));
        put_after(", from ", cli_text_at(origin, "node"));
        putchar('\n');
    }
    const oa_value *forks = oa_value_get(history, "forks");
    size_t count = oa_value_count(forks);
    size_t first = count > MAX_LISTED_FORKS ? count - MAX_LISTED_FORKS : 0;
    for (size_t i = first; i < count; i++) {
        put_caption(page, i == first ? "forks" : "");
        put_after("", cli_text_at(oa_value_at(forks, i), "run_id"));
        put_after(", from ", cli_text_at(oa_value_at(forks, i), "node"));
        put_after(": ", cli_text_at(oa_value_at(forks, i), "status"));
        putchar('\n');
    }
    if (first > 0)
        printf("%*sand %zu earlier ones\n", CAPTION_WIDTH, "", first);
}

/* A step shows the id that its node asked for. These are the ids to answer. */
static void print_waits(cli_page *page, const oa_value *signals) {
    for (size_t i = 0; i < oa_value_count(signals); i++) {
        const oa_value *wait = oa_value_at(signals, i);
        if (!oa_value_get(wait, "place") && !oa_value_get(wait, "expires_at"))
            continue;
        put_caption(page, "waiting");
        put_after("", cli_text_at(wait, "signal_id"));
        if (oa_value_get(wait, "expires_at")) {
            fputs(", until ", stdout);
            put_time(oa_value_get(wait, "expires_at"));
        }
        putchar('\n');
    }
}

static void print_heading(cli_page *page, const oa_value *history) {
    put_caption(page, "run");
    put_after("", cli_text_at(history, "run_id"));
    put_after(" of ", cli_text_at(history, "graph"));
    put_after(", in session ", cli_text_at(history, "session_id"));
    putchar('\n');
    put_caption(page, "status");
    put_status(page, history);
    if (is(history, "status", "running") && !oa_value_bool(oa_value_get(history, "live")))
        fputs(", but interrupted", stdout);
    put_after(" at ", cli_text_at(oa_value_get(history, "error"), "node"));
    put_after(", waits for ", cli_text_at(oa_value_get(history, "signal"), "signal_id"));
    if (oa_value_count(oa_value_get(history, "signals")) > 1)
        printf(" and %zu more", oa_value_count(oa_value_get(history, "signals")) - 1);
    cli_print_figures(page, oa_value_get(history, "usage"));
    putchar('\n');
    if (oa_value_count(oa_value_get(history, "metadata")) > 0) {
        put_caption(page, "metadata");
        cli_page_value(page, CAPTION_WIDTH, oa_value_get(history, "metadata"));
    }
    print_waits(page, oa_value_get(history, "signals"));
    print_links(page, history);
}

static bool is_blank(const oa_value *value) {
    oa_kind kind = oa_value_kind(value);
    return kind == OA_KIND_NULL || (kind >= OA_KIND_STRING && oa_value_count(value) == 0);
}

/* Which fields are not worth their space. */
typedef enum omission {
    OMIT_NOTHING,
    OMIT_BLANKS,
    OMIT_MESSAGES /* an agent's conversation, which has just been shown */
} omission;

static void print_fields(cli_page *page, const oa_value *fields, const char *sign, omission omit) {
    for (size_t i = 0; oa_value_key_at(fields, i); i++) {
        const oa_value *value = oa_value_at(fields, i);
        if (omit == OMIT_BLANKS && is_blank(value))
            continue;
        printf("%*s", CLI_STEP_INDENT, "");
        cli_page_style(page, CLI_CYAN);
        size_t width = cli_put_safe(oa_value_string(oa_value_key_at(fields, i)), stdout);
        cli_page_style(page, CLI_PLAIN);
        fputs(sign, stdout);
        if (omit == OMIT_MESSAGES &&
            is(oa_value_at(value, oa_value_count(value) - 1), "role", "assistant"))
            printf("(%zu messages from above)\n", oa_value_count(value));
        else
            cli_page_field(page, CLI_STEP_INDENT + width + strlen(sign), value);
    }
}

static void print_change(cli_page *page, const oa_value *step, omission omit) {
    print_fields(page, oa_value_get(step, "writes"), " = ", omit);
    print_fields(page, oa_value_get(step, "additions"), " += ", omit);
}

/* The start of the run, a signal or a resume. */
static void print_event(cli_page *page, const oa_value *event) {
    const oa_value *signal = oa_value_get(event, "signal");
    cli_page_style(page, CLI_BOLD);
    put_after("", cli_text_at(event, "kind"));
    put_after(" ", cli_text_at(signal, "signal_id"));
    put_after(" from ", cli_text_at(signal, "by"));
    if (oa_value_get(signal, "expired"))
        fputs(" expired", stdout);
    cli_page_style(page, CLI_FAINT);
    fputs("  ", stdout);
    put_time(oa_value_get(event, "at"));
    cli_page_style(page, CLI_PLAIN);
    putchar('\n');
    if (signal)
        cli_print_captioned(page, CLI_STEP_INDENT, "answer", oa_value_get(signal, "answer"));
    print_change(page, event, is(event, "kind", "start") ? OMIT_BLANKS : OMIT_NOTHING);
}

static void put_path(const oa_value *step) {
    const oa_value *place = oa_value_get(step, "place");
    for (size_t i = 0; i < oa_value_count(place); i++) {
        const oa_value *level = oa_value_at(place, i);
        put_after("", cli_text_at(level, "node"));
        if (cli_text_at(level, "branch"))
            put_after("[", cli_text_at(level, "branch"));
        else if (oa_value_get(level, "index"))
            printf("[%" PRId64, cli_int_at(level, "index"));
        fputs(oa_value_get(level, "index") ? "]/" : "/", stdout);
    }
    put_after("", cli_text_at(step, "node"));
}

static void print_step_heading(const cli_page *page, const oa_value *step, const oa_value *above) {
    size_t depth = oa_value_count(oa_value_get(step, "place"));
    const oa_value *enclosing = oa_value_at(oa_value_get(above, "place"), depth);
    cli_page_style(page, CLI_BOLD);
    if (oa_value_get(step, "step"))
        printf("step %" PRId64 "  ", cli_int_at(step, "step"));
    if (oa_value_equal(oa_value_get(enclosing, "node"), oa_value_get(step, "node")))
        fputs("end of ", stdout);
    put_path(step);
    cli_page_style(page, CLI_PLAIN);
    if (cli_text_at(step, "status") && !is(step, "status", "completed")) {
        fputs("  ", stdout);
        put_status(page, step);
    }
    cli_print_figures(page, step);
    putchar('\n');
}

static void print_step(cli_page *page, const oa_value *step, const oa_value *above) {
    const oa_value *calls = oa_value_get(step, "calls");
    const oa_value *signal = oa_value_get(step, "signal");
    bool ends_agent = is(step, "kind", "subgraph") && oa_value_get(above, "in_agent") &&
                      oa_value_get(above, "calls");
    print_step_heading(page, step, above);
    for (size_t i = 0; i < oa_value_count(calls); i++)
        cli_print_call(page, oa_value_at(calls, i));
    if (page->detail == CLI_WHOLE || !calls || !oa_value_get(step, "in_agent"))
        print_change(page, step, ends_agent ? OMIT_MESSAGES : OMIT_NOTHING);
    if (oa_value_get(step, "unrecorded"))
        printf("%*s(its change is not on record)\n", CLI_STEP_INDENT, "");
    if (signal)
        cli_print_captioned(page, CLI_STEP_INDENT, "waits for", oa_value_get(signal, "signal_id"));
    if (!is_blank(oa_value_get(signal, "metadata")))
        cli_print_captioned(page, CLI_STEP_INDENT, "about", oa_value_get(signal, "metadata"));
    if (is(step, "status", "failed"))
        cli_print_captioned(page, CLI_STEP_INDENT, "error",
                            oa_value_get(oa_value_get(step, "error"), "message"));
}

/* What the steps have not said: a failure outside any of them, or a state that they do not show. */
static void print_ending(cli_page *page, const oa_value *history) {
    const oa_value *steps = oa_value_get(history, "steps");
    const oa_value *last = oa_value_at(steps, oa_value_count(steps) - 1);
    const oa_value *message = oa_value_get(oa_value_get(history, "error"), "message");
    bool has_gaps = false;
    for (size_t i = 0; i < oa_value_count(steps); i++)
        has_gaps |= oa_value_get(oa_value_at(steps, i), "unrecorded") != NULL;
    if (has_gaps) {
        puts("\nstate");
        print_fields(page, oa_value_get(history, "state"), " = ", OMIT_NOTHING);
    }
    if (message && !is(last, "status", "failed")) {
        putchar('\n');
        cli_print_captioned(page, 0, "error", message);
    }
    if (page->has_folded) {
        cli_page_style(page, CLI_FAINT);
        puts("\nLong texts are folded. --step N shows a step whole, and --json everything.");
        cli_page_style(page, CLI_PLAIN);
    }
}

oa_status cli_print_transcript(const oa_value *history, cli_detail detail, oa_error **err) {
    cli_page page = cli_page_new(detail);
    const oa_value *steps = oa_value_get(history, "steps");
    if (detail == CLI_FOLDED)
        print_heading(&page, history);
    for (size_t i = 0; i < oa_value_count(steps); i++) {
        const oa_value *step = oa_value_at(steps, i);
        if (i > 0 || detail == CLI_FOLDED)
            putchar('\n');
        if (oa_value_get(step, "node"))
            print_step(&page, step, oa_value_at(steps, i - 1));
        else
            print_event(&page, step);
    }
    if (detail == CLI_FOLDED)
        print_ending(&page, history);
    return page.out_of_memory ? cli_made(NULL, err) : OA_OK;
}
