/* Posts score events to Langfuse's ingestion API, which takes them where OTLP has no place for
 * them. pipeline/eval/send_scores.c calls it, and waits. Once a request is given up, so are the
 * rest: scoring again sends them all again. The backend's own text is never logged. */
#include "base/format/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "telemetry/export/exporter.h"

enum {
    EVENTS_PER_REQUEST = 100,
    RETRY_MS = 2000 /* which is short, since the user waits */
};

/* A score whose trace was not sampled has nothing to belong to. */
static bool has_trace(const oa__export_settings *settings, const oa_value *body) {
    uint8_t id[OA_TRACE_ID_BYTES];
    const oa_value *hex = oa_value_get(body, "traceId");
    return oa_value_count(hex) == 2 * sizeof id &&
           oa__hex_decode(oa_value_string(hex), sizeof id, id) &&
           oa__trace_is_sampled(settings, id);
}

/* Null for an event to leave out. */
static oa_value *prepare(const oa_value *event, const void *context) {
    const oa__export_settings *settings = context;
    if (!has_trace(settings, oa_value_get(event, "body")))
        return oa_value_new_null();
    oa_value *body = oa_value_ref(oa_value_get(event, "body"));
    oa_value *placed = oa_value_ref(event);
    oa__map_put_ref(&body, "environment", oa_value_get(settings->resource, "langfuse.environment"));
    oa__map_put(&placed, "body", body);
    return placed;
}

/* Writes one request's events, from `start`, and gives the index after the last. */
static size_t write_batch(const oa_value *events, size_t start, oa__buffer *body) {
    size_t end = start;
    oa__buffer_append_string(body, "{\"batch\":[");
    for (; end < oa_value_count(events) && end - start < EVENTS_PER_REQUEST &&
           body->length < OA__EXPORT_DEFAULT_BATCH_BYTES;
         end++) {
        oa__buffer_append_string(body, end > start ? "," : "");
        oa__json_write(body, oa_value_at(events, end), 0);
    }
    oa__buffer_append_string(body, "]}");
    return end;
}

oa_status oa__export_scores(const oa__export_settings *settings, const oa_value *events,
                            const oa_cancel *cancel, oa_error **err) {
    OA_AUTO(oa_value) due = oa__list_convert(events, prepare, settings);
    OA_TRY(oa__made(due, err));
    const oa__route *traces = &settings->routes[OA__TRACES];
    oa__route route = {.url = settings->scores_url,
                       .headers = traces->headers,
                       .http = traces->http,
                       .json = true,
                       .lists_errors = true,
                       .request_timeout_ms = traces->request_timeout_ms,
                       .batch_timeout_ms = RETRY_MS};
    oa__answer answer = {.verdict = OA__ACCEPTED};
    size_t lost = 0;
    for (size_t start = 0; answer.verdict == OA__ACCEPTED && start < oa_value_count(due);) {
        OA__BUFFER(body);
        size_t end = write_batch(due, start, &body);
        OA_TRY(oa__buffer_check(&body, err));
        oa__export_send_body(&route, &body, cancel, &answer);
        lost += answer.verdict == OA__ACCEPTED ? answer.rejected : oa_value_count(due) - start;
        start = end;
    }
    if (lost > 0)
        oa__log(OA_LOG_WARNING, "%zu score%s lost on the way to Langfuse: %s", lost,
                lost == 1 ? "" : "s",
                answer.verdict == OA__ACCEPTED ? "it refused them" : answer.summary);
    return OA_OK;
}
