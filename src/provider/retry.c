#include "provider/retry.h"

#include "base/error.h"
#include "base/retry.h"
#include "provider/failure.h"

bool oa__retry_is_possible(const oa_retry_options *policy, uint32_t index, const oa_error *failure,
                           const oa_cancel *cancel) {
    oa_status status = oa_error_status(failure);
    return oa__attempts_remain(policy->max_attempts, index) && status != OA_ERR_NOMEM &&
           status != OA_ERR_CANCELLED && oa_cancel_check(cancel, NULL) == OA_OK;
}

bool oa__retry_is_wanted(const oa_retry_options *policy, const oa_step *view,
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

oa_status oa__retry_wait(const oa_retry_options *policy, uint32_t index, oa_step *view,
                         const oa_error *failure, const oa_cancel *cancel, oa_error **err) {
    if (policy->on_retry)
        OA_TRY(oa__error_settle(err, policy->on_retry(view, failure, err)));
    uint64_t own = backoff_ms(policy, index, view, failure);
    uint64_t asked = oa__error_retry_after_ms(failure);
    return oa_cancel_sleep(cancel, own > asked ? own : asked, err);
}
