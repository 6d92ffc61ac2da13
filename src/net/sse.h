/* Server-sent events, as the HTML standard defines them.
 *
 *     OA__SSE(sse);
 *     for (const oa__sse_event *event;;) {
 *         OA_TRY(oa__sse_read(&sse, response, &event, err));
 *         if (!event)
 *             break;
 *         ...
 *     }
 *
 * Comments and events without data are skipped. Lines may end in LF, CRLF or CR, and the stream
 * may be split anywhere. Unlike a browser, it gives the last event even if the blank line after it
 * is missing, so long as the response itself ended cleanly. */
#ifndef OA_NET_SSE_H
#define OA_NET_SSE_H

#include "net/http.h"

typedef struct oa__sse_event {
    const char *name; /* "message" unless the server gave one */
    const char *data; /* never empty; a NUL follows it */
    size_t length;
    const char *id; /* the last that the stream gave, or "" */
} oa__sse_event;

/* Zero is a parser at the start of a stream. The fields are its own. */
typedef struct oa__sse {
    oa__buffer input, name, data, id;
    oa__buffer next_id; /* becomes `id` when its event is whole */
    size_t line;        /* where the first unread line starts in `input` */
    size_t scanned;     /* how far `input` is known to hold no line end */
    size_t unfed;       /* how much of the response's body is not yet in `input` */
    oa__sse_event event;
    bool started, after_cr, ended, has_next_id;
} oa__sse;

#define OA__SSE(name) __attribute__((cleanup(oa__sse_free))) oa__sse name = {0}
void oa__sse_free(oa__sse *sse);

/* The next event of an open response, or NULL at its end. It lasts until the next call. */
OA_CHECKED oa_status oa__sse_read(oa__sse *sse, oa__http_response *response,
                                  const oa__sse_event **out, oa_error **err);

/* The last id that a whole event gave, even one without data, or "". */
static inline const char *oa__sse_last_id(const oa__sse *sse) {
    return oa__buffer_text(&sse->id);
}

/* The same for bytes from elsewhere. Feeding none ends the stream. */
void oa__sse_feed(oa__sse *sse, const char *bytes, size_t length);
/* `*out` is NULL when the bytes fed so far hold no further event. */
OA_CHECKED oa_status oa__sse_next(oa__sse *sse, const oa__sse_event **out, oa_error **err);

#endif
