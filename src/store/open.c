/* Chooses a store by its location. */
#include "base/options.h"
#include "store/memory_store.h"

#include <string.h>

oa_status oa_store_open_sized(const char *location, const oa_store_options *options, size_t size,
                              oa_store **out, oa_error **err) {
    *out = NULL;
    oa_store_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!location || !*location)
        return oa_fail(err, OA_ERR_INVALID, "the store's location is empty");
    if (strcmp(location, OA_STORE_MEMORY) == 0)
        return oa__memory_store_open(&known, out, err);
    return oa_fail(err, OA_ERR_UNSUPPORTED, "this build has only the memory store");
}
