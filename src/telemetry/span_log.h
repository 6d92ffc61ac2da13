/* Keeps the spans of a graph's runs in a store, as documents that are removed with the run. They
 * come from an OTel observer of its own, so nothing reaches them that has not passed the gate. */
#ifndef OA_TELEMETRY_SPAN_LOG_H
#define OA_TELEMETRY_SPAN_LOG_H

#include <openarmature/graph.h>
#include <openarmature/store.h>
#include <openarmature/telemetry.h>

/* Of one invocation. Later spans are only counted, apart from some failures and their ancestors. */
#define OA__MAX_LOGGED_SPANS 20000
#define OA__MAX_LATE_FAILURES 1000

/* The default flags, with error text withheld as well. */
extern const oa_otel_options oa__span_log_options;

typedef struct oa__span_log oa__span_log;

/* The graph must last until the log is closed. */
OA_CHECKED oa_status oa__span_log_open(oa_graph *graph, oa_store *store, oa__span_log **out,
                                       oa_error **err);
/* Writes what is still held, and detaches from the graph, which should be drained first. Accepts
 * NULL. Returns how many spans could not be stored since it was opened. */
uint64_t oa__span_log_close(oa__span_log *log);

/* Gives the spans of all a run's invocations, in a map from each one's id to:
 *
 *     {parent?, kind, name, index?, trace_id?, start_ns, end_ns?, error?, left_out?, attributes?}
 *
 * A detached trace's `parent` is the span that began it. A span that had not ended when it was last
 * written has no `end_ns`. `index` is an instance's, `trace_id` an invocation's, and `left_out`
 * counts an outermost invocation's spans that were past the limit. */
OA_CHECKED oa_status oa__span_log_read(oa_store *store, const char *run_id, oa_value **out,
                                       oa_error **err);

#endif
