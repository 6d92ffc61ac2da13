/* Reading option structs and function tables that may be older or newer than the library. */
#ifndef OA_BASE_OPTIONS_H
#define OA_BASE_OPTIONS_H

#include <openarmature/error.h>

/* Copies what the caller gave (which may be NULL) over a zeroed `known`. Fails with
 * OA_ERR_UNSUPPORTED if the caller set something beyond it; `known` is filled even then. */
OA_CHECKED oa_status oa__options_read(void *known, size_t known_size, const void *given,
                                      size_t given_size, oa_error **err);
#define OA__READ_OPTIONS(known, given, size, err) \
    oa__options_read(&(known), sizeof(known), given, size, err)

static inline bool oa__switch_is_on(oa_switch value, bool by_default) {
    return value == OA_DEFAULT ? by_default : value == OA_ON;
}

#endif
