/* Real exporters, and servers that read the OTLP/JSON that they send: the library's own Langfuse
 * client, made from credentials, and the application's exporter, made from the environment. */
#include "telemetry.h"

#include "support/mock_server.h"

#include <stdlib.h>

typedef struct backend {
    const char *list; /* under which its spans are recorded */
    mock_server *server;
    oa_sink *exporter;
    size_t requests_read;
} backend;

static backend langfuse = {LANGFUSE_SPANS};
static backend global = {"global_spans"};
static oa_sink *applications_client;

static void accept_all(mock_call *call, const mock_request *request, void *data) {
    (void)request, (void)data;
    mock_call_reply(call, &(mock_reply){.body = "{}"});
}

static void release(void *data) {
    backend *self = data;
    oa_sink_free(self->exporter);
    mock_server_free(self->server);
}

static const char *start(backend *self) {
    self->server = mock_server_new(&(mock_server_options){.handler = accept_all});
    defer(release, self);
    return mock_server_url(self->server);
}

static oa_sink *open_langfuse(const char *url) {
    oa_exporter_options readable = {.json = OA_ON, .gzip = OA_OFF};
    oa_sink *exporter = NULL;
    MUST(oa_langfuse_exporter_open(url, "pk", "sk", &readable, &exporter, WHY));
    return exporter;
}

oa_sink *langfuse_client(void) {
    langfuse.exporter = open_langfuse(start(&langfuse));
    return langfuse.exporter;
}

oa_sink *global_exporter(void) {
    if (global.exporter)
        return global.exporter;
    clearenv(); /* so that none of the user's own OTEL_* settings applies */
    setenv("OTEL_EXPORTER_OTLP_ENDPOINT", start(&global), 1);
    setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", 1);
    MUST(oa_otlp_exporter_from_environment(NULL, &global.exporter, WHY));
    return global.exporter;
}

static void free_sink(void *sink) {
    oa_sink_free(sink);
}

void open_applications_langfuse_client(void) {
    global_exporter();
    applications_client = open_langfuse(mock_server_url(global.server));
    defer(free_sink, applications_client);
}

static void record_wire_span(const backend *self, const oa_value *span) {
    const oa_value *attributes = NULL;
    EACH (entry, oa_value_get(span, "attributes"))
        put(&attributes, oa_value_string(oa_value_get(entry, "key")),
            dig(entry, "value/stringValue"));
    record(self->list,
           PACK("{s:v, s:v, s:v?, s:v, s:v?, s:I}", "trace_id", oa_value_get(span, "traceId"),
                "span_id", oa_value_get(span, "spanId"), "parent_span_id",
                oa_value_get(span, "parentSpanId"), "name", oa_value_get(span, "name"),
                "attributes", attributes, "run", (int64_t)run_count() - 1));
}

static void collect(backend *self) {
    MUST(oa_sink_flush(self->exporter, OA_UNLIMITED, WHY));
    while (self->server && self->requests_read < mock_server_count(self->server)) {
        const oa_value *body =
            from_json(mock_server_request(self->server, self->requests_read++)->body);
        if (!body)
            give_up(NULL, "%s: a request is not OTLP/JSON", self->list);
        EACH (resource, oa_value_get(body, "resourceSpans"))
            EACH (scope, oa_value_get(resource, "scopeSpans"))
                EACH (span, oa_value_get(scope, "spans"))
                    record_wire_span(self, span);
    }
}

void collect_from_langfuse_client(void) {
    collect(&langfuse);
}

const oa_value *global_spans(void) {
    if (!global.server)
        give_up(NULL, "the case has no global provider: it needs caller_global_otel_active");
    MUST(oa_sink_flush(applications_client, OA_UNLIMITED, WHY));
    collect(&global);
    return recorded(global.list);
}
