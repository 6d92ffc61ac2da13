/* Writes a span as JSON, for span_log.c. Every run's spans pass through here and few are ever read,
 * so no value is built on the way. It assumes that the caller repairs text that is not UTF-8. */
#include "telemetry/span_json.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"

#include <endian.h>
#include <math.h>
#include <string.h>

static void write_id(oa__buffer *out, const char *before, const void *id, size_t size) {
    char hex[2 * OA_TRACE_ID_BYTES + 1];
    oa__hex_encode(id, size, hex);
    oa__buffer_append_string(out, before);
    oa__json_write_string(out, hex, 2 * size);
}

static void write_text(oa__buffer *out, const char *before, const char *text) {
    oa__buffer_append_string(out, before);
    oa__json_write_string(out, text, strlen(text));
}

static void write_int(oa__buffer *out, const char *before, int64_t integer) {
    oa__buffer_append_string(out, before);
    oa__text_append_int(out, integer);
}

static void write_datum(oa__buffer *out, const oa_datum *datum) {
    if (datum->kind == OA_KIND_STRING) {
        oa__json_write_string(out, datum->text, datum->count);
    } else if (datum->kind == OA_KIND_INT) {
        oa__text_append_int(out, datum->integer);
    } else if (datum->kind == OA_KIND_FLOAT && isfinite(datum->number)) {
        oa__text_append_float(out, datum->number);
    } else if (datum->kind == OA_KIND_BOOL) {
        oa__buffer_append_string(out, datum->boolean ? "true" : "false");
    } else if (datum->kind == OA_KIND_LIST) {
        oa__buffer_append_byte(out, '[');
        for (size_t i = 0; i < datum->count; i++) {
            oa__buffer_append(out, ",", i > 0);
            write_datum(out, &datum->items[i]);
        }
        oa__buffer_append_byte(out, ']');
    } else {
        oa__buffer_append_string(out, "null");
    }
}

static bool has_key(const oa_attribute *attribute, const char *key) {
    return attribute->key_length == strlen(key) &&
           memcmp(attribute->key, key, attribute->key_length) == 0;
}

static void write_error(oa__buffer *out, const oa_span *span) {
    const oa_datum *type = NULL;
    for (size_t i = 0; span->event_count > 0 && i < span->events->attribute_count; i++)
        if (has_key(&span->events->attributes[i], "exception.type"))
            type = &span->events->attributes[i].value;
    oa__buffer_append_string(out, ",\"error\":");
    /* Nearly every failure of a node has that category, so there the type says more. */
    if (span->status_message && strcmp(span->status_message, "node_exception") != 0)
        write_text(out, "", span->status_message);
    else if (type)
        write_datum(out, type);
    else
        write_text(out, "", "error");
}

/* The tree and the run's record have these, and they would be half of a node's span. */
static bool is_repeated(const oa_attribute *attribute) {
    return has_key(attribute, "openarmature.correlation_id") ||
           has_key(attribute, "openarmature.node.name") ||
           has_key(attribute, "openarmature.node.namespace");
}

static void write_end(oa__buffer *out, const oa_span *span, bool is_invocation) {
    if (is_invocation)
        write_id(out, ",\"trace_id\":", span->trace_id, OA_TRACE_ID_BYTES);
    write_int(out, ",\"end_ns\":", (int64_t)span->end_time_ns);
    if (span->status == OA_SPAN_ERROR)
        write_error(out, span);
    oa__buffer_append_string(out, ",\"attributes\":{");
    size_t written = 0;
    for (size_t i = 0; i < span->attribute_count; i++) {
        const oa_attribute *attribute = &span->attributes[i];
        if (!is_invocation && is_repeated(attribute))
            continue;
        oa__buffer_append(out, ",", written++ > 0);
        oa__json_write_string(out, attribute->key, attribute->key_length);
        oa__buffer_append_byte(out, ':');
        write_datum(out, &attribute->value);
    }
    oa__buffer_append_byte(out, '}');
}

void oa__span_write_json(oa__buffer *out, const oa__span_start *start, const char *name,
                         size_t left_out, const oa_span *ended) {
    static const char *const kinds[] = {[OA_SCOPE_INVOCATION] = "invocation",
                                        [OA_SCOPE_NODE] = "node",
                                        [OA_SCOPE_SUBGRAPH] = "subgraph",
                                        [OA_SCOPE_FAN_OUT] = "fan_out",
                                        [OA_SCOPE_INSTANCE] = "instance",
                                        [OA_SCOPE_BRANCHES] = "branches",
                                        [OA_SCOPE_BRANCH] = "branch",
                                        [OA_SCOPE_LLM] = "llm",
                                        [OA_SCOPE_EMBEDDING] = "embedding",
                                        [OA_SCOPE_RERANK] = "rerank",
                                        [OA_SCOPE_TOOL] = "tool"};
    write_id(out, "", &(uint64_t){htobe64(start->id)}, OA_SPAN_ID_BYTES);
    oa__buffer_append_string(out, ":{");
    if (start->parent_id)
        write_id(out, "\"parent\":", &(uint64_t){htobe64(start->parent_id)}, OA_SPAN_ID_BYTES);
    write_text(out, start->parent_id ? ",\"kind\":" : "\"kind\":",
               start->kind < OA__COUNT(kinds) ? kinds[start->kind] : "node");
    write_text(out, ",\"name\":", name);
    write_int(out, ",\"start_ns\":", (int64_t)start->start_ns);
    if (start->kind == OA_SCOPE_INSTANCE)
        write_int(out, ",\"index\":", start->index);
    if (left_out)
        write_int(out, ",\"left_out\":", (int64_t)left_out);
    if (ended)
        write_end(out, ended, start->kind == OA_SCOPE_INVOCATION);
    oa__buffer_append_byte(out, '}');
}
