#include "telemetry.h"

#include "clock.h"
#include "terminal/terminal.h"

#include <inttypes.h>

/* The rest of the 10 seconds is for closing connections and exiting. */
enum {
    FINISH_MS = 9000,
    DRAIN_MS = 7000,
    POLL_MS = 10,
    LOCAL_DRAIN_MS = 60000 /* with no backend to wait for, a long run's spans may take their time */
};

oa_status cli_telemetry_start(cli_telemetry *telemetry, const oa_pipeline *pipeline,
                              oa_error **err) {
    telemetry->graph = oa_pipeline_graph(pipeline);
    for (size_t i = 0; i < CLI_BACKENDS; i++) {
        const cli_backend *backend = &cli_backends[i];
        const oa_value *settings = cli_backend_settings(backend, pipeline);
        OA_AUTO(oa_error) problem = NULL;
        if (settings && backend->open(NULL, &telemetry->sinks[i], &problem) != OA_OK)
            cli_say("oa: warning: nothing will be sent to %s: %s", backend->name,
                    oa_error_summary(problem));
        if (!telemetry->sinks[i])
            continue;
        OA_AUTO(oa_observer) observer = NULL;
        OA_TRY(backend->observe(settings, telemetry->sinks[i], &observer, err));
        OA_TRY(oa_graph_add_observer(telemetry->graph, observer, err));
    }
    oa_store *store =
        telemetry->span_store ? telemetry->span_store : oa_graph_checkpointer(telemetry->graph);
    return store ? cli_span_log_open(telemetry->graph, store, &telemetry->span_log, err) : OA_OK;
}

/* What goes wrong shows in the exporter's counts. */
static void flush_until(oa_sink *sink, uint64_t deadline_ms) {
    uint64_t now = cli_now_ms();
    oa_status ignored = oa_sink_flush(sink, deadline_ms > now ? deadline_ms - now : 0, NULL);
    (void)ignored;
}

static int64_t count_sent(const cli_telemetry *telemetry) {
    int64_t sent = 0;
    for (size_t i = 0; i < CLI_BACKENDS; i++) {
        OA_AUTO(oa_value) signals = NULL;
        if (oa_exporter_describe(telemetry->sinks[i], &signals, NULL) != OA_OK)
            continue;
        for (size_t j = 0; j < oa_value_count(signals); j++)
            sent += oa_value_int(oa_value_get(oa_value_at(signals, j), "sent"));
    }
    return sent;
}

static bool is_sending(const cli_telemetry *telemetry) {
    for (size_t i = 0; i < CLI_BACKENDS; i++)
        if (oa_exporter_backlog(telemetry->sinks[i]) > 0)
            return true;
    return false;
}

/* Waits for a backend that is slow but not down, and gives the new deadline. */
static uint64_t wait_while_delivering(const cli_telemetry *telemetry, uint64_t deadline_ms) {
    int64_t sent = count_sent(telemetry);
    while (is_sending(telemetry) && cli_now_ms() < deadline_ms &&
           oa_cancel_sleep(telemetry->patient_until, POLL_MS, NULL) == OA_OK) {
        int64_t before = sent;
        sent = count_sent(telemetry);
        if (sent > before)
            deadline_ms = cli_now_ms() + FINISH_MS;
    }
    return deadline_ms;
}

static void report_losses(const oa_sink *sink, const char *backend) {
    static const char *const signals[][2] = {
        {"traces", "span"}, {"logs", "log record"}, {"metrics", "metric"}};
    OA_AUTO(oa_value) description = NULL;
    if (!sink || oa_exporter_describe(sink, &description, NULL) != OA_OK)
        return;
    for (size_t i = 0; i < CLI_COUNT(signals); i++) {
        const oa_value *counts = oa_value_get(description, signals[i][0]);
        int64_t lost = oa_value_int(oa_value_get(counts, "lost")) +
                       oa_value_int(oa_value_get(counts, "pending"));
        const char *answer = cli_text_at(oa_value_get(counts, "last_answer"), "summary");
        if (lost > 0)
            cli_say("oa: warning: %" PRId64 " %s%s lost on the way to %s at %s: %s", lost,
                    signals[i][1], lost == 1 ? "" : "s", backend, cli_text_at(counts, "endpoint"),
                    answer ? answer : "no answer in time");
    }
}

void cli_telemetry_finish(cli_telemetry *telemetry) {
    if (!telemetry->graph)
        return;
    uint64_t deadline_ms = cli_now_ms() + FINISH_MS;
    size_t undelivered = 0;
    bool exports = telemetry->sinks[CLI_OTEL] || telemetry->sinks[CLI_LANGFUSE];
    if (oa_graph_drain(telemetry->graph, exports ? DRAIN_MS : LOCAL_DRAIN_MS, &undelivered, NULL))
        cli_say("oa: warning: %zu events were lost before they became spans", undelivered);
    /* All start sending before any is waited for, so one that hangs costs the others nothing. */
    for (size_t i = 0; i < CLI_BACKENDS; i++)
        flush_until(telemetry->sinks[i], 0);
    cli_span_log_close(telemetry->span_log);
    if (telemetry->patient_until)
        deadline_ms = wait_while_delivering(telemetry, deadline_ms);
    for (size_t i = 0; i < CLI_BACKENDS; i++)
        flush_until(telemetry->sinks[i], deadline_ms);
    oa_set_log_handler(NULL, NULL); /* or a sink would report its losses again when freed */
    for (size_t i = 0; i < CLI_BACKENDS; i++) {
        report_losses(telemetry->sinks[i], cli_backends[i].name);
        oa_sink_free(telemetry->sinks[i]);
    }
    *telemetry = (cli_telemetry){0};
}
