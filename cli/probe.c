#include "probe.h"

#include "terminal/terminal.h"

#include <sys/random.h>
#include <time.h>

enum {
    POLL_MS = 100,
    MAX_POLLS = 90,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403
};

/* What goes wrong shows in the exporter's description. */
static void flush(oa_sink *exporter, uint64_t timeout_ms) {
    oa_status ignored = oa_sink_flush(exporter, timeout_ms, NULL);
    (void)ignored;
}

oa_status cli_probe_send(oa_sink *exporter, oa_error **err) {
    uint8_t ids[OA_TRACE_ID_BYTES + OA_SPAN_ID_BYTES];
    if (getrandom(ids, sizeof ids, 0) != (ssize_t)sizeof ids)
        return oa_fail(err, OA_ERR_IO, "the system gave no random bytes for a trace id");
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    oa_span span = {.trace_id = ids,
                    .span_id = ids + OA_TRACE_ID_BYTES,
                    .name = "oa audit",
                    .start_time_ns = now_ns,
                    .end_time_ns = now_ns,
                    .kind = OA_SPAN_INTERNAL,
                    .status = OA_SPAN_OK,
                    .trace_flags = 1};
    OA_TRY(oa_sink_send_span(exporter, &span, err));
    flush(exporter, 0);
    return OA_OK;
}

static int64_t count_of(const oa_value *traces, const char *key) {
    return oa_value_int(oa_value_get(traces, key));
}

/* The exporter would go on retrying a failure, but its first answer is what was asked for. */
static bool is_answered(const oa_value *traces) {
    const oa_value *answer = oa_value_get(traces, "last_answer");
    bool success = count_of(answer, "status") / 100 == 2;
    return count_of(traces, "pending") == 0 || (oa_value_kind(answer) == OA_KIND_MAP && !success);
}

static oa_status await_answer(oa_sink *exporter, oa_value **traces, oa_error **err) {
    for (int polls = 0; polls < MAX_POLLS && !(*traces && is_answered(*traces)); polls++) {
        flush(exporter, POLL_MS);
        OA_AUTO(oa_value) signals = NULL;
        OA_TRY(oa_exporter_describe(exporter, &signals, err));
        oa_value_free(*traces);
        *traces = oa_value_ref(oa_value_get(signals, "traces"));
    }
    return OA_OK;
}

oa_status cli_probe_report(oa_sink *exporter, const char *backend, bool *accepted, oa_error **err) {
    OA_AUTO(oa_value) traces = NULL;
    OA_TRY(await_answer(exporter, &traces, err));
    const oa_value *answer = oa_value_get(traces, "last_answer");
    const char *summary = cli_text_at(answer, "summary");
    *accepted = count_of(traces, "sent") > 0;
    printf("%s %s the span \"oa audit\": ", backend, *accepted ? "took" : "did NOT take");
    cli_put_safe(summary ? summary : "no answer in time", stdout);
    /* An answer that refuses a key may quote it. */
    int64_t status = count_of(answer, "status");
    if (!*accepted && status != HTTP_UNAUTHORIZED && status != HTTP_FORBIDDEN &&
        cli_text_at(answer, "message")) {
        fputs("\n  | ", stdout);
        cli_put_safe(cli_text_at(answer, "message"), stdout);
    }
    putchar('\n');
    return OA_OK;
}
