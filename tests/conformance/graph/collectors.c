/* `typed_observers`, and the assertions under `expected.observers` (conformance-adapter §5.5). */
#include "parts.h"

static oa_status collect(const oa_event *event, void *data, oa_error **err) {
    (void)err;
    const char *wanted = fx_string(fx_get(data, "filter_event_type"));
    const oa_value *described = describe_event(event);
    const char *type = oa_value_string(oa_value_get(described, "event_type"));
    if (type && (!wanted || same(type, wanted)))
        record(text_of("collector %s", fx_string(fx_get(data, "name"))), described);
    return OA_OK;
}

const oa_value *collected_events(const char *collector) {
    return recorded(text_of("collector %s", collector));
}

static void attach(oa_graph *graph, const fx *list) {
    FX_EACH (spec, list) {
        fx_choice(fx_get(spec, "kind"), "typed_event_collector");
        record("collectors", fx_value(fx_get(spec, "name")));
        fx_string(fx_get(spec, "filter_event_type"));
        /* Every collector does, so only `true` can be honoured. */
        if (oa_value_bool(fx_peek(fx_get(spec, "retains_arrival_order"))))
            fx_value(fx_get(spec, "retains_arrival_order"));
        oa_observer_options options = {.data = (void *)spec,
                                       .include_caller_metadata =
                                           fx_switch(fx_get(spec, "include_caller_metadata"))};
        MUST(oa_graph_add_observer(graph, make_observer(collect, &options), WHY));
    }
}

static void check_collectors(const fx *expected) {
    FX_EACH (block, expected) {
        if (!contains(recorded("collectors"), string(fx_key(block))))
            give_up(block, "no collector has this name");
        FX_EACH (entry, block) {
            const collector_assertion *found = FIND(collector_assertion, fx_key(entry));
            if (found)
                found->check(entry, collected_events(fx_key(block)));
        }
    }
}

REGISTER(case_directive, NULL, {"typed_observers", .attach = attach});
REGISTER(assertion, NULL, {"observers", .check = check_collectors});

/* What a case copies from its own input into an event comes back exactly. */
static const match_rule field_rules[] = {{"request_params", MATCH_EXACT},
                                         {"request_extras", MATCH_EXACT},
                                         {"caller_invocation_metadata", MATCH_EXACT},
                                         {"arguments", MATCH_EXACT},
                                         {"result", MATCH_EXACT},
                                         {0}};

static const oa_value *of_type(const oa_value *events, const fx *type) {
    fx_choice(type, "NodeEvent|LlmCompletionEvent|LlmFailedEvent|LlmTokenEvent|LlmTokenFailedEvent|"
                    "EmbeddingEvent|EmbeddingFailedEvent|RerankEvent|RerankFailedEvent|"
                    "ToolCallEvent|ToolCallFailedEvent|FailureIsolatedEvent");
    return where(events, "event_type", fx_value(type));
}

static bool lacks_keys(const fx *absent, const oa_value *event) {
    bool lacks = true;
    FX_EACH (field, absent)
        FX_EACH (key, field)
            lacks &= !oa_value_get(oa_value_get(event, fx_key(field)), fx_string(key));
    return lacks;
}

static void contains_event(const fx *expected, const oa_value *events) {
    const fx *fields = fx_get(expected, "fields");
    const fx *absent = fx_get(expected, "fields_absent_keys");
    const oa_value *candidates = of_type(events, fx_get(expected, "event_type"));
    EACH (event, candidates)
        if ((!fields || matches(fields, event, 0, field_rules)) && lacks_keys(absent, event))
            return;
    complain(expected, "none of %zu such events fits", oa_value_count(candidates));
    expect_with(fields, last_of(candidates), 0, field_rules);
}

static void expect_count(const fx *type, const oa_value *events, size_t least, size_t most) {
    size_t count = oa_value_count(of_type(events, type));
    if (count < least || count > most)
        complain(type, "there are %zu such events", count);
}

static void contains_type(const fx *type, const oa_value *events) {
    expect_count(type, events, 1, SIZE_MAX);
}

static void contains_one(const fx *type, const oa_value *events) {
    expect_count(type, events, 1, 1);
}

static void contains_none(const fx *type, const oa_value *events) {
    expect_count(type, events, 0, 0);
}

static void event_count(const fx *expected, const oa_value *events) {
    expect(fx_get(expected, "count"), count_of(of_type(events, fx_get(expected, "event_type"))));
}

static void event_counts(const fx *list, const oa_value *events) {
    FX_EACH (expected, list)
        event_count(expected, events);
}

static void events_in_order(const fx *expected, const oa_value *events) {
    expect_with(fx_get(expected, "events"), of_type(events, fx_get(expected, "event_type")), 0,
                field_rules);
}

static void values_cover(const fx *expected, const oa_value *events) {
    expect_with(fx_get(expected, "values"),
                distinct(pluck(events, fx_string(fx_get(expected, "field")))), MATCH_UNORDERED,
                NULL);
}

static void every_event_has(const fx *expected, const oa_value *events) {
    EACH (event, events)
        expect_with(expected, event, 0, field_rules);
}

static void relative_order(const fx *expected, const oa_value *events) {
    FX_EACH (field, fx_get(expected, "filter"))
        events = where(events, fx_key(field), fx_value(field));
    expect(fx_get(expected, "expected_order"), events);
}

REGISTER(collector_assertion, NULL, {"contains_event", contains_event},
         {"contains_event_of_type", contains_type},
         {"contains_exactly_one_event_of_type", contains_one},
         {"does_not_contain_event_of_type", contains_none},
         {"contains_exactly_n_events_of_type", event_count}, {"event_count", event_count},
         {"event_counts", event_counts}, {"contains_events_in_order", events_in_order},
         {"captured_event_field_values_cover", values_cover},
         {"every_captured_event_has", every_event_has},
         {"relative_order_of_events_matching", relative_order});
