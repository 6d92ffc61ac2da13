/* Sets up a loaded pipeline's exporters and span log, tells a host when they are behind, and
 * delivers what is left at the end. Hosts call it, and so do batches and `oa`. It assumes that the
 * loader has checked the file's flags (telemetry_settings.c). */
#include "pipeline/telemetry.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "graph/calls/replaying.h"
#include "graph/events/event.h"
#include "pipeline/backends.h"
#include "telemetry/export/exporter.h"
#include "telemetry/span_log.h"

#include <inttypes.h>

#define MAX_EXPORTER_BACKLOG 0.5

enum {
    MAX_WAITING_EVENTS = 2000,
    FINISH_MS = 9000,        /* which leaves a command one of its 10 seconds to exit in */
    LOCAL_FINISH_MS = 60000, /* with no backend, a long run's spans may take their time */
    POLL_MS = 10
};

struct oa_telemetry {
    oa_telemetry_options options;
    oa_graph *graph;
    oa_sink *exporters[OA__BACKEND_COUNT]; /* NULL for a backend that is off */
    oa_observer *observers[OA__BACKEND_COUNT];
    oa__span_log *span_log;
    bool finished;
};

static oa_status start_backend(oa_telemetry *telemetry, const oa_pipeline *pipeline, size_t index,
                               oa_error **err) {
    const oa__backend *backend = &oa__backends[index];
    const oa_value *settings = pipeline ? oa__backend_settings(backend, pipeline)
                                        : oa__backend_choose(backend, telemetry->options.settings);
    oa_sink **exporter = &telemetry->exporters[index];
    OA_AUTO(oa_error) problem = NULL;
    oa_status status = settings ? backend->open(NULL, exporter, &problem) : OA_OK;
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (status != OA_OK)
        oa__log(OA_LOG_WARNING, "nothing will be sent to %s: %s", backend->name,
                oa_error_summary(problem));
    if (!*exporter)
        return OA_OK;
    OA_TRY(backend->observe(settings, *exporter, &telemetry->observers[index], err));
    telemetry->observers[index]->skips_nested_runs = true;
    return oa_graph_add_observer(telemetry->graph, telemetry->observers[index], err);
}

static oa_status start(const oa_pipeline *pipeline, const oa_telemetry_options *options,
                       size_t size, bool stores_spans, oa_telemetry **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_telemetry) telemetry = OA__NEW(oa_telemetry);
    OA_TRY(oa__made(telemetry, err));
    OA_TRY(OA__READ_OPTIONS(telemetry->options, options, size, err));
    if (!pipeline == !telemetry->options.graph || (pipeline && telemetry->options.settings))
        return oa_fail(err, OA_ERR_INVALID,
                       "telemetry needs a pipeline, or else a graph with any settings");
    OA_TRY(oa__backends_check_settings(telemetry->options.settings, err));
    if (!telemetry->options.max_waiting_events)
        telemetry->options.max_waiting_events = MAX_WAITING_EVENTS;
    telemetry->graph =
        oa_graph_ref(pipeline ? oa_pipeline_graph(pipeline) : telemetry->options.graph);
    for (size_t i = 0; i < OA__BACKEND_COUNT && !oa__graph_replays(telemetry->graph); i++)
        OA_TRY(start_backend(telemetry, pipeline, i, err));
    oa_store *store = telemetry->options.span_store ? telemetry->options.span_store
                                                    : oa_graph_checkpointer(telemetry->graph);
    if (store && stores_spans)
        OA_TRY(oa__span_log_open(telemetry->graph, store, &telemetry->span_log, err));
    *out = OA_MOVE(telemetry);
    return OA_OK;
}

oa_status oa_telemetry_start_sized(const oa_pipeline *pipeline, const oa_telemetry_options *options,
                                   size_t size, oa_telemetry **out, oa_error **err) {
    return start(pipeline, options, size, true, out, err);
}

oa_status oa__telemetry_start_exporting(const oa_pipeline *pipeline,
                                        const oa_telemetry_options *options, oa_telemetry **out,
                                        oa_error **err) {
    return start(pipeline, options, sizeof *options, false, out, err);
}

/* An observer that cannot be removed for want of memory stays until the graph is freed. */
static void detach_exporters(oa_telemetry *telemetry) {
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++) {
        OA_AUTO(oa_observer) observer = OA_MOVE(telemetry->observers[i]);
        if (!observer)
            continue;
        oa_status ignored = oa_graph_remove_observer(telemetry->graph, observer, NULL);
        (void)ignored;
    }
}

void oa_telemetry_free(oa_telemetry *telemetry) {
    if (!telemetry)
        return;
    detach_exporters(telemetry);
    oa__span_log_close(telemetry->span_log);
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++)
        oa_sink_free(telemetry->exporters[i]);
    oa_graph_free(telemetry->graph);
    oa__free(telemetry);
}

/* Holding new runs back. */

static bool has_backlog_over(const oa_telemetry *telemetry, double share) {
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++)
        if (oa_exporter_backlog(telemetry->exporters[i]) > share)
            return true;
    return false;
}

bool oa_telemetry_is_behind(const oa_telemetry *telemetry) {
    return telemetry &&
           (has_backlog_over(telemetry, MAX_EXPORTER_BACKLOG) ||
            oa_graph_backlog(telemetry->graph) > telemetry->options.max_waiting_events);
}

oa_status oa_telemetry_wait(const oa_telemetry *telemetry, const oa_cancel *cancel,
                            oa_error **err) {
    while (oa_telemetry_is_behind(telemetry))
        OA_TRY(oa_cancel_sleep(cancel, POLL_MS, err));
    return oa_cancel_check(cancel, err);
}

/* Delivering what is left. */

/* What goes wrong shows in the exporters' counts. */
static void flush_until(const oa_telemetry *telemetry, uint64_t deadline_ns) {
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++) {
        uint64_t now_ns = oa__monotonic_ns();
        uint64_t left_ms = deadline_ns > now_ns ? (deadline_ns - now_ns) / OA__NS_PER_MS : 0;
        oa_status ignored = oa_sink_flush(telemetry->exporters[i], left_ms, NULL);
        (void)ignored;
    }
}

static int64_t count_sent(const oa_telemetry *telemetry) {
    int64_t sent = 0;
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++) {
        OA_AUTO(oa_value) signals = NULL;
        if (oa_exporter_describe(telemetry->exporters[i], &signals, NULL) != OA_OK)
            continue;
        for (size_t j = 0; j < oa_value_count(signals); j++)
            sent += oa_value_int(oa_value_get(oa_value_at(signals, j), "sent"));
    }
    return sent;
}

/* Waits for a backend that is slow but not down, and gives the new deadline. */
static uint64_t wait_while_delivering(const oa_telemetry *telemetry, uint64_t timeout_ms,
                                      uint64_t deadline_ns) {
    int64_t sent = count_sent(telemetry);
    while (has_backlog_over(telemetry, 0) && oa__monotonic_ns() < deadline_ns &&
           oa_cancel_sleep(telemetry->options.keep_sending_until, POLL_MS, NULL) == OA_OK) {
        int64_t before = sent;
        sent = count_sent(telemetry);
        if (sent > before)
            deadline_ns = oa__deadline_after(timeout_ms);
    }
    return deadline_ns;
}

typedef struct loss_list {
    oa_value *entries; /* NULL once memory has run out */
    bool any;
} loss_list;

static void add_loss(loss_list *losses, const char *destination, const char *kind, int64_t count,
                     const char *reason) {
    losses->any = true;
    OA_AUTO(oa_value) entry = oa_value_pack("{s:s, s:s, s:I, s:s}", "destination", destination,
                                            "kind", kind, "count", count, "reason", reason);
    if (losses->entries && (!entry || oa_value_append(&losses->entries, entry, NULL) != OA_OK))
        oa_value_free(OA_MOVE(losses->entries));
}

static void report_exporter(oa_sink *exporter, const oa__backend *backend, loss_list *losses) {
    static const char *const signals[][2] = {
        {"traces", "span"}, {"logs", "log record"}, {"metrics", "metric"}};
    OA_AUTO(oa_value) description = NULL;
    if (!exporter)
        return;
    if (oa_exporter_describe(exporter, &description, NULL) != OA_OK) {
        oa_value_free(OA_MOVE(losses->entries));
        losses->any = true; /* for all that is known */
        return;
    }
    oa__exporter_stop_logging(exporter); /* or it would log the same losses when it is freed */
    for (size_t i = 0; i < OA__COUNT(signals); i++) {
        const oa_value *counts = oa_value_get(description, signals[i][0]);
        int64_t lost = oa_value_int(oa_value_get(counts, "lost")) +
                       oa_value_int(oa_value_get(counts, "pending"));
        if (lost == 0)
            continue;
        const char *answer =
            oa_value_string(oa_value_get(oa_value_get(counts, "last_answer"), "summary"));
        const char *reason = answer ? answer : "no answer in time";
        oa__log(OA_LOG_WARNING, "%" PRId64 " %s%s lost on the way to %s at %s: %s", lost,
                signals[i][1], lost == 1 ? "" : "s", backend->name,
                oa_value_string(oa_value_get(counts, "endpoint")), reason);
        add_loss(losses, backend->key, signals[i][0], lost, reason);
    }
}

static void deliver(oa_telemetry *telemetry, loss_list *losses) {
    bool exports = false;
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++)
        exports |= telemetry->exporters[i] != NULL;
    uint64_t timeout_ms = telemetry->options.finish_timeout_ms;
    if (!timeout_ms)
        timeout_ms = exports ? FINISH_MS : LOCAL_FINISH_MS;
    uint64_t deadline_ns = oa__deadline_after(timeout_ms);
    /* Slow observers must leave the exporters some of the time. */
    uint64_t drain_ms = exports ? timeout_ms - timeout_ms / 9 * 2 : timeout_ms;
    size_t undelivered = 0;
    if (oa_graph_drain(telemetry->graph, drain_ms, &undelivered, NULL) != OA_OK) {
        oa__log(OA_LOG_WARNING, "%zu events were lost before they became spans", undelivered);
        add_loss(losses, "observers", "events", (int64_t)undelivered, "not delivered in time");
    }
    /* All start sending before any is waited for, so one that hangs costs the others nothing. */
    flush_until(telemetry, 0);
    uint64_t unstored = oa__span_log_close(OA_MOVE(telemetry->span_log));
    if (unstored > 0)
        add_loss(losses, "store", "traces", (int64_t)unstored, "the store could not be written");
    if (telemetry->options.keep_sending_until)
        deadline_ns = wait_while_delivering(telemetry, timeout_ms, deadline_ns);
    flush_until(telemetry, deadline_ns);
    for (size_t i = 0; i < OA__BACKEND_COUNT; i++)
        report_exporter(telemetry->exporters[i], &oa__backends[i], losses);
}

bool oa_telemetry_finish(oa_telemetry *telemetry, oa_value **losses) {
    loss_list found = {.entries = losses ? oa_value_new_list() : NULL};
    if (telemetry && !telemetry->finished) {
        telemetry->finished = true;
        deliver(telemetry, &found);
        detach_exporters(telemetry);
    }
    if (losses)
        *losses = found.entries;
    return !found.any;
}
