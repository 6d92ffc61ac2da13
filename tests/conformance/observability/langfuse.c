/* Reads spans as Langfuse's server does, and asserts on the traces and observations that result. */
#include "telemetry.h"

#define OBSERVATION "langfuse.observation."

/* Langfuse shows text that is JSON as the structure, and any other as it is. */
static const oa_value *decoded(const oa_value *span, const char *key) {
    const oa_value *text = attribute(span, key);
    const oa_value *structure = text ? from_json(oa_value_string(text)) : NULL;
    return structure ? structure : text;
}

static const oa_value *or_else(const oa_value *value, const oa_value *fallback) {
    return value ? value : fallback;
}

static const oa_value *observation_of(const oa_value *span) {
    const oa_value *usage = or_else(decoded(span, OBSERVATION "usage_details"), PACK("{}"));
    bool failed = same(oa_value_string(oa_value_get(span, "status")), "ERROR");
    bool linked = oa_value_kind(attribute(span, OBSERVATION "prompt.version")) == OA_KIND_INT;
    const oa_value *view = span;
    put(&view, "type", attribute(span, OBSERVATION "type"));
    put(&view, "level",
        or_else(attribute(span, OBSERVATION "level"), string(failed ? "ERROR" : "DEFAULT")));
    put(&view, "statusMessage",
        or_else(attribute(span, OBSERVATION "status_message"),
                oa_value_get(span, "status_message")));
    put(&view, "metadata", decoded(span, OBSERVATION "metadata"));
    put(&view, "input", decoded(span, OBSERVATION "input"));
    put(&view, "output", decoded(span, OBSERVATION "output"));
    put(&view, "model", attribute(span, OBSERVATION "model.name"));
    put(&view, "modelParameters", decoded(span, OBSERVATION "model.parameters"));
    put(&view, "usage", usage);
    put(&view, "usageDetails", usage);
    put(&view, "prompt_entity_link", linked ? attribute(span, OBSERVATION "prompt.name") : NULL);
    return view;
}

static const oa_value *observations_under(const oa_value *parent) {
    const oa_value *list = PACK("[]");
    EACH (span, children_of(recorded(LANGFUSE_SPANS), parent)) {
        const oa_value *view = observation_of(span);
        put(&view, "children", observations_under(span));
        push(&list, view);
    }
    return list;
}

const oa_value *langfuse_observations(void) {
    const oa_value *list = PACK("[]");
    EACH (span, recorded(LANGFUSE_SPANS))
        if (!is_null(oa_value_get(span, "parent_span_id")))
            push(&list, observation_of(span));
    return list;
}

const oa_value *langfuse_traces(void) {
    const oa_value *list = PACK("[]");
    EACH (root, roots_of(recorded(LANGFUSE_SPANS))) {
        const oa_value *trace = observation_of(root);
        put(&trace, "id", oa_value_get(root, "trace_id"));
        put(&trace, "name", attribute(root, "langfuse.trace.name"));
        put(&trace, "metadata", decoded(root, "langfuse.trace.metadata"));
        put(&trace, "sessionId", attribute(root, "session.id"));
        put(&trace, "userId", attribute(root, "user.id"));
        put(&trace, "observations", observations_under(root));
        push(&list, trace);
    }
    return list;
}

static bool input_parses(const fx *expected, const oa_value *observation) {
    return matches(expected, oa_value_get(observation, "input"), MATCH_EXACT, NULL);
}

static bool input_is_cut(const fx *expected, const oa_value *observation) {
    const char *text = oa_value_string(oa_value_get(observation, "input"));
    const char *marker = text ? strstr(text, "…[truncated, ") : NULL;
    return fx_bool(expected) == (marker && same(strchr(marker, 'b'), "bytes total]"));
}

static bool metadata_truncated(const fx *expected, const oa_value *observation) {
    const oa_value *cut = oa_value_get(observation, "metadata");
    const oa_value *full =
        decoded(uncapped(observation, OBSERVATION "type"), OBSERVATION "metadata");
    FX_EACH (entry, expected)
        if (!is_truncated(entry, oa_value_get(cut, fx_key(entry)),
                          oa_value_get(full, fx_key(entry))))
            return false;
    return true;
}

static bool link_is_absent(const fx *expected, const oa_value *observation) {
    return fx_bool(expected) == is_null(oa_value_get(observation, "prompt_entity_link"));
}

static const match_rule rules[] = {
    {"observations", MATCH_UNORDERED},
    {"children", MATCH_UNORDERED},
    {"detached_child_trace_ids", MATCH_UNORDERED},
    {"input", MATCH_EXACT},
    {"output", MATCH_EXACT},
    {"usage*", MATCH_EXACT},
    {"modelParameters", MATCH_EXACT},
    {"implementation_name", 0, names_implementation},
    {"input_parses_as_messages", 0, input_parses},
    {"input_is_raw_string_with_marker", 0, input_is_cut},
    {"metadata_truncation", 0, metadata_truncated},
    {"prompt_entity_link_absent", 0, link_is_absent},
    {0},
};

static const oa_value *trace(const fx *expected) {
    (void)expected;
    const oa_value *traces = of_last_run(langfuse_traces());
    return oa_value_count(traces) == 1 ? last_of(traces) : traces;
}

static const oa_value *traces(const fx *expected) {
    (void)expected;
    return langfuse_traces();
}

static const oa_value *first_trace_unchanged(const fx *expected) {
    (void)expected;
    const oa_value *spans = recorded(LANGFUSE_SPANS);
    const oa_value *in_first = where(spans, "trace_id", dig(spans, "0/trace_id"));
    return boolean(oa_value_equal(distinct(pluck(in_first, "run")), PACK("[i]", 0)));
}

static bool holds_observations(const oa_value *spans) {
    return oa_value_count(where(spans, "attributes/" OBSERVATION "type", string("span"))) > 0;
}

static const oa_value *none_emitted(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded(LANGFUSE_SPANS)) == 0);
}

static const oa_value *some_on_global(const fx *expected) {
    (void)expected;
    return boolean(holds_observations(global_spans()));
}

static const oa_value *none_on_global(const fx *expected) {
    (void)expected;
    return boolean(!holds_observations(global_spans()));
}

static const oa_value *no_payload_on_global(const fx *expected) {
    (void)expected;
    bool found = false;
    EACH (span, global_spans())
        found |= attribute(span, OBSERVATION "input") || attribute(span, OBSERVATION "output") ||
                 oa_value_get(decoded(span, OBSERVATION "metadata"), "error_message");
    return boolean(!found);
}

static const oa_value *none_on_private(const fx *expected) {
    (void)expected;
    return boolean(!holds_observations(recorded(OTEL_SPANS)));
}

// clang-format off
REGISTER(assertion, "observability",
    {"langfuse_trace", trace, 0, rules},
    {"langfuse_traces", traces, MATCH_UNORDERED, rules},
    {"first_trace_unchanged", first_trace_unchanged},
    {"no_langfuse_observations_emitted", none_emitted},
    {"langfuse_observations_on_global", some_on_global},
    {"no_langfuse_observations_on_global", none_on_global},
    {"no_payload_bearing_langfuse_observations_on_global", no_payload_on_global},
    {"no_langfuse_observations_on_private", none_on_private});
// clang-format on

/* A fixture's `metadata` only says what must be there. Isolation is about what must not: no entry
 * of the caller's kind beyond those that it names. */
static bool has_only_named_entries(const fx *expected, const oa_value *holder) {
    const oa_value *metadata = oa_value_get(holder, "metadata");
    EACH (value, metadata) {
        const char *key = oa_value_string(oa_value_key_at(metadata, value_index));
        bool callers = oa_metadata_check(PACK("{s:v}", key, value), NULL) == OA_OK;
        if (callers && !fx_get(expected, key))
            return false;
    }
    return matches(expected, metadata, 0, NULL);
}

static const oa_value *metadata_is_isolated(const fx *expected) {
    static const match_rule strict[] = {{"observations", MATCH_UNORDERED},
                                        {"children", MATCH_UNORDERED},
                                        {"metadata", 0, has_only_named_entries},
                                        {0}};
    return boolean(matches(fx_search(fx_case(), "langfuse_trace"), trace(expected), 0, strict));
}

// clang-format off
REGISTER(invariant, "observability",
    {"fan_out_per_instance_metadata_isolation", metadata_is_isolated},
    {"parallel_branches_per_branch_metadata_isolation", metadata_is_isolated},
    {"outer_dispatch_spans_isolated", metadata_is_isolated},
    {"shared_parent_spans_not_augmented", metadata_is_isolated},
    {"sibling_branch_isolated_from_probe_augmentation", metadata_is_isolated},
    {"sibling_outer_instances_isolated", metadata_is_isolated},
    {"sibling_fan_out_instances_isolated", metadata_is_isolated},
    {"fan_out_node_shared_parent_not_augmented", metadata_is_isolated},
    {"invocation_span_not_augmented", metadata_is_isolated});
// clang-format on
