/* oa_store_open(): chooses a store by its location, and applies the defaults that the drivers
 * assume. */
#include "base/options.h"
#include "store/memory_store.h"
#include "store/sql_driver.h"

#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000
};

static bool begins_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

oa_status oa_store_open_sized(const char *location, const oa_store_options *options, size_t size,
                              oa_store **out, oa_error **err) {
    *out = NULL;
    oa_store_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (known.timeout_ms == 0)
        known.timeout_ms = DEFAULT_TIMEOUT_MS;
    if (!location || !*location)
        return oa_fail(err, OA_ERR_INVALID, "the store's location is empty");
    if (strcmp(location, OA_STORE_MEMORY) == 0)
        return oa__memory_store_open(&known, out, err);
    if (begins_with(location, "postgresql://") || begins_with(location, "postgres://"))
        return oa__postgres_store_open(location, &known, out, err);
    /* Taken for a path, a mistyped address would put its password in a file name and in errors. */
    if (strstr(location, "://") || strstr(location, "password="))
        return oa_fail(err, OA_ERR_INVALID,
                       "the store's location must be a file's path or a postgresql:// URL");
    return oa__sqlite_store_open(location, &known, out, err);
}
