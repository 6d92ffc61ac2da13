/* A run's stored spans in the order of their tree, which both the terminal and the page show. */
#ifndef CLI_SPAN_TREE_H
#define CLI_SPAN_TREE_H

#include "command.h"

#define CLI_MAX_TREE_DEPTH 512

/* Gives a list with each span before its children, and those in the order of their start:
 *
 *     {id, depth, last, kind, label, started?, trace_id?, start_ms, ms, input_tokens,
 *      output_tokens, cost, notes: [TEXT], error?, warning?, attributes?}
 *
 * `last` says that no sibling follows. `start_ms` counts from the start of the outermost span,
 * which has `started`, a UTC time, and may have `warning`, a sentence on what is missing. Tokens
 * and cost include the descendants'. A span that never ended lasts as long as its tree is known to.
 */
OA_CHECKED oa_status cli_read_span_tree(oa_store *store, const char *run_id, oa_value **out,
                                        oa_error **err);

#endif
