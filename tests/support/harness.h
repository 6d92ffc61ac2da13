/* What every C test includes: cmocka, a leak check around each test, and common helpers.
 *
 *     static void append_keeps_write_order(void **state) {
 *         OA_AUTO(oa_value) list = json("[1]");
 *         assert_ok(oa_value_append(&list, oa_value_new_null(), ERR));
 *         assert_json(list, "[1, null]");
 *         assert_fails(oa_value_set(&list, "a", list, ERR), OA_ERR_INVALID, NULL, "a dict");
 *     }
 *
 *     int main(void) {
 *         return RUN_TESTS(TEST(append_keeps_write_order));
 *     }
 *
 * cmocka's assertions, and so these, may be used only on the thread that runs the test. Setting
 * OA_TEST to a pattern such as "append_*" runs only those tests. */
#ifndef OA_TESTS_HARNESS_H
#define OA_TESTS_HARNESS_H

#include <openarmature/value.h>

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* A test fails if any of the library's memory is still allocated once background work has ended. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, test_begin, test_end)
#define RUN_TESTS(...)                                                \
    run_test_list(__FILE__, (const struct CMUnitTest[]){__VA_ARGS__}, \
                  sizeof((const struct CMUnitTest[]){__VA_ARGS__}) / sizeof(struct CMUnitTest))

int test_begin(void **state);
int test_end(void **state);
int run_test_list(const char *name, const struct CMUnitTest *tests, size_t count);

/* Assertions (assertions.c). */

/* The `err` argument of a call inside assert_ok() or assert_fails(). Afterwards, `*ERR` is the
 * latest failure. The harness frees it. */
#define ERR (&test_error)
extern oa_error *test_error;

/* If the call fails, prints the error that it left in ERR. */
#define assert_ok(call) check_ok(call, #call, __FILE__, __LINE__)
/* The call returns `status`, and leaves in ERR an error that assert_error() accepts. */
#define assert_fails(call, status, category, summary_part) \
    check_fails((forget_error(), (call)), status, category, summary_part, __FILE__, __LINE__)
/* `category` is the error's own. It and `summary_part` are not checked if they are NULL. */
#define assert_error(error, status, category, summary_part) \
    check_error(error, status, category, summary_part, __FILE__, __LINE__)
/* Exact apart from white space: the order of keys counts, and `1` is not `1.0`. */
#define assert_json(value, expected) check_json(value, expected, 0, __FILE__, __LINE__)
#define assert_json_unordered(value, expected) \
    check_json(value, expected, OA_JSON_SORTED, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)

/* Parses JSON that must be valid. Here and in assert_json(), text with no double quote in it may
 * use single ones: "{'a': 1}". */
oa_value *json(const char *text);

void forget_error(void);
void check_ok(oa_status status, const char *call, const char *file, int line);
void check_fails(oa_status returned, oa_status status, const char *category,
                 const char *summary_part, const char *file, int line);
void check_error(const oa_error *error, oa_status status, const char *category,
                 const char *summary_part, const char *file, int line);
void check_json(const oa_value *value, const char *expected, unsigned flags, const char *file,
                int line);
void check_contains(const char *text, const char *part, bool expected, const char *file, int line);

/* Memory (allocator.c). */

size_t live_allocations(void);
/* Since the program began. Compare two readings to show what an operation costs. */
size_t total_allocations(void);
size_t total_allocated_bytes(void);
/* Waits for background threads to free what they hold. False if more than `live` blocks remain. */
bool allocations_settle_to(size_t live);

typedef oa_status (*scenario_fn)(void *data, oa_error **err);

/* Runs the scenario with allocation 1, 2, 3 and so on failing, until one run needs no more: first
 * as a single failure, then as a lasting one. Each run must succeed, or fail with an error, and
 * leak nothing. The last must succeed. The scenario asserts that a result it gets is right. */
void sweep_allocations(scenario_fn scenario, void *data);
/* Between these, the calling thread's allocations succeed. json() and assert_json() do this. */
void pause_allocation_faults(void);
void resume_allocation_faults(void);
/* Lets every thread's allocations succeed for the rest of this run of the scenario. */
void end_allocation_faults(void);
/* Undoes that, and counts from here. It follows a set-up that may use other threads. */
void restart_allocation_faults(void);

/* Files (temp.c). The folder is new for each test, and removed after it with all that it holds. The
 * paths last as long. */

const char *temp_folder(void);
const char *temp_path(const char *name);
/* Writes the file, making the folders in `name` first, and gives its path. */
const char *temp_file(const char *name, const char *contents);
void temp_remove(void);

/* A seeded generator (harness.c). Each test starts from the same seed, or from OA_TEST_SEED. */

uint64_t random_bits(void);
size_t random_below(size_t bound);

#endif
