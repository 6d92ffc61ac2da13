/* Turns a provider call's event into measurements of the GenAI instruments (observability §11).
 * otel.c calls it, only if metrics are enabled. */
#include "telemetry/mapping/metrics.h"

#include "base/clock.h"
#include "base/memory.h"
#include "telemetry/mapping/safe_fields.h"

#define PREFIX "openarmature.gen_ai."
#define BOUNDS(array) array, OA__COUNT(array), OA_INSTRUMENT_HISTOGRAM

static const double token_bounds[] = {1,     4,     16,     64,      256,     1024,     4096,
                                      16384, 65536, 262144, 1048576, 4194304, 16777216, 67108864};
static const double second_bounds[] = {0.01, 0.02, 0.04, 0.08,  0.16,  0.32,  0.64,
                                       1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92};
static const double ratio_bounds[] = {0.1, 0.25, 0.5, 0.75, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 4.0};

static const oa_instrument token_usage = {PREFIX "client.token.usage", "{token}",
                                          "Tokens that a request used", BOUNDS(token_bounds)};
static const oa_instrument duration = {PREFIX "client.operation.duration", "s",
                                       "How long a request took", BOUNDS(second_bounds)};
static const oa_instrument utilization = {PREFIX "client.token_budget.utilization", "1",
                                          "Tokens used over the prompt's budget for them",
                                          BOUNDS(ratio_bounds)};
static const oa_instrument exceeded = {PREFIX "client.token_budget.exceeded", "{call}",
                                       "Calls that went over a bound of the prompt's budget",
                                       .kind = OA_INSTRUMENT_COUNTER};

static const char *const operations[OA_SCOPE_TOOL + 1] = {
    [OA_SCOPE_LLM] = "chat", [OA_SCOPE_EMBEDDING] = "embeddings", [OA_SCOPE_RERANK] = "rerank"};

static const struct {
    const char *name;
    oa__safe_field field;
} token_types[] = {{"input", OA__INPUT_TOKENS}, {"output", OA__COMPLETION_TOKENS}};

/* Every measurement has three dimensions, and at most one more. */
static oa_status record(const oa_sink_backend *sink, const oa_event *event,
                        const oa_instrument *instrument, double value, const char *key,
                        const char *text, oa_error **err) {
    const char *operation = operations[oa_scope_get_kind(oa_event_scope(event))];
    OA__ATTRIBUTES(attributes);
    oa__attributes_add(&attributes, PREFIX "operation",
                       oa__attributes_string(&attributes, operation));
    oa__attributes_add(&attributes, "gen_ai.request.model",
                       oa__safe_field_read(OA__MODEL, event, &attributes));
    oa__attributes_add(&attributes, "gen_ai.system",
                       oa__safe_field_read(OA__PROVIDER, event, &attributes));
    oa__attributes_add(&attributes, key, oa__attributes_string(&attributes, text));
    OA_TRY(oa__attributes_check(&attributes, err));
    oa_measurement measurement = {instrument, value, oa_event_time_ns(event), attributes.items,
                                  attributes.count};
    return sink->measure(&measurement, sink->data, err);
}

oa_status oa__measure_request(const oa_sink_backend *sink, const oa_event *event, oa_error **err) {
    const oa_scope *scope = oa_event_scope(event);
    if (!operations[oa_scope_get_kind(scope)])
        return OA_OK;
    OA__ATTRIBUTES(attributes);
    if (oa__safe_field_read(OA__REUSED_FROM, event, &attributes).kind != OA_KIND_NULL)
        return OA_OK;
    for (size_t i = 0; i < OA__COUNT(token_types); i++) {
        oa_datum tokens = oa__safe_field_read(token_types[i].field, event, &attributes);
        if (tokens.kind == OA_KIND_INT)
            OA_TRY(record(sink, event, &token_usage, (double)tokens.integer, PREFIX "token.type",
                          token_types[i].name, err));
    }
    const char *failure =
        oa__datum_string(oa__safe_field_read(OA__ERROR_CATEGORY, event, &attributes));
    if (!failure && oa_event_error(event))
        failure = oa_status_name(oa_error_status(oa_event_error(event)));
    uint64_t took_ns = oa_event_time_ns(event) - oa_scope_start_time_ns(scope);
    return record(sink, event, &duration, (double)took_ns / (double)OA__NS_PER_S, "error.type",
                  failure, err);
}

oa_status oa__measure_budget(const oa_sink_backend *sink, const oa_event *event, oa_error **err) {
    oa__bound bounds[OA__MAX_BOUNDS];
    size_t count = oa__budget_bounds(event, bounds);
    for (const oa__bound *bound = bounds; bound < bounds + count; bound++) {
        if (bound->used > bound->allowed)
            OA_TRY(record(sink, event, &exceeded, 1, PREFIX "token_budget.kind", bound->kind, err));
        if (bound->allowed > 0)
            OA_TRY(record(sink, event, &utilization, (double)bound->used / (double)bound->allowed,
                          PREFIX "token_budget.kind", bound->kind, err));
    }
    return OA_OK;
}
