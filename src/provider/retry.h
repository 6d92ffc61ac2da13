/* The decisions of a call-level retry (llm-provider §7.1), after attempt `index` has failed.
 * `view` is the step that the policy's callbacks receive: see oa__step_view_new(). */
#ifndef OA_PROVIDER_RETRY_H
#define OA_PROVIDER_RETRY_H

#include <openarmature/middleware.h>

/* Whether an attempt remains, and the failure is neither a cancellation nor a lack of memory. */
bool oa__retry_is_possible(const oa_retry_options *policy, uint32_t index, const oa_error *failure,
                           const oa_cancel *cancel);
/* Asks the classifier. */
bool oa__retry_is_wanted(const oa_retry_options *policy, const oa_step *view,
                         const oa_error *failure);
/* Calls `on_retry`, then sleeps for the backoff or the server's Retry-After, whichever is longer.
 * `err` is not NULL. */
OA_CHECKED oa_status oa__retry_wait(const oa_retry_options *policy, uint32_t index, oa_step *view,
                                    const oa_error *failure, const oa_cancel *cancel,
                                    oa_error **err);

#endif
