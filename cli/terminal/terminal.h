/* Text for people. Whatever came from a file, a model or a store is printed through these, so that
 * it cannot move the cursor, recolour the screen or forge a line. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "command.h"

/* Writes control characters as escapes such as \x1b. Gives the number of characters written. */
size_t cli_put_safe(const char *text, FILE *stream);
/* The same, for whole characters that may include NUL. */
size_t cli_put_safe_bytes(const char *text, size_t length, FILE *stream);
/* The same, padded with spaces to at least `width` characters. */
void cli_put_padded(const char *text, size_t width, FILE *stream);
/* How many characters cli_put_safe() would write. */
size_t cli_safe_width(const char *text);
/* Writes a word as a shell would need it. */
void cli_put_quoted(const char *word, FILE *stream);
/* Writes the command's own --override options, for one that continues its work. */
void cli_put_overrides(const cli_arguments *arguments, FILE *stream);
/* A path or a URL as it is, or "URL" for one that may hold a password. */
const char *cli_without_secrets(const char *location);
/* Prints a line of JSON on standard output, with those characters as \u escapes. main() reports an
 * output that cannot be written. */
OA_CHECKED oa_status cli_print_json(const oa_value *value, oa_error **err);

/* Prints one safe line on standard error. Threads: any. */
void cli_say(const char *format, ...) OA_PRINTF(1, 2);
/* Prints an error's summary and category and, under them, a provider's or a tool's own text. */
void cli_report(const oa_error *error);
/* If a run's usage shows a canned reply, says so, the first time only. Threads: any. */
void cli_warn_if_scripted(const oa_value *usage);
/* Prints the library's warnings from now on. */
void cli_show_warnings(void);

#endif
