/* What the real observers sent during a case, in the shapes that fixtures describe. */
#ifndef CONFORMANCE_TELEMETRY_H
#define CONFORMANCE_TELEMETRY_H

#include "graph/graph.h"

#define OA "openarmature."

/* Recorded lists of spans as oa_span_describe() gives them, in the order of their arrival. Each has
 * the index of its `run` as well. */
#define OTEL_SPANS "otel_spans"
#define LANGFUSE_SPANS "langfuse_spans"
/* What observers with the same flags and no cap sent, if the case asks about truncation. */
#define UNCAPPED_SPANS "uncapped_spans"
/* {level, body, event_name, attributes}, the latter with `trace_id` and `span_id`. */
#define LOG_RECORDS "log_records"
/* {instrument, value, dimensions} */
#define MEASUREMENTS "measurements"

/* A sink that records its spans under `name`, and lasts until the case ends. */
oa_sink *recording_sink(const char *name);
/* An exporter built from credentials, whose server records what it gets as LANGFUSE_SPANS. */
oa_sink *langfuse_client(void);
void collect_from_langfuse_client(void);

/* C has no global tracer provider. What a whole process shares is the collector that the OTEL_*
 * variables name. This starts one, sets them, and gives the application's own exporter to it. */
oa_sink *global_exporter(void);
/* The application's own client, with the keys of langfuse_client(), which sends to that collector.
 */
void open_applications_langfuse_client(void);
/* Every span that the collector has got, from anyone. It fails a case that started none. */
const oa_value *global_spans(void);
/* The id of the span that the application sends itself. */
#define EXTERNAL_SPAN_ID "0101010101010101"

const oa_value *attribute(const oa_value *span, const char *key);
/* One attribute of each span. */
const oa_value *attributes_of(const oa_value *spans, const char *key);
const oa_value *roots_of(const oa_value *spans);
const oa_value *children_of(const oa_value *spans, const oa_value *parent);
const oa_value *of_last_run(const oa_value *spans);
/* The same span as an observer with no cap sent it. `marker` is a key that only its backend has. */
const oa_value *uncapped(const oa_value *span, const char *marker);
/* Checks {max_bytes, marker_pattern, utf8_valid, prefix_of_full_serialization}. */
bool is_truncated(const fx *expected, const oa_value *text, const oa_value *full);
/* A rule for {harness_parameterized: implementation_name, non_empty_string: true}. */
bool names_implementation(const fx *expected, const oa_value *holder);

/* The prompt of that name under `prompt_backend`, rendered with `render_variables`. */
const oa_value *rendered_prompt(const fx *name);

/* Every Langfuse trace so far, with its observations as a tree. */
const oa_value *langfuse_traces(void);
/* The same observations as one list. */
const oa_value *langfuse_observations(void);

#endif
