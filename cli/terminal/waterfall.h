/* A span tree for the terminal, with a waterfall, times, tokens, cost and errors. */
#ifndef CLI_WATERFALL_H
#define CLI_WATERFALL_H

#include "command.h"

/* `rows` are from oa_trace_load(). Each invocation has a time scale of its own, since days may
 * lie between them. */
void cli_print_waterfall(const oa_value *rows, FILE *stream);

#endif
