/* Collects the attributes of one span, log record or measurement, in memory that is usually on the
 * stack. The mappings call it. Keys and most values are borrowed, so the event must outlive the
 * attributes. */
#include "telemetry/mapping/attributes.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define ALIGNMENT alignof(max_align_t)
#define BLOCK_BYTES ((size_t)8192)

/* Heads each heap block. One that a buffer handed over is noted in a header of its own. */
struct oa__attributes_block {
    alignas(max_align_t) struct oa__attributes_block *next;
    void *memory;
};

void oa__attributes_init(oa__attributes *attributes) {
    attributes->items = attributes->first_items;
    attributes->count = 0;
    attributes->capacity = OA__INLINE_ATTRIBUTES;
    attributes->spare = attributes->first_bytes;
    attributes->spare_bytes = OA__INLINE_ATTRIBUTE_BYTES;
    attributes->blocks = NULL;
    attributes->failed = false;
}

void oa__attributes_free(oa__attributes *attributes) {
    /* Newest first, so a header is read before the block that holds it goes. */
    while (attributes->blocks) {
        void *memory = attributes->blocks->memory;
        attributes->blocks = attributes->blocks->next;
        oa__free(memory);
    }
}

oa_status oa__attributes_check(const oa__attributes *attributes, oa_error **err) {
    return attributes->failed ? oa__nomem(err) : OA_OK;
}

static void own(oa__attributes *attributes, struct oa__attributes_block *header, void *memory) {
    *header = (struct oa__attributes_block){attributes->blocks, memory};
    attributes->blocks = header;
}

void *oa__attributes_alloc(oa__attributes *attributes, size_t size) {
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > attributes->spare_bytes) {
        size_t bytes = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        struct oa__attributes_block *block = oa__alloc(sizeof *block + bytes);
        if (!block) {
            attributes->failed = true;
            return NULL;
        }
        own(attributes, block, block);
        attributes->spare = (char *)(block + 1);
        attributes->spare_bytes = bytes;
    }
    void *memory = attributes->spare;
    attributes->spare += size;
    attributes->spare_bytes -= size;
    return memory;
}

oa_datum oa__attributes_take(oa__attributes *attributes, oa__buffer *buffer) {
    struct oa__attributes_block *header = oa__attributes_alloc(attributes, sizeof *header);
    if (!header || buffer->failed) {
        attributes->failed = true;
        return OA__ABSENT;
    }
    oa_datum text = oa__datum_text(oa__buffer_text(buffer), buffer->length);
    own(attributes, header, buffer->bytes);
    *buffer = (oa__buffer){0};
    return text;
}

oa_datum oa__attributes_string(oa__attributes *attributes, const char *text) {
    if (!text)
        return OA__ABSENT;
    size_t length = strlen(text);
    if (oa__utf8_valid_length(text, length) == length)
        return oa__datum_text(text, length);
    OA__BUFFER(repaired);
    oa__utf8_repair(&repaired, text, length);
    return oa__attributes_take(attributes, &repaired);
}

oa_datum oa__attributes_list(oa__attributes *attributes, size_t count, oa_datum **items) {
    *items = oa__attributes_alloc(attributes, count * sizeof **items);
    return *items ? (oa_datum){.kind = OA_KIND_LIST, .count = count, .items = *items} : OA__ABSENT;
}

static oa_datum scalar(const oa_value *value) {
    switch (oa_value_kind(value)) {
    case OA_KIND_BOOL: return oa__datum_bool(oa_value_bool(value));
    case OA_KIND_INT: return oa__datum_int(oa_value_int(value));
    case OA_KIND_FLOAT: return (oa_datum){.kind = OA_KIND_FLOAT, .number = oa_value_float(value)};
    case OA_KIND_STRING: return oa__datum_text(oa_value_string(value), oa_value_count(value));
    default: return OA__ABSENT;
    }
}

oa_datum oa__attributes_value(oa__attributes *attributes, const oa_value *value) {
    if (oa_value_kind(value) != OA_KIND_LIST)
        return scalar(value);
    oa_datum *items;
    oa_datum list = oa__attributes_list(attributes, oa_value_count(value), &items);
    for (size_t i = 0; i < list.count; i++) {
        items[i] = scalar(oa_value_at(value, i));
        if (items[i].kind == OA_KIND_NULL || items[i].kind != items[0].kind)
            return OA__ABSENT;
    }
    return list;
}

static void add(oa__attributes *attributes, const char *key, size_t key_length, oa_datum value) {
    if (attributes->count == attributes->capacity) {
        oa_attribute *more =
            oa__attributes_alloc(attributes, 2 * attributes->capacity * sizeof *more);
        if (!more)
            return;
        attributes->items = memcpy(more, attributes->items, attributes->count * sizeof *more);
        attributes->capacity *= 2;
    }
    attributes->items[attributes->count++] = (oa_attribute){key, key_length, value};
}

void oa__attributes_add(oa__attributes *attributes, const char *key, oa_datum value) {
    if (value.kind != OA_KIND_NULL)
        add(attributes, key, strlen(key), value);
}

void oa__attributes_add_all(oa__attributes *attributes, const char *prefix, const oa_value *map) {
    size_t count = oa_value_kind(map) == OA_KIND_MAP ? oa_value_count(map) : 0;
    size_t prefix_length = strlen(prefix);
    for (size_t i = 0; i < count; i++) {
        oa_datum value = oa__attributes_value(attributes, oa_value_at(map, i));
        const oa_value *name = oa_value_key_at(map, i);
        size_t name_length = oa_value_count(name);
        char *key = oa__attributes_alloc(attributes, prefix_length + name_length + 1);
        if (!key || value.kind == OA_KIND_NULL)
            continue;
        memcpy(mempcpy(key, prefix, prefix_length), oa_value_string(name), name_length + 1);
        add(attributes, key, prefix_length + name_length, value);
    }
}
