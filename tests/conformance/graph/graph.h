/* Builds and runs the graph that a case describes. Other capabilities add their directives to it,
 * and either name run_graph_case() as their driver or call its steps themselves. */
#ifndef CONFORMANCE_GRAPH_H
#define CONFORMANCE_GRAPH_H

#include "runner.h"

/* A key of a node. `run` is part of the node's body, in the order of the keys. `add` makes the node
 * something other than a function, and `wrap` is called once it has been added. With none of them,
 * the key belongs to a sibling. Of a node that never runs, only the names are checked. */
typedef struct node_directive {
    const char *name;
    oa_status (*run)(oa_step *step, const fx *argument, oa_error **err);
    void (*add)(oa_builder *builder, const char *node, const fx *argument);
    void (*wrap)(oa_builder *builder, const char *node, const fx *argument);
} node_directive;

/* A key of a fan-out or of a branch, run as each instance or branch begins. */
typedef struct child_directive {
    const char *name;
    oa_step_fn run; /* oa_step_data() is the key's `const fx *` */
} child_directive;

/* A key of the case. One named "" is called for every case, with the case as its argument. */
typedef struct case_directive {
    const char *name;
    void (*prepare)(const fx *argument);                    /* before any graph is built */
    void (*build)(oa_builder *builder, const fx *argument); /* before the outermost compiles */
    void (*attach)(oa_graph *graph, const fx *argument);    /* after it has */
    void (*invoke)(oa_invoke_options *options, const fx *argument); /* before each invocation */
    void (*settle)(const fx *argument); /* after each one has drained, before its assertions */
} case_directive;

/* A `type` of middleware. */
typedef struct middleware_type {
    const char *name;
    oa_middleware *(*make)(const fx *spec);
} middleware_type;

/* A `behavior` of an item of `observers`, beyond record, accumulate and raise. The observer must
 * last until the case ends. */
typedef struct observer_behavior {
    const char *name;
    oa_observer *(*make)(const fx *spec);
} observer_behavior;

typedef struct graph_run {
    const fx *spec; /* the case, or its `resume` or an item of its `invocations` */
    const oa_outcome *outcome;
    const oa_error *error;                      /* NULL if it completed or suspended */
    const char *invocation_id, *correlation_id; /* NULL if it was refused */
    bool resumed;
    const oa_value *drain; /* {timeout_reached, undelivered_count} */
} graph_run;

/* The whole driver: compiles, runs each invocation and checks its assertions. */
void run_graph_case(const fx *spec);
/* Its steps. compile_case() gives NULL if compiling failed, which it has checked to be expected.
 * invoke_case() reads `initial_state`, `session_id`, `caller_metadata` and the like, then drains.
 */
oa_graph *compile_case(const fx *spec);
const graph_run *invoke_case(const fx *spec);
/* For a driver that starts a run in some other way. Both arguments must last until the case ends.
 */
void begin_run(const fx *spec, bool resumed);
const graph_run *end_run(const oa_outcome *outcome, const oa_error *error);
/* Checks `expected` and its siblings. A failure that none of them expects fails the case. */
void check_run(const fx *spec);

/* The error of the last run, or else of compiling, which thereby counts as expected. */
const oa_error *take_error(void);

oa_graph *case_graph(void);
/* The compiled subgraph of that name. */
oa_graph *case_subgraph(const char *name);
/* The runs so far, the one in progress included. */
size_t run_count(void);
const graph_run *run_at(size_t index);
const graph_run *last_run(void);
/* The last run's state, or NULL. */
const oa_value *last_state(void);

/* Runs the directives of a map as a node's body would. */
oa_status run_directives(oa_step *step, const fx *directives, oa_error **err);
/* Writes a map in which a string that names a field stands for that field's value. */
oa_status write_computed(oa_step *step, const oa_value *update, oa_error **err);
/* From {type: retry, ...} and the like. It lasts until the case ends. */
const oa_middleware *make_middleware(const fx *spec);
const oa_middleware *keep_middleware(oa_middleware *middleware);
/* From {max_attempts, backoff, classifier}. It lasts until the case ends. */
const oa_retry_options *make_retry(const fx *spec);

/* An observer that lasts until the case ends, which waits for its last call to return. */
oa_observer *make_observer(oa_observer_fn function, const oa_observer_options *options);
/* The last run's events as oa_event_describe() gives them, plus `event_type` (such as "NodeEvent"
 * or "LlmCompletionEvent") and `error_category`. Scopes are left out. */
const oa_value *run_events(void);
const oa_value *describe_event(const oa_event *event);
/* What a `typed_observers` collector holds, in the same form, over all runs. */
const oa_value *collected_events(const char *collector);

/* A key of `expected.observers.NAME`, which is given that collector's events. */
typedef struct collector_assertion {
    const char *name;
    void (*check)(const fx *expected, const oa_value *events);
} collector_assertion;

/* Starts a server that lasts until the case ends, and gives these replies in turn: a list of
 * {status, body} or {status, raises: {error_type, message | message_repeat}}. May be NULL. */
struct mock_server *serve_replies(const fx *replies);
/* The model behind `mock_llm`, and a call of it as `calls_llm` describes. `request` may bring the
 * messages, a prompt or a group. Each call is recorded in "llm_responses" if it succeeds. */
oa_llm *case_llm(const char *model);
oa_status call_llm(oa_step *step, const fx *call, oa_llm_request request, oa_error **err);
/* Sets what a call's `retry` asks for: the policy, `per_attempt_override` and `reask`. */
void read_call_retry(const fx *retry, oa_llm_request *request);
/* What `llm_spans` asserts on: the LLM spans among these, with `attempt_index` and `error_category`
 * beside their `attributes`. */
const oa_value *llm_span_entries(const oa_value *spans);
/* A key of a node that has a say in its `calls_llm`, such as `renders_prompt`. */
typedef struct llm_directive {
    const char *name;
    oa_status (*shape)(oa_llm_request *request, const fx *argument, oa_error **err);
} llm_directive;

#endif
