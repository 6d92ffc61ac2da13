/* Removes delivered notices from the store, and queues those there that this process does not hold.
 * The sending thread calls it. No server owns a stored notice, so two may send the same one, under
 * the same id. */
#include "parts.h"

#include "clock.h"
#include "outbox.h"
#include "terminal/terminal.h"

enum {
    SWEEP_MS = 1000,
    /* The time that a server which is alive has to deliver its notice, before others try too. */
    HEAD_START_S = 4
};

/* They stay held until then, or a sweep would send them again. */
static oa_status remove_finished(serve_notifier *self, oa_error **err) {
    struct serve_notice_list finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&self->lock);
    TAILQ_CONCAT(&finished, &self->finished, link);
    pthread_mutex_unlock(&self->lock);
    oa_status status = serve_outbox_remove(self->store, &finished, err);
    if (status == OA_OK)
        serve_leave_notices(self, &finished);
    pthread_mutex_lock(&self->lock);
    TAILQ_CONCAT(&self->finished, &finished, link);
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* Whoever left the notices that a server finds when it starts is most likely gone. */
static oa_status adopt(serve_notifier *self, const char *id, const oa_value *entry,
                       oa_error **err) {
    OA_AUTO(serve_notice) notice = NULL;
    if (!serve_notice_is_held(self, id))
        OA_TRY(serve_outbox_read(self->store, self->pipeline, id, entry,
                                 self->next_sweep_ms ? HEAD_START_S : 0, &notice, err));
    if (!notice || !serve_notice_hold(self, notice))
        return OA_OK;
    if (notice->body)
        serve_notice_enqueue(self, OA_MOVE(notice));
    else
        serve_notice_withdraw(self, OA_MOVE(notice));
    return OA_OK;
}

static bool is_time_to_sweep(serve_notifier *self) {
    pthread_mutex_lock(&self->lock);
    bool has_room = self->waiting_count < SERVE_MAX_NOTICES / 2;
    pthread_mutex_unlock(&self->lock);
    return self->store && has_room && !self->stop_ms && cli_now_ms() >= self->next_sweep_ms;
}

/* An entry that cannot be read holds up none of the others. */
static oa_status sweep_page(serve_notifier *self, oa_error **err) {
    OA_AUTO(oa_value) after = OA_MOVE(self->swept_to);
    OA_AUTO(oa_value) page = NULL;
    oa_status status = serve_outbox_scan(self->store, oa_value_string(after), &page, err);
    size_t count = oa_value_count(page);
    for (size_t i = 0; i < count; i++) {
        oa_status failed = adopt(self, oa_value_string(oa_value_key_at(page, i)),
                                 oa_value_at(page, i), status ? NULL : err);
        status = status ? status : failed;
    }
    if (count > 0)
        self->swept_to = oa_value_ref(oa_value_key_at(page, count - 1));
    else
        self->next_sweep_ms = cli_now_ms() + SWEEP_MS;
    return status;
}

/* Only its first failure is told of. */
bool serve_tend_outbox(serve_notifier *self) {
    OA_AUTO(oa_error) error = NULL;
    bool sweeps = is_time_to_sweep(self);
    bool failed = remove_finished(self, &error) || (sweeps && sweep_page(self, &error));
    if (failed && !self->has_store_failed)
        cli_say("oa: warning: --notify cannot use the store: %s", oa_error_summary(error));
    self->has_store_failed |= failed;
    return sweeps && !failed && self->swept_to;
}
