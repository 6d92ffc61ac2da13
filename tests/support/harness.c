#include "support/harness.h"

#include <stdlib.h>

#define DEFAULT_SEED 20260101

static size_t live_before_test;
static uint64_t random_state;

int run_test_list(const char *name, const struct CMUnitTest *tests, size_t count) {
    const char *pattern = getenv("OA_TEST");
    if (pattern)
        cmocka_set_test_filter(pattern);
    return _cmocka_run_group_tests(name, tests, count, NULL, NULL) != 0;
}

int test_begin(void **state) {
    const char *seed = getenv("OA_TEST_SEED");
    random_state = seed ? strtoull(seed, NULL, 10) : DEFAULT_SEED;
    live_before_test = live_allocations();
    return 0;
}

int test_end(void **state) {
    forget_error();
    bool is_clean = allocations_settle_to(live_before_test);
    temp_remove();
    if (!is_clean)
        print_error("%zu allocations are still live\n", live_allocations() - live_before_test);
    return is_clean ? 0 : -1;
}

/* SplitMix64. */
uint64_t random_bits(void) {
    random_state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t bits = random_state;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

size_t random_below(size_t bound) {
    return bound ? (size_t)(random_bits() % bound) : 0;
}
