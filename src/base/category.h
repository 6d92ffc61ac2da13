/* What each error category implies. */
#ifndef OA_BASE_CATEGORY_H
#define OA_BASE_CATEGORY_H

#include <openarmature/common.h>

typedef struct oa__category {
    const char *name;
    oa_status status;
    bool transient;
    bool carrier;
} oa__category;

/* Never NULL: a user's own category, or none, is a plain failure. */
const oa__category *oa__category_find(const char *name);

#endif
