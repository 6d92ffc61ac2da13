/* Reads names, ids, counts and settings from an event. The mappings call it. What it gives is
 * exported whatever the flags say, so nothing that could hold a prompt, a reply or state may be
 * added here. */
#include "telemetry/mapping/safe_fields.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

#include <inttypes.h>
#include <string.h>

/* Where a safe field lies in the event's fields. A value of another kind is not exported. */
typedef struct place {
    oa_kind kind;
    const char *path[3];
} place;

static const place places[OA__SAFE_FIELD_COUNT] = {
    [OA__ORIGINAL_RUN_ID] = {OA_KIND_STRING, {"run_id"}},
    [OA__ENTRY_NODE] = {OA_KIND_STRING, {"entry_node"}},
    [OA__FINAL_NODE] = {OA_KIND_STRING, {"final_node"}},
    [OA__ITEM_COUNT] = {OA_KIND_INT, {"fan_out_config", "item_count"}},
    [OA__CONCURRENCY] = {OA_KIND_INT, {"fan_out_config", "concurrency"}},
    [OA__FAN_OUT_POLICY] = {OA_KIND_STRING, {"fan_out_config", "error_policy"}},
    [OA__BRANCH_COUNT] = {OA_KIND_INT, {"parallel_branches_config", "branch_count"}},
    [OA__BRANCHES_POLICY] = {OA_KIND_STRING, {"parallel_branches_config", "error_policy"}},
    [OA__SIGNAL_ID] = {OA_KIND_STRING, {"descriptor", "signal_id"}},
    [OA__PROVIDER] = {OA_KIND_STRING, {"provider"}},
    [OA__MODEL] = {OA_KIND_STRING, {"model"}},
    [OA__RESPONSE_MODEL] = {OA_KIND_STRING, {"response_model"}},
    [OA__RESPONSE_ID] = {OA_KIND_STRING, {"response_id"}},
    [OA__LATENCY_MS] = {OA_KIND_FLOAT, {"latency_ms"}},
    [OA__REUSED_FROM] = {OA_KIND_STRING, {"reused_from"}},
    [OA__BATCHED] = {OA_KIND_BOOL, {"batched"}},
    [OA__COST] = {OA_KIND_FLOAT, {"cost"}},
    [OA__INPUT_TOKENS] = {OA_KIND_INT, {"usage", "input_tokens"}},
    [OA__PROMPT_NAME] = {OA_KIND_STRING, {"active_prompt", "name"}},
    [OA__PROMPT_VERSION] = {OA_KIND_STRING, {"active_prompt", "version"}},
    [OA__PROMPT_LABEL] = {OA_KIND_STRING, {"active_prompt", "label"}},
    [OA__TEMPLATE_HASH] = {OA_KIND_STRING, {"active_prompt", "template_hash"}},
    [OA__RENDERED_HASH] = {OA_KIND_STRING, {"active_prompt", "rendered_hash"}},
    [OA__PROMPT_GROUP] = {OA_KIND_STRING, {"active_prompt_group", "group_name"}},
    [OA__LLM_ATTEMPT_INDEX] = {OA_KIND_INT, {"llm_attempt_index"}},
    [OA__RETRY_REASON] = {OA_KIND_STRING, {"retry_reason"}},
    [OA__STRUCTURED_OUTPUT_PATH] = {OA_KIND_STRING, {"structured_output_path"}},
    [OA__FINISH_REASON] = {OA_KIND_STRING, {"finish_reason"}},
    [OA__FIRST_TOKEN_TIME_NS] = {OA_KIND_INT, {"first_token_time_ns"}},
    [OA__PROMPT_TOKENS] = {OA_KIND_INT, {"usage", "prompt_tokens"}},
    [OA__COMPLETION_TOKENS] = {OA_KIND_INT, {"usage", "completion_tokens"}},
    [OA__TOTAL_TOKENS] = {OA_KIND_INT, {"usage", "total_tokens"}},
    [OA__CACHE_READ_TOKENS] = {OA_KIND_INT, {"usage", "cached_tokens"}},
    [OA__CACHE_CREATION_TOKENS] = {OA_KIND_INT, {"usage", "cache_creation_tokens"}},
    [OA__REASONING_TOKENS] = {OA_KIND_INT, {"usage", "reasoning_tokens"}},
    [OA__TEMPERATURE] = {OA_KIND_FLOAT, {"request_params", "temperature"}},
    [OA__MAX_TOKENS] = {OA_KIND_INT, {"request_params", "max_tokens"}},
    [OA__TOP_P] = {OA_KIND_FLOAT, {"request_params", "top_p"}},
    [OA__SEED] = {OA_KIND_INT, {"request_params", "seed"}},
    [OA__FREQUENCY_PENALTY] = {OA_KIND_FLOAT, {"request_params", "frequency_penalty"}},
    [OA__PRESENCE_PENALTY] = {OA_KIND_FLOAT, {"request_params", "presence_penalty"}},
    [OA__STOP_SEQUENCES] = {OA_KIND_LIST, {"request_params", "stop_sequences"}},
    [OA__LANGFUSE_PROMPT_NAME] = {OA_KIND_STRING,
                                  {"observability_entities", "langfuse_prompt", "name"}},
    [OA__LANGFUSE_PROMPT_VERSION] = {OA_KIND_INT,
                                     {"observability_entities", "langfuse_prompt", "version"}},
    [OA__INPUT_BUDGET] = {OA_KIND_INT, {"token_budget", "input_max_tokens"}},
    [OA__TOTAL_BUDGET] = {OA_KIND_INT, {"token_budget", "total_max_tokens"}},
    [OA__DIMENSIONS] = {OA_KIND_INT, {"dimensions"}},
    [OA__INPUT_TYPE] = {OA_KIND_STRING, {"request_params", "input_type"}},
    [OA__TOP_K] = {OA_KIND_INT, {"top_k"}},
    [OA__RESULT_COUNT] = {OA_KIND_INT, {"result_count"}},
    [OA__SEARCH_UNITS] = {OA_KIND_INT, {"usage", "search_units"}},
    [OA__TOOL_NAME] = {OA_KIND_STRING, {"tool_name"}},
    [OA__TOOL_CALL_ID] = {OA_KIND_STRING, {"tool_call_id"}},
};

static const oa_value *find(oa__safe_field field, const oa_event *event) {
    const place *at = &places[field];
    const oa_value *value = oa_event_fields(event);
    for (size_t i = 0; value && i < OA__COUNT(at->path) && at->path[i]; i++)
        value = oa_value_get(value, at->path[i]);
    oa_kind kind = oa_value_kind(value);
    return kind == at->kind || (kind == OA_KIND_INT && at->kind == OA_KIND_FLOAT) ? value : NULL;
}

static oa_datum read_as_listed(oa__safe_field field, const oa_event *event,
                               oa__attributes *attributes) {
    const oa_value *value = find(field, event);
    if (value && places[field].kind == OA_KIND_FLOAT)
        return (oa_datum){.kind = OA_KIND_FLOAT, .number = oa_value_float(value)};
    return oa__attributes_value(attributes, value);
}

static oa_datum size_of(const oa_event *event, const char *name) {
    const oa_value *value = oa_value_get(oa_event_fields(event), name);
    return oa_value_kind(value) == OA_KIND_NULL ? OA__ABSENT
                                                : oa__datum_int((int64_t)oa_value_count(value));
}

static oa_datum namespace_of(const oa_event *event, oa__attributes *attributes) {
    oa_datum *names;
    oa_datum list = oa__attributes_list(attributes, oa_event_namespace_count(event), &names);
    for (size_t i = 0; i < list.count; i++)
        names[i] = oa__attributes_string(attributes, oa_event_namespace_at(event, i));
    return list;
}

static oa_datum list_of_one(oa_datum item, oa__attributes *attributes) {
    if (item.kind == OA_KIND_NULL)
        return item;
    oa_datum *items;
    oa_datum list = oa__attributes_list(attributes, 1, &items);
    if (items)
        *items = item;
    return list;
}

/* One identifying member of each tool call that the model asked for (§5.5.10). */
static oa_datum tool_call_column(const oa_event *event, const char *member,
                                 oa__attributes *attributes) {
    const oa_value *calls = oa_value_get(oa_event_fields(event), "output_tool_calls");
    if (oa_value_count(calls) == 0)
        return OA__ABSENT;
    oa_datum *items;
    oa_datum list = oa__attributes_list(attributes, oa_value_count(calls), &items);
    for (size_t i = 0; i < list.count; i++) {
        const char *text = oa_value_string(oa_value_get(oa_value_at(calls, i), member));
        items[i] = oa__attributes_string(attributes, text ? text : "");
    }
    return list;
}

/* A tool has no taxonomy of failures, and to the graph every carrier is a `node_exception`. */
static const char *error_category(const oa_event *event) {
    const oa_error *error = oa_event_error(event);
    const oa_scope *scope = oa_event_scope(event);
    if (!error || oa_scope_get_kind(scope) == OA_SCOPE_TOOL)
        return NULL;
    if (oa__scope_is_call(scope))
        return oa_error_derived_category(error);
    /* What an inline branch or a child's middleware raised has not met its carrier yet. */
    oa_scope_kind kind = oa_scope_get_kind(scope);
    bool bare = (kind == OA_SCOPE_BRANCH || kind == OA_SCOPE_INSTANCE) &&
                !oa_value_get(oa_error_fields(error), "node") &&
                oa_error_status(error) != OA_ERR_CANCELLED;
    const char *category = oa_error_category(error);
    return category && !bare && !oa_error_is_carrier(error) ? category : "node_exception";
}

/* C has no class names, so an error without a type is known by its category or its status. */
static const char *error_type(const oa_error *error) {
    for (const oa_error *link = error; link; link = oa_error_cause(link))
        if (oa_error_type(link))
            return oa_error_type(link);
    const char *category = oa_error_derived_category(error);
    return category || !error ? category : oa_status_name(oa_error_status(error));
}

static oa_datum original_run_id(const oa_event *event, oa__attributes *attributes) {
    oa_datum id = read_as_listed(OA__ORIGINAL_RUN_ID, event, attributes);
    bool resumed = id.kind == OA_KIND_STRING && strcmp(id.text, oa_event_invocation_id(event)) != 0;
    return resumed ? id : OA__ABSENT;
}

static oa_datum final_status(const oa_event *event) {
    if (find(OA__SIGNAL_ID, event))
        return OA__ABSENT;
    return oa_event_error(event) ? OA__LITERAL("failed") : OA__LITERAL("completed");
}

static oa_datum budget_exceeded(const oa_event *event) {
    oa__bound bounds[OA__MAX_BOUNDS];
    size_t count = oa__budget_bounds(event, bounds);
    bool exceeded = false;
    for (size_t i = 0; i < count; i++)
        exceeded |= bounds[i].used > bounds[i].allowed;
    return count ? oa__datum_bool(exceeded) : OA__ABSENT;
}

static oa_datum genai_provider(const oa_event *event, oa__attributes *attributes) {
    const oa_value *provider = find(OA__PROVIDER, event);
    return oa__value_is(provider, "gemini") ? OA__LITERAL("gcp.gemini")
                                            : oa__attributes_value(attributes, provider);
}

/* The conventions have no name for a rerank. */
static oa_datum genai_operation(const oa_scope *scope) {
    switch (oa_scope_get_kind(scope)) {
    case OA_SCOPE_LLM: return OA__LITERAL("chat");
    case OA_SCOPE_EMBEDDING: return OA__LITERAL("embeddings");
    case OA_SCOPE_TOOL: return OA__LITERAL("execute_tool");
    default: return scope->runs_agent ? OA__LITERAL("invoke_agent") : OA__ABSENT;
    }
}

static oa_datum at_least(int64_t least, int64_t integer) {
    return integer >= least ? oa__datum_int(integer) : OA__ABSENT;
}

static oa_datum tokens_less(oa_datum whole, oa__safe_field part, const oa_event *event) {
    int64_t tokens = oa_value_int(find(part, event));
    if (whole.kind != OA_KIND_INT)
        return whole;
    return oa__datum_int(tokens < whole.integer ? whole.integer - tokens : 0);
}

static oa_datum input_tokens(const oa_event *event, oa__attributes *attributes) {
    bool is_chat = oa_scope_get_kind(oa_event_scope(event)) == OA_SCOPE_LLM;
    return read_as_listed(is_chat ? OA__PROMPT_TOKENS : OA__INPUT_TOKENS, event, attributes);
}

oa_datum oa__safe_field_read(oa__safe_field field, const oa_event *event,
                             oa__attributes *attributes) {
    const oa_scope *scope = oa_event_scope(event);
    switch (field) {
    case OA__INVOCATION_ID: return oa__attributes_string(attributes, oa_event_invocation_id(event));
    case OA__ORIGINAL_RUN_ID: return original_run_id(event, attributes);
    case OA__CORRELATION_ID:
        return oa__attributes_string(attributes, oa_event_correlation_id(event));
    case OA__SESSION_ID: return oa__attributes_string(attributes, oa_event_session_id(event));
    case OA__SPEC_VERSION: return OA__LITERAL(OA_SPEC_VERSION);
    case OA__IMPLEMENTATION_NAME: return OA__LITERAL("openarmature-c");
    case OA__IMPLEMENTATION_VERSION: return OA__LITERAL(OA_VERSION);
    case OA__NODE_NAME: return oa__attributes_string(attributes, oa_event_node_name(event));
    case OA__SCOPE_NAME: return oa__attributes_string(attributes, oa_scope_name(scope));
    case OA__PARENT_NAME:
        return oa__attributes_string(attributes, oa_scope_name(oa_scope_parent(scope)));
    case OA__GRAPH_NAME: return oa__attributes_string(attributes, oa_scope_graph_name(scope));
    case OA__NAMESPACE: return namespace_of(event, attributes);
    case OA__STEP: return at_least(0, oa_event_step(event));
    case OA__ATTEMPT_INDEX: return oa__datum_int(oa_event_attempt_index(event));
    case OA__FAN_OUT_INDEX: return at_least(0, oa_event_fan_out_index(event));
    case OA__BRANCH_NAME: return oa__attributes_string(attributes, oa_event_branch_name(event));
    case OA__CONCURRENCY: return oa__datum_int(oa_value_int(find(field, event))); /* 0: unbounded */
    case OA__FINAL_STATUS: return final_status(event);
    case OA__ERROR_CATEGORY: return oa__attributes_string(attributes, error_category(event));
    case OA__ERROR_TYPE:
        return oa__attributes_string(attributes, error_type(oa_event_error(event)));
    case OA__GENAI_PROVIDER: return genai_provider(event, attributes);
    case OA__GENAI_OPERATION: return genai_operation(scope);
    case OA__INPUT_TOKENS: return input_tokens(event, attributes);
    case OA__UNCACHED_TOKENS:
        return tokens_less(
            tokens_less(input_tokens(event, attributes), OA__CACHE_READ_TOKENS, event),
            OA__CACHE_CREATION_TOKENS, event);
    case OA__ANSWER_TOKENS:
        return tokens_less(read_as_listed(OA__COMPLETION_TOKENS, event, attributes),
                           OA__REASONING_TOKENS, event);
    case OA__FINISH_REASONS:
        return list_of_one(read_as_listed(OA__FINISH_REASON, event, attributes), attributes);
    case OA__TOOL_CALL_COUNT: return at_least(1, size_of(event, "output_tool_calls").integer);
    case OA__TOOL_CALL_NAMES: return tool_call_column(event, "name", attributes);
    case OA__TOOL_CALL_IDS: return tool_call_column(event, "id", attributes);
    case OA__BUDGET_EXCEEDED: return budget_exceeded(event);
    case OA__INPUT_COUNT: return size_of(event, "input_strings");
    case OA__QUERY_LENGTH: return size_of(event, "query");
    case OA__DOCUMENT_COUNT: return size_of(event, "documents");
    default: return read_as_listed(field, event, attributes);
    }
}

const char *oa__span_name(const oa_scope *scope, oa__attributes *attributes) {
    switch (oa_scope_get_kind(scope)) {
    case OA_SCOPE_INVOCATION: return "openarmature.invocation";
    case OA_SCOPE_LLM: return "openarmature.llm.complete";
    case OA_SCOPE_EMBEDDING: return "openarmature.embedding.complete";
    case OA_SCOPE_RERANK: return "openarmature.rerank.complete";
    case OA_SCOPE_TOOL: return "openarmature.tool.call";
    default: return oa__datum_string(oa__attributes_string(attributes, oa_scope_name(scope)));
    }
}

const oa_scope *oa__trace_root(const oa_scope *scope) {
    while (oa_scope_get_kind(scope) != OA_SCOPE_INVOCATION)
        scope = oa_scope_parent(scope);
    return scope;
}

bool oa__read_id(const oa_value *ids, const char *name, uint8_t *out, size_t size) {
    const oa_value *hex = oa_value_get(ids, name);
    return oa_value_string(hex) && oa_value_count(hex) == 2 * size &&
           oa__hex_decode(oa_value_string(hex), size, out);
}

static bool total_tokens(const oa_event *event, int64_t *total) {
    const oa_value *reported = find(OA__TOTAL_TOKENS, event);
    const oa_value *input = find(OA__PROMPT_TOKENS, event);
    const oa_value *output = find(OA__COMPLETION_TOKENS, event);
    *total = oa_value_int(reported);
    return reported || (input && output &&
                        !__builtin_add_overflow(oa_value_int(input), oa_value_int(output), total));
}

size_t oa__budget_bounds(const oa_event *event, oa__bound bounds[OA__MAX_BOUNDS]) {
    const oa_value *input_budget = find(OA__INPUT_BUDGET, event);
    const oa_value *total_budget = find(OA__TOTAL_BUDGET, event);
    const oa_value *input = find(OA__PROMPT_TOKENS, event);
    int64_t total;
    size_t count = 0;
    if (input_budget && input)
        bounds[count++] = (oa__bound){"input", oa_value_int(input), oa_value_int(input_budget)};
    if (total_budget && total_tokens(event, &total))
        bounds[count++] = (oa__bound){"total", total, oa_value_int(total_budget)};
    return count;
}

oa_datum oa__budget_warning(const oa_event *event, oa__attributes *attributes) {
    oa__bound bounds[OA__MAX_BOUNDS];
    size_t count = oa__budget_bounds(event, bounds);
    OA__BUFFER(text);
    for (size_t i = 0; i < count; i++)
        if (bounds[i].used > bounds[i].allowed)
            oa__buffer_format(&text, "%s%s %" PRId64 " > %" PRId64,
                              text.length ? "; " : "token budget exceeded: ", bounds[i].kind,
                              bounds[i].used, bounds[i].allowed);
    return text.length || text.failed ? oa__attributes_take(attributes, &text) : OA__ABSENT;
}
