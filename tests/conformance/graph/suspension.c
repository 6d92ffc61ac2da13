/* Nodes and middleware that suspend, and the assertions on a paused run. */
#include "parts.h"

static oa_status suspend(oa_step *step, const fx *descriptor, oa_error **err) {
    oa_suspend_options options = {.metadata = fx_value(fx_get(descriptor, "metadata"))};
    return oa_step_suspend(step, fx_string(fx_get(descriptor, "signal_id")), &options, err);
}

static oa_status suspend_one_instance(oa_step *step, const fx *argument, oa_error **err) {
    if (instance_index(step) == fx_int(fx_get(argument, "suspend_on_item_index")))
        return suspend(step, fx_get(argument, "descriptor"), err);
    return run_directives(step, fx_get(fx_parent(argument), "on_other_indices"), err);
}

static oa_status log_around(oa_step *step, oa_error **err) {
    const fx *spec = oa_step_data(step);
    const fx *descriptor = fx_get(spec, "pre_next_calls_suspend_with_descriptor");
    if (descriptor)
        return suspend(step, descriptor, err);
    const oa_value *after = fx_value(fx_get(spec, "post_log"));
    record(of_run("middleware_log"), fx_value(fx_get(spec, "pre_log")));
    OA_TRY(oa_step_next(step, NULL, err));
    record(of_run("middleware_log"), after);
    return OA_OK;
}

static void wrap(oa_builder *builder, const char *node, const fx *list) {
    FX_EACH (spec, list) {
        fx_string(fx_get(spec, "name"));
        oa_builder_add_middleware(
            builder, node, keep_middleware(oa_middleware_new(log_around, (void *)spec, NULL)));
    }
}

REGISTER(node_directive, NULL, {"suspend_with_descriptor", suspend},
         {"conditional_suspend", suspend_one_instance}, {"on_other_indices"},
         {"wrap_with_middleware", .wrap = wrap});

static const oa_value *suspension(const fx *expected) {
    (void)expected;
    return last_run()->outcome ? oa_outcome_suspension(last_run()->outcome) : NULL;
}

static const oa_value *suspending_node(const fx *expected) {
    return oa_value_get(suspension(expected), "node_name");
}

static const oa_value *suspended_state(const fx *expected) {
    return suspension(expected) ? last_state() : NULL;
}

static const oa_value *middleware_log(const fx *expected) {
    (void)expected;
    return recorded(of_run("middleware_log"));
}

static const match_rule descriptor_rules[] = {{"metadata", MATCH_EXACT}, {0}};

REGISTER(assertion, NULL, {"descriptor", suspension, .rules = descriptor_rules},
         {"suspending_node", suspending_node}, {"suspended_state", suspended_state, MATCH_EXACT},
         {"middleware_log_captured", middleware_log});

static const oa_value *started_then_suspended(const fx *expected) {
    const oa_value *events =
        where(node_events(run_events()), "node_name", suspending_node(expected));
    return boolean(oa_value_equal(pluck(events, "phase"), PACK("[s, s]", "started", "suspended")));
}

static const oa_value *event_has_descriptor(const fx *expected) {
    const oa_value *events = where(run_events(), "phase", string("suspended"));
    return boolean(oa_value_equal(dig(events, "0/descriptor/signal_id"),
                                  dig(suspension(expected), "signal_id")));
}

/* A repair makes the siblings sleep, so each must have been woken or never have begun. */
static const oa_value *siblings_were_cancelled(const fx *expected) {
    (void)expected;
    size_t siblings = oa_value_count(where(run_calls(), "outer", boolean(false))) - 1;
    return boolean(oa_value_count(recorded(of_run("cancelled"))) == siblings);
}

static const oa_value *resumed_at_inner_post(const fx *expected) {
    (void)expected;
    return boolean(same(oa_value_string(dig(run_calls(), "0/node")), "inner_post"));
}

REGISTER(invariant, "suspension",
         {"started_followed_by_suspended_in_order", started_then_suspended},
         {"no_completed_event_for_suspending_node", started_then_suspended},
         {"suspended_event_carries_descriptor", event_has_descriptor},
         {"siblings_cancelled_under_fail_fast", siblings_were_cancelled},
         {"resume_re_enters_at_inner_post", resumed_at_inner_post});
