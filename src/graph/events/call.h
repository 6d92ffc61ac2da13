/* How a provider or a tool shows its work to observers. Each request is a scope, and each call ends
 * with one typed event:
 *
 *     OA_AUTO(oa__call) call = oa__call_open(step, OA_SCOPE_EMBEDDING, model);
 *     ...
 *     if (call) {
 *         oa__call_close(call, fields, error);
 *         oa__call_emit(call, error ? failed_kind : kind, fields, error);
 *     }
 *
 * `fields` is a map of the event's fields in graph-engine §6, without the identity of the run and
 * node. Every function accepts a NULL step or call, and none can fail the run. */
#ifndef OA_GRAPH_EVENTS_CALL_H
#define OA_GRAPH_EVENTS_CALL_H

#include <openarmature/event.h>
#include <openarmature/step.h>
#include <openarmature/tool_call.h>

typedef struct oa__call oa__call;

/* NULL if nobody observes the run, so that the caller can skip making fields. */
oa__call *oa__call_open(oa_step *step, oa_scope_kind kind, const char *name);
/* The same, with fields for the event that opens its scope. */
oa__call *oa__call_open_with(oa_step *step, oa_scope_kind kind, const char *name,
                             const oa_value *fields);
void oa__call_close(oa__call *call, const oa_value *fields, const oa_error *error);
/* Before or after closing. */
void oa__call_emit(oa__call *call, oa_event_kind kind, const oa_value *fields,
                   const oa_error *error);
/* Whether any observer receives events of this kind. */
bool oa__call_wants(const oa__call *call, oa_event_kind kind);
/* A call that is still open is closed as cancelled. */
void oa__call_free(oa__call *call);
OA_DEFINE_AUTO(oa__call);

/* oa_step_next() for middleware, with the spans of its node inside the call's. */
OA_CHECKED oa_status oa__call_enclose_next(const oa__call *call, oa_step *step,
                                           const oa_value *state, oa_error **err);
/* The same for a tool's call. */
OA_CHECKED oa_status oa__tool_call_enclose_next(const oa_tool_call *call, oa_step *step,
                                                const oa_value *state, oa_error **err);
/* Closes the span of a tool's call that is suspended, and so has neither result nor error. */
void oa__tool_call_pause(oa_tool_call *call);

/* The `traceparent` for the request: the call's if there is one, or else the step's. */
void oa__call_traceparent(const oa__call *call, const oa_step *step,
                          char traceparent[OA_TRACEPARENT_SIZE]);
/* The `tracestate` that came with the run, or NULL. */
const char *oa__step_tracestate(const oa_step *step);

/* Both of those as a map of headers. NULL if memory ran out. */
oa_value *oa__call_headers(const oa__call *call, const oa_step *step);

/* The fields that all model calls have, added as by the builders of base/value/builders.h. */

/* From a request's `config` and `extras`. It may be NULL. */
void oa__call_put_request(oa_value **fields, const oa_value *request);
/* From a rendered prompt, or NULL. */
void oa__call_put_prompt(oa_value **fields, const oa_value *prompt);
/* The latency since a reading of the monotonic clock, the cost unless negative, and any error. */
void oa__call_put_ending(oa_value **fields, uint64_t started_ns, double cost,
                         const oa_error *error);

/* oa_step_log() for a record that the specification names. Its attributes may have our prefix. */
void oa__step_log_named(oa_step *step, const char *event_name, oa_log_level level, const char *text,
                        const oa_value *attributes);

/* A graph's loop keeps one value, never saved, in which a model call leaves the next what it has
 * worked out. This takes `memo` and gives the one before. Either may be NULL, as may the step. */
oa_value *oa__step_swap_memo(const oa_step *step, oa_value *memo);

/* For a step of a subgraph, the state of the graph that encloses it. */
const oa_value *oa__step_outer_state(const oa_step *step);

/* The step that the callbacks of a call's retry policy receive. It reads as `step`, or as an empty
 * one if that is NULL, but has this data and attempt index. NULL if memory ran out. */
oa_step *oa__step_view_new(const oa_step *step, void *data, uint32_t attempt_index);
void oa__step_view_free(oa_step *view);
typedef oa_step oa__step_view;
OA_DEFINE_AUTO(oa__step_view);

/* A negative figure is unknown. */
typedef struct oa__run_usage {
    int64_t input_tokens, output_tokens;
    int64_t cached_input_tokens, cache_write_tokens, reasoning_tokens; /* parts of those two */
    double cost;
} oa__run_usage;

/* Adds to the run's totals. */
void oa__step_add_usage(oa_step *step, const oa__run_usage *more);
/* Notes that the step has accepted a reply with this text although it is not whole. */
OA_CHECKED oa_status oa__step_note_incomplete(oa_step *step, const oa_value *text,
                                              const oa_value *finish_reason, oa_error **err);
/* Notes in the totals that a canned reply stood in for a model's. */
OA_CHECKED oa_status oa__step_mark_scripted(oa_step *step, oa_error **err);

/* Gives a subgraph node a step number, which it otherwise lacks, so that the history can put its
 * middleware's calls with it. */
void oa__step_take_number(const oa_step *step);

/* Says that the step runs a tool, so its session is saved after it. Accepts NULL. */
void oa__step_note_tool(const oa_step *step);

/* The budget of the step's invocation, or NULL. `step` may be NULL. */
struct oa_budget *oa__step_budget(const oa_step *step);

#endif
