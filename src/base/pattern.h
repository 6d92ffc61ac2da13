/* Regular expressions: ECMA-262's dialect on PCRE2, with a bound on their work. */
#ifndef OA_BASE_PATTERN_H
#define OA_BASE_PATTERN_H

#include <openarmature/value.h>

typedef struct oa__pattern oa__pattern;

OA_CHECKED oa_status oa__pattern_compile(const oa_value *text, oa__pattern **out, oa_error **err);
void oa__pattern_free(oa__pattern *pattern);

/* Searches a string, and takes the work from `*steps_left`. OA_ERR_LIMIT if that runs out. */
OA_CHECKED oa_status oa__pattern_search(const oa__pattern *pattern, const oa_value *text,
                                        size_t *steps_left, bool *found, oa_error **err);

#endif
