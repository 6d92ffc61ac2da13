/* Keeps the spans of a graph's runs in a store, as documents that are removed with the run. They
 * come from an OTel observer of its own, so nothing reaches them that has not passed its gate. */
#ifndef CLI_SPAN_LOG_H
#define CLI_SPAN_LOG_H

#include "command.h"

/* Of one invocation. Later spans are only counted, apart from some failures and their ancestors. */
#define CLI_MAX_LOGGED_SPANS 20000
#define CLI_MAX_LATE_FAILURES 1000

/* The default flags, with error text withheld as well. */
extern const oa_otel_options cli_span_log_options;

typedef struct cli_span_log cli_span_log;

OA_CHECKED oa_status cli_span_log_open(oa_graph *graph, oa_store *store, cli_span_log **out,
                                       oa_error **err);
/* Writes what is still held. Drain the graph first. Accepts NULL. */
void cli_span_log_close(cli_span_log *log);

/* Gives the spans of all a run's invocations, in a map from each one's id to:
 *
 *     {parent?, kind, name, index?, trace_id?, start_ns, end_ns?, error?, left_out?, attributes?}
 *
 * A detached trace's `parent` is the span that began it. A span that had not ended when it was last
 * written has no `end_ns`. `index` is an instance's, `trace_id` an invocation's, and `left_out`
 * counts an outermost invocation's spans that were past the limit. */
OA_CHECKED oa_status cli_span_log_read(oa_store *store, const char *run_id, oa_value **out,
                                       oa_error **err);

#endif
