/* The turns and signals of the harness-chat fixtures. */
#include "turns.h"

static oa_harness *harness;
static const fx *arrival;

/* The turn lasts only for the call, so it is judged here. */
static void hear(const oa_turn *turn, void *name) {
    const fx *expected = fx_get(arrival, "expected_listener_callback");
    record("heard", oa_turn_replies(turn));
    expect(fx_get(expected, "listener"), string(name));
    show_turn(turn);
    FX_EACH (entry, expected)
        if (!same(fx_key(entry), "listener"))
            check_assertion(entry);
}

static void free_subscription(void *subscription) {
    oa_subscription_free(subscription);
}

static void send_message(const fx *spec, const char *session_id, const oa_value *message) {
    begin_run(spec, false);
    oa_turn *turn = NULL;
    oa_status status = oa_harness_send(harness, session_id, message, NULL, &turn, NULL);
    end_turn(status, turn);
}

static void take_turn(const fx *spec) {
    const char *session_id = fx_string(fx_get(spec, "session_id"));
    const char *listener = fx_string(fx_get(spec, "subscribe_listener"));
    if (listener) {
        oa_subscription *subscription = NULL;
        MUST(oa_harness_subscribe(harness, session_id, hear, (void *)listener, NULL, &subscription,
                                  WHY));
        defer(free_subscription, subscription);
    }
    send_message(spec, session_id, fx_value(fx_get(spec, "user_message")));
    check_run(spec);
}

static void deliver(const fx *spec) {
    arrival = spec;
    begin_run(spec, true);
    oa_invoke_options options = {.signal_id = fx_string(fx_get(spec, "signal_id")),
                                 .signal = fx_value(fx_get(spec, "signal_payload"))};
    oa_turn *turn = NULL;
    oa_status status = oa_harness_dispatch(harness, OA_PATH_RESUME, NULL, &options, &turn, NULL);
    end_turn(status, turn);
}

static void run_chat(const fx *spec) {
    harness = open_harness(spec);
    FX_EACH (turn, fx_get(spec, "chat_turns"))
        take_turn(turn);
    FX_EACH (signal, fx_get(spec, "signal_arrivals"))
        deliver(signal);
}

REGISTER(driver, NULL, {"harness-chat", run_chat});

static const oa_value *messages_if(oa_ending ending) {
    return oa_turn_ending(shown_turn()) == ending ? oa_turn_replies(shown_turn()) : NULL;
}

static const oa_value *replies(const fx *expected) {
    (void)expected;
    return messages_if(OA_COMPLETED);
}

static const oa_value *pending_messages(const fx *expected) {
    (void)expected;
    return messages_if(OA_SUSPENDED);
}

static const oa_value *descriptor(const fx *expected) {
    (void)expected;
    return oa_outcome_suspension(last_run()->outcome);
}

static const oa_value *saved_history(void) {
    return dig(last_of(recorded(of_run("session_saves"))), "state/messages");
}

static void check_history(const fx *expected) {
    const oa_value *history = saved_history();
    expect(fx_get(expected, "messages_count"), count_of(history));
    const fx *wanted = fx_at(fx_get(expected, "messages_history_contains"), 0);
    EACH (message, history)
        if (wanted && matches(wanted, message, MATCH_EXACT, NULL))
            wanted = fx_next(wanted);
    if (wanted)
        complain(wanted, "is not next in %s", json_of(history));
}

static void check_reply(const fx *expected) {
    const oa_value *reply = oa_turn_error_reply(shown_turn());
    const char *text = reply ? oa_value_string(oa_value_get(reply, "content")) : "";
    const fx *framing = fx_get(expected, "content_matches_template");
    expect(fx_get(expected, "role"), oa_value_get(reply, "role"));
    if (framing && !strcasestr(text, fx_string(framing)))
        complain(framing, "the reply is \"%s\"", text);
    FX_EACH (part, fx_get(expected, "content_includes"))
        if (!strstr(text, fx_string(part)))
            complain(part, "the reply is \"%s\"", text);
}

REGISTER(assertion, "harness-chat", {"replies", replies}, {"pending_messages", pending_messages},
         {"signal_descriptor", descriptor}, {"final_state", .check = check_history},
         {"reply", .check = check_reply});

static const oa_value *no_node_ran(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(run_calls()) == 0);
}

static const oa_value *session_untouched(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded(of_run("session_saves"))) == 0);
}

static const oa_value *nothing_loaded(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded(of_run("session_loads"))) == 0);
}

static const oa_value *pending_was_saved(const fx *expected) {
    const oa_value *first_step = dig(step_saves(), "0/state/messages");
    return boolean(oa_value_equal(last_of(first_step), last_of(pending_messages(expected))));
}

static const oa_value *heard_once(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded("heard")) ==
                   fx_count(fx_get(fx_case(), "signal_arrivals")));
}

static const oa_value *next_send_is_its_own(const fx *expected) {
    const oa_value *resumed_reply = last_of(last_of(recorded("heard")));
    send_message(NULL, oa_turn_session_id(shown_turn()),
                 PACK("{s:s, s:s}", "role", "user", "content", "And now?"));
    return boolean(last_run()->outcome && oa_value_bool(heard_once(expected)) &&
                   !contains(oa_turn_replies(shown_turn()), resumed_reply));
}

REGISTER(invariant, "harness-chat",
         {"chat_harness_does_not_invoke_graph_when_session_load_fails", no_node_ran},
         {"graph_body_not_invoked_when_message_validation_fails", no_node_ran},
         {"session_state_preserved_after_transient_error", session_untouched},
         {"message_validation_runs_at_send_api_boundary_before_session_load", nothing_loaded},
         {"compose_pending_state_persisted_before_suspend_node_runs", pending_was_saved},
         {"listener_fires_exactly_once_per_resumed_turn", heard_once},
         {"next_send_call_does_not_consume_the_post_resume_reply", next_send_is_its_own});
