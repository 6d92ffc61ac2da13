/* Notes an invocation's steps and its ending in the run record, and saves it. frame.c, progress.c
 * and invoke.c call it from any of the invocation's threads, and only if the graph has a
 * checkpointer. */
#include "graph/durable/journal.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"
#include "graph/calls/call_store.h"
#include "graph/durable/progress.h"
#include "graph/durable/record.h"
#include "graph/durable/run_files.h"
#include "graph/durable/store_handle.h"
#include "graph/durable/waits.h"
#include "graph/run/task.h"

static oa_value *usage_of(oa__invocation *invocation) {
    OA__LOCKED(&invocation->lock);
    return oa_value_ref(invocation->usage);
}

static oa_status stamp(oa__journal *journal, oa_error **err) {
    /* Whole microseconds are ten times quicker to write as text than an arbitrary fraction. */
    uint64_t microseconds = oa__scope_now_ns(journal->invocation->scope) / 1000;
    double seconds = (double)microseconds / 1e6;
    OA_AUTO(oa_value) usage = usage_of(journal->invocation);
    return oa__record_stamp(&journal->record, seconds, journal->invocation->next_step, usage, err);
}

oa_status oa__journal_open(oa__journal *journal, oa__invocation *invocation,
                           oa__ownership *ownership, const oa_value *record, oa_error **err) {
    *journal = (oa__journal){.invocation = invocation,
                             .store = invocation->graph->checkpointer,
                             .ownership = ownership,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .save_ended = {PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER},
                             .record = oa_value_ref(record)};
    OA_TRY(stamp(journal, err));
    OA_TRY(oa__run_files_claim(&invocation->files, journal->store, journal->record, err));
    journal->unended = oa_value_ref(journal->record);
    invocation->journal = journal;
    return OA_OK;
}

static void drop_unwritten(oa__journal *journal) {
    for (; journal->unwritten_count > 0; journal->unwritten_count--) {
        oa_value_free(journal->unwritten[journal->unwritten_count - 1].record);
        oa_value_free(journal->unwritten[journal->unwritten_count - 1].calls);
    }
}

/* If memory ran out before the ending was saved, the store must still let go of the run. */
static oa_status end_as_last_saved(oa__journal *journal) {
    if (journal->unwritten_count == 0)
        return oa_store_save(journal->store, journal->unended, OA_SAVE_END, NULL);
    OA_AUTO(oa_error) ignored = NULL;
    return oa__store_save_with_calls(journal->store, journal->unwritten, journal->unwritten_count,
                                     OA_SAVE_END, &ignored);
}

void oa__journal_clear(oa__journal *journal) {
    if (!journal->invocation)
        return;
    if (journal->unended && end_as_last_saved(journal))
        oa__log(OA_LOG_WARNING, "a run that ran out of memory stays as it was last saved");
    drop_unwritten(journal);
    oa_value_free(journal->unended);
    pthread_mutex_destroy(&journal->lock);
    pthread_cond_destroy(&journal->save_ended[0]);
    pthread_cond_destroy(&journal->save_ended[1]);
    oa_value_free(journal->record);
    oa_value_free(journal->unpaused);
    oa__call_log_clear(&journal->calls);
    oa_error_free(journal->failure);
}

oa_status oa__journal_changed(oa__journal *journal, oa_status status, oa_error **err) {
    if (status && !journal->failure)
        journal->failure = oa_error_ref(*err);
    return oa__invocation_fail(journal->invocation, status, err);
}

/* Adds the record as it stands to the unwritten saves. It lets go of the lock meanwhile. */
static oa_status make_save(oa__journal *journal, oa_save_reason reason, oa_error **err) {
    OA_TRY(stamp(journal, err));
    OA_AUTO(oa_value) record = oa_value_ref(journal->record);
    /* The store may hold this save back, and the next must then bring its steps again. */
    if (reason != OA_SAVE_INSTANCE_STEP || journal->store->fan_out_flush_every <= 1)
        OA_TRY(oa__record_clear_recent_steps(&journal->record, err));
    OA_AUTO(oa_value) waiting = OA_MOVE(journal->calls.waiting);
    OA_AUTO(oa_value) calls = NULL;
    pthread_mutex_unlock(&journal->lock);
    oa_status status = oa__call_log_encode(waiting, record, &calls, err);
    pthread_mutex_lock(&journal->lock);
    OA_TRY(status);
    oa__value_assign(&journal->unended, record);
    journal->unwritten[journal->unwritten_count++] = (oa__save){OA_MOVE(record), OA_MOVE(calls)};
    return OA_OK;
}

static oa_status save_unlocked(oa__journal *journal, oa_save_reason reason, oa_error **err) {
    OA_TRY(make_save(journal, reason, err));
    OA_AUTO(oa_value) record = oa_value_ref(journal->unended);
    OA_AUTO(oa_error) cause = NULL;
    pthread_mutex_unlock(&journal->lock);
    oa_status status = oa__store_save_with_calls(journal->store, journal->unwritten,
                                                 journal->unwritten_count, reason, &cause);
    pthread_mutex_lock(&journal->lock);
    for (size_t i = 0; status == OA_OK && i < journal->unwritten_count; i++)
        journal->calls.saved += (int64_t)oa_value_count(journal->unwritten[i].calls);
    drop_unwritten(journal);
    if (status || reason == OA_SAVE_SUSPEND || reason == OA_SAVE_END)
        oa__value_assign(&journal->unended, NULL);
    /* It has got past the step that it crashed at, so the next such run may be tried. */
    if (oa__record_tries(record) <= 1)
        oa__lease_end(&journal->ownership->trial);
    if (status == OA_OK)
        return OA_OK;
    const char *category =
        reason == OA_SAVE_SUSPEND ? "suspension_persistence_failed" : "checkpoint_save_failed";
    return oa_fail_with(err, status, &(oa_error_options){.category = category, .cause = cause},
                        "the run could not be saved: %s", oa_error_summary(cause));
}

/* Those who come during a save sleep until the next has ended, but for one, who is woken to make
 * it.
 */
oa_status oa__journal_commit(oa__journal *journal, oa_save_reason reason, oa_error **err) {
    uint64_t change = ++journal->changes;
    pthread_cond_t *ended = &journal->save_ended[journal->saves % 2];
    while (journal->saving && journal->saved < change)
        pthread_cond_wait(ended, &journal->lock);
    if (journal->saved >= change)
        return OA_OK;
    if (journal->failure) {
        pthread_cond_broadcast(ended);
        return oa__fail_again(err, journal->failure);
    }
    uint64_t included = journal->changes;
    journal->saves++;
    journal->saving = true;
    oa_status status = oa__journal_changed(journal, save_unlocked(journal, reason, err), err);
    journal->saving = false;
    if (status == OA_OK)
        journal->saved = included;
    pthread_cond_broadcast(ended);
    pthread_cond_signal(&journal->save_ended[journal->saves % 2]);
    return status;
}

oa_value *oa__frame_namespace(const oa__frame *frame) {
    if (!frame->parent)
        return oa_value_new_list();
    OA_AUTO(oa_value) names = oa__frame_namespace(frame->parent);
    if (!names || oa_value_append(&names, frame->parent->node->name, NULL))
        return NULL;
    return OA_MOVE(names);
}

static oa_status list_frames(const oa__frame *frame, bool after, oa_value **frames,
                             oa_value **states, oa_error **err) {
    if (frame->parent)
        OA_TRY(list_frames(frame->parent, false, frames, states, err));
    OA_TRY(oa_value_append(states, frame->state, err));
    return oa_value_append_take(
        frames, OA_TEMP(oa__record_frame(frame->node->name, after, frame->steps)), err);
}

oa_status oa__journal_place(oa__journal *journal, const oa__frame *frame, bool after,
                            oa_error **err) {
    OA_AUTO(oa_value) frames = NULL;
    OA_AUTO(oa_value) states = NULL;
    OA_TRY(list_frames(frame, after, &frames, &states, err));
    OA_TRY(oa__record_set_place(&journal->record, frames, states, err));
    return oa__record_set_metadata(&journal->record, frame->task->metadata.live, err);
}

/* NULL for a node that took no step: a subgraph, or one whose middleware answered for it. */
static oa_status position_of(const oa__dispatch *dispatch, oa_value **out, oa_error **err) {
    if (dispatch->number < 0)
        return OA_OK;
    *out = oa_value_pack(
        "{s:t, s:v, s:I, s:I, s:v?}", "namespace", oa__frame_namespace(dispatch->frame),
        "node_name", dispatch->node_name, "step", dispatch->number, "attempt_index",
        (int64_t)dispatch->last_attempt, "in_agent",
        dispatch->frame->graph->is_agent && !dispatch->task->parent ? oa_value_new_bool(true)
                                                                    : NULL);
    return oa__made(*out, err);
}

static oa_status note_node(oa__journal *journal, const oa__dispatch *dispatch, bool completed,
                           oa_error **err) {
    OA_AUTO(oa_value) position = NULL;
    if (completed)
        OA_TRY(position_of(dispatch, &position, err));
    /* A fan-out or a branches node that will run again keeps what its children have finished. */
    OA_AUTO(oa_value) kept = NULL;
    if (!completed && dispatch->frame->node->child_def_count > 0)
        kept = oa_value_ref(oa_value_get(journal->record, "fan_out_progress"));
    OA_TRY(oa__record_leave_node(&journal->record, position, err));
    if (kept)
        OA_TRY(oa__record_set_fan_outs(&journal->record, kept, err));
    return oa__journal_place(journal, dispatch->frame, completed, err);
}

static oa_status note_child_node(oa__journal *journal, const oa__dispatch *dispatch, bool completed,
                                 oa_error **err) {
    if (journal->invocation->keeps_tree) {
        OA_TRY(oa__record_advance(&journal->record, err));
        return oa__progress_note_place(dispatch->task, dispatch->frame, completed, err);
    }
    OA_AUTO(oa_value) position = NULL;
    OA_TRY(position_of(dispatch, &position, err));
    return position ? oa__progress_note_position(dispatch->task, &position, err) : OA_OK;
}

oa_status oa__journal_add_entry(oa__journal *journal, const oa_value *entry, oa_error **err) {
    oa_status status = entry ? oa__record_add_recent_step(&journal->record, entry, err) : OA_OK;
    return oa__journal_changed(journal, status, err);
}

/* A sibling's save may come first. If that has a call of this step, it must not be made again. */
static oa_status note_for_later(oa__journal *journal, const oa__dispatch *dispatch,
                                const oa_value *entry, oa_error **err) {
    const oa__task *task = dispatch->task;
    OA__LOCKED(&journal->lock);
    OA_TRY(oa__journal_add_entry(journal, entry, err));
    if (!task->progress || !journal->invocation->keeps_tree ||
        !(task->ran_tool || task->calls.logged))
        return OA_OK;
    return oa__journal_changed(journal, note_child_node(journal, dispatch, true, err), err);
}

/* Whether nothing can block, act or learn of this step's save before the next is made. Middleware
 * may do any of those, a file's text takes a program to read, and a full inbox holds a run back. */
static bool next_save_follows(const oa__frame *frame, const oa__node *next) {
    const oa__invocation *invocation = frame->invocation;
    if (frame->parent || invocation->session ||
        oa__queue_wants(invocation->queue, OA_EVENT_CHECKPOINT_SAVED))
        return false;
    return !next ||
           (next->only_computes && next->chain.count == 0 && !invocation->files.sources &&
            !invocation->files.outer && oa__inbox_has_room(oa__queue_inbox(invocation->queue)));
}

static bool has_room_for_save(const oa__journal *journal) {
    return oa__store_keeps_calls(journal->store) && !journal->failure &&
           journal->unwritten_count + 1 < OA__MAX_JOINT_SAVES;
}

static oa_status save_step(oa__journal *journal, const oa__dispatch *dispatch,
                           const oa_value *entry, const oa__node *next, oa_error **err) {
    bool in_instance = dispatch->task->parent != NULL;
    OA__LOCKED(&journal->lock);
    OA_TRY(oa__journal_add_entry(journal, entry, err));
    OA_TRY(oa__journal_changed(journal,
                               in_instance ? note_child_node(journal, dispatch, true, err)
                                           : note_node(journal, dispatch, true, err),
                               err));
    /* What a plain subgraph node did was saved by its last node. */
    if (dispatch->frame->node->kind == OA_SCOPE_SUBGRAPH && dispatch->chain->count == 0)
        return OA_OK;
    if (next_save_follows(dispatch->frame, next) && has_room_for_save(journal))
        return oa__journal_changed(journal, make_save(journal, OA_SAVE_STEP, err), err);
    OA_TRY(oa__journal_commit(journal, in_instance ? OA_SAVE_INSTANCE_STEP : OA_SAVE_STEP, err));
    if (!oa__queue_wants(journal->invocation->queue, OA_EVENT_CHECKPOINT_SAVED))
        return OA_OK;
    OA_AUTO(oa_value) fields =
        oa_value_pack("{s:v}", "last_saved_at", oa_value_get(journal->record, "last_saved_at"));
    oa__queue_push(journal->invocation->queue, (oa_event){.kind = OA_EVENT_CHECKPOINT_SAVED,
                                                          .scope = dispatch->scope,
                                                          .metadata = dispatch->task->metadata.live,
                                                          .fields = fields});
    return OA_OK;
}

oa_status oa__journal_step(const oa__dispatch *dispatch, const oa_value *entry,
                           const oa__node *next, oa_error **err) {
    const oa__frame *frame = dispatch->frame;
    oa__task *task = frame->task;
    oa__journal *journal = frame->invocation->journal;
    task->restored = false;
    /* Without a tree, a branch starts over after a crash, so only its calls are saved. */
    if (task->parent && !task->progress) {
        OA_TRY(note_for_later(journal, dispatch, entry, err));
        return oa__call_log_flush(journal, task, err);
    }
    /* A child's last node is saved with its result. */
    if (task->parent && !next && frame->parent->task != task)
        return note_for_later(journal, dispatch, entry, err);
    oa__task_start_next_sibling(task);
    return save_step(journal, dispatch, entry, next, err);
}

static oa_status save_child_wait(const oa__dispatch *dispatch, oa_error **err) {
    oa__journal *journal = dispatch->frame->invocation->journal;
    bool completed = oa__task_suspends_after(dispatch->task);
    oa__task_start_next_sibling(dispatch->task);
    OA__LOCKED(&journal->lock);
    OA_TRY(oa__journal_changed(journal, note_child_node(journal, dispatch, completed, err), err));
    return oa__journal_commit(journal, OA_SAVE_INSTANCE_STEP, err);
}

static oa_status note_outermost_pause(const oa__dispatch *dispatch, oa_error **err) {
    oa__journal *journal = dispatch->frame->invocation->journal;
    oa__task *task = dispatch->task;
    OA_AUTO(oa_value) names = oa__frame_namespace(dispatch->frame);
    oa_status status = oa__made(names, err);
    if (status == OA_OK)
        status = oa_value_append(&names, dispatch->node_name, err);
    if (status == OA_OK)
        status = oa_value_set(&task->suspension, "node_name", oa_value_at(names, 0), err);
    if (status == OA_OK)
        status = oa_value_set(&task->suspension, "namespace", names, err);
    OA__LOCKED(&journal->lock);
    journal->unpaused = oa_value_ref(journal->record);
    if (status == OA_OK)
        status = note_node(journal, dispatch, oa__task_suspends_after(task), err);
    return oa__journal_changed(journal, status, err);
}

oa_status oa__journal_note_pause(const oa__dispatch *dispatch, oa_error **err) {
    /* Children that wait have saved their own places, and that of their node. */
    if (oa__waits_are_inside(dispatch->task->suspension))
        return OA_OK;
    if (!dispatch->task->parent)
        return note_outermost_pause(dispatch, err);
    return dispatch->frame->invocation->keeps_tree ? save_child_wait(dispatch, err) : OA_OK;
}

oa_status oa__journal_note_waits(oa__journal *journal, oa__task *task, oa_value **signals,
                                 oa_error **err) {
    OA__LOCKED(&journal->lock);
    OA_AUTO(oa_value) record = oa_value_ref(journal->record);
    if (oa__waits_are_inside(task->suspension))
        OA_TRY(oa__waits_publish(&record, &task->suspension, err));
    oa__value_assign(&journal->record, record);
    OA_TRY(oa__record_suspend(&record, task->suspension, err));
    return oa__waits_list(record, signals, err);
}

static oa_status note_ending(oa__journal *journal, const oa__task *task, const oa_error *error,
                             oa_error **err) {
    /* A pause that failed must not count as passed, or resuming would skip the wait. */
    if (journal->unpaused && !task->suspension)
        oa__value_assign(&journal->record, journal->unpaused);
    OA_TRY(oa__record_set_metadata(&journal->record, task->metadata.live, err));
    return task->suspension ? oa__record_suspend(&journal->record, task->suspension, err)
                            : oa__record_end(&journal->record, error, err);
}

oa_status oa__journal_finish(oa__journal *journal, const oa__task *task, const oa_error *error,
                             oa_error **err) {
    OA__LOCKED(&journal->lock);
    OA_TRY(note_ending(journal, task, error, err));
    /* In the same save, or a reader could see it as cancelled for good. */
    if (oa__record_status(journal->record) == OA__RUN_CANCELLED &&
        oa__lease_is_released(&journal->ownership->run))
        OA_TRY(oa__record_hand_over(&journal->record, err));
    return oa__journal_commit(journal, task->suspension ? OA_SAVE_SUSPEND : OA_SAVE_END, err);
}
