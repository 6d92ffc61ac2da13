/* Labelled texts on standard output, laid out for reading. */
#ifndef CLI_PAGE_H
#define CLI_PAGE_H

#include "command.h"

typedef enum cli_detail {
    CLI_FOLDED, /* long texts are wrapped, and cut after a few lines */
    CLI_WHOLE   /* they keep their own lines, and JSON is indented */
} cli_detail;

typedef enum cli_style {
    CLI_PLAIN = 0,
    CLI_BOLD = 1,
    CLI_FAINT = 2,
    CLI_RED = 31,
    CLI_YELLOW = 33,
    CLI_CYAN = 36
} cli_style;

typedef struct cli_page {
    cli_detail detail;
    size_t width;
    bool styled;
    bool has_folded;    /* some text was left out */
    bool out_of_memory; /* so a value was left out */
} cli_page;

/* It is styled on a terminal, unless NO_COLOR is set. */
cli_page cli_page_new(cli_detail detail);
/* For what is printed from now on. */
void cli_page_style(const cli_page *page, cli_style style);
/* Prints a string's text, or any other value as JSON, and ends the line. The line has reached
 * `column`, where any further lines begin too. */
void cli_page_value(cli_page *page, size_t column, const oa_value *value);
/* The same, where a string is JSON too if it could be taken for anything else. */
void cli_page_field(cli_page *page, size_t column, const oa_value *value);

#endif
