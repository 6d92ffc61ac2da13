/* A sink that keeps what it is given. */
#ifndef OA_TESTS_RECORDER_H
#define OA_TESTS_RECORDER_H

#include "support/graphs.h"

#include <pthread.h>

/* Read it once the graph has drained. */
typedef struct recorder {
    oa_sink *sink;
    oa_value *spans;        /* as oa_span_describe() gives them */
    oa_value *logs;         /* {level, body, attributes} */
    oa_value *measurements; /* {name, value, attributes} */
    pthread_mutex_t mutex;
} recorder;

recorder *recorder_new(void);
void recorder_free(recorder *self);
OA_DEFINE_AUTO(recorder);

/* The `index`th span of that name, or NULL. */
const oa_value *recorded_span(const recorder *self, const char *name, size_t index);
const oa_value *span_attribute(const oa_value *span, const char *key);
/* An attribute that holds JSON, parsed. NULL if it is absent. */
oa_value *span_json(const oa_value *span, const char *key);

void observe_otel(oa_graph *graph, oa_sink *sink, const oa_otel_options *options);
void observe_langfuse(oa_graph *graph, oa_sink *sink, const oa_langfuse_options *options);
/* Invokes the graph and drains it. */
oa_status run_and_drain(oa_graph *graph, const char *input_json, const oa_invoke_options *options);

#endif
