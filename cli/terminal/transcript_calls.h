/* The calls in a transcript, and the pieces that they share with its steps. */
#ifndef CLI_TRANSCRIPT_CALLS_H
#define CLI_TRANSCRIPT_CALLS_H

#include "terminal/page.h"

#define CLI_STEP_INDENT 2

void cli_print_call(cli_page *page, const oa_value *call);
/* Prints a value after a caption of ours, in a column. */
void cli_print_captioned(cli_page *page, size_t indent, const char *caption, const oa_value *value);
/* Adds to the line whatever a run's usage, a step or a call has of time, tokens, cost and
 * attempts. */
void cli_print_figures(const cli_page *page, const oa_value *holder);

#endif
