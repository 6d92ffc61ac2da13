/* Running the same tests on each kind of store, and records to save in them. */
#ifndef OA_TESTS_STORES_H
#define OA_TESTS_STORES_H

#include "support/harness.h"

#include <openarmature/store.h>

typedef enum store_kind {
    MEMORY_STORE,
    SQLITE_STORE,
    POSTGRES_STORE
} store_kind;

/* Runs the tests once for each kind from `first` to `last` that this build has. */
#define RUN_STORE_TESTS(first, last, ...)                                  \
    run_store_tests(first, last, (const struct CMUnitTest[]){__VA_ARGS__}, \
                    sizeof((const struct CMUnitTest[]){__VA_ARGS__}) / sizeof(struct CMUnitTest))
int run_store_tests(store_kind first, store_kind last, const struct CMUnitTest *tests,
                    size_t count);
extern store_kind tested_store;

/* Where a new, empty store of the tested kind may be opened. It lasts until the next call. */
const char *new_store_location(void);
oa_store *open_store(const char *location, const oa_store_options *options);
oa_store *new_store(void);

/* A running checkpoint record, with the entries of `more_json` set over it. */
oa_value *new_record(const char *run_id, const char *invocation_id, int epoch,
                     const char *more_json);
oa_status save_record(oa_store *store, const char *run_id, const char *invocation_id, int epoch,
                      oa_save_reason reason, const char *more_json);

/* Stricter than oa_value_equal(): the order of keys counts, and `1` is not `1.0`. */
void assert_identical(const oa_value *actual, const oa_value *expected);
/* The latest record of the record's run is identical to it. */
void assert_stored(oa_store *store, const oa_value *record);

#endif
