/* Tells observers when a node's attempt begins and ends, and wraps the error that leaves a node.
 * The bodies of nodes and the frame call it, on the task's own thread. */
#include "graph/run/attempt.h"

#include "base/error.h"
#include "base/thread.h"
#include "graph/events/call.h"
#include "graph/run/task.h"

static int64_t take_number(oa__dispatch *dispatch) {
    if (dispatch->number < 0)
        dispatch->number = atomic_fetch_add_explicit(&dispatch->frame->invocation->next_step, 1,
                                                     memory_order_relaxed);
    return dispatch->number;
}

void oa__step_take_number(const oa_step *step) {
    take_number(step->dispatch);
}

static void announce(oa__dispatch *dispatch, oa_event event) {
    oa__queue *queue = dispatch->frame->invocation->queue;
    event.scope->step = take_number(dispatch);
    event.kind = OA_EVENT_SCOPE_OPENED;
    if (!event.scope->silent)
        oa__queue_push(queue, event);
    event.kind = OA_EVENT_NODE_STARTED;
    oa__queue_push(queue, event);
}

static oa_status open_attempt(oa_step *step, oa_scope_kind kind, const oa_value *fields,
                              oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    /* Middleware called again after a success, so the first attempt's writes were never merged. */
    oa__attempt_end(dispatch, dispatch->open.pre_state, NULL);
    OA_TRY(oa__task_take_pending_metadata(dispatch->task, dispatch->scope, err));
    oa_scope *scope = dispatch->child_def
                          ? oa__scope_new_silent(dispatch->scope, dispatch->node_name)
                          : oa__scope_new(dispatch->scope, kind, dispatch->node_name);
    OA_TRY(oa__made(scope, err));
    scope->attempt = step->attempt;
    dispatch->open = (oa__attempt){scope, oa_value_ref(step->state), oa_value_ref(fields)};
    oa_event event = {.scope = scope,
                      .metadata = dispatch->task->metadata.live,
                      .fields = fields,
                      .pre_state = step->state};
    if (dispatch->task->parent) {
        OA__LOCKED(&dispatch->frame->invocation->lock);
        announce(dispatch, event);
    } else {
        announce(dispatch, event);
    }
    return OA_OK;
}

oa_status oa__attempt_begin(oa_step *step, oa_scope_kind kind, const oa_value *fields,
                            oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    if (dispatch->frame->invocation->queue)
        OA_TRY(open_attempt(step, kind, fields, err));
    else
        take_number(dispatch);
    oa__task_start_next_sibling(dispatch->task);
    return OA_OK;
}

void oa__attempt_end(oa__dispatch *dispatch, const oa_value *post_state, const oa_error *error) {
    if (!dispatch->open.scope)
        return;
    OA_AUTO(oa_scope) scope = OA_MOVE(dispatch->open.scope);
    OA_AUTO(oa_value) pre_state = OA_MOVE(dispatch->open.pre_state);
    OA_AUTO(oa_value) fields = OA_MOVE(dispatch->open.fields);
    bool suspended = oa__task_add_descriptor(dispatch->task, &fields);
    oa_event event = {.kind = suspended ? OA_EVENT_NODE_SUSPENDED : OA_EVENT_NODE_COMPLETED,
                      .scope = scope,
                      .metadata = dispatch->task->metadata.live,
                      .fields = fields,
                      .pre_state = pre_state,
                      .post_state = error ? NULL : post_state,
                      .error = suspended ? NULL : error};
    oa__queue *queue = dispatch->frame->invocation->queue;
    oa__queue_push(queue, event);
    event.kind = OA_EVENT_SCOPE_CLOSED;
    if (!scope->silent)
        oa__queue_push(queue, event);
}

oa_scope *oa__step_scope(const oa_step *step) {
    const oa__dispatch *dispatch = step ? step->dispatch : NULL;
    if (!dispatch || !dispatch->frame->invocation->queue)
        return NULL;
    if (step->in_node)
        return oa__scope_ref(dispatch->open.scope);
    oa_scope *scope = oa__scope_new_silent(dispatch->scope, dispatch->node_name);
    if (scope) {
        scope->attempt = step->calls ? dispatch->last_attempt : step->attempt;
        scope->step =
            dispatch->number < 0 ? dispatch->frame->invocation->next_step : dispatch->number;
    }
    return scope;
}

void oa__step_await_reader(const oa_step *step) {
    oa__inbox *inbox = oa__queue_inbox(step->dispatch->frame->invocation->queue);
    if (inbox)
        (void)!oa__inbox_await_room(inbox, step->cancel, NULL);
}

void oa__step_emit(const oa_step *step, oa_event event) {
    OA_AUTO(oa_scope) scope = oa__step_scope(step);
    if (!scope)
        return;
    event.scope = scope;
    event.metadata = step->dispatch->task->metadata.live;
    oa__queue_push(step->dispatch->frame->invocation->queue, event);
}

oa_status oa__node_failed(const char *carrier, const oa_value *node, const oa_value *state,
                          const oa_value *more, oa_error **err) {
    OA_AUTO(oa_error) fault = OA_MOVE(*err);
    oa_status status = oa_error_status(fault);
    OA_AUTO(oa_value) facts = oa_value_pack("{s:v, s:v}", "node", node, "recoverable_state", state);
    if (!facts || oa_value_extend(&facts, carrier ? more : oa_error_fields(fault), NULL))
        return oa__fail_again(err, fault);
    oa_error_options options = {.category = carrier, .fields = facts, .cause = fault};
    if (!carrier) {
        options.category = oa_error_category(fault);
        options.cause = oa_error_cause(fault);
    } else if (more && oa_error_is_transient(fault)) {
        options.transient = OA_ON; /* a failed branch inherits it (pipeline-utilities §11.9) */
    }
    return oa_fail_with(err, status, &options, "node \"%s\" failed: %s", oa_value_string(node),
                        oa_error_summary(fault));
}

oa_status oa__dispatch_carry(const oa__dispatch *dispatch, const oa_value *state, oa_error **err) {
    if (*err == dispatch->halt || *err == dispatch->finished)
        return oa_error_status(*err);
    return oa__node_failed("node_exception", dispatch->node_name, state, NULL, err);
}
