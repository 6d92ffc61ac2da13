/* Instances and branches that keep their own places and waits, on the memory store. */
#include "support/graphs.h"
#include "support/harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* What the nodes of a test's graph have done. */
typedef struct desk {
    atomic_int prepared;
    atomic_int asked;
    atomic_int finished;
    int64_t fails_once; /* the item whose last step does, or 0 */
    double expires_s;
} desk;

static oa_status prepare(oa_step *step, oa_error **err) {
    ((desk *)oa_step_data(step))->prepared++;
    OA_AUTO(oa_value) entries = oa_value_pack("{s:v}", "prepared", oa_step_get(step, "item"));
    OA_TRY(oa_step_add_metadata(step, entries, err));
    return oa_step_write_json(step, "n", "1", err);
}

/* Items from 10 up need no answer. */
static oa_status ask(oa_step *step, oa_error **err) {
    desk *self = oa_step_data(step);
    if (oa_value_int(oa_step_get(step, "item")) >= 10)
        return OA_OK;
    self->asked++;
    OA_AUTO(oa_value) late = oa_value_pack("{s:i}", "n", -1);
    oa_suspend_options options = {.metadata = oa_step_get(step, "item"),
                                  .expires_s = self->expires_s,
                                  .expired_signal = late};
    return oa_step_suspend(step, "ok", &options, err);
}

static oa_status finish(oa_step *step, oa_error **err) {
    desk *self = oa_step_data(step);
    int64_t item = oa_value_int(oa_value_get(oa_step_metadata(step), "prepared"));
    if (item == self->fails_once) {
        self->fails_once = 0;
        return oa_fail(err, OA_ERR_IO, "down");
    }
    self->finished++;
    int64_t n = 100 * item + oa_value_int(oa_step_get(step, "n"));
    return oa_step_write_take(step, "n", OA_TEMP(oa_value_new_int(n)), err);
}

static oa_graph *three_steps(desk *self) {
    oa_builder *builder = one_node(prepare, self);
    add_field(builder, "notes", "string", "\"\"", NULL);
    oa_builder_add_node(builder, "ask", ask, self);
    oa_builder_add_node(builder, "finish", finish, self);
    chain(builder, "work", "ask", "finish", NULL);
    return compiled(builder);
}

static oa_builder *fanning_out(desk *self, oa_fan_out_options options) {
    OA_AUTO(oa_graph) inner = three_steps(self);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, options);
    chain(builder, "each", NULL);
    oa_builder_set_resume_mode(builder, OA_RESUME_TREE);
    return builder;
}

static oa_graph *stored(oa_builder *builder) {
    OA_AUTO(oa_store) store = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    oa_builder_set_checkpointer(builder, store);
    return compiled(builder);
}

static oa_status start(oa_graph *graph, const char *input, oa_outcome **outcome) {
    return invoke_with(graph, input, (oa_invoke_options){.invocation_id = "run"}, outcome);
}

static oa_status answer(oa_graph *graph, const char *signals, oa_outcome **outcome) {
    OA_AUTO(oa_value) map = signals ? json(signals) : NULL;
    return invoke_with(graph, NULL, (oa_invoke_options){.resume = "run", .signals = map}, outcome);
}

#define assert_waits(call, outcome, ids)                         \
    do {                                                         \
        assert_fails(call, OA_ERR_SUSPENDED, NULL, "waits for"); \
        assert_signal_ids(*(outcome), ids);                      \
    } while (0)

static void assert_signal_ids(const oa_outcome *outcome, const char *ids) {
    const oa_value *signals = oa_outcome_signals(outcome);
    OA_AUTO(oa_value) found = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(signals); i++)
        assert_ok(oa_value_append(&found, oa_value_get(oa_value_at(signals, i), "signal_id"), ERR));
    assert_json(found, ids);
}

static void siblings_go_on_and_waits_are_answered_in_any_order(void **state) {
    desk self = {0};
    OA_AUTO(oa_graph) graph = stored(
        fanning_out(&self, (oa_fan_out_options){.concurrency = 1, .error_policy = OA_COLLECT}));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_waits(start(graph, "{'items': [1, 10, 2, 3]}", &outcome), &outcome,
                 "['ok@0', 'ok@2', 'ok@3']");
    assert_json(oa_value_at(oa_outcome_signals(outcome), 1),
                "{'signal_id': 'ok@2', 'metadata': 2, 'node': 'ask',"
                " 'place': [{'node': 'each', 'index': 2}]}");
    assert_json(oa_value_get(oa_outcome_suspension(outcome), "namespace"), "['each', 'ask']");
    assert_int_equal(self.finished, 1);

    OA_AUTO(oa_value) signal = json("{'n': 7}");
    oa_invoke_options one = {.resume = "run", .signal = signal};
    assert_fails(invoke_with(graph, NULL, one, &outcome), OA_ERR_INVALID,
                 "suspension_record_invalid", "waits for 3 signals");
    one.signal_id = "ok@2";
    assert_waits(invoke_with(graph, NULL, one, &outcome), &outcome, "['ok@0', 'ok@3']");
    assert_fails(invoke_with(graph, NULL, one, &outcome), OA_ERR_INVALID,
                 "suspension_record_invalid", "stale");
    assert_fails(answer(graph, "{'ok@0': {'n': 5}, 'ok@3': {'n': 'x'}}", &outcome), OA_ERR_INVALID,
                 "suspension_resume_payload_invalid", "ok@3");
    assert_waits(answer(graph, NULL, &outcome), &outcome, "['ok@0', 'ok@3']");
    assert_ok(answer(graph, "{'ok@3': {'n': 6}, 'ok@0': {}}", &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[101, 1001, 207, 306]");
    assert_int_equal(self.prepared, 4);
    assert_int_equal(self.asked, 3);
    assert_int_equal(self.finished, 4);
}

static void a_failed_run_goes_on_where_each_instance_was(void **state) {
    desk self = {.fails_once = 11};
    OA_AUTO(oa_graph) graph = stored(fanning_out(&self, (oa_fan_out_options){.concurrency = 1}));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_fails(start(graph, "{'items': [1, 11, 2]}", &outcome), OA_ERR_IO, "node_exception",
                 "down");
    assert_fails(answer(graph, "{'ok': {}}", &outcome), OA_ERR_INVALID, "suspension_record_invalid",
                 "resume it without one");
    assert_waits(answer(graph, NULL, &outcome), &outcome, "['ok', 'ok@2']");
    assert_ok(answer(graph, "{'ok': {}, 'ok@2': {}}", &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[101, 1101, 201]");
    assert_int_equal(self.prepared, 3);
    assert_int_equal(self.asked, 2);
}

static oa_status ask_again(oa_step *step, oa_error **err) {
    if (oa_step_signal(step))
        return oa_step_write(step, "word", oa_value_get(oa_step_signal(step), "say"), err);
    oa_suspend_options options = {.mark_node_completed = OA_OFF, .merge_signal = OA_OFF};
    return oa_step_suspend(step, "word", &options, err);
}

/* Branches, of which one is a function, and two hold a subgraph that holds a fan-out. */
static oa_graph *deep_graph(desk *self) {
    OA_AUTO(oa_graph) fanning = compiled(fanning_out(self, (oa_fan_out_options){0}));
    OA_AUTO(oa_value) items = json("{'items': 'items'}");
    oa_builder *builder = oa_builder_new("middle");
    add_field(builder, "items", "list", "[]", NULL);
    add_field(builder, "results", "list", "[]", NULL);
    oa_builder_add_subgraph(builder, "inside", fanning, &(oa_subgraph_options){.inputs = items});
    chain(builder, "inside", NULL);
    OA_AUTO(oa_graph) middle = compiled(builder);

    builder = oa_builder_new("top");
    add_field(builder, "items", "list", "[1, 2]", NULL);
    add_field(builder, "results", "list", "[]", oa_reducer_append());
    add_field(builder, "word", "string", "\"\"", NULL);
    OA_AUTO(oa_value) results = json("{'results': 'results'}");
    oa_branch_options branch = {.graph = middle, .inputs = items, .outputs = results};
    oa_builder_add_branches(builder, "all", NULL);
    oa_builder_add_branch(builder, "all", "left", &branch);
    oa_builder_add_branch(builder, "all", "inline", &(oa_branch_options){.call = ask_again});
    oa_builder_add_branch(builder, "all", "right", &branch);
    chain(builder, "all", NULL);
    return stored(builder);
}

static oa_status count_call(const oa_tool_request *request, oa_value **out, oa_error **err) {
    ((desk *)request->data)->finished++;
    return OA_OK;
}

static oa_status call_tool(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_tool_run(oa_step_data(step), NULL, NULL, &result, err));
    return oa_step_write_json(step, "n", "7", err);
}

/* Stands for a crash after an instance's last step, which a sibling's save has taken along. */
static oa_status stop_before_the_result(oa_step *step, oa_error **err) {
    desk *self = oa_step_data(step);
    OA_TRY(oa_step_next(step, NULL, err));
    return self->fails_once-- > 0 ? oa_fail(err, OA_ERR_IO, "down") : OA_OK;
}

static void a_last_step_that_is_on_record_is_not_repeated(void **state) {
    desk self = {.fails_once = 1};
    OA_AUTO(oa_tool) tool = NULL;
    assert_ok(oa_tool_new(count_call, &(oa_tool_options){"pay", .data = &self}, &tool, ERR));
    oa_builder *paying = one_node(call_tool, tool);
    chain(paying, "work", NULL);
    OA_AUTO(oa_graph) inner = compiled(paying);
    OA_AUTO(oa_middleware) stopper = oa_middleware_new(stop_before_the_result, &self, NULL);
    const oa_middleware *around[] = {stopper};
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(
        builder, inner,
        (oa_fan_out_options){.instance_middleware = around, .instance_middleware_count = 1});
    chain(builder, "each", NULL);
    oa_builder_set_resume_mode(builder, OA_RESUME_TREE);
    OA_AUTO(oa_graph) graph = stored(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_int_equal(start(graph, "{'items': [1]}", &outcome), OA_ERR_IO);
    assert_ok(answer(graph, NULL, &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[7]");
    assert_int_equal(self.finished, 1);
}

/* A branch's write is merged for the history, and then for the session. Failing the second time
 * stands for a crash while the session is saved. */
static oa_status stop_at_the_session(oa_value **value, const oa_value *update, void *data,
                                     oa_error **err) {
    if (++((desk *)data)->asked == 2)
        return oa_fail(err, OA_ERR_NOMEM, "down");
    oa_value_free(*value);
    *value = oa_value_ref(update);
    return OA_OK;
}

static void an_inline_branch_that_is_on_record_is_not_repeated(void **state) {
    desk self = {0};
    OA_AUTO(oa_tool) tool = NULL;
    assert_ok(oa_tool_new(count_call, &(oa_tool_options){"pay", .data = &self}, &tool, ERR));
    OA_AUTO(oa_store) sessions = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &sessions, ERR));
    oa_builder *builder = oa_builder_new("outer");
    oa_field_options n = {.default_json = "0", .reduce_fn = stop_at_the_session, .data = &self};
    oa_builder_add_field(builder, "n", "int", &n);
    oa_builder_add_branches(builder, "all", NULL);
    oa_builder_add_branch(builder, "all", "pay",
                          &(oa_branch_options){.call = call_tool, .data = tool});
    chain(builder, "all", NULL);
    oa_builder_set_resume_mode(builder, OA_RESUME_TREE);
    oa_builder_set_session_store(builder, sessions, NULL);
    OA_AUTO(oa_graph) graph = stored(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_invoke_options options = {.invocation_id = "run", .session_id = "s"};
    assert_int_equal(invoke_with(graph, "{}", options, &outcome), OA_ERR_NOMEM);
    assert_ok(answer(graph, NULL, &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "n"), "7");
    assert_int_equal(self.finished, 1);
}

static void waits_work_at_any_depth(void **state) {
    desk self = {0};
    OA_AUTO(oa_graph) graph = deep_graph(&self);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_waits(start(graph, NULL, &outcome), &outcome,
                 "['ok@left.0', 'ok@left.1', 'word', 'ok@right.0', 'ok@right.1']");
    assert_json(oa_value_get(oa_value_at(oa_outcome_signals(outcome), 4), "place"),
                "[{'node': 'all', 'index': 2, 'branch': 'right'}, {'node': 'inside'},"
                " {'node': 'each', 'index': 1}]");
    assert_waits(answer(graph, "{'ok@right.1': {'n': 4}, 'word': {'say': 'yes'}}", &outcome),
                 &outcome, "['ok@left.0', 'ok@left.1', 'ok@right.0']");
    assert_waits(answer(graph, "{'ok@right.0': {'n': 3}}", &outcome), &outcome,
                 "['ok@left.0', 'ok@left.1']");
    assert_ok(answer(graph, "{'ok@left.0': {}, 'ok@left.1': {'n': 2}}", &outcome));
    assert_json(oa_outcome_state(outcome),
                "{'items': [1, 2], 'results': [101, 202, 103, 204], 'word': 'yes'}");
    assert_int_equal(self.prepared, 4);
    assert_int_equal(self.finished, 4);
}

static oa_status count_run(const oa_value *summary, void *count, oa_error **err) {
    ++*(int *)count;
    return OA_OK;
}

static int count_expired(oa_graph *graph) {
    int count = 0;
    assert_ok(oa_store_list(oa_graph_checkpointer(graph),
                            &(oa_run_filter){.flags = OA_LIST_EXPIRED}, count_run, &count, ERR));
    return count;
}

static void an_expired_wait_refuses_its_signal_and_goes_on_without(void **state) {
    desk self = {.expires_s = 3600};
    OA_AUTO(oa_graph) patient = stored(fanning_out(&self, (oa_fan_out_options){0}));
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_invoke_options sweep = {.resume = "run", .take_over = OA_ON};
    assert_waits(start(patient, "{'items': [1]}", &outcome), &outcome, "['ok']");
    assert_int_equal(count_expired(patient), 0);
    assert_fails(invoke_with(patient, NULL, sweep, &outcome), OA_ERR_CONFLICT, NULL,
                 "not an interrupted run");

    self.expires_s = 1e-6;
    OA_AUTO(oa_graph) graph = stored(fanning_out(&self, (oa_fan_out_options){0}));
    assert_waits(start(graph, "{'items': [1]}", &outcome), &outcome, "['ok']");
    while (count_expired(graph) == 0)
        continue;
    assert_fails(answer(graph, "{'ok': {'n': 5}}", &outcome), OA_ERR_INVALID,
                 "suspension_record_invalid", "has expired");
    assert_ok(invoke_with(graph, NULL, sweep, &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[99]");
    assert_int_equal(count_expired(graph), 0);
}

typedef struct approver {
    oa_graph *graph;
    const char *name;
    const char *signal_id;
    pthread_t thread;
    oa_status status;
} approver;

static void *approve(void *data) {
    approver *self = data;
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_invoke_options options = {.resume = "run",
                                 .signal = oa_value_new_map(),
                                 .signal_id = self->signal_id,
                                 .answered_by = self->name};
    self->status = oa_graph_invoke(self->graph, NULL, &options, &outcome, NULL);
    return NULL;
}

static void answers_at_once_take_turns_and_each_wait_has_one_winner(void **state) {
    desk self = {0};
    OA_AUTO(oa_graph) graph = stored(fanning_out(&self, (oa_fan_out_options){0}));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_waits(start(graph, "{'items': [1, 2, 3]}", &outcome), &outcome,
                 "['ok@0', 'ok@1', 'ok@2']");
    approver people[] = {{graph, "ann", "ok@0"}, {graph, "bo", "ok@0"}, {graph, "cy", "ok@1"}};
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&people[i].thread, NULL, approve, &people[i]), 0);
    for (size_t i = 0; i < 3; i++)
        pthread_join(people[i].thread, NULL);
    size_t winner = people[0].status == OA_ERR_SUSPENDED ? 0 : 1;
    assert_int_equal(people[winner].status, OA_ERR_SUSPENDED);
    assert_int_equal(people[1 - winner].status, OA_ERR_INVALID);
    assert_int_equal(people[2].status, OA_ERR_SUSPENDED);
    assert_int_equal(self.finished, 2);

    OA_AUTO(oa_value) history = NULL;
    OA_AUTO(oa_value) given = NULL;
    assert_ok(oa_history_load(oa_graph_checkpointer(graph), "run", &history, ERR));
    const oa_value *steps = oa_value_get(history, "steps");
    for (size_t i = 0; i < oa_value_count(steps); i++) {
        const oa_value *signal = oa_value_get(oa_value_at(steps, i), "signal");
        if (oa_value_get(signal, "by"))
            assert_ok(oa_value_put(&given, oa_value_get(signal, "by"),
                                   oa_value_get(signal, "signal_id"), ERR));
    }
    assert_json_unordered(given, winner ? "{'bo': 'ok@0', 'cy': 'ok@1'}"
                                        : "{'ann': 'ok@0', 'cy': 'ok@1'}");
    assert_int_equal(oa_value_count(oa_value_get(history, "signals")), 1);
}

static void an_input_that_every_instance_shares_is_stored_once(void **state) {
    static const char notes[] =
        "A text that is long enough to be worth a reference, and not a copy.";
    desk self = {0};
    OA_AUTO(oa_value) inputs = json("{'notes': 'notes'}");
    oa_builder *builder = fanning_out(&self, (oa_fan_out_options){.inputs = inputs});
    add_field(builder, "notes", "string", "\"\"", NULL);
    OA_AUTO(oa_graph) graph = stored(builder);
    char input[128];
    (void)snprintf(input, sizeof input, "{'items': [1, 2], 'notes': '%s'}", notes);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_waits(start(graph, input, &outcome), &outcome, "['ok@0', 'ok@1']");
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) text = NULL;
    assert_ok(oa_store_load_run(oa_graph_checkpointer(graph), "run", &record, ERR));
    assert_ok(oa_value_to_json(record, 0, &text, ERR));
    const char *first = strstr(oa_value_string(text), notes);
    assert_non_null(first);
    assert_null(strstr(first + 1, notes));
}

static oa_status count_and_increment(oa_step *step, oa_error **err) {
    ++*(atomic_int *)oa_step_data(step);
    return increment(step, err);
}

/* The first item finishes at once, and the second suspends the first time that it runs. */
static oa_status pause_once(oa_step *step, oa_error **err) {
    atomic_int *calls = oa_step_data(step);
    oa_suspend_options options = {.mark_node_completed = OA_OFF};
    return ++*calls == 2 ? oa_step_suspend(step, "again", &options, err) : increment(step, err);
}

static void without_a_tree_a_suspension_keeps_the_finished_instances(void **state) {
    atomic_int calls = 0;
    OA_AUTO(oa_graph) inner = one_node_graph(pause_once, &calls);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 1});
    chain(builder, "each", NULL);
    OA_AUTO(oa_graph) graph = stored(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_waits(start(graph, "{'items': [1, 2]}", &outcome), &outcome, "['again']");
    assert_ok(answer(graph, "{'again': {}}", &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[1, 1]");
    assert_int_equal(calls, 3);
}

static oa_status pause_after_sibling(oa_step *step, oa_error **err) {
    atomic_int *calls = oa_step_data(step);
    if (calls[1]++ > 0)
        return OA_OK;
    while (calls[0] == 0)
        sched_yield();
    return oa_step_suspend(step, "again", &(oa_suspend_options){.mark_node_completed = OA_OFF},
                           err);
}

static void without_a_tree_a_suspension_keeps_the_finished_branches(void **state) {
    atomic_int calls[2] = {0};
    oa_builder *builder = oa_builder_new("outer");
    add_field(builder, "n", "int", "0", NULL);
    oa_builder_add_branches(builder, "all", NULL);
    oa_builder_add_branch(builder, "all", "quick",
                          &(oa_branch_options){.call = count_and_increment, .data = calls});
    oa_builder_add_branch(builder, "all", "slow",
                          &(oa_branch_options){.call = pause_after_sibling, .data = calls});
    chain(builder, "all", NULL);
    OA_AUTO(oa_graph) graph = stored(builder);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_waits(start(graph, NULL, &outcome), &outcome, "['again']");
    assert_ok(answer(graph, "{'again': {}}", &outcome));
    assert_json(oa_outcome_state(outcome), "{'n': 1}");
    assert_int_equal(calls[0], 1);
}

int main(void) {
    return RUN_TESTS(TEST(siblings_go_on_and_waits_are_answered_in_any_order),
                     TEST(a_failed_run_goes_on_where_each_instance_was),
                     TEST(a_last_step_that_is_on_record_is_not_repeated),
                     TEST(an_inline_branch_that_is_on_record_is_not_repeated),
                     TEST(waits_work_at_any_depth),
                     TEST(an_expired_wait_refuses_its_signal_and_goes_on_without),
                     TEST(answers_at_once_take_turns_and_each_wait_has_one_winner),
                     TEST(an_input_that_every_instance_shares_is_stored_once),
                     TEST(without_a_tree_a_suspension_keeps_the_finished_instances),
                     TEST(without_a_tree_a_suspension_keeps_the_finished_branches));
}
