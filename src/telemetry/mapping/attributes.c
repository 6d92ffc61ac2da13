#include "telemetry/mapping/attributes.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define ALIGNMENT alignof(max_align_t)
#define BLOCK_BYTES ((size_t)8192)

/* Heads each heap block. One that a buffer handed over is noted in a header of its own. */
struct oa__sheet_block {
    alignas(max_align_t) struct oa__sheet_block *next;
    void *memory;
};

void oa__sheet_init(oa__sheet *sheet) {
    sheet->attributes = sheet->first_attributes;
    sheet->count = 0;
    sheet->capacity = OA__SHEET_ATTRIBUTES;
    sheet->spare = sheet->first_bytes;
    sheet->spare_bytes = OA__SHEET_BYTES;
    sheet->blocks = NULL;
    sheet->failed = false;
}

void oa__sheet_free(oa__sheet *sheet) {
    /* Newest first, so a header is read before the block that holds it goes. */
    while (sheet->blocks) {
        void *memory = sheet->blocks->memory;
        sheet->blocks = sheet->blocks->next;
        oa__free(memory);
    }
}

oa_status oa__sheet_check(const oa__sheet *sheet, oa_error **err) {
    return sheet->failed ? oa__nomem(err) : OA_OK;
}

static void own(oa__sheet *sheet, struct oa__sheet_block *header, void *memory) {
    *header = (struct oa__sheet_block){sheet->blocks, memory};
    sheet->blocks = header;
}

void *oa__sheet_alloc(oa__sheet *sheet, size_t size) {
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > sheet->spare_bytes) {
        size_t bytes = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        struct oa__sheet_block *block = oa__alloc(sizeof *block + bytes);
        if (!block) {
            sheet->failed = true;
            return NULL;
        }
        own(sheet, block, block);
        sheet->spare = (char *)(block + 1);
        sheet->spare_bytes = bytes;
    }
    void *memory = sheet->spare;
    sheet->spare += size;
    sheet->spare_bytes -= size;
    return memory;
}

oa_datum oa__sheet_take(oa__sheet *sheet, oa__buffer *buffer) {
    struct oa__sheet_block *header = oa__sheet_alloc(sheet, sizeof *header);
    if (!header || buffer->failed) {
        sheet->failed = true;
        return OA__ABSENT;
    }
    oa_datum text = oa__datum_text(oa__buffer_text(buffer), buffer->length);
    own(sheet, header, buffer->bytes);
    *buffer = (oa__buffer){0};
    return text;
}

oa_datum oa__sheet_string(oa__sheet *sheet, const char *text) {
    if (!text)
        return OA__ABSENT;
    size_t length = strlen(text);
    if (oa__utf8_valid_length(text, length) == length)
        return oa__datum_text(text, length);
    OA__BUFFER(repaired);
    oa__utf8_repair(&repaired, text, length);
    return oa__sheet_take(sheet, &repaired);
}

oa_datum oa__sheet_list(oa__sheet *sheet, size_t count, oa_datum **items) {
    *items = oa__sheet_alloc(sheet, count * sizeof **items);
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

oa_datum oa__sheet_value(oa__sheet *sheet, const oa_value *value) {
    if (oa_value_kind(value) != OA_KIND_LIST)
        return scalar(value);
    oa_datum *items;
    oa_datum list = oa__sheet_list(sheet, oa_value_count(value), &items);
    for (size_t i = 0; i < list.count; i++) {
        items[i] = scalar(oa_value_at(value, i));
        if (items[i].kind == OA_KIND_NULL || items[i].kind != items[0].kind)
            return OA__ABSENT;
    }
    return list;
}

static void add(oa__sheet *sheet, const char *key, size_t key_length, oa_datum value) {
    if (sheet->count == sheet->capacity) {
        oa_attribute *more = oa__sheet_alloc(sheet, 2 * sheet->capacity * sizeof *more);
        if (!more)
            return;
        sheet->attributes = memcpy(more, sheet->attributes, sheet->count * sizeof *more);
        sheet->capacity *= 2;
    }
    sheet->attributes[sheet->count++] = (oa_attribute){key, key_length, value};
}

void oa__sheet_add(oa__sheet *sheet, const char *key, oa_datum value) {
    if (value.kind != OA_KIND_NULL)
        add(sheet, key, strlen(key), value);
}

void oa__sheet_add_all(oa__sheet *sheet, const char *prefix, const oa_value *map) {
    size_t count = oa_value_kind(map) == OA_KIND_MAP ? oa_value_count(map) : 0;
    size_t prefix_length = strlen(prefix);
    for (size_t i = 0; i < count; i++) {
        oa_datum value = oa__sheet_value(sheet, oa_value_at(map, i));
        const oa_value *name = oa_value_key_at(map, i);
        size_t name_length = oa_value_count(name);
        char *key = oa__sheet_alloc(sheet, prefix_length + name_length + 1);
        if (!key || value.kind == OA_KIND_NULL)
            continue;
        memcpy(mempcpy(key, prefix, prefix_length), oa_value_string(name), name_length + 1);
        add(sheet, key, prefix_length + name_length, value);
    }
}
