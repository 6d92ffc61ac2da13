/* The observability driver, and the directives about caller metadata (§3.4). */
#include "telemetry.h"

static void run_observability(const fx *spec) {
    const fx *sequence = fx_get(spec, "sequential_invocations");
    /* An informative case is held to the same standard as any other. */
    fx_bool(fx_get(spec, "informative"));
    if (fx_is(fx_get(fx_get(spec, "direct_call"), "operation"), "get_invocation_metadata")) {
        check_assertions(fx_get(spec, "expected"));
    } else if (!sequence) {
        run_graph_case(spec);
    } else if (compile_case(spec)) {
        expect(fx_get(sequence, "observer_persists_across"), boolean(true));
        FX_EACH (invocation, fx_get(sequence, "invocations"))
            invoke_case(invocation);
        check_run(spec);
    }
}

REGISTER(driver, NULL, {"observability", run_observability});

static oa_status augment(oa_step *step, const fx *entries, oa_error **err) {
    oa_status status = oa_step_add_metadata(step, fx_value(entries), err);
    if (status == OA_ERR_INVALID)
        record("refused_augmentations", oa_step_metadata(step));
    return status;
}

static oa_status augment_on_completion(const oa_event *event, void *data, oa_error **err) {
    const fx *spec = data;
    bool chosen = oa_event_get_kind(event) == OA_EVENT_NODE_COMPLETED &&
                  fx_is(fx_get(spec, "node"), oa_event_node_name(event));
    const fx *index = fx_get(spec, "fan_out_index");
    if (!chosen || (index && fx_int(index) != oa_event_fan_out_index(event)))
        return OA_OK;
    return oa_event_add_metadata(event, fx_value(fx_get(spec, "entries")), err);
}

static void attach_augmenter(oa_graph *graph, const fx *spec) {
    OA_AUTO(oa_observer) observer = NULL;
    MUST(oa_observer_new(augment_on_completion, &(oa_observer_options){.data = (void *)spec},
                         &observer, WHY));
    MUST(oa_graph_add_observer(graph, observer, WHY));
}

REGISTER(case_directive, "observability", {"observer_augments", .attach = attach_augmenter});

static oa_status augment_child(oa_step *step, oa_error **err) {
    return augment(step, oa_step_data(step), err);
}

/* The repairs of these cases give the item the field `item`. */
static oa_status augment_from_item(oa_step *step, oa_error **err) {
    const oa_value *entries = NULL;
    FX_EACH (entry, oa_step_data(step))
        put(&entries, fx_key(entry), oa_value_get(oa_step_get(step, "item"), fx_string(entry)));
    return oa_step_add_metadata(step, entries, err);
}

/* Through the thread's step, as code that was not handed one would. */
static oa_status capture(oa_step *step, const fx *field, oa_error **err) {
    return oa_step_write(step, fx_string(field), oa_step_metadata(oa_step_current()), err);
}

static oa_status behave_by_attempt(oa_step *step, const fx *attempts, oa_error **err) {
    FX_EACH (attempt, attempts)
        if (fx_int(fx_get(attempt, "attempt")) == oa_step_attempt_index(step))
            return run_directives(step, attempt, err);
    give_up(attempts, "has no such attempt");
}

static oa_status succeed(oa_step *step, const fx *argument, oa_error **err) {
    (void)step;
    return fx_bool(argument) ? OA_OK
                             : oa_fail(err, OA_ERR_FAILED, "the attempt was not to succeed");
}

/* A subgraph node has no body, so middleware logs for it. */
static oa_status log_then_continue(oa_step *step, oa_error **err) {
    OA_TRY(FIND(node_directive, "emits_log")->run(step, oa_step_data(step), err));
    return oa_step_next(step, NULL, err);
}

static void wrap_with_log(oa_builder *builder, const char *node, const fx *log) {
    oa_builder_add_middleware(
        builder, node, keep_middleware(oa_middleware_new(log_then_continue, (void *)log, NULL)));
}

static oa_status call_tool(oa_step *step, const fx *spec, oa_error **err) {
    const fx *mock = fx_get(spec, "mock_tool");
    const char *field = fx_string(fx_get(spec, "stores_result_in"));
    const oa_value *result = fx_value(fx_get(mock, "returns"));
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, fx_string(fx_get(spec, "tool_name")),
                                                    fx_string(fx_get(spec, "tool_call_id")),
                                                    fx_value(fx_get(spec, "arguments")));
    oa_status status = fx_get(mock, "raises") ? raise_mock(fx_get(mock, "raises"), err) : OA_OK;
    oa_tool_call_end(call, result, status ? *err : NULL);
    return status || !field ? status : oa_step_write(step, field, result, err);
}

// clang-format off
REGISTER(node_directive, "observability",
    {"augment_metadata", augment},
    {"capture_invocation_metadata_into", capture},
    {"per_attempt_behavior", behave_by_attempt},
    {"attempt"},
    {"succeeds", succeed},
    {"emits_log_from_wrapper", .wrap = wrap_with_log},
    {"calls_tool", call_tool});

REGISTER(child_directive, "observability",
    {"augment_metadata", augment_child},
    {"augment_metadata_from_field", augment_from_item},
    {"augment_metadata_from_outer_item", augment_from_item});
// clang-format on

static const oa_value *refused_at_invoke(const fx *expected) {
    (void)expected;
    return boolean(oa_error_status(take_error()) == OA_ERR_INVALID && !last_run()->outcome);
}

static const oa_value *refused_at_call_site(const fx *expected) {
    (void)expected;
    const oa_value *given = fx_peek(fx_get(fx_case(), "caller_metadata"));
    return boolean(take_error() &&
                   oa_value_equal(recorded("refused_augmentations"), PACK("[v]", given)));
}

/* Every value is immutable, and the call cannot fail. */
static const oa_value *direct_call_result(const fx *expected) {
    (void)expected;
    const oa_value *metadata = oa_step_metadata(oa_step_current());
    return PACK("{s:v, s:s, s:n}", "value", metadata, "type",
                oa_value_kind(metadata) == OA_KIND_MAP ? "immutable_mapping" : NULL, "exception");
}

static const oa_value *response_usage(const fx *expected) {
    (void)expected;
    return oa_value_get(last_of(recorded("llm_responses")), "usage");
}

// clang-format off
REGISTER(assertion, "observability",
    {"invoke_rejects_at_api_boundary", refused_at_invoke},
    {"augment_rejects_at_call_site", refused_at_call_site},
    {"direct_call_result", direct_call_result, MATCH_EXACT},
    {"response_usage", response_usage});
// clang-format on
