/* Invariants about the typed events of model and tool calls (graph-engine §6). */
#include "telemetry.h"

#include <fnmatch.h>

static const oa_value *events_of(const char *type) {
    return where(run_events(), "event_type", string(type));
}

/* The events of the type that an invariant's name speaks of. */
static const oa_value *named_events(const fx *invariant_entry) {
    static const struct {
        const char *glob, *type;
    } types[] = {{"*llm_completion*", "LlmCompletionEvent"},     {"*llm_failed*", "LlmFailedEvent"},
                 {"*embedding_failed*", "EmbeddingFailedEvent"}, {"*embedding*", "EmbeddingEvent"},
                 {"*rerank_failed*", "RerankFailedEvent"},       {"*rerank*", "RerankEvent"},
                 {"*tool_call_failed*", "ToolCallFailedEvent"},  {"*tool_call*", "ToolCallEvent"}};
    for (size_t i = 0; i < COUNT(types); i++)
        if (fnmatch(types[i].glob, fx_key(invariant_entry), 0) == 0)
            return events_of(types[i].type);
    give_up(invariant_entry, "names no type of event");
}

static const oa_value *exactly_one(const fx *expected) {
    return boolean(oa_value_count(named_events(expected)) == 1);
}

static const oa_value *none(const fx *expected) {
    return boolean(oa_value_count(named_events(expected)) == 0);
}

/* The events that end a call, one way or the other. */
static const oa_value *endings(void) {
    const oa_value *found = PACK("[]");
    EACH (event, run_events())
        if (oa_value_get(event, "latency_ms"))
            push(&found, event);
    return found;
}

static const oa_value *one_ending(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(endings()) == 1);
}

static const oa_value *each_call_has_its_own_id(const fx *expected) {
    (void)expected;
    const oa_value *ids = pluck(endings(), "call_id");
    bool sound = oa_value_count(ids) > 1 && oa_value_count(distinct(ids)) == oa_value_count(ids);
    EACH (id, ids)
        sound &= oa_value_string(id) && oa_value_count(id) > 0;
    return boolean(sound);
}

static const oa_value *has_latency(const fx *expected) {
    (void)expected;
    const oa_value *latency = oa_value_get(last_of(endings()), "latency_ms");
    return boolean(oa_value_kind(latency) == OA_KIND_FLOAT && oa_value_float(latency) >= 0);
}

static const oa_value *failure_has_no_category(const fx *expected) {
    (void)expected;
    const oa_value *event = last_of(events_of("ToolCallFailedEvent"));
    return boolean(event && !oa_value_get(event, "error_category"));
}

static const oa_value *run_failed_as_the_call_did(const fx *expected) {
    (void)expected;
    return boolean(same(oa_error_derived_category(take_error()),
                        oa_value_string(oa_value_get(last_of(endings()), "error_category"))));
}

static const oa_value *tool_call_is_the_requested_one(const fx *expected) {
    (void)expected;
    const oa_value *asked = dig(last_of(events_of("LlmCompletionEvent")), "output_tool_calls/0/id");
    return boolean(asked &&
                   oa_value_equal(asked, dig(last_of(events_of("ToolCallEvent")), "tool_call_id")));
}

/* ---- Streams. ---- */

static const char *joined_deltas(const oa_value *tokens, const char *kind) {
    const char *text = "";
    EACH (delta, pluck(where(tokens, "delta_kind", string(kind)), "delta"))
        text = text_of("%s%s", text, oa_value_string(delta));
    return text;
}

/* Every token belongs to a completed call, whose tokens count from 0 and spell its text. */
static const oa_value *tokens_make_up_their_calls(const fx *expected) {
    (void)expected;
    const oa_value *all = events_of("LlmTokenEvent");
    size_t claimed = 0;
    bool sound = true;
    EACH (call, events_of("LlmCompletionEvent")) {
        const oa_value *tokens = where(all, "call_id", oa_value_get(call, "call_id"));
        claimed += oa_value_count(tokens);
        EACH (token, tokens)
            sound &= oa_value_equal(dig(token, "chunk_index"), integer((int64_t)token_index));
        sound &=
            same(joined_deltas(tokens, "content"), oa_value_string(dig(call, "output_content")));
    }
    return boolean(sound && claimed > 0 && claimed == oa_value_count(all));
}

static const oa_value *reasoning_became_a_block(const fx *expected) {
    (void)expected;
    const oa_value *block = dig(last_of(recorded("llm_responses")), "message/content/0");
    return boolean(same(oa_value_string(dig(block, "type")), "thinking") &&
                   same(oa_value_string(dig(block, "text")),
                        joined_deltas(events_of("LlmTokenEvent"), "reasoning")));
}

static const oa_value *only_tokens_precede_the_failure(const fx *expected) {
    (void)expected;
    const oa_value *types = PACK("[]");
    EACH (event, run_events())
        if (oa_value_get(event, "call_id"))
            push(&types, dig(event, "event_type"));
    return boolean(
        oa_value_equal(distinct(types), PACK("[s, s]", "LlmTokenEvent", "LlmFailedEvent")) &&
        same(oa_value_string(last_of(types)), "LlmFailedEvent"));
}

// clang-format off
REGISTER(invariant, "observability",
    {"exactly_one_llm_completion_event*", exactly_one},
    {"exactly_one_llm_failed_event*", exactly_one},
    {"exactly_one_terminal_llm_*_event", exactly_one},
    {"exactly_one_embedding_*event_observed", exactly_one},
    {"exactly_one_rerank_*event*", exactly_one},
    {"exactly_one_tool_call_*event_observed", exactly_one},
    {"zero_llm_completion_events_*", none},
    {"zero_embedding_events_on_failed_call", none},
    {"zero_rerank_*_events*", none},
    {"zero_tool_call_*events_on_*", none},
    {"success_one_tool_call_event_zero_failed", one_ending},
    {"failure_one_tool_call_failed_event_zero_success", one_ending},
    {"no_per_attempt_typed_event_for_caught_transient", one_ending},
    {"all_call_ids_*", each_call_has_its_own_id},
    {"call_ids_*distinct*", each_call_has_its_own_id},
    {"*_event_call_id_present_and_non_empty", each_call_has_its_own_id},
    {"completion_and_failed_event_call_ids_distinct", each_call_has_its_own_id},
    {"two_call_ids_distinct_and_non_null", each_call_has_its_own_id},
    {"latency_ms_present", has_latency},
    {"no_error_category_field_on_tool_failure_event", failure_has_no_category},
    {"failure_surfaces_via_exception_path", run_failed_as_the_call_did},
    {"error_category_matches_raised_exception_category", run_failed_as_the_call_did},
    {"exception_propagates_out_of_rerank_call", run_failed_as_the_call_did},
    {"exception_propagates_out_of_complete", run_failed_as_the_call_did},
    {"tool_call_id_matches_requesting_llm_output_tool_calls_id", tool_call_is_the_requested_one},
    {"ordered_deltas_concatenate_to_assembled_content", tokens_make_up_their_calls},
    {"*token_event_call_id*_terminal_completion_event", tokens_make_up_their_calls},
    {"token_events_group_by_call_id_into_two_streams", tokens_make_up_their_calls},
    {"*_token_events_share_*call_id", tokens_make_up_their_calls},
    {"chunk_index_restarts_at_zero_per_call", tokens_make_up_their_calls},
    {"assembled_response_reflects_successful_attempt_only", tokens_make_up_their_calls},
    {"content_assembles_into_message_content", tokens_make_up_their_calls},
    {"reasoning_assembles_into_terminal_thinking_block", reasoning_became_a_block},
    {"partial_token_events_fire_before_failure", only_tokens_precede_the_failure},
    {"no_llm_token_failed_event_variant_exists", only_tokens_precede_the_failure});
// clang-format on
