/* The case's `observers`, the drains that wait for them, and the assertions on both. */
#include "parts.h"

#include <unistd.h>

#define MAX_OBSERVERS 16
/* How long after its timeout a drain may return on a busy machine. */
#define DRAIN_SLACK_MS 2000
#define NODE_PHASES (OA_EVENT_BIT(OA_EVENT_NODE_STARTED) | OA_EVENT_BIT(OA_EVENT_NODE_COMPLETED))

typedef struct listener {
    const char *name;
    bool raises;
    int64_t first_sleep_ms, later_sleep_ms;
} listener;

static oa_observer *for_invocations[MAX_OBSERVERS];
static size_t for_invocations_count;

static oa_status hear(const oa_event *event, void *data, oa_error **err) {
    const listener *self = data;
    const oa_value *id = string(oa_event_invocation_id(event));
    record("invocations_heard", id);
    bool first = oa_value_equal(oa_value_at(recorded("invocations_heard"), 0), id);
    usleep((useconds_t)(first ? self->first_sleep_ms : self->later_sleep_ms) * 1000);
    const oa_value *described = describe_event(event);
    put(&described, "observer", string(self->name));
    record("deliveries", described);
    return self->raises ? oa_fail(err, OA_ERR_FAILED, "the observer fails on purpose") : OA_OK;
}

static uint64_t kinds_to_ignore(const fx *phases) {
    uint64_t wanted = phases ? 0 : NODE_PHASES | OA_EVENT_BIT(OA_EVENT_NODE_SUSPENDED);
    FX_EACH (phase, phases)
        wanted |= OA_EVENT_BIT(fx_choice(phase, "started|completed|suspended"));
    return (OA_EVENT_BIT(OA_EVENT_TOOL_CALL_FAILED + 1) - 1) & ~wanted;
}

static oa_observer *make_listener(const fx *spec) {
    const observer_behavior *other = FIND(observer_behavior, fx_string(fx_get(spec, "behavior")));
    if (other)
        return other->make(spec);
    const fx *sleep = fx_get(spec, "sleep_ms_per_event");
    bool varies = fx_kind(sleep) == OA_KIND_MAP;
    listener *self = scratch(sizeof *self);
    *self = (listener){fx_string(fx_get(spec, "name")),
                       fx_choice(fx_get(spec, "behavior"), "record|accumulate|raise") == 2,
                       fx_int(varies ? fx_get(sleep, "first_invocation") : sleep),
                       fx_int(varies ? fx_get(sleep, "subsequent_invocations") : sleep)};
    return make_observer(
        hear,
        &(oa_observer_options){.data = self, .ignore = kinds_to_ignore(fx_get(spec, "phases"))});
}

static void attach(oa_graph *graph, const fx *list) {
    FX_EACH (spec, list) {
        oa_observer *observer = make_listener(spec);
        const fx *target = fx_get(spec, "target");
        oa_graph *heard = fx_is(target, "outer") ? graph : case_subgraph(fx_string(target));
        if (fx_choice(fx_get(spec, "attach"), "graph|invocation") == 0)
            MUST(oa_graph_add_observer(heard, observer, WHY));
        else if (for_invocations_count < MAX_OBSERVERS)
            for_invocations[for_invocations_count++] = observer;
    }
}

static void pass_to_invocation(oa_invoke_options *options, const fx *list) {
    (void)list;
    options->observers = for_invocations;
    options->observer_count = for_invocations_count;
}

static const oa_value *deliveries(const char *invocation_id) {
    return where(recorded("deliveries"), "invocation_id", string(invocation_id));
}

static const oa_value *heard_by(const char *observer, const char *invocation_id) {
    return where(deliveries(invocation_id), "observer", string(observer));
}

static oa_status drain_in_node(oa_step *step, const fx *argument, oa_error **err) {
    (void)err;
    const char *id = oa_step_invocation_id(step);
    const char *observer = fx_string(fx_get(argument, "snapshot_observer"));
    uint64_t timeout_ms = drain_timeout_ms(argument);
    uint64_t started_ms = now_ms();
    size_t undelivered = 0;
    oa_status status = oa_graph_drain_events_for(case_graph(), id, timeout_ms, &undelivered, NULL);
    record_drain(started_ms, timeout_ms);
    record(of_run("node_drains"),
           PACK("{s:v}", oa_step_node_name(step), drain_summary(status, undelivered)));
    record(of_run("snapshots"),
           PACK("{s:{s:v}}", oa_step_node_name(step), observer, heard_by(observer, id)));
    return OA_OK;
}

REGISTER(case_directive, NULL, {"observers", .attach = attach, .invoke = pass_to_invocation});
REGISTER(node_directive, NULL, {"invoke_drain_events_for", drain_in_node});

static const oa_value *events_by_observer(const fx *expected) {
    if (fx_kind(expected) == OA_KIND_LIST)
        return node_events(run_events());
    const oa_value *events = NULL;
    FX_EACH (list, expected)
        put(&events, fx_key(list), heard_by(fx_key(list), last_run()->invocation_id));
    return events;
}

static const oa_value *delivery_order(const fx *expected) {
    (void)expected;
    return deliveries(last_run()->invocation_id);
}

static const oa_value *last_drain(const fx *expected) {
    (void)expected;
    return last_run()->drain;
}

static const oa_value *by_node(const char *list) {
    oa_value *merged = oa_value_new_map();
    EACH (entry, recorded(of_run(list)))
        MUST(oa_value_extend(&merged, entry, WHY));
    return keep(merged);
}

static const oa_value *node_drains(const fx *expected) {
    (void)expected;
    return by_node("node_drains");
}

static const oa_value *snapshots(const fx *expected) {
    (void)expected;
    return by_node("snapshots");
}

static void check_snapshot_invariants(const fx *expected) {
    FX_EACH (node, expected)
        FX_EACH (block, node)
            check_event_invariants(
                block, dig(snapshots(NULL), text_of("%s/%s", fx_key(node), fx_key(block))));
}

static const oa_value *no_phases_is_refused(const fx *expected) {
    (void)expected;
    OA_AUTO(oa_observer) observer = NULL;
    oa_status status =
        oa_observer_new(hear, &(oa_observer_options){.ignore = NODE_PHASES}, &observer, NULL);
    return boolean(status == OA_ERR_INVALID);
}

REGISTER(assertion, NULL, {"observer_events", events_by_observer, .rules = event_rules},
         {"final_accumulator_state", events_by_observer, .rules = event_rules},
         {"delivery_order", delivery_order}, {"drain_summary", last_drain},
         {"node_drain_summaries", node_drains},
         {"node_accumulator_snapshots", snapshots, .rules = event_rules},
         {"node_accumulator_snapshot_invariants", .check = check_snapshot_invariants},
         {"empty_phases_raises_at_registration", no_phases_is_refused});

static const oa_value *drains_were_prompt(const fx *expected) {
    (void)expected;
    bool prompt = oa_value_count(recorded("drains")) > 0;
    EACH (overrun_ms, recorded("drains"))
        prompt &= oa_value_int(overrun_ms) < DRAIN_SLACK_MS;
    return boolean(prompt);
}

static const oa_value *graph_runs_again(const fx *expected) {
    (void)expected;
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status = oa_graph_invoke(case_graph(), NULL, NULL, &outcome, NULL);
    drain_summary(oa_graph_drain(case_graph(), 0, NULL, NULL), 0);
    return boolean(status == OA_OK && oa_value_equal(oa_outcome_state(outcome), last_state()));
}

/* Every node's two events reached the observer in the end, in every run. */
static const oa_value *nothing_was_dropped(const fx *expected) {
    (void)expected;
    bool all = true;
    for (size_t i = 0; i < run_count(); i++)
        all &= oa_value_count(deliveries(run_at(i)->invocation_id)) ==
               2 * fx_count(fx_get(outer_graph(), "nodes"));
    return boolean(all);
}

REGISTER(invariant, "graph-engine", {"drain_returned_within_timeout", drains_were_prompt},
         {"graph_state_intact_after_timeout", graph_runs_again},
         {"drain_waited_for_all_events", nothing_was_dropped},
         {"workers_not_cancelled_on_per_invocation_drain_timeout", nothing_was_dropped});
