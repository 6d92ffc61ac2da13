/* A node asks to pause (suspension §3). The request unwinds its lane, and invoke.c saves it. */
#include "graph/run/lane.h"

#include "base/error.h"
#include "base/options.h"
#include "schema/schema.h"

static oa_status check_context(oa_step *step, oa_error **err) {
    const char *category = "suspension_in_unsupported_context";
    if (!step || !step->dispatch)
        return oa__fail_as(err, category, NULL, "only a node of a running graph can suspend");
    if (!step->in_node)
        return oa__fail_as(err, category, NULL, "middleware cannot suspend");
    oa__run *run = step->dispatch->frame->run;
    if (step->dispatch->lane->collecting) {
        /* Collecting this error would let the run go on past the point where it meant to wait. */
        OA_AUTO(oa_error) error = NULL;
        oa__run_fail(run,
                     oa__fail_as(&error, category, NULL,
                                 "a node cannot suspend under the error policy \"collect\""),
                     &error);
        return oa__fail_again(err, error);
    }
    if (!run->journal)
        return oa__fail_as(err, "suspension_persistence_failed", NULL,
                           "the run cannot pause, because it has no store to be saved in");
    return OA_OK;
}

static oa_status check_schema(const oa_value *document, oa_error **err) {
    OA_AUTO(oa__schema) schema = NULL;
    oa_status status = document ? oa__schema_compile(document, &schema, err) : OA_OK;
    return status ? oa_error_wrap(err, status, "the signal's schema") : OA_OK;
}

oa_status oa_step_suspend_sized(oa_step *step, const char *signal_id,
                                const oa_suspend_options *options, size_t size, oa_error **err) {
    oa_suspend_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(check_context(step, err));
    if (!signal_id || !*signal_id)
        return oa_fail(err, OA_ERR_INVALID, "a suspension needs a signal id");
    OA_TRY(check_schema(known.schema, err));
    OA_AUTO(oa_value) request = oa_value_pack(
        "{s:s, s:v, s:v?, s:b, s:b}", "signal_id", signal_id, "metadata", known.metadata, "schema",
        known.schema, "merge_signal", oa__switch_is_on(known.merge_signal, true),
        "mark_node_completed", oa__switch_is_on(known.mark_node_completed, true));
    OA_TRY(oa__made(request, err));
    oa__value_assign(&step->dispatch->lane->suspension, request);
    return oa__lane_suspended(step->dispatch->lane, err);
}

const oa_value *oa_step_signal(const oa_step *step) {
    return step && step->dispatch ? step->dispatch->signal : NULL;
}

oa_status oa__lane_suspended(const oa__lane *lane, oa_error **err) {
    return oa_fail(err, OA_ERR_SUSPENDED, "the run waits for the signal \"%s\"",
                   oa_value_string(oa_value_get(lane->suspension, "signal_id")));
}

bool oa__lane_suspends_after(const oa__lane *lane) {
    return oa_value_bool(oa_value_get(lane->suspension, "mark_node_completed"));
}

bool oa__lane_add_descriptor(const oa__lane *lane, oa_value **fields) {
    if (!lane->suspension)
        return false;
    oa_value *descriptor =
        oa_value_pack("{s:v, s:v}", "signal_id", oa_value_get(lane->suspension, "signal_id"),
                      "metadata", oa_value_get(lane->suspension, "metadata"));
    return oa_value_set_take(fields, "descriptor", &descriptor, NULL) == OA_OK;
}
