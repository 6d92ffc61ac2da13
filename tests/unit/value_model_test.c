/* Random changes to lists and maps, compared with plain arrays. Old versions are kept and changed
 * in their turn, which is what would expose a write to shared structure. */
#include "support/harness.h"

#include "base/value/value.h"

#define VERSIONS 5
#define MAX_ITEMS 3000
#define STEPS 1200
#define LARGE 100000

/* Item `n` is the integer n, inside a list if n is a multiple of 997. Key `n` is "k<n>". */
typedef struct model {
    size_t count;
    size_t keys[MAX_ITEMS];
    size_t items[MAX_ITEMS];
} model;

typedef struct version {
    oa_value *value;
    model expected;
} version;

typedef struct key_name {
    char text[24];
} key_name;

static key_name name_of(size_t key) {
    key_name name;
    snprintf(name.text, sizeof name.text, "k%zu", key);
    return name;
}

static bool is_nested(size_t number) {
    return number % 997 == 0;
}

static oa_value *new_item(size_t number) {
    return oa_value_pack(is_nested(number) ? "[I]" : "I", (int64_t)number);
}

static size_t position_of(const model *expected, size_t key) {
    size_t at = 0;
    while (at < expected->count && expected->keys[at] != key)
        at++;
    return at;
}

static void assert_matches(const version *subject) {
    const model *expected = &subject->expected;
    assert_int_equal(oa_value_count(subject->value), expected->count);
    size_t depth = 1;
    for (size_t i = 0; i < expected->count; i++) {
        const oa_value *item = oa_value_at(subject->value, i);
        bool nested = is_nested(expected->items[i]);
        depth = nested ? 2 : depth;
        assert_int_equal(oa_value_int(nested ? oa_value_at(item, 0) : item), expected->items[i]);
        if (oa_value_kind(subject->value) != OA_KIND_MAP)
            continue;
        key_name name = name_of(expected->keys[i]);
        assert_true(oa__value_is(oa_value_key_at(subject->value, i), name.text));
        assert_int_equal(oa__value_index_of(subject->value, name.text, strlen(name.text)), i);
    }
    assert_int_equal(oa__value_depth(subject->value), depth);
}

static void assert_differences(const oa_value *one, const oa_value *other) {
    size_t start = random_below(oa_value_count(one));
    size_t at = start;
    while (oa_value_at(one, at) && oa_value_at(one, at) == oa_value_at(other, at) &&
           oa_value_key_at(one, at) == oa_value_key_at(other, at))
        at++;
    size_t shorter = oa_value_count(other);
    assert_int_equal(oa__value_next_difference(one, other, start), at < shorter ? at : shorter);
}

static void add_item(version *subject) {
    model *expected = &subject->expected;
    size_t number = random_below(LARGE);
    size_t at = expected->count;
    if (oa_value_kind(subject->value) == OA_KIND_MAP) {
        size_t key = random_below(2 * MAX_ITEMS);
        at = position_of(expected, key);
        expected->keys[at] = key;
        assert_ok(
            oa_value_set_take(&subject->value, name_of(key).text, OA_TEMP(new_item(number)), ERR));
    } else {
        assert_ok(oa_value_append_take(&subject->value, OA_TEMP(new_item(number)), ERR));
    }
    expected->items[at] = number;
    expected->count += at == expected->count;
}

/* It favours the nested items, since replacing the last of them lowers the depth. */
static void replace_item(version *subject) {
    model *expected = &subject->expected;
    size_t at = random_below(expected->count);
    for (size_t i = random_below(2) * expected->count; i < expected->count; i++)
        at = is_nested(expected->items[i]) ? i : at;
    expected->items[at] = random_below(LARGE);
    OA_AUTO(oa_value) item = new_item(expected->items[at]);
    assert_ok(oa_value_set_at(&subject->value, at, item, ERR));
}

static void remove_items(version *subject) {
    model *expected = &subject->expected;
    if (oa_value_kind(subject->value) == OA_KIND_MAP) {
        size_t at = random_below(expected->count--);
        assert_ok(oa_value_remove(&subject->value, name_of(expected->keys[at]).text, ERR));
        size_t moved = (expected->count - at) * sizeof(size_t);
        memmove(expected->keys + at, expected->keys + at + 1, moved);
        memmove(expected->items + at, expected->items + at + 1, moved);
        return;
    }
    size_t start = random_below(expected->count / 32);
    size_t end = expected->count - random_below(expected->count / 32);
    assert_ok(oa_value_slice(&subject->value, start, end, ERR));
    expected->count = end - start;
    memmove(expected->items, expected->items + start, expected->count * sizeof(size_t));
}

static void change(version *subject, const version *other) {
    size_t choice = subject->expected.count ? random_below(20) : 0;
    if (choice < 9) {
        for (size_t n = 1 + random_below(40); n && subject->expected.count < MAX_ITEMS; n--)
            add_item(subject);
    } else if (choice < 15) {
        replace_item(subject);
    } else if (choice == 15) {
        remove_items(subject);
    } else if (subject != other) {
        oa__value_assign(&subject->value, other->value);
        subject->expected = other->expected;
    }
}

static void follow_model(oa_value *empty) {
    static version versions[VERSIONS];
    for (size_t i = 0; i < VERSIONS; i++)
        versions[i] = (version){.value = oa_value_ref(empty)};
    size_t largest = 0;
    for (size_t step = 0; step < STEPS; step++) {
        version *subject = &versions[random_below(VERSIONS)];
        const version *other = &versions[random_below(VERSIONS)];
        assert_matches(subject);
        change(subject, other);
        assert_differences(subject->value, other->value);
        largest = subject->expected.count > largest ? subject->expected.count : largest;
    }
    assert_true(largest > 32 * 32 + 32); /* or the tree never had three levels */
    for (size_t i = 0; i < VERSIONS; i++) {
        assert_matches(&versions[i]);
        oa_value_free(versions[i].value);
    }
}

static void lists_follow_their_model(void **state) {
    follow_model(oa_value_new_list());
}

static void maps_follow_their_model(void **state) {
    follow_model(oa_value_new_map());
}

static void changing_a_large_shared_value_copies_little(void **state) {
    OA_AUTO(oa_value) list = NULL;
    OA_AUTO(oa_value) map = NULL;
    for (size_t i = 0; i < LARGE; i++) {
        assert_ok(oa_value_append_take(&list, OA_TEMP(oa_value_new_int((int64_t)i)), ERR));
        assert_ok(oa_value_set(&map, name_of(i).text, oa_value_at(list, i), ERR));
    }
    OA_AUTO(oa_value) old_list = oa_value_ref(list);
    OA_AUTO(oa_value) old_map = oa_value_ref(map);
    size_t before = total_allocated_bytes();
    assert_ok(oa_value_append(&list, oa_value_new_null(), ERR));
    assert_ok(oa_value_set(&map, "k50000", oa_value_new_null(), ERR));
    assert_ok(oa_value_set(&map, "new", oa_value_new_null(), ERR));
    assert_in_range(total_allocated_bytes() - before, 1, 12000);
    assert_int_equal(oa__value_next_difference(old_list, list, 0), LARGE);
    assert_int_equal(oa__value_next_difference(old_map, map, 0), 50000);
    assert_int_equal(oa__value_next_difference(old_map, map, 50001), LARGE);
    assert_null(oa_value_get(old_map, "new"));
    for (size_t i = 0; i < LARGE; i++)
        assert_int_equal(oa_value_int(oa_value_get(old_map, name_of(i).text)), i);
}

static void a_small_map_is_copied_in_one_allocation_or_changed_in_none(void **state) {
    OA_AUTO(oa_value) map = json("{'a': 1, 'b': 2}");
    OA_AUTO(oa_value) old = oa_value_ref(map);
    size_t before = total_allocations();
    assert_ok(oa_value_set_at(&map, 0, oa_value_new_int(3), ERR));
    assert_ok(oa_value_set(&map, "b", oa_value_new_int(4), ERR));
    assert_int_equal(total_allocations() - before, 1);
    assert_json(old, "{'a': 1, 'b': 2}");
    assert_json(map, "{'a': 3, 'b': 4}");
}

int main(void) {
    return RUN_TESTS(TEST(lists_follow_their_model), TEST(maps_follow_their_model),
                     TEST(changing_a_large_shared_value_copies_little),
                     TEST(a_small_map_is_copied_in_one_allocation_or_changed_in_none));
}
