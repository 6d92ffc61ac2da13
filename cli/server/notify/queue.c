/* Keeps the notices that this process holds: which they are, and when each is due. The other files
 * of this folder call it, from any thread. It never touches the store, and so never blocks. */
#include "parts.h"

#include "clock.h"
#include "terminal/terminal.h"

#include <search.h>
#include <string.h>

static int compare_ids(const void *left, const void *right) {
    return strcmp(left, right);
}

bool serve_notice_hold(serve_notifier *self, const serve_notice *notice) {
    pthread_mutex_lock(&self->lock);
    bool is_held = tsearch(notice->id, &self->held, compare_ids) != NULL;
    pthread_mutex_unlock(&self->lock);
    return is_held;
}

bool serve_notice_is_held(serve_notifier *self, const char *id) {
    pthread_mutex_lock(&self->lock);
    bool is_held = tfind(id, &self->held, compare_ids) != NULL;
    pthread_mutex_unlock(&self->lock);
    return is_held;
}

void serve_notice_leave(serve_notifier *notifier, serve_notice *notice) {
    if (!notice)
        return;
    pthread_mutex_lock(&notifier->lock);
    tdelete(notice->id, &notifier->held, compare_ids);
    pthread_mutex_unlock(&notifier->lock);
    serve_notice_free(notice);
}

void serve_notice_withdraw(serve_notifier *notifier, serve_notice *notice) {
    if (!notice)
        return;
    pthread_mutex_lock(&notifier->lock);
    TAILQ_INSERT_TAIL(&notifier->finished, notice, link);
    pthread_mutex_unlock(&notifier->lock);
}

/* Only the first is told of at once, and the rest when the server stops. */
void serve_count_lost_notice(serve_notifier *self, const char *why) {
    if (self->lost++ == 0 && why)
        cli_say("oa: warning: --notify is dropping notices: %s", why);
}

void serve_notice_give_up(serve_notifier *self, serve_notice *notice, const char *why) {
    serve_count_lost_notice(self, why);
    serve_notice_withdraw(self, notice);
}

void serve_notice_let_go(serve_notifier *self, serve_notice *notice, const char *why) {
    if (!notice->is_stored)
        serve_count_lost_notice(self, why);
    serve_notice_leave(self, notice);
}

/* A full queue lets go of the notice that is due last, which has failed most. */
void serve_notice_enqueue(serve_notifier *self, serve_notice *notice) {
    serve_notice *dropped = NULL;
    pthread_mutex_lock(&self->lock);
    serve_notice *before = TAILQ_LAST(&self->waiting, serve_notice_list);
    while (before && before->due_ms > notice->due_ms)
        before = TAILQ_PREV(before, serve_notice_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&self->waiting, before, notice, link);
    else
        TAILQ_INSERT_HEAD(&self->waiting, notice, link);
    if (self->waiting_count == SERVE_MAX_NOTICES) {
        dropped = TAILQ_LAST(&self->waiting, serve_notice_list);
        TAILQ_REMOVE(&self->waiting, dropped, link);
    } else {
        self->waiting_count++;
    }
    pthread_mutex_unlock(&self->lock);
    if (dropped)
        serve_notice_let_go(self, dropped, "too many are waiting");
}

serve_notice *serve_take_due_notice(serve_notifier *self) {
    pthread_mutex_lock(&self->lock);
    serve_notice *notice = TAILQ_FIRST(&self->waiting);
    if (notice && (self->stop_ms || notice->due_ms <= cli_now_ms())) {
        TAILQ_REMOVE(&self->waiting, notice, link);
        self->waiting_count--;
    } else {
        notice = NULL;
    }
    pthread_mutex_unlock(&self->lock);
    return notice;
}

void serve_leave_notices(serve_notifier *self, struct serve_notice_list *notices) {
    for (serve_notice *next = TAILQ_FIRST(notices); next;) {
        serve_notice *notice = next;
        next = TAILQ_NEXT(notice, link);
        serve_notice_leave(self, notice);
    }
    TAILQ_INIT(notices);
}
