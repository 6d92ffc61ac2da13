/* Encodes spans, log records and the request around them as OTLP protobuf, for the other files of
 * the exporter. The numbers are opentelemetry-proto's fields, and must agree with otlp_schema.c,
 * which names them. */
#include "telemetry/export/otlp.h"

#include <string.h>

enum {
    REMOTENESS_IS_KNOWN = 0x100,
    IS_REMOTE = 0x200
};

const oa__signal_names oa__signals[OA__SIGNAL_COUNT] = {
    [OA__TRACES] = {"traces", "spans", "TRACES", "rejectedSpans"},
    [OA__LOGS] = {"logs", "log records", "LOGS", "rejectedLogRecords"},
    [OA__METRICS] = {"metrics", "metrics", "METRICS", "rejectedDataPoints"},
};

static size_t bytes_of_characters(const char *text, size_t length, uint64_t characters) {
    if (length <= characters)
        return length;
    size_t end = 0;
    for (; end < length; end++)
        if ((text[end] & 0xc0) != 0x80 && characters-- == 0)
            break;
    return end;
}

static void write_value(oa__buffer *out, unsigned field, const oa_datum *datum,
                        uint64_t characters) {
    size_t value = oa__pb_begin(out, field);
    if (datum->kind == OA_KIND_STRING) {
        oa__pb_text(out, 1, datum->text,
                    bytes_of_characters(datum->text, datum->count, characters));
    } else if (datum->kind == OA_KIND_BOOL) {
        oa__pb_varint(out, 2, datum->boolean);
    } else if (datum->kind == OA_KIND_INT) {
        oa__pb_varint(out, 3, (uint64_t)datum->integer);
    } else if (datum->kind == OA_KIND_FLOAT) {
        oa__pb_double(out, 4, datum->number);
    } else if (datum->kind == OA_KIND_LIST) {
        size_t list = oa__pb_begin(out, 5);
        for (size_t i = 0; i < datum->count; i++)
            write_value(out, 1, &datum->items[i], characters);
        oa__pb_end(out, list);
    }
    oa__pb_end(out, value);
}

static size_t within(size_t count, uint64_t limit) {
    return count < limit ? count : (size_t)limit;
}

/* In OTLP, the count of what a repeated field left out is the field after it. */
static void write_dropped(oa__buffer *out, unsigned field, size_t count, uint64_t limit) {
    if (count > limit)
        oa__pb_varint(out, field + 1, count - limit);
}

void oa__otlp_attributes(oa__buffer *out, unsigned field, const oa_attribute *attributes,
                         size_t count, const oa__otlp_limits *limits) {
    for (size_t i = 0; i < within(count, limits->attributes); i++) {
        size_t pair = oa__pb_begin(out, field);
        oa__pb_text(out, 1, attributes[i].key, attributes[i].key_length);
        write_value(out, 2, &attributes[i].value, limits->characters);
        oa__pb_end(out, pair);
    }
    write_dropped(out, field, count, limits->attributes);
}

static void write_events(oa__buffer *out, const oa_span *span, const oa__otlp_limits *limits) {
    for (size_t i = 0; i < within(span->event_count, limits->events); i++) {
        const oa_span_event *event = &span->events[i];
        size_t begun = oa__pb_begin(out, 11);
        oa__pb_fixed64(out, 1, event->time_ns);
        oa__pb_string(out, 2, event->name);
        oa__otlp_attributes(out, 3, event->attributes, event->attribute_count, limits);
        oa__pb_end(out, begun);
    }
    write_dropped(out, 11, span->event_count, limits->events);
}

static void write_links(oa__buffer *out, const oa_span *span, uint64_t limit) {
    for (size_t i = 0; i < within(span->link_count, limit); i++) {
        size_t link = oa__pb_begin(out, 13);
        oa__pb_bytes(out, 1, span->links[i].trace_id, OA_TRACE_ID_BYTES);
        oa__pb_bytes(out, 2, span->links[i].span_id, OA_SPAN_ID_BYTES);
        oa__pb_end(out, link);
    }
    write_dropped(out, 13, span->link_count, limit);
}

void oa__otlp_span(oa__buffer *out, const oa_span *span, const oa__otlp_limits *limits) {
    size_t item = oa__pb_begin(out, OA__OTLP_ITEM);
    oa__pb_bytes(out, 1, span->trace_id, OA_TRACE_ID_BYTES);
    oa__pb_bytes(out, 2, span->span_id, OA_SPAN_ID_BYTES);
    oa__pb_string(out, 3, span->trace_state);
    if (span->parent_span_id)
        oa__pb_bytes(out, 4, span->parent_span_id, OA_SPAN_ID_BYTES);
    oa__pb_string(out, 5, span->name);
    oa__pb_varint(out, 6, span->kind);
    oa__pb_fixed64(out, 7, span->start_time_ns);
    oa__pb_fixed64(out, 8, span->end_time_ns);
    oa__otlp_attributes(out, 9, span->attributes, span->attribute_count, limits);
    write_events(out, span, limits);
    write_links(out, span, limits->links);
    size_t status = oa__pb_begin(out, 15);
    oa__pb_string(out, 2, span->status_message);
    oa__pb_varint(out, 3, span->status);
    oa__pb_end(out, status);
    /* A span that is being exported was sampled, whatever a caller had decided. */
    oa__pb_fixed32(out, 16,
                   (uint32_t)(span->trace_flags | OA__TRACE_SAMPLED | REMOTENESS_IS_KNOWN |
                              (span->parent_is_remote ? IS_REMOTE : 0)));
    oa__pb_end(out, item);
}

static const char *severity_text(oa_log_level level) {
    if (level >= OA_LOG_WARNING)
        return level >= OA_LOG_ERROR ? "ERROR" : "WARN";
    return level >= OA_LOG_INFO ? "INFO" : "DEBUG";
}

void oa__otlp_log(oa__buffer *out, const oa_log_record *record, const oa__otlp_limits *limits) {
    size_t item = oa__pb_begin(out, OA__OTLP_ITEM);
    oa__pb_fixed64(out, 1, record->time_ns);
    oa__pb_varint(out, 2, record->level);
    oa__pb_string(out, 3, severity_text(record->level));
    oa_datum body = {.kind = OA_KIND_STRING, .count = record->body_length, .text = record->body};
    write_value(out, 5, &body, OA_UNLIMITED);
    oa__otlp_attributes(out, 6, record->attributes, record->attribute_count, limits);
    if (record->trace_id && record->span_id) {
        oa__pb_fixed32(out, 8, record->trace_flags);
        oa__pb_bytes(out, 9, record->trace_id, OA_TRACE_ID_BYTES);
        oa__pb_bytes(out, 10, record->span_id, OA_SPAN_ID_BYTES);
    }
    oa__pb_fixed64(out, 11, record->time_ns);
    oa__pb_string(out, 12, record->event_name);
    oa__pb_end(out, item);
}

oa_status oa__otlp_resource(oa__buffer *out, const oa_value *attributes, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(attributes); i++) {
        const oa_value *key = oa_value_key_at(attributes, i);
        const oa_value *value = oa_value_at(attributes, i);
        oa_attribute entry = {oa_value_string(key), oa_value_count(key), {oa_value_kind(value)}};
        switch (entry.value.kind) {
        case OA_KIND_BOOL: entry.value.boolean = oa_value_bool(value); break;
        case OA_KIND_INT: entry.value.integer = oa_value_int(value); break;
        case OA_KIND_FLOAT: entry.value.number = oa_value_float(value); break;
        case OA_KIND_STRING:
            entry.value.text = oa_value_string(value);
            entry.value.count = oa_value_count(value);
            break;
        default:
            return oa_fail(err, OA_ERR_INVALID,
                           "resource attribute \"%s\" must be a string, a number or a boolean",
                           entry.key);
        }
        oa__otlp_attributes(out, 1, &entry, 1, &OA__OTLP_NO_LIMITS);
    }
    return oa__buffer_check(out, err);
}

/* The lengths are worked out first, since oa__pb_end() would move all the items along. */
void oa__otlp_request(oa__buffer *out, oa__pb_view resource, oa__pb_view items) {
    static const char name[] = "openarmature";
    size_t scope = oa__pb_size(1, strlen(name)) + oa__pb_size(2, strlen(OA_VERSION));
    size_t of_scope = oa__pb_size(1, scope) + items.length;
    oa__pb_head(out, 1, oa__pb_size(1, resource.length) + oa__pb_size(2, of_scope));
    oa__pb_bytes(out, 1, resource.bytes, resource.length);
    oa__pb_head(out, 2, of_scope);
    oa__pb_head(out, 1, scope);
    oa__pb_string(out, 1, name);
    oa__pb_string(out, 2, OA_VERSION);
    oa__buffer_append(out, items.bytes, items.length);
}
