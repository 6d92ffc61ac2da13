/* Copies a caller's options struct or function table into ours, for each exported `_sized`
 * function. Such structs only grow at their end and zero means the default, so a shorter one is
 * padded, and a longer one is refused only if it sets a field that we lack. */
#include "base/options.h"

#include <string.h>

oa_status oa__options_read(void *known, size_t known_size, const void *given, size_t given_size,
                           oa_error **err) {
    memset(known, 0, known_size);
    if (!given)
        return OA_OK;
    memcpy(known, given, given_size < known_size ? given_size : known_size);
    for (size_t i = known_size; i < given_size; i++)
        if (((const unsigned char *)given)[i])
            return oa_fail(err, OA_ERR_UNSUPPORTED,
                           "an option is set that openarmature %s does not have", OA_VERSION);
    return OA_OK;
}
