/* The layer that repeats a failed request (llm-provider §7.1). When it gives up, it lets a
 * fallback layer move on to the next model. model_call.c puts it before the model for each call. It
 * comes before the limits, so that they count each attempt and nothing is reserved during a
 * backoff. */
#include "provider/retry.h"

#include "base/error.h"
#include "base/retry.h"
#include "provider/failure.h"
#include "provider/model_call.h"

static bool is_possible(const oa_error *failure, const oa_cancel *cancel) {
    oa_status status = oa_error_status(failure);
    return status != OA_ERR_NOMEM && status != OA_ERR_CANCELLED && status != OA_ERR_SUSPENDED &&
           oa_cancel_check(cancel, NULL) == OA_OK;
}

static bool is_wanted(const oa_retry_options *policy, const oa_step *view,
                      const oa_error *failure) {
    return policy->classifier ? policy->classifier(view, failure) : oa_error_is_transient(failure);
}

static uint64_t backoff_ms(const oa_retry_options *policy, uint32_t index, const oa_step *view,
                           const oa_error *failure) {
    if (policy->backoff_ms)
        return policy->backoff_ms(view);
    /* A server that answered well, but with the wrong content, needs no rest. */
    if (oa__error_is(failure, "structured_output_invalid"))
        return 0;
    return oa__default_backoff_ms(index);
}

static oa_status back_off(const oa_retry_options *policy, uint32_t index, oa_step *view,
                          const oa_error *failure, const oa__model_call *call, oa_error **err) {
    if (policy->on_retry)
        OA_TRY(oa__error_settle(err, policy->on_retry(view, failure, err)));
    if (call->route) /* its next attempt waits for a wave in any case */
        return OA_OK;
    uint64_t own = backoff_ms(policy, index, view, failure);
    uint64_t asked = oa__error_retry_after_ms(failure);
    return oa_cancel_sleep(call->cancel, own > asked ? own : asked, err);
}

/* If the same model gets another attempt after `index`, this waits for it and sets `*again`. */
static oa_status prepare_retry(const oa_retry_options *policy, uint32_t index, oa__model_call *call,
                               const oa_error *failure, bool *again, oa_error **err) {
    if (!policy || !oa__attempts_remain(policy->max_attempts, index))
        return OA_OK;
    oa__model_call_end_attempt(call, failure);
    OA_AUTO(oa__step_view) view = oa__step_view_new(call->step, policy->data, index);
    OA_TRY(oa__made(view, err));
    if (call->kind->correct)
        OA_TRY(call->kind->correct(call, again, err));
    *again = *again || is_wanted(policy, view, failure);
    return *again ? back_off(policy, index, view, failure, call, err) : OA_OK;
}

/* How often to ask for a corrected output is the caller's choice, whichever model answers. */
static const oa_retry_options *policy_for(const oa__model_layer *self, const oa__model_call *call,
                                          const oa_error *failure) {
    bool is_callers = !call->spares_retry || oa__error_is(failure, "structured_output_invalid");
    return is_callers ? self->data : call->spares_retry;
}

static oa_status answer(const oa__model_layer *self, oa__model_call *call, oa_error **err) {
    for (uint32_t index = 0;;) {
        OA_AUTO(oa_error) failure = NULL;
        if (oa__model_layer_try(self->next, call, &failure) == OA_OK)
            return OA_OK;
        if (!is_possible(failure, call->cancel))
            return oa__fail_again(err, failure);
        bool again = false;
        OA_TRY(prepare_retry(policy_for(self, call, failure), index, call, failure, &again, err));
        if (!again && !oa__fallback_move_on(call, failure))
            return oa__fail_again(err, failure);
        index = again ? index + 1 : 0;
        oa__model_call_end_attempt(call, failure);
        OA_TRY(oa__model_call_next_attempt(call, err));
    }
}

oa__model_layer oa__retry_layer(oa_retry_options *policy, oa__model_layer *next) {
    return (oa__model_layer){.answer = answer, .data = policy, .next = next};
}
