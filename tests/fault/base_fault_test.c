#include "support/harness.h"

#include "base/memory.h"
#include "base/value/value.h"

static oa_status parse_derive_and_write(void *data, oa_error **err) {
    OA_AUTO(oa_value) map = NULL;
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(oa_value_parse_json("{\"z\\u0000\": [1.5, 1000, \"\\ud83d\\ude00\"], \"b\": 1}",
                               OA_TERMINATED, &map, err));
    OA_AUTO(oa_value) more = oa_value_pack("{s:[s, t], s:n}", "c", "x", oa_value_new_int(999), "d");
    OA_TRY(oa__made(more, err));
    OA_TRY(oa_value_extend(&map, more, err));
    OA_TRY(oa_value_remove(&map, "b", err));
    OA_TRY(oa_value_to_json(map, OA_JSON_SORTED, &text, err));
    assert_string_equal(oa_value_string(text),
                        "{\"c\":[\"x\",999],\"d\":null,\"z\\u0000\":[1.5,1000,\"😀\"]}");
    return OA_OK;
}

static void json_and_deriving_fail_cleanly(void **state) {
    sweep_allocations(parse_derive_and_write, NULL);
}

typedef struct growth {
    size_t count;
    bool is_shared;
} growth;

static oa_status add_entry(oa_value **map, size_t number, oa_error **err) {
    char key[24];
    snprintf(key, sizeof key, "%zu", number);
    return oa_value_set_take(map, key, OA_TEMP(oa_value_new_int((int64_t)number)), err);
}

static void assert_counts_up(const oa_value *map, size_t count) {
    assert_int_equal(oa_value_count(map), count);
    assert_null(oa_value_key_at(map, count));
    for (size_t i = 0; i < count; i++)
        assert_int_equal(oa_value_int(oa_value_find(map, oa_value_key_at(map, i))), i);
}

/* A map holds two vectors and an index, so this reaches every structure that can grow. */
static oa_status grow_by_one(void *data, oa_error **err) {
    const growth *plan = data;
    OA_AUTO(oa_value) map = NULL;
    pause_allocation_faults();
    for (size_t i = 0; i < plan->count; i++)
        assert_ok(add_entry(&map, i, ERR));
    resume_allocation_faults();

    OA_AUTO(oa_value) old = plan->is_shared ? oa_value_ref(map) : NULL;
    const oa_value *before = map;
    oa_status status = add_entry(&map, plan->count, err);
    if (status != OA_OK) {
        assert_error(*err, OA_ERR_NOMEM, NULL, "out of memory");
        assert_ptr_equal(map, before);
        assert_counts_up(map, plan->count);
    }
    pause_allocation_faults();
    assert_ok(add_entry(&map, plan->count, ERR));
    resume_allocation_faults();
    assert_counts_up(map, plan->count + 1);
    assert_counts_up(old, old ? plan->count : 0);
    return status;
}

static void a_failed_addition_changes_nothing_and_can_be_repeated(void **state) {
    static const size_t counts[] = {0, 4, 16, 32, 64, 96, 32 * 33, 32 * 34};
    for (size_t i = 0; i < 2 * OA__COUNT(counts); i++)
        sweep_allocations(grow_by_one, &(growth){counts[i / 2], i % 2});
}

static oa_status fail_and_wrap(void *data, oa_error **err) {
    OA_AUTO(oa_error) error = NULL;
    oa_error_options options = {.category = "mine", .message = "text"};
    oa_status status = oa_fail_with(&error, OA_ERR_IO, &options, "inner");
    assert_int_equal(oa_error_wrap(&error, status, "outer"), status);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    assert_error(error, OA_ERR_IO, "mine", "inner");
    return OA_OK;
}

static void a_wrap_that_cannot_allocate_keeps_the_original(void **state) {
    sweep_allocations(fail_and_wrap, NULL);
}

static void sizes_that_overflow_are_refused(void **state) {
    assert_null(oa__calloc(SIZE_MAX / 2 + 2, 2));
    assert_null(oa__alloc(SIZE_MAX));
}

static void a_large_array_grows_by_an_eighth(void **state) {
    const size_t large = (size_t)32 << 20;
    OA__AUTO(char) items = NULL;
    size_t capacity = 0;
    assert_ok(oa__reserve(&items, &capacity, large / 2, 1, ERR));
    assert_ok(oa__reserve(&items, &capacity, capacity + 1, 1, ERR));
    assert_int_equal(capacity, large);
    assert_ok(oa__reserve(&items, &capacity, capacity + 1, 1, ERR));
    assert_int_equal(capacity, large + large / 8);
}

int main(void) {
    return RUN_TESTS(TEST(json_and_deriving_fail_cleanly),
                     TEST(a_failed_addition_changes_nothing_and_can_be_repeated),
                     TEST(a_wrap_that_cannot_allocate_keeps_the_original),
                     TEST(sizes_that_overflow_are_refused), TEST(a_large_array_grows_by_an_eighth));
}
