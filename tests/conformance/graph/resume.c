/* What a resumed run did and did not do again, and the ids that it has. */
#include "parts.h"

static const oa_value *nodes_executed(const fx *expected) {
    (void)expected;
    return distinct(pluck(run_calls(), "node"));
}

static const oa_value *without(const oa_value *list, const oa_value *unwanted) {
    const oa_value *rest = PACK("[]");
    EACH (item, distinct(list))
        if (!contains(unwanted, item))
            push(&rest, item);
    return rest;
}

/* Those that the first run called and this one did not. */
static const oa_value *nodes_skipped(const fx *expected) {
    return without(pluck(recorded("run 1: calls"), "node"), nodes_executed(expected));
}

static const oa_value *instances_executed(const fx *expected) {
    (void)expected;
    return without(pluck(node_events(run_events()), "fan_out_index"), PACK("[n]"));
}

static const oa_value *instances_skipped(const fx *expected) {
    const oa_value *items =
        oa_value_find(last_state(), fx_peek(fx_search(outer_graph(), "items_field")));
    const oa_value *indices = NULL;
    for (size_t i = 0; i < oa_value_count(items); i++)
        push(&indices, integer((int64_t)i));
    return without(indices, instances_executed(expected));
}

static const oa_value *last_attempt_index(const fx *expected) {
    (void)expected;
    return dig(last_of(run_calls()), "attempt_index");
}

REGISTER(assertion, NULL, {"nodes_executed_during_resume", nodes_executed},
         {"nodes_skipped_during_resume", nodes_skipped},
         {"instances_executed_during_resume", instances_executed},
         {"instances_skipped_during_resume", instances_skipped},
         {"successful_attempt_index_during_resume", last_attempt_index});

static const oa_value *attempts_start_again(const fx *expected) {
    (void)expected;
    return boolean(oa_value_equal(dig(run_calls(), "0/attempt_index"), integer(0)));
}

static const oa_value *starts_of_second_instance(void) {
    return where(where(run_events(), "phase", string("started")), "fan_out_index", integer(1));
}

static const oa_value *second_instance_attempt(const fx *expected) {
    (void)expected;
    return dig(starts_of_second_instance(), "0/attempt_index");
}

static const oa_value *second_instance_attempts(const fx *expected) {
    (void)expected;
    return count_of(starts_of_second_instance());
}

/* The name is instance_1_executes_NODE_on_resume. */
static const oa_value *second_instance_runs_node(const fx *expected) {
    bool runs = false;
    EACH (node, pluck(starts_of_second_instance(), "node_name"))
        runs |= same(fx_key(expected),
                     text_of("instance_1_executes_%s_on_resume", oa_value_string(node)));
    return boolean(runs);
}

static const oa_value *result_count(const fx *expected) {
    (void)expected;
    return count_of(oa_value_get(last_state(), "results"));
}

/* The inner instances that ran, each as its indices from the outermost fan-out in. */
static bool nested_instances_are(const char *json) {
    const oa_value *ran =
        pluck(where(run_events(), "node_name", string("score")), "fan_out_index_chain");
    const oa_value *wanted = from_json(json);
    return oa_value_count(without(ran, wanted)) + oa_value_count(without(wanted, ran)) == 0;
}

static const oa_value *only_unfinished_instances_ran(const fx *expected) {
    (void)expected;
    return boolean(nested_instances_are("[[0, 2], [1, 1], [1, 2]]"));
}

static const oa_value *every_instance_ran(const fx *expected) {
    (void)expected;
    return boolean(nested_instances_are("[[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]"));
}

REGISTER(invariant, "pipeline-utilities",
         {"attempt_index_reset_to_zero_on_resume", attempts_start_again},
         {"instance_1_attempt_index_on_resume", second_instance_attempt},
         {"instance_1_resume_attempt_count", second_instance_attempts},
         {"instance_1_executes_*_on_resume", second_instance_runs_node},
         {"results_list_length", result_count},
         {"inner_fan_out_progress_matched_per_enclosing_lineage", only_unfinished_instances_ran},
         {"each_outer_instance_skips_only_its_own_completed_inner_instances",
          only_unfinished_instances_ran},
         {"no_inner_instance_skipped_across_enclosing_instances", only_unfinished_instances_ran},
         {"legacy_unlineaged_entry_not_applied_to_nested_fan_out", every_instance_ran},
         {"all_inner_instances_re_run_in_every_outer_instance", every_instance_ran});

/* Ids. */

static const oa_value *first_invocation_id(const fx *expected) {
    (void)expected;
    return string(run_at(0)->invocation_id);
}

static const oa_value *first_correlation_id(const fx *expected) {
    (void)expected;
    return string(run_at(0)->correlation_id);
}

static const oa_value *last_correlation_id(const fx *expected) {
    (void)expected;
    return string(last_run()->correlation_id);
}

static const oa_value *invocation_ids_differ(const fx *expected) {
    (void)expected;
    return boolean(last_run()->invocation_id &&
                   !same(run_at(0)->invocation_id, last_run()->invocation_id));
}

static const oa_value *correlation_id_is_kept(const fx *expected) {
    (void)expected;
    const oa_value *heard = distinct(pluck(recorded("journal"), "correlation_id"));
    return boolean(run_count() > 1 && same(run_at(0)->correlation_id, last_run()->correlation_id) &&
                   oa_value_equal(heard, PACK("[s]", last_run()->correlation_id)));
}

static const oa_value *invocation_id_is_generated(const fx *expected) {
    (void)expected;
    return boolean(is_uuid(last_run()->invocation_id));
}

static const oa_value *correlation_id_is_generated(const fx *expected) {
    (void)expected;
    return boolean(is_uuid(run_at(0)->correlation_id));
}

REGISTER(invariant, "graph-engine pipeline-utilities",
         {"first_run_invocation_id", first_invocation_id},
         {"first_run_correlation_id", first_correlation_id},
         {"resumed_run_correlation_id", last_correlation_id},
         {"each_invocation_has_unique_invocation_id", invocation_ids_differ},
         {"resumed_invocation_id_differs_from_original", invocation_ids_differ},
         {"first_and_resumed_invocation_ids_differ", invocation_ids_differ},
         {"resumed_correlation_id_matches_original", correlation_id_is_kept},
         {"resumed_run_correlation_id_matches_first", correlation_id_is_kept},
         {"correlation_id_uniform_across_both_runs", correlation_id_is_kept},
         {"no_new_correlation_id_generated_on_resume", correlation_id_is_kept},
         {"invocation_id_is_uuidv4", invocation_id_is_generated},
         {"resumed_run_invocation_id_is_fresh_uuidv4", invocation_id_is_generated},
         {"resumed_run_invocation_id_not_caller_supplied", invocation_id_is_generated},
         {"first_run_correlation_id_is_uuidv4", correlation_id_is_generated});
