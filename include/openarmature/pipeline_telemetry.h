/** @file
 *  A pipeline's telemetry, set up as `oa run` sets it up: the exporters that the environment asks
 *  for, under the flags in the file's `telemetry`, and the spans that the store keeps for
 *  `oa trace` (trace.h). One serves any number of runs.
 *
 *      OA_AUTO(oa_telemetry) telemetry = NULL;
 *      OA_TRY(oa_telemetry_start(pipeline, NULL, &telemetry, err));
 *      oa_status status = oa_graph_invoke(oa_pipeline_graph(pipeline), input, NULL, &outcome, err);
 *      oa_telemetry_finish(telemetry, NULL);
 *
 *  Warnings go to the library's log (log.h). To choose sinks and flags in code, see telemetry.h.
 *
 *  Threads: any number may ask whether it is behind, or wait. One finishes and frees it.
 */
#ifndef OPENARMATURE_PIPELINE_TELEMETRY_H
#define OPENARMATURE_PIPELINE_TELEMETRY_H

#include <openarmature/pipeline.h>

OA_BEGIN_DECLS

typedef struct oa_telemetry oa_telemetry;

typedef struct oa_telemetry_options {
    /** Where spans are kept. NULL: the pipeline's store, and nowhere if it has none. */
    oa_store *span_store;
    /** With more events than this waiting for observers, it is behind. 0: 2,000. */
    uint64_t max_waiting_events;
    /** For oa_telemetry_finish(). 0: 9 seconds, or 60 if no backend is on. May be OA_UNLIMITED. */
    uint64_t finish_timeout_ms;
    /** If given, then until it is cancelled, that timeout starts again whenever a backend takes
     *  something, so a slow backend loses nothing. It must last until the finish. */
    const oa_cancel *keep_sending_until;
    oa_graph *graph; /**< A graph of your own, in place of a pipeline. Referenced. */
    /** With `graph`: a map such as a file's `telemetry` has, or NULL for the defaults. */
    const oa_value *settings;
} oa_telemetry_options;

OA_API OA_CHECKED oa_status oa_telemetry_start_sized(const oa_pipeline *pipeline,
                                                     const oa_telemetry_options *options,
                                                     size_t size, oa_telemetry **out,
                                                     oa_error **err);
/** Attaches the observers to the pipeline's graph, for all its later runs. A backend whose
 *  variables cannot be used is logged and stays off. The result may outlive the pipeline.
 *  Inside another graph, the pipeline is part of that graph's run, and only that one's telemetry
 *  reports it, under that one's settings. */
static inline OA_CHECKED oa_status oa_telemetry_start(const oa_pipeline *pipeline,
                                                      const oa_telemetry_options *options,
                                                      oa_telemetry **out, oa_error **err) {
    return oa_telemetry_start_sized(pipeline, options, sizeof *options, out, err);
}

/** Whether new runs should wait: too many events await their observers, or an exporter's queue is
 *  over half full. Nothing else holds a run back, so a host that starts many heeds this. A backend
 *  that is down never counts, since waiting would not help. */
OA_API bool oa_telemetry_is_behind(const oa_telemetry *telemetry);
/** Waits until it is not behind.
 *  @param cancel May be NULL.
 *  @return As oa_cancel_check() does, even if there was no need to wait. */
OA_API OA_CHECKED oa_status oa_telemetry_wait(const oa_telemetry *telemetry,
                                              const oa_cancel *cancel, oa_error **err);

/** Delivers what the runs so far have left, within `finish_timeout_ms`, and detaches the observers.
 *  Each loss is logged. It accepts NULL, and a second call does nothing.
 *  @param[out] losses May be NULL. Yours to free, and NULL if memory ran out: a list of
 *                     `{destination, kind, count, reason}`. `destination` is "otel", "langfuse",
 *                     "store" or "observers", and `kind` "traces", "logs", "metrics" or "events".
 *  @return Whether nothing was lost since the start. */
OA_API bool oa_telemetry_finish(oa_telemetry *telemetry, oa_value **losses);
/** Detaches the observers. Without a finish first, what is still on its way is lost. */
OA_API void oa_telemetry_free(oa_telemetry *telemetry);
OA_DEFINE_AUTO(oa_telemetry);

/** What oa_telemetry_start() would let out now, found by the same code. It sends nothing.
 *
 *      {backends: {otel | langfuse: {name, variables, status, problem?, signals?, channels?}},
 *       store: {channels}}
 *
 *  | key | meaning |
 *  |---|---|
 *  | `variables` | those that turn the backend on, in words |
 *  | `status` | "on"; "off" for want of those; "broken" by `problem`; "disabled" by the file |
 *  | `signals` | if it is on, where each signal in use goes, as in oa_exporter_describe() |
 *  | `channels` | unless it is disabled, as in oa_otel_options_describe(). A `setting` may also be
 *                 the variable that turns a signal off. The store's are those of its spans. |
 */
OA_API OA_CHECKED oa_status oa_telemetry_audit(const oa_pipeline *pipeline, oa_value **out,
                                               oa_error **err);
/** Sends one span, which holds nothing of any pipeline or run, to each backend that is on and takes
 *  spans. It waits up to 9 seconds for each one's first answer.
 *  @param[out] out `{otel | langfuse: {name, accepted, summary, message?}}`. `message` is the start
 *                  of a refusal's own text, unless that refuses the key and so may quote it. */
OA_API OA_CHECKED oa_status oa_telemetry_probe(const oa_pipeline *pipeline, oa_value **out,
                                               oa_error **err);

OA_END_DECLS

#endif
