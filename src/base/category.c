/* The table of error categories: for each, its status, whether it is transient, and whether it only
 * carries a cause. error.c looks a category up when it makes an error. A host may use a category
 * that is not listed. */
#include "base/category.h"

#include "base/memory.h"

#include <string.h>

static const oa__category categories[] = {
    /* graph-engine: compiling */
    {"no_declared_entry", OA_ERR_INVALID},
    {"unreachable_node", OA_ERR_INVALID},
    {"dangling_edge", OA_ERR_INVALID},
    {"multiple_outgoing_edges", OA_ERR_INVALID},
    {"conflicting_reducers", OA_ERR_INVALID},
    {"conflicting_projection_forms", OA_ERR_INVALID},
    {"mapping_references_undeclared_field", OA_ERR_INVALID},
    {"reducer_configuration_invalid", OA_ERR_INVALID},

    /* graph-engine: running */
    {"node_exception", OA_ERR_FAILED, .carrier = true},
    {"edge_exception", OA_ERR_FAILED},
    {"reducer_error", OA_ERR_FAILED},
    {"routing_error", OA_ERR_FAILED},
    {"state_validation_error", OA_ERR_INVALID},

    /* pipeline-utilities */
    {"fan_out_count_mode_ambiguous", OA_ERR_INVALID},
    {"fan_out_field_not_list", OA_ERR_INVALID},
    {"fan_out_degraded_update_missing_collect_field", OA_ERR_INVALID},
    {"fan_out_empty", OA_ERR_FAILED},
    {"fan_out_invalid_count", OA_ERR_FAILED},
    {"fan_out_invalid_concurrency", OA_ERR_FAILED},
    {"parallel_branches_no_branches", OA_ERR_INVALID},
    {"parallel_branches_invalid_branch_spec", OA_ERR_INVALID},
    {"parallel_branches_branch_failed", OA_ERR_FAILED, .carrier = true},
    {"checkpoint_not_found", OA_ERR_NOT_FOUND},
    {"checkpoint_save_failed", OA_ERR_IO},
    {"checkpoint_record_invalid", OA_ERR_INVALID},
    {"checkpoint_state_migration_missing", OA_ERR_INVALID},
    {"checkpoint_state_migration_chain_ambiguous", OA_ERR_INVALID},
    {"checkpoint_state_migration_failed", OA_ERR_FAILED},

    /* llm-provider and retrieval-provider */
    {"provider_authentication", OA_ERR_FAILED},
    {"provider_unavailable", OA_ERR_FAILED, .transient = true},
    {"provider_invalid_model", OA_ERR_FAILED},
    {"provider_model_not_loaded", OA_ERR_FAILED, .transient = true},
    {"provider_rate_limit", OA_ERR_FAILED, .transient = true},
    {"provider_invalid_response", OA_ERR_FAILED},
    {"provider_invalid_request", OA_ERR_FAILED},
    {"provider_unsupported_content_block", OA_ERR_FAILED},
    {"structured_output_invalid", OA_ERR_FAILED},

    /* prompt-management */
    {"prompt_not_found", OA_ERR_NOT_FOUND},
    {"prompt_render_error", OA_ERR_FAILED},
    {"prompt_store_unavailable", OA_ERR_IO, .transient = true},
    {"prompt_group_invalid", OA_ERR_INVALID},

    /* sessions */
    {"session_load_failed", OA_ERR_IO},
    {"session_save_failed", OA_ERR_IO},
    {"session_write_conflict", OA_ERR_CONFLICT},
    {"session_state_migration_missing", OA_ERR_INVALID},
    {"session_state_migration_chain_ambiguous", OA_ERR_INVALID},
    {"session_state_migration_failed", OA_ERR_FAILED},

    /* suspension */
    {"suspension_persistence_failed", OA_ERR_IO},
    {"suspension_record_invalid", OA_ERR_INVALID},
    {"suspension_resume_payload_invalid", OA_ERR_INVALID},
    {"suspension_in_unsupported_context", OA_ERR_FAILED},

    /* harness and harness-chat */
    {"harness_session_id_unresolved", OA_ERR_INVALID},
    {"harness_path_classification_ambiguous", OA_ERR_INVALID},
    {"harness_signal_correlation_failed", OA_ERR_INVALID},
    {"harness_signal_subscription_failed", OA_ERR_FAILED},
    {"chat_message_shape_invalid", OA_ERR_INVALID},

    /* Ours */
    {"node_timeout", OA_ERR_TIMEOUT, .transient = true},
    {"replay_miss", OA_ERR_NOT_FOUND},
    {"step_limit_exceeded", OA_ERR_LIMIT},
    {"max_turns_exceeded", OA_ERR_LIMIT},
    {"max_handoffs_exceeded", OA_ERR_LIMIT},
    {"budget_exceeded", OA_ERR_LIMIT},
    {"session_paused", OA_ERR_CONFLICT},
    {"cancelled", OA_ERR_CANCELLED},
};

const oa__category *oa__category_find(const char *name) {
    static const oa__category unlisted = {NULL, OA_ERR_FAILED};
    for (size_t i = 0; name && i < OA__COUNT(categories); i++)
        if (strcmp(categories[i].name, name) == 0)
            return &categories[i];
    return &unlisted;
}
