/* The nodes that fail on cue (conformance-adapter §5.1). */
#include "parts.h"

/* How often this node has been called in this run with this state, which tells instances apart. */
static int64_t earlier_calls(const oa_step *step, const fx *argument) {
    const char *name = text_of("%s %s", fx_path(argument), json_of(oa_step_state(step)));
    return (int64_t)record(of_run(name), NULL);
}

static oa_status fail_as(const char *category, const char *message, oa_error **err) {
    return oa_fail_with(err, OA_ERR_FAILED, &(oa_error_options){.category = category}, "%s",
                        message);
}

/* The three names for what a mock writes when it succeeds mean the same. */
static const oa_value *success_of(const fx *argument) {
    static const char *const names[] = {"success_update", "on_success", "success_compute"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (fx_get(argument, names[i]))
            return fx_value(fx_get(argument, names[i]));
    return NULL;
}

static oa_status conclude(oa_step *step, const fx *argument, bool fails,
                          const char *default_category, oa_error **err) {
    const oa_value *success = success_of(argument);
    const char *category = fx_string(fx_get(argument, "category"));
    if (fails)
        return fail_as(category ? category : default_category, "a flaky node failed", err);
    return write_computed(step, success, err);
}

static oa_status raises(oa_step *step, const fx *argument, oa_error **err) {
    (void)step;
    const char *category = fx_string(fx_get(fx_parent(argument), "error_category"));
    return category ? fail_as(category, fx_string(argument), err) : raise_mock(argument, err);
}

static oa_status follow_sequence(oa_step *step, const fx *argument, oa_error **err) {
    const fx *sequence = fx_get(argument, "failure_sequence");
    const fx *entry = fx_at(sequence, (size_t)earlier_calls(step, argument));
    const oa_value *success = success_of(argument);
    fx_value(sequence);
    return fx_kind(entry) == OA_KIND_NULL ? oa_step_write_all(step, success, err)
                                          : raise_mock(entry, err);
}

static oa_status flaky(oa_step *step, const fx *argument, oa_error **err) {
    if (fx_get(argument, "failure_sequence"))
        return follow_sequence(step, argument, err);
    bool first_run =
        fx_bool(fx_get(argument, "fail_first_invocation_only")) && !last_run()->resumed;
    bool early = earlier_calls(step, argument) < fx_int(fx_get(argument, "fail_count"));
    return conclude(step, argument, first_run || early, NULL, err);
}

static oa_status flaky_by_index(oa_step *step, const fx *argument, oa_error **err) {
    const fx *index = fx_get(argument, "fail_when_idx");
    if (index)
        return conclude(step, argument, fx_int(index) == instance_index(step), NULL, err);
    bool early = earlier_calls(step, argument) < fx_int(fx_get(argument, "fail_count_per_idx"));
    return conclude(step, argument, early, "provider_unavailable", err);
}

static oa_status flaky_per_index(oa_step *step, const fx *argument, oa_error **err) {
    const oa_value *index = integer(instance_index(step));
    bool always = contains(fx_value(fx_get(argument, "always_fail_indices")), index);
    bool at_first = contains(fx_value(fx_get(argument, "fail_first_run_indices")), index);
    return conclude(step, argument, always || (at_first && !last_run()->resumed), NULL, err);
}

static oa_status flaky_instance_only(oa_step *step, const fx *argument, oa_error **err) {
    int64_t failures = fx_int(fx_get(argument, "fail_count_per_instance"));
    return conclude(step, argument, earlier_calls(step, argument) < failures, NULL, err);
}

static oa_status flaky_resume_aware(oa_step *step, const fx *argument, oa_error **err) {
    int64_t first = fx_int(fx_get(argument, "fail_first_invocation_count"));
    int64_t resumed = fx_int(fx_get(argument, "fail_resumed_invocation_count"));
    bool early = earlier_calls(step, argument) < (last_run()->resumed ? resumed : first);
    return conclude(step, argument, early, NULL, err);
}

REGISTER(node_directive, NULL, {"raises", raises}, {"error_category"}, {"flaky", flaky},
         {"flaky_by_index", flaky_by_index}, {"flaky_per_index", flaky_per_index},
         {"flaky_instance_only", flaky_instance_only}, {"flaky_resume_aware", flaky_resume_aware});
