/** @file
 *  Reads the spans that oa_telemetry_start() keeps in a store, as `oa trace` shows them
 *  (docs/trace.md). They hold no prompt, reply, state or error text.
 *
 *      OA_TRY(oa_trace_load(store, oa_outcome_run_id(outcome), &spans, err));
 *      for (size_t i = 0; i < oa_value_count(spans); i++)
 *          puts(oa_value_string(oa_value_get(oa_value_at(spans, i), "label")));
 *
 *  Threads: any.
 */
#ifndef OPENARMATURE_TRACE_H
#define OPENARMATURE_TRACE_H

#include <openarmature/store.h>

OA_BEGIN_DECLS

/** Every `depth` is below this. Deeper spans are left out. */
#define OA_TRACE_MAX_DEPTH 512

/** Gives the spans of all of a run's invocations, each before its children, and those in the order
 *  of their start. The list is empty if the store has none for that id.
 *
 *  | key | meaning |
 *  |---|---|
 *  | `id`, `depth`, `last` | the span's id; 0 for an invocation; whether no sibling follows |
 *  | `kind`, `label` | such as "node" or "llm"; its name, with an instance's index |
 *  | `start_ms`, `ms` | from the start of its invocation; how long it is known to have lasted |
 *  | `input_tokens`, `output_tokens`, `cost` | with those of its descendants |
 *  | `notes` | a list of short texts, such as "attempt 2" or "unfinished" |
 *  | `error`, `attributes` | a failure's category or type; absent until it has ended |
 *  | `trace_id` | only on an invocation, or on the start of a detached trace |
 *  | `started`, `warning` | only at depth 0: the time in UTC; a sentence, if spans were left out |
 */
OA_API OA_CHECKED oa_status oa_trace_load(oa_store *store, const char *run_id, oa_value **out,
                                          oa_error **err);

OA_END_DECLS

#endif
