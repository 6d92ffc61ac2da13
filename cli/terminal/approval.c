/* Shows the tool calls that wait for approval, and reads the answers from the terminal.
 * invocation.c calls it. It assumes that the run is already saved, so that leaving without an
 * answer loses nothing. */
#include "terminal/approval.h"

#include "signals.h"
#include "terminal/terminal.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE_BYTES = 4097, /* a terminal's longest line, and a NUL */
    SIGNAL_CHECK_MS = 100
};

bool cli_is_approval(const oa_value *wait) {
    const char *id = cli_text_at(wait, "signal_id");
    return id && strncmp(id, OA_APPROVAL_PREFIX, strlen(OA_APPROVAL_PREFIX)) == 0 &&
           cli_text_at(oa_value_get(wait, "metadata"), "tool");
}

bool cli_has_expired(const oa_value *wait) {
    const oa_value *expires_at = oa_value_get(wait, "expires_at");
    struct timespec now;
    return expires_at && clock_gettime(CLOCK_REALTIME, &now) == 0 &&
           oa_value_float(expires_at) <= (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void cli_approvals_clear(cli_approvals *approvals) {
    oa_value_free(approvals->skipped);
    oa_value_free(approvals->held);
}

bool cli_can_ask(void) {
    return isatty(STDERR_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* Nothing is cut short: what is not shown cannot be approved. JSON's only newlines are its own. */
static oa_status show_call(const oa_value *call, oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(oa_value_get(call, "arguments"), OA_JSON_INDENTED, &json, err));
    char *text = strdup(oa_value_string(json));
    OA_TRY(cli_made(text, err));
    cli_say("oa: the run asks to call %s with", cli_text_at(call, "tool"));
    for (char *rest = text; rest;) {
        fputs("  ", stderr);
        cli_put_safe(strsep(&rest, "\n"), stderr);
        fputc('\n', stderr);
    }
    free(text);
    return OA_OK;
}

/* Gives the line without its outer spaces, or NULL at the end of the input or on a signal. */
static const char *prompt(const char *question, char line[LINE_BYTES]) {
    fputs(question, stderr);
    (void)fflush(stderr);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (!cli_signal_exit_status() && poll(&input, 1, SIGNAL_CHECK_MS) <= 0)
        continue;
    ssize_t length = cli_signal_exit_status() ? 0 : read(STDIN_FILENO, line, LINE_BYTES - 1);
    if (length <= 0) {
        fputc('\n', stderr);
        return NULL;
    }
    while (length > 0 && strchr(" \t\r\n", line[length - 1]))
        length--;
    line[length] = '\0';
    return line + strspn(line, " \t");
}

static bool chooses(const char *typed, const char *word) {
    return *typed && strncasecmp(typed, word, strlen(typed)) == 0;
}

/* These three leave `*out` NULL for the question to be put again. */

static oa_status deny(const char *id, oa_value **out, oa_error **err) {
    char line[LINE_BYTES];
    const char *reason = prompt("Reason, if any: ", line);
    if (!reason)
        return OA_OK;
    *out = oa_value_pack("{s:s, s:s, s:s?}", "signal_id", id, "decision", "deny", "reason",
                         *reason ? reason : NULL);
    return cli_made(*out, err);
}

static oa_status approve(const char *id, const oa_value *arguments, oa_value **out,
                         oa_error **err) {
    *out = oa_value_pack("{s:s, s:s, s:v?}", "signal_id", id, "decision", "approve", "arguments",
                         arguments);
    return cli_made(*out, err);
}

static oa_status edit(const char *id, oa_value **out, oa_error **err) {
    char line[LINE_BYTES];
    const char *text = prompt("All of the arguments, as JSON on one line: ", line);
    OA_AUTO(oa_value) arguments = NULL;
    OA_AUTO(oa_error) mistake = NULL;
    if (!text || !*text)
        return OA_OK;
    if (oa_value_parse_json(text, OA_TERMINATED, &arguments, &mistake) == OA_OK)
        return approve(id, arguments, out, err);
    cli_report(mistake);
    return OA_OK;
}

/* `*out` stays NULL if the call is skipped. `*stops` says that the rest are too. */
static oa_status ask(const oa_value *wait, bool has_more, oa_value **out, bool *stops,
                     oa_error **err) {
    const char *id = cli_text_at(wait, "signal_id");
    OA_TRY(show_call(oa_value_get(wait, "metadata"), err));
    while (!*out) {
        /* Keys that were pressed before the question was put are no answer to it. */
        tcflush(STDIN_FILENO, TCIFLUSH);
        char line[LINE_BYTES];
        const char *typed = prompt(has_more ? "Approve? [y]es, [n]o, [e]dit, [s]kip, [l]ater: "
                                            : "Approve? [y]es, [n]o, [e]dit, [l]ater: ",
                                   line);
        *stops = !typed || chooses(typed, "later");
        if (*stops || (has_more && chooses(typed, "skip")))
            break;
        if (chooses(typed, "yes"))
            OA_TRY(approve(id, NULL, out, err));
        else if (chooses(typed, "no"))
            OA_TRY(deny(id, out, err));
        else if (chooses(typed, "edit"))
            OA_TRY(edit(id, out, err));
    }
    return OA_OK;
}

/* An answer to a wait that has expired meanwhile would have the others refused with it. */
static oa_status release_held(cli_approvals *approvals, const oa_value *waits, oa_value **out,
                              oa_error **err) {
    OA_AUTO(oa_value) held = OA_MOVE(approvals->held);
    for (size_t i = 0; i < oa_value_count(waits) && !cli_signal_exit_status(); i++) {
        const oa_value *id = oa_value_get(oa_value_at(waits, i), "signal_id");
        if (oa_value_find(held, id) && !cli_has_expired(oa_value_at(waits, i)))
            OA_TRY(oa_value_put(out, id, oa_value_find(held, id), err));
        else if (oa_value_find(held, id))
            cli_say("oa: the answer to %s came after its wait had expired", oa_value_string(id));
    }
    return OA_OK;
}

oa_status cli_ask_approvals(cli_approvals *approvals, const oa_outcome *outcome, oa_value **out,
                            oa_error **err) {
    const oa_value *waits = oa_outcome_signals(outcome);
    bool stops = false;
    *out = NULL;
    for (size_t i = 0; i < oa_value_count(waits); i++) {
        const oa_value *wait = oa_value_at(waits, i);
        const oa_value *id = oa_value_get(wait, "signal_id");
        if (!cli_is_approval(wait) || cli_has_expired(wait) ||
            oa_value_find(approvals->skipped, id) || oa_value_find(approvals->held, id))
            continue;
        OA_AUTO(oa_value) answer = NULL;
        if (!stops)
            OA_TRY(ask(wait, i + 1 < oa_value_count(waits), &answer, &stops, err));
        if (oa_value_get(answer, "arguments") && !cli_has_expired(wait))
            return oa_value_put(out, id, answer, err);
        OA_TRY(answer ? oa_value_put(&approvals->held, id, answer, err)
                      : oa_value_put(&approvals->skipped, id, oa_value_new_null(), err));
    }
    return release_held(approvals, waits, out, err);
}
