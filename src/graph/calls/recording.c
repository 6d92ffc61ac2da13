/* The public oa_recording, and collecting its lines as calls end. The engine names each run to it,
 * and call_entry.c hands it calls from any thread. A line holds nothing that would differ if the
 * same calls were made again with the same replies: no time, no usage and no id of a run. */
#include "graph/calls/recording.h"

#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/run/isolation.h"

#include <inttypes.h>
#include <string.h>

/* How many digits of its input's digest name a run. */
#define NAME_DIGITS 12

oa_status oa_recording_open(const char *path, oa_recording_mode mode, oa_recording **out,
                            oa_error **err) {
    *out = NULL;
    if (!path || !*path || (mode != OA_RECORDING_RECORD && mode != OA_RECORDING_REPLAY))
        return oa_fail(err, OA_ERR_INVALID, "a recording needs a path and a mode");
    OA_AUTO(oa_recording) self = OA__NEW(oa_recording);
    OA_TRY(oa__made(self, err));
    *self = (oa_recording){1, oa__strdup(path), mode, .lock = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(oa__made(self->path, err));
    /* A file that is to be written is read too, so that it is refused before anything is paid. */
    OA_AUTO(oa_value) lines = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__recording_read(path, &lines, &failure);
    if (status && (mode == OA_RECORDING_REPLAY || status != OA_ERR_NOT_FOUND))
        return oa__fail_again(err, failure);
    OA_TRY(mode == OA_RECORDING_REPLAY ? oa__replay_index(lines, &self->index, err)
                                       : oa__recording_check_writable(path, err));
    *out = OA_MOVE(self);
    return OA_OK;
}

oa_status oa_recording_save(oa_recording *recording, oa_error **err) {
    if (!recording || recording->mode != OA_RECORDING_RECORD)
        return OA_OK;
    OA__LOCKED(&recording->lock);
    if (!recording->collected && !recording->restarted) {
        oa__log(OA_LOG_WARNING, "no call was made, so %s stays as it was", recording->path);
        return OA_OK;
    }
    return oa__recording_write(recording->path, recording->collected, recording->restarted, err);
}

oa_recording *oa_recording_ref(oa_recording *recording) {
    if (recording)
        oa__retain(&recording->refs);
    return recording;
}

void oa_recording_free(oa_recording *recording) {
    if (!recording || !oa__release(&recording->refs))
        return;
    oa__free(recording->path);
    oa_value_free(recording->index);
    oa_value_free(recording->collected);
    oa_value_free(recording->restarted);
    pthread_mutex_destroy(&recording->lock);
    oa__free(recording);
}

bool oa__recording_replays(const oa_recording *recording) {
    return recording && recording->mode == OA_RECORDING_REPLAY;
}

bool oa__graph_replays(const oa_graph *graph) {
    return oa__recording_replays(graph->calls.recording);
}

/* A run is named by what it began with. A batch's row has its number too, since two rows may be
 * equal and get different replies. That number ends the id of its run. */
static oa_status name_run(const oa__frame *frame, const oa_value *labels, oa_value **out,
                          oa_error **err) {
    OA_AUTO(oa_value) isolation = NULL;
    OA_TRY(oa__isolation_values(frame->graph, frame->task->metadata.live, &isolation, err));
    OA_AUTO(oa_value) input = oa_value_pack("[v, v]", frame->state, isolation);
    char digest[OA__CALL_KEY_SIZE];
    OA_TRY(oa__call_key(input, OA_JSON_SORTED, digest, err));
    const char *row = strrchr(oa_value_string(frame->invocation->scope->identity->run_id), '-');
    OA__BUFFER(name);
    if (row && oa_value_get(labels, "batch"))
        oa__buffer_format(&name, "row %s, ", row + 1);
    oa__buffer_format(&name, "input %.*s", NAME_DIGITS, digest);
    return oa__buffer_to_value(&name, out, err);
}

oa_status oa__recording_begin_run(const oa__frame *outermost, const oa_value *stored,
                                  const oa_invoke_options *options, oa_error **err) {
    oa__invocation *invocation = outermost->invocation;
    oa_recording *recording = invocation->graph->calls.recording;
    if (!recording)
        return OA_OK;
    invocation->resumed = stored != NULL;
    if (!options->fork)
        invocation->recorded_as = oa_value_ref(oa__field_text(stored, "recorded_as"));
    if (!invocation->recorded_as)
        OA_TRY(name_run(outermost, options->labels, &invocation->recorded_as, err));
    if (stored || recording->mode != OA_RECORDING_RECORD)
        return OA_OK;
    OA__LOCKED(&recording->lock);
    return oa_value_put(&recording->restarted, invocation->recorded_as, oa_value_new_null(), err);
}

static void write_instance(const oa__task *task, oa__buffer *at, oa__buffer *order) {
    oa__buffer_format(at, "[%zu]", task->index);
    oa__buffer_format(order, "%zu.", task->index);
}

static void write_frame(const oa__frame *frame, oa__buffer *at, oa__buffer *order) {
    if (frame->parent) {
        write_frame(frame->parent, at, order);
        if (frame->task != frame->parent->task)
            write_instance(frame->task, at, order);
        oa__buffer_append_byte(at, '/');
        oa__buffer_format(order, "%" PRIu32 ".", frame->attempt);
    }
    oa__buffer_append_text(at, frame->node->name);
    oa__buffer_format(order, "%" PRIu64 ".", frame->steps);
}

oa_value *oa__recording_line(const oa__call_entry *entry) {
    oa__dispatch *dispatch = entry->step->dispatch;
    OA__BUFFER(at);
    OA__BUFFER(order);
    write_frame(dispatch->frame, &at, &order);
    if (dispatch->task != dispatch->frame->task)
        write_instance(dispatch->task, &at, &order);
    oa__buffer_format(&order, "%" PRIu32, atomic_fetch_add(&dispatch->lines, 1));
    return oa_value_pack("{s:v, s:t, s:t, s:s, s:v, s:v}", "run",
                         dispatch->frame->invocation->recorded_as, "at", oa__buffer_value(&at),
                         "order", oa__buffer_value(&order), "kind", entry->kind, "name",
                         entry->name, "request", entry->request);
}

static oa_status collect(oa_recording *recording, const oa_value *line, oa_error **err) {
    OA_TRY(oa__made(line, err));
    OA__LOCKED(&recording->lock);
    return oa__recording_place(&recording->collected, line, err);
}

oa_status oa__recording_add(const oa__call_entry *entry, const oa_value *reply,
                            const oa_value *error, oa_error **err) {
    OA_AUTO(oa_value) line = oa__recording_line(entry);
    if (reply) {
        oa_value *kept = oa_value_ref(reply);
        if (strcmp(entry->kind, "tool") != 0 && oa_value_kind(reply) == OA_KIND_MAP) {
            oa__map_drop(&kept, "usage");
            oa__map_drop(&kept, "response_id");
        }
        oa__map_put(&line, "reply", kept);
    }
    oa__map_put_ref(&line, "error", error);
    if (entry->is_canned)
        oa__map_put(&line, "scripted", oa_value_new_bool(true));
    return collect(entry->step->dispatch->frame->invocation->graph->calls.recording, line, err);
}

static oa_recording *recording_of(const oa_step *step) {
    return step && step->dispatch ? step->dispatch->frame->invocation->graph->calls.recording
                                  : NULL;
}

oa_status oa__replay_tools(oa_step *step, const char *server, oa_value **out, oa_error **err) {
    if (!oa__recording_replays(recording_of(step)))
        return OA_OK;
    OA__CALL_ENTRY(entry);
    entry = (oa__call_entry){step, "tools", oa_value_new_string(server), oa_value_new_map()};
    OA_TRY(oa__made(entry.name, err));
    const oa_value *line = NULL;
    OA_AUTO(oa_error) miss = NULL;
    if (oa__invocation_fail(step->dispatch->frame->invocation,
                            oa__replay_find(&entry, &line, &miss), &miss))
        return oa__fail_again(err, miss);
    *out = oa_value_ref(oa_value_get(line, "reply"));
    return OA_OK;
}

oa_status oa__recording_add_tools(oa_step *step, const char *server, const oa_value *tools,
                                  oa_error **err) {
    oa_recording *recording = recording_of(step);
    if (!recording || recording->mode != OA_RECORDING_RECORD)
        return OA_OK;
    OA_AUTO(oa_value) line = oa_value_pack("{s:s, s:s, s:s, s:{}, s:v}", "order", server, "kind",
                                           "tools", "name", server, "request", "reply", tools);
    return collect(recording, line, err);
}
