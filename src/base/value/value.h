/* What the library may ask of a value beyond the public header. */
#ifndef OA_BASE_VALUE_VALUE_H
#define OA_BASE_VALUE_VALUE_H

#include <openarmature/value.h>

#define OA__NOT_FOUND SIZE_MAX

/* Where a key stands in a map, or OA__NOT_FOUND. */
size_t oa__value_index_of(const oa_value *map, const char *key, size_t length);

/* The first index from `start` at which two lists, or two maps, do not hold the very same item
 * (and key), or else the count of the shorter. It skips the structure that they share, so finding
 * what changed costs only as much as the change. */
size_t oa__value_next_difference(const oa_value *left, const oa_value *right, size_t start);

/* Equal values have equal hashes. It is seeded afresh in each process, so never store one. */
uint64_t oa__value_hash(const oa_value *value);

/* How many lists and maps enclose one another in the value, at most: 0 for a scalar. */
size_t oa__value_depth(const oa_value *value);

/* A map keeps 16 bits of what has been worked out from it, until it changes. They are 0 at first,
 * and in anything else. Any thread may set them, since all would set the same. llm/message.c is
 * their one user. */
uint16_t oa__value_memo(const oa_value *value);
void oa__value_set_memo(const oa_value *value, uint16_t memo);

/* A string that need not be UTF-8, to carry a blob to or from a database. It must reach no user. */
oa_value *oa__value_new_bytes(const void *bytes, size_t length);
/* Whether the value is a string with exactly this text. */
bool oa__value_is(const oa_value *value, const char *text);

/* Frees what the variable holds and gives it a reference to `value`, which may be NULL or lie
 * inside the old one. */
void oa__value_assign(oa_value **variable, const oa_value *value);

#endif
