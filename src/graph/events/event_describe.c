/* Turns an event into one map, under the names of graph-engine §6, for observers that call
 * oa_event_describe(). */
#include "graph/events/event.h"

static const struct {
    const char *name;
    const char *phase;
} kinds[] = {
    [OA_EVENT_NODE_STARTED] = {"node_started", "started"},
    [OA_EVENT_NODE_COMPLETED] = {"node_completed", "completed"},
    [OA_EVENT_NODE_SUSPENDED] = {"node_suspended", "suspended"},
    [OA_EVENT_SCOPE_OPENED] = {"scope_opened"},
    [OA_EVENT_SCOPE_CLOSED] = {"scope_closed"},
    [OA_EVENT_METADATA_ADDED] = {"metadata_added"},
    [OA_EVENT_FAILURE_ISOLATED] = {"failure_isolated"},
    [OA_EVENT_CHECKPOINT_SAVED] = {"checkpoint_saved"},
    [OA_EVENT_CHECKPOINT_MIGRATED] = {"checkpoint_migrated"},
    [OA_EVENT_LOG] = {"log"},
    [OA_EVENT_LLM_COMPLETION] = {"llm_completion"},
    [OA_EVENT_LLM_FAILED] = {"llm_failed"},
    [OA_EVENT_LLM_TOKEN] = {"llm_token"},
    [OA_EVENT_EMBEDDING] = {"embedding"},
    [OA_EVENT_EMBEDDING_FAILED] = {"embedding_failed"},
    [OA_EVENT_RERANK] = {"rerank"},
    [OA_EVENT_RERANK_FAILED] = {"rerank_failed"},
    [OA_EVENT_TOOL_CALL] = {"tool_call"},
    [OA_EVENT_TOOL_CALL_FAILED] = {"tool_call_failed"},
    [OA_EVENT_RUN_ACCEPTED] = {"run_accepted"},
    [OA_EVENT_TOOL_REQUESTED] = {"tool_requested"},
};

typedef struct lineage {
    oa_value *names;
    oa_value *states;
    oa_value *indices;
    oa_value *branches;
} lineage;

static void lineage_clear(lineage *lists) {
    oa_value_free(lists->names);
    oa_value_free(lists->states);
    oa_value_free(lists->indices);
    oa_value_free(lists->branches);
}

static oa_value *index_or_null(int64_t index) {
    return index < 0 ? oa_value_new_null() : oa_value_new_int(index);
}

/* Adds every level down to and including `level`, outermost first. */
static oa_status add_levels(const oa_scope *level, lineage *lists, oa_error **err) {
    if (!level)
        return OA_OK;
    OA_TRY(add_levels(oa__scope_enclosing_level(level), lists, err));
    OA_TRY(oa_value_append(&lists->names, level->node, err));
    OA_TRY(oa_value_append(&lists->states, level->parent_state, err));
    int64_t index = level->kind == OA_SCOPE_INSTANCE ? level->fan_out_index : -1;
    OA_TRY(oa_value_append_take(&lists->indices, OA_TEMP(index_or_null(index)), err));
    oa_value *branch = level->name ? oa_value_ref(level->name) : oa_value_new_null();
    return oa_value_append_take(&lists->branches, &branch, err);
}

oa_status oa_event_describe(const oa_event *event, oa_value **out, oa_error **err) {
    *out = NULL;
    __attribute__((cleanup(lineage_clear))) lineage lists = {
        oa_value_new_list(), oa_value_new_list(), oa_value_new_list(), oa_value_new_list()};
    const oa_scope *place = oa__event_place(event);
    if (place) {
        OA_TRY(add_levels(oa__scope_enclosing_level(place), &lists, err));
        OA_TRY(oa_value_append(&lists.names, place->node, err));
    }
    const oa__identity *identity = event->scope->identity;
    OA_AUTO(oa_value) map = oa_value_pack(
        "{s:s, s:s, s:v, s:v, s:s, s:v, s:I, s:I, s:t, s:s, s:v, s:v, s:v, s:v, s:v, s:s, s:v}",
        "kind", kinds[event->kind].name, "phase", kinds[event->kind].phase, "invocation_id",
        identity->invocation_id, "correlation_id", identity->correlation_id, "node_name",
        oa_event_node_name(event), "namespace", lists.names, "step", oa_event_step(event),
        "attempt_index", (int64_t)oa_event_attempt_index(event), "fan_out_index",
        index_or_null(oa_event_fan_out_index(event)), "branch_name", oa_event_branch_name(event),
        "fan_out_index_chain", lists.indices, "branch_name_chain", lists.branches, "parent_states",
        lists.states, "pre_state", event->pre_state, "post_state", event->post_state, "error",
        oa_error_category(event->error), "caller_invocation_metadata",
        event->describes_metadata ? event->metadata : NULL);
    OA_TRY(oa__made(map, err));
    OA_TRY(oa_value_extend(&map, event->fields, err));
    *out = OA_MOVE(map);
    return OA_OK;
}
