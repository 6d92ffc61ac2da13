/* Builds and changes run records. The engine calls it through the journal while a run is live, and
 * harnesses and batches call it to end a stored run. It takes no lock: a record is a value, and
 * the store's check of the epoch settles any race. */
#include "graph/durable/record.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"

/* Far above any real counter, and far enough below INT64_MAX that counting on is safe. */
#define MAX_STORED_COUNT (INT64_C(1) << 53)

static const char *const STATUS_NAMES[] = {[OA__RUN_RUNNING] = "running",
                                           [OA__RUN_SUSPENDED] = "suspended",
                                           [OA__RUN_COMPLETED] = "completed",
                                           [OA__RUN_FAILED] = "failed",
                                           [OA__RUN_CANCELLED] = "cancelled"};

/* Reading. */

oa__run_status oa__record_status(const oa_value *record) {
    const oa_value *name = oa_value_get(record, "status");
    for (oa__run_status status = OA__RUN_RUNNING; status < OA__COUNT(STATUS_NAMES); status++)
        if (oa__value_is(name, STATUS_NAMES[status]))
            return status;
    return OA__RUN_UNKNOWN;
}

int64_t oa__record_epoch(const oa_value *record) {
    return oa_value_int(oa_value_get(record, "epoch"));
}

int64_t oa__record_tries(const oa_value *record) {
    const oa_value *tries = oa_value_get(record, "tries");
    if (oa__record_status(record) != OA__RUN_RUNNING)
        return 0;
    return tries ? oa_value_int(tries) : 1;
}

const oa_value *oa__record_outermost_state(const oa_value *record) {
    const oa_value *outermost = oa_value_at(oa_value_get(record, "parent_states"), 0);
    return outermost ? outermost : oa_value_get(record, "state");
}

oa_value *oa__record_sent(const oa_value *record) {
    const oa_value *sent = oa_value_get(record, "sent");
    const oa_value *trace_id = oa_value_get(record, "trace_id");
    if (oa_value_kind(sent) == OA_KIND_LIST)
        return oa_value_ref(sent);
    return trace_id ? oa_value_pack("[{s:n, s:v}]", "backend", "trace_id", trace_id)
                    : oa_value_new_list();
}

bool oa__record_has_outcome(const oa_value *record) {
    oa__run_status status = oa__record_status(record);
    return status == OA__RUN_COMPLETED || status == OA__RUN_SUSPENDED;
}

static bool is_count(const oa_value *number) {
    return oa_value_int(number) >= 0 && oa_value_int(number) <= MAX_STORED_COUNT;
}

/* Another implementation writes fewer fields, so most may be absent. */
oa_status oa__record_check(const oa_value *record, oa_error **err) {
    static const struct {
        const char *name;
        oa_kind kind;
        bool in_outcome; /* an ended run's outcome is read from it */
    } fields[] = {{"run_id", OA_KIND_STRING, true},
                  {"invocation_id", OA_KIND_STRING, true},
                  {"correlation_id", OA_KIND_STRING, true},
                  {"state", OA_KIND_MAP, true},
                  {"session_id", OA_KIND_STRING},
                  {"epoch", OA_KIND_INT},
                  {"step", OA_KIND_INT},
                  {"tries", OA_KIND_INT},
                  {"metadata", OA_KIND_MAP},
                  {"usage", OA_KIND_MAP},
                  {"parent_states", OA_KIND_LIST},
                  {"completed_positions", OA_KIND_LIST}};
    for (size_t i = 0; i < OA__COUNT(fields); i++) {
        const oa_value *value = oa_value_get(record, fields[i].name);
        bool may_lack = !fields[i].in_outcome || !oa__record_has_outcome(record);
        if (may_lack && oa_value_kind(value) == OA_KIND_NULL)
            continue;
        if (oa_value_kind(value) != fields[i].kind || !is_count(value))
            return oa_fail(err, OA_ERR_INVALID, "its \"%s\" is missing or invalid", fields[i].name);
    }
    if (oa_value_kind(oa__record_outermost_state(record)) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "it lacks its state");
    return OA_OK;
}

static oa_value *describe_error(const oa_error *error, const oa_value *node) {
    return oa_value_pack("{s:s, s:s, s:v}", "category", oa_error_derived_category(error), "message",
                         oa_error_summary(error), "node", node);
}

oa_value *oa__record_error(const oa_error *error) {
    return error ? describe_error(error, oa_value_get(oa_error_fields(error), "node"))
                 : oa_value_new_null();
}

oa_value *oa__record_awaited_signal(const oa_value *suspension) {
    return oa_value_pack("{s:v, s:v, s:v?}", "signal_id", oa_value_get(suspension, "signal_id"),
                         "metadata", oa_value_get(suspension, "metadata"), "expires_at",
                         oa_value_get(suspension, "expires_at"));
}

/* The owner's changes. */

/* Takes `value`, which is NULL if memory ran out. */
static oa_status set(oa_value **record, const char *field, oa_value *value, oa_error **err) {
    return oa_value_set_take(record, field, &value, err);
}

static oa_status set_or_null(oa_value **record, const char *field, const oa_value *value,
                             oa_error **err) {
    return set(record, field, value ? oa_value_ref(value) : oa_value_new_null(), err);
}

static oa_status set_status(oa_value **record, oa__run_status status, oa_error **err) {
    return set(record, "status", oa_value_new_string(STATUS_NAMES[status]), err);
}

static oa_status raise_epoch(oa_value **record, oa_error **err) {
    return set(record, "epoch", oa_value_new_int(oa__record_epoch(*record) + 1), err);
}

/* Most runs never crash, so 1 is left unwritten. */
static oa_status set_tries(oa_value **record, int64_t tries, oa_error **err) {
    if (tries == 1 && !oa_value_get(*record, "tries"))
        return OA_OK;
    return set(record, "tries", oa_value_new_int(tries), err);
}

oa_value *oa__record_frame(const oa_value *node, bool after, uint64_t steps) {
    return oa_value_pack("{s:v, s:s, s:I}", "node", node, "at", after ? "after" : "before", "steps",
                         (int64_t)steps);
}

oa_status oa__record_new(const oa_value *run_id, const oa_value *entry_node, const oa_value *state,
                         double started_at, oa_value **out, oa_error **err) {
    *out = oa_value_pack("{s:v, s:n, s:f, s:v, s:[], s:[t], s:[], s:n, s:n}", "run_id", run_id,
                         "labels", "started_at", started_at, "state", state, "parent_states",
                         "frames", oa__record_frame(entry_node, false, 0), "completed_positions",
                         "fan_out_progress", "signal");
    return oa__made(*out, err);
}

static oa_value *frame_before(const oa_value *node, const void *unused) {
    (void)unused;
    return oa__record_frame(node, false, 0);
}

oa_status oa__record_fork_origin(const oa_value *save, const oa_value *path, const oa_value *states,
                                 const oa_value *own, oa_value **out, oa_error **err) {
    static const char *const copied[] = {"graph", "schema_version", "started_at", "last_saved_at",
                                         NULL};
    OA_AUTO(oa_value) frames = oa__list_convert(path, frame_before, NULL);
    *out = oa__map_pick(save, copied);
    OA_TRY(oa__made(frames ? *out : NULL, err));
    OA_TRY(oa_value_extend(out, own, err));
    return oa__record_set_place(out, frames, states, err);
}

oa_status oa__record_name_given(oa_value **record, const oa_value *given, oa_error **err) {
    OA_AUTO(oa_value) names = oa_value_new_list();
    for (size_t i = 0; oa_value_key_at(given, i); i++)
        OA_TRY(oa_value_append(&names, oa_value_key_at(given, i), err));
    return oa_value_set(record, "given", names, err);
}

oa_status oa__record_link_fork(oa_value **record, const oa_value *origin, oa_error **err) {
    return oa_value_set(record, "labels", oa_value_get(origin, "labels"), err);
}

static oa_status add_labels(oa_value **record, const oa_value *given, oa_error **err) {
    const oa_value *stored = oa_value_get(*record, "labels");
    if (oa_value_kind(stored) != OA_KIND_MAP)
        return oa_value_set(record, "labels", given, err);
    OA_AUTO(oa_value) labels = oa_value_ref(stored);
    OA_TRY(oa_value_extend(&labels, given, err));
    return oa_value_set(record, "labels", labels, err);
}

oa_status oa__record_claim(oa_value **record, const oa__record_owner *owner, oa_error **err) {
    OA_TRY(set_tries(record, oa__record_tries(*record) + 1, err));
    OA_TRY(oa__record_clear_recent_steps(record, err));
    OA_TRY(oa__record_set_prior_states(record, NULL, err));
    if (owner->labels)
        OA_TRY(add_labels(record, owner->labels, err));
    if (owner->recorded_as)
        OA_TRY(oa_value_set(record, "recorded_as", owner->recorded_as, err));
    OA_AUTO(oa_value) sent = oa__record_sent(*record);
    OA_TRY(oa__made(sent, err));
    OA_TRY(oa_value_extend(&sent, owner->sent, err));
    OA_TRY(oa_value_set(record, "sent", sent, err));
    if (owner->session_owner) {
        OA_TRY(oa_value_set(record, "session_owner", owner->session_owner, err));
        OA_TRY(oa_value_set(record, "session_base", owner->session_base, err));
    }
    OA_AUTO(oa_value) fields = oa_value_pack(
        "{s:v, s:v, s:v, s:I, s:s, s:v, s:v, s:v, s:v, s:s, s:s, s:v, s:n, s:n}", "invocation_id",
        owner->invocation_id, "correlation_id", owner->correlation_id, "session_id",
        owner->session_id, "epoch", oa__record_epoch(*record) + 1, "status",
        STATUS_NAMES[OA__RUN_RUNNING], "graph", owner->graph, "fingerprint", owner->fingerprint,
        "schema_version", owner->schema_version, "metadata", owner->metadata, "trace_id",
        owner->trace_id, "span_id", owner->span_id, "first_span_id", owner->first_span_id, "error",
        "suspension");
    OA_TRY(oa__made(fields, err));
    return oa_value_extend(record, fields, err);
}

oa_status oa__record_set_place(oa_value **record, const oa_value *frames, const oa_value *states,
                               oa_error **err) {
    size_t innermost = oa_value_count(states) - 1;
    OA_AUTO(oa_value) parent_states = oa_value_new_list();
    for (size_t i = 0; i < innermost; i++)
        OA_TRY(oa_value_append(&parent_states, oa_value_at(states, i), err));
    OA_TRY(oa_value_set(record, "frames", frames, err));
    OA_TRY(oa_value_set(record, "parent_states", parent_states, err));
    return oa_value_set(record, "state", oa_value_at(states, innermost), err);
}

oa_status oa__record_set_signal(oa_value **record, const oa_value *signal, oa_error **err) {
    return set_or_null(record, "signal", signal, err);
}

oa_status oa__record_set_files(oa_value **record, const oa_value *files, oa_error **err) {
    return files ? oa_value_set(record, "files", files, err) : OA_OK;
}

oa_status oa__record_set_metadata(oa_value **record, const oa_value *metadata, oa_error **err) {
    return oa_value_set(record, "metadata", metadata, err);
}

oa_status oa__record_set_fan_outs(oa_value **record, const oa_value *entries, oa_error **err) {
    return set_or_null(record, "fan_out_progress", entries, err);
}

oa_status oa__record_leave_node(oa_value **record, const oa_value *position, oa_error **err) {
    if (position) {
        OA_AUTO(oa_value) all = oa_value_ref(oa_value_get(*record, "completed_positions"));
        OA_TRY(oa_value_append(&all, position, err));
        OA_TRY(set(record, "completed_positions", OA_MOVE(all), err));
    }
    OA_TRY(oa__record_advance(record, err));
    OA_TRY(oa__record_set_fan_outs(record, NULL, err));
    return oa__record_set_signal(record, NULL, err);
}

/* Most runs never have these fields, so they are not added only to be null. */
static oa_status clear(oa_value **record, const char *field, oa_error **err) {
    return oa__field(*record, field) ? set_or_null(record, field, NULL, err) : OA_OK;
}

oa_status oa__record_set_answers(oa_value **record, const oa_value *answers, oa_error **err) {
    OA_AUTO(oa_value) list = NULL;
    for (size_t i = 0; i < oa_value_count(answers); i++)
        OA_TRY(oa_value_append(&list, oa_value_at(answers, i), err));
    return list ? oa_value_set(record, "answers", list, err) : clear(record, "answers", err);
}

oa_status oa__record_set_prior_states(oa_value **record, const oa_value *states, oa_error **err) {
    return states ? oa_value_set(record, "prior_states", states, err)
                  : clear(record, "prior_states", err);
}

oa_status oa__record_add_recent_step(oa_value **record, const oa_value *step, oa_error **err) {
    OA_AUTO(oa_value) steps = oa_value_ref(oa__field(*record, "recent_steps"));
    /* Once the record has let go of the list, it grows in place. */
    OA_TRY(oa__record_clear_recent_steps(record, err));
    OA_TRY(oa_value_append(&steps, step, err));
    return oa_value_set(record, "recent_steps", steps, err);
}

oa_status oa__record_clear_recent_steps(oa_value **record, oa_error **err) {
    return clear(record, "recent_steps", err);
}

oa_status oa__record_advance(oa_value **record, oa_error **err) {
    return set_tries(record, 1, err);
}

oa_status oa__record_stamp(oa_value **record, double saved_at, int64_t next_step,
                           const oa_value *usage, oa_error **err) {
    OA_TRY(set(record, "last_saved_at", oa_value_new_float(saved_at), err));
    OA_TRY(set(record, "step", oa_value_new_int(next_step), err));
    return oa_value_set(record, "usage", usage, err);
}

oa_status oa__record_suspend(oa_value **record, const oa_value *suspension, oa_error **err) {
    OA_TRY(oa_value_set(record, "suspension", suspension, err));
    return set_status(record, OA__RUN_SUSPENDED, err);
}

static oa__run_status status_after(const oa_error *error) {
    if (!error)
        return OA__RUN_COMPLETED;
    return oa_error_status(error) == OA_ERR_CANCELLED ? OA__RUN_CANCELLED : OA__RUN_FAILED;
}

oa_status oa__record_end(oa_value **record, const oa_error *error, oa_error **err) {
    if (error)
        OA_TRY(set(record, "error", oa__record_error(error), err));
    return set_status(record, status_after(error), err);
}

oa_status oa__record_hand_over(oa_value **record, oa_error **err) {
    OA_TRY(set_status(record, OA__RUN_RUNNING, err));
    OA_TRY(set_or_null(record, "error", NULL, err));
    return set_tries(record, 0, err);
}

/* Changes from outside. */

/* A pause that nobody answered must not count as passed, or resuming would skip the wait. */
static oa_status rewind_pause(oa_value **record, oa_error **err) {
    OA_AUTO(oa_value) frames = oa_value_ref(oa_value_get(*record, "frames"));
    if (oa__record_status(*record) != OA__RUN_SUSPENDED || oa_value_count(frames) == 0)
        return OA_OK;
    size_t innermost = oa_value_count(frames) - 1;
    OA_AUTO(oa_value) frame = oa_value_ref(oa_value_at(frames, innermost));
    OA_TRY(set(&frame, "at", oa_value_new_string("before"), err));
    OA_TRY(oa_value_set_at(&frames, innermost, frame, err));
    return oa_value_set(record, "frames", frames, err);
}

oa_status oa__stored_run_abort(oa_store *store, const oa_value *record, const oa_error *reason,
                               oa_error **err) {
    const oa_value *node = oa_value_get(oa_value_at(oa_value_get(record, "frames"), 0), "node");
    OA_AUTO(oa_value) ended = oa_value_ref(record);
    OA_TRY(rewind_pause(&ended, err));
    OA_TRY(raise_epoch(&ended, err));
    OA_TRY(set_status(&ended, status_after(reason), err));
    OA_TRY(set(&ended, "error", describe_error(reason, node), err));
    OA_TRY(set_or_null(&ended, "suspension", NULL, err));
    OA_TRY(oa_store_save(store, ended, OA_SAVE_CLAIM, err));
    return oa_store_save(store, ended, OA_SAVE_END, err);
}

oa_status oa__stored_run_mark_cancelled(oa_store *store, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) cancelled = oa_value_ref(record);
    OA_TRY(set_status(&cancelled, OA__RUN_CANCELLED, err));
    return oa_store_save(store, cancelled, OA_SAVE_END, err);
}
