/** @file
 *  Exporters: sinks that send OTLP over HTTP to an OpenTelemetry backend or to Langfuse. They
 *  batch, retry and drop in the background, and never hold up or fail a run. docs/telemetry.md
 *  lists the variables and says what happens when a backend is down.
 *
 *      OA_AUTO(oa_sink) sink = NULL;
 *      OA_TRY(oa_otlp_exporter_from_environment(NULL, &sink, err));
 *      if (sink)
 *          OA_TRY(oa_otel_observer_new(sink, NULL, &observer, err));
 *      ...
 *      OA_TRY(oa_sink_flush(sink, 10000, err));
 *
 *  oa_sink_flush() fails with OA_ERR_TIMEOUT if something is still unsent, and with OA_ERR_IO if
 *  something was lost since the flush before. Freeing the sink sends nothing more, and logs
 *  how much was lost in all (log.h).
 *
 *  Threads: synchronised.
 */
#ifndef OPENARMATURE_EXPORTER_H
#define OPENARMATURE_EXPORTER_H

#include <openarmature/http.h>
#include <openarmature/sys/sink.h>

OA_BEGIN_DECLS

/** What is set here outranks the environment. Sizes are before compression, for each signal. */
typedef struct oa_exporter_options {
    const oa_value *headers; /**< A map of strings, for every request. */
    /** A map of scalars that describes this process, such as "service.name" or, for Langfuse,
     *  "langfuse.environment" and "langfuse.release". */
    const oa_value *resource;
    oa_http *http;              /**< NULL: the defaults. */
    uint64_t max_queue_bytes;   /**< Whatever does not fit is dropped and counted. 0: 32 MiB. */
    uint64_t max_batch_bytes;   /**< For one request. 0: 1,000,000. */
    uint64_t delay_ms;          /**< How long a batch may fill. 0: 5 seconds, or 1 for logs. */
    uint64_t timeout_ms;        /**< For one request. 0: 10 seconds, or 5 for Langfuse. */
    double sample_ratio;        /**< The share of traces to keep, from 0 to 1. */
    oa_switch has_sample_ratio; /**< OA_ON makes a `sample_ratio` of 0 mean none, not all. */
    oa_switch json;             /**< OA_DEFAULT: off, which is protobuf. */
    oa_switch gzip;             /**< OA_DEFAULT: off, or on for Langfuse. */
    oa_switch logs;             /**< OA_DEFAULT: on. Langfuse takes none. */
} oa_exporter_options;

OA_API OA_CHECKED oa_status oa_otlp_exporter_open_sized(const char *endpoint,
                                                        const oa_exporter_options *options,
                                                        size_t size, oa_sink **out, oa_error **err);
/** Reads no `OTEL_*` variable.
 *  @param endpoint Such as "http://localhost:4318". "/v1/traces" and the like are added. */
static inline OA_CHECKED oa_status oa_otlp_exporter_open(const char *endpoint,
                                                         const oa_exporter_options *options,
                                                         oa_sink **out, oa_error **err) {
    return oa_otlp_exporter_open_sized(endpoint, options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_langfuse_exporter_open_sized(
    const char *base_url, const char *public_key, const char *secret_key,
    const oa_exporter_options *options, size_t size, oa_sink **out, oa_error **err);
/** Reads no `LANGFUSE_*` variable.
 *  @param base_url Such as "https://cloud.langfuse.com". Never NULL, nor are the keys. */
static inline OA_CHECKED oa_status oa_langfuse_exporter_open(const char *base_url,
                                                             const char *public_key,
                                                             const char *secret_key,
                                                             const oa_exporter_options *options,
                                                             oa_sink **out, oa_error **err) {
    return oa_langfuse_exporter_open_sized(base_url, public_key, secret_key, options,
                                           sizeof *options, out, err);
}

/* These two succeed with a NULL sink unless the variables ask for export. An endpoint, a key or a
 * certificate that cannot be used is an error that names its variable. Any other value that cannot
 * be read is logged, and its default is used. */

OA_API OA_CHECKED oa_status oa_otlp_exporter_from_environment_sized(
    const oa_exporter_options *options, size_t size, oa_sink **out, oa_error **err);
static inline OA_CHECKED oa_status oa_otlp_exporter_from_environment(
    const oa_exporter_options *options, oa_sink **out, oa_error **err) {
    return oa_otlp_exporter_from_environment_sized(options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_langfuse_exporter_from_environment_sized(
    const oa_exporter_options *options, size_t size, oa_sink **out, oa_error **err);
static inline OA_CHECKED oa_status oa_langfuse_exporter_from_environment(
    const oa_exporter_options *options, oa_sink **out, oa_error **err) {
    return oa_langfuse_exporter_from_environment_sized(options, sizeof *options, out, err);
}

/** How full the fullest queue is, from 0 to 1. Start no new work while it is above a half, and a
 *  slow backend loses nothing. It is 0 while the backend is down, when waiting would not help, and
 *  for NULL or a sink that is no exporter. */
OA_API double oa_exporter_backlog(const oa_sink *sink);

/** Where an exporter sends and how that has gone, with an entry for each signal that is on:
 *
 *      {traces | logs | metrics: {endpoint, protocol: "http/protobuf" | "http/json",
 *                                 compression: "gzip" | "none", sent, lost, pending,
 *                                 last_answer: {status, summary, message} | null}}
 *
 *  `endpoint` has no user, password or query. The counts are of spans, log records or metrics.
 *  `status` is HTTP's, or null if there was no answer. `summary` is one safe line. `message` is the
 *  start of the backend's own text, or null; it may quote what was sent.
 *  @return OA_ERR_INVALID for a sink that is no exporter. */
OA_API OA_CHECKED oa_status oa_exporter_describe(const oa_sink *sink, oa_value **out,
                                                 oa_error **err);

OA_END_DECLS

#endif
