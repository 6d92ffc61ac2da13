/* The Langfuse observer: maps each scope that closes to a span with the attributes that Langfuse's
 * OTLP route reads (observability §8). The graph's event queue calls it, in order for each
 * invocation. Langfuse has no record for a trace, so the invocation's span stands for it. */
#include "base/clock.h"
#include "base/format/json.h"
#include "base/options.h"
#include "base/text.h"
#include "graph/events/scope.h"
#include "telemetry/mapping/langfuse_json.h"
#include "telemetry/mapping/mapping.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#define OBSERVATION "langfuse.observation."
#define SAMPLED 0x01

static const oa__member prompt_members[] = {
    {"name", OA__PROMPT_NAME},
    {"version", OA__PROMPT_VERSION},
    {"label", OA__PROMPT_LABEL},
    {"template_hash", OA__TEMPLATE_HASH},
    {"rendered_hash", OA__RENDERED_HASH},
    {0},
};

static const oa__member budget_members[] = {
    {"input_max_tokens", OA__INPUT_BUDGET}, {"total_max_tokens", OA__TOTAL_BUDGET}, {0}};

static const oa__member parameter_members[] = {
    {"temperature", OA__TEMPERATURE},
    {"max_tokens", OA__MAX_TOKENS},
    {"top_p", OA__TOP_P},
    {"seed", OA__SEED},
    {"frequency_penalty", OA__FREQUENCY_PENALTY},
    {"presence_penalty", OA__PRESENCE_PENALTY},
    {"stop_sequences", OA__STOP_SEQUENCES},
    {0},
};

/* Langfuse adds up the keys that hold "input", and those that hold "output", so none may overlap.
 */
static const oa__member usage_members[] = {
    {"input", OA__UNCACHED_TOKENS},
    {"input_cached_tokens", OA__CACHE_READ_TOKENS},
    {"input_cache_creation", OA__CACHE_CREATION_TOKENS},
    {"output", OA__ANSWER_TOKENS},
    {"output_reasoning_tokens", OA__REASONING_TOKENS},
    {"total", OA__TOTAL_TOKENS},
    {"searchUnits", OA__SEARCH_UNITS},
    {0},
};

static const oa__member cost_members[] = {{"total", OA__COST}, {0}};

static const oa__member input_stub[] = {
    {"entry_node", OA__ENTRY_NODE}, {"correlation_id", OA__CORRELATION_ID}, {0}};
static const oa__member output_stub[] = {
    {"final_node", OA__FINAL_NODE}, {"status", OA__FINAL_STATUS}, {0}};

/* A metadata key and its one source. A table ends with an empty row. */
typedef struct row {
    oa__key key;
    oa__safe_field field;
    oa__harvest harvest;
    const oa__member *members;
} row;

static const row trace_rows[] = {
    {OA__KEY_ENTRY_NODE, OA__ENTRY_NODE},
    {OA__KEY_SPEC_VERSION, OA__SPEC_VERSION},
    {OA__KEY_IMPLEMENTATION_NAME, OA__IMPLEMENTATION_NAME},
    {OA__KEY_IMPLEMENTATION_VERSION, OA__IMPLEMENTATION_VERSION},
    {OA__KEY_INVOCATION_ID, OA__INVOCATION_ID},
    {0},
};

static const row place_rows[] = {
    {OA__KEY_NAMESPACE, OA__NAMESPACE},
    {OA__KEY_STEP, OA__STEP},
    {OA__KEY_ATTEMPT_INDEX, OA__ATTEMPT_INDEX},
    {OA__KEY_FAN_OUT_INDEX, OA__FAN_OUT_INDEX},
    {OA__KEY_BRANCH_NAME, OA__BRANCH_NAME},
    {OA__KEY_SUBGRAPH_NAME, OA__GRAPH_NAME},
    {0},
};

static const row fan_out_rows[] = {
    {OA__KEY_FAN_OUT_ITEM_COUNT, OA__ITEM_COUNT},
    {OA__KEY_FAN_OUT_CONCURRENCY, OA__CONCURRENCY},
    {OA__KEY_FAN_OUT_ERROR_POLICY, OA__FAN_OUT_POLICY},
    {0},
};

static const row instance_rows[] = {{OA__KEY_FAN_OUT_PARENT_NODE_NAME, OA__SCOPE_NAME}, {0}};

static const row branches_rows[] = {
    {OA__KEY_PARALLEL_BRANCHES_BRANCH_COUNT, OA__BRANCH_COUNT},
    {OA__KEY_PARALLEL_BRANCHES_ERROR_POLICY, OA__BRANCHES_POLICY},
    {0},
};

static const row branch_rows[] = {{OA__KEY_PARALLEL_BRANCHES_PARENT_NODE_NAME, OA__PARENT_NAME},
                                  {0}};

static const row generation_rows[] = {
    {OA__KEY_FINISH_REASON, OA__FINISH_REASON},
    {OA__KEY_SYSTEM, OA__PROVIDER},
    {OA__KEY_RESPONSE_MODEL, OA__RESPONSE_MODEL},
    {OA__KEY_RESPONSE_ID, OA__RESPONSE_ID},
    {OA__KEY_REUSED_FROM, OA__REUSED_FROM},
    {OA__KEY_BATCHED, OA__BATCHED},
    {OA__KEY_PROMPT, .members = prompt_members},
    {OA__KEY_PROMPT_GROUP_NAME, OA__PROMPT_GROUP},
    {OA__KEY_TOKEN_BUDGET, .members = budget_members},
    {OA__KEY_TOKEN_BUDGET_EXCEEDED, OA__BUDGET_EXCEEDED},
    {OA__KEY_REQUEST_EXTRAS, .harvest = OA__LLM_EXTRAS},
    {0},
};

static const row embedding_rows[] = {
    {OA__KEY_INPUT_COUNT, OA__INPUT_COUNT},          {OA__KEY_DIMENSIONS, OA__DIMENSIONS},
    {OA__KEY_PROVIDER_RESPONSE_ID, OA__RESPONSE_ID}, {OA__KEY_REUSED_FROM, OA__REUSED_FROM},
    {OA__KEY_PROMPT_GROUP_NAME, OA__PROMPT_GROUP},   {0},
};

static const row retriever_rows[] = {
    {OA__KEY_QUERY_LENGTH, OA__QUERY_LENGTH},
    {OA__KEY_DOCUMENT_COUNT, OA__DOCUMENT_COUNT},
    {OA__KEY_TOP_K, OA__TOP_K},
    {OA__KEY_RESULT_COUNT, OA__RESULT_COUNT},
    {OA__KEY_PROVIDER_RESPONSE_ID, OA__RESPONSE_ID},
    {OA__KEY_REUSED_FROM, OA__REUSED_FROM},
    {OA__KEY_PROMPT_GROUP_NAME, OA__PROMPT_GROUP},
    {0},
};

static const row tool_rows[] = {
    {OA__KEY_TOOL_NAME, OA__TOOL_NAME}, {OA__KEY_TOOL_CALL_ID, OA__TOOL_CALL_ID}, {0}};

static const struct shape {
    const char *type;
    const row *rows;
    oa__harvest input;
    oa__harvest output;
} shapes[] = {
    [OA_SCOPE_INVOCATION] = {"span"},
    [OA_SCOPE_NODE] = {"span"},
    [OA_SCOPE_SUBGRAPH] = {"span"},
    [OA_SCOPE_FAN_OUT] = {"span", fan_out_rows},
    [OA_SCOPE_INSTANCE] = {"span", instance_rows},
    [OA_SCOPE_BRANCHES] = {"span", branches_rows},
    [OA_SCOPE_BRANCH] = {"span", branch_rows},
    [OA_SCOPE_LLM] = {"generation", generation_rows, OA__INPUT_MESSAGES, OA__OUTPUT_CONTENT},
    [OA_SCOPE_EMBEDDING] = {"embedding", embedding_rows, OA__INPUT_STRINGS, OA__OUTPUT_VECTORS},
    [OA_SCOPE_RERANK] = {"retriever", retriever_rows, OA__QUERY_AND_DOCUMENTS, OA__OUTPUT_RESULTS},
    [OA_SCOPE_TOOL] = {"tool", tool_rows, OA__TOOL_ARGUMENTS, OA__TOOL_RESULT},
};

/* One observation while it is put together. */
typedef struct observation {
    const oa__gate *gate;
    const oa_event *event;
    oa_scope_kind kind;
    oa__attributes *attributes;
    oa__buffer *metadata;
} observation;

static oa_datum safe_field(const observation *self, oa__safe_field which) {
    return oa__safe_field_read(which, self->event, self->attributes);
}

static oa_datum pass(const observation *self, oa__harvest harvest) {
    return oa__gate_pass(self->gate, harvest, self->event, self->attributes).text;
}

static oa_datum object(const observation *self, const oa__member *members) {
    return oa__object_of(members, self->event, self->attributes).text;
}

static oa_datum either(oa_datum first, oa_datum second) {
    return first.kind != OA_KIND_NULL ? first : second;
}

static void put_rows(const observation *self, const row *rows) {
    for (; rows && (rows->field || rows->harvest || rows->members); rows++) {
        if (rows->field)
            oa__metadata_put(self->metadata, rows->key, safe_field(self, rows->field));
        else
            oa__metadata_put_passed(
                self->metadata, rows->key,
                rows->harvest
                    ? oa__gate_pass(self->gate, rows->harvest, self->event, self->attributes)
                    : oa__object_of(rows->members, self->event, self->attributes));
    }
}

static void add_level(const observation *self, oa_datum level, oa_datum message) {
    oa__attributes_add(self->attributes, OBSERVATION "level", level);
    oa__attributes_add(self->attributes, OBSERVATION "status_message", message);
}

/* The one rendering of a failure. Only the four kinds of call show an error's text, and a tool,
 * having no category, repeats as its status whatever of that text the gate let through. */
static void add_failure(const observation *self) {
    oa_datum status = safe_field(self, OA__ERROR_CATEGORY);
    if (oa__scope_is_call(oa_event_scope(self->event))) {
        oa_datum text = pass(self, OA__ERROR_TEXT);
        oa__metadata_put(self->metadata, OA__KEY_ERROR_TYPE, safe_field(self, OA__ERROR_TYPE));
        oa__metadata_put(self->metadata, OA__KEY_ERROR_MESSAGE, text);
        if (self->kind == OA_SCOPE_TOOL)
            status = text;
    }
    add_level(self, OA__LITERAL("ERROR"), status);
}

static void add_generation_warning(const observation *self) {
    oa_datum over_budget = oa__budget_warning(self->event, self->attributes);
    const char *reason = oa__datum_string(safe_field(self, OA__FINISH_REASON));
    bool cut_short =
        reason && (strcmp(reason, "length") == 0 || strcmp(reason, "content_filter") == 0);
    if (over_budget.kind != OA_KIND_NULL || cut_short)
        add_level(self, OA__LITERAL("WARNING"), over_budget);
}

static oa_datum iso_time(oa_datum time_ns, oa__attributes *attributes) {
    time_t seconds = time_ns.integer / (int64_t)OA__NS_PER_S;
    struct tm utc;
    char text[32];
    if (time_ns.kind != OA_KIND_INT || !gmtime_r(&seconds, &utc) ||
        !strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc))
        return OA__ABSENT;
    OA__BUFFER(time);
    oa__buffer_format(&time, "%s.%03dZ", text,
                      (int)(time_ns.integer / (int64_t)OA__NS_PER_MS % 1000));
    return oa__attributes_take(attributes, &time);
}

static void add_generation(const observation *self) {
    oa__attributes *attributes = self->attributes;
    oa__attributes_add(attributes, OBSERVATION "model.parameters", object(self, parameter_members));
    oa__attributes_add(attributes, OBSERVATION "completion_start_time",
                       iso_time(safe_field(self, OA__FIRST_TOKEN_TIME_NS), attributes));
    oa__attributes_add(attributes, OBSERVATION "prompt.name",
                       safe_field(self, OA__LANGFUSE_PROMPT_NAME));
    oa__attributes_add(attributes, OBSERVATION "prompt.version",
                       safe_field(self, OA__LANGFUSE_PROMPT_VERSION));
    if (!oa_event_error(self->event))
        add_generation_warning(self);
}

/* A call is one observation however many requests it took, so it starts with the first of them. */
static void add_call(const observation *self, oa_span *span) {
    oa_datum model = safe_field(self, OA__MODEL);
    if (self->kind == OA_SCOPE_LLM)
        add_generation(self);
    else
        model = either(safe_field(self, OA__RESPONSE_MODEL), model);
    oa__attributes_add(self->attributes, OBSERVATION "model.name", model);
    oa__attributes_add(self->attributes, OBSERVATION "usage_details", object(self, usage_members));
    if (safe_field(self, OA__COST).kind != OA_KIND_NULL)
        oa__attributes_add(self->attributes, OBSERVATION "cost_details",
                           object(self, cost_members));
    oa__attributes_add(self->attributes, OBSERVATION "input", pass(self, shapes[self->kind].input));
    oa__attributes_add(self->attributes, OBSERVATION "output",
                       pass(self, shapes[self->kind].output));
    if (safe_field(self, OA__LLM_ATTEMPT_INDEX).integer > 0)
        span->start_time_ns =
            span->end_time_ns -
            (uint64_t)(safe_field(self, OA__LATENCY_MS).number * (double)OA__NS_PER_MS);
}

static void add_trace_metadata(const observation *self) {
    OA__BUFFER(metadata);
    observation trace = *self;
    trace.metadata = &metadata;
    put_rows(&trace, trace_rows);
    if (oa_scope_parent(oa_event_scope(self->event)))
        oa__metadata_put(&metadata, OA__KEY_DETACHED_FROM_INVOCATION_ID,
                         safe_field(self, OA__INVOCATION_ID));
    oa__attributes_add(self->attributes, "langfuse.trace.metadata",
                       oa__metadata_finish(&metadata, self->event, self->attributes));
}

/* A trace has one span without a parent, and a span cannot change once it is sent. So what follows
 * a signal hangs from the span that paused first. The stub's statuses have no word for a pause, so
 * a paused run has no stub for its output. */
static void add_invocation(const observation *self, oa_span *span,
                           uint8_t first_span_id[OA_SPAN_ID_BYTES]) {
    bool continued =
        oa__read_id(oa_event_fields(self->event), "first_span_id", first_span_id, OA_SPAN_ID_BYTES);
    span->parent_span_id = continued ? first_span_id : NULL;
    if (!continued)
        add_trace_metadata(self);
    bool paused = safe_field(self, OA__FINAL_STATUS).kind == OA_KIND_NULL;
    oa__attributes_add(self->attributes, OBSERVATION "input",
                       either(pass(self, OA__INITIAL_STATE), object(self, input_stub)));
    oa__attributes_add(
        self->attributes, OBSERVATION "output",
        either(pass(self, OA__FINAL_STATE), paused ? OA__ABSENT : object(self, output_stub)));
}

/* Langfuse reads no span links, so they become metadata (§8.5). */
static void put_detached_traces(const observation *self, oa_span *span) {
    enum {
        HEX_LENGTH = 2 * OA_TRACE_ID_BYTES
    };
    oa_datum *ids;
    oa_datum list = oa__attributes_list(self->attributes, span->link_count, &ids);
    for (size_t i = 0; i < list.count; i++) {
        char *hex = oa__attributes_alloc(self->attributes, HEX_LENGTH + 1);
        if (!hex)
            return;
        oa__hex_encode(span->links[i].trace_id, OA_TRACE_ID_BYTES, hex);
        ids[i] = oa__datum_text(hex, HEX_LENGTH);
    }
    oa__metadata_put(self->metadata, OA__KEY_DETACHED, oa__datum_bool(true));
    oa__metadata_put(self->metadata, OA__KEY_DETACHED_CHILD_TRACE_IDS, list);
    span->links = NULL;
    span->link_count = 0;
}

static oa_datum user_id(const observation *self) {
    const oa_value *user = oa_value_get(oa_event_metadata(self->event), "userId");
    if (!user || oa_value_kind(user) == OA_KIND_STRING)
        return oa__attributes_value(self->attributes, user);
    OA__BUFFER(json);
    oa__json_write(&json, user, 0);
    return oa__attributes_take(self->attributes, &json);
}

static bool read_uuid(const char *text, uint8_t out[OA_TRACE_ID_BYTES]) {
    static const char picture[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    char hex[sizeof picture];
    size_t count = 0;
    if (strlen(text) != strlen(picture))
        return false;
    for (size_t i = 0; picture[i]; i++) {
        if (picture[i] == 'x')
            hex[count++] = (char)tolower((unsigned char)text[i]);
        else if (text[i] != '-')
            return false;
    }
    return oa__hex_decode(hex, OA_TRACE_ID_BYTES, out);
}

static void name_trace(const char *invocation_id, uint8_t *id) {
    if (!read_uuid(invocation_id, id))
        oa__sha256(invocation_id, strlen(invocation_id), id);
}

/* A run's own trace is named after its invocation (§8.4.1), whatever trace its caller was in. */
static void place_in_trace(const oa_event *event, oa_span *span, uint8_t id[OA__SHA256_BYTES]) {
    span->trace_flags = SAMPLED;
    if (oa_scope_parent(oa__trace_root(oa_event_scope(event))))
        return;
    name_trace(oa_event_invocation_id(event), id);
    span->trace_id = id;
}

/* Langfuse filters each observation by what it carries itself, so all of them name the trace. */
static void add_trace_fields(const observation *self, oa_span *span) {
    const oa_scope *root = oa__trace_root(oa_event_scope(self->event));
    oa_datum name = oa__attributes_value(
        self->attributes, oa_scope_parent(root) ? root->graph_name : root->identity->trace_name);
    if (self->kind == OA_SCOPE_INVOCATION)
        span->name = oa__datum_string(name);
    oa__attributes_add(self->attributes, "langfuse.trace.name", name);
    oa__attributes_add(self->attributes, "session.id", safe_field(self, OA__SESSION_ID));
    oa__attributes_add(self->attributes, "user.id", user_id(self));
}

static oa_status send_observation(oa__mapping *langfuse, const oa_event *event, oa_error **err) {
    const oa_scope *scope = oa_event_scope(event);
    OA__ATTRIBUTES(attributes);
    OA__BUFFER(metadata);
    observation self = {&langfuse->gate, event, oa_scope_get_kind(scope), &attributes, &metadata};
    oa_span span = oa__mapping_begin_span(langfuse, event, &attributes);
    uint8_t trace_id[OA__SHA256_BYTES];
    uint8_t first_span_id[OA_SPAN_ID_BYTES];
    place_in_trace(event, &span, trace_id);
    if (!oa__mapping_admits(langfuse, &span))
        return OA_OK;
    add_trace_fields(&self, &span);
    oa__attributes_add(&attributes, OBSERVATION "type",
                       oa__attributes_string(&attributes, shapes[self.kind].type));
    if (self.kind == OA_SCOPE_INVOCATION)
        add_invocation(&self, &span, first_span_id);
    else
        put_rows(&self, place_rows);
    put_rows(&self, shapes[self.kind].rows);
    if (oa__scope_is_call(scope))
        add_call(&self, &span);
    if (span.link_count > 0)
        put_detached_traces(&self, &span);
    if (oa_event_error(event))
        add_failure(&self);
    oa__attributes_add(&attributes, OBSERVATION "metadata",
                       oa__metadata_finish(&metadata, event, &attributes));
    return oa__mapping_send_span(langfuse, &span, &attributes, err);
}

/* A call is rendered from its typed event, which comes once, and not from each request's scope. */
static oa_status observe(const oa_event *event, void *data, oa_error **err) {
    oa__mapping *langfuse = data;
    bool request = oa_event_get_kind(event) == OA_EVENT_SCOPE_CLOSED &&
                   oa__scope_is_call(oa_event_scope(event));
    return request || !langfuse->backend->span ? OA_OK : send_observation(langfuse, event, err);
}

oa_status oa_langfuse_observer_new_sized(oa_sink *sink, const oa_langfuse_options *options,
                                         size_t size, oa_observer **out, oa_error **err) {
    *out = NULL;
    oa_langfuse_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, err);
    oa__mapping langfuse = {
        .name = "langfuse", .name_trace = name_trace, .free_hook_data = known.free_data};
    if (status == OA_OK)
        status = oa__gate_for_langfuse(&known, &langfuse.gate, err);
    if (status != OA_OK) {
        if (known.free_data)
            known.free_data(known.data);
        return status;
    }
    uint64_t wanted = OA_EVENT_BIT(OA_EVENT_EMBEDDING) | OA_EVENT_BIT(OA_EVENT_EMBEDDING_FAILED) |
                      OA_EVENT_BIT(OA_EVENT_RERANK) | OA_EVENT_BIT(OA_EVENT_RERANK_FAILED) |
                      OA_EVENT_BIT(OA_EVENT_TOOL_CALL) | OA_EVENT_BIT(OA_EVENT_TOOL_CALL_FAILED);
    if (!langfuse.gate.disable_llm_spans)
        wanted |= OA_EVENT_BIT(OA_EVENT_LLM_COMPLETION) | OA_EVENT_BIT(OA_EVENT_LLM_FAILED);
    return oa__mapping_observe(&langfuse, sink, observe, wanted, out, err);
}
