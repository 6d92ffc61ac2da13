/* The protobuf wire format. Writers append to a buffer, and so need no checks. */
#ifndef OA_TELEMETRY_EXPORT_OTLP_WIRE_H
#define OA_TELEMETRY_EXPORT_OTLP_WIRE_H

#include "base/buffer.h"

typedef enum oa__pb_type {
    OA__PB_VARINT = 0,
    OA__PB_FIXED64 = 1,
    OA__PB_BYTES = 2,
    OA__PB_FIXED32 = 5
} oa__pb_type;

void oa__pb_varint(oa__buffer *out, unsigned field, uint64_t value);
void oa__pb_fixed32(oa__buffer *out, unsigned field, uint32_t value);
void oa__pb_fixed64(oa__buffer *out, unsigned field, uint64_t value);
void oa__pb_double(oa__buffer *out, unsigned field, double value);
void oa__pb_bytes(oa__buffer *out, unsigned field, const void *bytes, size_t length);
/* Repairs what is not UTF-8, for which a strict backend would refuse the whole batch. */
void oa__pb_text(oa__buffer *out, unsigned field, const char *text, size_t length);
/* Leaves NULL out. */
void oa__pb_string(oa__buffer *out, unsigned field, const char *text);
/* `items` are integers or doubles. */
void oa__pb_packed64(oa__buffer *out, unsigned field, const void *items, size_t count);

/* What is written between these two is the field's contents. */
size_t oa__pb_begin(oa__buffer *out, unsigned field);
void oa__pb_end(oa__buffer *out, size_t begun);
/* Or, where their length is known, what follows this. */
void oa__pb_head(oa__buffer *out, unsigned field, size_t length);
/* The size of a field whose contents have that length. */
size_t oa__pb_size(unsigned field, size_t length);

typedef struct oa__pb_view {
    const char *bytes;
    size_t length;
} oa__pb_view;

typedef struct oa__pb_field {
    unsigned number;
    oa__pb_type type;
    uint64_t value;       /* of a varint or a fixed field */
    oa__pb_view contents; /* of a field of bytes */
    oa__pb_view whole;    /* with its tag */
} oa__pb_field;

/* Takes a field off the front. False at the end, or where the message is malformed. */
bool oa__pb_next(oa__pb_view *message, oa__pb_field *out);
/* The first field of that number, or one that is all zero. */
oa__pb_field oa__pb_find(oa__pb_view message, unsigned number);
uint64_t oa__pb_load64(const char *bytes);

static inline oa__pb_view oa__pb_view_of(const oa__buffer *buffer) {
    return (oa__pb_view){oa__buffer_text(buffer), buffer->length};
}

#endif
