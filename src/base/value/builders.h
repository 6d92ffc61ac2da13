/* Reading and building the plain values that messages and wire bodies are made of.
 *
 * The builders take the item, and turn their variable to NULL for good when memory runs out, so a
 * run of them needs one check. */
#ifndef OA_BASE_VALUE_BUILDERS_H
#define OA_BASE_VALUE_BUILDERS_H

#include "base/buffer.h"
#include "base/value/value.h"

/* How deep a request or a reply may nest, which leaves room to wrap it in events and state. */
#define OA__MESSAGE_MAX_DEPTH 256

/* NULL for a null value too. */
const oa_value *oa__present(const oa_value *value);
const oa_value *oa__field(const oa_value *map, const char *key);
/* The entry if it is a string, and not an empty one. */
const oa_value *oa__field_text(const oa_value *map, const char *key);
bool oa__field_is(const oa_value *map, const char *key, const char *text);
bool oa__is_number(const oa_value *value);

/* A null item is left out. */
void oa__list_push(oa_value **list, oa_value *item);
void oa__map_put(oa_value **map, const char *key, oa_value *item);
/* Puts another reference to `item`, unless that is NULL or null. */
void oa__map_put_ref(oa_value **map, const char *key, const oa_value *item);
void oa__map_drop(oa_value **map, const char *key);
/* A map of just these keys, which end with NULL. One that `map` lacks is null. */
oa_value *oa__map_pick(const oa_value *map, const char *const *keys);

/* Gives NULL if memory ran out, or null to leave the item out. */
typedef oa_value *(*oa__convert_fn)(const oa_value *item, const void *context);
/* Pushes the conversion of each item of `items`. */
void oa__list_push_each(oa_value **list, const oa_value *items, oa__convert_fn convert,
                        const void *context);
oa_value *oa__list_convert(const oa_value *items, oa__convert_fn convert, const void *context);

/* Each gives NULL if memory ran out. */
oa_value *oa__buffer_value(const oa__buffer *buffer);
oa_value *oa__json_text(const oa_value *value, unsigned flags);
/* Null if the text is not JSON, or is nested too deeply. */
oa_value *oa__json_or_null(const char *text, size_t length);

void oa__buffer_append_text(oa__buffer *buffer, const oa_value *text);

#endif
