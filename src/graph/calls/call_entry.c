/* Describes a model or tool call, ties it to its step, and hands it to the invocation's call log
 * and to its recording. The record layer of src/provider and the tools call it, while the step
 * runs. It assumes a request that holds no credential. */
#include "graph/calls/call_entry.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/format/json.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "base/value/items.h"
#include "graph/calls/recording.h"
#include "graph/durable/journal.h"

#include <string.h>

/* How long a replayed call that was interrupted waits to be interrupted again. */
#define INTERRUPTED_WAIT_MS 2000

static oa__invocation *invocation_of(const oa_step *step) {
    return step->dispatch->frame->invocation;
}

static bool is_on_record(const oa__invocation *invocation) {
    return invocation->journal && invocation->graph->calls.record != OA_OFF &&
           oa__store_keeps_calls(invocation->journal->store);
}

bool oa__step_keeps_calls(const oa_step *step) {
    return step && step->dispatch &&
           (is_on_record(invocation_of(step)) || invocation_of(step)->graph->calls.recording);
}

void oa__call_entry_clear(oa__call_entry *entry) {
    oa_value_free(entry->name);
    oa_value_free(entry->request);
    oa_value_free(entry->facts);
}

oa_status oa__call_key(const oa_value *value, unsigned flags, char key[OA__CALL_KEY_SIZE],
                       oa_error **err) {
    OA_TRY(oa__made(value, err));
    OA__BUFFER(json);
    oa__json_write(&json, value, flags);
    OA_TRY(oa__buffer_check(&json, err));
    uint8_t digest[OA__SHA256_BYTES];
    oa__sha256(json.bytes, json.length, digest);
    oa__hex_encode(digest, OA__CALL_KEY_SIZE / 2, key);
    return OA_OK;
}

/* Errors. */

oa_value *oa__call_error_describe(const oa_error *error) {
    return oa_value_pack("{s:s, s:s?, s:s?, s:s, s:v?, s:v?}", "status",
                         oa_status_name(oa_error_status(error)), "category",
                         oa_error_category(error), "type", oa_error_type(error), "summary",
                         oa_error_summary(error), "message", oa_error_message(error), "transient",
                         oa_error_is_transient(error) ? oa_value_new_bool(true) : NULL);
}

static oa_status status_named(const oa_value *name) {
    static const oa_status known[] = {OA_ERR_INVALID,     OA_ERR_NOT_FOUND, OA_ERR_CONFLICT,
                                      OA_ERR_UNSUPPORTED, OA_ERR_LIMIT,     OA_ERR_IO,
                                      OA_ERR_TIMEOUT,     OA_ERR_CANCELLED};
    for (size_t i = 0; i < OA__COUNT(known); i++)
        if (oa__value_is(name, oa_status_name(known[i])))
            return known[i];
    return OA_ERR_FAILED;
}

oa_status oa__call_error_raise(const oa_value *description, oa_error **err) {
    const oa_value *message = oa__field_text(description, "message");
    const oa_value *summary = oa__field_text(description, "summary");
    oa_error_options options = {
        .category = oa_value_string(oa_value_get(description, "category")),
        .type = oa_value_string(oa_value_get(description, "type")),
        .message = oa_value_string(message),
        .message_length = oa_value_count(message),
        .transient = oa_value_bool(oa_value_get(description, "transient")) ? OA_ON : OA_OFF};
    return oa_fail_with(err, status_named(oa_value_get(description, "status")), &options, "%s",
                        summary ? oa_value_string(summary) : "the recorded call failed");
}

/* The request. */

static oa_value *digest_of(const oa_value *bytes) {
    uint8_t digest[OA__SHA256_BYTES];
    char hex[2 * OA__SHA256_BYTES + 1];
    oa__sha256(oa_value_string(bytes), oa_value_count(bytes), digest);
    oa__hex_encode(digest, sizeof digest, hex);
    return oa_value_pack("{s:s, s:I}", "sha256", hex, "length", (int64_t)oa_value_count(bytes));
}

/* NULL if memory ran out. What holds no file stays the same value. */
static oa_value *without_files(const oa_value *value) {
    OA_AUTO(oa_value) kept = oa_value_ref(value);
    for (size_t i = 0; oa_value_at(value, i = oa__list_skip_plain(value, i)); i++) {
        const oa_value *item = oa_value_at(value, i);
        bool is_file =
            oa_value_string(item) && oa__value_is(oa_value_key_at(value, i), "base64_data");
        if (!is_file && oa__value_depth(item) == 0)
            continue;
        OA_AUTO(oa_value) changed = is_file ? digest_of(item) : without_files(item);
        if (changed != item && oa_value_set_at(&kept, i, changed, NULL) != OA_OK)
            return NULL;
    }
    return OA_MOVE(kept);
}

/* A tool's values may nest too deeply to be wrapped in a call. */
static const oa_value *if_shallow(const oa_value *value) {
    return value && oa__value_depth(value) > OA_VALUE_MAX_DEPTH - 8 ? oa_value_new_null() : value;
}

static oa_status begin(oa__call_entry *entry, const oa_value *request, oa_error **err) {
    oa__invocation *invocation = invocation_of(entry->step);
    OA_TRY(oa__made(request, err));
    entry->request = without_files(if_shallow(request));
    OA_TRY(oa__made(entry->request, err));
    if (is_on_record(invocation))
        OA_TRY(oa__call_log_flush(invocation->journal, entry->step->dispatch->task, err));
    entry->started_ns = oa__monotonic_ns();
    entry->started_at_ns = oa__wall_clock_ns();
    return OA_OK;
}

oa_status oa__call_entry_begin(oa__call_entry *entry, oa_step *step, const char *kind,
                               const oa_value *name, const oa_value *request, oa_error **err) {
    if (!oa__step_keeps_calls(step))
        return OA_OK;
    entry->step = step;
    entry->kind = kind;
    entry->name = oa_value_ref(name);
    entry->facts = oa_value_new_map();
    return oa__invocation_fail(invocation_of(step), begin(entry, request, err), err);
}

void oa__call_entry_repeat(oa__call_entry *entry, const char *source, const oa_value *original) {
    static const char *const keys[] = {"input_tokens", "output_tokens", "cost", "ms", NULL};
    entry->source = source;
    oa__map_put(&entry->facts, "original", oa__map_pick(original, keys));
}

/* Replay. */

bool oa__call_entry_replays(const oa__call_entry *entry) {
    return entry->step && oa__recording_replays(invocation_of(entry->step)->graph->calls.recording);
}

oa_status oa__call_entry_replay(oa__call_entry *entry, const oa_cancel *cancel, oa_value **reply,
                                oa_error **recorded, oa_error **err) {
    const oa_value *line = NULL;
    entry->source = "replay";
    OA_TRY(oa_cancel_check(cancel, err));
    OA_TRY(
        oa__invocation_fail(invocation_of(entry->step), oa__replay_find(entry, &line, err), err));
    entry->is_canned = oa_value_bool(oa_value_get(line, "scripted"));
    /* A sibling's failure or a timeout ended it, and is given the time to do so again. */
    const oa_value *error = oa__field(line, "error");
    if (oa__field_is(error, "status", oa_status_name(OA_ERR_CANCELLED)))
        OA_TRY(oa_cancel_sleep(cancel, INTERRUPTED_WAIT_MS, err));
    if (error && oa__call_error_raise(error, recorded) == OA_ERR_NOMEM)
        return oa__nomem(err);
    *reply = oa_value_ref(oa_value_get(line, "reply"));
    return OA_OK;
}

/* The end. */

static oa_value *instances_of(const oa__task *task) {
    if (!task->parent)
        return oa_value_new_list();
    oa_value *indexes = instances_of(task->parent);
    oa__list_push(&indexes, oa_value_new_int((int64_t)task->index));
    return indexes;
}

static void put_step(oa_value **call, const oa_step *step) {
    const oa__dispatch *dispatch = step->dispatch;
    if (dispatch->number >= 0)
        oa__map_put(call, "step", oa_value_new_int(dispatch->number));
    if (step->attempt > 0)
        oa__map_put(call, "attempt", oa_value_new_int(step->attempt));
    oa__map_put_ref(call, "node",
                    dispatch->node_name ? dispatch->node_name : dispatch->frame->node->name);
    if (dispatch->frame->parent)
        oa__map_put(call, "namespace", oa__frame_namespace(dispatch->frame));
    if (dispatch->task->parent)
        oa__map_put(call, "instances", instances_of(dispatch->task));
}

static oa_status log_call(const oa__call_entry *entry, const oa_value *reply, const oa_value *error,
                          oa_error **err) {
    OA_AUTO(oa_value) call = oa_value_pack("{s:s?, s:s, s:v, s:v, s:v?, s:v?, s:s?}", "key",
                                           *entry->key ? entry->key : NULL, "kind", entry->kind,
                                           "name", entry->name, "request", entry->request, "reply",
                                           reply, "error", error, "source", entry->source);
    OA_TRY(oa__made(call, err));
    OA_TRY(oa__made(entry->facts, err));
    OA_TRY(oa_value_extend(&call, entry->facts, err));
    put_step(&call, entry->step);
    /* Whole milliseconds and tenths of one are short to write, and fine enough. */
    uint64_t started_ms = entry->started_at_ns / OA__NS_PER_MS;
    uint64_t tenths = (oa__monotonic_ns() - entry->started_ns) / (OA__NS_PER_MS / 10);
    oa__map_put(&call, "started_at", oa_value_new_float((double)started_ms / 1000));
    oa__map_put(&call, "ms", oa_value_new_float((double)tenths / 10));
    OA_TRY(oa__made(call, err));
    return oa__call_log_add(entry->step, call, err);
}

static oa_status end(const oa__call_entry *entry, const oa_value *reply, const oa_error *failure,
                     oa_error **err) {
    const oa__invocation *invocation = invocation_of(entry->step);
    OA_AUTO(oa_value) error = failure ? oa__call_error_describe(failure) : NULL;
    if (failure)
        OA_TRY(oa__made(error, err));
    if (is_on_record(invocation))
        OA_TRY(log_call(entry, reply, error, err));
    oa_recording *recording = invocation->graph->calls.recording;
    if (!recording || oa__recording_replays(recording))
        return OA_OK;
    return oa__recording_add(entry, reply, error, err);
}

/* A call that suspends its step has not ended: it is made again when the run goes on. */
oa_status oa__call_entry_end(oa__call_entry *entry, const oa_value *reply, const oa_error *error,
                             oa_error **err) {
    if (!entry->step || oa_error_status(error) == OA_ERR_SUSPENDED)
        return OA_OK;
    return oa__invocation_fail(invocation_of(entry->step),
                               end(entry, if_shallow(reply), error, err), err);
}
