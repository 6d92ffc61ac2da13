/* Suggesting the name that was meant. */
#ifndef OA_BASE_SUGGEST_H
#define OA_BASE_SUGGEST_H

#include <openarmature/value.h>

/* The insertions, deletions, replacements and swaps between two names, ignoring case. */
size_t oa__edit_distance(const char *left, const char *right);
/* The nearest of `known`, a list of names or a map's keys, or NULL if none is near. */
const char *oa__nearest_name(const char *name, const oa_value *known);
/* Fails with `unknown WHAT "NAME"` and the nearest of `known`, or else all of them. */
OA_CHECKED oa_status oa__fail_unknown(const char *what, const char *name, const oa_value *known,
                                      oa_error **err);

#endif
