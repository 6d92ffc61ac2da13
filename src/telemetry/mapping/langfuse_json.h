/* The JSON objects that travel inside Langfuse's attributes, written member by member. */
#ifndef OA_TELEMETRY_MAPPING_LANGFUSE_JSON_H
#define OA_TELEMETRY_MAPPING_LANGFUSE_JSON_H

#include "graph/run/metadata.h"
#include "telemetry/mapping/gate.h"
#include "telemetry/mapping/safe_fields.h"

/* A member and its source. A list ends with an empty one. */
typedef struct oa__member {
    const char *name;
    oa__safe_field field;
} oa__member;

/* The members that the event has, as an object. Absent if it has none of them. */
oa__passed oa__object_of(const oa__member *members, const oa_event *event,
                         oa__attributes *attributes);

/* Metadata is an object too, whose keys are the caller's or come from the table that `invoke`
 * refuses, so that neither can shadow the other. Start from an empty buffer. */
void oa__metadata_put(oa__buffer *metadata, oa__key key, oa_datum value);
void oa__metadata_put_passed(oa__buffer *metadata, oa__key key, oa__passed passed);
/* Adds the correlation id and the caller's entries, and gives the text to `attributes`. */
oa_datum oa__metadata_finish(oa__buffer *metadata, const oa_event *event,
                             oa__attributes *attributes);

#endif
