/* The case's harness, and the assertions on any of its turns. */
#include "turns.h"

static const oa_turn *shown;

static oa_status subscribe(const oa_outcome *paused, void *data, oa_error **err) {
    (void)data, (void)err;
    record(of_run("subscriptions"), oa_outcome_suspension(paused));
    return OA_OK;
}

static void free_harness(void *harness) {
    oa_harness_free(harness);
}

oa_harness *open_harness(const fx *spec) {
    const fx *settings = fx_get(spec, "harness");
    fx_choice(fx_get(settings, "signal_coordinator"), "in_memory");
    bool stateless = fx_choice(fx_get(settings, "mode"), "sessioned|stateless") == 1;
    oa_harness_options options = {.on_suspended = subscribe,
                                  .stateless = stateless ? OA_ON : OA_OFF};
    oa_harness *harness = NULL;
    MUST(oa_harness_new(compile_case(spec), &options, &harness, WHY));
    defer(free_harness, harness);
    return harness;
}

static void free_turn(void *turn) {
    oa_turn_free(turn);
}

void end_turn(oa_status status, oa_turn *turn) {
    if (!turn)
        give_up(NULL, "there is no turn: %s", oa_status_name(status));
    defer(free_turn, turn);
    show_turn(turn);
    end_run(oa_turn_outcome(turn), oa_turn_error(turn));
}

const oa_turn *shown_turn(void) {
    return shown;
}

void show_turn(const oa_turn *turn) {
    shown = turn;
}

const oa_value *turn_category(void) {
    return string(oa_error_derived_category(oa_turn_error(shown)));
}

static const oa_value *path(const fx *expected) {
    static const char *const sections[] = {[OA_PATH_STATELESS] = "3.0",
                                           [OA_PATH_NEW_SESSION] = "3.1",
                                           [OA_PATH_EXISTING_SESSION] = "3.2",
                                           [OA_PATH_RESUME] = "3.3"};
    (void)expected;
    return string(sections[oa_turn_path(shown)]);
}

static const oa_value *ending(const fx *expected) {
    static const char *const names[] = {
        [OA_COMPLETED] = "completed", [OA_FAILED] = "errored", [OA_SUSPENDED] = "suspended"};
    (void)expected;
    take_error();
    return string(names[oa_turn_ending(shown)]);
}

static const oa_value *category(const fx *expected) {
    (void)expected;
    return turn_category();
}

static const oa_value *bucket(const fx *expected) {
    (void)expected;
    return string(oa_bucket_name(oa_turn_bucket(shown)));
}

static const oa_value *loads(const fx *expected) {
    (void)expected;
    return count_of(recorded(of_run("session_loads")));
}

static const oa_value *saves(const fx *expected) {
    (void)expected;
    return count_of(recorded(of_run("session_saves")));
}

REGISTER(assertion, "harness harness-chat", {"dispatch_path", path}, {"invoke_outcome", ending},
         {"outcome", ending}, {"error_category", category}, {"error_bucket", bucket},
         {"session_store_load_calls", loads}, {"session_store_save_calls", saves});
