/* Takes a node's request to pause (suspension §3), on the node's own thread. The request unwinds
 * its task as an error, and the journal saves it. */
#include "graph/run/task.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "schema/schema.h"

#include <math.h>

static oa_status check_context(oa_step *step, oa_error **err) {
    const char *category = "suspension_in_unsupported_context";
    if (!step || !step->dispatch)
        return oa__fail_as(err, category, NULL, "only a node of a running graph can suspend");
    if (!step->in_node)
        return oa__fail_as(err, category, NULL, "middleware cannot suspend");
    oa__invocation *invocation = step->dispatch->frame->invocation;
    bool collecting = step->dispatch->task->collecting;
    OA_AUTO(oa_error) error = NULL;
    oa_status status = OA_OK;
    if (collecting && !invocation->keeps_tree)
        status = oa__fail_as(&error, category, NULL,
                             "a node cannot suspend under the error policy \"collect\"");
    else if (!invocation->journal)
        status = oa__fail_as(&error, "suspension_persistence_failed", NULL,
                             "the run cannot pause, because it has no store to be saved in");
    /* Collecting such an error would let the run go on past the point where it meant to wait. */
    if (collecting)
        status = oa__invocation_fail(invocation, status, &error);
    return status ? oa__fail_again(err, error) : OA_OK;
}

static oa_status add_expiry(const oa_suspend_options *options, oa_value **request, oa_error **err) {
    if (!isfinite(options->expires_s) || options->expires_s < 0)
        return oa_fail(err, OA_ERR_INVALID, "expires_s must be a number of seconds from 0 up");
    if (options->expires_s == 0)
        return OA_OK;
    if (options->expired_signal && oa_value_kind(options->expired_signal) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the signal of an expired wait must be a map");
    double now_ms = (double)oa__wall_clock_ns() / (double)OA__NS_PER_MS;
    oa__map_put(request, "expires_at",
                oa_value_new_float(ceil(now_ms) / 1000 + options->expires_s));
    oa__map_put_ref(request, "expired_signal", options->expired_signal);
    return oa__made(*request, err);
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
    OA_TRY(add_expiry(&known, &request, err));
    oa__value_assign(&step->dispatch->task->suspension, request);
    return oa__task_suspended(step->dispatch->task, err);
}

const oa_value *oa_step_signal(const oa_step *step) {
    return step && step->dispatch ? step->dispatch->signal : NULL;
}

oa_status oa__task_suspended(const oa__task *task, oa_error **err) {
    return oa_fail(err, OA_ERR_SUSPENDED, "the run waits for the signal \"%s\"",
                   oa_value_string(oa_value_get(task->suspension, "signal_id")));
}

bool oa__task_suspends_after(const oa__task *task) {
    return oa_value_bool(oa_value_get(task->suspension, "mark_node_completed"));
}

bool oa__task_add_descriptor(const oa__task *task, oa_value **fields) {
    if (!task->suspension)
        return false;
    oa_value *descriptor =
        oa_value_pack("{s:v, s:v}", "signal_id", oa_value_get(task->suspension, "signal_id"),
                      "metadata", oa_value_get(task->suspension, "metadata"));
    return oa_value_set_take(fields, "descriptor", &descriptor, NULL) == OA_OK;
}
