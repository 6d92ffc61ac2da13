/* The metadata keys that a backend mapping may write and a caller therefore may not (observability
 * §3.4 with proposal 0119). The Langfuse mapping can name a key only through these tables. */
#ifndef OA_GRAPH_RUN_METADATA_H
#define OA_GRAPH_RUN_METADATA_H

#include <openarmature/builder.h>

#define OA__RESERVED_KEYS(X)                                                    \
    X(CORRELATION_ID, "correlation_id")                                         \
    X(ENTRY_NODE, "entry_node")                                                 \
    X(SPEC_VERSION, "spec_version")                                             \
    X(DETACHED_CHILD_TRACE_IDS, "detached_child_trace_ids")                     \
    X(NAMESPACE, "namespace")                                                   \
    X(STEP, "step")                                                             \
    X(ATTEMPT_INDEX, "attempt_index")                                           \
    X(FAN_OUT_INDEX, "fan_out_index")                                           \
    X(SUBGRAPH_NAME, "subgraph_name")                                           \
    X(FAN_OUT_ITEM_COUNT, "fan_out_item_count")                                 \
    X(FAN_OUT_CONCURRENCY, "fan_out_concurrency")                               \
    X(FAN_OUT_ERROR_POLICY, "fan_out_error_policy")                             \
    X(FAN_OUT_PARENT_NODE_NAME, "fan_out_parent_node_name")                     \
    X(PROMPT_GROUP_NAME, "prompt_group_name")                                   \
    X(REQUEST_EXTRAS, "request_extras")                                         \
    X(FINISH_REASON, "finish_reason")                                           \
    X(SYSTEM, "system")                                                         \
    X(RESPONSE_MODEL, "response_model")                                         \
    X(RESPONSE_ID, "response_id")                                               \
    X(PROMPT, "prompt")                                                         \
    X(INVOCATION_ID, "invocation_id")                                           \
    X(BRANCH_NAME, "branch_name")                                               \
    X(DETACHED, "detached")                                                     \
    X(DETACHED_FROM_INVOCATION_ID, "detached_from_invocation_id")               \
    X(IMPLEMENTATION_NAME, "implementation_name")                               \
    X(IMPLEMENTATION_VERSION, "implementation_version")                         \
    X(PARALLEL_BRANCHES_BRANCH_COUNT, "parallel_branches_branch_count")         \
    X(PARALLEL_BRANCHES_ERROR_POLICY, "parallel_branches_error_policy")         \
    X(PARALLEL_BRANCHES_PARENT_NODE_NAME, "parallel_branches_parent_node_name") \
    X(ERROR_TYPE, "error_type")                                                 \
    X(ERROR_MESSAGE, "error_message")                                           \
    X(TOKEN_BUDGET, "token_budget")                                             \
    X(TOKEN_BUDGET_EXCEEDED, "token_budget_exceeded")

/* These are reserved by their prefix. */
#define OA__KEY_PREFIX "openarmature_"
#define OA__PREFIXED_KEYS(X)                              \
    X(INPUT_COUNT, OA__KEY_PREFIX "input_count")          \
    X(DIMENSIONS, OA__KEY_PREFIX "dimensions")            \
    X(PROVIDER_RESPONSE_ID, OA__KEY_PREFIX "response_id") \
    X(REUSED_FROM, OA__KEY_PREFIX "reused_from")          \
    X(BATCHED, OA__KEY_PREFIX "batched")                  \
    X(TOOL_NAME, OA__KEY_PREFIX "tool_name")              \
    X(TOOL_CALL_ID, OA__KEY_PREFIX "tool_call_id")        \
    X(QUERY_LENGTH, OA__KEY_PREFIX "query_length")        \
    X(DOCUMENT_COUNT, OA__KEY_PREFIX "document_count")    \
    X(TOP_K, OA__KEY_PREFIX "top_k")                      \
    X(RESULT_COUNT, OA__KEY_PREFIX "result_count")

typedef enum oa__key {
#define OA__KEY_CONSTANT(constant, name) OA__KEY_##constant,
    OA__RESERVED_KEYS(OA__KEY_CONSTANT) OA__PREFIXED_KEYS(OA__KEY_CONSTANT)
#undef OA__KEY_CONSTANT
} oa__key;

const char *oa__key_name(oa__key key);

/* What oa_step_metadata() is to a step. It is in frame.c, with the route. */
const oa_value *oa__route_metadata(const oa_route *route);

#endif
