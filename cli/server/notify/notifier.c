/* Sends notices from a thread of its own, and tries each again until it is taken. `oa serve` starts
 * it, and turn.c and cancel.c feed it. The thread also sweeps the store for notices that this
 * process does not hold. No server owns those, so two may send the same one, under the same id. */
#include "notify.h"

#include "clock.h"
#include "outbox.h"
#include "terminal/terminal.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_PAUSE_MS = 500,
    MAX_DOUBLINGS = 10,
    LONGEST_SLEEP_MS = 250,
    SWEEP_MS = 1000,
    /* The time that a server which is alive has to deliver its notice, before others try too. */
    HEAD_START_S = 4,
    HTTP_GONE = 410
};

struct serve_notifier {
    const char *url;
    serve_secret secret;
    oa_store *store; /* or NULL */
    const char *pipeline;
    CURLM *multi;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t stop_ms; /* 0 until it is to stop */
    atomic_size_t lost;

    pthread_mutex_t lock; /* for these four */
    void *held;           /* a tree of search.h: the id of each notice in memory, even a promise */
    struct serve_notice_list waiting; /* in the order in which they are due */
    size_t waiting_count;
    struct serve_notice_list finished; /* and yet to be removed from the store */

    /* The thread's. */
    struct serve_notice_list sending;
    size_t sending_count;
    size_t left_count; /* those that it gave up when it stopped, and that the store keeps */
    bool is_failing, has_store_failed;
    oa_value *swept_to;     /* the last id of the sweep under way, or NULL */
    uint64_t next_sweep_ms; /* 0 until the first sweep is over */
};

static int compare_ids(const void *left, const void *right) {
    return strcmp(left, right);
}

/* False if memory ran out. */
static bool hold(serve_notifier *self, const serve_notice *notice) {
    pthread_mutex_lock(&self->lock);
    bool is_held = tsearch(notice->id, &self->held, compare_ids) != NULL;
    pthread_mutex_unlock(&self->lock);
    return is_held;
}

static bool holds(serve_notifier *self, const char *id) {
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
static void count_loss(serve_notifier *self, const char *why) {
    if (self->lost++ == 0 && why)
        cli_say("oa: warning: --notify is dropping notices: %s", why);
}

static void give_up(serve_notifier *self, serve_notice *notice, const char *why) {
    count_loss(self, why);
    serve_notice_withdraw(self, notice);
}

/* A sweep finds it again if it is stored. */
static void let_go(serve_notifier *self, serve_notice *notice, const char *why) {
    if (!notice->is_stored)
        count_loss(self, why);
    serve_notice_leave(self, notice);
}

/* A full queue lets go of the notice that is due last, which has failed most. */
static void enqueue(serve_notifier *self, serve_notice *notice) {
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
        let_go(self, dropped, "too many are waiting");
}

static serve_notice *take_due(serve_notifier *self) {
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

/* Promises. */

/* It is held before it is stored, so that our own sweep passes over it. `subject` is taken. */
static serve_notice *promise(serve_notifier *self, oa_value *subject) {
    OA_AUTO(oa_value) owned = subject;
    OA_AUTO(serve_notice) notice = serve_notice_new(NULL, owned);
    OA_AUTO(oa_error) error = NULL;
    if (!notice || !hold(self, notice)) {
        count_loss(self, "out of memory");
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
        let_go(notifier, notice, "out of memory");
    else
        enqueue(notifier, notice);
    curl_multi_wakeup(notifier->multi);
}

/* The thread. */

static void leave_for_next_server(serve_notifier *self, serve_notice *notice) {
    self->left_count += notice->is_stored;
    let_go(self, notice, NULL);
}

static void try_later(serve_notifier *self, serve_notice *notice, uint64_t asked_ms) {
    uint64_t pause_ms = (uint64_t)FIRST_PAUSE_MS << MIN(notice->failures, MAX_DOUBLINGS);
    notice->failures++;
    notice->due_ms = cli_now_ms() + MIN(MAX(pause_ms, asked_ms), SERVE_NOTICE_MAX_PAUSE_S * 1000UL);
    if (self->stop_ms)
        leave_for_next_server(self, notice);
    else if (time(NULL) - notice->happened_at > SERVE_NOTICE_LIFE_S)
        give_up(self, notice, "they have failed for a day");
    else
        enqueue(self, notice);
}

static void start_due(serve_notifier *self) {
    for (serve_notice *notice;
         self->sending_count < SERVE_NOTICES_AT_ONCE && (notice = take_due(self));) {
        if (notice->is_stored && !serve_outbox_has(self->store, notice)) {
            serve_notice_leave(self, notice);
        } else if (serve_notice_begin_try(notice, self->url, &self->secret) &&
                   curl_multi_add_handle(self->multi, notice->request) == CURLM_OK) {
            TAILQ_INSERT_TAIL(&self->sending, notice, link);
            self->sending_count++;
        } else {
            serve_notice_end_try(notice);
            try_later(self, notice, 0);
        }
    }
}

static void end_try(serve_notifier *self, serve_notice *notice) {
    curl_multi_remove_handle(self->multi, notice->request);
    serve_notice_end_try(notice);
    TAILQ_REMOVE(&self->sending, notice, link);
    self->sending_count--;
}

static void settle(serve_notifier *self, CURL *request, CURLcode result) {
    void *notice = NULL;
    long status = 0;
    curl_off_t asked_s = 0;
    curl_easy_getinfo(request, CURLINFO_PRIVATE, &notice);
    curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(request, CURLINFO_RETRY_AFTER, &asked_s);
    end_try(self, notice);
    bool failed = status / 100 != 2;
    if (failed && !self->is_failing && status)
        cli_say("oa: warning: --notify: the receiver answered %ld", status);
    else if (failed && !self->is_failing)
        cli_say("oa: warning: --notify: %s", curl_easy_strerror(result));
    self->is_failing = failed;
    if (!failed)
        serve_notice_withdraw(self, notice);
    else if (status == HTTP_GONE)
        give_up(self, notice, "the receiver wants no more");
    else
        try_later(self, notice, (uint64_t)MIN(MAX(asked_s, 0), SERVE_NOTICE_MAX_PAUSE_S) * 1000);
}

static void leave_all(serve_notifier *self, struct serve_notice_list *notices) {
    for (serve_notice *next = TAILQ_FIRST(notices); next;) {
        serve_notice *notice = next;
        next = TAILQ_NEXT(notice, link);
        serve_notice_leave(self, notice);
    }
    TAILQ_INIT(notices);
}

/* They stay held until then, or a sweep would send them again. */
static oa_status remove_finished(serve_notifier *self, oa_error **err) {
    struct serve_notice_list finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&self->lock);
    TAILQ_CONCAT(&finished, &self->finished, link);
    pthread_mutex_unlock(&self->lock);
    oa_status status = serve_outbox_remove(self->store, &finished, err);
    if (status == OA_OK)
        leave_all(self, &finished);
    pthread_mutex_lock(&self->lock);
    TAILQ_CONCAT(&self->finished, &finished, link);
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* Whoever left the notices that a server finds when it starts is most likely gone. */
static oa_status adopt(serve_notifier *self, const char *id, const oa_value *entry,
                       oa_error **err) {
    OA_AUTO(serve_notice) notice = NULL;
    if (!holds(self, id))
        OA_TRY(serve_outbox_read(self->store, self->pipeline, id, entry,
                                 self->next_sweep_ms ? HEAD_START_S : 0, &notice, err));
    if (!notice || !hold(self, notice))
        return OA_OK;
    if (notice->body)
        enqueue(self, OA_MOVE(notice));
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
static void tend_store(serve_notifier *self) {
    OA_AUTO(oa_error) error = NULL;
    bool failed =
        remove_finished(self, &error) || (is_time_to_sweep(self) && sweep_page(self, &error));
    if (failed && !self->has_store_failed)
        cli_say("oa: warning: --notify cannot use the store: %s", oa_error_summary(error));
    self->has_store_failed |= failed;
}

static void *send_notices(void *data) {
    serve_notifier *self = data;
    for (;;) {
        int count = 0;
        curl_multi_perform(self->multi, &count);
        for (const CURLMsg *ended; (ended = curl_multi_info_read(self->multi, &count));)
            settle(self, ended->easy_handle, ended->data.result);
        uint64_t stop_ms = self->stop_ms;
        tend_store(self);
        start_due(self);
        if (stop_ms && (self->sending_count == 0 || cli_now_ms() >= stop_ms))
            return NULL;
        curl_multi_poll(self->multi, NULL, 0, self->swept_to ? 1 : LONGEST_SLEEP_MS, NULL);
    }
}

/* Starting and stopping. */

static oa_status check_url(const char *url, oa_error **err) {
    CURLU *parsed = curl_url();
    char *scheme = NULL;
    bool fits = parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
                !curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
                (!strcmp(scheme, "http") || !strcmp(scheme, "https"));
    curl_free(scheme);
    curl_url_cleanup(parsed);
    return fits ? OA_OK : oa_fail(err, OA_ERR_INVALID, "--notify must be an http or https URL");
}

oa_status serve_notifier_new(const char *url, const char *secret, serve_notifier **out,
                             oa_error **err) {
    OA_AUTO(serve_notifier) self = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (serve_notifier){.url = url,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .waiting = TAILQ_HEAD_INITIALIZER(self->waiting),
                             .finished = TAILQ_HEAD_INITIALIZER(self->finished),
                             .sending = TAILQ_HEAD_INITIALIZER(self->sending)};
    OA_TRY(check_url(url, err));
    OA_TRY(serve_secret_read(secret, &self->secret, err));
    self->multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    OA_TRY(cli_made(self->multi, err));
    *out = OA_MOVE(self);
    return OA_OK;
}

oa_status serve_notifier_start(serve_notifier *notifier, oa_store *store, const char *pipeline,
                               oa_error **err) {
    notifier->store = store;
    notifier->pipeline = pipeline;
    notifier->has_thread = pthread_create(&notifier->thread, NULL, send_notices, notifier) == 0;
    return notifier->has_thread ? OA_OK
                                : oa_fail(err, OA_ERR_FAILED, "cannot start a thread for --notify");
}

void serve_notifier_free(serve_notifier *notifier) {
    if (!notifier)
        return;
    notifier->stop_ms = cli_now_ms() + SERVE_NOTICE_FLUSH_MS;
    if (notifier->has_thread) {
        curl_multi_wakeup(notifier->multi);
        pthread_join(notifier->thread, NULL);
    }
    for (serve_notice *notice; (notice = TAILQ_FIRST(&notifier->sending));) {
        end_try(notifier, notice);
        leave_for_next_server(notifier, notice);
    }
    for (serve_notice *notice; (notice = take_due(notifier));)
        leave_for_next_server(notifier, notice);
    leave_all(notifier, &notifier->finished);
    size_t left = notifier->left_count;
    size_t lost = notifier->lost;
    if (left > 0)
        cli_say("oa: --notify leaves %zu notice%s for the next server", left, left == 1 ? "" : "s");
    if (lost > 0)
        cli_say("oa: warning: --notify could not deliver %zu notice%s", lost, lost == 1 ? "" : "s");
    oa_value_free(notifier->swept_to);
    curl_multi_cleanup(notifier->multi);
    pthread_mutex_destroy(&notifier->lock);
    OPENSSL_cleanse(&notifier->secret, sizeof notifier->secret);
    free(notifier);
}
