/* Types, reducers and the builder's refusals. */
#include "support/graphs.h"
#include "support/harness.h"

static oa_builder *with_field(const char *type, oa_field_options options, const char *update) {
    oa_builder *builder = oa_builder_new("state");
    oa_builder_add_field(builder, "v", type, &options);
    oa_builder_add_node(builder, "work", write_update, (void *)update);
    chain(builder, "work", NULL);
    return builder;
}

static void assert_refused(oa_builder *builder, const char *category, const char *summary) {
    oa_graph *graph = NULL;
    assert_fails(oa_builder_compile(builder, &graph, ERR), OA_ERR_INVALID, category, summary);
    assert_null(graph);
    oa_builder_free(builder);
}

static void types_accept_and_refuse_values(void **state) {
    static const char *const cases[][3] = {
        {"int", "{'v': 1}", NULL},
        {"int", "{'v': 1.5}", "expected int, got float"},
        {"float", "{'v': 1}", NULL},
        {"string", "{'v': null}", "expected string, got null"},
        {"string?", "{'v': null}", NULL},
        {"any", "{'v': null}", NULL},
        {"list<list<int>>", "{'v': [[1], [2, true]]}", "item 1: item 1: expected int, got bool"},
        {"dict<string, int>", "{'v': {'a': 1}}", NULL},
        {"dict<string,int>", "{'v': {'a': []}}", "expected int, got list"},
        {"{id: int, note: string?}", "{'v': {'id': 1}}", NULL},
        {"{id: int}", "{'v': {}}", "entry \"id\": expected int, got nothing"},
        {"{id: int}", "{'v': {'id': 1, 'x': 2}}", "does not declare"},
        {"int", "{}", "field \"v\": it is required"},
        {"int", "{'v': 1, 'w': 2}", "field \"w\": the state does not declare it"},
        {"int", "{'V': 1}", "does not declare it; did you mean \"v\"?"},
        {"int", "[1]", "expected a map of fields"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(oa_graph) graph = compiled(with_field(cases[i][0], (oa_field_options){0}, "{}"));
        OA_AUTO(oa_outcome) outcome = NULL;
        if (cases[i][2]) {
            assert_fails(invoke(graph, cases[i][1], &outcome), OA_ERR_INVALID,
                         "state_validation_error", cases[i][2]);
            assert_null(outcome);
        } else {
            assert_ok(invoke(graph, cases[i][1], &outcome));
        }
    }
}

static void malformed_types_name_the_place(void **state) {
    static const char *const cases[][2] = {
        {"lisst", "at character 1"},        {"list<int", "expected \">\" at character 9"},
        {"dict<int,int>", "keys"},          {"int int", "expected the end"},
        {"{a: int, a: int}", "a new name"}, {"", "expected string, int"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(with_field(cases[i][0], (oa_field_options){0}, "{}"), NULL, cases[i][1]);
}

static void nesting_is_limited(void **state) {
    char type[2048] = "";
    for (size_t i = 0; i < 320; i++)
        memcpy(type + 5 * i, "list<", sizeof "list<");
    OA_AUTO(oa_builder) deep = with_field(type, (oa_field_options){0}, "{}");
    OA_AUTO(oa_graph) graph = NULL;
    assert_fails(oa_builder_compile(deep, &graph, ERR), OA_ERR_LIMIT, NULL, "32 levels");

    graph = one_node_graph(increment, NULL);
    for (int depth = 2; depth <= OA_GRAPH_MAX_DEPTH + 1; depth++) {
        OA_AUTO(oa_graph) inner = OA_MOVE(graph);
        OA_AUTO(oa_builder) outer = oa_builder_new("outer");
        oa_builder_add_subgraph(outer, "inner", inner, NULL);
        chain(outer, "inner", NULL);
        assert_int_equal(oa_builder_compile(outer, &graph, ERR),
                         depth <= OA_GRAPH_MAX_DEPTH ? OA_OK : OA_ERR_LIMIT);
    }
}

static void each_reducer_merges_a_write(void **state) {
    static const struct {
        const char *name, *key, *before, *update, *after;
        int64_t max_len;
    } cases[] = {
        {"last_write_wins", NULL, "[1]", "{\"v\": [2]}", "[2]"},
        {"append", NULL, "[1]", "{\"v\": [2, 3]}", "[1, 2, 3]"},
        {"merge", NULL, "{\"a\": 1, \"b\": 1}", "{\"v\": {\"a\": 2}}", "{'a': 2, 'b': 1}"},
        {"concat_flatten", NULL, "[1]", "{\"v\": [[2], [], [3]]}", "[1, 2, 3]"},
        {"merge_all", NULL, "{}", "{\"v\": [{\"a\": 1}, {\"a\": 2}]}", "{'a': 2}"},
        {"bounded_append", NULL, "[1, 2]", "{\"v\": [3]}", "[2, 3]", 2},
        {"dedupe_append", NULL, "[1, 1]", "{\"v\": [2, 1, 2]}", "[1, 1, 2]"},
        {"merge_by_key", "k", "[{\"k\": 1}, {\"k\": 1}]",
         "{\"v\": [{\"k\": 2}, {\"k\": 1, \"x\": 0}, {\"k\": 2, \"x\": 0}]}",
         "[{'k': 1}, {'k': 1, 'x': 0}, {'k': 2, 'x': 0}]"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        oa_field_options options = {.default_json = cases[i].before,
                                    .reducer = oa_reducer_find(cases[i].name),
                                    .key = cases[i].key,
                                    .max_len = cases[i].max_len};
        assert_non_null(options.reducer);
        OA_AUTO(oa_graph) graph = compiled(with_field("any", options, cases[i].update));
        OA_AUTO(oa_outcome) outcome = NULL;
        assert_ok(invoke(graph, NULL, &outcome));
        assert_json(oa_value_get(oa_outcome_state(outcome), "v"), cases[i].after);
    }
    assert_null(oa_reducer_find("prepend"));
}

enum {
    KEYED_STEPS = 300
};

static oa_status count_key(const oa_value *item, void *calls, oa_value **out, oa_error **err) {
    (void)err;
    ++*(size_t *)calls;
    *out = oa_value_ref(oa_value_get(item, "k"));
    return OA_OK;
}

/* Step n writes the keys n and n / 2, the second as a float. */
static oa_status write_two_keys(oa_step *step, oa_error **err) {
    int n = (int)oa_value_count(oa_step_get(step, "v"));
    int half = n / 2;
    oa_value *items =
        oa_value_pack("[{s:i, s:i}, {s:f, s:i}]", "k", n, "n", n, "k", (double)half, "n", n);
    return oa_step_write_take(step, "v", &items, err);
}

static oa_status until_full(oa_route *route, oa_error **err) {
    return oa_value_count(oa_route_get(route, "v")) < KEYED_STEPS ? oa_route_to(route, "work", err)
                                                                  : oa_route_end(route);
}

static void keyed_reducers_do_not_pass_over_the_field_again(void **state) {
    for (int replaces = 0; replaces <= 1; replaces++) {
        size_t calls = 0;
        OA_AUTO(oa_builder) builder = oa_builder_new("keyed");
        oa_builder_add_field(builder, "v", "list",
                             &(oa_field_options){.default_json = "[]",
                                                 .reducer = replaces ? oa_reducer_merge_by_key()
                                                                     : oa_reducer_dedupe_append(),
                                                 .key_fn = count_key,
                                                 .data = &calls});
        oa_builder_add_node(builder, "work", write_two_keys, NULL);
        oa_builder_set_entry(builder, "work");
        oa_builder_add_conditional_edge(builder, "work", until_full, NULL);
        OA_AUTO(oa_graph) graph = compiled(OA_MOVE(builder));
        OA_AUTO(oa_outcome) outcome = NULL;
        assert_ok(invoke(graph, NULL, &outcome));
        const oa_value *items = oa_value_get(oa_outcome_state(outcome), "v");
        assert_int_equal(oa_value_count(items), KEYED_STEPS);
        for (size_t i = 0; i < KEYED_STEPS; i++)
            assert_int_equal(oa_value_int(oa_value_get(oa_value_at(items, i), "n")),
                             replaces && i < KEYED_STEPS / 2 ? 2 * i + 1 : i);
        assert_in_range(calls, 2 * KEYED_STEPS, 4 * KEYED_STEPS);
    }
}

static oa_value *reduced(oa_graph *graph, const oa_value *items) {
    OA_AUTO(oa_value) input = oa_value_pack("{s:v}", "v", items);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_graph_invoke(graph, input, NULL, &outcome, ERR));
    return oa_value_ref(oa_value_get(oa_outcome_state(outcome), "v"));
}

static void a_reduced_list_may_be_changed_or_given_to_another_field(void **state) {
    const char *update = "{\"v\": [{\"a\": 1, \"b\": 2}]}";
    oa_field_options options = {.reducer = oa_reducer_dedupe_append(), .key = "a"};
    OA_AUTO(oa_graph) by_a = compiled(with_field("list", options, update));
    options.key = "b";
    OA_AUTO(oa_graph) by_b = compiled(with_field("list", options, update));
    OA_AUTO(oa_value) first = oa_value_pack("[{s:i, s:i}]", "a", 7, "b", 2);
    OA_AUTO(oa_value) items = reduced(by_a, first);
    OA_AUTO(oa_value) other = reduced(by_b, items);
    assert_json(other, "[{'a': 7, 'b': 2}, {'a': 1, 'b': 2}]");

    /* Nothing else holds this one, so it changes in place. */
    OA_AUTO(oa_value) swapped = reduced(by_a, first);
    assert_ok(oa_value_set_at(&swapped, 0, oa_value_at(items, 1), ERR));
    assert_ok(oa_value_set_at(&swapped, 1, oa_value_at(items, 0), ERR));
    OA_AUTO(oa_value) again = reduced(by_a, swapped);
    assert_json(again, "[{'a': 1, 'b': 2}, {'a': 7, 'b': 2}]");
}

static oa_status append_given(oa_step *step, oa_error **err) {
    return oa_step_write(step, "v", oa_step_get(step, "given"), err);
}

static void lists_derived_from_one_do_not_see_each_other(void **state) {
    size_t calls = 0;
    OA_AUTO(oa_builder) builder = oa_builder_new("keyed");
    oa_builder_add_field(builder, "v", "list",
                         &(oa_field_options){.reducer = oa_reducer_dedupe_append(),
                                             .key_fn = count_key,
                                             .data = &calls});
    oa_builder_add_field(builder, "given", "list", NULL);
    oa_builder_add_node(builder, "work", append_given, NULL);
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(OA_MOVE(builder));
    OA_AUTO(oa_value) common = oa_value_new_list();
    static const struct {
        int first, second;
        size_t most_calls; /* one for each item written, and one for each position to confirm */
    } writes[] = {{1, 2, 2}, {3, 4, 2}, {4, 3, 3}, {3, 4, 3}};
    for (size_t i = 0; i < sizeof writes / sizeof *writes; i++) {
        OA_AUTO(oa_value) input = oa_value_pack("{s:v, s:[{s:i}, {s:i}]}", "v", common, "given",
                                                "k", writes[i].first, "k", writes[i].second);
        OA_AUTO(oa_outcome) outcome = NULL;
        calls = 0;
        assert_ok(oa_graph_invoke(graph, input, NULL, &outcome, ERR));
        assert_in_range(calls, 2, writes[i].most_calls);
        const oa_value *items = oa_value_get(oa_outcome_state(outcome), "v");
        assert_int_equal(oa_value_count(items), oa_value_count(common) + 2);
        if (i == 0)
            common = oa_value_ref(items);
    }
}

static oa_status sum(oa_value **value, const oa_value *update, void *data, oa_error **err) {
    if (oa_value_kind(update) != OA_KIND_INT)
        return oa_fail(err, OA_ERR_INVALID, "only integers add up");
    int64_t total = oa_value_int(*value) + oa_value_int(update);
    oa_value_free(*value);
    *value = oa_value_new_int(total);
    return OA_OK;
}

static void a_failed_reducer_names_itself_and_keeps_the_state(void **state) {
    oa_field_options options = {.default_json = "1", .reduce_fn = sum};
    OA_AUTO(oa_graph) sound = compiled(with_field("int", options, "{\"v\": 2}"));
    OA_AUTO(oa_graph) unsound = compiled(with_field("int", options, "{\"v\": \"2\"}"));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(sound, NULL, &outcome));
    assert_json(oa_outcome_state(outcome), "{'v': 3}");
    assert_fails(invoke(unsound, NULL, &outcome), OA_ERR_FAILED, "reducer_error",
                 "only integers add up");
    assert_json_unordered(
        oa_error_fields(*ERR),
        "{'field': 'v', 'node': 'work', 'recoverable_state': {'v': 1}, 'reducer': 'custom'}");
    assert_json(oa_outcome_state(outcome), "{'v': 1}");
}

static void a_wrong_write_fails_the_run_and_keeps_the_state(void **state) {
    static const char *const cases[][2] = {{"{\"v\": [2, \"3\"]}", "item 2: expected int"},
                                           {"{\"w\": 1}", "does not declare"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        oa_field_options options = {.default_json = "[1]", .reducer = oa_reducer_append()};
        OA_AUTO(oa_graph) graph = compiled(with_field("list<int>", options, cases[i][0]));
        OA_AUTO(oa_outcome) outcome = NULL;
        assert_fails(invoke(graph, NULL, &outcome), OA_ERR_INVALID, "state_validation_error",
                     cases[i][1]);
        assert_int_equal(oa_outcome_ending(outcome), OA_FAILED);
        assert_json(oa_outcome_state(outcome), "{'v': [1]}");
    }
}

static void fields_are_checked_when_compiled(void **state) {
    assert_refused(with_field("int", (oa_field_options){.default_json = "\"1\""}, "{}"), NULL,
                   "field \"v\": its default: expected int");
    assert_refused(
        with_field("list", (oa_field_options){.reducer = oa_reducer_bounded_append()}, "{}"),
        "reducer_configuration_invalid", "max_len");
    assert_refused(
        with_field("list", (oa_field_options){.reducer = oa_reducer_merge_by_key()}, "{}"),
        "reducer_configuration_invalid", "needs a key");
    oa_builder *twice = with_field("list", (oa_field_options){0}, "{}");
    add_field(twice, "v", "list", NULL, oa_reducer_append());
    assert_refused(twice, "conflicting_reducers", "last_write_wins and append");
}

static void wiring_is_checked_when_compiled(void **state) {
    assert_refused(one_node(increment, NULL), "no_declared_entry", NULL);

    oa_builder *builder = one_node(increment, NULL);
    oa_builder_set_entry(builder, "work");
    assert_refused(builder, NULL, "node \"work\": it has no edge");

    builder = one_node(increment, NULL);
    oa_builder_set_entry(builder, "work");
    oa_builder_add_edge(builder, "work", "ghost");
    assert_refused(builder, "dangling_edge", "\"ghost\"");

    builder = one_node(increment, NULL);
    chain(builder, "work", NULL);
    oa_builder_add_edge(builder, "work", "work");
    assert_refused(builder, "multiple_outgoing_edges", "node \"work\"");

    builder = one_node(increment, NULL);
    chain(builder, "work", NULL);
    oa_builder_add_node(builder, "orphan", increment, NULL);
    assert_refused(builder, "unreachable_node", "node \"orphan\"");
    assert_json(oa_error_fields(*ERR), "{'node': 'orphan'}");
}

static void a_subgraph_needs_its_required_fields(void **state) {
    OA_AUTO(oa_graph) inner = compiled(with_field("int", (oa_field_options){0}, "{}"));
    oa_builder *builder = oa_builder_new("outer");
    oa_builder_add_subgraph(builder, "inner", inner, NULL);
    chain(builder, "inner", NULL);
    assert_refused(builder, NULL, "no input fills \"v\"");
}

static oa_status append_message(oa_step *step, oa_error **err) {
    OA_TRY(oa_step_write_json(step, "history", "[\"first\"]", err));
    OA_TRY(oa_step_write_json(step, "history", "[\"second\"]", err));
    return increment(step, err);
}

static size_t bytes_to_append(int64_t steps) {
    oa_builder *builder = one_node(append_message, NULL);
    add_field(builder, "history", "list<string>", "[]", oa_reducer_append());
    loop_until(builder, &steps);
    OA_AUTO(oa_graph) graph = compiled(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    size_t before = total_allocated_bytes();
    assert_ok(invoke(graph, NULL, &outcome));
    const oa_value *history = oa_value_get(oa_outcome_state(outcome), "history");
    assert_int_equal(oa_value_count(history), 2 * steps);
    assert_json(oa_value_at(history, 1), "'second'");
    return total_allocated_bytes() - before;
}

static void appending_does_not_copy_the_history(void **state) {
    assert_true(bytes_to_append(10000) < 12 * bytes_to_append(1000));
}

int main(void) {
    return RUN_TESTS(TEST(types_accept_and_refuse_values), TEST(malformed_types_name_the_place),
                     TEST(nesting_is_limited), TEST(each_reducer_merges_a_write),
                     TEST(keyed_reducers_do_not_pass_over_the_field_again),
                     TEST(lists_derived_from_one_do_not_see_each_other),
                     TEST(a_reduced_list_may_be_changed_or_given_to_another_field),
                     TEST(a_failed_reducer_names_itself_and_keeps_the_state),
                     TEST(a_wrong_write_fails_the_run_and_keeps_the_state),
                     TEST(fields_are_checked_when_compiled), TEST(wiring_is_checked_when_compiled),
                     TEST(a_subgraph_needs_its_required_fields),
                     TEST(appending_does_not_copy_the_history));
}
