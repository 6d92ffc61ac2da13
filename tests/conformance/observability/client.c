/* Langfuse mode (b): the library's own client, made from credentials, and a server that reads the
 * OTLP/JSON that it sends. */
#include "telemetry.h"

#include "support/mock_server.h"

static mock_server *server;
static oa_sink *client;
static size_t requests_read;

static void accept_all(mock_call *call, const mock_request *request, void *data) {
    (void)request, (void)data;
    mock_call_reply(call, &(mock_reply){.body = "{}"});
}

static void release(void *unused) {
    (void)unused;
    oa_sink_free(client);
    mock_server_free(server);
}

oa_sink *langfuse_client(void) {
    server = mock_server_new(&(mock_server_options){.handler = accept_all});
    oa_exporter_options readable = {.json = OA_ON, .gzip = OA_OFF};
    MUST(oa_langfuse_exporter_open(mock_server_url(server), "pk", "sk", &readable, &client, WHY));
    defer(release, NULL);
    return client;
}

static void record_wire_span(const oa_value *span) {
    const oa_value *attributes = NULL;
    EACH (entry, oa_value_get(span, "attributes"))
        put(&attributes, oa_value_string(oa_value_get(entry, "key")),
            dig(entry, "value/stringValue"));
    record(LANGFUSE_SPANS,
           PACK("{s:v, s:v, s:v, s:v, s:v, s:I}", "trace_id", oa_value_get(span, "traceId"),
                "span_id", oa_value_get(span, "spanId"), "parent_span_id",
                oa_value_get(span, "parentSpanId"), "name", oa_value_get(span, "name"),
                "attributes", attributes, "run", (int64_t)run_count() - 1));
}

void collect_from_langfuse_client(void) {
    MUST(oa_sink_flush(client, OA_UNLIMITED, WHY));
    while (server && requests_read < mock_server_count(server))
        EACH (span, dig(from_json(mock_server_request(server, requests_read++)->body),
                        "resourceSpans/0/scopeSpans/0/spans"))
            record_wire_span(span);
}
