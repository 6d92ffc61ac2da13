/* Stores a notice before what it tells of can happen, and queues it afterwards. turn.c and cancel.c
 * call it, on threads that may block. A notice that cannot be stored is still sent. */
#include "parts.h"

#include "outbox.h"
#include "terminal/terminal.h"

/* It is held before it is stored, so that our own sweep passes over it. `subject` is taken. */
static serve_notice *promise(serve_notifier *self, oa_value *subject) {
    OA_AUTO(oa_value) owned = subject;
    OA_AUTO(serve_notice) notice = serve_notice_new(NULL, owned);
    OA_AUTO(oa_error) error = NULL;
    if (!notice || !serve_notice_hold(self, notice)) {
        serve_count_lost_notice(self, "out of memory");
        return NULL;
    }
    notice->is_stored =
        self->store && !serve_outbox_put(self->store, self->pipeline, notice, NULL, &error);
    if (error)
        cli_say("oa: warning: --notify cannot store a notice: %s", oa_error_summary(error));
    return OA_MOVE(notice);
}

serve_notice *serve_promise_ending(serve_notifier *notifier, const char *run_id,
                                   const char *invocation_id, int64_t epoch) {
    if (!notifier)
        return NULL;
    return promise(notifier, oa_value_pack("{s:s, s:s, s:I}", "run_id", run_id, "invocation_id",
                                           invocation_id, "epoch", epoch));
}

serve_notice *serve_promise_cancellation(serve_notifier *notifier, const oa_value *record) {
    if (!notifier)
        return NULL;
    return promise(notifier,
                   oa_value_pack("{s:v, s:v, s:I, s:b}", "run_id", oa_value_get(record, "run_id"),
                                 "invocation_id", oa_value_get(record, "invocation_id"), "epoch",
                                 cli_int_at(record, "epoch") + 1, "is_cancellation", true));
}

void serve_notice_send(serve_notifier *notifier, serve_notice *notice, oa_ending ending) {
    static const char *const statuses[] = {
        [OA_COMPLETED] = "completed", [OA_FAILED] = "failed", [OA_SUSPENDED] = "suspended"};
    if (!notice)
        return;
    /* A record goes on showing how it ended, but not that it waited. */
    if (notifier->store && (ending == OA_SUSPENDED || !notice->is_stored))
        notice->is_stored |=
            !serve_outbox_put(notifier->store, notifier->pipeline, notice, statuses[ending], NULL);
    if (serve_notice_write(notice, notifier->pipeline, statuses[ending], time(NULL), NULL))
        serve_notice_let_go(notifier, notice, "out of memory");
    else
        serve_notice_enqueue(notifier, notice);
    curl_multi_wakeup(notifier->multi);
}
