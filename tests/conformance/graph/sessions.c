/* The case's `session_store`, and the assertions on what was loaded from it and saved to it. */
#include "parts.h"

static oa_store *store; /* the real one, behind the engine's */

static void set_session_store(oa_builder *builder, const fx *kind) {
    fx_choice(fx_get(kind, "type") ? fx_get(kind, "type") : kind, "in_memory");
    oa_session_options options = {
        .fields = fx_value(fx_get(fx_get(fx_case(), "session_state"), "fields")),
        .auto_save = fx_switch(fx_get(fx_case(), "auto_save"))};
    oa_builder_set_session_store(builder, watched_store(NULL, &store), &options);
}

static void seed(oa_graph *graph, const fx *spec) {
    (void)graph;
    OA_AUTO(oa_value) seeded =
        oa_value_pack("{s:v, s:s, s:f}", "session_id", fx_value(fx_get(fx_case(), "session_id")),
                      "schema_version", "", "updated_at", 1.0);
    MUST(oa_value_extend(&seeded, fx_value(spec), WHY));
    MUST(oa_store_save_session(store, seeded, WHY));
}

static oa_status save_now(oa_step *step, const fx *argument, oa_error **err) {
    return fx_bool(argument) ? oa_step_save_session(step, err) : OA_OK;
}

REGISTER(case_directive, NULL, {"session_store", .build = set_session_store},
         {"seeded_session", .attach = seed});
REGISTER(node_directive, NULL, {"explicit_save_session", save_now});

static const char *session_id(void) {
    const fx *own = fx_get(last_run()->spec, "session_id");
    return fx_string(own ? own : fx_get(fx_case(), "session_id"));
}

static const oa_value *stored_session(void) {
    oa_value *loaded = NULL;
    MUST(oa_store_load_session(store, session_id(), &loaded, WHY));
    return keep(loaded);
}

static size_t loads(void) {
    return oa_value_count(recorded(of_run("session_loads")));
}

static size_t saves(void) {
    return oa_value_count(recorded(of_run("session_saves")));
}

static const oa_value *loaded_state(const fx *expected) {
    if (loads() != 1)
        complain(expected, "the session was loaded %zu times", loads());
    const oa_value *state = dig(recorded(of_run("session_loads")), "0/state");
    return state ? state : string(NULL);
}

static const oa_value *first_scratch(const fx *expected) {
    (void)expected;
    return dig(run_calls(), "0/state/scratch");
}

static void check_saved(const fx *expected) {
    const oa_value *session = stored_session();
    if (saves() == 0)
        complain(expected, "the session was not saved");
    expect_exactly(fx_get(expected, "state"), oa_value_get(session, "state"));
    expect(fx_get(expected, "schema_version"), oa_value_get(session, "schema_version"));
    FX_EACH (field, fx_get(expected, "excludes_fields"))
        if (!oa_value_get(last_state(), fx_string(field)) ||
            oa_value_get(oa_value_get(session, "state"), fx_string(field)))
            complain(field, "is no field, or was saved");
}

static const oa_value *store_after(const fx *expected) {
    (void)expected;
    const oa_value *session = stored_session();
    return PACK("{s:s, s:v, s:v}",
                session ? "load_returns_for_session_id" : "load_returns_none_for_session_id",
                session_id(), "loaded_state", oa_value_get(session, "state"),
                "loaded_schema_version", oa_value_get(session, "schema_version"));
}

static const oa_value *no_load(const fx *expected) {
    (void)expected;
    return boolean(loads() == 0);
}

static const oa_value *no_save(const fx *expected) {
    (void)expected;
    return boolean(saves() == 0);
}

static const oa_value *untouched(const fx *expected) {
    (void)expected;
    return boolean(loads() + saves() == 0);
}

static const oa_value *one_load_and_one_save(const fx *expected) {
    (void)expected;
    return boolean(loads() == 1 && saves() == 1);
}

static const oa_value *inner_states(const fx *expected) {
    (void)expected;
    return pluck(where(run_calls(), "outer", boolean(false)), "state");
}

static const oa_value *inner_state(const fx *expected) {
    return oa_value_at(inner_states(expected), 0);
}

static const oa_value *events_lack_session_id(const fx *expected) {
    (void)expected;
    const oa_value *events = node_events(run_events());
    return boolean(oa_value_equal(distinct(pluck(events, "session_id")), PACK("[n]")));
}

static const match_rule store_rules[] = {{"loaded_state", MATCH_EXACT}, {0}};

REGISTER(assertion, NULL, {"loaded_session_state", loaded_state, MATCH_EXACT},
         {"loaded_invoke_state_for_scratch", first_scratch},
         {"saved_session_assertions", .check = check_saved},
         {"store_after", store_after, .rules = store_rules}, {"no_session_load", no_load},
         {"no_session_save", no_save}, {"store_untouched", untouched},
         {"no_auto_save_on_end", one_load_and_one_save},
         {"inner_pre_state", inner_state, MATCH_EXACT},
         {"instance_pre_states", inner_states, MATCH_EXACT | MATCH_UNORDERED});

REGISTER(invariant, "sessions", {"no_inner_session_load_or_save", one_load_and_one_save},
         {"no_per_instance_session_load_or_save", one_load_and_one_save},
         {"node_event_does_not_carry_session_id_field", events_lack_session_id});
