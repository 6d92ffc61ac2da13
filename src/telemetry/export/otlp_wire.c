/* Writes and reads the fields of the protobuf wire format, for the exporter's encoders. It reads
 * only what it wrote, and leaves a failed allocation for the buffer's owner to find. */
#include "telemetry/export/otlp_wire.h"

#include "base/text.h"

#include <endian.h>
#include <string.h>

static inline size_t varint_size(uint64_t value) {
    size_t size = 1;
    while ((value >>= 7) != 0)
        size++;
    return size;
}

static inline char *store_varint(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

/* Writes the tag, and gives room for `size` bytes after it, or NULL. */
static inline char *add_field(oa__buffer *out, unsigned field, oa__pb_type type, size_t size) {
    uint64_t tag = field << 3 | type;
    char *at = oa__buffer_extend(out, varint_size(tag) + size);
    return at ? store_varint(at, tag) : NULL;
}

void oa__pb_varint(oa__buffer *out, unsigned field, uint64_t value) {
    char *at = add_field(out, field, OA__PB_VARINT, varint_size(value));
    if (at)
        store_varint(at, value);
}

void oa__pb_fixed32(oa__buffer *out, unsigned field, uint32_t value) {
    char *at = add_field(out, field, OA__PB_FIXED32, sizeof value);
    if (at)
        memcpy(at, &(uint32_t){htole32(value)}, sizeof value);
}

void oa__pb_fixed64(oa__buffer *out, unsigned field, uint64_t value) {
    char *at = add_field(out, field, OA__PB_FIXED64, sizeof value);
    if (at)
        memcpy(at, &(uint64_t){htole64(value)}, sizeof value);
}

void oa__pb_double(oa__buffer *out, unsigned field, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    oa__pb_fixed64(out, field, bits);
}

void oa__pb_bytes(oa__buffer *out, unsigned field, const void *bytes, size_t length) {
    char *at = add_field(out, field, OA__PB_BYTES, varint_size(length) + length);
    if (at)
        memcpy(store_varint(at, length), length > 0 ? bytes : "", length);
}

void oa__pb_text(oa__buffer *out, unsigned field, const char *text, size_t length) {
    if (oa__utf8_valid_length(text, length) == length) {
        oa__pb_bytes(out, field, text, length);
        return;
    }
    size_t begun = oa__pb_begin(out, field);
    oa__utf8_repair(out, text, length);
    oa__pb_end(out, begun);
}

void oa__pb_string(oa__buffer *out, unsigned field, const char *text) {
    if (text)
        oa__pb_text(out, field, text, strlen(text));
}

void oa__pb_packed64(oa__buffer *out, unsigned field, const void *items, size_t count) {
    size_t begun = oa__pb_begin(out, field);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)items + i * sizeof bits, sizeof bits);
        oa__buffer_append(out, &(uint64_t){htole64(bits)}, sizeof bits);
    }
    oa__pb_end(out, begun);
}

/* One byte is left for the length. Most messages fit it, and the others are moved along. */
size_t oa__pb_begin(oa__buffer *out, unsigned field) {
    add_field(out, field, OA__PB_BYTES, 1);
    return out->length;
}

void oa__pb_end(oa__buffer *out, size_t begun) {
    if (out->failed)
        return;
    size_t length = out->length - begun;
    if (length >= 0x80) {
        size_t more = varint_size(length) - 1;
        if (!oa__buffer_extend(out, more))
            return;
        memmove(out->bytes + begun + more, out->bytes + begun, length);
    }
    store_varint(out->bytes + begun - 1, length);
}

void oa__pb_head(oa__buffer *out, unsigned field, size_t length) {
    char *at = add_field(out, field, OA__PB_BYTES, varint_size(length));
    if (at)
        store_varint(at, length);
}

size_t oa__pb_size(unsigned field, size_t length) {
    return varint_size(field << 3) + varint_size(length) + length;
}

static bool take(oa__pb_view *from, uint64_t length, oa__pb_view *out) {
    if (length > from->length)
        return false;
    *out = (oa__pb_view){from->bytes, (size_t)length};
    from->bytes += length;
    from->length -= (size_t)length;
    return true;
}

static bool take_varint(oa__pb_view *from, uint64_t *out) {
    *out = 0;
    oa__pb_view byte;
    for (unsigned shift = 0; shift < 64 && take(from, 1, &byte); shift += 7) {
        *out |= (uint64_t)(*byte.bytes & 0x7f) << shift;
        if (!(*byte.bytes & 0x80))
            return true;
    }
    return false;
}

static bool take_fixed(oa__pb_view *from, size_t size, uint64_t *out) {
    oa__pb_view bytes;
    char padded[sizeof *out] = {0};
    if (!take(from, size, &bytes))
        return false;
    *out = oa__pb_load64(memcpy(padded, bytes.bytes, size));
    return true;
}

static bool take_value(oa__pb_view *from, oa__pb_field *field) {
    uint64_t length = 0;
    switch (field->type) {
    case OA__PB_VARINT: return take_varint(from, &field->value);
    case OA__PB_FIXED64: return take_fixed(from, sizeof(uint64_t), &field->value);
    case OA__PB_FIXED32: return take_fixed(from, sizeof(uint32_t), &field->value);
    case OA__PB_BYTES: return take_varint(from, &length) && take(from, length, &field->contents);
    default: return false;
    }
}

bool oa__pb_next(oa__pb_view *message, oa__pb_field *out) {
    const char *start = message->bytes;
    uint64_t tag = 0;
    if (!take_varint(message, &tag))
        return false;
    *out = (oa__pb_field){.number = (unsigned)(tag >> 3), .type = (oa__pb_type)(tag & 7)};
    if (!take_value(message, out))
        return false;
    out->whole = (oa__pb_view){start, (size_t)(message->bytes - start)};
    return true;
}

oa__pb_field oa__pb_find(oa__pb_view message, unsigned number) {
    for (oa__pb_field field; oa__pb_next(&message, &field);)
        if (field.number == number)
            return field;
    return (oa__pb_field){0};
}

uint64_t oa__pb_load64(const char *bytes) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, sizeof bits);
    return le64toh(bits);
}
