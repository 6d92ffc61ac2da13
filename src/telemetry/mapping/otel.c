/* The OpenTelemetry observer: maps each scope that closes to a span, and each step's log to a log
 * record (observability §4, §5 and §7). The graph's event queue calls it, in order for each
 * invocation. Prompts, replies and error text reach it only through gate.c. */
#include "base/format/json.h"
#include "base/options.h"
#include "graph/events/scope.h"
#include "telemetry/mapping/mapping.h"
#include "telemetry/mapping/metrics.h"
#include "telemetry/mapping/safe_fields.h"
#include "telemetry/sink.h"

#include <string.h>

#define OA "openarmature."

/* An attribute and its source. A table ends with an empty row. */
typedef struct row {
    const char *key;
    oa__safe_field field;
    oa__harvest harvest;
} row;

static const row run_rows[] = {
    {OA "correlation_id", OA__CORRELATION_ID},
    {OA "session_id", OA__SESSION_ID},
    {0},
};

static const row invocation_rows[] = {
    {OA "invocation_id", OA__INVOCATION_ID},
    {OA "run_id", OA__ORIGINAL_RUN_ID},
    {OA "graph.name", OA__GRAPH_NAME},
    {OA "graph.entry_node", OA__ENTRY_NODE},
    {OA "graph.spec_version", OA__SPEC_VERSION},
    {OA "implementation.name", OA__IMPLEMENTATION_NAME},
    {OA "implementation.version", OA__IMPLEMENTATION_VERSION},
    {0},
};

static const row node_rows[] = {
    {OA "node.name", OA__NODE_NAME},
    {OA "node.namespace", OA__NAMESPACE},
    {OA "node.step", OA__STEP},
    {OA "node.attempt_index", OA__ATTEMPT_INDEX},
    {OA "node.fan_out_index", OA__FAN_OUT_INDEX},
    {OA "node.branch_name", OA__BRANCH_NAME},
    {OA "subgraph.name", OA__GRAPH_NAME},
    {0},
};

static const row fan_out_rows[] = {
    {OA "fan_out.item_count", OA__ITEM_COUNT},
    {OA "fan_out.concurrency", OA__CONCURRENCY},
    {OA "fan_out.error_policy", OA__FAN_OUT_POLICY},
    {0},
};

static const row instance_rows[] = {{OA "fan_out.parent_node_name", OA__SCOPE_NAME}, {0}};

static const row branches_rows[] = {
    {OA "parallel_branches.branch_count", OA__BRANCH_COUNT},
    {OA "parallel_branches.error_policy", OA__BRANCHES_POLICY},
    {0},
};

static const row branch_rows[] = {{OA "parallel_branches.parent_node_name", OA__PARENT_NAME}, {0}};

static const row prompt_rows[] = {
    {OA "prompt.name", OA__PROMPT_NAME},
    {OA "prompt.version", OA__PROMPT_VERSION},
    {OA "prompt.label", OA__PROMPT_LABEL},
    {OA "prompt.template_hash", OA__TEMPLATE_HASH},
    {OA "prompt.rendered_hash", OA__RENDERED_HASH},
    {OA "prompt.group_name", OA__PROMPT_GROUP},
    {OA "prompt.token_budget.input_max_tokens", OA__INPUT_BUDGET},
    {OA "prompt.token_budget.total_max_tokens", OA__TOTAL_BUDGET},
    {0},
};

static const row llm_rows[] = {
    {OA "llm.model", OA__MODEL},
    {OA "llm.attempt_index", OA__LLM_ATTEMPT_INDEX},
    {OA "llm.retry_reason", OA__RETRY_REASON},
    {OA "llm.structured_output.path", OA__STRUCTURED_OUTPUT_PATH},
    {OA "llm.finish_reason", OA__FINISH_REASON},
    {OA "llm.usage.prompt_tokens", OA__PROMPT_TOKENS},
    {OA "llm.usage.completion_tokens", OA__COMPLETION_TOKENS},
    {OA "llm.usage.total_tokens", OA__TOTAL_TOKENS},
    {OA "llm.token_budget.exceeded", OA__BUDGET_EXCEEDED},
    {OA "llm.output.tool_calls.count", OA__TOOL_CALL_COUNT},
    {OA "llm.output.tool_calls.names", OA__TOOL_CALL_NAMES},
    {OA "llm.output.tool_calls.ids", OA__TOOL_CALL_IDS},
    {OA "cost", OA__COST},
    {OA "reused_from", OA__REUSED_FROM},
    {OA "llm.batched", OA__BATCHED},
    {OA "llm.input.messages", .harvest = OA__INPUT_MESSAGES},
    {OA "llm.request.extras", .harvest = OA__LLM_EXTRAS},
    {OA "llm.output.content", .harvest = OA__OUTPUT_CONTENT},
    {OA "llm.output.tool_calls", .harvest = OA__OUTPUT_TOOL_CALLS},
    {0},
};

static const row embedding_rows[] = {
    {OA "embedding.input_count", OA__INPUT_COUNT},
    {OA "embedding.dimensions", OA__DIMENSIONS},
    {OA "embedding.input_type", OA__INPUT_TYPE},
    {OA "cost", OA__COST},
    {OA "reused_from", OA__REUSED_FROM},
    {OA "embedding.input.strings", .harvest = OA__INPUT_STRINGS},
    {OA "embedding.request.extras", .harvest = OA__EMBEDDING_EXTRAS},
    {0},
};

static const row rerank_rows[] = {
    {OA "rerank.query_length", OA__QUERY_LENGTH},
    {OA "rerank.document_count", OA__DOCUMENT_COUNT},
    {OA "rerank.top_k", OA__TOP_K},
    {OA "rerank.result_count", OA__RESULT_COUNT},
    {OA "rerank.search_units", OA__SEARCH_UNITS},
    {OA "cost", OA__COST},
    {OA "reused_from", OA__REUSED_FROM},
    {OA "rerank.query", .harvest = OA__QUERY},
    {OA "rerank.documents", .harvest = OA__DOCUMENTS},
    {OA "rerank.results", .harvest = OA__OUTPUT_RESULTS},
    {0},
};

static const row tool_rows[] = {
    {OA "tool.name", OA__TOOL_NAME},
    {OA "tool.call.id", OA__TOOL_CALL_ID},
    {"error.type", OA__ERROR_TYPE},
    {OA "tool.call.arguments", .harvest = OA__TOOL_ARGUMENTS},
    {OA "tool.call.result", .harvest = OA__TOOL_RESULT},
    {0},
};

/* What `disable_genai_semconv` drops. A call has only the fields of its own kind. */
static const row semconv_rows[] = {
    {"gen_ai.system", OA__PROVIDER},
    {"gen_ai.request.model", OA__MODEL},
    {"gen_ai.request.temperature", OA__TEMPERATURE},
    {"gen_ai.request.max_tokens", OA__MAX_TOKENS},
    {"gen_ai.request.top_p", OA__TOP_P},
    {"gen_ai.request.seed", OA__SEED},
    {"gen_ai.request.frequency_penalty", OA__FREQUENCY_PENALTY},
    {"gen_ai.request.presence_penalty", OA__PRESENCE_PENALTY},
    {"gen_ai.request.stop_sequences", OA__STOP_SEQUENCES},
    {"gen_ai.response.model", OA__RESPONSE_MODEL},
    {"gen_ai.response.id", OA__RESPONSE_ID},
    {"gen_ai.response.finish_reasons", OA__FINISH_REASONS},
    {"gen_ai.usage.input_tokens", OA__INPUT_TOKENS},
    {"gen_ai.usage.output_tokens", OA__COMPLETION_TOKENS},
    {OA "llm.cache_read.input_tokens", OA__CACHE_READ_TOKENS},
    {OA "llm.cache_creation.input_tokens", OA__CACHE_CREATION_TOKENS},
    {0},
};

/* What OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental adds, with the operation's name. */
static const row latest_llm_rows[] = {
    {"gen_ai.provider.name", OA__GENAI_PROVIDER},
    {"gen_ai.input.messages", .harvest = OA__GENAI_INPUT_MESSAGES},
    {"gen_ai.output.messages", .harvest = OA__GENAI_OUTPUT_MESSAGES},
    {0},
};

static const row latest_retrieval_rows[] = {{"gen_ai.provider.name", OA__GENAI_PROVIDER}, {0}};

static const row latest_tool_rows[] = {
    {"gen_ai.tool.name", OA__TOOL_NAME},
    {"gen_ai.tool.call.id", OA__TOOL_CALL_ID},
    {0},
};

static const row exception_rows[] = {
    {"exception.type", OA__ERROR_TYPE},
    {"exception.message", .harvest = OA__ERROR_TEXT},
    {0},
};

static const struct {
    const row *own;
    const row *shared;
    const row *semconv;
    const row *latest;
} tables[] = {
    [OA_SCOPE_INVOCATION] = {invocation_rows},
    [OA_SCOPE_NODE] = {node_rows},
    [OA_SCOPE_SUBGRAPH] = {node_rows},
    [OA_SCOPE_FAN_OUT] = {fan_out_rows, node_rows},
    [OA_SCOPE_INSTANCE] = {instance_rows, node_rows},
    [OA_SCOPE_BRANCHES] = {branches_rows, node_rows},
    [OA_SCOPE_BRANCH] = {branch_rows, node_rows},
    [OA_SCOPE_LLM] = {llm_rows, prompt_rows, semconv_rows, latest_llm_rows},
    [OA_SCOPE_EMBEDDING] = {embedding_rows, prompt_rows, semconv_rows, latest_retrieval_rows},
    [OA_SCOPE_RERANK] = {rerank_rows, prompt_rows, semconv_rows, latest_retrieval_rows},
    [OA_SCOPE_TOOL] = {tool_rows, .latest = latest_tool_rows},
};

static void add_rows(const oa__mapping *otel, const row *rows, const oa_event *event,
                     oa__attributes *attributes) {
    for (; rows && rows->key; rows++)
        oa__attributes_add(attributes, rows->key,
                           rows->field
                               ? oa__safe_field_read(rows->field, event, attributes)
                               : oa__gate_pass(&otel->gate, rows->harvest, event, attributes).text);
}

/* What every span and log record carries (§5.6). */
static void add_run(const oa__mapping *otel, const oa_event *event, oa__attributes *attributes) {
    add_rows(otel, run_rows, event, attributes);
    oa__attributes_add_all(attributes, OA "user.", oa_event_metadata(event));
}

/* Nested metadata is dropped, as §5.8 allows: an approval keeps the tool's arguments there. */
static void add_suspension(const oa_event *event, oa__attributes *attributes) {
    const oa_value *descriptor = oa_value_get(oa_event_fields(event), "descriptor");
    if (!descriptor)
        return;
    oa__attributes_add(attributes, OA "outcome", OA__LITERAL("suspended"));
    const oa_scope *scope = oa_event_scope(event);
    bool inline_branch = oa_scope_get_kind(scope) == OA_SCOPE_BRANCH && !oa_scope_graph_name(scope);
    if (oa_scope_get_kind(scope) != OA_SCOPE_NODE && !inline_branch)
        return;
    oa__attributes_add(attributes, OA "suspension.signal_id",
                       oa__safe_field_read(OA__SIGNAL_ID, event, attributes));
    oa__attributes_add_all(attributes, OA "suspension.metadata.",
                           oa_value_get(descriptor, "metadata"));
}

/* Ties the span to the caller's trace, and to the invocation that this one resumes. */
static void place_in_trace(const oa_event *event, oa_span *span, oa_span_link *resumed) {
    const oa_scope *scope = oa_event_scope(event);
    const oa_scope *root = oa__trace_root(scope);
    span->remote_trace = oa_scope_parent_span_id(root) != NULL;
    if (span->remote_trace)
        span->trace_state = oa_value_string(root->identity->tracestate);
    if (scope != root)
        return;
    span->parent_is_remote = span->remote_trace;
    const oa_value *earlier = oa_value_get(oa_event_fields(event), "resumed_from");
    if (oa__read_id(earlier, "trace_id", resumed->trace_id, OA_TRACE_ID_BYTES) &&
        oa__read_id(earlier, "span_id", resumed->span_id, OA_SPAN_ID_BYTES)) {
        span->links = resumed;
        span->link_count = 1;
    }
}

static oa_status send_failed_span(const oa__mapping *otel, const oa_event *event, oa_span *span,
                                  oa__attributes *attributes, oa_error **err) {
    oa_datum category = oa__safe_field_read(OA__ERROR_CATEGORY, event, attributes);
    oa__attributes_add(attributes, OA "error.category", category);
    OA__ATTRIBUTES(details);
    add_rows(otel, exception_rows, event, &details);
    OA_TRY(oa__attributes_check(&details, err));
    oa_span_event exception = {"exception", span->end_time_ns, details.items, details.count};
    oa_span failed = *span;
    failed.status_message = oa__datum_string(category);
    failed.events = &exception;
    failed.event_count = 1;
    return oa__mapping_send_span(otel, &failed, attributes, err);
}

static oa_status send_span(const oa_event *event, void *data, oa_error **err) {
    oa__mapping *otel = data;
    oa_scope_kind kind = oa_scope_get_kind(oa_event_scope(event));
    if (!otel->backend->span || (kind == OA_SCOPE_LLM && otel->gate.disable_llm_spans))
        return OA_OK;
    OA__ATTRIBUTES(attributes);
    oa_span span = oa__mapping_begin_span(otel, event, &attributes);
    oa_span_link resumed;
    place_in_trace(event, &span, &resumed);
    if (!oa__mapping_admits(otel, &span))
        return OA_OK;
    add_rows(otel, tables[kind].own, event, &attributes);
    add_rows(otel, tables[kind].shared, event, &attributes);
    if (!otel->disable_genai_semconv)
        add_rows(otel, tables[kind].semconv, event, &attributes);
    if (otel->gate.genai_latest) {
        oa__attributes_add(&attributes, "gen_ai.operation.name",
                           oa__safe_field_read(OA__GENAI_OPERATION, event, &attributes));
        add_rows(otel, tables[kind].latest, event, &attributes);
    }
    add_suspension(event, &attributes);
    add_run(otel, event, &attributes);
    if (oa_event_error(event))
        return send_failed_span(otel, event, &span, &attributes, err);
    return oa__mapping_send_span(otel, &span, &attributes, err);
}

static oa_status send_record(const oa__mapping *otel, const oa_event *event, oa_log_level level,
                             const char *name, oa_datum body, oa__attributes *attributes,
                             oa_error **err) {
    const oa_scope *scope = oa_event_scope(event);
    add_run(otel, event, attributes);
    OA_TRY(oa__attributes_check(attributes, err));
    oa_log_record record = {
        .trace_id = oa_scope_trace_id(scope),
        .span_id = oa_scope_span_id(scope),
        .time_ns = oa_event_time_ns(event),
        .event_name = name,
        .body = body.count ? body.text : "",
        .body_length = body.count,
        .attributes = attributes->items,
        .attribute_count = attributes->count,
        .level = level,
        .trace_flags = oa_scope_trace_flags(scope),
    };
    return otel->backend->log(&record, otel->backend->data, err);
}

/* What an attribute cannot hold goes as JSON. Our own prefix is only for our own records. */
static void add_log_attributes(const oa_value *given, bool is_ours, oa__attributes *attributes) {
    for (size_t i = 0; oa_value_key_at(given, i); i++) {
        const char *key = oa_value_string(oa_value_key_at(given, i));
        oa_datum datum = oa__attributes_value(attributes, oa_value_at(given, i));
        if (datum.kind == OA_KIND_NULL) {
            OA__BUFFER(json);
            oa__json_write(&json, oa_value_at(given, i), 0);
            datum = oa__attributes_take(attributes, &json);
        }
        if (is_ours || strncmp(key, OA, strlen(OA)) != 0)
            oa__attributes_add(attributes, key, datum);
    }
}

static oa_status send_log(const oa__mapping *otel, const oa_event *event, oa_error **err) {
    const oa_value *fields = oa_event_fields(event);
    OA__ATTRIBUTES(attributes);
    const char *name = oa_value_string(oa_value_get(fields, "event_name"));
    add_log_attributes(oa_value_get(fields, "attributes"), name != NULL, &attributes);
    return send_record(otel, event, (oa_log_level)oa_value_int(oa_value_get(fields, "level")), name,
                       oa__attributes_value(&attributes, oa_value_get(fields, "text")), &attributes,
                       err);
}

static oa_status report_budget(const oa__mapping *otel, const oa_event *event, oa_error **err) {
    if (otel->enable_metrics)
        OA_TRY(oa__measure_budget(otel->backend, event, err));
    OA__ATTRIBUTES(attributes);
    oa_datum warning = oa__budget_warning(event, &attributes);
    if (!otel->backend->log || warning.kind == OA_KIND_NULL)
        return oa__attributes_check(&attributes, err);
    add_rows(otel, prompt_rows, event, &attributes);
    return send_record(otel, event, OA_LOG_WARNING, OA "token_budget.exceeded", warning,
                       &attributes, err);
}

/* Branches are sent together, in the order of their declaration (§6), each with its true times. */
static oa_status close_scope(oa__mapping *otel, const oa_event *event, oa_error **err) {
    const oa_scope *scope = oa_event_scope(event);
    if (oa_scope_get_kind(scope) == OA_SCOPE_BRANCH)
        return oa__mapping_hold_branch(otel, event, err);
    oa_status before = OA_OK;
    if (oa_scope_get_kind(scope) == OA_SCOPE_BRANCHES)
        before = oa__mapping_release_branches(otel, scope, send_span, err);
    else if (otel->enable_metrics)
        before = oa__measure_request(otel->backend, event, err);
    OA_TRY(send_span(event, otel, err));
    return before;
}

static oa_status observe(const oa_event *event, void *data, oa_error **err) {
    switch (oa_event_get_kind(event)) {
    case OA_EVENT_SCOPE_CLOSED: return close_scope(data, event, err);
    case OA_EVENT_LOG: return send_log(data, event, err);
    default: return report_budget(data, event, err);
    }
}

oa_status oa_otel_observer_new_sized(oa_sink *sink, const oa_otel_options *options, size_t size,
                                     oa_observer **out, oa_error **err) {
    *out = NULL;
    oa_otel_options known;
    oa__mapping otel = {.name = "otel"};
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(oa__gate_for_otel(&known, &otel.gate, err));
    const oa_sink_backend *backend = sink ? oa__sink_backend(sink) : &(oa_sink_backend){0};
    otel.disable_genai_semconv = oa__switch_is_on(known.disable_genai_semconv, false);
    otel.enable_metrics = backend->measure && oa__switch_is_on(known.enable_metrics, false);
    uint64_t wanted = backend->log ? OA_EVENT_BIT(OA_EVENT_LOG) : 0;
    if (backend->log || otel.enable_metrics)
        wanted |= OA_EVENT_BIT(OA_EVENT_LLM_COMPLETION) | OA_EVENT_BIT(OA_EVENT_LLM_FAILED);
    return oa__mapping_observe(&otel, sink, observe, wanted, out, err);
}
