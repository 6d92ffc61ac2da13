/* Keeps an invocation's events until the host reads them, holds the invocation back while too many
 * are unread, and carries the host's answers to its questions. The event queue fills it, and
 * graph/async/ reads it. A call that outlives its invocation may still push after the close. */
#include "graph/events/inbox.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/wait_queue.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct entry {
    STAILQ_ENTRY(entry) link;
    oa_event event;
} entry;

/* On the stack of the thread that asks. It is listed until it is settled. */
typedef struct question {
    LIST_ENTRY(question) link;
    int64_t number;
    oa__latch settled;
    bool listed;
    bool answered;
    oa_value *result;
    oa_error *failure;
} question;

struct oa__inbox {
    uint64_t wanted;
    uint64_t max_events;
    int fd; /* its count is above zero while there are entries, and once the inbox is closed */
    oa_cancel *cancel;
    entry *current; /* the reader's own */
    oa__wait_queue held;
    _Atomic int64_t last_question;

    pthread_mutex_t lock; /* for the rest */
    STAILQ_HEAD(entries, entry) entries;
    _Atomic uint64_t count; /* also read without the lock */
    LIST_HEAD(, question) questions;
    bool unwatched, closed, lost;
};

static void entry_free(entry *kept) {
    if (kept)
        oa__event_release(&kept->event);
    oa__free(kept);
}

static void inbox_free(void *data) {
    oa__inbox *inbox = data;
    oa__inbox_unwatch(inbox);
    entry_free(inbox->current);
    if (inbox->fd >= 0)
        close(inbox->fd);
    oa__wait_queue_destroy(&inbox->held);
    pthread_mutex_destroy(&inbox->lock);
    oa__free(inbox);
}

oa_status oa__inbox_observer_new(uint64_t wanted, uint64_t max_events, oa_cancel *cancel,
                                 oa_observer **out, oa_error **err) {
    OA_AUTO(oa_observer) observer = OA__NEW(oa_observer);
    OA_TRY(oa__made(observer, err));
    observer->refs = 1;
    oa__inbox *inbox = oa__alloc(sizeof *inbox);
    OA_TRY(oa__made(inbox, err));
    *inbox = (oa__inbox){.wanted = wanted,
                         .max_events = max_events,
                         .cancel = cancel,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .entries = STAILQ_HEAD_INITIALIZER(inbox->entries)};
    oa__wait_queue_init(&inbox->held);
    observer->data = observer->inbox = inbox;
    observer->free_data = inbox_free;
    inbox->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (inbox->fd < 0)
        return oa__fail_errno(err, OA_ERR_IO, errno,
                              "cannot make a descriptor for the run; check `ulimit -n`");
    *out = OA_MOVE(observer);
    return OA_OK;
}

bool oa__inbox_wants(const oa__inbox *inbox, oa_event_kind kind) {
    return inbox && (inbox->wanted & OA_EVENT_BIT(kind));
}

/* Needs the lock, as does the next. */
static void note_loss(oa__inbox *inbox) {
    inbox->lost = true;
    oa_cancel_request(inbox->cancel);
}

static void append(oa__inbox *inbox, const oa_event *event) {
    entry *added = oa__alloc(sizeof *added);
    if (!added) {
        note_loss(inbox);
        return;
    }
    added->event = *event;
    added->event.time_ns = oa__scope_now_ns(event->scope);
    added->event.describes_metadata = added->event.in_inbox = true;
    oa__event_retain(event);
    STAILQ_INSERT_TAIL(&inbox->entries, added, link);
    if (inbox->count++ == 0)
        eventfd_write(inbox->fd, 1);
}

void oa__inbox_push(oa__inbox *inbox, oa_event event) {
    if (!oa__inbox_wants(inbox, event.kind))
        return;
    OA__LOCKED(&inbox->lock);
    if (!inbox->unwatched && !inbox->closed)
        append(inbox, &event);
}

void oa__inbox_push_acceptance(oa__inbox *inbox, oa_scope *root, const oa_value *metadata) {
    if (!oa__inbox_wants(inbox, OA_EVENT_RUN_ACCEPTED))
        return;
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "run_id", root->identity->run_id);
    if (!fields) {
        OA__LOCKED(&inbox->lock);
        note_loss(inbox);
        return;
    }
    oa__inbox_push(inbox, (oa_event){.kind = OA_EVENT_RUN_ACCEPTED,
                                     .scope = root,
                                     .metadata = metadata,
                                     .fields = fields});
}

static oa_status admit_if_room(void *data, uint64_t *again_ns, oa_error **err) {
    (void)err;
    const oa__inbox *inbox = data;
    if (inbox->count >= inbox->max_events)
        *again_ns = OA__NO_DEADLINE;
    return OA_OK;
}

bool oa__inbox_has_room(const oa__inbox *inbox) {
    return !inbox || inbox->count < inbox->max_events;
}

oa_status oa__inbox_await_room(oa__inbox *inbox, const oa_cancel *cancel, oa_error **err) {
    if (oa__inbox_has_room(inbox))
        return oa_cancel_check(cancel, err);
    return oa__wait_queue_pass(&inbox->held, admit_if_room, inbox, cancel, err);
}

/* Needs the lock. */
static void settle(question *asked) {
    if (!asked->listed)
        return;
    LIST_REMOVE(asked, link);
    asked->listed = false;
    oa__latch_open(&asked->settled);
}

static bool post_question(oa__inbox *inbox, const oa_event *event, question *asked) {
    OA__LOCKED(&inbox->lock);
    if (inbox->unwatched || inbox->closed)
        return false;
    LIST_INSERT_HEAD(&inbox->questions, asked, link);
    asked->listed = true;
    append(inbox, event);
    return true;
}

static void withdraw_question(oa__inbox *inbox, question *asked) {
    OA__LOCKED(&inbox->lock);
    settle(asked);
}

static oa_status fail_unread(oa_error **err) {
    return oa_fail(err, OA_ERR_UNSUPPORTED,
                   "only the host can answer this tool, and it does not read this run's events");
}

oa_status oa__inbox_ask(oa__inbox *inbox, oa_event event, const oa_cancel *cancel, oa_value **out,
                        oa_error **err) {
    if (!inbox)
        return fail_unread(err);
    question asked = {.number = ++inbox->last_question};
    OA_AUTO(oa_value) fields = oa_value_ref(event.fields);
    OA_TRY(oa_value_set_take(&fields, "request", OA_TEMP(oa_value_new_int(asked.number)), err));
    event.fields = fields;
    if (post_question(inbox, &event, &asked)) {
        (void)!oa__latch_wait(&asked.settled, cancel, OA__NO_DEADLINE, NULL);
        withdraw_question(inbox, &asked);
    }
    if (!asked.answered) {
        OA_TRY(oa_cancel_check(cancel, err));
        return fail_unread(err);
    }
    OA_AUTO(oa_error) failure = asked.failure;
    *out = asked.result;
    return failure ? oa__fail_again(err, failure) : OA_OK;
}

oa_status oa__inbox_answer(oa__inbox *inbox, int64_t request, const oa_value *result,
                           const oa_error *failure, oa_error **err) {
    OA__LOCKED(&inbox->lock);
    question *asked = LIST_FIRST(&inbox->questions);
    while (asked && asked->number != request)
        asked = LIST_NEXT(asked, link);
    if (!asked)
        return oa_fail(err, OA_ERR_NOT_FOUND, "no tool call waits for the answer to request %lld",
                       (long long)request);
    asked->answered = true;
    asked->failure = oa_error_ref(failure);
    asked->result = failure ? NULL : oa_value_ref(result);
    settle(asked);
    return OA_OK;
}

void oa__inbox_close(oa__inbox *inbox) {
    OA__LOCKED(&inbox->lock);
    inbox->closed = true;
    eventfd_write(inbox->fd, 1);
}

int oa__inbox_fd(const oa__inbox *inbox) {
    return inbox->fd;
}

/* NULL if there is none. The caller frees it, outside the lock. */
static entry *take_first(oa__inbox *inbox) {
    OA__LOCKED(&inbox->lock);
    entry *first = STAILQ_FIRST(&inbox->entries);
    if (!first)
        return NULL;
    STAILQ_REMOVE_HEAD(&inbox->entries, link);
    if (inbox->count-- == inbox->max_events)
        oa__wait_queue_nudge(&inbox->held);
    if (inbox->count == 0 && !inbox->closed)
        eventfd_read(inbox->fd, &(eventfd_t){0});
    return first;
}

const oa_event *oa__inbox_next(oa__inbox *inbox) {
    entry_free(inbox->current);
    inbox->current = take_first(inbox);
    return inbox->current ? &inbox->current->event : NULL;
}

bool oa__inbox_ended(oa__inbox *inbox) {
    OA__LOCKED(&inbox->lock);
    return inbox->closed && inbox->count == 0;
}

bool oa__inbox_lost_events(oa__inbox *inbox) {
    OA__LOCKED(&inbox->lock);
    return inbox->lost;
}

static void refuse_more(oa__inbox *inbox) {
    OA__LOCKED(&inbox->lock);
    inbox->unwatched = true;
    while (!LIST_EMPTY(&inbox->questions))
        settle(LIST_FIRST(&inbox->questions));
}

void oa__inbox_unwatch(oa__inbox *inbox) {
    refuse_more(inbox);
    for (entry *unread; (unread = take_first(inbox));)
        entry_free(unread);
}
