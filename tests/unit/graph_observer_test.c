/* Delivery, drains, and the caller's metadata. */
#include "support/graphs.h"
#include "support/harness.h"

#include "graph/events/event.h"

#include <pthread.h>
#include <stdatomic.h>

static void attach(oa_graph *graph, oa_observer_fn function, void *data) {
    OA_AUTO(oa_observer) observer = NULL;
    assert_ok(oa_observer_new(function, &(oa_observer_options){.data = data}, &observer, ERR));
    assert_ok(oa_graph_add_observer(graph, observer, ERR));
}

static oa_status wait_for_release(const oa_event *event, void *release, oa_error **err) {
    return oa_cancel_sleep(release, OA_UNLIMITED, err);
}

static void a_hung_observer_delays_neither_the_run_nor_a_timed_drain(void **state) {
    OA_AUTO(oa_cancel) release = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    OA_AUTO(oa_outcome) outcome = NULL;
    attach(graph, wait_for_release, release);
    assert_ok(invoke(graph, NULL, &outcome));
    assert_int_equal(oa_graph_backlog(graph), 2);

    size_t left = 0;
    assert_fails(oa_graph_drain_events_for(graph, oa_outcome_invocation_id(outcome), 1, &left, ERR),
                 OA_ERR_TIMEOUT, NULL, "2 events");
    assert_ok(oa_graph_drain_events_for(graph, "another", 0, &left, ERR));
    assert_int_equal(oa_graph_backlog(graph), 2);
    assert_fails(oa_graph_drain(graph, 1, &left, ERR), OA_ERR_TIMEOUT, NULL, NULL);
    assert_int_equal(left, 2);
    assert_ok(oa_graph_drain(graph, 0, &left, ERR));

    oa_graph_free(OA_MOVE(graph));
    oa_outcome_free(OA_MOVE(outcome));
    oa_cancel_request(release);
    forget_error();
    assert_true(allocations_settle_to(1));
}

typedef struct hearing {
    oa_cancel *heard;
    atomic_int events;
} hearing;

static oa_status note_hearing(const oa_event *event, void *data, oa_error **err) {
    hearing *self = data;
    self->events++;
    oa_cancel_request(self->heard);
    return OA_OK;
}

static oa_status wait_until_heard(oa_step *step, oa_error **err) {
    const hearing *self = oa_step_data(step);
    assert_int_equal(oa_cancel_sleep(self->heard, OA_UNLIMITED, NULL), OA_ERR_CANCELLED);
    return OA_OK;
}

static void an_observer_that_can_wait_still_hears_a_node_that_blocks(void **state) {
    OA_AUTO(oa_cancel) heard = oa_cancel_new(NULL, OA_UNLIMITED);
    hearing self = {.heard = heard};
    OA_AUTO(oa_graph) graph = one_node_graph(wait_until_heard, &self);
    OA_AUTO(oa_observer) observer = NULL;
    assert_ok(oa_observer_new(note_hearing, &(oa_observer_options){.data = &self}, &observer, ERR));
    observer->can_wait = true;
    assert_ok(oa_graph_add_observer(graph, observer, ERR));
    for (int runs = 1; runs <= 2; runs++) { /* the second does not block */
        OA_AUTO(oa_outcome) outcome = NULL;
        assert_ok(invoke(graph, NULL, &outcome));
        assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
        assert_int_equal(self.events, 2 * runs);
    }
}

static oa_status fail_to_observe(const oa_event *event, void *data, oa_error **err) {
    return oa_fail(err, OA_ERR_FAILED, "blind");
}

static void count_warning(oa_log_level level, const char *text, void *count) {
    *(atomic_int *)count += strcmp(text, "an observer failed: blind") == 0;
}

static void a_failed_observer_is_reported_and_spares_the_next(void **state) {
    static atomic_int warnings;
    oa_set_log_handler(count_warning, &warnings);
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    attach(graph, fail_to_observe, NULL);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    assert_recorded(&events, "node_completed", "node_name", "step", "[['work', 0]]");
    oa_set_log_handler(NULL, NULL);
    assert_int_equal(warnings, 2);

    assert_ok(oa_graph_remove_observer(graph, events.observer, ERR));
    assert_ok(invoke(graph, NULL, &outcome));
    assert_recorded(&events, "node_completed", "node_name", "step", "[['work', 0]]");
}

static void every_reserved_key_is_refused_by_name_before_any_event(void **state) {
    static const char *const keys[] = {"correlation_id",
                                       "entry_node",
                                       "spec_version",
                                       "detached_child_trace_ids",
                                       "namespace",
                                       "step",
                                       "attempt_index",
                                       "fan_out_index",
                                       "subgraph_name",
                                       "fan_out_item_count",
                                       "fan_out_concurrency",
                                       "fan_out_error_policy",
                                       "fan_out_parent_node_name",
                                       "prompt_group_name",
                                       "request_extras",
                                       "finish_reason",
                                       "system",
                                       "response_model",
                                       "response_id",
                                       "prompt",
                                       "invocation_id",
                                       "branch_name",
                                       "detached",
                                       "detached_from_invocation_id",
                                       "implementation_name",
                                       "implementation_version",
                                       "parallel_branches_branch_count",
                                       "parallel_branches_error_policy",
                                       "parallel_branches_parent_node_name",
                                       "error_type",
                                       "error_message",
                                       "token_budget",
                                       "token_budget_exceeded",
                                       "openarmature.x",
                                       "openarmature_x",
                                       "gen_ai.x",
                                       NULL};
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    for (const char *const *key = keys; *key; key++) {
        OA_AUTO(oa_value) metadata = oa_value_pack("{s:i}", *key, 1);
        assert_fails(invoke_with(graph, NULL, (oa_invoke_options){.metadata = metadata}, &outcome),
                     OA_ERR_INVALID, NULL, *key);
        assert_null(outcome);
        assert_fails(oa_step_add_metadata(NULL, metadata, ERR), OA_ERR_INVALID, NULL, *key);
    }
    assert_recorded(&events, "scope_opened", "scope", "step", "[]");
}

static void metadata_values_are_scalars_or_uniform_lists(void **state) {
    OA_AUTO(oa_value) sound =
        json("{'userId': 'u', 'steps': 1, 'f': 0.5, 'b': true, 'l': [1, 2], 'e': []}");
    assert_ok(oa_metadata_check(sound, ERR));
    static const char *const unsound[] = {"{'k': null}",  "{'k': {}}",       "{'k': [1, true]}",
                                          "{'k': [[1]]}", "{'k': [1, 1.5]}", NULL};
    for (const char *const *text = unsound; *text; text++) {
        OA_AUTO(oa_value) metadata = json(*text);
        assert_fails(oa_metadata_check(metadata, ERR), OA_ERR_INVALID, NULL, "key \"k\"");
    }
}

static oa_status tag_attempt_and_fail_once(oa_step *step, oa_error **err) {
    bool first = oa_step_attempt_index(step) == 0;
    OA_AUTO(oa_value) tag = oa_value_pack("{s:b}", first ? "first" : "second", true);
    OA_TRY(oa_step_add_metadata(step, tag, err));
    return first ? fail_with_category(step, err) : OA_OK;
}

static void assert_tags(uint64_t max_attempts, const char *expected) {
    oa_builder *builder = one_node(tag_attempt_and_fail_once, "provider_unavailable");
    wrap(builder, "work", prompt_retry(max_attempts));
    chain(builder, "work", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_int_equal(invoke(graph, NULL, &outcome), max_attempts > 1 ? OA_OK : OA_ERR_FAILED);
    assert_recorded(&events, "scope_closed", "scope", "caller_invocation_metadata", expected);
}

static void a_failed_attempt_keeps_its_metadata_only_if_it_ends_the_run(void **state) {
    assert_tags(2, "[['work', {'first': true}], ['work', {'second': true}],"
                   " ['inner', {'second': true}]]");
    assert_tags(1, "[['work', {'first': true}], ['inner', {'first': true}]]");
}

static oa_status tag_item(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) tag = oa_value_pack("{s:v}", "item", oa_step_get(step, "item"));
    return oa_step_add_metadata(step, tag, err);
}

static void an_instance_tags_its_own_spans_but_no_shared_parent(void **state) {
    OA_AUTO(oa_graph) inner = one_node_graph(tag_item, NULL);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 1});
    chain(builder, "each", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, "{'items': [7, 8]}", &outcome));
    assert_recorded(&events, "scope_closed", "scope", "caller_invocation_metadata",
                    "[['work', {'item': 7}], ['each', {'item': 7}], ['work', {'item': 8}],"
                    " ['each', {'item': 8}], ['each', {}], ['outer', {}]]");
    assert_recorded(&events, "node_started", "namespace", "caller_invocation_metadata",
                    "[[['each'], {}], [['each', 'work'], {}], [['each', 'work'], {}]]");
}

static oa_status tag_from_observer(const oa_event *event, void *data, oa_error **err) {
    OA_AUTO(oa_value) tag = oa_value_pack("{s:b}", "seen", true);
    return oa_event_add_metadata(event, tag, err);
}

static oa_status drain_and_count(oa_step *step, oa_error **err) {
    oa_graph **graph = oa_step_data(step);
    OA_TRY(oa_graph_drain_events_for(*graph, oa_step_invocation_id(step), OA_UNLIMITED, NULL, err));
    return increment(step, err);
}

static void an_observer_adds_metadata_for_later_steps(void **state) {
    int64_t limit = 2;
    OA_AUTO(oa_graph) graph = NULL;
    oa_builder *builder = one_node(drain_and_count, (void *)&graph);
    loop_until(builder, &limit);
    graph = compiled(builder);
    attach(graph, tag_from_observer, NULL);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    assert_json(oa_outcome_metadata(outcome), "{'seen': true}");
}

static oa_status tag_first_instance(const oa_event *event, void *data, oa_error **err) {
    bool first =
        oa_event_get_kind(event) == OA_EVENT_NODE_COMPLETED && oa_event_fan_out_index(event) == 0;
    return first ? tag_from_observer(event, data, err) : OA_OK;
}

static void an_observers_metadata_reaches_open_spans_but_no_sibling(void **state) {
    OA_AUTO(oa_graph) inner = one_node_graph(increment, NULL);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 1});
    chain(builder, "each", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    attach(graph, tag_first_instance, NULL);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, "{'items': [7, 8]}", &outcome));
    assert_recorded(&events, "scope_closed", "scope", "caller_invocation_metadata",
                    "[['work', {'seen': true}], ['each', {'seen': true}], ['work', {}],"
                    " ['each', {}], ['each', {}], ['outer', {}]]");
}

static oa_status tag_when_started(const oa_event *event, void *data, oa_error **err) {
    OA_AUTO(oa_value) tags = json("{'a': 'observer', 'b': 'observer'}");
    bool started = oa_event_get_kind(event) == OA_EVENT_NODE_STARTED;
    return started ? oa_event_add_metadata(event, tags, err) : OA_OK;
}

static oa_status tag_b(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) tag = json("{'b': 'step'}");
    return oa_step_add_metadata(step, tag, err);
}

static void an_observer_replaces_the_callers_entry_and_a_later_step_its(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(tag_b, NULL);
    attach(graph, tag_when_started, NULL);
    RECORDING(events);
    record(&events, graph);
    OA_AUTO(oa_value) metadata = json("{'a': 'caller'}");
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.metadata = metadata}, &outcome));
    assert_recorded(&events, "scope_closed", "node_name", "caller_invocation_metadata",
                    "[['work', {'a': 'observer', 'b': 'step'}],"
                    " [null, {'a': 'observer', 'b': 'step'}]]");
}

enum {
    TENANTS = 64,
    RUNS_EACH = 10
};

typedef struct tenant {
    oa_graph *graph;
    int number;
    atomic_int own, foreign;
} tenant;

static oa_status check_tenant(const oa_event *event, void *data, oa_error **err) {
    tenant *self = data;
    const oa_value *item = oa_value_get(oa_event_metadata(event), "item");
    bool own = oa_value_int(oa_value_get(oa_event_metadata(event), "tenant")) == self->number &&
               (!item || oa_value_int(item) == self->number);
    ++*(own ? &self->own : &self->foreign);
    return OA_OK;
}

static void *run_tenant(void *data) {
    tenant *self = data;
    OA_AUTO(oa_observer) observer = NULL;
    OA_AUTO(oa_value) metadata = oa_value_pack("{s:i}", "tenant", self->number);
    OA_AUTO(oa_value) input = oa_value_pack("{s:[i, i]}", "items", self->number, self->number);
    if (oa_observer_new(check_tenant, &(oa_observer_options){.data = self}, &observer, NULL))
        return NULL;
    oa_invoke_options options = {.metadata = metadata, .observers = &observer, .observer_count = 1};
    for (int i = 0; i < RUNS_EACH; i++) {
        OA_AUTO(oa_outcome) outcome = NULL;
        if (oa_graph_invoke(self->graph, input, &options, &outcome, NULL) ||
            !oa_value_equal(oa_outcome_metadata(outcome), metadata))
            self->foreign++;
    }
    return NULL;
}

static void no_metadata_crosses_between_threads(void **state) {
    OA_AUTO(oa_graph) inner = one_node_graph(tag_item, NULL);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){0});
    chain(builder, "each", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    tenant tenants[TENANTS];
    pthread_t threads[TENANTS];
    for (int i = 0; i < TENANTS; i++) {
        tenants[i] = (tenant){.graph = graph, .number = i + 1};
        assert_int_equal(pthread_create(&threads[i], NULL, run_tenant, &tenants[i]), 0);
    }
    for (int i = 0; i < TENANTS; i++)
        pthread_join(threads[i], NULL);
    assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
    for (int i = 0; i < TENANTS; i++) {
        assert_int_equal(tenants[i].foreign, 0);
        assert_int_equal(tenants[i].own, RUNS_EACH * (2 + 2 * 3));
    }
}

typedef struct listener {
    char letter;
    char *log;
} listener;

static oa_status log_letter(const oa_event *event, void *data, oa_error **err) {
    const listener *self = data;
    self->log[strlen(self->log)] = self->letter;
    return OA_OK;
}

static void a_subgraphs_observer_hears_only_its_part_and_after_the_outer_one(void **state) {
    char log[32] = "";
    listener outside = {'o', log};
    listener inside = {'i', log};
    OA_AUTO(oa_graph) inner = one_node_graph(increment, NULL);
    attach(inner, log_letter, &inside);
    oa_builder *builder = one_node(increment, NULL);
    oa_builder_add_subgraph(builder, "nested", inner, NULL);
    chain(builder, "work", "nested", NULL);
    OA_AUTO(oa_graph) graph = compiled(builder);
    attach(graph, log_letter, &outside);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    assert_ok(oa_graph_drain(graph, OA_UNLIMITED, NULL, ERR));
    assert_string_equal(log, "oooioi"); /* each node starts and completes */
}

int main(void) {
    return RUN_TESTS(TEST(a_hung_observer_delays_neither_the_run_nor_a_timed_drain),
                     TEST(an_observer_that_can_wait_still_hears_a_node_that_blocks),
                     TEST(a_failed_observer_is_reported_and_spares_the_next),
                     TEST(every_reserved_key_is_refused_by_name_before_any_event),
                     TEST(metadata_values_are_scalars_or_uniform_lists),
                     TEST(a_failed_attempt_keeps_its_metadata_only_if_it_ends_the_run),
                     TEST(an_instance_tags_its_own_spans_but_no_shared_parent),
                     TEST(an_observer_adds_metadata_for_later_steps),
                     TEST(an_observers_metadata_reaches_open_spans_but_no_sibling),
                     TEST(an_observer_replaces_the_callers_entry_and_a_later_step_its),
                     TEST(no_metadata_crosses_between_threads),
                     TEST(a_subgraphs_observer_hears_only_its_part_and_after_the_outer_one));
}
