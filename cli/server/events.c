/* Sends a run's events to its client as server-sent events, for runs.c. They hold no state, since a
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

static const char *const names[] = {[OA_EVENT_NODE_STARTED] = "node_started",
                                    [OA_EVENT_NODE_COMPLETED] = "node_completed",
                                    [OA_EVENT_NODE_SUSPENDED] = "node_suspended",
                                    [OA_EVENT_LLM_TOKEN] = "token"};

static oa_status forward(const oa_event *event, void *exchange, oa_error **err) {
    oa_event_kind kind = oa_event_get_kind(event);
    OA_AUTO(oa_value) data = place_of(event);
    OA_TRY(cli_made(data, err));
    if (kind == OA_EVENT_LLM_TOKEN)
        OA_TRY(add_token(event, &data, err));
    if (oa_event_error(event))
        OA_TRY(oa_value_set_take(
            &data, "error",
            OA_TEMP(serve_describe_error(exchange, oa_event_error(event), OA_BUCKET_NONE)), err));
    serve_send_event(exchange, names[kind], OA_MOVE(data));
    return OA_OK;
}

static void release(void *exchange) {
    serve_exchange_free(exchange);
}

oa_status serve_stream_events(serve_turn *turn, oa_error **err) {
    oa_observer_options options = {
        .data = serve_exchange_ref(turn->exchange), .free_data = release, .ignore = UINT64_MAX};
    for (size_t kind = 0; kind < CLI_COUNT(names); kind++)
        if (names[kind])
            options.ignore &= ~OA_EVENT_BIT(kind);
    return serve_turn_stream(turn, forward, &options, err);
}
