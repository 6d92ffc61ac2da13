/* A model server: its address and credentials, and JSON calls to it whose failures have the
 * categories of llm-provider §7. In these calls `err` is never NULL.
 *
 * Threads: synchronised. */
#ifndef OA_PROVIDER_ENDPOINT_H
#define OA_PROVIDER_ENDPOINT_H

#include "net/http.h"

#include <openarmature/provider.h>

/* How one vendor's API is addressed. */
typedef struct oa__vendor {
    const char *default_url; /* NULL: the caller must give one */
    const char *version;     /* the path segment, such as "v1", that a base URL may omit; or NULL */
    /* Whether a base URL with a path of its own is complete, as OpenAI's clients take it. Other
     * vendors' clients add the version to any path. */
    bool path_is_complete;
    const char *key_header; /* NULL: a bearer token */
    oa__http_header header; /* one more that every request needs, if it has a name */
} oa__vendor;

typedef struct oa__endpoint oa__endpoint;

/* Reads the options that concern the server. `api` must be set. */
OA_CHECKED oa_status oa__endpoint_new(const oa__vendor *vendor, const oa_provider_options *options,
                                      oa__endpoint **out, oa_error **err);
void oa__endpoint_free(oa__endpoint *endpoint);
OA_DEFINE_AUTO(oa__endpoint);

/* The base URL with its version. It may hold credentials. */
const char *oa__endpoint_url(const oa__endpoint *endpoint);

/* A cloud has no route that tells whether a model is there, so a `ready` can only get credentials.
 */
bool oa__endpoint_is_cloud(const oa__endpoint *endpoint);
OA_CHECKED oa_status oa__endpoint_check_credentials(const oa__endpoint *endpoint,
                                                    const oa_cancel *cancel, oa_error **err);

typedef struct oa__exchange {
    const char *path;     /* after the base URL and the version; it may have a query */
    const oa_value *body; /* sent with sorted keys, so equal values give equal bytes; NULL: a GET */
    const oa_value *trace; /* {traceparent?, tracestate?}, or NULL */
    const oa_cancel *cancel;
    unsigned json_flags; /* more flags for writing the body */
    oa_value *
        *refusal; /* optional: gets the body or the event in which the server reports an error */

    /* For a vendor's batches. */
    const char *method;       /* NULL: as `body` and `bytes` imply */
    const oa__buffer *bytes;  /* sent as they are, in place of `body` */
    const char *content_type; /* of those */
    bool is_bulk;             /* a timeout that was chosen for one reply does not shorten it */
    bool allows_error_field;  /* an `error` in a successful answer is part of what was asked for */
} oa__exchange;

/* Gives the JSON of a successful answer. */
OA_CHECKED oa_status oa__endpoint_call(const oa__endpoint *endpoint, const oa__exchange *exchange,
                                       oa_value **out, oa_error **err);

typedef struct oa__stream_reader {
    /* Takes the JSON of one event, and sets `*finished` once the reply is whole. */
    oa_status (*take)(void *data, const oa_value *event, bool *finished, oa_error **err);
    void *data;
} oa__stream_reader;

/* Reads an answer of server-sent events. One that ends before it is finished is
 * `provider_unavailable`. `*whole` is NULL, unless the server answered with plain JSON instead. */
OA_CHECKED oa_status oa__endpoint_stream(const oa__endpoint *endpoint, const oa__exchange *exchange,
                                         const oa__stream_reader *reader, oa_value **whole,
                                         oa_error **err);

/* Reads an answer of JSON lines, of any length, until it ends or the reader has finished. A line
 * that is not JSON is `provider_unavailable`. With a NULL reader, only the status counts. */
OA_CHECKED oa_status oa__endpoint_read_lines(const oa__endpoint *endpoint,
                                             const oa__exchange *exchange,
                                             const oa__stream_reader *reader, oa_error **err);
/* Fails as a call would whose answer had this status and body. A status of 0 is not known. */
OA_CHECKED oa_status oa__endpoint_refuse(const oa__endpoint *endpoint, int status,
                                         const oa_value *body, const oa_cancel *cancel,
                                         oa_error **err);
/* How long one request may take. */
uint64_t oa__endpoint_timeout_ms(const oa__endpoint *endpoint);

#endif
