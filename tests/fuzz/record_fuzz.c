/* The first line is a stored record, and the next two are deltas to it. A graph resumes from the
 * result under both observers, and each record that it saves must survive as a delta. */
#include "fuzz.h"

#include "base/value/value.h"
#include "store/delta.h"

#include <openarmature/sys/store.h>

#define MAX_DELTAS 2

static oa_value *stored;

static oa_status load(void *data, const char *id, oa_value **out, oa_error **err) {
    *out = oa_value_ref(stored);
    return OA_OK;
}

static oa_status save(void *data, const oa_value *record, oa_save_reason reason, oa_error **err) {
    if (oa__delta_fits(record)) {
        OA__BUFFER(text);
        oa__delta_write(&text, stored, record);
        OA_AUTO(oa_value) delta = NULL;
        REQUIRE(oa_value_parse_json(text.bytes, text.length, &delta, NULL) == OA_OK);
        REQUIRE(oa__delta_apply(&stored, delta, NULL) == OA_OK && oa_value_equal(stored, record));
    }
    oa__value_assign(&stored, record);
    return OA_OK;
}

static oa_status count(oa_step *step, oa_error **err) {
    return oa_step_write_json(step, "n", "1", err);
}

static oa_status ask(oa_step *step, oa_error **err) {
    return oa_step_suspend(step, "go", NULL, err);
}

static oa_status rename_old(oa_migration *migration, oa_value **state, void *data, oa_error **err) {
    return oa_migration_rename_node(migration, "old", "a", err);
}

/* Runs the node "a", which the caller adds, and then "b". */
static oa_builder *two_steps(oa_step_fn second) {
    oa_builder *builder = oa_builder_new("g");
    oa_builder_add_field(builder, "n", "int", &(oa_field_options){.default_json = "0"});
    oa_builder_add_field(builder, "l", "list<int>",
                         &(oa_field_options){.default_json = "[]", .reducer = oa_reducer_append()});
    oa_builder_add_field(builder, "e", "list", &(oa_field_options){.default_json = "[]"});
    oa_builder_add_node(builder, "b", second, NULL);
    oa_builder_set_entry(builder, "a");
    oa_builder_add_edge(builder, "a", "b");
    oa_builder_add_end_edge(builder, "b");
    return builder;
}

static oa_graph *compile(oa_builder *builder) {
    oa_graph *graph = NULL;
    REQUIRE(oa_builder_compile(builder, &graph, ERR) == OA_OK);
    oa_builder_free(builder);
    return graph;
}

static oa_graph *fan_out_over(oa_graph *inner, oa_step_fn second, oa_error_policy policy) {
    oa_builder *builder = two_steps(second);
    OA_AUTO(oa_value) extras = oa_value_pack("{s:s}", "n", "n");
    oa_builder_add_fan_out(builder, "a", inner,
                           &(oa_fan_out_options){.count = 2,
                                                 .concurrency = 1,
                                                 .collect_field = "n",
                                                 .target_field = "l",
                                                 .extra_outputs = extras,
                                                 .errors_field = policy ? "e" : NULL,
                                                 .error_policy = policy});
    oa_graph_free(inner);
    return compile(builder);
}

static oa_status check_span(const oa_span *span, void *data, oa_error **err) {
    OA_AUTO(oa_value) described = NULL;
    REQUIRE(oa_span_describe(span, &described, err) == OA_OK);
    return OA_OK;
}

static void observe(oa_graph *graph) {
    OA_AUTO(oa_sink) sink = NULL;
    OA_AUTO(oa_observer) otel = NULL;
    OA_AUTO(oa_observer) langfuse = NULL;
    REQUIRE(!oa_sink_new(&(oa_sink_backend){.span = check_span}, &sink, ERR) &&
            !oa_otel_observer_new(sink, NULL, &otel, ERR) &&
            !oa_langfuse_observer_new(sink, NULL, &langfuse, ERR) &&
            !oa_graph_add_observer(graph, otel, ERR) &&
            !oa_graph_add_observer(graph, langfuse, ERR));
}

/* A subgraph that runs a fan-out of fan-outs, and then pauses. */
static oa_graph *build(void) {
    OA_AUTO(oa_store) store = NULL;
    oa_store_backend backend = {.save = save, .load = load, .load_run = load};
    REQUIRE(oa_store_new(&backend, NULL, &store, ERR) == OA_OK);
    oa_builder *leaf = two_steps(count);
    oa_builder_add_node(leaf, "a", count, NULL);
    OA_AUTO(oa_graph) inner =
        fan_out_over(fan_out_over(compile(leaf), count, OA_FAIL_FAST), ask, OA_COLLECT);
    oa_builder *outer = two_steps(count);
    oa_builder_add_subgraph(outer, "a", inner, NULL);
    oa_builder_set_checkpointer(outer, store);
    oa_builder_add_migration(outer, "0", "", rename_old, NULL);
    oa_graph *graph = compile(outer);
    observe(graph);
    return graph;
}

static void resume(oa_graph *graph, const oa_value *signal) {
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    accepted(oa_pipeline_stored_result(NULL, stored, &result, ERR));
    oa_invoke_options options = {.resume = "r", .signal = signal};
    accepted(oa_graph_invoke(graph, NULL, &options, &outcome, ERR));
    REQUIRE(!outcome || (oa_outcome_run_id(outcome) && oa_outcome_invocation_id(outcome) &&
                         oa_outcome_correlation_id(outcome) && oa_outcome_trace_id(outcome)));
    REQUIRE(!outcome || oa_value_kind(oa_outcome_state(outcome)) == OA_KIND_MAP);
    REQUIRE(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR) == OA_OK);
}

void fuzz(fuzz_input input) {
    static oa_graph *graph;
    if (!graph)
        graph = build();
    stored = parse_json(take_line(&input));
    for (size_t i = 0; stored && input.length && i < MAX_DELTAS; i++) {
        OA_AUTO(oa_value) delta = parse_json(take_line(&input));
        if (delta)
            accepted(oa__delta_apply(&stored, delta, ERR));
    }
    OA_AUTO(oa_value) signal = oa_value_pack("{s:i}", "n", 2);
    if (stored)
        resume(graph, oa__value_is(oa_value_get(stored, "status"), "suspended") ? signal : NULL);
    oa_value_free(OA_MOVE(stored));
}
