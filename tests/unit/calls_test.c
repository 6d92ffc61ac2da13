/* The record of calls on each store, the cache, and recording and replaying a graph built in C. */
#include "support/graphs.h"
#include "support/stores.h"

#include <openarmature/sys/llm_provider.h>
#include <openarmature/sys/retrieval_provider.h>
#include <openarmature/sys/store.h>

#include <stdatomic.h>
#include <stdio.h>

/* A model that answers with how often it has been asked, and a tool that does the same. */
typedef struct world {
    oa_store *store;
    oa_llm *llm;
    oa_embedder *embedder;
    oa_tool *tool;
    atomic_int asked, ran;
    int failures; /* how many of the model's first requests fail */
    const char *finish_reason;
    const char *question;
    int node_failures;
    oa_value *history;
} world;

static oa_status complete(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    (void)attempt;
    world *self = data;
    int number = ++self->asked;
    oa_error_options busy = {.category = "provider_unavailable", .message = "try later"};
    if (number <= self->failures)
        return oa_fail_with(err, OA_ERR_FAILED, &busy, "HTTP 503");
    char text[16];
    (void)snprintf(text, sizeof text, "%d", number);
    *out = oa_value_pack("{s:{s:s, s:s}, s:s, s:{s:i, s:i}}", "message", "role", "assistant",
                         "content", text, "finish_reason",
                         self->finish_reason ? self->finish_reason : "stop", "usage",
                         "prompt_tokens", 10, "completion_tokens", 5);
    return *out ? OA_OK : OA_ERR_NOMEM;
}

static oa_status embed(const oa_value *request, const oa_cancel *cancel, void *data, oa_value **out,
                       oa_error **err) {
    (void)request, (void)cancel, (void)err;
    *out = oa_value_pack("{s:[[f]]}", "vectors", (double)++((world *)data)->asked);
    return *out ? OA_OK : OA_ERR_NOMEM;
}

static oa_status count_runs(const oa_tool_request *request, oa_value **out, oa_error **err) {
    (void)err;
    *out = oa_value_new_int(++((world *)request->data)->ran);
    return *out ? OA_OK : OA_ERR_NOMEM;
}

static void world_clear(world *self) {
    oa_llm_free(self->llm);
    oa_embedder_free(self->embedder);
    oa_tool_free(self->tool);
    oa_store_free(self->store);
    oa_value_free(self->history);
}

static void world_open(world *self, oa_store *store) {
    self->store = store;
    assert_ok(oa_llm_new(&(oa_llm_provider){"mine", "m", complete, .data = self}, &self->llm, ERR));
    oa_retrieval_provider provider = {
        .system = "mine", .model = "e", .answer = embed, .data = self};
    assert_ok(oa_embedder_new(&provider, &self->embedder, ERR));
    assert_ok(oa_tool_new(count_runs, &(oa_tool_options){"count", .data = self}, &self->tool, ERR));
}
#define WORLD(name, store)                                  \
    __attribute__((cleanup(world_clear))) world name = {0}; \
    world_open(&name, store)

static uint64_t no_wait(const oa_step *step) {
    (void)step;
    return 0;
}

static oa_status ask_with(oa_step *step, const oa_value *messages, oa_value **out, oa_error **err) {
    oa_retry_options retry = {.max_attempts = 2, .backoff_ms = no_wait};
    return oa_llm_complete(((world *)oa_step_data(step))->llm,
                           &(oa_llm_request){.messages = messages, .retry = &retry}, out, err);
}

/* Sets `n` to the model's answer. */
static oa_status ask(oa_step *step, oa_error **err) {
    world *self = oa_step_data(step);
    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content",
                                               self->question ? self->question : "Hi");
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(messages ? ask_with(step, messages, &response, err) : OA_ERR_NOMEM);
    if (self->node_failures > 0 && self->node_failures--)
        return oa_fail_with(err, OA_ERR_FAILED, &(oa_error_options){.transient = OA_ON}, "no good");
    const oa_value *text = oa_value_get(response, "text");
    oa_value *n = NULL;
    OA_TRY(oa_value_parse_json(oa_value_string(text), oa_value_count(text), &n, err));
    return oa_step_write_take(step, "n", &n, err);
}

static oa_status use_all(oa_step *step, oa_error **err) {
    world *self = oa_step_data(step);
    OA_AUTO(oa_value) texts = json("['a']");
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) vectors = NULL;
    OA_TRY(oa_tool_run(self->tool, NULL, NULL, &result, err));
    OA_TRY(oa_embedder_embed(self->embedder, &(oa_embed_request){texts}, &vectors, err));
    return ask(step, err);
}

static oa_graph *finish(world *self, oa_builder *builder, oa_call_options options) {
    oa_builder_set_checkpointer(builder, self->store);
    oa_builder_set_call_options(builder, &options);
    return compiled(builder);
}

static oa_graph *alone(world *self, oa_step_fn work, oa_call_options options) {
    oa_builder *builder = one_node(work, self);
    chain(builder, "work", NULL);
    return finish(self, builder, options);
}

static oa_graph *fanned_out(world *self, oa_step_fn work, oa_call_options options) {
    OA_AUTO(oa_graph) inner = one_node_graph(work, self);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){0});
    chain(builder, "each", NULL);
    return finish(self, builder, options);
}

static oa_status collect(const oa_value *call, void *calls, oa_error **err) {
    return oa_value_append(calls, call, err);
}

static oa_value *calls_of(oa_store *store, const oa_outcome *outcome) {
    oa_value *calls = oa_value_new_list();
    assert_ok(oa_store_list_calls(store, oa_outcome_run_id(outcome), collect, &calls, ERR));
    return calls;
}

static int64_t answer_of(oa_graph *graph, const char *metadata_json) {
    OA_AUTO(oa_value) metadata = json(metadata_json);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.metadata = metadata}, &outcome));
    return oa_value_int(oa_value_get(oa_outcome_state(outcome), "n"));
}

/* The record. */

static void a_call_is_kept_with_its_step_and_attempts(void **state) {
    (void)state;
    WORLD(self, new_store());
    self.failures = 2; /* the embedding is the first request */
    OA_AUTO(oa_graph) graph = fanned_out(&self, use_all, (oa_call_options){0});
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, "{'items': [7]}", &outcome));
    OA_AUTO(oa_value) calls = calls_of(self.store, outcome);
    assert_int_equal(oa_value_count(calls), 3);
    assert_json(oa_value_get(oa_value_at(calls, 0), "reply"), "1");
    assert_json(oa_value_get(oa_value_at(calls, 1), "request"), "{'input': ['a']}");

    OA_AUTO(oa_value) call = oa_value_ref(oa_value_at(calls, 2));
    assert_string_equal(oa_value_string(oa_value_get(call, "invocation_id")),
                        oa_outcome_invocation_id(outcome));
    assert_true(oa_value_float(oa_value_get(call, "started_at")) > 1e9);
    for (const char *const *key = (const char *const[]){"invocation_id", "started_at", "ms", NULL};
         *key; key++)
        assert_ok(oa_value_remove(&call, *key, ERR));
    assert_json_unordered(
        call,
        "{'kind': 'llm', 'name': 'm', 'step': 1, 'node': 'work', 'namespace': ['each'],"
        " 'instances': [0], 'request': {'messages': [{'role': 'user', 'content': 'Hi'}]},"
        " 'reply': {'message': {'role': 'assistant', 'content': '3'}, 'finish_reason': 'stop',"
        "  'usage': {'prompt_tokens': 10, 'completion_tokens': 5, 'total_tokens': null}},"
        " 'input_tokens': 10, 'output_tokens': 5,"
        " 'attempts': [{'name': 'm', 'error': {'status': 'failed', 'summary': 'HTTP 503',"
        "  'category': 'provider_unavailable', 'message': 'try later', 'transient': true}}]}");
}

static void a_failed_call_is_kept_and_so_are_earlier_invocations(void **state) {
    (void)state;
    WORLD(self, new_store());
    self.failures = 2;
    OA_AUTO(oa_graph) graph = alone(&self, ask, (oa_call_options){0});
    OA_AUTO(oa_outcome) failed = NULL;
    OA_AUTO(oa_outcome) resumed = NULL;
    assert_int_equal(invoke(graph, NULL, &failed), OA_ERR_FAILED);
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.resume = oa_outcome_run_id(failed)},
                          &resumed));
    OA_AUTO(oa_value) calls = calls_of(self.store, resumed);
    assert_int_equal(oa_value_count(calls), 2);
    assert_json(oa_value_get(oa_value_get(oa_value_at(calls, 0), "error"), "message"),
                "'try later'");
    assert_int_equal(oa_value_count(oa_value_get(oa_value_at(calls, 0), "attempts")), 1);
    assert_null(oa_value_get(oa_value_at(calls, 1), "error"));
}

/* Asks with a history that grows, slides and repeats itself, and notes each request. */
static oa_status converse(oa_step *step, oa_error **err) {
    world *self = oa_step_data(step);
    OA_AUTO(oa_value) log = oa_value_ref(oa_step_get(step, "log"));
    OA_TRY(
        oa_value_append_take(&log,
                             OA_TEMP(json(random_below(2) ? "{'role': 'user', 'content': 'again'}"
                                                          : "{'role': 'user', 'content': 'more'}")),
                             err));
    OA_AUTO(oa_value) window = oa_value_ref(log);
    OA_TRY(oa_value_slice(&window, random_below(oa_value_count(log)), SIZE_MAX, err));
    OA_AUTO(oa_value) messages = json("[{'role': 'system', 'content': 'Be brief'}]");
    OA_TRY(oa_value_extend(&messages, window, err));
    OA_TRY(oa_value_append(&self->history, messages, err));
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(ask_with(step, messages, &response, err));
    OA_TRY(oa_value_append(&log, oa_value_get(response, "message"), err));
    OA_TRY(oa_value_slice(&log, random_below(8) ? 0 : oa_value_count(log) / 2, SIZE_MAX, err));
    OA_TRY(oa_step_write(step, "log", log, err));
    return increment(step, err);
}

static void requests_that_share_parts_come_back_whole(void **state) {
    (void)state;
    WORLD(self, new_store());
    int64_t turns = 80;
    oa_builder *builder = oa_builder_new("talk");
    add_field(builder, "n", "int", "0", NULL);
    add_field(builder, "log", "list", "[]", NULL);
    oa_builder_add_node(builder, "work", converse, &self);
    loop_until(builder, &turns);
    OA_AUTO(oa_graph) graph = finish(&self, builder, (oa_call_options){0});
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    OA_AUTO(oa_value) calls = calls_of(self.store, outcome);
    assert_int_equal(oa_value_count(calls), turns);
    for (size_t i = 0; i < oa_value_count(calls); i++)
        assert_identical(oa_value_get(oa_value_get(oa_value_at(calls, i), "request"), "messages"),
                         oa_value_at(self.history, i));
}

static void saves_that_are_held_back_lose_no_call(void **state) {
    (void)state;
    WORLD(self, open_store(new_store_location(), &(oa_store_options){.fan_out_flush_every = 50}));
    OA_AUTO(oa_graph) graph = fanned_out(&self, use_all, (oa_call_options){0});
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, "{'items': [1, 2, 3, 4, 5, 6, 7, 8]}", &outcome));
    OA_AUTO(oa_value) calls = calls_of(self.store, outcome);
    assert_int_equal(oa_value_count(calls), 24);
}

static oa_status ask_and_list(oa_step *step, oa_error **err) {
    world *self = oa_step_data(step);
    OA_TRY(oa_store_list(self->store, NULL, collect, &self->history, err));
    OA_AUTO(oa_value) messages = json("[{'role': 'user', 'content': 'Hi'}]");
    OA_AUTO(oa_value) response = NULL;
    if (oa_value_int(oa_step_get(step, "n")) % 2 == 0)
        OA_TRY(ask_with(step, messages, &response, err));
    return increment(step, err);
}

static void a_listing_has_the_usage_of_a_run_that_is_under_way(void **state) {
    (void)state;
    WORLD(self, new_store());
    int64_t steps = 4;
    oa_builder *builder = one_node(ask_and_list, &self);
    loop_until(builder, &steps);
    OA_AUTO(oa_graph) graph = finish(&self, builder, (oa_call_options){0});
    answer_of(graph, "{}");
    assert_ok(oa_store_list(self.store, NULL, collect, &self.history, ERR));
    const char *expected[] = {"null", "10", "10", "20", "20"};
    for (size_t i = 0; i < 5; i++)
        assert_json(
            oa_value_get(oa_value_get(oa_value_at(self.history, i), "usage"), "input_tokens"),
            expected[i]);
}

static void record_off_keeps_none_and_refuses_the_cache(void **state) {
    (void)state;
    WORLD(self, new_store());
    OA_AUTO(oa_graph) graph = alone(&self, ask, (oa_call_options){OA_OFF});
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    OA_AUTO(oa_value) calls = calls_of(self.store, outcome);
    assert_json(calls, "[]");
    OA_AUTO(oa_graph) both = alone(&self, ask, (oa_call_options){OA_OFF, OA_ON});
    assert_fails(invoke(both, NULL, &outcome), OA_ERR_INVALID, NULL, "a view of the record");
}

/* The cache. */

#define CACHED ((oa_call_options){.cache = OA_ON})

static void the_cache_serves_models_and_never_tools(void **state) {
    (void)state;
    WORLD(self, new_store());
    OA_AUTO(oa_graph) plain = alone(&self, use_all, (oa_call_options){0});
    OA_AUTO(oa_graph) cached = alone(&self, use_all, CACHED);
    assert_int_equal(answer_of(plain, "{}"), 2);
    assert_int_equal(answer_of(plain, "{}"), 4);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(cached, NULL, &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "n"), "4");
    assert_json(oa_outcome_usage(outcome),
                "{'input_tokens': null, 'output_tokens': null, 'cost': 0.0}");
    assert_int_equal(self.asked, 4);
    assert_int_equal(self.ran, 3);
    OA_AUTO(oa_value) calls = calls_of(self.store, outcome);
    assert_null(oa_value_get(oa_value_at(calls, 0), "source"));
    assert_json(oa_value_get(oa_value_at(calls, 2), "source"), "'cache'");
}

static void tenants_share_nothing_and_entries_go_with_their_runs(void **state) {
    (void)state;
    WORLD(self, new_store());
    OA_AUTO(oa_graph) graph = alone(&self, ask, CACHED);
    assert_int_equal(answer_of(graph, "{'tenant': 'a'}"), 1);
    assert_int_equal(answer_of(graph, "{'tenant': 'b'}"), 2);
    assert_int_equal(answer_of(graph, "{}"), 3);
    assert_int_equal(answer_of(graph, "{'tenant': 'a', 'request': 9}"), 1);

    OA_AUTO(oa_value) tenant = json("{'tenant': 'a'}");
    assert_ok(oa_store_prune(self.store, &(oa_run_filter){.metadata = tenant}, NULL, ERR));
    uint64_t removed = 9;
    assert_ok(oa_store_prune_cache(self.store, 1e9, &removed, ERR));
    assert_int_equal(removed, 0);
    assert_int_equal(answer_of(graph, "{'tenant': 'b'}"), 2);
    assert_ok(oa_store_prune_cache(self.store, 1e12, &removed, ERR));
    assert_int_equal(removed, 2);
    assert_int_equal(answer_of(graph, "{'tenant': 'b'}"), 4);
}

static void equal_calls_in_flight_are_sent_once(void **state) {
    (void)state;
    WORLD(self, new_store());
    OA_AUTO(oa_graph) graph = fanned_out(&self, ask, CACHED);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, "{'items': [1, 2, 3, 4, 5, 6]}", &outcome));
    assert_json(oa_value_get(oa_outcome_state(outcome), "results"), "[1, 1, 1, 1, 1, 1]");
}

static void a_cut_reply_or_one_that_failed_its_node_is_asked_again(void **state) {
    (void)state;
    WORLD(self, new_store());
    oa_builder *builder = one_node(ask, &self);
    chain(builder, "work", NULL);
    wrap(builder, "work", prompt_retry(2));
    OA_AUTO(oa_graph) graph = finish(&self, builder, CACHED);
    self.finish_reason = "length";
    assert_int_equal(answer_of(graph, "{}"), 1);
    self.finish_reason = NULL;
    self.node_failures = 1;
    assert_int_equal(answer_of(graph, "{}"), 3);
    assert_int_equal(answer_of(graph, "{}"), 3);
}

/* Recordings. */

static oa_status run_recorded(world *self, oa_recording_mode mode, oa_outcome **outcome,
                              oa_error **err) {
    OA_AUTO(oa_recording) file = NULL;
    OA_TRY(oa_recording_open(temp_path("calls.jsonl"), mode, &file, err));
    pause_allocation_faults();
    OA_AUTO(oa_graph) graph = fanned_out(self, use_all, (oa_call_options){.recording = file});
    resume_allocation_faults();
    OA_AUTO(oa_value) input = json(self->store ? "{'items': [1]}" : "{'items': [1, 2, 3, 4, 5]}");
    OA_TRY(oa_graph_invoke(graph, input, NULL, outcome, err));
    return oa_recording_save(file, err);
}

static void a_replay_gives_each_instance_its_own_reply_and_calls_nothing(void **state) {
    (void)state;
    WORLD(self, NULL);
    OA_AUTO(oa_outcome) first = NULL;
    assert_ok(run_recorded(&self, OA_RECORDING_RECORD, &first, ERR));
    for (int i = 0; i < 10; i++) {
        OA_AUTO(oa_outcome) again = NULL;
        assert_ok(run_recorded(&self, OA_RECORDING_REPLAY, &again, ERR));
        assert_identical(oa_outcome_state(again), oa_outcome_state(first));
    }
    self.question = "Hi!";
    OA_AUTO(oa_outcome) missed = NULL;
    assert_fails(run_recorded(&self, OA_RECORDING_REPLAY, &missed, ERR), OA_ERR_NOT_FOUND,
                 "replay_miss", "the nearest differs in request.messages[0].content");
    assert_contains(oa_value_string(oa_error_message(*ERR)),
                    "recorded: \"Hi\"\n  now:      \"Hi!\"");
    assert_int_equal(self.asked + self.ran, 15);
}

static oa_status record_replay_and_cache(void *data, oa_error **err) {
    (void)data;
    pause_allocation_faults();
    WORLD(self, open_store(OA_STORE_MEMORY, NULL));
    OA_AUTO(oa_graph) cached = alone(&self, ask, CACHED);
    resume_allocation_faults();
    OA_AUTO(oa_outcome) first = NULL;
    OA_AUTO(oa_outcome) again = NULL;
    OA_AUTO(oa_outcome) hit = NULL;
    OA_AUTO(oa_value) calls = NULL;
    OA_TRY(run_recorded(&self, OA_RECORDING_RECORD, &first, err));
    OA_TRY(run_recorded(&self, OA_RECORDING_REPLAY, &again, err));
    OA_TRY(oa_graph_invoke(cached, NULL, NULL, &hit, err));
    OA_TRY(oa_store_list_calls(self.store, oa_outcome_run_id(first), collect, &calls, err));
    assert_int_equal(oa_value_count(calls), 3);
    assert_json(oa_value_get(oa_outcome_state(again), "results"), "[2]");
    assert_json(oa_value_get(oa_outcome_state(hit), "n"), "2");
    return OA_OK;
}

static void running_out_of_memory_loses_no_call_unnoticed(void **state) {
    (void)state;
    sweep_allocations(record_replay_and_cache, NULL);
}

/* A backend as 1.0.0 had them. */

static oa_status save_own(void *saves, const oa_value *record, oa_save_reason reason,
                          oa_error **err) {
    (void)reason;
    return oa_value_append(saves, record, err);
}

static oa_status load_own(void *saves, const char *id, oa_value **out, oa_error **err) {
    (void)id, (void)err;
    *out = oa_value_ref(oa_value_at(*(oa_value **)saves, 0));
    return OA_OK;
}

static void a_users_backend_is_saved_as_before(void **state) {
    (void)state;
    OA_AUTO(oa_value) saves = NULL;
    oa_store_backend backend = {&saves, .save = save_own, .load = load_own, .load_run = load_own};
    WORLD(self, NULL);
    assert_ok(oa_store_new(&backend, NULL, &self.store, ERR));
    OA_AUTO(oa_graph) graph = alone(&self, use_all, (oa_call_options){0});
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(invoke(graph, NULL, &outcome));
    assert_int_equal(oa_value_count(saves), 3);
    OA_AUTO(oa_value) calls = calls_of(self.store, outcome);
    assert_json(calls, "[]");
}

int main(void) {
    return RUN_TESTS(TEST(a_replay_gives_each_instance_its_own_reply_and_calls_nothing),
                     TEST(running_out_of_memory_loses_no_call_unnoticed),
                     TEST(a_users_backend_is_saved_as_before)) +
           RUN_STORE_TESTS(MEMORY_STORE, POSTGRES_STORE,
                           TEST(a_call_is_kept_with_its_step_and_attempts),
                           TEST(a_failed_call_is_kept_and_so_are_earlier_invocations),
                           TEST(requests_that_share_parts_come_back_whole),
                           TEST(saves_that_are_held_back_lose_no_call),
                           TEST(a_listing_has_the_usage_of_a_run_that_is_under_way),
                           TEST(record_off_keeps_none_and_refuses_the_cache),
                           TEST(the_cache_serves_models_and_never_tools),
                           TEST(tenants_share_nothing_and_entries_go_with_their_runs),
                           TEST(equal_calls_in_flight_are_sent_once),
                           TEST(a_cut_reply_or_one_that_failed_its_node_is_asked_again));
}
