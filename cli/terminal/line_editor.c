/* Reads the messages of `oa chat`: through libedit from a terminal, or else a line at a time. It
 * assumes that signals.c catches the signals, and so keeps libedit from doing that: its handlers
 * would pass a signal on to the whole process group. */
#include "terminal/line_editor.h"

#include "signals.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    HISTORY_LINES = 1000
};

struct cli_line_editor {
    EditLine *terminal; /* NULL if lines are read as they are */
    History *history;
    bool continues; /* the last line ended with a backslash */
    char *line;
    size_t capacity;
};

static const char *prompt(EditLine *terminal) {
    void *editor = NULL;
    el_get(terminal, EL_CLIENTDATA, &editor);
    return ((cli_line_editor *)editor)->continues ? "  " : "> ";
}

static oa_status open_terminal(cli_line_editor *editor, oa_error **err) {
    /* In the C locale, libedit drops every character beyond ASCII. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    OA_TRY(cli_made(editor->terminal = el_init("oa", stdin, stderr, stderr), err));
    OA_TRY(cli_made(editor->history = history_init(), err));
    HistEvent unused;
    history(editor->history, &unused, H_SETSIZE, HISTORY_LINES);
    el_set(editor->terminal, EL_CLIENTDATA, editor);
    el_set(editor->terminal, EL_PROMPT, prompt);
    el_set(editor->terminal, EL_EDITOR, "emacs");
    el_set(editor->terminal, EL_HIST, history, editor->history);
    el_set(editor->terminal, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor->terminal, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor->terminal, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor->terminal, NULL);
    return OA_OK;
}

oa_status cli_line_editor_new(bool edits, cli_line_editor **out, oa_error **err) {
    OA_AUTO(cli_line_editor) editor = calloc(1, sizeof *editor);
    OA_TRY(cli_made(editor, err));
    if (edits)
        OA_TRY(open_terminal(editor, err));
    *out = OA_MOVE(editor);
    return OA_OK;
}

void cli_line_editor_free(cli_line_editor *editor) {
    if (!editor)
        return;
    if (editor->terminal)
        el_end(editor->terminal);
    if (editor->history)
        history_end(editor->history);
    free(editor->line);
    free(editor);
}

/* These two give NULL at the end of the input, or on a signal. */

static const char *edit_line(cli_line_editor *editor, size_t *length) {
    int count = 0;
    el_resize(editor->terminal);
    const char *line = el_gets(editor->terminal, &count);
    if (!line || count <= 0) {
        fputc('\n', stderr);
        return NULL;
    }
    *length = strlen(line);
    return line;
}

static const char *next_line(cli_line_editor *editor, size_t *length) {
    ssize_t count = getline(&editor->line, &editor->capacity, stdin);
    if (count <= 0)
        return NULL;
    size_t mark = strncmp(editor->line, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    *length = (size_t)count - mark;
    return editor->line + mark;
}

static const char *read_line(cli_line_editor *editor, size_t *length) {
    cli_let_signals_end_reads(true);
    const char *line = cli_signal_exit_status() ? NULL
                       : editor->terminal       ? edit_line(editor, length)
                                                : next_line(editor, length);
    cli_let_signals_end_reads(false);
    while (line && *length > 0 && (line[*length - 1] == '\n' || line[*length - 1] == '\r'))
        --*length;
    return cli_signal_exit_status() ? NULL : line;
}

/* On a terminal, a backslash at the end of a line joins the next to it. */
static bool gather_lines(cli_line_editor *editor, FILE *message) {
    editor->continues = false;
    do {
        size_t length = 0;
        const char *line = read_line(editor, &length);
        if (!line)
            return false;
        editor->continues = editor->terminal && length > 0 && line[length - 1] == '\\';
        (void)fwrite(line, 1, length - editor->continues, message);
        fputs(editor->continues ? "\n" : "", message);
    } while (editor->continues);
    return true;
}

static oa_status read_once(cli_line_editor *editor, oa_value **out, oa_error **err) {
    char *bytes = NULL;
    size_t length = 0;
    FILE *message = open_memstream(&bytes, &length);
    OA_TRY(cli_made(message, err));
    bool is_whole = gather_lines(editor, message);
    int reason = errno;
    *out = fclose(message) == 0 && is_whole ? oa_value_new_text(bytes, length) : NULL;
    free(bytes);
    if (ferror(stdin) && !cli_signal_exit_status())
        return oa_fail(err, OA_ERR_IO, "cannot read standard input: %s", strerror(reason));
    return is_whole ? cli_made(*out, err) : OA_OK;
}

oa_status cli_read_message(cli_line_editor *editor, oa_value **out, oa_error **err) {
    *out = NULL;
    do {
        oa_value_free(OA_MOVE(*out));
        OA_TRY(read_once(editor, out, err));
    } while (*out && strspn(oa_value_string(*out), " \t\n") == oa_value_count(*out));
    HistEvent unused;
    if (*out && editor->history)
        history(editor->history, &unused, H_ENTER, oa_value_string(*out));
    return OA_OK;
}
