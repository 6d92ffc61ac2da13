/* The scope and events of one model or tool call, and the invocation's usage totals. Providers call
 * it through call.h. A call may outlive its step, and nothing here can fail an invocation. */
#include "graph/events/call.h"

#include "base/error.h"
#include "base/thread.h"
#include "graph/run/attempt.h"

/* It holds all that it needs, since it may end after its step and its invocation has. */
struct oa__call {
    oa__queue *queue;
    oa_scope *scope;
    oa_value *metadata;
    bool closed;
};

oa__call *oa__call_open(oa_step *step, oa_scope_kind kind, const char *name) {
    return oa__call_open_with(step, kind, name, NULL);
}

oa__call *oa__call_open_with(oa_step *step, oa_scope_kind kind, const char *name,
                             const oa_value *fields) {
    OA_AUTO(oa_scope) parent = oa__step_scope(step);
    if (parent)
        oa__step_await_reader(step);
    OA_AUTO(oa_scope) scope = parent ? oa__scope_new(parent, kind, NULL) : NULL;
    oa__call *call = scope ? oa__alloc(sizeof *call) : NULL;
    if (!call) {
        if (parent)
            parent->identity->incomplete = true;
        return NULL;
    }
    scope->name = name ? oa_value_new_string(name) : NULL;
    *call = (oa__call){.queue = oa__queue_ref(step->dispatch->frame->invocation->queue),
                       .scope = OA_MOVE(scope),
                       .metadata = oa_value_ref(oa_step_metadata(step))};
    oa__call_emit(call, OA_EVENT_SCOPE_OPENED, fields, NULL);
    return call;
}

void oa__call_emit(oa__call *call, oa_event_kind kind, const oa_value *fields,
                   const oa_error *error) {
    if (!call)
        return;
    oa__queue_push(call->queue, (oa_event){.kind = kind,
                                           .scope = call->scope,
                                           .metadata = call->metadata,
                                           .fields = fields,
                                           .error = error});
}

void oa__call_close(oa__call *call, const oa_value *fields, const oa_error *error) {
    if (!call || call->closed)
        return;
    call->closed = true;
    /* A tool may have added metadata while its span was open. */
    const oa_step *step = oa_step_current();
    if (step && step->in_node && step->dispatch->open.scope == call->scope->parent)
        oa__value_assign(&call->metadata, oa_step_metadata(step));
    oa__call_emit(call, OA_EVENT_SCOPE_CLOSED, fields, error);
}

bool oa__call_wants(const oa__call *call, oa_event_kind kind) {
    return call && oa__queue_wants(call->queue, kind);
}

void oa__call_free(oa__call *call) {
    if (!call)
        return;
    OA_AUTO(oa_error) error = NULL;
    if (!call->closed && oa__fail_as(&error, "cancelled", NULL, "the call was abandoned"))
        oa__call_close(call, NULL, error);
    oa_scope_free(call->scope);
    oa_value_free(call->metadata);
    oa__queue_free(call->queue);
    oa__free(call);
}

oa_status oa__call_enclose_next(const oa__call *call, oa_step *step, const oa_value *state,
                                oa_error **err) {
    oa_scope *outer = step->dispatch->scope;
    step->dispatch->scope = call ? call->scope : outer;
    oa_status status = oa_step_next(step, state, err);
    step->dispatch->scope = outer;
    return status;
}

void oa__call_traceparent(const oa__call *call, const oa_step *step,
                          char traceparent[OA_TRACEPARENT_SIZE]) {
    if (call)
        oa__scope_traceparent(call->scope, traceparent);
    else
        oa_step_traceparent(step, traceparent);
}

/* A key that the totals do not start with appears only once there is something to count. */
static oa_status add_tokens(oa_value **usage, const char *key, int64_t tokens) {
    const oa_value *total = oa_value_get(*usage, key);
    int64_t sum = 0;
    if (tokens < 0 || (tokens == 0 && !total))
        return OA_OK;
    bool overflows = __builtin_add_overflow(oa_value_int(total), tokens, &sum);
    return oa_value_set_take(usage, key, OA_TEMP(oa_value_new_int(overflows ? INT64_MAX : sum)),
                             NULL);
}

static oa_status add_usage(oa_value **usage, const oa__run_usage *more) {
    OA_TRY(add_tokens(usage, "input_tokens", more->input_tokens));
    OA_TRY(add_tokens(usage, "output_tokens", more->output_tokens));
    OA_TRY(add_tokens(usage, "cached_input_tokens", more->cached_input_tokens));
    OA_TRY(add_tokens(usage, "cache_write_tokens", more->cache_write_tokens));
    OA_TRY(add_tokens(usage, "reasoning_tokens", more->reasoning_tokens));
    if (more->cost < 0)
        return OA_OK;
    double cost = oa_value_float(oa_value_get(*usage, "cost")) + more->cost;
    return oa_value_set_take(usage, "cost", OA_TEMP(oa_value_new_float(cost)), NULL);
}

void oa__step_add_usage(oa_step *step, const oa__run_usage *more) {
    if (!step || !step->dispatch)
        return;
    oa__invocation *invocation = step->dispatch->frame->invocation;
    OA__LOCKED(&invocation->lock);
    OA_AUTO(oa_value) usage = oa_value_ref(invocation->usage);
    if (add_usage(&usage, more) == OA_OK)
        oa__value_assign(&invocation->usage, usage);
}

oa_status oa__step_note_incomplete(oa_step *step, const oa_value *text,
                                   const oa_value *finish_reason, oa_error **err) {
    oa__invocation *invocation = step->dispatch->frame->invocation;
    OA__LOCKED(&invocation->lock);
    return oa_value_put(&invocation->incomplete, text, finish_reason, err);
}

oa_status oa__step_mark_scripted(oa_step *step, oa_error **err) {
    if (!step || !step->dispatch)
        return OA_OK;
    oa__invocation *invocation = step->dispatch->frame->invocation;
    OA__LOCKED(&invocation->lock);
    return oa_value_set(&invocation->usage, "scripted", oa_value_new_bool(true), err);
}

struct oa_budget *oa__step_budget(const oa_step *step) {
    return step && step->dispatch ? step->dispatch->frame->invocation->budget : NULL;
}
