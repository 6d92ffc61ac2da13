/* oa_store_open(): chooses a store by its location, and applies the defaults that the drivers
 * assume. */
#include "base/memory.h"
#include "base/options.h"
#include "graph/durable/store_handle.h"
#include "store/memory_store.h"
#include "store/sql_driver.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000
};

static bool begins_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The store remembers where it is, so that a batch can be found after both have moved. */
static oa_status open_file(const char *path, const oa_store_options *options, oa_store **out,
                           oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(oa__sqlite_store_open(path, options, &store, err));
    char absolute[PATH_MAX];
    if (realpath(path, absolute))
        OA_TRY(oa__made(store->file = oa__strdup(absolute), err));
    *out = OA_MOVE(store);
    return OA_OK;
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
    return open_file(location, &known, out, err);
}
