/* Assertions on how compiling or a run ended. */
#include "parts.h"

static const oa_value *final_state(const fx *expected) {
    (void)expected;
    const oa_value *state = last_state();
    const oa_value *beside = last_of(recorded(of_run("side_channel")));
    EACH (value, beside)
        put(&state, oa_value_string(oa_value_key_at(beside, value_index)), value);
    return state;
}

static const oa_value *recoverable_state(const fx *expected) {
    (void)expected;
    return oa_value_get(oa_error_fields(take_error()), "recoverable_state");
}

/* The outermost graph's nodes. Retries are one execution. */
static const oa_value *execution_order(const fx *expected) {
    (void)expected;
    return pluck(where(where(run_calls(), "outer", boolean(true)), "attempt_index", integer(0)),
                 "node");
}

static const oa_value *outcome(const fx *expected) {
    (void)expected;
    if (take_error())
        return string("errored");
    return string(oa_outcome_ending(last_run()->outcome) == OA_SUSPENDED ? "suspended"
                                                                         : "completed");
}

static const oa_value *no_error(const fx *expected) {
    (void)expected;
    return boolean(!take_error());
}

static void check_error(const fx *expected) {
    const oa_error *error = take_error();
    expect_error(expected, error);
    expect_exactly(fx_get(expected, "recoverable_state"), recoverable_state(NULL));
    expect(fx_get(expected, "execution_order"), execution_order(NULL));
    expect(fx_get(expected, "branch_name"), oa_value_get(oa_error_fields(error), "branch_name"));
    expect(fx_get(expected, "fan_out_category"), string(oa_error_category(oa_error_cause(error))));
    expect(fx_get(expected, "flaky_call_count"), count_of(run_calls()));
    expect(fx_get(expected, "raised_at"), string(case_graph() ? "invocation" : "registration"));
}

static const oa_value *error_category(const fx *expected) {
    (void)expected;
    return string(oa_error_category(take_error()));
}

static const oa_value *compile_error(const fx *expected) {
    return case_graph() ? NULL : error_category(expected);
}

static void check_warnings(const fx *expected) {
    const oa_value *shape = case_graph() ? oa_graph_describe(case_graph()) : NULL;
    const oa_value *categories = pluck(oa_value_get(shape, "warnings"), "category");
    if (fx_kind(expected) == OA_KIND_LIST)
        expect_with(expected, categories, MATCH_UNORDERED, NULL);
    else if (!contains(categories, fx_value(expected)))
        complain(expected, "the warnings are %s", json_of(categories));
}

static void check_other_category(const fx *excluded) {
    const oa_value *category = error_category(NULL);
    if (contains(fx_value(excluded), category) || is_null(category))
        complain(excluded, "the category is %s", json_of(category));
}

static const oa_value *no_node_ran(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(run_calls()) == 0);
}

static const oa_value *nothing_was_invoked(const fx *expected) {
    (void)expected;
    return boolean(run_count() == 0);
}

REGISTER(assertion, NULL, {"final_state", final_state, MATCH_EXACT},
         {"expected_final_state", final_state, MATCH_EXACT},
         {"final_state_at_error", final_state, MATCH_EXACT},
         {"recoverable_state", recoverable_state, MATCH_EXACT},
         {"execution_order", execution_order}, {"outcome", outcome},
         {"no_propagated_error", no_error}, {"expected_error", .check = check_error},
         {"first_run_expected_error", .check = check_error}, {"error", .check = check_error},
         {"expected_compile_error", compile_error},
         {"expected_chain_ambiguity_error", error_category},
         {"expected_compile_warning", .check = check_warnings});

REGISTER(invariant, NULL, {"error_category_not", .check = check_other_category},
         {"node_never_invoked", no_node_ran}, {"no_invoke_attempted", nothing_was_invoked},
         {"wrapped_node_does_not_execute_after_middleware_suspend_attempt", no_node_ran});
