/* Sends notices from a thread of its own, and tries each again until it is taken. `oa serve` starts
 * it, and promise.c and sweep.c feed it. */
#include "parts.h"

#include "clock.h"
#include "outbox.h"
#include "terminal/terminal.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_PAUSE_MS = 500,
    MAX_DOUBLINGS = 10,
    LONGEST_SLEEP_MS = 250,
    HTTP_GONE = 410
};

static void leave_for_next_server(serve_notifier *self, serve_notice *notice) {
    self->left_count += notice->is_stored;
    serve_notice_let_go(self, notice, NULL);
}

static void try_later(serve_notifier *self, serve_notice *notice, uint64_t asked_ms) {
    uint64_t pause_ms = (uint64_t)FIRST_PAUSE_MS << MIN(notice->failures, MAX_DOUBLINGS);
    notice->failures++;
    notice->due_ms = cli_now_ms() + MIN(MAX(pause_ms, asked_ms), SERVE_NOTICE_MAX_PAUSE_S * 1000UL);
    if (self->stop_ms)
        leave_for_next_server(self, notice);
    else if (time(NULL) - notice->happened_at > SERVE_NOTICE_LIFE_S)
        serve_notice_give_up(self, notice, "they have failed for a day");
    else
        serve_notice_enqueue(self, notice);
}

static void start_due(serve_notifier *self) {
    for (serve_notice *notice;
         self->sending_count < SERVE_NOTICES_AT_ONCE && (notice = serve_take_due_notice(self));) {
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
        serve_notice_give_up(self, notice, "the receiver wants no more");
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
        bool has_more = serve_tend_outbox(self);
        start_due(self);
        if (stop_ms && (self->sending_count == 0 || cli_now_ms() >= stop_ms))
            return NULL;
        curl_multi_poll(self->multi, NULL, 0, has_more ? 0 : LONGEST_SLEEP_MS, NULL);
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
    for (serve_notice *notice; (notice = serve_take_due_notice(notifier));)
        leave_for_next_server(notifier, notice);
    serve_leave_notices(notifier, &notifier->finished);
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
