/* Reads a long list at the speed of an array, for passes that each call makes over a whole
 * conversation, and builds a map without counting references. */
#ifndef OA_BASE_VALUE_ITEMS_H
#define OA_BASE_VALUE_ITEMS_H

#include <openarmature/value.h>

/* Points at the list's items from `index` on, and says how many of them lie side by side there.
 * That is 0 at the end, and for what is no list. They are valid until the list changes. */
size_t oa__list_items(const oa_value *list, size_t index, const oa_value *const **items);

/* A bit of oa__value_memo(): the map is a message with nothing to withhold, such as an inline file.
 */
#define OA__MEMO_PLAIN 0x8000

/* The first index from `start` whose item lacks that bit. In what is no list, that is `start`. */
size_t oa__list_skip_plain(const oa_value *list, size_t start);

/* oa_value_put() that takes the key and the item, even on failure. */
OA_CHECKED oa_status oa__value_put_take(oa_value **map, oa_value **key, oa_value **item,
                                        oa_error **err);

#endif
