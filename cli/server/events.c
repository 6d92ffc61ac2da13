/* Turns a run's events into the data of server-sent events, for runs.c. They hold no state, since a
 * client may see only the `output` fields. */
#include "failure.h"
#include "runs.h"

static oa_value *place_of(const oa_event *event) {
    OA_AUTO(oa_value) names = oa_value_new_list();
    for (size_t i = 0; i < oa_event_namespace_count(event); i++)
        if (oa_value_append_take(&names,
                                 OA_TEMP(oa_value_new_string(oa_event_namespace_at(event, i))),
                                 NULL) != OA_OK)
            return NULL;
    int64_t index = oa_event_fan_out_index(event);
    OA_AUTO(oa_value) instance = index < 0 ? NULL : oa_value_new_int(index);
    return oa_value_pack("{s:s, s:v, s:I, s:I, s:v?, s:s?}", "node", oa_event_node_name(event),
                         "namespace", names, "step", oa_event_step(event), "attempt_index",
                         (int64_t)oa_event_attempt_index(event), "fan_out_index", instance,
                         "branch_name", oa_event_branch_name(event));
}

static oa_status add_token(const oa_event *event, oa_value **data, oa_error **err) {
    static const char *const keys[] = {"call_id", "llm_attempt_index", "delta_kind", "delta"};
    for (size_t i = 0; i < CLI_COUNT(keys); i++)
        OA_TRY(oa_value_set(data, keys[i], oa_value_get(oa_event_fields(event), keys[i]), err));
    return OA_OK;
}

static const char *const names[] = {[OA_EVENT_RUN_ACCEPTED] = "accepted",
                                    [OA_EVENT_NODE_STARTED] = "node_started",
                                    [OA_EVENT_NODE_COMPLETED] = "node_completed",
                                    [OA_EVENT_NODE_SUSPENDED] = "node_suspended",
                                    [OA_EVENT_LLM_TOKEN] = "token"};

uint64_t serve_streamed_events(void) {
    uint64_t events = 0;
    for (size_t kind = 0; kind < CLI_COUNT(names); kind++)
        if (names[kind])
            events |= OA_EVENT_BIT(kind);
    return events;
}

const char *serve_event_name(const oa_event *event) {
    return names[oa_event_get_kind(event)];
}

oa_value *serve_describe_event(const serve_server *server, const oa_event *event) {
    oa_event_kind kind = oa_event_get_kind(event);
    if (kind == OA_EVENT_RUN_ACCEPTED)
        return oa_value_pack("{s:v, s:s}", "run_id", oa_value_get(oa_event_fields(event), "run_id"),
                             "invocation_id", oa_event_invocation_id(event));
    OA_AUTO(oa_value) data = place_of(event);
    if (!data || (kind == OA_EVENT_LLM_TOKEN && add_token(event, &data, NULL) != OA_OK))
        return NULL;
    const oa_error *error = oa_event_error(event);
    if (error && oa_value_set_take(&data, "error",
                                   OA_TEMP(serve_describe_error(server, error, OA_BUCKET_NONE)),
                                   NULL) != OA_OK)
        return NULL;
    return OA_MOVE(data);
}
