/* Workloads that use the engine alone. */
#include "workloads.h"

#include <string.h>

oa_status count(oa_step *step, oa_error **err) {
    int64_t next = oa_value_int(oa_step_get(step, "n")) + 1;
    return oa_step_write_take(step, "n", OA_TEMP(oa_value_new_int(next)), err);
}

static oa_status again(oa_route *route, oa_error **err) {
    const trial *self = oa_route_data(route);
    return oa_value_int(oa_route_get(route, "n")) < self->size ? oa_route_to(route, "work", err)
                                                               : oa_route_end(route);
}

oa_builder *loop_builder(trial *self, oa_step_fn work, void *data) {
    oa_builder *builder = oa_builder_new("loop");
    oa_builder_add_field(builder, "n", "int", &(oa_field_options){.default_json = "0"});
    oa_builder_add_node(builder, "work", work, data);
    oa_builder_set_entry(builder, "work");
    oa_builder_add_conditional_edge(builder, "work", again, self);
    return builder;
}

oa_status counter_loop(trial *self, oa_error **err) {
    OA_AUTO(oa_builder) builder = loop_builder(self, count, NULL);
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    return trial_invoke(self, graph, NULL, NULL, "n", err);
}

oa_status pipeline_loop(trial *self, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(oa_pipeline_load("loop.yaml", NULL, &pipeline, err));
    OA_AUTO(oa_value) input = oa_value_pack("{s:I}", "limit", self->size);
    return trial_invoke(self, oa_pipeline_graph(pipeline), input, NULL, "n", err);
}

oa_status three_node_chain(trial *self, oa_error **err) {
    OA_AUTO(oa_builder) builder = oa_builder_new("chain");
    oa_builder_add_field(builder, "n", "int", NULL);
    oa_builder_add_node(builder, "a", count, NULL);
    oa_builder_add_node(builder, "b", count, NULL);
    oa_builder_add_node(builder, "c", count, NULL);
    oa_builder_set_entry(builder, "a");
    oa_builder_add_edge(builder, "a", "b");
    oa_builder_add_edge(builder, "b", "c");
    oa_builder_add_end_edge(builder, "c");
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));

    trial_start(self);
    for (int64_t i = 0; i < self->size; i++) {
        OA_AUTO(oa_value) input = oa_value_pack("{s:I}", "n", i);
        OA_AUTO(oa_outcome) outcome = NULL;
        OA_TRY(oa_graph_invoke(graph, input, NULL, &outcome, err));
        if (oa_value_int(oa_value_get(oa_outcome_state(outcome), "n")) != i + 3)
            return oa_fail(err, OA_ERR_FAILED, "the chain's result is wrong");
    }
    trial_stop(self);
    return OA_OK;
}

oa_value *kilobyte_of_text(void) {
    char text[KILOBYTE];
    memset(text, 'x', sizeof text);
    return oa_value_new_text(text, sizeof text);
}

static oa_status append_message(oa_step *step, oa_error **err) {
    oa_value *added = oa_value_pack("[t]", kilobyte_of_text());
    OA_TRY(oa_step_write_take(step, "history", &added, err));
    return count(step, err);
}

oa_builder *history_builder(trial *self) {
    oa_builder *builder = loop_builder(self, append_message, NULL);
    oa_builder_add_field(builder, "history", "list<string>",
                         &(oa_field_options){.default_json = "[]", .reducer = oa_reducer_append()});
    return builder;
}

oa_status history(trial *self, oa_error **err) {
    OA_AUTO(oa_builder) builder = history_builder(self);
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    return trial_invoke(self, graph, NULL, NULL, "history", err);
}

static oa_status note_length(const oa_event *event, void *longest, oa_error **err) {
    (void)err;
    *(size_t *)longest = oa_value_count(oa_value_get(oa_event_post_state(event), "history"));
    return OA_OK;
}

oa_status observed_history(trial *self, oa_error **err) {
    size_t longest = 0;
    OA_AUTO(oa_builder) builder = history_builder(self);
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    OA_TRY(oa_observer_new(note_length, &(oa_observer_options){.data = &longest}, &observer, err));
    OA_TRY(oa_graph_add_observer(graph, observer, err));
    OA_TRY(trial_invoke(self, graph, NULL, NULL, "history", err));
    return (int64_t)longest == self->size ? OA_OK : oa_fail(err, OA_ERR_FAILED, "events were lost");
}

/* Writes an item with a new key, and one with a key that the field has. */
static oa_status write_keyed_items(oa_step *step, oa_error **err) {
    int64_t n = oa_value_int(oa_step_get(step, "n"));
    oa_value *items =
        oa_value_pack("[{s:I, s:I}, {s:I, s:I}]", "id", n, "seen", n, "id", n / 2, "seen", n);
    OA_TRY(oa_step_write_take(step, "items", &items, err));
    return count(step, err);
}

static oa_status run_keyed(trial *self, const oa_reducer *reducer, oa_error **err) {
    OA_AUTO(oa_builder) builder = loop_builder(self, write_keyed_items, NULL);
    oa_builder_add_field(
        builder, "items", "list<{id: int, seen: int}>",
        &(oa_field_options){.default_json = "[]", .reducer = reducer, .key = "id"});
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));
    return trial_invoke(self, graph, NULL, NULL, "items", err);
}

oa_status dedupe_append(trial *self, oa_error **err) {
    return run_keyed(self, oa_reducer_dedupe_append(), err);
}

oa_status merge_by_key(trial *self, oa_error **err) {
    return run_keyed(self, oa_reducer_merge_by_key(), err);
}

oa_status double_item(oa_step *step, oa_error **err) {
    int64_t doubled = 2 * oa_value_int(oa_step_get(step, "item"));
    return oa_step_write_take(step, "result", OA_TEMP(oa_value_new_int(doubled)), err);
}

static oa_status build_instance(oa_step_fn work, void *data, oa_graph **out, oa_error **err) {
    OA_AUTO(oa_builder) builder = oa_builder_new("instance");
    oa_builder_add_field(builder, "item", "int", NULL);
    oa_builder_add_field(builder, "result", "int", &(oa_field_options){.default_json = "0"});
    oa_builder_add_node(builder, "work", work, data);
    oa_builder_set_entry(builder, "work");
    oa_builder_add_end_edge(builder, "work");
    return oa_builder_compile(builder, out, err);
}

oa_status run_fan_out(trial *self, oa_step_fn work, void *data, int64_t concurrency,
                      oa_store *store, oa_error **err) {
    OA_AUTO(oa_graph) instance = NULL;
    OA_TRY(build_instance(work, data, &instance, err));
    OA_AUTO(oa_builder) builder = oa_builder_new("fan_out");
    oa_builder_add_field(builder, "items", "list<int>", NULL);
    oa_builder_add_field(builder, "results", "list<int>",
                         &(oa_field_options){.default_json = "[]", .reducer = oa_reducer_append()});
    oa_builder_add_fan_out(builder, "each", instance,
                           &(oa_fan_out_options){.items_field = "items",
                                                 .item_field = "item",
                                                 .collect_field = "result",
                                                 .target_field = "results",
                                                 .concurrency = concurrency});
    oa_builder_set_entry(builder, "each");
    oa_builder_add_end_edge(builder, "each");
    oa_builder_set_checkpointer(builder, store);
    OA_AUTO(oa_graph) graph = NULL;
    OA_TRY(oa_builder_compile(builder, &graph, err));

    OA_AUTO(oa_value) items = NULL;
    for (int64_t i = 0; i < self->size; i++)
        OA_TRY(oa_value_append_take(&items, OA_TEMP(oa_value_new_int(i)), err));
    OA_AUTO(oa_value) input = oa_value_pack("{s:v}", "items", items);
    return trial_invoke(self, graph, input, NULL, "results", err);
}

oa_status trivial_fan_out(trial *self, oa_error **err) {
    return run_fan_out(self, double_item, NULL, 0, NULL, err);
}
