/* The attributes of one span, record or measurement while they are put together, and the memory
 * that they point into. An ordinary span fits on the stack. A sheet remembers a failed allocation,
 * so a run of additions needs one check. */
#ifndef OA_TELEMETRY_MAPPING_ATTRIBUTES_H
#define OA_TELEMETRY_MAPPING_ATTRIBUTES_H

#include "base/buffer.h"

#include <openarmature/sys/sink.h>

#include <stdalign.h>

#define OA__SHEET_ATTRIBUTES 32
#define OA__SHEET_BYTES 2048

typedef struct oa__sheet {
    oa_attribute *attributes;
    size_t count;
    size_t capacity;
    char *spare;
    size_t spare_bytes;
    struct oa__sheet_block *blocks;
    bool failed;
    oa_attribute first_attributes[OA__SHEET_ATTRIBUTES];
    alignas(max_align_t) char first_bytes[OA__SHEET_BYTES];
} oa__sheet;

/* Declares an empty sheet that is freed when it goes out of scope. */
#define OA__SHEET(name)                                      \
    __attribute__((cleanup(oa__sheet_free))) oa__sheet name; \
    oa__sheet_init(&(name))

void oa__sheet_init(oa__sheet *sheet);
void oa__sheet_free(oa__sheet *sheet);
OA_CHECKED oa_status oa__sheet_check(const oa__sheet *sheet, oa_error **err);
/* Memory that lasts as long as the sheet, or NULL. */
void *oa__sheet_alloc(oa__sheet *sheet, size_t size);

/* A datum of the null kind stands for an absent one, and adding it does nothing. */
#define OA__ABSENT ((oa_datum){.kind = OA_KIND_NULL, .integer = 0})

static inline oa_datum oa__datum_int(int64_t integer) {
    return (oa_datum){.kind = OA_KIND_INT, .integer = integer};
}
static inline oa_datum oa__datum_bool(bool boolean) {
    return (oa_datum){.kind = OA_KIND_BOOL, .boolean = boolean};
}
/* Borrows text that is known to be UTF-8. */
static inline oa_datum oa__datum_text(const char *text, size_t length) {
    return (oa_datum){.kind = OA_KIND_STRING, .count = length, .text = text};
}
#define OA__LITERAL(text) oa__datum_text("" text, sizeof(text) - 1)
static inline const char *oa__datum_string(oa_datum datum) {
    return datum.kind == OA_KIND_STRING ? datum.text : NULL;
}

/* Borrows a C string, or a repaired copy if it is not UTF-8. NULL is absent. */
oa_datum oa__sheet_string(oa__sheet *sheet, const char *text);
/* Takes over the buffer's text. */
oa_datum oa__sheet_take(oa__sheet *sheet, oa__buffer *buffer);
/* Borrows a scalar, or a list of scalars of one kind. Any other value is absent. */
oa_datum oa__sheet_value(oa__sheet *sheet, const oa_value *value);
/* A list whose `count` items the caller fills. They are NULL, and the list absent, on failure. */
oa_datum oa__sheet_list(oa__sheet *sheet, size_t count, oa_datum **items);

/* Borrows the key. */
void oa__sheet_add(oa__sheet *sheet, const char *key, oa_datum value);
/* Adds the entries of a map that oa__sheet_value() accepts, with the prefix before each key. */
void oa__sheet_add_all(oa__sheet *sheet, const char *prefix, const oa_value *map);

#endif
