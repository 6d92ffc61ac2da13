/* The names, numbers and types of the OTLP fields that the exporter writes. otlp_json.c and
 * otlp_cut.c walk messages by them, so every field that is encoded must be listed here. */
#include "telemetry/export/otlp_schema.h"

static const oa__otlp_member any_value[6];

static const oa__otlp_member array_value[] = {
    [1] = {"values", OA__OTLP_MESSAGES, any_value},
};
static const oa__otlp_member any_value[6] = {
    [1] = {"stringValue", OA__OTLP_TEXT},
    [2] = {"boolValue", OA__OTLP_BOOL},
    [3] = {"intValue", OA__OTLP_INT64},
    [4] = {"doubleValue", OA__OTLP_DOUBLE},
    [5] = {"arrayValue", OA__OTLP_MESSAGE, array_value},
};
static const oa__otlp_member key_value[] = {
    [1] = {"key", OA__OTLP_TEXT},
    [2] = {"value", OA__OTLP_MESSAGE, any_value},
};
static const oa__otlp_member resource[] = {
    [1] = {"attributes", OA__OTLP_MESSAGES, key_value},
};
static const oa__otlp_member scope[] = {
    [1] = {"name", OA__OTLP_TEXT},
    [2] = {"version", OA__OTLP_TEXT},
};

static const oa__otlp_member event[] = {
    [1] = {"timeUnixNano", OA__OTLP_INT64},
    [2] = {"name", OA__OTLP_TEXT},
    [3] = {"attributes", OA__OTLP_MESSAGES, key_value},
    [4] = {"droppedAttributesCount", OA__OTLP_SMALL},
};
static const oa__otlp_member span_link[] = {
    [1] = {"traceId", OA__OTLP_ID},
    [2] = {"spanId", OA__OTLP_ID},
};
static const oa__otlp_member status[] = {
    [2] = {"message", OA__OTLP_TEXT},
    [3] = {"code", OA__OTLP_SMALL},
};
static const oa__otlp_member span[] = {
    [1] = {"traceId", OA__OTLP_ID},
    [2] = {"spanId", OA__OTLP_ID},
    [3] = {"traceState", OA__OTLP_TEXT},
    [4] = {"parentSpanId", OA__OTLP_ID},
    [5] = {"name", OA__OTLP_TEXT},
    [6] = {"kind", OA__OTLP_SMALL},
    [7] = {"startTimeUnixNano", OA__OTLP_INT64},
    [8] = {"endTimeUnixNano", OA__OTLP_INT64},
    [9] = {"attributes", OA__OTLP_MESSAGES, key_value},
    [10] = {"droppedAttributesCount", OA__OTLP_SMALL},
    [11] = {"events", OA__OTLP_MESSAGES, event},
    [12] = {"droppedEventsCount", OA__OTLP_SMALL},
    [13] = {"links", OA__OTLP_MESSAGES, span_link},
    [14] = {"droppedLinksCount", OA__OTLP_SMALL},
    [15] = {"status", OA__OTLP_MESSAGE, status},
    [16] = {"flags", OA__OTLP_SMALL},
};

static const oa__otlp_member log_record[] = {
    [1] = {"timeUnixNano", OA__OTLP_INT64},
    [2] = {"severityNumber", OA__OTLP_SMALL},
    [3] = {"severityText", OA__OTLP_TEXT},
    [5] = {"body", OA__OTLP_MESSAGE, any_value},
    [6] = {"attributes", OA__OTLP_MESSAGES, key_value},
    [7] = {"droppedAttributesCount", OA__OTLP_SMALL},
    [8] = {"flags", OA__OTLP_SMALL},
    [9] = {"traceId", OA__OTLP_ID},
    [10] = {"spanId", OA__OTLP_ID},
    [11] = {"observedTimeUnixNano", OA__OTLP_INT64},
    [12] = {"eventName", OA__OTLP_TEXT},
};

static const oa__otlp_member number_point[] = {
    [2] = {"startTimeUnixNano", OA__OTLP_INT64},
    [3] = {"timeUnixNano", OA__OTLP_INT64},
    [6] = {"asInt", OA__OTLP_INT64},
    [7] = {"attributes", OA__OTLP_MESSAGES, key_value},
};
static const oa__otlp_member histogram_point[] = {
    [2] = {"startTimeUnixNano", OA__OTLP_INT64},
    [3] = {"timeUnixNano", OA__OTLP_INT64},
    [4] = {"count", OA__OTLP_INT64},
    [5] = {"sum", OA__OTLP_DOUBLE},
    [6] = {"bucketCounts", OA__OTLP_INT64S},
    [7] = {"explicitBounds", OA__OTLP_DOUBLES},
    [9] = {"attributes", OA__OTLP_MESSAGES, key_value},
    [11] = {"min", OA__OTLP_DOUBLE},
    [12] = {"max", OA__OTLP_DOUBLE},
};
static const oa__otlp_member sum[] = {
    [1] = {"dataPoints", OA__OTLP_MESSAGES, number_point},
    [2] = {"aggregationTemporality", OA__OTLP_SMALL},
    [3] = {"isMonotonic", OA__OTLP_BOOL},
};
static const oa__otlp_member histogram[] = {
    [1] = {"dataPoints", OA__OTLP_MESSAGES, histogram_point},
    [2] = {"aggregationTemporality", OA__OTLP_SMALL},
};
static const oa__otlp_member metric[] = {
    [1] = {"name", OA__OTLP_TEXT},
    [2] = {"description", OA__OTLP_TEXT},
    [3] = {"unit", OA__OTLP_TEXT},
    [7] = {"sum", OA__OTLP_MESSAGE, sum},
    [9] = {"histogram", OA__OTLP_MESSAGE, histogram},
};

/* The three messages around each signal's items differ only in their names. */
#define ENVELOPE(item, Signal, items)                                  \
    static const oa__otlp_member item##_scope[] = {                    \
        [1] = {"scope", OA__OTLP_MESSAGE, scope},                      \
        [OA__OTLP_ITEM] = {items, OA__OTLP_MESSAGES, item},            \
    };                                                                 \
    static const oa__otlp_member item##_resource[] = {                 \
        [1] = {"resource", OA__OTLP_MESSAGE, resource},                \
        [2] = {"scope" Signal, OA__OTLP_MESSAGES, item##_scope},       \
    };                                                                 \
    static const oa__otlp_member item##_request[] = {                  \
        [1] = {"resource" Signal, OA__OTLP_MESSAGES, item##_resource}, \
    }

ENVELOPE(span, "Spans", "spans");
ENVELOPE(log_record, "Logs", "logRecords");
ENVELOPE(metric, "Metrics", "metrics");

const oa__otlp_member *const oa__otlp_request_schemas[OA__SIGNAL_COUNT] = {
    [OA__TRACES] = span_request, [OA__LOGS] = log_record_request, [OA__METRICS] = metric_request};
const oa__otlp_member *const oa__otlp_scope_schemas[OA__SIGNAL_COUNT] = {
    [OA__TRACES] = span_scope, [OA__LOGS] = log_record_scope, [OA__METRICS] = metric_scope};
