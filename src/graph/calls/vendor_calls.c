/* Finds, saves and removes a run's documents for vendors' batches. The engine, the retry
 * middleware, the models' queue and the batch call it, while the run's lease is held or after the
 * run has ended. */
#include "graph/calls/vendor_calls.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/run/invocation.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    PAGE_CALLS = 64,
    ATTEMPTS_ID_SIZE = OA_ID_SIZE + 32
};

void oa__vendor_queue_clear(oa__vendor_queue *queue) {
    pthread_mutex_destroy(&queue->mutex);
    oa_value_free(queue->read);
}

void oa__vendor_call_key(char key[OA__VENDOR_CALL_KEY_SIZE], const char *run_id,
                         const char *call_id) {
    (void)snprintf(key, OA__VENDOR_CALL_KEY_SIZE, "%s/%s", run_id, call_id);
}

oa_status oa__vendor_call_save(oa_store *store, const char *run_id, const char *call_id,
                               const oa_value *call, oa_error **err) {
    OA_TRY(oa__made(call, err));
    char key[OA__VENDOR_CALL_KEY_SIZE];
    oa__vendor_call_key(key, run_id, call_id);
    OA_AUTO(oa_value) documents = oa_value_pack("{s:v}", key, call);
    OA_TRY(oa__made(documents, err));
    return oa_store_put(store, OA__VENDOR_CALLS, documents, run_id, err);
}

oa_status oa__vendor_check_store(const oa_step *step, oa_status status, oa_error **err) {
    if (status && status != OA_ERR_NOMEM) {
        OA_AUTO(oa_error) cause = OA_MOVE(*err);
        status = oa_fail_with(
            err, status, &(oa_error_options){.category = "checkpoint_save_failed", .cause = cause},
            "the call could not be queued: %s", oa_error_summary(cause));
    }
    return oa__invocation_fail(step->dispatch->frame->invocation, status, err);
}

static oa_status scan(oa_store *store, const char *run_id, size_t limit, oa_value **out,
                      oa_error **err) {
    char prefix[OA__VENDOR_CALL_KEY_SIZE];
    oa__vendor_call_key(prefix, run_id, "");
    return oa_store_scan(store, OA__VENDOR_CALLS, prefix, NULL, limit, out, err);
}

oa_status oa__vendor_queue_reopen(oa__vendor_queue *queue, oa_store *store, const oa_value *record,
                                  oa_error **err) {
    const char *run_id = oa_value_string(oa_value_get(record, "run_id"));
    if (!run_id || !oa_value_get(oa_value_get(record, "labels"), "batch"))
        return OA_OK;
    OA_AUTO(oa_value) first = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (scan(store, run_id, 1, &first, &failure) == OA_ERR_UNSUPPORTED) /* it keeps no documents */
        return OA_OK;
    if (oa_value_count(first) > 0)
        queue->store = store;
    return oa__fail_again(err, failure);
}

static oa_status remove_all(oa_store *store, const char *run_id, oa_error **err) {
    for (size_t count = PAGE_CALLS; count == PAGE_CALLS;) {
        OA_AUTO(oa_value) page = NULL;
        OA_TRY(scan(store, run_id, PAGE_CALLS, &page, err));
        count = oa_value_count(page);
        for (size_t i = 0; i < count; i++)
            OA_TRY(oa_value_set_at(&page, i, oa_value_new_null(), err));
        if (count > 0)
            OA_TRY(oa_store_put(store, OA__VENDOR_CALLS, page, NULL, err));
    }
    return OA_OK;
}

/* Whether a run stopped for no fault in its calls, so that their answers will serve again. */
static bool was_stopped(const oa_error *error) {
    static const char *const categories[] = {"budget_exceeded", "checkpoint_save_failed",
                                             "suspension_persistence_failed"};
    const char *category = oa_error_derived_category(error);
    for (size_t i = 0; category && i < OA__COUNT(categories); i++)
        if (strcmp(category, categories[i]) == 0)
            return true;
    return oa_error_status(error) == OA_ERR_CANCELLED || oa_error_status(error) == OA_ERR_NOMEM;
}

/* The run's usage was saved with its failure, and so was the signal that makes an answer new. */
oa_status oa__vendor_queue_keep(const oa__vendor_queue *queue, const oa_outcome *outcome,
                                oa_error **err) {
    if (!queue->read)
        return OA_OK;
    const char *run_id = oa_outcome_run_id(outcome);
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(queue->store, run_id, &record, err));
    if (!oa__field_is(record, "status", "failed") ||
        !oa__field_is(record, "invocation_id", oa_outcome_invocation_id(outcome)))
        return OA_OK;
    OA_AUTO(oa_value) calls = NULL;
    for (size_t i = 0; i < oa_value_count(queue->read); i++) {
        const char *key = oa_value_string(oa_value_key_at(queue->read, i));
        OA_AUTO(oa_value) call = NULL;
        OA_TRY(oa_store_get(queue->store, OA__VENDOR_CALLS, key, &call, err));
        if (!call)
            continue;
        OA_TRY(oa_value_set(&call, "counted", oa_value_new_bool(true), err));
        OA_TRY(oa_value_set(&calls, key, call, err));
    }
    return calls ? oa_store_put(queue->store, OA__VENDOR_CALLS, calls, run_id, err) : OA_OK;
}

/* A run that failed is to ask anew when it is retried. Answers that are not to blame stay. */
oa_status oa__vendor_queue_forget(const oa__vendor_queue *queue, const oa_outcome *outcome,
                                  oa_error **err) {
    if (oa_outcome_ending(outcome) == OA_COMPLETED)
        return remove_all(queue->store, oa_outcome_run_id(outcome), err);
    if (oa_outcome_ending(outcome) != OA_FAILED)
        return OA_OK;
    OA_AUTO(oa_value) removed = NULL;
    for (size_t i = 0; i < oa_value_count(queue->read); i++)
        if (oa_value_bool(oa_value_at(queue->read, i)) && !was_stopped(oa_outcome_error(outcome)))
            OA_TRY(
                oa_value_put(&removed, oa_value_key_at(queue->read, i), oa_value_new_null(), err));
    if (removed)
        OA_TRY(oa_store_put(queue->store, OA__VENDOR_CALLS, removed, NULL, err));
    return oa__vendor_queue_keep(queue, outcome, err);
}

static void name_attempts(const oa_step *step, char id[ATTEMPTS_ID_SIZE]) {
    char place[OA_ID_SIZE];
    oa_step_idempotency_key(step, place);
    (void)snprintf(id, ATTEMPTS_ID_SIZE, "attempts/%s/%zu", place, step->layer);
}

oa_status oa__vendor_attempts_load(const oa_step *step, uint32_t max_attempts, uint32_t *out,
                                   oa_error **err) {
    const oa__vendor_queue *queue = step->dispatch->frame->invocation->vendor_queue;
    *out = 0;
    if (!queue)
        return OA_OK;
    char id[ATTEMPTS_ID_SIZE];
    name_attempts(step, id);
    char key[OA__VENDOR_CALL_KEY_SIZE];
    oa__vendor_call_key(key, oa_step_run_id(step), id);
    OA_AUTO(oa_value) count = NULL;
    OA_TRY(oa__vendor_check_store(
        step, oa_store_get(queue->store, OA__VENDOR_CALLS, key, &count, err), err));
    /* Each attempt of a retry further out has numbers of its own. */
    *out = MAX((uint32_t)oa_value_int(count), step->attempt * max_attempts);
    return OA_OK;
}

oa_status oa__vendor_attempts_save(const oa_step *step, uint32_t count, oa_error **err) {
    const oa__vendor_queue *queue = step->dispatch->frame->invocation->vendor_queue;
    if (!queue)
        return OA_OK;
    char id[ATTEMPTS_ID_SIZE];
    name_attempts(step, id);
    OA_AUTO(oa_value) number = oa_value_new_int(count);
    return oa__vendor_check_store(
        step, oa__vendor_call_save(queue->store, oa_step_run_id(step), id, number, err), err);
}
