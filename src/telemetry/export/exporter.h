/* The parts of an exporter:
 *
 *     exporter.c     the sink and the sampler
 *     settings.c     defaults, and the caller's options
 *     environment.c  the same settings from OTEL_* and LANGFUSE_* variables
 *     meter.c        adds measurements up, and queues the totals
 *     queue.c        one signal's batches, and the task that sends them
 *     send.c         one batch's requests: retries, splitting and cutting
 *     scores.c       an evaluation's scores, which are no OTLP
 *     request.c      one request, and what its answer means
 */
#ifndef OA_TELEMETRY_EXPORT_EXPORTER_H
#define OA_TELEMETRY_EXPORT_EXPORTER_H

#include "telemetry/export/otlp.h"

#include <openarmature/cancel.h>
#include <openarmature/exporter.h>

#define OA__EXPORT_DEFAULT_QUEUE_BYTES (UINT64_C(32) << 20)
#define OA__EXPORT_DEFAULT_BATCH_BYTES UINT64_C(1000000)
#define OA__EXPORT_MAX_ANSWER_BYTES ((size_t)4 << 20)
#define OA__EXPORT_MAX_RETRY_AFTER_MS UINT64_C(300000)
#define OA__METER_MAX_SERIES 2000

/* Where and how one signal is sent. Any limit or time may be OA_UNLIMITED. */
typedef struct oa__route {
    oa__signal signal;
    const char *backend; /* for messages */
    char *url;           /* NULL if the signal is off */
    oa_value *headers;
    oa_http *http;
    bool json, gzip;
    bool status_is_all; /* the body of a success is no OTLP response */
    bool lists_errors;  /* it is JSON, with one of `errors` for each item that was refused */
    uint64_t request_timeout_ms;
    uint64_t batch_timeout_ms; /* for a batch's retries, less any wait that the backend asks for */
    uint64_t delay_ms;
    uint64_t batch_bytes, batch_items, queue_bytes, queue_items;
    oa__otlp_limits limits;
    oa__buffer resource; /* encoded */
} oa__route;

typedef struct oa__export_settings {
    oa__route routes[OA__SIGNAL_COUNT];
    char *scores_url; /* Langfuse's; NULL for any other backend */
    oa_value *resource;
    double sample_ratio;
    bool follow_parent; /* a remote caller's decision outranks the ratio */
    bool delta;         /* metrics start again from zero after each export */
} oa__export_settings;

/* settings.c */

/* Declares the default settings, with every signal off. */
#define OA__EXPORT_SETTINGS(name)                                                 \
    __attribute__((cleanup(oa__export_settings_free))) oa__export_settings name = \
        oa__export_defaults()
oa__export_settings oa__export_defaults(void);
void oa__export_settings_free(oa__export_settings *settings);
/* Turns a signal on. `path` is added to `url`: NULL means the signal's own, and "" nothing. */
OA_CHECKED oa_status oa__route_set_endpoint(oa__route *route, const char *url, const char *path,
                                            oa_error **err);
/* Each replaces any of the same name in another case. */
OA_CHECKED oa_status oa__route_add_headers(oa__route *route, const oa_value *headers,
                                           oa_error **err);
/* Turns traces on, with Langfuse's path (if `path` is NULL), headers and defaults. */
OA_CHECKED oa_status oa__export_set_langfuse_route(oa__export_settings *settings,
                                                   const char *base_url, const char *path,
                                                   const char *public_key, const char *secret_key,
                                                   oa_error **err);
/* Applies the caller's options, and makes each route that is on ready to use. */
OA_CHECKED oa_status oa__export_settings_complete(oa__export_settings *settings,
                                                  const oa_exporter_options *options, size_t size,
                                                  oa_error **err);

/* exporter.c: completes the settings and takes what they hold. With every signal off, the sink is
 * NULL. */
OA_CHECKED oa_status oa__exporter_new(oa__export_settings *settings,
                                      const oa_exporter_options *options, size_t size,
                                      oa_sink **out, oa_error **err);

/* exporter.c: logs no loss from now on, for a caller that reports them from the description. */
void oa__exporter_stop_logging(oa_sink *sink);

/* exporter.c: NULL for a sink that is no exporter. */
const oa__export_settings *oa__exporter_settings(const oa_sink *sink);
/* exporter.c: what the ratio says of a trace. */
bool oa__trace_is_sampled(const oa__export_settings *settings, const uint8_t *trace_id);

/* scores.c: sends a list of Langfuse's events, and logs what is lost. It fails only for memory. */
OA_CHECKED oa_status oa__export_scores(const oa__export_settings *settings, const oa_value *events,
                                       const oa_cancel *cancel, oa_error **err);

/* request.c */

typedef enum oa__verdict {
    OA__ACCEPTED,
    OA__TOO_LARGE,
    OA__TRY_AGAIN,
    OA__GIVE_UP
} oa__verdict;

typedef struct oa__answer {
    oa__verdict verdict;
    int status;              /* 0 if there was none */
    bool down;               /* as against busy, or content */
    uint64_t rejected;       /* by a partial success */
    uint64_t retry_after_ms; /* 0 unless the backend asked */
    char summary[320];
    char message[1024]; /* the backend's own text, which is never logged */
} oa__answer;

/* Encodes a request around the items, before compression. */
void oa__export_encode(oa__buffer *out, const oa__route *route, oa__pb_view items);
void oa__export_compress(oa__buffer *body);
void oa__export_post(const oa__route *route, const oa__buffer *body, const oa_cancel *cancel,
                     oa__answer *out);

/* queue.c */

typedef struct oa__export_queue oa__export_queue;
typedef void (*oa__encode_fn)(oa__buffer *out, const void *item, const oa__route *route);

/* The route must outlive the queue. NULL if memory ran out. */
oa__export_queue *oa__export_queue_new(const oa__route *route);
/* Abandons what is unsent, and logs the losses. */
void oa__export_queue_free(oa__export_queue *queue);
void oa__export_queue_stop_logging(oa__export_queue *queue);
/* Encodes an item into the open batch, or counts it as lost. */
void oa__export_queue_add(oa__export_queue *queue, oa__encode_fn encode, const void *item);
/* If the queue is full, counts an item as lost before any work is spent on it. An observer then
 * keeps up with a run, whose events would otherwise pile up. */
bool oa__export_queue_drop_if_full(oa__export_queue *queue);
/* Sends what has been added without further delay. The result is for
 * oa__export_queue_await_flush(). */
uint64_t oa__export_queue_start_flush(oa__export_queue *queue);
OA_CHECKED oa_status oa__export_queue_await_flush(oa__export_queue *queue, uint64_t mark,
                                                  uint64_t deadline_ns, oa_error **err);
double oa__export_queue_backlog(oa__export_queue *queue);
/* One entry of oa_exporter_describe(), or NULL if memory ran out. */
oa_value *oa__export_queue_describe(oa__export_queue *queue);

/* For send.c: records an answer, and when the next try will be (0: at once or never). */
void oa__export_queue_record_answer(oa__export_queue *queue, const oa__answer *answer,
                                    uint64_t retry_at_ns);
/* For send.c: keeps later batches within this size. */
void oa__export_queue_shrink_batches(oa__export_queue *queue, size_t max_bytes);

/* send.c: returns how many of the items the backend took. */
uint64_t oa__export_send(oa__export_queue *queue, const oa__route *route, oa__pb_view items,
                         uint64_t count, const oa_cancel *cancel);
/* send.c: posts a body that no queue holds, with the same retries, and gives the last answer. */
void oa__export_send_body(const oa__route *route, const oa__buffer *body, const oa_cancel *cancel,
                          oa__answer *out);

/* meter.c */

typedef struct oa__meter oa__meter;

/* NULL if memory ran out. The queue must outlive the meter. */
oa__meter *oa__meter_new(oa__export_queue *queue, uint64_t interval_ms, bool delta);
void oa__meter_free(oa__meter *meter);
OA_CHECKED oa_status oa__meter_record(oa__meter *meter, const oa_measurement *measurement,
                                      oa_error **err);
/* Queues the totals, if anything has been recorded since they last were. */
void oa__meter_flush(oa__meter *meter);

#endif
