/* Builds the events of batch.h and calls the host with them, holding no lock. The code that runs a
 * batch here, publishes it or works on it calls this. */
#include "batch/events.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

#include <inttypes.h>

void oa__send_event(const oa__batch_listener *listener, oa_batch_event event, oa_value *facts,
                    const oa_error *error) {
    OA_AUTO(oa_value) taken = facts;
    if (listener->on_event && (taken || event == OA_BATCH_FAILURE))
        listener->on_event(event, taken, error, listener->data);
}

void oa__send_progress(const oa__batch_listener *listener, oa__batch_progress progress,
                       bool ended) {
    uint64_t elapsed_ms = (oa__monotonic_ns() - progress.started_ns) / OA__NS_PER_MS;
    oa_value *facts =
        oa_value_pack("{s:I, s:I, s:I, s:f, s:I, s:b}", "total", progress.total, "done",
                      progress.done, "failed", progress.failed, "spent", progress.spent,
                      "elapsed_ms", (int64_t)elapsed_ms, "ended", ended);
    oa__send_event(listener, OA_BATCH_PROGRESS, facts, NULL);
}

void oa__send_notice(const oa__batch_listener *listener, const char *format, ...) {
    OA__BUFFER(text);
    va_list arguments;
    va_start(arguments, format);
    oa__buffer_vformat(&text, format, arguments);
    va_end(arguments);
    if (!text.failed)
        oa__send_event(listener, OA_BATCH_NOTICE, oa_value_pack("{s:s}", "text", text.bytes), NULL);
}

void oa__send_failure(const oa__batch_listener *listener, const char *context, const char *text) {
    OA_AUTO(oa_error) error = NULL;
    if (oa_fail(&error, OA_ERR_FAILED, "%s: %s", context, text) == OA_ERR_FAILED)
        oa__send_event(listener, OA_BATCH_FAILURE, NULL, error);
}

const oa_error *oa__first_failures_add(oa__first_failures *failures, const char *topic, int64_t row,
                                       const oa_error *error) {
    OA__LOCKED(&failures->mutex);
    if (oa_value_get(failures->topics, topic) ||
        oa__reserve((void *)&failures->errors, &failures->capacity, failures->count + 1,
                    sizeof(oa_error *), NULL) != OA_OK ||
        oa_value_set(&failures->topics, topic, oa_value_new_null(), NULL) != OA_OK)
        return NULL;
    oa_error **kept = &failures->errors[failures->count++];
    *kept = oa_error_ref(error);
    oa_status ignored = oa_error_wrap(kept, OA_ERR_FAILED, "row %" PRId64, row);
    (void)ignored;
    return *kept;
}

static const oa_error *next_unsent(oa__first_failures *failures) {
    OA__LOCKED(&failures->mutex);
    return failures->sent < failures->count ? failures->errors[failures->sent++] : NULL;
}

void oa__first_failures_send(oa__first_failures *failures, const oa__batch_listener *listener) {
    for (const oa_error *error = next_unsent(failures); error; error = next_unsent(failures))
        oa__send_event(listener, OA_BATCH_FAILURE, NULL, error);
}

void oa__first_failures_clear(oa__first_failures *failures) {
    for (size_t i = 0; i < failures->count; i++)
        oa_error_free(failures->errors[i]);
    oa__free((void *)failures->errors);
    oa_value_free(failures->topics);
}
