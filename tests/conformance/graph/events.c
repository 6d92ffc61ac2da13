/* Observers that the runner owns, and the journal: one that hears every event of every case. */
#include "parts.h"

#include <semaphore.h>

typedef struct watch {
    sem_t released;
    oa_observer_fn function;
    oa_observer_options options;
} watch;

static oa_status forward(const oa_event *event, void *data, oa_error **err) {
    const watch *observer = data;
    return observer->function(event, observer->options.data, err);
}

static void signal_released(void *data) {
    watch *observer = data;
    if (observer->options.free_data)
        observer->options.free_data(observer->options.data);
    sem_post(&observer->released);
}

static void await_release(void *data) {
    watch *observer = data;
    sem_wait(&observer->released);
}

static void free_observer(void *observer) {
    oa_observer_free(observer);
}

oa_observer *make_observer(oa_observer_fn function, const oa_observer_options *options) {
    watch *data = scratch(sizeof *data);
    *data = (watch){.function = function, .options = options ? *options : (oa_observer_options){0}};
    sem_init(&data->released, 0, 0);
    oa_observer_options own = data->options;
    own.data = data;
    own.free_data = signal_released;
    oa_observer *observer = NULL;
    MUST(oa_observer_new(forward, &own, &observer, WHY));
    defer(free_observer, observer);
    defer_last(await_release, data);
    return observer;
}

static const char *event_type(oa_event_kind kind) {
    static const char *const types[] = {[OA_EVENT_NODE_STARTED] = "NodeEvent",
                                        [OA_EVENT_NODE_COMPLETED] = "NodeEvent",
                                        [OA_EVENT_NODE_SUSPENDED] = "NodeEvent",
                                        [OA_EVENT_FAILURE_ISOLATED] = "FailureIsolatedEvent",
                                        [OA_EVENT_LLM_COMPLETION] = "LlmCompletionEvent",
                                        [OA_EVENT_LLM_FAILED] = "LlmFailedEvent",
                                        [OA_EVENT_LLM_TOKEN] = "LlmTokenEvent",
                                        [OA_EVENT_EMBEDDING] = "EmbeddingEvent",
                                        [OA_EVENT_EMBEDDING_FAILED] = "EmbeddingFailedEvent",
                                        [OA_EVENT_RERANK] = "RerankEvent",
                                        [OA_EVENT_RERANK_FAILED] = "RerankFailedEvent",
                                        [OA_EVENT_TOOL_CALL] = "ToolCallEvent",
                                        [OA_EVENT_TOOL_CALL_FAILED] = "ToolCallFailedEvent"};
    return (size_t)kind < COUNT(types) ? types[kind] : NULL;
}

const oa_value *describe_event(const oa_event *event) {
    oa_value *made = NULL;
    MUST(oa_event_describe(event, &made, WHY));
    const oa_value *described = keep(made);
    const char *type = event_type(oa_event_get_kind(event));
    put(&described, "event_type", string(type));
    if (same(type, "NodeEvent"))
        put(&described, "error_category", string(oa_error_derived_category(oa_event_error(event))));
    return described;
}

static oa_status write_journal(const oa_event *event, void *data, oa_error **err) {
    (void)data, (void)err;
    record("journal", describe_event(event));
    return OA_OK;
}

static void attach_journal(oa_graph *graph, const fx *spec) {
    (void)spec;
    MUST(oa_graph_add_observer(graph, make_observer(write_journal, NULL), WHY));
}

const oa_value *run_events(void) {
    return where(recorded("journal"), "invocation_id", string(last_run()->invocation_id));
}

const oa_value *node_events(const oa_value *events) {
    return where(events, "event_type", string("NodeEvent"));
}

/* An event's error is its category, which a fixture may also write as {category}. */
static bool error_matches(const fx *expected, const oa_value *event) {
    const oa_value *category = oa_value_get(event, "error");
    return matches(expected, fx_count(expected) ? PACK("{s:v}", "category", category) : category, 0,
                   NULL);
}

const match_rule event_rules[] = {{"p*_state", MATCH_EXACT},
                                  {"parent_states", MATCH_EXACT},
                                  {"descriptor", MATCH_EXACT},
                                  {"error", .test = error_matches},
                                  {0}};

static const oa_value *all_node_events(const fx *expected) {
    (void)expected;
    return node_events(run_events());
}

static const oa_value *last_node_event(const fx *expected) {
    return last_of(all_node_events(expected));
}

static const oa_value *last_failed_node_event(const fx *expected) {
    const oa_value *event = last_node_event(expected);
    return is_null(oa_value_get(event, "error")) ? NULL : event;
}

REGISTER(case_directive, NULL, {"", .attach = attach_journal});

REGISTER(assertion, NULL, {"expected_attempt_events", all_node_events, .rules = event_rules},
         {"expected_observer_event", last_node_event, .rules = event_rules},
         {"node_completed_event_carries_error", last_failed_node_event});
