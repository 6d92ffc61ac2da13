/* Giving an exporter spans, and reading what it sent to a mock server as OTLP/JSON. */
#ifndef OA_TESTS_EXPORTS_H
#define OA_TESTS_EXPORTS_H

#include "support/harness.h"
#include "support/mock_server.h"

#include <openarmature/exporter.h>

#define PATIENT_MS 120000

/* A sampled root span. Its ids last as long as the process. */
oa_span plain_span(const char *name);
oa_attribute text_attribute(const char *key, const char *text);
/* A span with one attribute, "text", of that many bytes. */
void give_text_span(oa_sink *sink, size_t bytes);
void give_span(oa_sink *sink, oa_span span);

/* A server that takes whatever it has no queued reply for, up to `*max_bytes` if that is not NULL.
 */
mock_server *collector_new(size_t *max_bytes);
/* An exporter of JSON to it. */
oa_sink *json_exporter(const mock_server *server, oa_exporter_options options);

/* The first entry of a request's resourceSpans, resourceLogs or resourceMetrics. */
oa_value *exported_resource(const mock_request *request);
/* Its spans, log records or metrics. */
oa_value *exported_items(const mock_request *request);
/* The value, such as {"stringValue": "a"}, of an item's or a resource's attribute. */
const oa_value *exported_attribute(const oa_value *owner, const char *key);
/* A count from oa_exporter_describe(), for traces. */
int64_t span_count(const oa_sink *sink, const char *which);

/* Collects the library's warnings, a line each, until stop_logging(), which gives them. */
void start_logging(void);
const char *stop_logging(void);

#endif
