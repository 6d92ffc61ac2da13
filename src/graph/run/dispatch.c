/* Runs a chain of middleware around a node, an instance or a branch (pipeline-utilities §2 to §5).
 * frame.c and parallel.c call it. It does not trust middleware to pass on a cancellation, a
 * suspension or a fatal error, and latches them. */
#include "graph/run/attempt.h"

#include "base/error.h"
#include "graph/run/task.h"

static _Thread_local oa_step *current;

oa_step *oa_step_current(void) {
    return current;
}

oa_status oa__invocation_fail(oa__invocation *invocation, oa_status status, oa_error **err) {
    if (status == OA_OK)
        return OA_OK;
    oa_error *none = NULL;
    oa_error *error = oa_error_ref(*err);
    if (!atomic_compare_exchange_strong(&invocation->fatal, &none, error))
        oa_error_free(error);
    return status;
}

/* Decides whether what a layer returned stands, or the dispatch halts whatever its layers do. */
static oa_status latch(oa__dispatch *dispatch, oa_status status, oa_error **err) {
    if (!dispatch->halt) {
        const oa_error *fatal = dispatch->frame->invocation->fatal;
        if (fatal)
            dispatch->halt = oa_error_ref(fatal);
        else if (dispatch->task->suspension)
            oa__task_suspended(dispatch->task, &dispatch->halt);
        else if (status == OA_OK || oa_cancel_check(dispatch->cancel, &dispatch->halt) == OA_OK)
            return status;
    }
    return oa__fail_again(err, dispatch->halt);
}

static oa_status run_body(oa_step *step, oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    dispatch->last_attempt = step->attempt;
    oa_status status = latch(dispatch, dispatch->body(step, err), err);
    if (status && dispatch->open.scope) {
        /* Middleware sees the failure itself, and observers the one that the node would report. */
        OA_AUTO(oa_error) reported = oa_error_ref(*err);
        oa__dispatch_carry(dispatch, step->state, &reported);
        oa__attempt_end(dispatch, NULL, reported);
    }
    return status;
}

static oa_status run_middleware(oa_step *step, oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    const oa_middleware *middleware = dispatch->chain->items[step->layer];
    if (!middleware->built_in)
        oa__task_start_next_sibling(dispatch->task);
    step->data = middleware->data;
    oa_status status = latch(dispatch, oa__error_settle(err, middleware->function(step, err)), err);
    /* The invocation did not go on, so the spans above keep what the failed attempt added. */
    if (status)
        oa__metadata_restore(&dispatch->task->metadata, &step->discarded);
    oa__metadata_clear(&step->discarded);
    return status;
}

static oa_status run_layer(oa_step *step, oa__writes *out, oa_error **err) {
    OA__USING_FILES(&step->dispatch->frame->invocation->files, step->cancel);
    oa_step *outer = current;
    current = step;
    oa_status status = step->layer < step->dispatch->chain->count ? run_middleware(step, err)
                                                                  : run_body(step, err);
    current = outer;
    if (status)
        oa__writes_clear(&step->writes);
    *out = step->writes;
    return status;
}

oa_status oa__dispatch_run(oa__dispatch *dispatch, const oa_value *state, uint32_t attempt,
                           oa__writes *out, oa_error **err) {
    dispatch->number = -1;
    dispatch->last_attempt = attempt;
    oa_step step = {
        .dispatch = dispatch, .state = state, .cancel = dispatch->cancel, .attempt = attempt};
    return run_layer(&step, out, err);
}

void oa__dispatch_clear(oa__dispatch *dispatch) {
    if (dispatch->halt)
        oa_error_free(dispatch->halt);
    if (dispatch->finished)
        oa_error_free(dispatch->finished);
    if (dispatch->paused_state)
        oa_value_free(dispatch->paused_state);
    if (dispatch->vendor_calls)
        oa_value_free(dispatch->vendor_calls);
}

oa_status oa__step_next(oa_step *step, const oa_value *state, const oa_cancel *cancel,
                        uint32_t attempt, oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    if (!dispatch || step->layer >= dispatch->chain->count)
        return oa_fail(err, OA_ERR_INVALID, "only middleware can call oa_step_next()");
    /* `state` may be borrowed from the writes that are about to go. */
    OA_AUTO(oa_value) inner_state = oa_value_ref(state ? state : step->state);
    OA_AUTO(oa_error) error = NULL;
    oa__writes_clear(&step->writes);
    oa__metadata_clear(&step->discarded);
    if (latch(dispatch, oa_cancel_check(cancel, &error), &error))
        return oa__fail_again(err, error);

    step->calls++;
    oa__metadata before = oa__metadata_copy(&dispatch->task->metadata);
    oa_step inner = {.dispatch = dispatch,
                     .layer = step->layer + 1,
                     .state = inner_state,
                     .cancel = cancel,
                     .attempt = attempt};
    if (run_layer(&inner, &step->writes, &error) == OA_OK) {
        oa__metadata_clear(&before);
        return OA_OK;
    }
    step->discarded = dispatch->task->metadata;
    dispatch->task->metadata = before;
    return oa__fail_again(err, error);
}

oa_status oa_step_next(oa_step *step, const oa_value *state, oa_error **err) {
    return oa__step_next(step, state, step->cancel, step->calls ? step->calls : step->attempt, err);
}

bool oa__step_may_recover(const oa_step *step, oa_status status) {
    return status != OA_ERR_NOMEM && !step->dispatch->halt &&
           oa_cancel_check(step->cancel, NULL) == OA_OK;
}

oa_status oa__run_function(oa_step *step, oa_error **err) {
    const oa__child_def *branch = step->dispatch->child_def;
    const oa__node *node = step->dispatch->frame->node;
    OA_TRY(oa__attempt_begin(step, OA_SCOPE_NODE, NULL, err));
    step->in_node = true;
    step->data = branch ? branch->data : node->data;
    return oa__error_settle(err, (branch ? branch->call : node->function)(step, err));
}
