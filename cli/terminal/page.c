/* Wraps, folds and indents the texts that transcript.c prints. Every line of a text is indented and
 * has its control characters escaped, so no stored text can pass for a heading. */
#include "terminal/page.h"

#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 100,
    MAX_WIDTH = 140,
    MIN_TEXT_WIDTH = 30,
    FOLDED_LINES = 4
};

cli_page cli_page_new(cli_detail detail) {
    struct winsize window = {0};
    bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0;
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    size_t width = window.ws_col ? window.ws_col : DEFAULT_WIDTH;
    return (cli_page){detail, width < MAX_WIDTH ? width : MAX_WIDTH,
                      is_terminal && !(no_color && *no_color) && term && strcmp(term, "dumb") != 0};
}

void cli_page_style(const cli_page *page, cli_style style) {
    if (page->styled)
        printf(style == CLI_PLAIN ? "\033[%dm" : "\033[0;%dm", (int)style);
}

static bool begins_character(char byte) {
    return ((unsigned char)byte & 0xC0) != 0x80;
}

/* The bytes of the text that go on one line. It breaks at a space, if one is not too far back. */
static size_t line_length(const char *text, size_t length, size_t room) {
    size_t space = 0;
    for (size_t i = 0, characters = 0; i < length; i++) {
        if (text[i] == '\n')
            return i;
        if (text[i] == ' ' && characters > room / 2)
            space = i;
        if (begins_character(text[i]) && characters++ == room)
            return space ? space : i;
    }
    return length;
}

static void put_line(const char *text, size_t length) {
    length -= length > 0 && text[length - 1] == '\r';
    for (const char *tab; (tab = memchr(text, '\t', length)); text = tab + 1) {
        cli_put_safe_bytes(text, (size_t)(tab - text), stdout);
        fputs("    ", stdout);
        length -= (size_t)(tab - text) + 1;
    }
    cli_put_safe_bytes(text, length, stdout);
}

static void put_fold(cli_page *page, const char *rest, size_t length) {
    size_t characters = 0;
    for (size_t i = 0; i < length; i++)
        characters += begins_character(rest[i]);
    cli_page_style(page, CLI_FAINT);
    printf("… %zu more characters", characters);
    cli_page_style(page, CLI_PLAIN);
    page->has_folded = true;
}

static void put_text(cli_page *page, size_t column, const char *text, size_t length) {
    bool folds = page->detail == CLI_FOLDED;
    size_t room = page->width > column + MIN_TEXT_WIDTH ? page->width - column : MIN_TEXT_WIDTH;
    for (size_t lines = 0; length > 0;) {
        size_t taken = line_length(text, length, folds ? room : SIZE_MAX);
        /* When folding, the few lines are not spent on blank ones. */
        if (taken > 0 || !folds) {
            if (lines++ > 0)
                printf("\n%*s", taken ? (int)column : 0, "");
            if (folds && lines > FOLDED_LINES && taken + 1 < length) {
                put_fold(page, text, length);
                break;
            }
            put_line(text, taken);
        }
        taken += taken < length && (text[taken] == '\n' || text[taken] == ' ');
        text += taken;
        length -= taken;
    }
    putchar('\n');
}

/* Puts indented JSON on one line, which keeps a space after each comma and colon for it to wrap at.
 * No string in it holds a line break. Gives the new length. */
static size_t join_lines(char *json) {
    size_t length = 0;
    for (const char *at = json; *at;) {
        if (*at != '\n') {
            json[length++] = *at++;
            continue;
        }
        at += strspn(at, "\n ");
        if (json[length - 1] == ',')
            json[length++] = ' ';
    }
    return length;
}

static void put_json(cli_page *page, size_t column, const oa_value *value) {
    OA_AUTO(oa_value) json = NULL;
    char *line = oa_value_to_json(value, OA_JSON_INDENTED, &json, NULL) == OA_OK
                     ? strdup(oa_value_string(json))
                     : NULL;
    size_t length = line ? join_lines(line) : 0;
    page->out_of_memory |= !line;
    if (page->detail == CLI_WHOLE && column + length > page->width)
        put_text(page, column, oa_value_string(json), oa_value_count(json));
    else
        put_text(page, column, line, length);
    free(line);
}

void cli_page_value(cli_page *page, size_t column, const oa_value *value) {
    if (oa_value_string(value) && oa_value_count(value) > 0)
        put_text(page, column, oa_value_string(value), oa_value_count(value));
    else
        put_json(page, column, value);
}

void cli_page_field(cli_page *page, size_t column, const oa_value *value) {
    OA_AUTO(oa_value) parsed = NULL;
    const char *text = oa_value_string(value);
    if (text && oa_value_parse_json(text, oa_value_count(value), &parsed, NULL) == OA_OK)
        put_json(page, column, value);
    else
        cli_page_value(page, column, value);
}
