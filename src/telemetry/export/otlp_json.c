/* Converts OTLP protobuf to OTLP/JSON, by the tables of otlp_schema.c. request.c calls it. It
 * assumes protobuf that the exporter itself wrote. */
#include "base/format/json.h"
#include "base/text.h"
#include "telemetry/export/otlp_schema.h"

#include <math.h>
#include <string.h>

/* As a string, because many JSON readers round a number above 2^53. */
static void write_int64(oa__buffer *out, uint64_t bits) {
    oa__buffer_append_byte(out, '"');
    oa__text_append_int(out, (int64_t)bits);
    oa__buffer_append_byte(out, '"');
}

static void write_double(oa__buffer *out, uint64_t bits) {
    double number = 0;
    memcpy(&number, &bits, sizeof number);
    if (isfinite(number))
        oa__text_append_float(out, number);
    else if (isnan(number))
        oa__buffer_append_string(out, "\"NaN\"");
    else
        oa__buffer_append_string(out, number > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

static void write_packed(oa__buffer *out, oa__pb_view items,
                         void (*write_item)(oa__buffer *out, uint64_t bits)) {
    oa__buffer_append_byte(out, '[');
    for (size_t at = 0; at < items.length; at += sizeof(uint64_t)) {
        if (at > 0)
            oa__buffer_append_byte(out, ',');
        write_item(out, oa__pb_load64(items.bytes + at));
    }
    oa__buffer_append_byte(out, ']');
}

static void write_id(oa__buffer *out, oa__pb_view id) {
    char hex[2 * OA_TRACE_ID_BYTES + 1];
    oa__hex_encode((const uint8_t *)id.bytes, id.length, hex);
    oa__json_write_string(out, hex, 2 * id.length);
}

static void write_message(oa__buffer *out, const oa__otlp_member *schema, oa__pb_view message);

static void write_field(oa__buffer *out, const oa__otlp_member *member, const oa__pb_field *field) {
    oa__pb_view contents = field->contents;
    switch (member->kind) {
    case OA__OTLP_MESSAGE:
    case OA__OTLP_MESSAGES: write_message(out, member->message, contents); break;
    case OA__OTLP_TEXT: oa__json_write_string(out, contents.bytes, contents.length); break;
    case OA__OTLP_ID: write_id(out, contents); break;
    case OA__OTLP_BOOL: oa__buffer_append_string(out, field->value ? "true" : "false"); break;
    case OA__OTLP_SMALL: oa__text_append_int(out, (int64_t)field->value); break;
    case OA__OTLP_INT64: write_int64(out, field->value); break;
    case OA__OTLP_INT64S: write_packed(out, contents, write_int64); break;
    case OA__OTLP_DOUBLE: write_double(out, field->value); break;
    case OA__OTLP_DOUBLES: write_packed(out, contents, write_double); break;
    }
}

static void end_member(oa__buffer *out, const oa__otlp_member *member) {
    if (member->kind == OA__OTLP_MESSAGES)
        oa__buffer_append_byte(out, ']');
}

static void write_message(oa__buffer *out, const oa__otlp_member *schema, oa__pb_view message) {
    unsigned previous = 0; /* no field has that number */
    oa__buffer_append_byte(out, '{');
    for (oa__pb_field field; oa__pb_next(&message, &field);) {
        const oa__otlp_member *member = &schema[field.number];
        if (field.number == previous) {
            oa__buffer_append_byte(out, ',');
        } else {
            end_member(out, &schema[previous]);
            oa__buffer_append_string(out, previous ? ",\"" : "\"");
            oa__buffer_append_string(out, member->name);
            oa__buffer_append_string(out, member->kind == OA__OTLP_MESSAGES ? "\":[" : "\":");
        }
        write_field(out, member, &field);
        previous = field.number;
    }
    end_member(out, &schema[previous]);
    oa__buffer_append_byte(out, '}');
}

void oa__otlp_to_json(oa__buffer *out, oa__signal signal, oa__pb_view request) {
    write_message(out, oa__otlp_request_schemas[signal], request);
}
