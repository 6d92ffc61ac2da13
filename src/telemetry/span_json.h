/* A span as the span log stores it. span_log.h has its keys. */
#ifndef OA_TELEMETRY_SPAN_JSON_H
#define OA_TELEMETRY_SPAN_JSON_H

#include "base/buffer.h"

#include <openarmature/telemetry.h>

/* What is known of a span from when it opens. */
typedef struct oa__span_start {
    uint64_t id, parent_id; /* the latter is 0 for the outermost invocation */
    uint64_t start_ns;
    int64_t index;
    oa_scope_kind kind;
} oa__span_start;

/* Appends an entry of a map, from the span's id to its record. `ended` is NULL if it is open. */
void oa__span_write_json(oa__buffer *out, const oa__span_start *start, const char *name,
                         size_t left_out, const oa_span *ended);

#endif
