/* One request and its answer, shared by the thread that waits and the loop's thread. */
#ifndef OA_NET_TRANSFER_H
#define OA_NET_TRANSFER_H

#include "base/cancel.h"
#include "base/memory.h"
#include "base/thread.h"
#include "net/http.h"
#include "net/loop.h"

#define OA__HTTP_MAX_HEADER_BYTES ((size_t)256 << 10)

struct oa_http {
    oa__refs refs;
    char *ca_file, *certificate_file, *key_file, *proxy;
    uint64_t connect_timeout_ms, idle_timeout_ms;
    bool http2;
    pthread_mutex_t mutex; /* guards what follows, which is NULL until the first request */
    oa__loop *loop;
    char *last_url_text;
    CURLU *last_url;
};

/* How much of the answer a caller waits for. */
typedef enum oa__http_goal {
    OA__HTTP_HEAD,
    OA__HTTP_MORE,
    OA__HTTP_END
} oa__http_goal;

struct oa__http_response {
    oa__loop_job job; /* first, so that a job is its response */
    oa_http *http;
    CURLU *url;
    struct curl_slist *request_headers;
    const oa_cancel *cancel;
    uint64_t timeout_ms, deadline_ns;
    size_t max_bytes;
    oa__buffer body; /* what has been handed over */
    bool started;

    /* The loop's thread writes these until `status` is set. */
    oa__buffer headers; /* each name and each value ends in a NUL */
    /* And these until `done` is. */
    size_t header_bytes, body_bytes;
    CURLcode result;
    int socket_errno;
    bool out_of_memory;
    char detail[CURL_ERROR_SIZE];

    pthread_mutex_t mutex; /* guards what follows */
    int status;
    bool done;
    oa__buffer arrived;
    uint64_t heard_ns;
    oa__latch *waiter;
    oa__http_goal goal;
};

/* Takes `*url`. `request->timeout_ms` is not 0, and `deadline_ns` is when it runs out. */
OA_CHECKED oa_status oa__transfer_start(oa_http *http, const oa__http_request *request, CURLU **url,
                                        uint64_t deadline_ns, oa__http_response **out,
                                        oa_error **err);
/* Unless the goal is the head, what has arrived then becomes the body. */
OA_CHECKED oa_status oa__transfer_wait(oa__http_response *response, oa__http_goal goal,
                                       oa_error **err);

/* easy.c: what libcurl is told, and what its failures mean. */
OA_CHECKED oa_status oa__easy_configure(oa__http_response *response,
                                        const oa__http_request *request, oa_error **err);
OA_CHECKED oa_status oa__easy_failure(const oa__http_response *response, oa_error **err);
/* Fails with the summary "<origin>: <what>". */
OA_CHECKED oa_status oa__transfer_fail(const oa__http_response *response, oa_status status,
                                       const char *type, oa_error **err, const char *format, ...)
    OA_PRINTF(5, 6);

/* headers.c */
OA_CHECKED oa_status oa__headers_build(const oa__http_request *request, struct curl_slist **out,
                                       oa_error **err);
void oa__headers_free(struct curl_slist *list);
/* Adds one line of a response's head to `headers`. */
void oa__headers_add_line(oa__buffer *headers, const char *line, size_t length);

/* url.c */
static inline void CURLU_free(CURLU *url) {
    curl_url_cleanup(url);
}
OA_DEFINE_AUTO(CURLU);
OA_CHECKED oa_status oa__url_parse(const char *text, CURLU **out, oa_error **err);
bool oa__url_is_secure(CURLU *url);
void oa__url_append_origin(oa__buffer *out, CURLU *url);
/* Where `location` leads, or NULL if that is no place to send what was meant for `from`. */
CURLU *oa__url_follow(CURLU *from, const char *location);

#endif
