/* OTLP messages. Protobuf is the one data model: an *item* (a span, a log record or a metric) is
 * encoded once, straight into its batch, and a batch is items end to end. JSON, and the cutting of
 * an item that is too large, are made from those bytes by the tables of otlp_schema.h. */
#ifndef OA_TELEMETRY_EXPORT_OTLP_H
#define OA_TELEMETRY_EXPORT_OTLP_H

#include "telemetry/export/otlp_wire.h"

#include <openarmature/sys/sink.h>

typedef enum oa__signal {
    OA__TRACES,
    OA__LOGS,
    OA__METRICS,
    OA__SIGNAL_COUNT
} oa__signal;

typedef struct oa__signal_names {
    const char *name;     /* "traces" */
    const char *items;    /* "spans" */
    const char *variable; /* "TRACES" */
    const char *rejected; /* the count in a JSON partial success */
} oa__signal_names;
extern const oa__signal_names oa__signals[OA__SIGNAL_COUNT];

/* The field that holds an item, whatever the signal. */
#define OA__OTLP_ITEM 2
#define OA__TRACE_SAMPLED 0x01

typedef struct oa__otlp_limits {
    uint64_t attributes, events, links;
    uint64_t characters; /* of an attribute's text */
} oa__otlp_limits;
#define OA__OTLP_NO_LIMITS \
    ((oa__otlp_limits){OA_UNLIMITED, OA_UNLIMITED, OA_UNLIMITED, OA_UNLIMITED})

/* otlp_encode.c */
void oa__otlp_span(oa__buffer *out, const oa_span *span, const oa__otlp_limits *limits);
void oa__otlp_log(oa__buffer *out, const oa_log_record *record, const oa__otlp_limits *limits);
/* As `field`, and the number that were over the limit as the field after it. */
void oa__otlp_attributes(oa__buffer *out, unsigned field, const oa_attribute *attributes,
                         size_t count, const oa__otlp_limits *limits);
/* A Resource, from a map of scalars. */
OA_CHECKED oa_status oa__otlp_resource(oa__buffer *out, const oa_value *attributes, oa_error **err);
/* An export request. */
void oa__otlp_request(oa__buffer *out, oa__pb_view resource, oa__pb_view items);

/* otlp_json.c: the same request in OTLP/JSON. */
void oa__otlp_to_json(oa__buffer *out, oa__signal signal, oa__pb_view request);

/* otlp_cut.c: appends the item at no more than `max_bytes`, by cutting its longest texts with the
 * truncation marker. False, with nothing appended, if that is not enough. */
bool oa__otlp_cut(oa__buffer *out, oa__signal signal, oa__pb_view item, size_t max_bytes);

#endif
