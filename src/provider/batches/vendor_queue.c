/* Answers a wire's request from the store, or leaves it there for a vendor's batch and suspends the
 * step. wire.c calls it in place of the endpoint. It assumes that a step which runs again makes the
 * same requests, and fails one that keeps making others. */
#include "provider/batches/vendor_queue.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/calls/call_entry.h"
#include "graph/durable/waits.h"
#include "graph/run/invocation.h"
#include "provider/failure.h"
#include "provider/model_call.h"
#include "provider/record.h"

#include <stdio.h>

/* An edited prompt, or a remedy that another row has found, rightly changes a request once. */
#define MAX_UNUSED_ANSWERS 2

static oa__vendor_queue *queue_of(const oa_step *step) {
    return step && step->dispatch ? step->dispatch->frame->invocation->vendor_queue : NULL;
}

const oa__vendor_route *oa__vendor_route_of(const oa_step *step, const oa__model_layer *provider) {
    static const oa__vendor_route for_reading = {0};
    const oa__vendor_queue *queue = queue_of(step);
    if (queue && !queue->routes) /* only a wire has an origin */
        return provider->chat && provider->origin && !provider->is_canned ? &for_reading : NULL;
    for (size_t i = 0; queue && i < queue->route_count; i++)
        if (queue->routes[i].provider == provider)
            return &queue->routes[i];
    return NULL;
}

static const oa_value *awaited_call(const oa_step *step) {
    return oa__field_text(oa_step_signal(step), "vendor_call");
}

bool oa__vendor_has_answered(const oa_step *step) {
    return queue_of(step) && oa_value_bool(oa_value_get(oa_step_signal(step), "has_ended"));
}

/* Whether a call waits, was stopped, or could reach no model. */
static bool is_no_fault_of_replies(const oa_error *failure) {
    oa_status status = oa_error_status(failure);
    return status == OA_ERR_SUSPENDED || status == OA_ERR_CANCELLED || status == OA_ERR_TIMEOUT ||
           oa_error_stop_reason(failure) != OA_STOP_NONE ||
           oa__error_is(failure, "provider_unavailable") ||
           oa__error_is(failure, "provider_rate_limit") ||
           oa__error_is(failure, "provider_model_not_loaded") ||
           oa__error_is(failure, "provider_invalid_model");
}

void oa__vendor_queue_note_failure(const oa_step *step, const oa_error *failure) {
    oa__vendor_queue *queue = queue_of(step);
    if (!queue || !is_no_fault_of_replies(failure))
        return;
    const oa_value *calls = step->dispatch->vendor_calls;
    OA__LOCKED(&queue->mutex);
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        const char *key = oa_value_string(oa_value_at(calls, i));
        if (key && queue->read && oa_value_set(&queue->read, key, oa_value_new_bool(false), NULL))
            oa_value_free(OA_MOVE(queue->read)); /* without memory, it spares them all */
    }
}

bool oa__vendor_call_has_ended(const oa_value *call) {
    return oa_value_get(call, "reply") || oa_value_get(call, "error");
}

oa_value *oa__vendor_call_failed(const oa_error *error) {
    return oa_value_pack("{s:t, s:v?}", "error", oa__call_error_describe(error), "fields",
                         oa_error_fields(error));
}

static oa_status fail_as_stored(const oa_value *stored, oa_error **err) {
    const oa_value *error = oa_value_get(stored, "error");
    const char *category = oa_value_string(oa_value_get(error, "category"));
    const oa_value *summary = oa__field_text(error, "summary");
    oa_error_options options = {.type = oa_value_string(oa_value_get(error, "type")),
                                .message = oa_value_string(oa_value_get(error, "message")),
                                .message_length = oa_value_count(oa_value_get(error, "message")),
                                .fields = oa__field(stored, "fields"),
                                .transient = OA_OFF};
    return oa__fail_as(err, category ? category : "provider_unavailable", &options, "%s",
                       summary ? oa_value_string(summary) : "the batched call failed");
}

/* Gives the first id for this body that the step has not yet used. */
static oa_status name_call(const oa__model_call *call, const oa_value *body,
                           char id[OA__CALL_KEY_SIZE], oa_error **err) {
    oa_value **used = &call->step->dispatch->vendor_calls;
    char step[OA_ID_SIZE];
    oa_step_idempotency_key(call->step, step);
    int64_t repeats = 0;
    do {
        OA_AUTO(oa_value) all =
            oa_value_pack("[s, I, v, v, I]", step, (int64_t)call->step->dispatch->last_attempt,
                          oa_value_get(call->answered_by, "model"), body, repeats++);
        OA_TRY(oa__call_key(all, 0, id, err));
    } while (oa_value_get(*used, id));
    return oa_value_set(used, id, oa_value_new_null(), err);
}

static bool was_resumed_for(const oa__model_call *call, const char *id) {
    return oa__value_is(awaited_call(call->step), id);
}

static oa_status take_answer(oa__model_call *call, const char *id, const char *key,
                             const oa_value *stored, oa_value **out, oa_error **err) {
    oa__vendor_queue *queue = queue_of(call->step);
    call->is_repeated = !was_resumed_for(call, id) || oa_value_get(stored, "counted");
    OA__LOCKED(&queue->mutex);
    OA_TRY(oa_value_set(&queue->read, key, oa_value_new_bool(true), err));
    if (!oa_value_get(stored, "reply"))
        return fail_as_stored(stored, err);
    OA_TRY(oa_value_set_take(&call->step->dispatch->vendor_calls, id,
                             OA_TEMP(oa_value_new_string(key)), err));
    *out = oa_value_ref(oa_value_get(stored, "reply"));
    return OA_OK;
}

/* How many times in a row the step has passed over the answer that it was resumed for. */
static int64_t count_unused(const oa_step *step) {
    const oa_value *awaited = awaited_call(step);
    if (!awaited || oa_value_find(step->dispatch->vendor_calls, awaited))
        return 0;
    return oa_value_int(oa_value_get(oa_step_signal(step), "unused")) + 1;
}

static oa_status enqueue(const oa__model_call *call, const char *id, const oa_value *body,
                         oa_error **err) {
    /* A step's later calls follow from answers of its own. */
    bool is_first = oa_value_count(call->step->dispatch->vendor_calls) == 1;
    OA_AUTO(oa_value) request = oa_value_pack(
        "{s:s, s:s, s:v, s:f, s:s?}", "model", call->route->name, "route", call->route->id, "body",
        body, "estimate", call->batched_estimate, "cache_key",
        is_first && !was_resumed_for(call, id) ? oa__record_missed_key(call) : NULL);
    return oa__vendor_call_save(queue_of(call->step)->store, oa_step_run_id(call->step), id,
                                request, err);
}

/* The wait's metadata comes back as its signal. */
static oa_status suspend(oa_step *step, const char *id, int64_t unused, oa_error **err) {
    char signal_id[sizeof OA__VENDOR_WAIT + OA__CALL_KEY_SIZE];
    (void)snprintf(signal_id, sizeof signal_id, OA__VENDOR_WAIT "%s", id);
    OA_AUTO(oa_value) metadata = oa_value_pack("{s:s, s:I}", "vendor_call", id, "unused", unused);
    OA_TRY(oa__made(metadata, err));
    return oa_step_suspend(step, signal_id,
                           &(oa_suspend_options){.metadata = metadata,
                                                 .merge_signal = OA_OFF,
                                                 .mark_node_completed = OA_OFF},
                           err);
}

oa_status oa__vendor_queue_ask(oa__model_call *call, const oa__exchange *exchange, oa_value **out,
                               oa_error **err) {
    oa_step *step = call->step;
    oa__vendor_queue *queue = queue_of(step);
    OA_AUTO(oa_value) body = oa__json_text(exchange->body, OA_JSON_SORTED | exchange->json_flags);
    OA_TRY(oa__made(body, err));
    char id[OA__CALL_KEY_SIZE];
    OA_TRY(name_call(call, body, id, err));
    char key[OA__VENDOR_CALL_KEY_SIZE];
    oa__vendor_call_key(key, oa_step_run_id(step), id);
    OA_AUTO(oa_value) stored = NULL;
    OA_TRY(oa__vendor_check_store(
        step, oa_store_get(queue->store, OA__VENDOR_CALLS, key, &stored, err), err));
    if (oa__vendor_call_has_ended(stored))
        return take_answer(call, id, key, stored, out, err);
    /* A queue that takes no more resumes a step without an answer only if nothing was submitted. */
    if (!queue->takes_more && (!stored || was_resumed_for(call, id))) {
        call->route = NULL;
        return oa_fail(err, OA_ERR_NOT_FOUND, "the call is in no vendor's batch");
    }
    int64_t unused = count_unused(step);
    if (unused > MAX_UNUSED_ANSWERS)
        return oa__fail_as(err, "provider_invalid_request", NULL,
                           "the request differs each time that its step runs, so it cannot wait "
                           "for a vendor's batch: work out what changes in an earlier node");
    /* Resumed for a call with no answer, it has a new server, or the cache has not served. */
    if (!stored || was_resumed_for(call, id))
        OA_TRY(oa__vendor_check_store(step, enqueue(call, id, body, err), err));
    return suspend(step, id, unused, err);
}
