/* The part of opentelemetry-proto that the exporter writes. */
#ifndef OA_TELEMETRY_EXPORT_OTLP_SCHEMA_H
#define OA_TELEMETRY_EXPORT_OTLP_SCHEMA_H

#include "telemetry/export/otlp.h"

typedef enum oa__otlp_kind {
    OA__OTLP_MESSAGE,
    OA__OTLP_MESSAGES, /* repeated, and always written one after another */
    OA__OTLP_TEXT,
    OA__OTLP_ID,
    OA__OTLP_BOOL,
    OA__OTLP_SMALL, /* an enum, or an integer of 32 bits */
    OA__OTLP_INT64,
    OA__OTLP_INT64S,
    OA__OTLP_DOUBLE,
    OA__OTLP_DOUBLES
} oa__otlp_kind;

/* A message is an array of these, indexed by field number. */
typedef struct oa__otlp_member {
    const char *name; /* in JSON */
    oa__otlp_kind kind;
    const struct oa__otlp_member *message;
} oa__otlp_member;

extern const oa__otlp_member *const oa__otlp_request_schemas[OA__SIGNAL_COUNT];
/* The messages that hold the items. */
extern const oa__otlp_member *const oa__otlp_scope_schemas[OA__SIGNAL_COUNT];

#endif
