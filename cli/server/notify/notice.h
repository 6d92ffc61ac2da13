/* One notice: its text, and the request that carries it. Threads: one at a time. */
#ifndef CLI_SERVER_NOTICE_H
#define CLI_SERVER_NOTICE_H

#include "command.h"

#include <curl/curl.h>
#include <sys/queue.h>

#define SERVE_MIN_SECRET_BYTES 24
#define SERVE_MAX_SECRET_BYTES 64

typedef struct serve_secret {
    unsigned char bytes[SERVE_MAX_SECRET_BYTES + 2]; /* base64 is decoded three at a time */
    int length;
} serve_secret;

typedef struct serve_notice {
    char id[sizeof "msg_0123456789abcdef0123456789abcdef"]; /* the same at each try */
    oa_value *body;
    uint64_t made_ms, due_ms;
    unsigned failures;
    CURL *request; /* these two only during a try */
    struct curl_slist *headers;
    TAILQ_ENTRY(serve_notice) link;
} serve_notice;

/* Reads "whsec_" and base64. */
OA_CHECKED oa_status serve_secret_read(const char *text, serve_secret *out, oa_error **err);

/* NULL if memory ran out. */
serve_notice *serve_notice_new(const char *pipeline, const char *run_id, oa_ending ending);
void serve_notice_free(serve_notice *notice);
/* Makes `request`, signed as of now. False if memory ran out. End the try either way. */
bool serve_notice_begin_try(serve_notice *notice, const char *url, const serve_secret *secret);
void serve_notice_end_try(serve_notice *notice);

#endif
