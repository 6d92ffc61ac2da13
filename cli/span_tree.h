/* Spans as a tree with a waterfall, times, tokens, cost and errors. */
#ifndef CLI_SPAN_TREE_H
#define CLI_SPAN_TREE_H

#include "command.h"

/* `spans` is a list of what oa_span_describe() gives, in any order and from any number of traces.
 * One whose parent is not among them is a root. */
OA_CHECKED oa_status cli_print_span_tree(const oa_value *spans, FILE *stream, oa_error **err);

#endif
