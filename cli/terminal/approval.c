/* Shows a tool call that waits for approval, and reads the answer from the terminal. invocation.c
 * calls it. It assumes that the run is already saved, so that leaving without an answer loses
 * nothing. */
#include "terminal/approval.h"

#include "signals.h"
#include "terminal/terminal.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

enum {
    LINE_BYTES = 4097, /* a terminal's longest line, and a NUL */
    SIGNAL_CHECK_MS = 100
};

bool cli_awaits_approval(const oa_outcome *outcome) {
    const oa_value *suspension = oa_outcome_suspension(outcome);
    const char *id = cli_text_at(suspension, "signal_id");
    return id && strncmp(id, OA_APPROVAL_PREFIX, strlen(OA_APPROVAL_PREFIX)) == 0 &&
           cli_text_at(oa_value_get(suspension, "metadata"), "tool");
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

oa_status cli_ask_approval(const oa_outcome *outcome, oa_value **out, oa_error **err) {
    const oa_value *suspension = oa_outcome_suspension(outcome);
    const char *id = cli_text_at(suspension, "signal_id");
    *out = NULL;
    OA_TRY(show_call(oa_value_get(suspension, "metadata"), err));
    while (!*out && !cli_signal_exit_status()) {
        /* Keys that were pressed before the question was put are no answer to it. */
        tcflush(STDIN_FILENO, TCIFLUSH);
        char line[LINE_BYTES];
        const char *typed = prompt("Approve? [y]es, [n]o, [e]dit, [l]ater: ", line);
        if (!typed || chooses(typed, "later"))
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
