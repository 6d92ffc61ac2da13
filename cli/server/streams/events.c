/* Turns what the engine reports of a run in flight into the events of its stream. stream.c and
 * follow.c call it on the loop. stored_events.c must make the same events from the record. */
#include "events.h"

#include "server/failure.h"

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

static oa_status add_tool(const oa_event *event, oa_value **data, oa_error **err) {
    const char *id = cli_text_at(oa_event_fields(event), "tool_call_id");
    OA_AUTO(oa_value) tool = oa_value_pack(
        "{s:s, s:s?}", "tool", oa_scope_name(oa_event_scope(event)), "tool_call_id", id);
    OA_TRY(cli_made(tool, err));
    return oa_value_extend(data, tool, err);
}

static const char *name_of(const oa_event *event) {
    switch (oa_event_get_kind(event)) {
    case OA_EVENT_RUN_ACCEPTED: return "accepted";
    case OA_EVENT_NODE_STARTED: return "node_started";
    case OA_EVENT_NODE_COMPLETED: return "node_completed";
    case OA_EVENT_NODE_SUSPENDED: return "node_suspended";
    case OA_EVENT_LLM_TOKEN: return "token";
    case OA_EVENT_TOOL_CALL:
    case OA_EVENT_TOOL_CALL_FAILED: return "tool_completed";
    case OA_EVENT_SCOPE_OPENED:
        return oa_scope_get_kind(oa_event_scope(event)) == OA_SCOPE_TOOL ? "tool_started" : NULL;
    default: return NULL;
    }
}

static oa_status describe(const serve_server *server, const oa_event *event, oa_value **data,
                          oa_error **err) {
    oa_event_kind kind = oa_event_get_kind(event);
    if (kind == OA_EVENT_RUN_ACCEPTED) {
        *data =
            oa_value_pack("{s:v, s:s}", "run_id", oa_value_get(oa_event_fields(event), "run_id"),
                          "invocation_id", oa_event_invocation_id(event));
        return cli_made(*data, err);
    }
    OA_TRY(cli_made(*data = place_of(event), err));
    if (kind == OA_EVENT_LLM_TOKEN)
        OA_TRY(add_token(event, data, err));
    else if (oa_scope_get_kind(oa_event_scope(event)) == OA_SCOPE_TOOL)
        OA_TRY(add_tool(event, data, err));
    const oa_error *error = oa_event_error(event);
    if (!error)
        return OA_OK;
    OA_AUTO(oa_value) told = serve_describe_error(server, error, OA_BUCKET_NONE);
    OA_TRY(cli_made(told, err));
    /* A tool's own failure has no category. */
    if (!cli_text_at(told, "category"))
        OA_TRY(oa_value_set_take(
            &told, "category", OA_TEMP(oa_value_new_string(oa_status_name(oa_error_status(error)))),
            err));
    return oa_value_set(data, "error", told, err);
}

oa_status serve_live_event(const serve_server *server, const oa_event *event, oa_value **out,
                           oa_error **err) {
    *out = NULL;
    if (!name_of(event))
        return OA_OK;
    OA_AUTO(oa_value) data = NULL;
    OA_TRY(describe(server, event, &data, err));
    /* An attempt that failed may be followed by another. */
    oa_event_kind kind = oa_event_get_kind(event);
    bool closes = kind == OA_EVENT_NODE_SUSPENDED ||
                  (kind == OA_EVENT_NODE_COMPLETED && !oa_event_error(event));
    *out = oa_value_pack("{s:s, s:v, s:b}", "name", name_of(event), "data", data, "closes", closes);
    return cli_made(*out, err);
}

oa_value *serve_start_of(const oa_value *event) {
    const oa_value *data = oa_value_get(event, "data");
    return oa_value_pack("{s:s, s:{s:v, s:v, s:v, s:v, s:v?, s:v?}}", "name", "node_started",
                         "data", "node", oa_value_get(data, "node"), "namespace",
                         oa_value_get(data, "namespace"), "step", oa_value_get(data, "step"),
                         "attempt_index", oa_value_get(data, "attempt_index"), "fan_out_index",
                         oa_value_get(data, "fan_out_index"), "branch_name",
                         oa_value_get(data, "branch_name"));
}
