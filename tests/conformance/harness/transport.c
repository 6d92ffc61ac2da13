/* The synthetic transport of the harness fixtures. What the engine was given is read back from its
 * events and records, and not from what was passed to the harness. */
#include "turns.h"

static const graph_run *run_before(void) {
    return run_at(run_count() - 2);
}

/* A placeholder such as <from previous suspended outcome> is the turn before's invocation. */
static const char *paused_id(const fx *placeholder) {
    const char *text = fx_string(placeholder);
    const char *named = fx_string(fx_get(run_before()->spec, "name"));
    if (same(text, "<from previous suspended outcome>") ||
        (named && same(text, text_of("<from %s suspended outcome>", named))))
        return run_before()->invocation_id;
    return text;
}

static void transmit(oa_harness *harness, const fx *transmission) {
    static const oa_path intents[] = {OA_PATH_UNKNOWN, OA_PATH_NEW_SESSION,
                                      OA_PATH_EXISTING_SESSION, OA_PATH_RESUME};
    oa_path intent = intents[fx_choice(fx_get(transmission, "dispatch_intent"),
                                       "none|new_session|existing_session|signal_resume")];
    begin_run(transmission, intent == OA_PATH_RESUME);
    const fx *payload = fx_get(transmission, "payload");
    /* These two mean something only to an application. */
    fx_string(fx_get(payload, "kind"));
    fx_int(fx_get(payload, "input"));
    oa_invoke_options options = {.session_id = fx_string(fx_get(payload, "session_id")),
                                 .resume = paused_id(fx_get(payload, "invocation_id")),
                                 .signal_id = fx_string(fx_get(payload, "signal_id")),
                                 .signal = fx_value(fx_get(transmission, "signal_payload"))};
    oa_turn *turn = NULL;
    oa_status status = oa_harness_dispatch(harness, intent, NULL, &options, &turn, NULL);
    end_turn(status, turn);
    check_run(transmission);
}

static void run_transmissions(const fx *spec) {
    oa_harness *harness = open_harness(spec);
    FX_EACH (transmission, fx_get(spec, "transmissions"))
        transmit(harness, transmission);
}

REGISTER(driver, NULL, {"harness", run_transmissions});

static void check_resumed(const fx *expected) {
    if (expected && !same(paused_id(expected), last_run()->invocation_id))
        complain(expected, "another invocation ran: %s", last_run()->invocation_id);
}

static void check_arguments(const fx *expected) {
    const oa_value *session = dig(recorded(of_run("session_saves")), "0/session_id");
    const oa_value *given = fx_peek(fx_get(fx_get(last_run()->spec, "payload"), "session_id"));
    const oa_value *claim = last_of(where(recorded("saves"), "reason", integer(OA_SAVE_CLAIM)));
    expect(fx_get(expected, "session_id"), session);
    expect(fx_get(expected, "session_id_present"), boolean(session != NULL));
    expect(fx_get(expected, "session_id_auto_generated"),
           boolean(!given && is_uuid(oa_value_string(session))));
    expect(fx_get(expected, "session_id_caller_supplied"),
           boolean(given && oa_value_equal(given, session)));
    expect(fx_get(expected, "session_id_absent_verified"),
           boolean(!session && !oa_turn_session_id(shown_turn())));
    expect_exactly(fx_get(expected, "signal_payload"), dig(claim, "record/signal"));
    check_resumed(fx_get(expected, "resume_invocation"));
}

static const oa_value *outbound_shape(const fx *expected) {
    static const char *const shapes[] = {[OA_COMPLETED] = "completion_response",
                                         [OA_FAILED] = "error_response",
                                         [OA_SUSPENDED] = "suspended_acknowledgment"};
    (void)expected;
    return string(shapes[oa_turn_ending(shown_turn())]);
}

static const oa_value *outbound_payload(const fx *expected) {
    (void)expected;
    oa_bucket bucket = oa_turn_bucket(shown_turn());
    if (bucket == OA_BUCKET_NONE)
        return last_state();
    return PACK("{s:v, s:s, s:s, s:b, s:b, s:b}", "category", turn_category(), "bucket",
                oa_bucket_name(bucket), "diagnostic_message",
                oa_error_summary(oa_error_classify(oa_turn_error(shown_turn()))),
                "intervention_required", bucket == OA_BUCKET_SESSION_TERMINATING, "retry_safe",
                bucket == OA_BUCKET_RETRYABLE_TRANSIENT, "user_action_required",
                bucket == OA_BUCKET_USER_CORRECTABLE);
}

static const oa_value *subscribed(const fx *expected) {
    (void)expected;
    const oa_value *suspension = oa_outcome_suspension(last_run()->outcome);
    return boolean(oa_value_equal(recorded(of_run("subscriptions")), PACK("[v]", suspension)));
}

/* The turn has returned, though no signal has been sent. */
static const oa_value *did_not_block(const fx *expected) {
    (void)expected;
    return boolean(same(oa_value_string(dig(stored_record(), "status")), "suspended"));
}

static const oa_value *correlated(const fx *expected) {
    (void)expected;
    return boolean(same(last_run()->invocation_id, run_before()->invocation_id));
}

static const oa_value *retried(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded(of_run("session_loads"))) != 1);
}

REGISTER(assertion, "harness", {"invoke_args", .check = check_arguments},
         {"resolved_to_invocation_id", .check = check_resumed}, {"outbound_shape", outbound_shape},
         {"outbound_payload_includes", outbound_payload},
         {"signal_subscription_registered", subscribed},
         {"harness_signal_subscription_registered", subscribed},
         {"descriptor_read_from_outcome", subscribed}, {"harness_did_not_block", did_not_block},
         {"signal_correlation_resolved", correlated}, {"harness_auto_retried", retried});
