/* The harness through its own API: paths, pauses, listeners and the sorting of failures. */
#include "support/graphs.h"
#include "support/stores.h"

#define ASSISTANT(text) "[{'role': 'assistant', 'content': '" text "'}]"

/* Answers with the session's id. It first pauses for "wait", and fails for a category's name. */
static oa_status answer(oa_step *step, oa_error **err) {
    const oa_value *messages = oa_step_get(step, "messages");
    const oa_value *last = oa_value_at(messages, oa_value_count(messages) - 1);
    const char *said = oa_value_string(oa_value_get(last, "content"));
    if (strcmp(said, "wait") == 0 && !oa_step_signal(step))
        return oa_step_suspend(step, "go", &(oa_suspend_options){.mark_node_completed = OA_OFF},
                               err);
    if (strchr(said, '_'))
        return oa_fail_with(err, OA_ERR_FAILED,
                            &(oa_error_options){.category = said, .message = "private"}, "no");
    oa_value *reply =
        oa_value_pack("[{s:s, s:s}]", "role", "assistant", "content", oa_step_session_id(step));
    return oa_step_write_take(step, "messages", &reply, err);
}

static oa_graph *chat_graph(void) {
    OA_AUTO(oa_store) store = open_store(OA_STORE_MEMORY, NULL);
    oa_builder *builder = one_node(answer, NULL);
    add_field(builder, "messages", "list", "[]", oa_reducer_append());
    chain(builder, "work", NULL);
    oa_builder_set_checkpointer(builder, store);
    oa_builder_set_session_store(builder, store, NULL);
    return compiled(builder);
}

static oa_harness *new_harness(oa_harness_options options) {
    OA_AUTO(oa_graph) graph = chat_graph();
    oa_harness *harness = NULL;
    assert_ok(oa_harness_new(graph, &options, &harness, ERR));
    return harness;
}

/* Each of these frees an earlier turn. `run_id` may be NULL. */

static oa_status say(oa_harness *harness, const char *session_id, const char *text,
                     const char *run_id, oa_turn **turn) {
    oa_turn_free(OA_MOVE(*turn));
    OA_AUTO(oa_value) message = oa_value_pack("{s:s, s:s}", "role", "user", "content", text);
    if (!message)
        return oa_fail(ERR, OA_ERR_NOMEM, "out of memory");
    return oa_harness_send(harness, session_id, message,
                           &(oa_invoke_options){.invocation_id = run_id}, turn, ERR);
}

static oa_status signal_go(oa_harness *harness, const char *session_id, oa_turn **turn) {
    oa_turn_free(OA_MOVE(*turn));
    OA_AUTO(oa_value) signal = json("{}");
    oa_invoke_options options = {.session_id = session_id, .signal = signal, .signal_id = "go"};
    return oa_harness_dispatch(harness, OA_PATH_UNKNOWN, NULL, &options, turn, ERR);
}

static void count_turn(const oa_turn *turn, void *count) {
    *(int *)count += oa_turn_ending(turn) == OA_COMPLETED;
}

static void a_signal_finds_its_one_run_and_tells_that_sessions_listeners(void **state) {
    OA_AUTO(oa_harness) harness = new_harness((oa_harness_options){0});
    OA_AUTO(oa_turn) turn = NULL;
    OA_AUTO(oa_subscription) of_ada = NULL;
    OA_AUTO(oa_subscription) of_bob = NULL;
    int heard[2] = {0};
    assert_ok(oa_harness_subscribe(harness, "ada", count_turn, &heard[0], NULL, &of_ada, ERR));
    assert_ok(oa_harness_subscribe(harness, "bob", count_turn, &heard[1], NULL, &of_bob, ERR));
    assert_fails(say(harness, "ada", "wait", NULL, &turn), OA_ERR_SUSPENDED, NULL, NULL);
    assert_fails(say(harness, "bob", "wait", NULL, &turn), OA_ERR_SUSPENDED, NULL, NULL);

    const char *unmatched = "harness_signal_correlation_failed";
    assert_fails(signal_go(harness, NULL, &turn), OA_ERR_CONFLICT, unmatched, "several runs");
    assert_ok(signal_go(harness, "ada", &turn));
    assert_int_equal(oa_turn_path(turn), OA_PATH_RESUME);
    assert_json(oa_turn_replies(turn), ASSISTANT("ada"));
    oa_subscription_free(OA_MOVE(of_bob));
    assert_ok(signal_go(harness, NULL, &turn));
    assert_string_equal(oa_turn_session_id(turn), "bob");
    assert_fails(signal_go(harness, NULL, &turn), OA_ERR_NOT_FOUND, unmatched, "no run waits");
    assert_ok(say(harness, "ada", "hi", NULL, &turn));
    assert_int_equal(heard[0], 1);
    assert_int_equal(heard[1], 0);
    oa_harness_free(OA_MOVE(harness)); /* before the subscription that is left */
}

static void a_listener_hears_no_other_tenant(void **state) {
    OA_AUTO(oa_harness) harness = new_harness((oa_harness_options){0});
    OA_AUTO(oa_value) acme = json("{'tenant': 'acme', 'user': 'ada'}");
    OA_AUTO(oa_value) globex = json("{'tenant': 'globex'}");
    OA_AUTO(oa_value) wait = json("{'role': 'user', 'content': 'wait'}");
    const oa_value *owners[] = {acme, globex, NULL};
    oa_subscription *subscriptions[3];
    int heard[3] = {0};
    for (size_t i = 0; i < 3; i++)
        assert_ok(oa_harness_subscribe_as(harness, "s", owners[i], count_turn, &heard[i], NULL,
                                          &subscriptions[i], ERR));
    OA_AUTO(oa_turn) turn = NULL;
    assert_int_equal(
        oa_harness_send(harness, "s", wait, &(oa_invoke_options){.metadata = acme}, &turn, ERR),
        OA_ERR_SUSPENDED);
    assert_ok(signal_go(harness, "s", &turn));
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(heard[i], i == 0);
        oa_subscription_free(subscriptions[i]);
    }
}

static void cancelling_frees_a_paused_session_and_keeps_the_wait(void **state) {
    OA_AUTO(oa_harness) harness = new_harness((oa_harness_options){0});
    OA_AUTO(oa_turn) turn = NULL;
    OA_AUTO(oa_turn) resumed = NULL;
    assert_fails(say(harness, "ada", "wait", "paused", &turn), OA_ERR_SUSPENDED, NULL, NULL);
    assert_fails(say(harness, "ada", "hi", NULL, &turn), OA_ERR_CONFLICT, "session_paused",
                 "\"paused\"");
    assert_null(oa_turn_outcome(turn));
    assert_ok(oa_harness_cancel(harness, "paused", ERR));
    assert_ok(oa_harness_cancel(harness, "paused", ERR));
    assert_ok(say(harness, "ada", "hi", "done", &turn));
    assert_fails(oa_harness_cancel(harness, "done", ERR), OA_ERR_CONFLICT, NULL, "completed");
    assert_fails(oa_harness_cancel(harness, "other", ERR), OA_ERR_NOT_FOUND, NULL, "no run");
    assert_fails(oa_harness_dispatch(harness, OA_PATH_RESUME, NULL,
                                     &(oa_invoke_options){.resume = "paused"}, &resumed, ERR),
                 OA_ERR_SUSPENDED, NULL, "\"go\"");
}

static oa_status refuse_to_subscribe(const oa_outcome *paused, void *data, oa_error **err) {
    return oa_fail(err, OA_ERR_IO, "the broker is down");
}

static void a_pause_that_nobody_will_answer_fails_the_run(void **state) {
    OA_AUTO(oa_harness) harness =
        new_harness((oa_harness_options){.on_suspended = refuse_to_subscribe});
    OA_AUTO(oa_turn) turn = NULL;
    assert_int_not_equal(say(harness, "ada", "wait", "run", &turn), OA_OK);
    assert_error(oa_turn_error(turn), oa_error_status(*ERR), "harness_signal_subscription_failed",
                 "the broker is down");
    assert_int_equal(oa_outcome_ending(oa_turn_outcome(turn)), OA_FAILED);
    assert_fails(oa_harness_cancel(harness, "run", ERR), OA_ERR_CONFLICT, NULL, "already failed");
    assert_ok(say(harness, "ada", "hi", NULL, &turn));
}

static void a_failure_is_sorted_and_its_own_text_withheld_unless_asked_for(void **state) {
    static const char *const cases[][2] = {{"provider_rate_limit", "retryable_transient"},
                                           {"session_load_failed", "session_terminating"},
                                           {"provider_invalid_request", "user_correctable"}};
    OA_AUTO(oa_harness) discreet = new_harness((oa_harness_options){0});
    OA_AUTO(oa_harness) frank = new_harness((oa_harness_options){.reveal_error_message = OA_ON});
    OA_AUTO(oa_turn) turn = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_not_equal(say(discreet, "ada", cases[i][0], NULL, &turn), OA_OK);
        assert_string_equal(oa_bucket_name(oa_turn_bucket(turn)), cases[i][1]);
        assert_json(oa_turn_replies(turn), "[]");
        assert_lacks(oa_value_string(oa_value_get(oa_turn_error_reply(turn), "content")),
                     "private");
    }
    assert_int_not_equal(say(frank, "ada", "provider_invalid_request", NULL, &turn), OA_OK);
    assert_contains(oa_value_string(oa_value_get(oa_turn_error_reply(turn), "content")), "private");
}

static void a_transmission_that_fits_no_path_is_refused(void **state) {
    static const struct {
        oa_switch stateless;
        oa_path intent;
        oa_invoke_options options;
        const char *why;
    } cases[] = {{OA_OFF, OA_PATH_STATELESS, {0}, "only a stateless harness"},
                 {OA_OFF, OA_PATH_NEW_SESSION, {.resume = "run"}, "both start a run and continue"},
                 {OA_ON, OA_PATH_NEW_SESSION, {0}, "has no sessions"},
                 {OA_ON, OA_PATH_UNKNOWN, {.session_id = "ada"}, "takes no session id"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        OA_AUTO(oa_harness) harness =
            new_harness((oa_harness_options){.stateless = cases[i].stateless});
        OA_AUTO(oa_turn) turn = NULL;
        assert_fails(
            oa_harness_dispatch(harness, cases[i].intent, NULL, &cases[i].options, &turn, ERR),
            OA_ERR_INVALID, "harness_path_classification_ambiguous", cases[i].why);
        assert_int_equal(oa_turn_path(turn), OA_PATH_UNKNOWN);
    }
}

static oa_status pause_and_go_on(void *data, oa_error **err) {
    pause_allocation_faults();
    OA_AUTO(oa_graph) graph = chat_graph();
    resume_allocation_faults();
    OA_AUTO(oa_harness) harness = NULL;
    OA_AUTO(oa_subscription) subscription = NULL;
    OA_AUTO(oa_turn) turn = NULL;
    int heard = 0;
    OA_TRY(oa_harness_new(graph, NULL, &harness, err));
    OA_TRY(oa_harness_subscribe(harness, "ada", count_turn, &heard, NULL, &subscription, err));
    oa_status status = say(harness, "ada", "wait", NULL, &turn);
    assert_int_not_equal(status, OA_OK);
    if (status == OA_ERR_SUSPENDED)
        status = signal_go(harness, NULL, &turn);
    if (status) {
        *err = OA_MOVE(*ERR);
        return status;
    }
    assert_json(oa_turn_replies(turn), ASSISTANT("ada"));
    assert_int_equal(heard, 1);
    return OA_OK;
}

static void running_out_of_memory_is_a_clean_error(void **state) {
    sweep_allocations(pause_and_go_on, NULL);
}

int main(void) {
    return RUN_TESTS(TEST(a_signal_finds_its_one_run_and_tells_that_sessions_listeners),
                     TEST(a_listener_hears_no_other_tenant),
                     TEST(cancelling_frees_a_paused_session_and_keeps_the_wait),
                     TEST(a_pause_that_nobody_will_answer_fails_the_run),
                     TEST(a_failure_is_sorted_and_its_own_text_withheld_unless_asked_for),
                     TEST(a_transmission_that_fits_no_path_is_refused),
                     TEST(running_out_of_memory_is_a_clean_error));
}
