/* Sends notices from a thread of its own, and tries each again until it is taken. `oa serve` starts
 * it, and live_run.c and cancel.c feed it. Notices are kept in memory only, since the store has
 * what they tell of. */
#include "notify.h"

#include "clock.h"
#include "notice.h"
#include "terminal/terminal.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_PAUSE_MS = 500,
    MAX_DOUBLINGS = 10,
    LONGEST_SLEEP_MS = 250,
    HTTP_GONE = 410
};

TAILQ_HEAD(notice_list, serve_notice);

struct serve_notifier {
    const char *url;
    serve_secret secret;
    CURLM *multi;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t stop_ms; /* 0 until it is to stop */
    atomic_size_t lost;

    pthread_mutex_t lock;       /* for these two */
    struct notice_list waiting; /* in the order in which they are due */
    size_t waiting_count;

    /* The thread's. */
    struct notice_list sending;
    size_t sending_count;
    bool is_failing;
};

/* Only the first is told of at once, and the rest when the server stops. */
static void lose(serve_notifier *self, serve_notice *notice, const char *why) {
    if (self->lost++ == 0 && why)
        cli_say("oa: warning: --notify is dropping notices: %s", why);
    if (notice)
        serve_notice_free(notice);
}

/* A full queue gives up the notice that is due last, which has failed most. */
static void enqueue(serve_notifier *self, serve_notice *notice) {
    serve_notice *dropped = NULL;
    pthread_mutex_lock(&self->lock);
    serve_notice *before = TAILQ_LAST(&self->waiting, notice_list);
    while (before && before->due_ms > notice->due_ms)
        before = TAILQ_PREV(before, notice_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&self->waiting, before, notice, link);
    else
        TAILQ_INSERT_HEAD(&self->waiting, notice, link);
    if (self->waiting_count == SERVE_MAX_NOTICES) {
        dropped = TAILQ_LAST(&self->waiting, notice_list);
        TAILQ_REMOVE(&self->waiting, dropped, link);
    } else {
        self->waiting_count++;
    }
    pthread_mutex_unlock(&self->lock);
    if (dropped)
        lose(self, dropped, "too many are waiting");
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

void serve_notify(serve_notifier *notifier, const char *pipeline, const char *run_id,
                  oa_ending ending) {
    if (!notifier)
        return;
    serve_notice *notice = serve_notice_new(pipeline, run_id, ending);
    if (notice)
        enqueue(notifier, notice);
    else
        lose(notifier, NULL, "out of memory");
    curl_multi_wakeup(notifier->multi);
}

/* The thread. */

static void try_later(serve_notifier *self, serve_notice *notice, uint64_t asked_ms) {
    uint64_t pause_ms = (uint64_t)FIRST_PAUSE_MS << MIN(notice->failures, MAX_DOUBLINGS);
    notice->failures++;
    notice->due_ms = cli_now_ms() + MIN(MAX(pause_ms, asked_ms), SERVE_NOTICE_MAX_PAUSE_S * 1000UL);
    if (self->stop_ms)
        lose(self, notice, NULL);
    else if (notice->due_ms - notice->made_ms > SERVE_NOTICE_LIFE_S * 1000UL)
        lose(self, notice, "they have failed for a day");
    else
        enqueue(self, notice);
}

static void start_due(serve_notifier *self) {
    for (serve_notice *notice;
         self->sending_count < SERVE_NOTICES_AT_ONCE && (notice = take_due(self));) {
        if (serve_notice_begin_try(notice, self->url, &self->secret) &&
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
        serve_notice_free(notice);
    else if (status == HTTP_GONE)
        lose(self, notice, "the receiver wants no more");
    else
        try_later(self, notice, (uint64_t)MIN(MAX(asked_s, 0), SERVE_NOTICE_MAX_PAUSE_S) * 1000);
}

static void *send_notices(void *data) {
    serve_notifier *self = data;
    for (;;) {
        int count = 0;
        curl_multi_perform(self->multi, &count);
        for (const CURLMsg *ended; (ended = curl_multi_info_read(self->multi, &count));)
            settle(self, ended->easy_handle, ended->data.result);
        uint64_t stop_ms = self->stop_ms;
        start_due(self);
        if (stop_ms && (self->sending_count == 0 || cli_now_ms() >= stop_ms))
            return NULL;
        curl_multi_poll(self->multi, NULL, 0, LONGEST_SLEEP_MS, NULL);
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

oa_status serve_notifier_start(const char *url, const char *secret, serve_notifier **out,
                               oa_error **err) {
    OA_AUTO(serve_notifier) self = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (serve_notifier){.url = url,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .waiting = TAILQ_HEAD_INITIALIZER(self->waiting),
                             .sending = TAILQ_HEAD_INITIALIZER(self->sending)};
    OA_TRY(check_url(url, err));
    OA_TRY(serve_secret_read(secret, &self->secret, err));
    self->multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;
    OA_TRY(cli_made(self->multi, err));
    self->has_thread = pthread_create(&self->thread, NULL, send_notices, self) == 0;
    if (!self->has_thread)
        return oa_fail(err, OA_ERR_FAILED, "cannot start a thread for --notify");
    *out = OA_MOVE(self);
    return OA_OK;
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
        lose(notifier, notice, NULL);
    }
    for (serve_notice *notice; (notice = take_due(notifier));)
        lose(notifier, notice, NULL);
    size_t lost = notifier->lost;
    if (lost > 0)
        cli_say("oa: warning: --notify could not deliver %zu notice%s", lost, lost == 1 ? "" : "s");
    curl_multi_cleanup(notifier->multi);
    pthread_mutex_destroy(&notifier->lock);
    OPENSSL_cleanse(&notifier->secret, sizeof notifier->secret);
    free(notifier);
}
