/* The case's `checkpointer`, and the assertions on what it holds. */
#include "parts.h"

static oa_store *store; /* the real one, behind the engine's */

/* --store chooses the kind, whichever the fixture names. */
static void set_checkpointer(oa_builder *builder, const fx *spec) {
    const fx *batching = fx_get(spec, "fan_out_internal_save_batching");
    fx_choice(batching ? fx_get(spec, "kind") : spec, "in_memory|sqlite|in_memory_batched");
    oa_store_options options = {.fan_out_flush_every =
                                    (uint32_t)fx_int(fx_get(batching, "flush_every"))};
    oa_builder_set_checkpointer(builder, watched_store(&options, &store));
}

static void seed(oa_graph *graph, const fx *spec) {
    (void)graph;
    OA_AUTO(oa_value) seeded =
        oa_value_pack("{s:s, s:s, s:s, s:i, s:s, s:s, s:[], s:f}", "invocation_id", SEEDED_RUN_ID,
                      "run_id", SEEDED_RUN_ID, "correlation_id", "seeded", "epoch", 1, "status",
                      "running", "schema_version", "", "parent_states", "last_saved_at", 1.0);
    MUST(oa_value_extend(&seeded, fx_value(spec), WHY));
    MUST(oa_store_save(store, seeded, OA_SAVE_CLAIM, WHY));
}

static const oa_value *load_record(const char *id) {
    oa_value *loaded = NULL;
    if (store && id)
        MUST(oa_store_load(store, id, &loaded, WHY));
    return keep(loaded);
}

const oa_value *stored_record(void) {
    return load_record(last_run()->invocation_id);
}

static void modify_items(oa_invoke_options *options, const fx *resume) {
    const fx *items = fx_get(resume, "resume_with_modified_items");
    if (!options->resume || !items)
        return;
    const oa_value *saved = load_record(options->resume);
    const oa_value *state = oa_value_get(saved, "state");
    FX_EACH (field, items)
        put(&state, fx_key(field), fx_value(field));
    put(&saved, "state", state);
    MUST(oa_store_save(store, saved, OA_SAVE_STEP, WHY));
}

REGISTER(case_directive, NULL, {"checkpointer", .build = set_checkpointer},
         {"seeded_record", .attach = seed}, {"resume", .invoke = modify_items});

/* Records, with the keys that fixtures derive from them. */

static const match_rule record_rules[] = {{"state", MATCH_EXACT}, {"result", MATCH_EXACT}, {0}};

/* The parent states begin with the outermost graph's, which has that graph's fields. */
static bool is_outermost_first(const oa_value *saved) {
    const oa_value *first = dig(saved, "parent_states/0");
    const fx *fields = fx_get(fx_get(outer_graph(), "state"), "fields");
    bool same_fields = first && oa_value_count(first) == fx_count(fields);
    FX_EACH (field, fields)
        same_fields &= oa_value_get(first, fx_key(field)) != NULL;
    return same_fields;
}

static const oa_value *annotated(const oa_value *saved) {
    const oa_value *nodes = pluck(oa_value_get(saved, "completed_positions"), "node_name");
    const oa_value *by_node = NULL;
    bool fan_out_completed = false;
    EACH (progress, oa_value_get(saved, "fan_out_progress")) {
        const oa_value *node = oa_value_get(progress, "fan_out_node_name");
        put(&by_node, oa_value_string(node), progress);
        fan_out_completed |= contains(nodes, node);
    }
    put(&saved, "fan_out_progress", by_node);
    put(&saved, "fan_out_node_in_completed_positions", boolean(fan_out_completed));
    put(&saved, "parent_states_present", boolean(dig(saved, "parent_states/0") != NULL));
    put(&saved, "parent_states_outermost_first", boolean(is_outermost_first(saved)));
    put(&saved, "after_node", last_of(nodes));
    return saved;
}

static const oa_value *latest_record(const fx *expected) {
    (void)expected;
    return stored_record() ? annotated(stored_record()) : NULL;
}

static const oa_value *saves(const fx *expected) {
    (void)expected;
    const oa_value *records = PACK("[]");
    EACH (saved, step_saves())
        push(&records, annotated(saved));
    return records;
}

static void check_every_save(const fx *expected) {
    if (oa_value_count(step_saves()) == 0)
        complain(expected, "nothing was saved");
    EACH (saved, saves(NULL))
        expect_with(expected, saved, 0, record_rules);
}

static const oa_value *pause_record(const fx *expected) {
    (void)expected;
    const oa_value *saved = stored_record();
    return PACK("{s:b, s:v}", "paused_invocation_record_exists",
                !is_null(oa_value_get(saved, "suspension")), "record_type",
                oa_value_get(saved, "status"));
}

REGISTER(assertion, NULL, {"saved_record_assertions", latest_record, .rules = record_rules},
         {"latest_record_assertions", latest_record, .rules = record_rules},
         {"checkpoint_saves", saves, .rules = record_rules},
         {"every_save_assertions", .check = check_every_save},
         {"checkpointer_assertions", pause_record});

static const oa_value *save_count(const fx *expected) {
    return count_of(saves(expected));
}

static const oa_value *saves_follow_events(const fx *expected) {
    const oa_value *completed = where(run_events(), "phase", string("completed"));
    return boolean(
        oa_value_equal(pluck(saves(expected), "after_node"), pluck(completed, "node_name")));
}

static bool rises(const oa_value *numbers) {
    bool rising = oa_value_count(numbers) > 1;
    for (size_t i = 1; i < oa_value_count(numbers); i++)
        rising &=
            oa_value_float(oa_value_at(numbers, i)) > oa_value_float(oa_value_at(numbers, i - 1));
    return rising;
}

static const oa_value *save_times_rise(const fx *expected) {
    return boolean(rises(pluck(saves(expected), "last_saved_at")));
}

static const oa_value *steps_rise(const fx *expected) {
    return boolean(rises(pluck(dig(latest_record(expected), "completed_positions"), "step")));
}

static const oa_value *saved_correlation_id(const fx *expected) {
    return dig(latest_record(expected), "correlation_id");
}

/* The fan-out node's own save is written, though no batch was full. */
static const oa_value *node_save_is_unbatched(const fx *expected) {
    (void)expected;
    const oa_value *own = where(recorded("saves"), "reason", integer(OA_SAVE_STEP));
    return boolean(
        oa_value_count(where(own, "record/invocation_id", string(last_run()->invocation_id))) == 1);
}

REGISTER(invariant, "pipeline-utilities", {"save_count", save_count},
         {"save_order_matches_completed_event_order", saves_follow_events},
         {"last_saved_at_monotonic_across_saves", save_times_rise},
         {"completed_positions_step_monotonic", steps_rise},
         {"saved_record_correlation_id", saved_correlation_id},
         {"batching_scoped_to_fan_out_internal_saves_only", node_save_is_unbatched});
