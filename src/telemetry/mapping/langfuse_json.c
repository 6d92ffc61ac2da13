/* Writes the JSON objects that travel inside Langfuse's attributes, such as an observation's
 * metadata. langfuse.c calls it. It assumes that the engine has refused any caller's key that could
 * clash with one of ours. */
#include "telemetry/mapping/langfuse_json.h"

#include "base/format/json.h"
#include "base/text.h"

#include <string.h>

/* Langfuse reads numbers as doubles. */
#define LARGEST_EXACT_INTEGER (INT64_C(1) << 53)

static void write_integer(oa__buffer *out, int64_t integer) {
    bool quoted = integer > LARGEST_EXACT_INTEGER || integer < -LARGEST_EXACT_INTEGER;
    oa__buffer_append(out, "\"", quoted);
    oa__text_append_int(out, integer);
    oa__buffer_append(out, "\"", quoted);
}

static void write_scalar(oa__buffer *out, const oa_datum *datum) {
    switch (datum->kind) {
    case OA_KIND_BOOL: oa__buffer_append_string(out, datum->boolean ? "true" : "false"); break;
    case OA_KIND_INT: write_integer(out, datum->integer); break;
    case OA_KIND_FLOAT: oa__text_append_float(out, datum->number); break;
    case OA_KIND_STRING: oa__json_write_string(out, datum->text, datum->count); break;
    default: oa__buffer_append_string(out, "null");
    }
}

static void write_key(oa__buffer *object, const char *key, size_t length) {
    oa__buffer_append_byte(object, object->length ? ',' : '{');
    oa__json_write_string(object, key, length);
    oa__buffer_append_byte(object, ':');
}

static void put(oa__buffer *object, const char *key, size_t length, oa_datum value) {
    if (value.kind == OA_KIND_NULL)
        return;
    write_key(object, key, length);
    if (value.kind != OA_KIND_LIST) {
        write_scalar(object, &value);
        return;
    }
    oa__buffer_append_byte(object, '[');
    for (size_t i = 0; i < value.count; i++) {
        oa__buffer_append(object, ",", i > 0);
        write_scalar(object, &value.items[i]);
    }
    oa__buffer_append_byte(object, ']');
}

static oa_datum finish(oa__buffer *object, oa__attributes *attributes) {
    if (object->length == 0 && !object->failed)
        return OA__ABSENT;
    oa__buffer_append_byte(object, '}');
    return oa__attributes_take(attributes, object);
}

oa__passed oa__object_of(const oa__member *members, const oa_event *event,
                         oa__attributes *attributes) {
    OA__BUFFER(object);
    for (; members->name; members++)
        put(&object, members->name, strlen(members->name),
            oa__safe_field_read(members->field, event, attributes));
    return (oa__passed){finish(&object, attributes), .is_json = true};
}

void oa__metadata_put(oa__buffer *metadata, oa__key key, oa_datum value) {
    put(metadata, oa__key_name(key), strlen(oa__key_name(key)), value);
}

void oa__metadata_put_passed(oa__buffer *metadata, oa__key key, oa__passed passed) {
    if (!passed.is_json || passed.text.kind == OA_KIND_NULL) {
        oa__metadata_put(metadata, key, passed.text);
        return;
    }
    write_key(metadata, oa__key_name(key), strlen(oa__key_name(key)));
    oa__buffer_append(metadata, passed.text.text, passed.text.count);
}

oa_datum oa__metadata_finish(oa__buffer *metadata, const oa_event *event,
                             oa__attributes *attributes) {
    const oa_value *entries = oa_event_metadata(event);
    oa__metadata_put(metadata, OA__KEY_CORRELATION_ID,
                     oa__safe_field_read(OA__CORRELATION_ID, event, attributes));
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const oa_value *key = oa_value_key_at(entries, i);
        put(metadata, oa_value_string(key), oa_value_count(key),
            oa__attributes_value(attributes, oa_value_at(entries, i)));
    }
    return finish(metadata, attributes);
}
