/* A vendor's API for answering many requests later, at a lower price. src/llm/batches has a table
 * for each vendor, and src/batch/waves drives them.
 *
 * Threads: the tables are immutable. `err` is never NULL. */
#ifndef OA_PROVIDER_BATCHES_BATCH_API_H
#define OA_PROVIDER_BATCHES_BATCH_API_H

#include "provider/endpoint.h"

/* How far the vendor's clock may be behind ours, for a search by time. */
#define OA__VENDOR_CLOCK_SLACK_S 86400

/* One batch at a vendor. */
typedef struct oa__vendor_batch {
    const oa__endpoint *endpoint;
    const char *path;  /* at which each of its requests would be sent alone */
    const char *token; /* ours, and random. Each request's custom id begins with it. */
    const char *id;    /* the vendor's, or NULL if that is not known */
    int64_t count;     /* of its requests */
    int64_t sent_at;   /* in seconds since the Unix epoch */
    const oa_cancel *cancel;
} oa__vendor_batch;

typedef struct oa__vendor_result {
    const char *custom_id; /* NULL if the vendor names the request by `line` */
    int64_t line;          /* from 1. With neither, this is why the whole batch failed. */
    int status; /* as HTTP would have it, or 0 for an error that only its body explains */
    const oa_value *body;
    bool lacks_room; /* the whole batch was turned away because too much is queued */
} oa__vendor_result;

typedef struct oa__result_reader {
    oa_status (*take)(void *data, const oa__vendor_result *result, oa_error **err);
    void *data;
} oa__result_reader;

typedef struct oa__batch_api {
    /* The most that one batch is given, which is within the vendor's own limits. */
    size_t max_requests, max_bytes;
    /* Appends a request, whose body is JSON text, and then one byte that parts it from the next. */
    void (*write_request)(const char *path, const char *custom_id, const oa_value *body,
                          oa__buffer *out);
    /* Creates the batch from what `write_request` wrote. It is never tried twice. */
    oa_status (*submit)(const oa__vendor_batch *batch, const char *requests, size_t length,
                        oa_value **id, oa_error **err);
    /* Looks for a batch whose id was never learnt. If `*id` stays NULL, `*is_undecided` says that
     * the vendor has one which may yet prove to be it. */
    oa_status (*find)(const oa__vendor_batch *batch, oa_value **id, bool *is_undecided,
                      oa_error **err);
    /* If the batch has ended, gives its results in any order. One that expired or was cancelled may
     * be left out. */
    oa_status (*collect)(const oa__vendor_batch *batch, const oa__result_reader *reader,
                         bool *has_ended, oa_error **err);
    /* Deletes what the vendor keeps of the requests and results, also without an id. */
    oa_status (*remove)(const oa__vendor_batch *batch, oa_error **err);
} oa__batch_api;

#endif
