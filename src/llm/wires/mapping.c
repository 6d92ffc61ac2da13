/* Helpers that the vendors' files share to write a request and read an answer. They assume a
 * validated request, and nothing about the answer. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/wires/wire.h"
#include "provider/config.h"
#include "provider/usage.h"

#include <string.h>

static oa_status add_extra(const oa_value *key, const oa_value *extra,
                           const oa__wire_settings *settings, oa_value **target, oa_error **err) {
    if (!oa_value_find(*target, key) || !oa__value_is(key, settings->names[OA__STOP_SEQUENCES]))
        return oa__config_add_extra(target, key, extra, err);
    bool single = settings->stop_may_be_string && oa_value_string(extra);
    OA_AUTO(oa_value) stops = single ? oa_value_pack("[v]", extra) : oa_value_ref(extra);
    OA_TRY(oa__made(stops, err));
    return oa__config_merge_extra(target, key, stops, err);
}

oa_status oa__wire_configure(const oa__wire_call *call, const oa__wire_settings *settings,
                             oa_value **target, oa_error **err) {
    OA_TRY(oa__made(*target, err));
    for (oa__setting setting = 0; setting < OA__SETTING_COUNT; setting++) {
        const oa_value *value = oa_value_get(call->config, oa__setting_name(setting));
        if (value && !settings->names[setting])
            return oa__fail_as(err, "provider_invalid_request", NULL,
                               "config: this api does not support %s", oa__setting_name(setting));
        if (value)
            OA_TRY(oa_value_set(target, settings->names[setting], value, err));
    }
    if (settings->has_stream_flag)
        OA_TRY(oa_value_set(target, "stream", oa_value_new_bool(call->stream), err));
    for (size_t i = 0; i < oa_value_count(call->extras); i++)
        OA_TRY(add_extra(oa_value_key_at(call->extras, i), oa_value_at(call->extras, i), settings,
                         target, err));
    return settings->has_stream_flag && !call->stream ? oa_value_remove(target, "stream", err)
                                                      : OA_OK;
}

const char *oa__wire_finish_reason(const oa_value *word, const oa__wire_word *table) {
    for (; table->theirs; table++)
        if (oa__value_is(word, table->theirs))
            return table->ours;
    return "error";
}

int64_t oa__wire_add_tokens(int64_t count, const oa_value *more) {
    int64_t added = oa__token_count(more);
    if (count < 0 || added < 0)
        return count;
    return count <= INT64_MAX - added ? count + added : OA__UNKNOWN_TOKENS;
}

oa_status oa__wire_malformed(const char *what, oa_error **err) {
    return oa__fail_as(err, "provider_invalid_response", NULL, "the model server's answer %s",
                       what);
}

void oa__wire_keep(const oa__wire_call *call, oa_value **record, const oa_value *part,
                   const char *const *keys) {
    OA_AUTO(oa_value) kept = oa_value_new_map();
    for (; *keys; keys++)
        oa__map_put_ref(&kept, *keys, oa_value_get(part, *keys));
    if (!kept || oa_value_count(kept) > 0)
        oa__map_put(record, "replay",
                    oa_value_pack("{s:s, s:t}", "server", call->server, "fields", OA_MOVE(kept)));
}

void oa__wire_replay(const oa__wire_call *call, oa_value **part, const oa_value *record) {
    const oa_value *replay = oa_value_get(record, "replay");
    const oa_value *fields = oa_value_get(replay, "fields");
    if (!oa__field_is(replay, "server", call->server) || oa_value_kind(fields) != OA_KIND_MAP)
        return;
    for (size_t i = 0; i < oa_value_count(fields); i++) {
        const oa_value *key = oa_value_key_at(fields, i);
        if (!oa_value_find(*part, key)) /* a history cannot use this to change a message's role */
            oa__map_put_ref(part, oa_value_string(key), oa_value_at(fields, i));
    }
}

oa_value *oa__wire_tool_results(const oa_value *messages, size_t *index, oa__convert_fn convert,
                                const void *context) {
    oa_value *results = oa_value_new_list();
    for (; oa__field_is(oa_value_at(messages, *index), "role", "tool"); ++*index)
        oa__list_push(&results, convert(oa_value_at(messages, *index), context));
    return results;
}

const oa_value *oa__wire_system(const oa__wire_call *call) {
    const oa_value *first = oa_value_at(call->messages, 0);
    return oa__field_is(first, "role", "system") ? oa_value_get(first, "content") : NULL;
}

oa_value *oa__wire_arguments(const oa_value *tool_call) {
    const oa_value *arguments = oa__field(tool_call, "arguments");
    return arguments ? oa_value_ref(arguments) : oa_value_new_map();
}

void oa__wire_model_path(const oa__wire_call *call, oa__buffer *out) {
    static const char prefix[] = "models/"; /* which Gemini's own listing puts before each name */
    bool prefixed = strncmp(call->model, prefix, strlen(prefix)) == 0;
    oa__buffer_append_string(out, prefix);
    oa__url_escape(out, call->model + (prefixed ? strlen(prefix) : 0));
}

oa_status oa__wire_look_up_model(const oa__wire_call *call, const oa_cancel *cancel,
                                 oa_error **err) {
    OA__BUFFER(path);
    oa__wire_model_path(call, &path);
    OA_TRY(oa__buffer_check(&path, err));
    OA_AUTO(oa_value) model = NULL;
    return oa__endpoint_call(call->endpoint, &(oa__exchange){.path = path.bytes, .cancel = cancel},
                             &model, err);
}
