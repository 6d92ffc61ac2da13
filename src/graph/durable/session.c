/* Loads a session's fields into an invocation's input, and saves what the invocation adds. admit.c,
 * frame.c and invoke.c call it on the invoking thread, and a step may ask for a save from any. It
 * assumes nothing of a stored session, which a host may have written. */
#include "graph/durable/session.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "graph/durable/record.h"
#include "graph/durable/run_files.h"
#include "graph/durable/session_merge.h"
#include "graph/durable/session_midway.h"
#include "graph/durable/session_owner.h"
#include "graph/events/call.h"

#include <string.h>

enum {
    MAX_TURN_WAIT_MS = 3600000,
    /* The lease keeps other turns out, so a conflict needs a lost lease or a writer without one. */
    MAX_SAVE_TRIES = 8,
    /* A run whose process died between saving the session and saving its own end is resumed with
     * nothing left to add. The session remembers at least this many runs for that. */
    FINISHED_TURNS_KEPT = 1000
};

typedef enum save_reason {
    MIDWAY,
    AHEAD, /* from inside a node of the outermost graph, with what that node has yet to write */
    FINAL
} save_reason;

static const oa__session_setup *setup_of(const oa__session *session) {
    return &session->frame->graph->session;
}

static const oa_value *run_id_of(const oa__session *session) {
    return session->frame->invocation->scope->identity->run_id;
}

static bool is_conflict(const oa_error *error) {
    const char *category = oa_error_category(error);
    return category && strcmp(category, "session_write_conflict") == 0;
}

static oa_status blame(const oa__session *session, const char *category, const char *verb,
                       const oa_error *cause, oa_error **err) {
    oa_status status = oa_error_status(cause);
    if (status == OA_ERR_NOMEM || is_conflict(cause))
        return oa__fail_again(err, cause);
    return oa_fail_with(err, status, &(oa_error_options){.category = category, .cause = cause},
                        "session \"%.200s\" could not be %s: %s",
                        oa_value_string(oa_value_get(session->owner, "id")), verb,
                        oa_error_summary(cause));
}

/* What tells one save of a session from another. NULL if memory ran out. */
static oa_value *stamp_of(const oa_value *record) {
    return oa_value_pack("[I, f]", oa_value_int(oa_value_get(record, "version")),
                         oa_value_float(oa_value_get(record, "updated_at")));
}

/* What the session knows of this run, if that has saved it and not finished:
 *
 *     change    what it has added so far
 *     stamp     the session's after that save, if no other turn had come in between
 *     ahead     the outermost graph's count of steps, if the save was made from inside a node
 *     joins     whether that had what instances or branches had added
 *     has_more  whether `change` has something that the run's own state lacked */
static const oa_value *open_turn(const oa__session *session) {
    return oa_value_find(oa_value_get(session->stored, "open_turns"), run_id_of(session));
}

/* Whether the session has what the run saved inside a node that it then did not write. The run's
 * state cannot replace the session's any more, or a tool call would vanish from it. */
static bool has_more_than_run(const oa__session *session) {
    return session->failed_at >= 0 && open_turn(session) &&
           oa_value_int(oa_value_get(open_turn(session), "ahead")) == session->failed_at;
}

/* Loading. */

/* Brings the `state` of a session's record, or of a run's base, to the graph's version. */
static oa_status migrate(const oa__session_setup *setup, oa_value **holder, oa_error **err) {
    oa_migration subject = {.state = oa_value_ref(oa_value_get(*holder, "state"))};
    size_t migrations_run = 0;
    oa_status status =
        oa__migrations_run(&setup->migrations, oa_value_get(*holder, "schema_version"),
                           setup->schema_version, &subject, 1, &migrations_run, err);
    OA_AUTO(oa_value) state = subject.state;
    if (status || migrations_run == 0)
        return status;
    OA_TRY(oa_value_set(holder, "schema_version", setup->schema_version, err));
    return oa_value_set(holder, "state", state, err);
}

static oa_status check_state(const oa_graph *graph, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) trial = oa_value_ref(graph->fields.defaults);
    return oa__state_overlay(&graph->fields, &trial, oa_value_get(record, "state"), err);
}

oa_status oa__session_check(const oa_graph *graph, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) migrated = oa_value_ref(record);
    OA_TRY(migrate(&graph->session, &migrated, err));
    return check_state(graph, migrated, err);
}

static oa_status load(oa__session *session, oa_error **err) {
    OA_AUTO(oa_error) cause = NULL;
    oa_value_free(OA_MOVE(session->stored));
    if (oa__session_find(setup_of(session)->store, session->owner, &session->stored,
                         &session->id_is_free, &cause))
        return blame(session, "session_load_failed", "loaded", cause, err);
    if (!session->stored)
        return OA_OK;
    OA_TRY(migrate(setup_of(session), &session->stored, err));
    if (check_state(session->frame->graph, session->stored, &cause))
        return blame(session, "session_load_failed", "loaded", cause, err);
    return OA_OK;
}

static oa_status wait_for_turn(oa__session *session, oa_error **err) {
    OA_AUTO(oa_value) key = NULL;
    OA_AUTO(oa_error) cause = NULL;
    OA_TRY(oa__session_own_key(session->owner, &key, err));
    oa_status status = oa__lease_take(&session->lease, setup_of(session)->store, OA__LEASE_SESSION,
                                      key, MAX_TURN_WAIT_MS, session->frame->cancel, &cause);
    if (status == OA_ERR_CONFLICT)
        return oa_fail(err, OA_ERR_TIMEOUT, "session \"%.200s\" has been busy for an hour",
                       oa_value_string(oa_value_get(session->owner, "id")));
    if (status == OA_OK || status == OA_ERR_CANCELLED)
        return oa__fail_again(err, cause);
    return blame(session, "session_load_failed", "loaded", cause, err);
}

static oa_status set_base(oa__session *session, const oa_value *state, oa_value *stamp,
                          oa_error **err) {
    session->base = oa_value_pack(
        "{s:v?, s:t, s:v, s:v}", "key", oa_value_get(session->stored, "session_id"), "stamp", stamp,
        "schema_version", setup_of(session)->schema_version, "state", state);
    return oa__made(session->base, err);
}

static oa_status begin_base(oa__session *session, oa_error **err) {
    OA_AUTO(oa_value) state = NULL;
    OA_TRY(oa__session_fields(setup_of(session)->fields, session->frame->graph->fields.defaults,
                              &state, err));
    if (oa_value_count(oa_value_get(session->stored, "state")) > 0)
        OA_TRY(oa_value_extend(&state, oa_value_get(session->stored, "state"), err));
    return set_base(session, state, stamp_of(session->stored), err);
}

static oa_status restore_base(oa__session *session, const oa_value *run, oa_error **err) {
    const oa_value *base = oa_value_get(run, "session_base");
    if (oa_value_kind(oa_value_get(base, "state")) == OA_KIND_MAP) {
        session->base = oa_value_ref(base);
        OA_AUTO(oa_error) failure = NULL;
        oa_status status = migrate(setup_of(session), &session->base, &failure);
        if (status == OA_OK || status == OA_ERR_NOMEM)
            return oa__fail_again(err, failure);
        oa_value_free(OA_MOVE(session->base));
    }
    OA_AUTO(oa_value) common = NULL;
    OA_TRY(oa__session_common(session->frame->state, oa_value_get(session->stored, "state"),
                              &common, err));
    return set_base(session, common, oa_value_new_null(), err);
}

oa_status oa__session_open(oa__session *session, const oa__frame *frame, const oa_value *run,
                           oa_error **err) {
    const oa_value *id = frame->invocation->scope->identity->session_id;
    if (!id || !frame->graph->session.store)
        return OA_OK;
    *session = (oa__session){
        .frame = frame, .resumes = run != NULL, .failed_at = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(
        oa__session_owner(frame->graph, id, run, frame->task->metadata.live, &session->owner, err));
    OA_TRY(wait_for_turn(session, err));
    OA_TRY(load(session, err));
    OA_TRY(oa__run_files_load_session(&frame->invocation->files, session->stored, err));
    OA_TRY(run ? restore_base(session, run, err) : begin_base(session, err));
    /* Instances and branches that had not completed begin again. */
    if (run && oa_value_bool(oa_value_get(open_turn(session), "joins")))
        session->failed_at = oa_value_int(oa_value_get(open_turn(session), "ahead"));
    const oa_value *earlier = oa_value_get(session->stored, "metadata");
    session->metadata = oa_value_kind(earlier) == OA_KIND_MAP ? oa_value_ref(earlier) : NULL;
    OA_TRY(oa_value_extend(&session->metadata, frame->task->metadata.live, err));
    frame->invocation->session = session;
    return OA_OK;
}

void oa__session_clear(oa__session *session) {
    if (!session->frame)
        return;
    oa__lease_end(&session->lease);
    pthread_mutex_destroy(&session->lock);
    oa_value_free(session->owner);
    oa_value_free(session->metadata);
    oa_value_free(session->base);
    oa_value_free(session->stored);
    oa_value_free(session->gains);
}

static oa_status merge_input(const oa__fields *fields, oa_value **entries, const oa_value *name,
                             const oa_value *given, oa_error **err) {
    OA_AUTO(oa_value) value = oa_value_ref(oa_value_find(*entries, name));
    if (oa_value_kind(value) == OA_KIND_NULL)
        return oa_value_put(entries, name, given, err);
    const oa__state_field *field = &fields->items[oa__fields_find(fields, name)];
    oa_status status = oa__reduction_combine(&field->reduction, &value, given, err);
    if (status)
        return oa_error_wrap(err, status, "adding the input \"%s\" to the session's",
                             oa_value_string(name));
    return oa_value_put(entries, name, value, err);
}

oa_status oa__session_input(const oa__session *session, const oa_value *input, oa_value **out,
                            oa_error **err) {
    OA_AUTO(oa_value) entries = oa_value_ref(oa_value_get(session->stored, "state"));
    if (oa_value_count(entries) == 0 || (input && oa_value_kind(input) != OA_KIND_MAP)) {
        *out = oa_value_ref(input);
        return OA_OK;
    }
    for (size_t i = 0; i < oa_value_count(input); i++)
        OA_TRY(merge_input(&session->frame->graph->fields, &entries, oa_value_key_at(input, i),
                           oa_value_at(input, i), err));
    *out = OA_MOVE(entries);
    return OA_OK;
}

/* Saving. */

static bool lists_as_finished(const oa_value *record, const oa_value *run_id) {
    const oa_value *finished = oa_value_get(record, "finished_turns");
    for (size_t i = 0; i < oa_value_count(finished); i++)
        if (oa_value_equal(oa_value_at(finished, i), run_id))
            return true;
    return false;
}

bool oa__session_lacks_turn(const oa_value *record, const oa_value *run_id) {
    const oa_value *open = oa_value_get(record, "open_turns");
    return open && !oa_value_find(open, run_id) && !lists_as_finished(record, run_id);
}

/* What a session has that the run being saved does not. */
typedef enum surplus {
    NOTHING,
    OWN_WORK, /* of this run's instances, branches or subgraphs, which it has not taken up */
    OTHER_TURNS
} surplus;

static oa_status find_surplus(const oa__session *session, surplus *out, oa_error **err) {
    const oa_value *last = open_turn(session) ? open_turn(session) : session->base;
    OA_AUTO(oa_value) stamp = stamp_of(session->stored);
    OA_TRY(oa__made(stamp, err));
    bool has_more = has_more_than_run(session) || oa_value_bool(oa_value_get(last, "has_more"));
    *out = !oa_value_equal(stamp, oa_value_get(last, "stamp")) ? OTHER_TURNS
           : has_more                                          ? OWN_WORK
                                                               : NOTHING;
    return OA_OK;
}

/* Once the run has all that it added to the session, its order of the items holds again. */
static oa_status check_caught_up(const oa_value *change, const oa_value *added, surplus *extra,
                                 oa_error **err) {
    OA_AUTO(oa_value) lacking = NULL;
    OA_TRY(oa__session_rest(change, added, &lacking, err));
    *extra = oa_value_count(lacking) ? OWN_WORK : NOTHING;
    return OA_OK;
}

/* Gives the session's fields with the run's added. Without a surplus, those are simply the run's.
 * `change` becomes all that the session has of the run. */
static oa_status combine(const oa__session *session, const oa_value *fields, surplus *extra,
                         oa_value **change, oa_value **out, oa_error **err) {
    const oa_value *theirs = oa_value_get(session->stored, "state");
    *out = oa_value_ref(fields);
    if (*extra == NOTHING)
        return OA_OK;
    OA_AUTO(oa_value) added = oa_value_ref(oa_value_get(open_turn(session), "change"));
    /* A backend that forgets `open_turns` has, at best, the start of the change where it belongs.
     */
    if (session->stored && !oa_value_get(session->stored, "open_turns")) {
        OA_AUTO(oa_value) since = NULL;
        OA_TRY(oa__session_change(oa_value_get(session->base, "state"), theirs, &since, err));
        OA_TRY(oa__session_common(*change, since, &added, err));
    }
    OA_AUTO(oa_value) rest = NULL;
    OA_TRY(oa__session_rest(added, *change, &rest, err));
    OA_TRY(oa__session_extend(&added, rest, err));
    if (*extra == OWN_WORK)
        OA_TRY(check_caught_up(*change, added, extra, err));
    if (*extra == NOTHING)
        return OA_OK;
    oa__value_assign(change, added);
    oa__value_assign(out, oa_value_count(theirs) ? theirs : oa_value_new_map());
    return oa__session_apply(&session->frame->graph->fields, out, rest, err);
}

static oa_status note_finished(const oa__session *session, oa_value **record, oa_error **err) {
    const oa_value *stored = oa_value_get(*record, "finished_turns");
    OA_AUTO(oa_value) finished =
        oa_value_kind(stored) == OA_KIND_LIST ? oa_value_ref(stored) : NULL;
    if (oa_value_count(finished) >= 2 * (size_t)FINISHED_TURNS_KEPT)
        OA_TRY(oa_value_slice(&finished, FINISHED_TURNS_KEPT, SIZE_MAX, err));
    OA_TRY(oa_value_append(&finished, run_id_of(session), err));
    return oa_value_set(record, "finished_turns", finished, err);
}

static oa_status note_turn(const oa__session *session, save_reason reason, surplus extra,
                           const oa_value *change, oa_value **record, oa_error **err) {
    const char *run_id = oa_value_string(run_id_of(session));
    const oa_value *stored = oa_value_get(*record, "open_turns");
    OA_AUTO(oa_value) turns =
        oa_value_kind(stored) == OA_KIND_MAP ? oa_value_ref(stored) : oa_value_new_map();
    if (reason == FINAL) {
        OA_TRY(oa_value_remove(&turns, run_id, err));
        if (session->frame->graph->checkpointer)
            OA_TRY(note_finished(session, record, err));
    } else {
        int64_t version = oa_value_int(oa_value_get(*record, "version")) + 1;
        oa_value *turn =
            oa_value_pack("{s:v, s:[I, v], s:I, s:b, s:b}", "change", change, "stamp",
                          extra == OTHER_TURNS ? 0 : version, oa_value_get(*record, "updated_at"),
                          "ahead", reason == AHEAD ? (int64_t)session->frame->steps : -1, "joins",
                          session->gains != NULL, "has_more", extra == OWN_WORK);
        OA_TRY(oa_value_set_take(&turns, run_id, &turn, err));
    }
    return oa_value_set(record, "open_turns", turns, err);
}

static oa_status next_record(const oa__session *session, const oa_value *fields, save_reason reason,
                             oa_value **record, oa_error **err) {
    surplus extra = NOTHING;
    OA_TRY(find_surplus(session, &extra, err));
    OA_AUTO(oa_value) change = NULL;
    OA_AUTO(oa_value) state = NULL;
    if (extra != NOTHING || reason != FINAL)
        OA_TRY(oa__session_change(oa_value_get(session->base, "state"), fields, &change, err));
    OA_TRY(combine(session, fields, &extra, &change, &state, err));
    OA_AUTO(oa_value) news = oa_value_pack(
        "{s:v, s:v, s:v, s:f, s:v}", "session_id",
        session->stored ? oa_value_get(session->stored, "session_id")
                        : oa_value_get(session->owner, "id"),
        "schema_version", setup_of(session)->schema_version, "state", state, "updated_at",
        (double)oa__wall_clock_ns() / (double)OA__NS_PER_S, "owner", session->owner);
    OA_TRY(oa__made(news, err));
    *record = oa_value_ref(session->stored);
    OA_TRY(oa_value_extend(record, news, err));
    OA_TRY(oa_value_set(record, "metadata", session->metadata, err));
    OA_TRY(oa__run_files_save_session(&session->frame->invocation->files, run_id_of(session),
                                      record, err));
    return note_turn(session, reason, extra, change, record, err);
}

static oa_status try_to_save(oa__session *session, const oa_value *fields, save_reason reason,
                             oa_error **err) {
    oa_store *store = setup_of(session)->store;
    if (session->resumes && lists_as_finished(session->stored, run_id_of(session)))
        return OA_OK;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(next_record(session, fields, reason, &record, err));
    OA_TRY(session->stored ? oa__session_write(store, &record, err)
                           : oa__session_create(store, session->id_is_free, &record, err));
    oa__value_assign(&session->stored, record);
    return OA_OK;
}

/* With the lock held. */
static oa_status save_locked(oa__session *session, const oa_value *state, save_reason reason,
                             oa_error **err) {
    OA_AUTO(oa_value) fields = NULL;
    OA_TRY(oa__session_fields(setup_of(session)->fields, state, &fields, err));
    for (int tries = 1;; tries++) {
        OA_AUTO(oa_error) cause = NULL;
        if (try_to_save(session, fields, reason, &cause) == OA_OK)
            return OA_OK;
        if (tries == MAX_SAVE_TRIES || !is_conflict(cause))
            return blame(session, "session_save_failed", "saved", cause, err);
        OA_TRY(load(session, err));
    }
}

static oa_status save(oa__session *session, const oa_value *state, save_reason reason,
                      oa_error **err) {
    OA__LOCKED(&session->lock);
    return save_locked(session, state, reason, err);
}

void oa__step_note_tool(const oa_step *step) {
    for (oa__task *task = step ? step->dispatch->task : NULL; task; task = task->parent)
        task->ran_tool = true;
}

void oa__session_note_failure(oa__session *session) {
    if (!session)
        return;
    OA__LOCKED(&session->lock);
    session->failed_at = (int64_t)session->frame->steps;
}

static oa_status save_outermost_task(oa__session *session, const oa__frame *frame, oa_error **err) {
    OA_AUTO(oa_value) state = NULL;
    OA__LOCKED(&session->lock);
    oa_value_free(OA_MOVE(session->gains));
    if (!atomic_exchange(&frame->task->ran_tool, false) && !has_more_than_run(session))
        return OA_OK;
    OA_TRY(oa__midway_state(frame, frame->state, &state, err));
    return save_locked(session, state, frame->parent ? AHEAD : MIDWAY, err);
}

static oa_status save_inner_task(oa__session *session, const oa__frame *frame, oa__task *task,
                                 const oa_value *own, oa_error **err) {
    /* That stays set, since it is often a later step that writes what the task hands back. */
    if (!task->ran_tool)
        return OA_OK;
    OA_AUTO(oa_value) state = NULL;
    OA__LOCKED(&session->lock);
    OA_AUTO(oa_value) before = oa_value_ref(session->gains);
    OA_TRY(oa__midway_note(&session->gains, frame, task, own, setup_of(session)->fields, err));
    if (session->gains == before)
        return OA_OK;
    OA_TRY(oa__midway_join(session->gains, frame, &state, err));
    return save_locked(session, state, AHEAD, err);
}

oa_status oa__session_after_step(const oa__frame *frame, oa__task *task, const oa_value *state,
                                 oa_error **err) {
    oa__session *session = frame->invocation->session;
    if (!setup_of(session)->auto_save)
        return OA_OK;
    oa_status status = task->parent ? save_inner_task(session, frame, task, state, err)
                                    : save_outermost_task(session, frame, err);
    return oa__invocation_fail(frame->invocation, status, err);
}

oa_status oa__session_after_branch(const oa__frame *frame, oa__task *task, const oa__writes *writes,
                                   oa_status status, oa_error **err) {
    if (status && !task->suspension)
        oa__session_note_failure(frame->invocation->session);
    if (status || !frame->invocation->session || !task->ran_tool)
        return status;
    OA_AUTO(oa_value) state = oa_value_ref(frame->state);
    /* Writes that do not fit fail their node when it joins them. */
    status = oa__writes_merge(writes, &frame->graph->fields, &state, NULL);
    if (status)
        return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    return oa__session_after_step(frame, task, state, err);
}

oa_status oa__session_finish(oa__session *session, oa_error **err) {
    if (!session->frame || !setup_of(session)->auto_save)
        return OA_OK;
    const oa__frame *frame = session->frame;
    if (!frame->task->suspension)
        return save(session, frame->state, FINAL, err);
    const oa_value *ahead = oa_value_get(open_turn(session), "ahead");
    bool has_more = ahead && oa_value_int(ahead) == (int64_t)frame->steps;
    return has_more ? OA_OK : save(session, frame->state, MIDWAY, err);
}

oa_status oa_step_save_session(oa_step *step, oa_error **err) {
    if (!oa_step_session_id(step) || !step->dispatch->frame->invocation->session)
        return OA_OK;
    const oa__frame *frame = step->dispatch->frame;
    bool own_writes = !frame->parent && !step->dispatch->child_def;
    oa__session *session = frame->invocation->session;
    OA_AUTO(oa_value) state = oa_value_ref(session->frame->state);
    if (own_writes)
        OA_TRY(oa__writes_merge(&step->writes, &frame->graph->fields, &state, err));
    return save(session, state, MIDWAY, err);
}
