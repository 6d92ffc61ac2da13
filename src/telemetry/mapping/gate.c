/* Finds prompts, replies, state and error text in an event, and withholds, redacts, masks or cuts
 * them as the observer's settings say. otel.c and langfuse.c call it, and so does settings.c for
 * `oa audit`. Privacy rests on no other file reading such content from an event. */
#include "telemetry/mapping/gate.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"
#include "graph/events/quotable.h"
#include "llm/redact.h"
#include "telemetry/mapping/genai.h"
#include "telemetry/mapping/marker.h"
#include "telemetry/mapping/mask_sources.h"

/* Masking takes some tens of bytes for each one, so a longer text is cut first. */
#define MAX_MASKED_BYTES ((size_t)1 << 20)

typedef enum channel {
    PROMPTS,
    REPLIES,
    DOCUMENTS,
    VECTORS,
    TOOL_ARGUMENTS,
    TOOL_RESULTS,
    STATE,
    STATE_HOOKS,
    ERROR_TEXT,
    SCORE_REASONS,
    /* The rest are attached by the caller, and so never pass the gate. */
    CALLER_METADATA,
    LOGS,
    SUSPENSIONS,
    SCORES,
    CHANNEL_COUNT
} channel;

/* What decides whether a backend gets a channel. */
typedef enum rule {
    NEVER,
    ALWAYS,
    PAYLOAD_FLAG,
    LLM_FLAGS,
    STATE_FLAG,
    EXCEPTION_FLAG,
    HOOKS
} rule;

static const struct {
    const char *name;
    rule rules[OA__BACKEND_COUNT];
    const char *description;
} channels[CHANNEL_COUNT] = {
    [PROMPTS] = {"prompts", {LLM_FLAGS, LLM_FLAGS}, "messages and extra parameters for a model"},
    [REPLIES] = {"replies", {LLM_FLAGS, LLM_FLAGS}, "what a model answered"},
    [DOCUMENTS] = {"documents", {PAYLOAD_FLAG, PAYLOAD_FLAG}, "text that is embedded or reranked"},
    [VECTORS] = {"vectors", {NEVER, PAYLOAD_FLAG}, "embeddings"},
    [TOOL_ARGUMENTS] = {"tool_arguments", {PAYLOAD_FLAG, PAYLOAD_FLAG}, "what a tool was given"},
    [TOOL_RESULTS] = {"tool_results", {PAYLOAD_FLAG, PAYLOAD_FLAG}, "what a tool returned"},
    [STATE] = {"state", {NEVER, STATE_FLAG}, "a run's first and last state"},
    [STATE_HOOKS] = {"state_hooks", {NEVER, HOOKS}, "what your hooks make of the state"},
    [ERROR_TEXT] = {"error_text",
                    {EXCEPTION_FLAG, PAYLOAD_FLAG},
                    "an error's own words, which may quote a prompt or a reply"},
    [SCORE_REASONS] = {"score_reasons",
                       {NEVER, PAYLOAD_FLAG},
                       "why a judge or a check gave its score"},
    [CALLER_METADATA] = {"caller_metadata", {ALWAYS, ALWAYS}, "the metadata that you attach"},
    [LOGS] = {"logs", {ALWAYS, NEVER}, "what your nodes log"},
    [SUSPENSIONS] = {"suspensions", {ALWAYS, NEVER}, "a pause's signal id and flat metadata"},
    [SCORES] = {"scores", {NEVER, ALWAYS}, "the name and score of each check of `oa eval`"},
};

typedef struct verdict {
    bool sent;
    const char *setting;
} verdict;

static verdict judge(const oa__gate *gate, channel what) {
    verdict payload = {!gate->disable_provider_payload, "disable_provider_payload"};
    switch (channels[what].rules[gate->backend]) {
    case NEVER: break;
    case ALWAYS: return (verdict){true, NULL};
    case PAYLOAD_FLAG: return payload;
    case LLM_FLAGS:
        return gate->disable_llm_spans ? (verdict){false, "disable_llm_spans"} : payload;
    case STATE_FLAG: return (verdict){!gate->disable_state_payload, "disable_state_payload"};
    case EXCEPTION_FLAG:
        return (verdict){!gate->disable_exception_message, "disable_exception_message"};
    case HOOKS:
        return (verdict){gate->input_hook || gate->output_hook,
                         "trace_input_from_state, trace_output_from_state"};
    }
    return (verdict){false, NULL};
}

/* Error text must not be a way round the other channels' flags (proposal 0118). */
static bool is_masked(const oa__gate *gate, channel what) {
    return what == ERROR_TEXT && gate->backend == OA__OTEL && judge(gate, what).sent &&
           !gate->verbatim_exception_message && !judge(gate, PROMPTS).sent;
}

/* SIZE_MAX for none. The cap does not reach OpenTelemetry's `exception.message` (§5.5.5). */
static size_t cap_of(const oa__gate *gate, channel what) {
    bool whole = what >= CALLER_METADATA || (what == ERROR_TEXT && gate->backend == OA__OTEL);
    return whole ? SIZE_MAX : gate->cap;
}

static const char *description_of(const oa__gate *gate, channel what) {
    if (is_masked(gate, what))
        return "an error's own words, less what they quote";
    if (gate->genai_latest && what == PROMPTS)
        return "messages and extra parameters, also as gen_ai.input.messages";
    if (gate->genai_latest && what == REPLIES)
        return "what a model answered, also as gen_ai.output.messages";
    return channels[what].description;
}

oa_status oa__gate_describe(const oa__gate *gate, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) list = NULL;
    for (channel what = 0; what < CHANNEL_COUNT; what++) {
        verdict given = judge(gate, what);
        bool capped = given.sent && cap_of(gate, what) != SIZE_MAX;
        oa_value *entry = oa_value_pack(
            "{s:s, s:s, s:b, s:b, s:t, s:s}", "channel", channels[what].name, "description",
            description_of(gate, what), "sent", given.sent, "masked", is_masked(gate, what), "cap",
            capped ? oa_value_new_int((int64_t)gate->cap) : oa_value_new_null(), "setting",
            given.setting);
        OA_TRY(oa_value_append_take(&list, &entry, err));
    }
    *out = OA_MOVE(list);
    return OA_OK;
}

static const struct {
    const char *field;
    channel channel;
    bool verbatim; /* a string goes as it is, not as JSON */
    bool if_any;   /* an empty one is left out */
} sources[OA__HARVEST_COUNT] = {
    [OA__INPUT_MESSAGES] = {"input_messages", PROMPTS},
    [OA__LLM_EXTRAS] = {"request_extras", PROMPTS, .if_any = true},
    [OA__OUTPUT_CONTENT] = {"output_content", REPLIES, .verbatim = true, .if_any = true},
    [OA__OUTPUT_TOOL_CALLS] = {"output_tool_calls", REPLIES, .if_any = true},
    [OA__INPUT_STRINGS] = {"input_strings", DOCUMENTS},
    [OA__EMBEDDING_EXTRAS] = {"request_extras", DOCUMENTS, .if_any = true},
    [OA__OUTPUT_VECTORS] = {"output_vectors", VECTORS},
    [OA__QUERY] = {"query", DOCUMENTS, .verbatim = true},
    [OA__DOCUMENTS] = {"documents", DOCUMENTS},
    [OA__QUERY_AND_DOCUMENTS] = {NULL, DOCUMENTS},
    [OA__OUTPUT_RESULTS] = {"output_results", DOCUMENTS},
    [OA__TOOL_ARGUMENTS] = {"arguments", TOOL_ARGUMENTS},
    [OA__TOOL_RESULT] = {"result", TOOL_RESULTS},
    [OA__INITIAL_STATE] = {NULL, STATE},
    [OA__FINAL_STATE] = {NULL, STATE},
    [OA__ERROR_TEXT] = {NULL, ERROR_TEXT, .verbatim = true},
    [OA__GENAI_INPUT_MESSAGES] = {NULL, PROMPTS},
    [OA__GENAI_OUTPUT_MESSAGES] = {NULL, REPLIES},
};

/* A node's or a tool's summary is its author's text, so it counts as harvested too. */
static oa_value *error_text(const oa_error *error) {
    if (!error)
        return oa_value_new_null();
    size_t length;
    const char *text = oa__error_text(error, &length);
    return oa_value_new_text(text, length);
}

/* Null if the event has none, and NULL if memory ran out. */
static oa_value *collect(oa__harvest harvest, const oa_event *event) {
    const oa_value *fields = oa_event_fields(event);
    const oa_value *found;
    switch (harvest) {
    case OA__ERROR_TEXT: return error_text(oa_event_error(event));
    case OA__GENAI_INPUT_MESSAGES:
        return oa__genai_input_messages(oa_value_get(fields, "input_messages"));
    case OA__GENAI_OUTPUT_MESSAGES:
        return oa__genai_output_messages(oa_value_get(fields, "output_content"),
                                         oa_value_get(fields, "output_tool_calls"),
                                         oa_value_get(fields, "finish_reason"));
    case OA__QUERY_AND_DOCUMENTS:
        return oa_value_pack("{s:v, s:v}", "query", oa_value_get(fields, "query"), "documents",
                             oa_value_get(fields, "documents"));
    case OA__INITIAL_STATE: found = oa_event_pre_state(event); break;
    case OA__FINAL_STATE: found = oa_event_post_state(event); break;
    default: found = oa_value_get(fields, sources[harvest].field);
    }
    return found ? oa_value_ref(found) : oa_value_new_null();
}

/* Puts the hook's choice, if it makes one, in place of `*state`. A hook that fails may have been
 * there to hide something, so the state does not stand in for it. */
static bool ask_hook(const oa__gate *gate, oa__harvest harvest, const oa_event *event,
                     oa_value **state) {
    oa_trace_hook_fn hook = harvest == OA__INITIAL_STATE ? gate->input_hook : gate->output_hook;
    bool detached = oa_scope_parent(oa_event_scope(event)) != NULL;
    if (!hook || detached || oa_value_kind(*state) == OA_KIND_NULL)
        return false;
    OA_AUTO(oa_value) choice = NULL;
    OA_AUTO(oa_error) error = NULL;
    bool failed = oa__error_settle(&error, hook(*state, gate->hook_data, &choice, &error)) != OA_OK;
    if (failed)
        oa__log(OA_LOG_WARNING, "a Langfuse trace hook failed: %s", oa_error_summary(error));
    else if (oa_value_kind(choice) == OA_KIND_NULL)
        return false;
    oa_value_free(*state);
    *state = failed ? oa_value_new_null() : OA_MOVE(choice);
    return true;
}

static oa_datum cut(const char *text, size_t length, size_t cap, oa__attributes *attributes) {
    OA__BUFFER(result);
    oa__marker_cut(&result, text, length, cap);
    return oa__attributes_take(attributes, &result);
}

static oa__passed render(const oa_value *content, bool verbatim, size_t cap,
                         oa__attributes *attributes) {
    if (verbatim && oa_value_kind(content) == OA_KIND_STRING)
        return (oa__passed){
            cut(oa_value_string(content), oa_value_count(content), cap, attributes)};
    OA_AUTO(oa_value) redacted = oa__inline_data_redact(content);
    OA__BUFFER(json);
    oa__json_write(&json, redacted, OA_JSON_SORTED);
    attributes->failed |= !redacted || json.failed;
    if (json.length > cap)
        return (oa__passed){cut(json.bytes, json.length, cap, attributes)};
    return (oa__passed){oa__attributes_take(attributes, &json), .is_json = true};
}

static void add_withheld(const oa__gate *gate, const oa__quotable *item, oa__mask *mask) {
    for (oa__harvest harvest = 0; harvest < OA__HARVEST_COUNT; harvest++) {
        const char *field = sources[harvest].field;
        channel what = sources[harvest].channel;
        if (!field || what == VECTORS || judge(gate, what).sent)
            continue;
        if (harvest == OA__INPUT_MESSAGES || harvest == OA__OUTPUT_TOOL_CALLS)
            oa__mask_add_messages(mask, oa_value_get(item->fields, field));
        else
            oa__mask_add_data(mask, oa_value_get(item->fields, field));
    }
    /* A reply that was refused as invalid is only in the error. */
    const oa_value *facts = oa_error_fields(item->error);
    const oa_value *refused = oa_value_get(oa_value_get(facts, "response"), "message");
    oa__mask_add_messages(mask, refused);
    const oa_value *parameters = oa_value_get(facts, "parameters");
    const oa_value *calls = oa_value_get(refused, "tool_calls");
    for (size_t i = 0; i < oa_value_count(calls); i++)
        oa__mask_add_undeclared_keys(mask, oa_value_get(oa_value_at(calls, i), "arguments"),
                                     parameters);
    oa__mask_add_undeclared_keys(mask, oa_value_get(item->fields, "arguments"), parameters);
    oa__mask_add_misfit_reply(mask, oa_value_get(facts, "output_content"),
                              oa_value_get(facts, "response_schema"));
    oa__mask_add_data(mask, oa_value_get(item->fields, "streamed_text"));
    oa__mask_add_data(mask, item->state);
}

/* A text that cannot be checked against all that it may quote is withheld. */
static oa_datum mask_quotations(const oa__gate *gate, const oa_value *text, const oa_event *event,
                                oa__attributes *attributes) {
    const oa__quotable_list *quotable = oa__event_quotable(event);
    if (!quotable)
        return OA__ABSENT;
    size_t length = oa_value_count(text);
    size_t kept = oa__utf8_floor(oa_value_string(text), length, MAX_MASKED_BYTES);
    OA_AUTO(oa_value) head =
        kept < length ? oa_value_new_text(oa_value_string(text), kept) : oa_value_ref(text);
    if (!head)
        return OA__ABSENT;
    OA__MASK(mask);
    oa__mask_begin(&mask, oa_value_string(head), kept);
    for (size_t i = 0; i < quotable->count; i++)
        add_withheld(gate, &quotable->items[i], &mask);
    OA__BUFFER(masked);
    oa__mask_write(&mask, &masked);
    if (kept < length)
        oa__marker_append(&masked, length);
    return masked.failed ? OA__ABSENT : oa__attributes_take(attributes, &masked);
}

oa__passed oa__gate_pass(const oa__gate *gate, oa__harvest harvest, const oa_event *event,
                         oa__attributes *attributes) {
    channel what = sources[harvest].channel;
    bool sent = judge(gate, what).sent;
    bool hooked = what == STATE && judge(gate, STATE_HOOKS).sent;
    if (!sent && !hooked)
        return (oa__passed){OA__ABSENT};
    OA_AUTO(oa_value) content = collect(harvest, event);
    attributes->failed |= !content;
    if (hooked && ask_hook(gate, harvest, event, &content))
        sent = true;
    bool empty = oa_value_kind(content) == OA_KIND_NULL ||
                 (sources[harvest].if_any && oa_value_count(content) == 0);
    if (!sent || empty)
        return (oa__passed){OA__ABSENT};
    if (is_masked(gate, what))
        return (oa__passed){mask_quotations(gate, content, event, attributes)};
    return render(content, sources[harvest].verbatim, cap_of(gate, what), attributes);
}

oa_datum oa__gate_pass_reason(const oa__gate *gate, const oa_value *check,
                              oa__attributes *attributes) {
    const oa_value *reason = oa_value_get(check, "reason");
    if (!reason || !judge(gate, SCORE_REASONS).sent)
        return OA__ABSENT;
    return render(reason, true, cap_of(gate, SCORE_REASONS), attributes).text;
}
