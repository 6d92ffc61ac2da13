/* The invariants about spans, traces and logs that say more than a case's assertions do. */
#include "telemetry.h"

#define CORRELATION_ID OA "correlation_id"
#define FAN_OUT_INDEX OA "node.fan_out_index"

static const oa_value *spans(void) {
    return recorded(OTEL_SPANS);
}

static const oa_value *having(const char *key) {
    const oa_value *list = PACK("[]");
    EACH (span, spans())
        if (attribute(span, key))
            push(&list, span);
    return list;
}

static const oa_value *named(const char *name) {
    return where(spans(), "name", string(name));
}

/* The one item that a list repeats, or else null. */
static const oa_value *uniform(const oa_value *list) {
    return oa_value_count(distinct(list)) == 1 ? last_of(list) : PACK("n");
}

static bool all_differ(const oa_value *list) {
    return oa_value_count(list) > 1 && oa_value_count(distinct(list)) == oa_value_count(list);
}

static const oa_value *correlation_id(const fx *expected) {
    (void)expected;
    const oa_value *ids = attributes_of(spans(), CORRELATION_ID);
    EACH (observation, langfuse_observations())
        push(&ids, dig(observation, "metadata/correlation_id"));
    EACH (trace, langfuse_traces())
        push(&ids, dig(trace, "metadata/correlation_id"));
    return uniform(ids);
}

static const oa_value *one_correlation_id(const fx *expected) {
    return boolean(!is_null(correlation_id(expected)));
}

static const oa_value *one_correlation_id_a_run(const fx *expected) {
    (void)expected;
    bool holds = true;
    EACH (span, spans())
        holds &= same(oa_value_string(attribute(span, CORRELATION_ID)),
                      run_at((size_t)oa_value_int(oa_value_get(span, "run")))->correlation_id);
    return boolean(holds);
}

static const oa_value *correlation_ids_differ(const fx *expected) {
    (void)expected;
    return boolean(all_differ(attributes_of(roots_of(spans()), CORRELATION_ID)));
}

static const oa_value *correlation_ids_are_uuids(const fx *expected) {
    (void)expected;
    bool holds = oa_value_count(spans()) > 0;
    EACH (id, attributes_of(spans(), CORRELATION_ID))
        holds &= is_uuid(oa_value_string(id));
    return boolean(holds);
}

static const oa_value *session_id(const fx *expected) {
    (void)expected;
    return uniform(attributes_of(spans(), OA "session_id"));
}

/* The name of the fan-outs, if no two instances of one share an index. */
static const oa_value *indices_unique_under(const fx *expected) {
    const oa_value *fan_outs = where(having(OA "fan_out.item_count"), "name", fx_peek(expected));
    EACH (fan_out, fan_outs)
        if (!all_differ(attributes_of(children_of(spans(), fan_out), FAN_OUT_INDEX)))
            return NULL;
    return dig(fan_outs, "0/name");
}

static const oa_value *index_range(const fx *expected) {
    (void)expected;
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    EACH (index, attributes_of(having(FAN_OUT_INDEX), FAN_OUT_INDEX)) {
        least = oa_value_int(index) < least ? oa_value_int(index) : least;
        most = oa_value_int(index) > most ? oa_value_int(index) : most;
    }
    return PACK("[I, I]", least, most);
}

static const oa_value *attempt_indices(const fx *expected) {
    (void)expected;
    return attributes_of(children_of(spans(), last_of(spans())), OA "node.attempt_index");
}

static const oa_value *attempt_count(const fx *expected) {
    return count_of(attempt_indices(expected));
}

static const oa_value *trace_ids_differ(const fx *expected) {
    (void)expected;
    return boolean(all_differ(pluck(roots_of(spans()), "trace_id")) &&
                   all_differ(pluck(langfuse_traces(), "id")));
}

static const oa_value *instances_are_elsewhere(const fx *expected) {
    (void)expected;
    const oa_value *own = string(oa_outcome_trace_id(last_run()->outcome));
    return boolean(!contains(pluck(having(FAN_OUT_INDEX), "trace_id"), own) &&
                   is_null(dig(last_of(langfuse_traces()), "observations/0/children/0")));
}

static const oa_value *link_count(const fx *expected) {
    (void)expected;
    const oa_value *targets = PACK("[]");
    EACH (links, pluck(spans(), "links"))
        EACH (link, links)
            if (contains(pluck(roots_of(spans()), "span_id"), oa_value_get(link, "span_id")))
                push(&targets, link);
    return count_of(targets);
}

static const oa_value *child_trace_count(const fx *expected) {
    (void)expected;
    const oa_value *targets = PACK("[]");
    EACH (ids, pluck(langfuse_observations(), "metadata/detached_child_trace_ids"))
        EACH (id, ids)
            if (contains(pluck(langfuse_traces(), "id"), id))
                push(&targets, id);
    return count_of(distinct(targets));
}

static const oa_value *roots_share_invocation_id(const fx *expected) {
    (void)expected;
    const oa_value *ids = attributes_of(roots_of(spans()), OA "invocation_id");
    return boolean(oa_value_count(ids) > 1 &&
                   same(oa_value_string(uniform(ids)), last_run()->invocation_id));
}

/* The run's own trace ends last. */
static const oa_value *detached_from(const fx *expected) {
    (void)expected;
    const oa_value *ids = pluck(langfuse_traces(), "metadata/detached_from_invocation_id");
    const oa_value *own = string(last_run()->invocation_id);
    EACH (id, ids)
        if (id_index + 1 < oa_value_count(ids) ? !oa_value_equal(id, own) : !is_null(id))
            return NULL;
    return own;
}

static const oa_value *trace_id_is_invocation_id(const fx *expected) {
    (void)expected;
    const char *id = last_run()->invocation_id;
    return boolean(same(oa_value_string(dig(last_of(langfuse_traces()), "id")),
                        text_of("%.8s%.4s%.4s%.4s%s", id, id + 9, id + 14, id + 19, id + 24)));
}

static const oa_value *trace_field_unset(const fx *expected) {
    const char *field = strstr(fx_key(expected), "user") ? "userId" : "sessionId";
    return boolean(oa_value_count(langfuse_traces()) == 1 &&
                   is_null(oa_value_get(last_of(langfuse_traces()), field)));
}

static const oa_value *shared_session(const fx *expected) {
    (void)expected;
    return uniform(pluck(langfuse_traces(), "sessionId"));
}

static const oa_value *logged(const char *key) {
    return attributes_of(recorded(LOG_RECORDS), key);
}

static const oa_value *logs_share_trace(const fx *expected) {
    (void)expected;
    return boolean(oa_value_equal(uniform(logged("trace_id")), dig(spans(), "0/trace_id")));
}

static const oa_value *log_traces_differ(const fx *expected) {
    (void)expected;
    return boolean(all_differ(logged("trace_id")));
}

static const oa_value *logs_name_their_nodes(const fx *expected) {
    (void)expected;
    return boolean(oa_value_equal(logged("span_id"), pluck(having(OA "node.name"), "span_id")));
}

static const oa_value *logged_correlation_id(const fx *expected) {
    (void)expected;
    return uniform(logged(CORRELATION_ID));
}

static const oa_value *logged_session_id(const fx *expected) {
    (void)expected;
    return uniform(logged(OA "session_id"));
}

static const oa_value *branch_spans(void) {
    return having(OA "parallel_branches.parent_node_name");
}

static const oa_value *branch_order(const fx *expected) {
    (void)expected;
    return pluck(branch_spans(), "name");
}

static const oa_value *children_close_first(const fx *expected) {
    (void)expected;
    const oa_value *closed = PACK("[]");
    EACH (span, spans()) {
        if (contains(closed, oa_value_get(span, "parent_span_id")))
            return boolean(false);
        push(&closed, oa_value_get(span, "span_id"));
    }
    return boolean(oa_value_count(branch_spans()) > 0);
}

/* The inline branch that failed at first has both events in each attempt. */
static const oa_value *branch_events_follow_attempts(const fx *expected) {
    (void)expected;
    const oa_value *events = where(run_events(), "branch_name", string("vector"));
    return boolean(
        oa_value_equal(PACK("[v, v]", pluck(events, "attempt_index"), pluck(events, "phase")),
                       PACK("[[i, i, i, i], [s, s, s, s]]", 0, 0, 1, 1, "started", "completed",
                            "started", "completed")));
}

static const oa_value *branches_node_count(const fx *expected) {
    (void)expected;
    return count_of(having(OA "parallel_branches.branch_count"));
}

static const oa_value *llm_span_count(const fx *expected) {
    (void)expected;
    return count_of(named(OA "llm.complete"));
}

static const oa_value *calling_node_count(const fx *expected) {
    (void)expected;
    return count_of(distinct(pluck(named(OA "llm.complete"), "parent_span_id")));
}

static const oa_value *generations(void) {
    return where(langfuse_observations(), "type", string("generation"));
}

static const oa_value *generation_count(const fx *expected) {
    (void)expected;
    return count_of(generations());
}

static const oa_value *parents_agree(const fx *expected) {
    (void)expected;
    bool holds = oa_value_count(generations()) > 0;
    EACH (generation, generations())
        holds &= oa_value_equal(oa_value_get(generation, "parent_span_id"),
                                dig(where(spans(), "span_id", oa_value_get(generation, "span_id")),
                                    "0/parent_span_id"));
    return boolean(holds);
}

static const oa_value *no_warning(const fx *expected) {
    (void)expected;
    return boolean(same(oa_value_string(uniform(pluck(generations(), "level"))), "DEFAULT"));
}

static const oa_value *only_duration_measured(const fx *expected) {
    (void)expected;
    return boolean(same(oa_value_string(uniform(pluck(recorded(MEASUREMENTS), "instrument"))),
                        OA "gen_ai.client.operation.duration"));
}

// clang-format off
REGISTER(invariant, "observability sessions",
    {"correlation_id_consistency", one_correlation_id},
    {"correlation_id_consistent_across_traces", one_correlation_id},
    {"correlation_id_uniform_across_tree", correlation_id},
    {"each_invocation_correlation_id_uniform", one_correlation_id_a_run},
    {"correlation_ids_differ_across_invocations", correlation_ids_differ},
    {"correlation_id_is_uuidv4", correlation_ids_are_uuids},
    {"all_correlation_ids_uuidv4", correlation_ids_are_uuids},
    {"session_id_uniform_across_span_tree", session_id},
    {"unique_fan_out_indices_*under", indices_unique_under},
    {"fan_out_index_range", index_range},
    {"attempt_indices", attempt_indices},
    {"sibling_attempt_count_under_invocation", attempt_count},
    {"distinct_trace_ids", trace_ids_differ},
    {"all_instance_trace_ids_distinct", trace_ids_differ},
    {"each_invocation_distinct_trace_id", trace_ids_differ},
    {"no_instance_spans_in_parent_trace", instances_are_elsewhere},
    {"*_span_link_count", link_count},
    {"dispatch_detached_child_trace_id_count", child_trace_count},
    {"detached_invocation_id_equals_parent", roots_share_invocation_id},
    {"each_instance_trace_roots_in_invocation_span_*", roots_share_invocation_id},
    {"all_instance_traces_carry_detached_from_invocation_id", detached_from},
    {"trace_id_equals_invocation_id_dashes_stripped", trace_id_is_invocation_id},
    {"trace_session_id_unset", trace_field_unset},
    {"trace_user_id_unset", trace_field_unset},
    {"all_traces_share_session_id", shared_session},
    {"all_logs_same_trace_id", logs_share_trace},
    {"log_trace_ids_differ_when_detached", log_traces_differ},
    {"log_span_ids_match_active_span_at_emission", logs_name_their_nodes},
    {"all_logs_carry_correlation_id", logged_correlation_id},
    {"all_logs_carry_session_id", logged_session_id},
    {"dispatch_spans_close_in_declaration_order", branch_order},
    {"dispatch_spans_close_before_node_span", children_close_first},
    {"sibling_parallel_branches_node_spans_per_attempt", branches_node_count},
    {"callable_branch_events_report_current_attempt_index", branch_events_follow_attempts},
    {"callable_branch_started_and_completed_carry_*", branch_events_follow_attempts},
    {"llm_provider_span_count", llm_span_count},
    {"inner_node_span_count", calling_node_count},
    {"generation_count", generation_count},
    {"langfuse_parent_matches_otel_parent", parents_agree},
    {"no_warning_level_under_budget", no_warning},
    {"no_token_budget_instrument_observations_without_usage", only_duration_measured});
// clang-format on
