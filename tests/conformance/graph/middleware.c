/* The middleware that fixtures name by `type`, apart from failure isolation. */
#include "parts.h"

#include <stdatomic.h>

static void free_middleware(void *middleware) {
    oa_middleware_free(middleware);
}

const oa_middleware *keep_middleware(oa_middleware *middleware) {
    defer(free_middleware, middleware);
    return middleware;
}

const oa_middleware *make_middleware(const fx *spec) {
    const char *type = fx_string(fx_get(spec, "type"));
    const middleware_type *found = type ? FIND(middleware_type, type) : NULL;
    if (!found)
        give_up(spec, "no middleware has this type");
    return keep_middleware(found->make(spec));
}

static void add_list(oa_builder *builder, const char *node, const fx *list) {
    FX_EACH (item, list)
        oa_builder_add_middleware(builder, node, make_middleware(item));
}

void add_graph_middleware(oa_builder *builder, const fx *middleware) {
    add_list(builder, NULL, fx_get(middleware, "per_graph"));
    FX_EACH (list, fx_get(middleware, "per_node"))
        add_list(builder, fx_key(list), list);
}

REGISTER(node_directive, NULL, {"middleware", .wrap = add_list});

/* Recorders, and middleware that stands in for the node. */

static const oa_value *writes_of(const oa_step *step) {
    const oa_value *writes = PACK("{}");
    EACH (value, oa_step_state(step)) {
        const char *field = oa_value_string(oa_value_key_at(oa_step_state(step), value_index));
        if (oa_step_written(step, field))
            put(&writes, field, oa_step_written(step, field));
    }
    return writes;
}

static oa_status surround_trace(oa_step *step, const oa_value *recorder, oa_error **err) {
    const oa_value *before = oa_value_get(recorder, "pre");
    if (!before)
        return OA_OK;
    const oa_value *trace = PACK("[v]", before);
    EACH (item, oa_step_written(step, "trace"))
        push(&trace, item);
    push(&trace, oa_value_get(recorder, "post"));
    oa_step_discard(step, "trace");
    return oa_step_write(step, "trace", trace, err);
}

static oa_status record_trace(oa_step *step, oa_error **err) {
    const oa_value *recorder = oa_step_data(step);
    oa_status status = oa_step_next(step, NULL, err);
    record(of_run("traces"),
           PACK("{s:v, s:v, s:b, s:b, s:v}", "name", oa_value_get(recorder, "name"), "state_in",
                oa_step_state(step), "pre_seen", true, "post_seen", status == OA_OK,
                "partial_update_returned", writes_of(step)));
    return status ? status : surround_trace(step, recorder, err);
}

static oa_middleware *make_recorder(const fx *spec) {
    const oa_value *recorder =
        PACK("{s:v, s:v?, s:v?}", "name", fx_value(fx_get(spec, "name")), "pre",
             fx_value(fx_get(spec, "pre_marker")), "post", fx_value(fx_get(spec, "post_marker")));
    return oa_middleware_new(record_trace, (void *)recorder, NULL);
}

static void check_traces(const fx *expected) {
    static const match_rule rules[] = {
        {"state_in", MATCH_EXACT}, {"partial_update_returned", MATCH_EXACT}, {0}};
    FX_EACH (list, expected)
        expect_with(list, where(recorded(of_run("traces")), "name", string(fx_key(list))), 0,
                    rules);
}

static oa_status short_circuit(oa_step *step, oa_error **err) {
    return oa_step_write_all(step, oa_step_data(step), err);
}

static oa_middleware *make_short_circuit(const fx *spec) {
    return oa_middleware_new(short_circuit, (void *)fx_value(fx_get(spec, "partial_update")), NULL);
}

static oa_status recover(oa_step *step, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    return oa_step_next(step, NULL, &failure) ? short_circuit(step, err) : OA_OK;
}

static oa_middleware *make_recovery(const fx *spec) {
    return oa_middleware_new(recover, (void *)fx_value(fx_get(spec, "partial_update")), NULL);
}

/* Retry. */

typedef struct retry_policy {
    uint64_t backoff_ms;
    const oa_value *categories;
} retry_policy;

static uint64_t fixed_backoff(const oa_step *step) {
    const retry_policy *policy = oa_step_data(step);
    return policy->backoff_ms;
}

static bool has_listed_category(const oa_step *step, const oa_error *error) {
    const retry_policy *policy = oa_step_data(step);
    return contains(policy->categories, string(oa_error_derived_category(error)));
}

static bool state_allows_retry(const oa_step *step, const oa_error *error) {
    (void)error;
    return oa_value_int(oa_step_get(step, "max_retries_remaining")) > 0;
}

const oa_retry_options *make_retry(const fx *spec) {
    const fx *backoff = fx_get(spec, "backoff");
    const fx *classifier = fx_get(spec, "classifier");
    retry_policy *policy = scratch(sizeof *policy);
    fx_choice(fx_get(backoff, "type"), "deterministic");
    policy->backoff_ms = (uint64_t)(fx_float(fx_get(backoff, "seconds")) * 1000);
    policy->categories = fx_value(fx_get(classifier, "transient_categories"));
    oa_retry_options *options = scratch(sizeof *options);
    *options = (oa_retry_options){.max_attempts = (uint64_t)fx_int(fx_get(spec, "max_attempts")),
                                  .classifier = policy->categories ? has_listed_category : NULL,
                                  .backoff_ms = fixed_backoff,
                                  .data = policy};
    if (fx_is(fx_get(classifier, "type"), "state_aware_max_retries_remaining"))
        options->classifier = state_allows_retry;
    return options;
}

static oa_middleware *make_retry_middleware(const fx *spec) {
    return oa_middleware_new_retry(make_retry(spec));
}

/* Timing. */

static double stub_clock_ms(const oa_step *step) {
    static atomic_int readings;
    (void)step;
    const fx *stub = fx_get(fx_case(), "clock_stub");
    fx_choice(fx_get(stub, "type"), "deterministic_monotonic");
    return readings++ * fx_float(fx_get(stub, "advance_ms_per_call"));
}

static oa_status record_timing(oa_step *step, double duration_ms, const oa_error *error,
                               oa_error **err) {
    (void)err;
    record(of_run("timing_records"),
           PACK("{s:s, s:f, s:s, s:s}", "node_name", oa_step_node_name(step), "duration_ms",
                duration_ms, "outcome", error ? "exception" : "success", "exception_category",
                oa_error_category(error)));
    return OA_OK;
}

static oa_middleware *make_timing(const fx *spec) {
    /* The library finds the node's name itself, so the fixture's only has to agree with it. */
    fx_is(fx_get(spec, "node_name"), fx_key(fx_parent(spec)));
    fx_choice(fx_get(fx_get(spec, "on_complete"), "capture_to"), "timing_records");
    return oa_middleware_new_timing(
        &(oa_timing_options){.on_complete = record_timing,
                             .clock_ms = fx_get(fx_case(), "clock_stub") ? stub_clock_ms : NULL});
}

static const oa_value *timing_records(const fx *expected) {
    return recorded(of_run(fx_key(expected)));
}

REGISTER(middleware_type, NULL, {"trace_recorder", make_recorder},
         {"short_circuit", make_short_circuit}, {"error_recovery", make_recovery},
         {"retry", make_retry_middleware}, {"timing", make_timing});

REGISTER(assertion, NULL, {"trace_records", .check = check_traces},
         {"timing_records", timing_records, MATCH_EXACT});
