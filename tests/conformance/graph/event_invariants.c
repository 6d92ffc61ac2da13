/* `observer_event_invariants`: facts about events whose order is open. A name is a subject, which
 * picks some node events, followed by a measure of them: `leaf_` + `fan_out_index_chains_seen`. */
#include "parts.h"

/* Subjects. */

static const oa_value *deeper_than(const oa_value *events, size_t depth) {
    const oa_value *inner = PACK("[]");
    EACH (event, events)
        if (oa_value_count(oa_value_get(event, "namespace")) > depth)
            push(&inner, event);
    return inner;
}

static const oa_value *inner_events(const oa_value *events) {
    return deeper_than(events, 1);
}

static bool drop_suffix(const char **name, const char *suffix) {
    size_t length = strlen(*name);
    if (length < strlen(suffix) || !same(*name + length - strlen(suffix), suffix))
        return false;
    *name = text_of("%.*s", (int)(length - strlen(suffix)), *name);
    return true;
}

/* A subject is nothing or "inner_" for the events inside composites, "BRANCH_inner_" for those of
 * one branch, "fan_out_inner_" for those of a fan-out in a branch, and otherwise "NODE_" or
 * "NODE_node_". */
static const oa_value *subject_events(const char *subject, const oa_value *events) {
    drop_suffix(&subject, "_events_");
    drop_suffix(&subject, "_");
    if (!*subject || same(subject, "inner"))
        return inner_events(events);
    if (same(subject, "fan_out_inner"))
        return deeper_than(events, 2);
    if (drop_suffix(&subject, "_inner") || drop_suffix(&subject, "_callable_branch"))
        return where(events, "branch_name", string(subject));
    drop_suffix(&subject, "_node");
    return where(events, "node_name", string(subject));
}

/* Measures. Each is given the subject's events, of which there is at least one, and its own path.
 */

static const oa_value *count(const oa_value *events, const char *path) {
    (void)path;
    return count_of(events);
}

static const oa_value *seen(const oa_value *events, const char *path) {
    return distinct(pluck(events, path));
}

static const oa_value *only_value(const oa_value *events, const char *path) {
    const oa_value *values = seen(events, path);
    return oa_value_count(values) == 1 ? oa_value_at(values, 0) : values;
}

static const oa_value *absent(const oa_value *events, const char *path) {
    return boolean(oa_value_count(where(events, path, NULL)) == oa_value_count(events));
}

static const oa_value *present(const oa_value *events, const char *path) {
    return boolean(oa_value_count(where(events, path, NULL)) == 0);
}

static const oa_value *has_phase(const oa_value *events, const char *phase) {
    return boolean(contains(pluck(events, "phase"), string(phase)));
}

static const oa_value *branch_and_index(const oa_value *events, const char *path) {
    (void)path;
    return boolean(oa_value_bool(present(events, "branch_name")) &&
                   oa_value_bool(present(events, "fan_out_index")));
}

static const oa_value *branch_without_index(const oa_value *events, const char *path) {
    (void)path;
    return boolean(oa_value_bool(present(events, "branch_name")) &&
                   oa_value_bool(absent(events, "fan_out_index")));
}

static const oa_value *ends_its_chain(const oa_value *events, const char *path) {
    bool all = true;
    EACH (event, events)
        all &= oa_value_equal(dig(event, path), last_of(dig(event, text_of("%s_chain", path))));
    return boolean(all);
}

/* Whether `path` tells apart the events that are alike in every other way. */
static const oa_value *unique_by(const oa_value *events, const char *path) {
    const oa_value *identities = NULL;
    EACH (event, events)
        push(&identities,
             PACK("[v, v, v, v, v]", dig(event, "namespace"), dig(event, path),
                  dig(event, "branch_name"), dig(event, "attempt_index"), dig(event, "phase")));
    return boolean(oa_value_count(distinct(identities)) == oa_value_count(events));
}

static const oa_value *not_unique_by(const oa_value *events, const char *path) {
    return boolean(!oa_value_bool(unique_by(events, path)));
}

static const oa_value *count_for_each(const oa_value *events, const char *path) {
    const oa_value *counts = NULL;
    EACH (value, seen(events, path))
        push(&counts, count_of(where(events, path, value)));
    return only_value(counts, "");
}

static const struct measure {
    const char *suffix;
    const oa_value *(*of)(const oa_value *events, const char *path);
    const char *path;
} measures[] = {
    {"events_count", count},
    {"event_count", count},
    {"event_pair_count_per_instance", count_for_each, "fan_out_index"},
    {"fan_out_indices_seen", seen, "fan_out_index"},
    {"attempt_indices_seen", seen, "attempt_index"},
    {"branch_names_seen", seen, "branch_name"},
    {"branch_name_seen", only_value, "branch_name"},
    {"fan_out_index_chains_seen", seen, "fan_out_index_chain"},
    {"branch_name_chains_seen", seen, "branch_name_chain"},
    {"fan_out_index_absent", absent, "fan_out_index"},
    {"fan_out_index_chain_empty", absent, "fan_out_index_chain/0"},
    {"scalar_branch_name_absent", absent, "branch_name"},
    {"have_fan_out_index", present, "fan_out_index"},
    {"started_present", has_phase, "started"},
    {"completed_present", has_phase, "completed"},
    {"carry_both_branch_name_and_fan_out_index", branch_and_index},
    {"carry_branch_name_but_no_fan_out_index", branch_without_index},
    {"scalar_fan_out_index_equals_innermost_chain_element", ends_its_chain, "fan_out_index"},
    {"event_identities_unique", unique_by, "fan_out_index"},
    {"event_identities_unique_by_chain", unique_by, "fan_out_index_chain"},
    {"scalar_fan_out_index_not_unique_across_outer_instances", not_unique_by, "fan_out_index"}};

static void check_measure(const fx *entry, const oa_value *events) {
    for (size_t i = 0; i < COUNT(measures); i++) {
        const char *subject = fx_key(entry);
        if (!drop_suffix(&subject, measures[i].suffix))
            continue;
        const oa_value *chosen = subject_events(subject, events);
        if (oa_value_count(chosen) == 0)
            complain(entry, "no event has this subject");
        expect_with(entry, measures[i].of(chosen, measures[i].path), MATCH_UNORDERED, NULL);
        return;
    }
    complain(entry, "no invariant of events has this name");
}

void check_event_invariants(const fx *block, const oa_value *events) {
    FX_EACH (entry, block) {
        if (FIND(invariant, fx_key(entry)))
            check_invariant(entry);
        else
            check_measure(entry, events);
    }
}

/* The names that are not built that way, which are about the last run. */

static const oa_value *events_of(const oa_value *node) {
    return where(node_events(run_events()), "node_name", node);
}

static void check_run_events(const fx *block) {
    check_event_invariants(block, node_events(run_events()));
}

static void check_no_branch_name(const fx *expected) {
    FX_EACH (node, fx_get(expected, "nodes"))
        if (!oa_value_equal(seen(events_of(fx_value(node)), "branch_name"), PACK("[n]")))
            complain(node, "has no events, or one with a branch name");
}

static const oa_value *branch_of_each_node(const fx *expected) {
    const oa_value *branches = NULL;
    FX_EACH (node, expected)
        put(&branches, fx_key(node), only_value(events_of(string(fx_key(node))), "branch_name"));
    return branches;
}

static const oa_value *branches_in_starting_order(const fx *expected) {
    (void)expected;
    return seen(inner_events(node_events(run_events())), "branch_name");
}

static void check_silent_node(const fx *node) {
    const oa_value *name = fx_value(node);
    if (!oa_value_find(fx_peek(fx_get(outer_graph(), "nodes")), name) ||
        oa_value_count(events_of(name)))
        complain(node, "is no node, or has events");
}

static const oa_value *skipped_branch_is_silent(const fx *expected) {
    (void)expected;
    const fx *skipped = fx_parent(fx_search(outer_graph(), "when"));
    return boolean(skipped &&
                   !contains(pluck(run_events(), "branch_name"), string(fx_key(skipped))));
}

static const oa_value *most_in_flight(const fx *expected) {
    (void)expected;
    int running = 0;
    int most = 0;
    EACH (phase, pluck(inner_events(node_events(run_events())), "phase")) {
        running += same(oa_value_string(phase), "started") ? 1 : -1;
        most = running > most ? running : most;
    }
    return PACK("{s:i}", "max_in_flight", most);
}

REGISTER(assertion, NULL, {"observer_event_invariants", .check = check_run_events},
         {"concurrency_invariant", most_in_flight});

REGISTER(invariant, NULL, {"outermost_events_have_no_branch_name", .check = check_no_branch_name},
         {"inner_events_carry_correct_branch_name", branch_of_each_node},
         {"branch_started_event_order", branches_in_starting_order},
         {"no_events_for_node", .check = check_silent_node},
         {"skipped_branch_emits_no_event", skipped_branch_is_silent});
