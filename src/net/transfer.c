/* Holds one request and its answer while they pass between two threads: the caller's, which waits
 * in http.c, and the one in loop.c, which receives the bytes. */
#include "net/transfer.h"

#include "base/clock.h"

#include <inttypes.h>

static bool has_reached(const oa__http_response *response, oa__http_goal goal) {
    return response->done || (goal == OA__HTTP_HEAD && response->status != 0) ||
           (goal == OA__HTTP_MORE && response->arrived.length > 0);
}

/* The caller sleeps through whatever it is not waiting for. */
static void note_progress(oa__http_response *response) {
    response->heard_ns = oa__monotonic_ns();
    if (response->waiter && has_reached(response, response->goal))
        oa__latch_open(OA_MOVE(response->waiter));
}

static void end_head(oa__http_response *response) {
    long status = 0;
    curl_easy_getinfo(response->job.easy, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
        oa__buffer_truncate(&response->headers, 0);
        return;
    }
    OA__LOCKED(&response->mutex);
    response->status = (int)status;
    note_progress(response);
}

static size_t on_header(char *line, size_t size, size_t length, void *data) {
    (void)size;
    oa__http_response *response = data;
    response->header_bytes += length;
    if (response->header_bytes > OA__HTTP_MAX_HEADER_BYTES)
        return CURL_WRITEFUNC_ERROR;
    if (response->status != 0) /* a trailer */
        return length;
    if (line[0] == '\r' || line[0] == '\n')
        end_head(response);
    else
        oa__headers_add_line(&response->headers, line, length);
    response->out_of_memory = response->headers.failed;
    return response->out_of_memory ? CURL_WRITEFUNC_ERROR : length;
}

static size_t on_body(char *bytes, size_t size, size_t length, void *data) {
    (void)size;
    oa__http_response *response = data;
    response->body_bytes += length;
    if (response->body_bytes > response->max_bytes)
        return CURL_WRITEFUNC_ERROR;
    OA__LOCKED(&response->mutex);
    oa__buffer_append(&response->arrived, bytes, length);
    response->out_of_memory = response->arrived.failed;
    note_progress(response);
    return response->out_of_memory ? CURL_WRITEFUNC_ERROR : length;
}

static void on_done(oa__loop_job *job, CURLcode result) {
    oa__http_response *response = (oa__http_response *)job;
    OA__LOCKED(&response->mutex);
    response->result = result == CURLE_OK && response->status == 0 ? CURLE_PARTIAL_FILE : result;
    response->done = true;
    note_progress(response);
}

oa_status oa__transfer_start(oa_http *http, const oa__http_request *request, CURLU **url,
                             uint64_t deadline_ns, oa__http_response **out, oa_error **err) {
    OA_AUTO(oa__http_response) response = OA__NEW(oa__http_response);
    OA_TRY(oa__made(response, err));
    pthread_mutex_init(&response->mutex, NULL);
    response->http = oa_http_ref(http);
    response->url = OA_MOVE(*url);
    response->cancel = request->cancel;
    response->timeout_ms = request->timeout_ms;
    response->deadline_ns = deadline_ns;
    response->max_bytes = request->max_response_bytes;
    response->job.on_done = on_done;
    CURL *easy = response->job.easy = curl_easy_init();
    OA_TRY(oa__made(easy, err));
    OA_TRY(oa__easy_configure(response, request, err));
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, response);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, response);
    response->started = true;
    oa__loop_start(http->loop, &response->job);
    *out = OA_MOVE(response);
    return OA_OK;
}

/* Called with the mutex held, which it lets go of meanwhile. */
static void sleep_until(oa__http_response *response, oa__http_goal goal, const oa_cancel *cancel,
                        uint64_t deadline_ns) {
    oa__latch latch = {0};
    response->waiter = &latch;
    response->goal = goal;
    pthread_mutex_unlock(&response->mutex);
    oa_status woken = oa__latch_wait(&latch, cancel, deadline_ns, NULL);
    (void)woken; /* the caller looks for itself */
    pthread_mutex_lock(&response->mutex);
    response->waiter = NULL;
}

/* Before the head there is no such thing as silence, since a model may think for minutes. The
 * time is then only when to look again. */
static uint64_t idle_deadline(const oa__http_response *response, uint64_t now_ns) {
    uint64_t since = response->status != 0 ? response->heard_ns : now_ns;
    uint64_t idle_ms = response->http->idle_timeout_ms;
    return idle_ms > (OA__NO_DEADLINE - since) / OA__NS_PER_MS ? OA__NO_DEADLINE
                                                               : since + idle_ms * OA__NS_PER_MS;
}

static oa_status await(oa__http_response *response, oa__http_goal goal, oa_error **err) {
    while (!has_reached(response, goal)) {
        OA_TRY(oa_cancel_check(response->cancel, err));
        uint64_t now = oa__monotonic_ns();
        uint64_t idle = idle_deadline(response, now);
        if (now >= response->deadline_ns)
            return oa__transfer_fail(response, OA_ERR_TIMEOUT, OA__HTTP_READ_TIMEOUT, err,
                                     "no complete answer within %" PRIu64 " ms",
                                     response->timeout_ms);
        if (now >= idle)
            return oa__transfer_fail(response, OA_ERR_TIMEOUT, OA__HTTP_READ_TIMEOUT, err,
                                     "the answer fell silent for %" PRIu64 " ms",
                                     response->http->idle_timeout_ms);
        sleep_until(response, goal, response->cancel,
                    idle < response->deadline_ns ? idle : response->deadline_ns);
    }
    return OA_OK;
}

/* The two buffers change places, so a stream allocates no more once they have grown. */
static void hand_over(oa__http_response *response) {
    oa__buffer spare = response->body;
    response->body = response->arrived;
    response->arrived = spare;
}

oa_status oa__transfer_wait(oa__http_response *response, oa__http_goal goal, oa_error **err) {
    oa__buffer_truncate(&response->body, 0);
    OA__LOCKED(&response->mutex);
    OA_TRY(await(response, goal, err));
    if (goal == OA__HTTP_HEAD && response->status != 0)
        return oa__buffer_check(&response->headers, err);
    hand_over(response);
    OA_TRY(oa__buffer_check(&response->body, err));
    if (goal == OA__HTTP_MORE && response->body.length > 0)
        return OA_OK;
    return response->result == CURLE_OK ? OA_OK : oa__easy_failure(response, err);
}

/* libcurl reads the caller's body until the loop has let go of the transfer. */
static void abandon(oa__http_response *response) {
    OA__LOCKED(&response->mutex);
    if (!response->done)
        oa__loop_abandon(response->http->loop, &response->job);
    while (!response->done)
        sleep_until(response, OA__HTTP_END, NULL, OA__NO_DEADLINE);
}

void oa__http_response_free(oa__http_response *response) {
    if (!response)
        return;
    if (response->started)
        abandon(response);
    curl_easy_cleanup(response->job.easy);
    curl_url_cleanup(response->url);
    oa__headers_free(response->request_headers);
    oa__buffer_free(&response->headers);
    oa__buffer_free(&response->arrived);
    oa__buffer_free(&response->body);
    oa_http_free(response->http);
    pthread_mutex_destroy(&response->mutex);
    oa__free(response);
}
