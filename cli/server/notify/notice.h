/* One notice: its text, and the request that carries it. Threads: one at a time. */
#ifndef CLI_SERVER_NOTICE_H
#define CLI_SERVER_NOTICE_H

#include "notify.h"

#include <curl/curl.h>
#include <sys/queue.h>
#include <time.h>

#define SERVE_MIN_SECRET_BYTES 24
#define SERVE_MAX_SECRET_BYTES 64

typedef struct serve_secret {
    unsigned char bytes[SERVE_MAX_SECRET_BYTES + 2]; /* base64 is decoded three at a time */
    int length;
} serve_secret;

struct serve_notice {
    char id[sizeof "msg_0123456789abcdef0123456789abcdef"]; /* the same at each try */
    oa_value *subject; /* `{run_id, invocation_id, epoch}`, and any `is_cancellation` */
    bool is_stored;
    oa_value *body; /* these two once it is known what it tells */
    time_t happened_at;
    uint64_t due_ms;
    unsigned failures;
    CURL *request; /* these two only during a try */
    struct curl_slist *headers;
    TAILQ_ENTRY(serve_notice) link;
};

TAILQ_HEAD(serve_notice_list, serve_notice);

/* Reads "whsec_" and base64. */
OA_CHECKED oa_status serve_secret_read(const char *text, serve_secret *out, oa_error **err);

/* Without an `id`, it gets a new one. NULL if memory ran out, or if `subject` is. */
serve_notice *serve_notice_new(const char *id, const oa_value *subject);
void serve_notice_free(serve_notice *notice);
OA_DEFINE_AUTO(serve_notice);
/* Gives it its body. `status` is "completed", "suspended" or "failed". */
OA_CHECKED oa_status serve_notice_write(serve_notice *notice, const char *pipeline,
                                        const char *status, time_t happened_at, oa_error **err);
/* Makes `request`, signed as of now. False if memory ran out. End the try either way. */
bool serve_notice_begin_try(serve_notice *notice, const char *url, const serve_secret *secret);
void serve_notice_end_try(serve_notice *notice);

#endif
