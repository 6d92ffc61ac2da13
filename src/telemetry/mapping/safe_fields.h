/* What a mapping may read from an event without asking the gate: names, ids, counts and settings.
 * Nothing here comes from a prompt, a reply, the state, a tool's data or an error's text. */
#ifndef OA_TELEMETRY_MAPPING_SAFE_FIELDS_H
#define OA_TELEMETRY_MAPPING_SAFE_FIELDS_H

#include "graph/events/scope.h"
#include "telemetry/mapping/attributes.h"

typedef enum oa__safe_field {
    OA__NO_SAFE_FIELD,
    /* The run. */
    OA__INVOCATION_ID,
    OA__ORIGINAL_RUN_ID,
    OA__CORRELATION_ID,
    OA__SESSION_ID,
    OA__ENTRY_NODE,
    OA__FINAL_NODE,
    OA__SPEC_VERSION,
    OA__IMPLEMENTATION_NAME,
    OA__IMPLEMENTATION_VERSION,
    /* The place. */
    OA__NODE_NAME,
    OA__SCOPE_NAME,
    OA__PARENT_NAME,
    OA__GRAPH_NAME,
    OA__NAMESPACE,
    OA__STEP,
    OA__ATTEMPT_INDEX,
    OA__FAN_OUT_INDEX,
    OA__BRANCH_NAME,
    OA__ITEM_COUNT,
    OA__CONCURRENCY,
    OA__FAN_OUT_POLICY,
    OA__BRANCH_COUNT,
    OA__BRANCHES_POLICY,
    /* The ending. */
    OA__FINAL_STATUS, /* "completed" or "failed", and absent for a pause */
    OA__ERROR_CATEGORY,
    OA__ERROR_TYPE,
    OA__SIGNAL_ID,
    /* Any provider call. */
    OA__PROVIDER,
    OA__GENAI_PROVIDER, /* as the GenAI conventions spell it */
    OA__GENAI_OPERATION,
    OA__MODEL,
    OA__RESPONSE_MODEL,
    OA__RESPONSE_ID,
    OA__LATENCY_MS,
    OA__COST,
    OA__BATCHED,      /* true if it went through a vendor's batch API */
    OA__REUSED_FROM,  /* "cache" or "replay", if no model was asked */
    OA__INPUT_TOKENS, /* under whichever name the kind of call has for them */
    OA__PROMPT_NAME,
    OA__PROMPT_VERSION,
    OA__PROMPT_LABEL,
    OA__TEMPLATE_HASH,
    OA__RENDERED_HASH,
    OA__PROMPT_GROUP,
    /* Chat. */
    OA__LLM_ATTEMPT_INDEX,
    OA__RETRY_REASON,
    OA__STRUCTURED_OUTPUT_PATH,
    OA__FINISH_REASON,
    OA__FINISH_REASONS,
    OA__FIRST_TOKEN_TIME_NS,
    OA__PROMPT_TOKENS,
    OA__COMPLETION_TOKENS,
    OA__TOTAL_TOKENS,
    OA__CACHE_READ_TOKENS,
    OA__CACHE_CREATION_TOKENS,
    OA__REASONING_TOKENS,
    OA__UNCACHED_TOKENS, /* the input, less cache reads and writes */
    OA__ANSWER_TOKENS,   /* the output, less reasoning */
    OA__TEMPERATURE,
    OA__MAX_TOKENS,
    OA__TOP_P,
    OA__SEED,
    OA__FREQUENCY_PENALTY,
    OA__PRESENCE_PENALTY,
    OA__STOP_SEQUENCES,
    OA__TOOL_CALL_COUNT,
    OA__TOOL_CALL_NAMES,
    OA__TOOL_CALL_IDS,
    OA__LANGFUSE_PROMPT_NAME,
    OA__LANGFUSE_PROMPT_VERSION,
    OA__INPUT_BUDGET,
    OA__TOTAL_BUDGET,
    OA__BUDGET_EXCEEDED,
    /* Embedding, rerank and tools. */
    OA__INPUT_COUNT,
    OA__DIMENSIONS,
    OA__INPUT_TYPE,
    OA__QUERY_LENGTH,
    OA__DOCUMENT_COUNT,
    OA__TOP_K,
    OA__RESULT_COUNT,
    OA__SEARCH_UNITS,
    OA__TOOL_NAME,
    OA__TOOL_CALL_ID,
    OA__SAFE_FIELD_COUNT
} oa__safe_field;

/* Absent if the event has no such field. */
oa_datum oa__safe_field_read(oa__safe_field field, const oa_event *event,
                             oa__attributes *attributes);

/* What both backends call the scope (observability §4.5). */
const char *oa__span_name(const oa_scope *scope, oa__attributes *attributes);
/* The invocation, detached or not, at the root of the scope's trace. */
const oa_scope *oa__trace_root(const oa_scope *scope);
/* Decodes an id of `size` bytes that the map has in hex. False if it has none. */
bool oa__read_id(const oa_value *ids, const char *name, uint8_t *out, size_t size);

/* A bound of the prompt's token budget, beside the usage that it is about (§5.5.15). */
typedef struct oa__bound {
    const char *kind; /* "input" or "total" */
    int64_t used;
    int64_t allowed;
} oa__bound;

#define OA__MAX_BOUNDS 2
/* Gives the bounds that are declared and whose counter was reported. */
size_t oa__budget_bounds(const oa_event *event, oa__bound bounds[OA__MAX_BOUNDS]);
/* "token budget exceeded: input 20 > 10". Absent if no bound is. */
oa_datum oa__budget_warning(const oa_event *event, oa__attributes *attributes);

#endif
