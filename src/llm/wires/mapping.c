/* Helpers that the vendors' files share to write a request and read an answer. They assume a
 * validated request, and nothing about the answer. */
#include "base/error.h"
#include "base/format/json.h"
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

oa_status oa__wire_set_inside(oa_value **body, const char *outer, const char *key, oa_value *value,
                              oa_error **err) {
    OA_AUTO(oa_value) taken = value;
    OA_TRY(oa__made(taken, err));
    OA_AUTO(oa_value) map = oa_value_ref(oa_value_get(*body, outer));
    const oa_value *given = oa_value_get(map, key);
    if ((map && oa_value_kind(map) != OA_KIND_MAP) || (given && !oa_value_equal(given, taken)))
        return oa__fail_as(err, "provider_invalid_request", NULL,
                           "the extra \"%s\" conflicts with the %s that the call sets", outer, key);
    OA_TRY(oa_value_set(&map, key, taken, err));
    return oa_value_set(body, outer, map, err);
}

unsigned oa__wire_json_flags(const oa__wire_call *call) {
    return OA_JSON_SORTED | (call->lenient ? OA__JSON_PROPERTIES_IN_ORDER : 0);
}

void oa__wire_end(const oa__wire_call *call, const oa_value *word, const oa__wire_ending *table,
                  oa_value **reply) {
    static const oa__wire_ending unknown = {NULL, "error", .fault = "provider_invalid_response"};
    static const oa__wire_ending absent = {NULL, "error", .fault = "provider_unavailable"};
    while (table->theirs &&
           !(oa__value_is(word, table->theirs) && (call->lenient || !table->needs_lenient)))
        table++;
    const oa__wire_ending *ending = table->theirs ? table : word ? &unknown : &absent;
    oa__map_put(reply, "finish_reason", oa_value_new_string(ending->ours));
    oa__map_put(reply, "fault", oa_value_new_string(ending->fault));
    oa__map_put_ref(reply, "stop_reason", word);
}

void oa__wire_end_refused(const char *finish_reason, oa_value **reply) {
    oa__map_put(reply, "stop_reason", oa_value_new_string("refusal"));
    if (!finish_reason)
        return;
    oa__map_put(reply, "finish_reason", oa_value_new_string(finish_reason));
    oa__map_drop(reply, "fault");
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

static bool is_signed_reasoning(const oa_value *block) {
    return oa__field_is(block, "type", "thinking") && oa__field(block, "signature");
}

oa_value *oa__wire_decode_parts(const oa__wire *wire, const oa_value *parts,
                                oa__convert_fn decode_block, oa__convert_fn decode_tool_call) {
    oa_value *blocks = oa__list_convert(parts, decode_block, NULL);
    oa_value *calls = oa_value_new_list();
    size_t before = 0;
    bool has_signature = false;
    for (size_t i = 0; oa_value_kind(parts) == OA_KIND_LIST && i < oa_value_count(parts); i++) {
        OA_AUTO(oa_value) block = decode_block(oa_value_at(parts, i), NULL);
        oa_value *call = block ? decode_tool_call(oa_value_at(parts, i), NULL) : NULL;
        before += oa__present(block) != NULL;
        has_signature = has_signature || is_signed_reasoning(block);
        if (oa__present(call) && before < oa_value_count(blocks))
            oa__map_put(&call, "position", oa_value_new_int((int64_t)before));
        oa__list_push(&calls, call);
    }
    oa_value *message = oa__assistant_message(blocks, calls);
    if (has_signature)
        oa__map_put(&message, "replay", oa_value_pack("{s:s}", "api", wire->api));
    return message;
}

static bool comes_before(const oa_value *tool_call, size_t block_index) {
    const oa_value *position = oa__field(tool_call, "position");
    return position && oa_value_int(position) <= (int64_t)block_index;
}

oa_value *oa__wire_encode_parts(const oa__wire *wire, const oa__wire_call *call,
                                const oa_value *message, oa__convert_fn encode_block,
                                oa__convert_fn encode_tool_call) {
    OA_AUTO(oa_value) blocks = oa__message_blocks(message);
    const oa_value *calls = oa_value_get(message, "tool_calls");
    oa_value *parts = blocks ? oa_value_new_list() : NULL;
    size_t next = 0;
    for (size_t i = 0; i < oa_value_count(blocks); i++) {
        while (comes_before(oa_value_at(calls, next), i))
            oa__list_push(&parts, encode_tool_call(oa_value_at(calls, next++), call));
        if (oa__wire_sends_block(wire, call, message, oa_value_at(blocks, i)))
            oa__list_push(&parts, encode_block(oa_value_at(blocks, i), call));
    }
    while (next < oa_value_count(calls))
        oa__list_push(&parts, encode_tool_call(oa_value_at(calls, next++), call));
    return parts;
}

bool oa__wire_sends_block(const oa__wire *wire, const oa__wire_call *call, const oa_value *message,
                          const oa_value *block) {
    if (!oa__field_is(message, "role", "assistant"))
        return true;
    return wire->sends_block ? wire->sends_block(call, message, block)
                             : oa__field_is(block, "type", "text") && oa__field_text(block, "text");
}

bool oa__wire_owns_reasoning(const oa__wire *wire, const oa__wire_call *call,
                             const oa_value *message) {
    const oa_value *api = oa_value_get(oa_value_get(message, "replay"), "api");
    return !(call->remedies & OA__NO_OLD_REASONING) && (!api || oa__value_is(api, wire->api));
}

oa_value *oa__wire_tool_results(const oa_value *messages, size_t *index, oa__convert_fn convert,
                                const void *context) {
    oa_value *results = oa_value_new_list();
    for (; oa__field_is(oa_value_at(messages, *index), "role", "tool"); ++*index)
        oa__list_push(&results, convert(oa_value_at(messages, *index), context));
    return results;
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
