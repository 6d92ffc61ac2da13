/* Failure-isolation middleware, and the assertions on its event. */
#include "parts.h"

/* The fixtures' templates have one placeholder, {{ state.FIELD }}. */
static oa_status degrade_from_state(oa_step *step, const oa_error *error, oa_error **err) {
    (void)error;
    const fx *spec = fx_get(oa_step_data(step), "degraded_update");
    fx_choice(fx_get(spec, "callable"), "state_derived");
    const char *text = fx_string(fx_get(spec, "template"));
    const char *open = strstr(text, "{{ state.");
    const char *close = open ? strstr(open, " }}") : NULL;
    if (!close)
        give_up(spec, "has no placeholder");
    const char *field = open + strlen("{{ state.");
    const oa_value *value = oa_step_get(step, text_of("%.*s", (int)(close - field), field));
    text = text_of("%.*s%s%s", (int)(open - text), text, json_of(value), close + strlen(" }}"));
    return oa_step_write(step, fx_string(fx_get(spec, "target_field")), string(text), err);
}

static bool matches_category(const oa_step *step, const oa_error *error) {
    const fx *predicate = fx_get(oa_step_data(step), "predicate");
    return same(fx_string(fx_get(predicate, "matches_category")), oa_error_category(error));
}

/* The hook may not write state, so what it sees goes beside it, for `final_state` to overlay. */
static oa_status record_caught(oa_step *step, const oa_error *error, oa_error **err) {
    (void)err;
    const fx *hook = fx_get(oa_step_data(step), "on_caught");
    fx_choice(fx_get(hook, "kind"), "record_to_state_side_channel");
    int calls = (int)record(of_run("caught"), NULL) + 1;
    record(of_run("side_channel"),
           PACK("{s:i, s:s}", fx_string(fx_get(hook, "increment_field")), calls,
                fx_string(fx_get(hook, "capture_message_field")), oa_error_summary(error)));
    return OA_OK;
}

static oa_middleware *make_isolation(const fx *spec) {
    const fx *update = fx_get(spec, "degraded_update");
    bool computed = fx_get(update, "callable") != NULL;
    return oa_middleware_new_isolation(
        &(oa_isolation_options){.event_name = fx_string(fx_get(spec, "event_name")),
                                .degraded_update = computed ? NULL : fx_value(update),
                                .degrade = computed ? degrade_from_state : NULL,
                                .categories = fx_value(fx_get(spec, "catch")),
                                .predicate = fx_get(spec, "predicate") ? matches_category : NULL,
                                .on_caught = fx_get(spec, "on_caught") ? record_caught : NULL,
                                .data = (void *)spec});
}

static const oa_value *isolation_events(void) {
    return where(run_events(), "event_type", string("FailureIsolatedEvent"));
}

static const oa_value *only_event(const fx *expected) {
    const oa_value *events = isolation_events();
    if (oa_value_count(events) != 1)
        complain(expected, "%zu failures were isolated", oa_value_count(events));
    const oa_value *event = oa_value_at(events, 0);
    put(&event, "wrapped_node_lineage", event);
    return event;
}

static const oa_value *no_event(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(isolation_events()) == 0);
}

static const oa_value *is_no_node_event(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(where(isolation_events(), "phase", NULL)) == 1);
}

static const oa_value *run_completed(const fx *expected) {
    (void)expected;
    return boolean(last_run()->outcome && oa_outcome_ending(last_run()->outcome) == OA_COMPLETED);
}

REGISTER(middleware_type, NULL, {"failure_isolation", make_isolation});

REGISTER(assertion, NULL, {"expected_failure_isolation_event", only_event, .rules = event_rules},
         {"no_failure_isolation_event", no_event});

REGISTER(invariant, "pipeline-utilities", {"event_is_distinct_from_node_event", is_no_node_event},
         {"engine_does_not_see_exception", run_completed},
         {"degrade_path_does_not_raise", run_completed}, {"fan_in_does_not_raise", run_completed});
