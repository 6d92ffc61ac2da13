/* Starts a call down a model's chain, and reports it to observers and to the run's usage. src/llm
 * and src/retrieval call it, and nothing else reports a model call. It assumes that a provider
 * may call other models, and nesting.h has the rule by which their tokens count once. */
#include "provider/model_call.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "base/value/builders.h"
#include "provider/batches/vendor_queue.h"
#include "provider/nesting.h"
#include "provider/record.h"
#include "provider/retry.h"

#include <math.h>
#include <sys/param.h>

static void open_scope(oa__model_call *call) {
    if (call->scope_opened_ns || call->outer)
        return;
    call->scope_opened_ns = oa__monotonic_ns();
    call->scope = oa__call_open(call->step, call->kind->scope,
                                oa_value_string(oa_value_get(call->answered_by, "model")));
    if (call->scope && !call->id[0])
        oa__uuid_new(call->id);
}

void oa__model_call_begin(oa__model_call *call, const oa__model_kind *kind, oa__model_layer *model,
                          oa_step *step, const oa_cancel *cancel) {
    call->kind = kind;
    call->model = model;
    call->step = step ? step : oa__nesting_step();
    call->outer = oa__nesting_outer(call);
    call->cancel = cancel ? cancel : call->outer ? call->outer->cancel : oa_step_cancel(call->step);
    call->answered_by = oa_value_ref(oa__model_layer_provider(model)->identity);
    call->used = call->counted = call->total = OA__NO_USAGE;
    call->cost = -1;
    call->started_ns = oa__monotonic_ns();
    if (!kind->scope_per_attempt)
        open_scope(call);
}

void oa__model_call_note_inner(oa__model_call *call, const oa_value *reply) {
    if (!call->inner_usage)
        call->inner_usage = oa_value_new_list();
    oa__list_push(&call->inner_usage, oa_value_pack("v", oa_value_get(reply, "usage")));
}

/* Whether a provider that asked other models has no figures of its own beside theirs. */
static bool only_passes_on(const oa__model_call *call, const oa_value *usage,
                           const oa_value *inner_usage) {
    return oa__present(usage) ? oa__usage_repeats(usage, inner_usage) : call->used.answered;
}

/* The scope opens here, after the limits, so that its time is the server's and not the queue's. */
oa_status oa__ask_provider(const oa__model_layer *provider, oa__model_call *call, oa_error **err) {
    OA_TRY(oa_cancel_check(call->cancel, err));
    oa_value_free(OA_MOVE(call->reply));
    if (call->answered_by != provider->identity)
        oa__value_assign(&call->answered_by, provider->identity);
    call->lenient = provider->lenient;
    for (oa__model_call *answered = call; answered; answered = answered->outer)
        answered->is_canned |= provider->is_canned;
    if (provider->is_scripted)
        OA_TRY(oa__step_mark_scripted(call->step, err));
    if (!call->route) /* a request that only begins to wait has nothing to show */
        open_scope(call);

    OA_AUTO(oa_value) reply = NULL;
    oa__running_provider running;
    oa_value *enclosing_usage = OA_MOVE(call->inner_usage); /* of a provider that forwards here */
    oa__nesting_enter(&running, provider, call);
    oa_status status = oa__error_settle(err, call->kind->ask(provider, call, &reply, err));
    OA_AUTO(oa_value) inner_usage = call->inner_usage;
    call->inner_usage = enclosing_usage;
    const oa_value *usage = oa_value_get(reply, "usage");
    bool passes_on = only_passes_on(call, usage, inner_usage);
    oa__usage counted = OA__NO_USAGE;
    bool repeats = oa__nesting_leave(&running, passes_on ? NULL : usage, inner_usage, &counted);
    if (status == OA_OK) {
        oa__value_assign(&call->reply, reply);
        call->checked = true;
        status = call->kind->check(call, err);
    }
    if (passes_on)
        return status;
    oa__usage own = repeats ? counted : call->kind->measure(call);
    oa__usage_add(&call->used, &own);
    oa__usage_add(&call->counted, &counted);
    for (oa__model_call *answered = call; answered; answered = answered->outer) {
        answered->repeats_others |= repeats;
        answered->source = repeats ? answered->source : provider;
    }
    return status;
}

static void add_to_run(const oa__model_call *call) {
    const oa__usage *used = &call->used;
    const oa__usage *counted = &call->counted;
    oa__step_add_usage(
        call->step, &(oa__run_usage){used->input_tokens - MAX(counted->input_tokens, 0),
                                     used->output_tokens - MAX(counted->output_tokens, 0),
                                     used->cache_read_tokens - MAX(counted->cache_read_tokens, 0),
                                     used->cache_write_tokens - MAX(counted->cache_write_tokens, 0),
                                     used->reasoning_tokens - MAX(counted->reasoning_tokens, 0),
                                     used->cost - fmax(counted->cost, 0)});
}

static void set_error(oa__model_call *call, const oa_error *error) {
    oa_error *earlier = call->error;
    call->error = oa_error_ref(error);
    oa_error_free(earlier);
}

void oa__model_call_end_attempt(oa__model_call *call, const oa_error *error) {
    if (call->attempt_ended)
        return;
    call->attempt_ended = true;
    set_error(call, error);
    oa__record_attempt(call);
    const oa__usage *used = &call->used;
    oa__usage_add(&call->total, used);
    call->attempt_cost = used->cost;
    if (used->cost >= 0)
        call->cost = fmax(call->cost, 0) + used->cost;
    if (call->outer) {
        oa__usage_add(&call->outer->used, used);
        oa__usage_add(&call->outer->counted, &call->counted);
    } else if (!call->is_repeated && (used->answered || used->cost >= 0)) {
        add_to_run(call);
    }
    call->used = call->counted = OA__NO_USAGE;
    bool waits = call->route && oa_error_status(error) == OA_ERR_SUSPENDED;
    if (!call->kind->scope_per_attempt || call->is_repeated || waits)
        return;
    open_scope(call); /* an attempt that reached no provider has one too */
    if (call->scope) {
        OA_AUTO(oa_value) fields = call->kind->describe(call, false);
        oa__call_close(call->scope, fields, error);
    }
}

static void reset_attempt(oa__model_call *call) {
    oa_value_free(OA_MOVE(call->reply));
    oa_value_free(OA_MOVE(call->inner_usage));
    call->choice_with_spare = NULL;
    call->spares_retry = NULL;
    call->route = NULL;
    call->checked = call->attempt_ended = call->is_repeated = false;
    if (call->kind->scope_per_attempt) {
        oa__call_free(OA_MOVE(call->scope));
        call->scope_opened_ns = 0;
    }
}

oa_status oa__model_call_next_attempt(oa__model_call *call, oa_error **err) {
    if (call->kind->amend)
        OA_TRY(call->kind->amend(call, err));
    reset_attempt(call);
    call->attempt_index++;
    return OA_OK;
}

oa_status oa__model_call_check(oa__model_call *call, oa_error **err) {
    if (call->checked)
        return OA_OK;
    call->checked = true;
    return call->kind->check(call, err);
}

void oa__model_call_reuse(oa__model_call *call, const char *source) {
    call->reused_from = call->asked_a_model ? NULL : source;
    call->used.cost = 0;
    open_scope(call);
}

oa_status oa__model_call_send(oa__model_call *call, const oa_value *request,
                              oa_retry_options *retry, oa_error **err) {
    reset_attempt(call);
    call->request = request;
    oa__model_layer retrying = oa__retry_layer(retry, call->model);
    oa__model_layer recording = oa__record_layer(&retrying);
    oa_status status = oa__model_layer_ask(&recording, call, err);
    if (status == OA_OK)
        status = oa__model_call_check(call, err);
    /* A bare one may name what ran out, such as threads. */
    if (status == OA_ERR_NOMEM && (oa_error_status(*err) != status || oa_error_category(*err)))
        oa__set_nomem(err);
    if (status)
        oa__vendor_queue_note_failure(call->step, *err);
    oa__model_call_end_attempt(call, status ? *err : NULL);
    return status;
}

void oa__model_call_end(oa__model_call *call, const oa_value *response, const oa_error *error) {
    const oa__model_kind *kind = call->kind;
    oa__model_call_end_attempt(call, error); /* if the request was refused before it was sent */
    /* Where attempts have scopes, the event is about the last, whatever then stopped a retry. */
    if (!kind->scope_per_attempt)
        set_error(call, error);
    if (!error && call->outer)
        oa__model_call_note_inner(call->outer, response);
    else if (!error)
        oa__nesting_announce(call, oa_value_get(response, "usage"));
    /* The outer call's scope and its reask need the reply that was refused. */
    if (call->outer && error)
        oa__value_assign(&call->outer->reply, call->reply);
    oa_event_kind event = call->error ? kind->failed : kind->succeeded;
    if (kind->scope_per_attempt ? !oa__call_wants(call->scope, event) : !call->scope)
        return;
    OA_AUTO(oa_value) fields = kind->describe(call, true);
    oa__call_close(call->scope, fields, call->error);
    /* A cancellation has no category, and is no failure of the model's. */
    if (fields && (!call->error || oa_error_category(call->error)))
        oa__call_emit(call->scope, event, fields, call->error);
}

void oa__model_call_clear(oa__model_call *call) {
    oa__call_free(call->scope);
    oa_value_free(call->reply);
    oa_value_free(call->answered_by);
    oa_value_free(call->inner_usage);
    oa__fallback_choices_free(call->choices);
    oa_error_free(call->error);
}

oa_value *oa__model_call_identity(const oa__model_call *call) {
    oa_value *identity = oa_value_ref(call->answered_by);
    oa__map_put(&identity, "call_id", oa_value_new_string(call->id));
    if (call->reused_from)
        oa__map_put(&identity, "reused_from", oa_value_new_string(call->reused_from));
    if (call->route)
        oa__map_put(&identity, "batched", oa_value_new_bool(true));
    return identity;
}

oa_value *oa__model_call_headers(const oa__model_call *call) {
    return call->outer ? oa__model_call_headers(call->outer)
                       : oa__call_headers(call->scope, call->step);
}
