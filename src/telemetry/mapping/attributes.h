/* The attributes of one span, record or measurement while they are put together, and the memory
 * that they point into. An ordinary span fits on the stack. A failed allocation is remembered,
 * so a run of additions needs one check. */
#ifndef OA_TELEMETRY_MAPPING_ATTRIBUTES_H
#define OA_TELEMETRY_MAPPING_ATTRIBUTES_H

#include "base/buffer.h"

#include <openarmature/sys/sink.h>

#include <stdalign.h>

#define OA__INLINE_ATTRIBUTES 32
#define OA__INLINE_ATTRIBUTE_BYTES 2048

typedef struct oa__attributes {
    oa_attribute *items;
    size_t count;
    size_t capacity;
    char *spare;
    size_t spare_bytes;
    struct oa__attributes_block *blocks;
    bool failed;
    oa_attribute first_items[OA__INLINE_ATTRIBUTES];
    alignas(max_align_t) char first_bytes[OA__INLINE_ATTRIBUTE_BYTES];
} oa__attributes;

/* Declares an empty list of attributes that is freed when it goes out of scope. */
#define OA__ATTRIBUTES(name)                                           \
    __attribute__((cleanup(oa__attributes_free))) oa__attributes name; \
    oa__attributes_init(&(name))

void oa__attributes_init(oa__attributes *attributes);
void oa__attributes_free(oa__attributes *attributes);
OA_CHECKED oa_status oa__attributes_check(const oa__attributes *attributes, oa_error **err);
/* Memory that lasts as long as the attributes, or NULL. */
void *oa__attributes_alloc(oa__attributes *attributes, size_t size);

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
oa_datum oa__attributes_string(oa__attributes *attributes, const char *text);
/* Takes over the buffer's text. */
oa_datum oa__attributes_take(oa__attributes *attributes, oa__buffer *buffer);
/* Borrows a scalar, or a list of scalars of one kind. Any other value is absent. */
oa_datum oa__attributes_value(oa__attributes *attributes, const oa_value *value);
/* A list whose `count` items the caller fills. They are NULL, and the list absent, on failure. */
oa_datum oa__attributes_list(oa__attributes *attributes, size_t count, oa_datum **items);

/* Borrows the key. */
void oa__attributes_add(oa__attributes *attributes, const char *key, oa_datum value);
/* Adds the entries of a map that oa__attributes_value() accepts, with the prefix before each key.
 */
void oa__attributes_add_all(oa__attributes *attributes, const char *prefix, const oa_value *map);

#endif
