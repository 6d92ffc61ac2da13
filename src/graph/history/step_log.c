/* Notes steps in the journal's record, for its next save. frame.c and parallel.c call it from any
 * of an invocation's threads, so it takes the journal's lock. It never saves. */
#include "graph/history/step_log.h"

#include "base/clock.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/durable/journal.h"
#include "graph/durable/record.h"
#include "graph/durable/store_handle.h"
#include "graph/durable/waits.h"
#include "graph/history/change.h"
#include "graph/run/task.h"

static bool is_subgraph(const oa__dispatch *dispatch) {
    return dispatch->frame->node->kind == OA_SCOPE_SUBGRAPH;
}

/* Whether a record has the states of this frame and of those around it. */
static bool stands_at(const oa_value *record, const oa__frame *frame) {
    const oa_value *frames = oa_value_get(record, "frames");
    if (oa_value_get(record, "state") != frame->state || oa_value_count(frames) != frame->depth + 1)
        return false;
    while ((frame = frame->parent)) {
        const oa_value *saved = oa_value_at(frames, frame->depth);
        if (oa_value_at(oa_value_get(record, "parent_states"), frame->depth) != frame->state ||
            oa_value_int(oa_value_get(saved, "steps")) != (int64_t)frame->steps)
            return false;
    }
    return true;
}

static oa_status list_states(const oa__frame *frame, oa_value **states, oa_error **err) {
    if (frame->parent)
        OA_TRY(list_states(frame->parent, states, err));
    return oa_value_append(states, frame->state, err);
}

static oa_status note_prior_states(oa__journal *journal, const oa__frame *frame, oa_error **err) {
    OA_AUTO(oa_value) states = NULL;
    if (!stands_at(journal->unended, frame))
        OA_TRY(list_states(frame, &states, err));
    return oa__record_set_prior_states(&journal->record, states, err);
}

/* The invocation keeps the error, and ends with it. */
static void settle(oa__journal *journal, oa_status status, oa_error **err) {
    oa_status kept = oa__journal_changed(journal, status, err);
    (void)kept;
}

oa__step_start oa__step_log_begin(const oa__dispatch *dispatch) {
    oa__journal *journal = dispatch->frame->invocation->journal;
    if (!journal || !journal->store->backend.history || !dispatch->node_name)
        return (oa__step_start){0};
    if (!dispatch->task->parent && !is_subgraph(dispatch)) {
        OA_AUTO(oa_error) error = NULL;
        OA__LOCKED(&journal->lock);
        settle(journal, note_prior_states(journal, dispatch->frame, &error), &error);
    }
    return (oa__step_start){oa_value_ref(dispatch->frame->state), oa__monotonic_ns()};
}

/* The place of what runs in `task`, inside the node at which `frame` stands. NULL if memory ran
 * out. */
static oa_value *place_inside(const oa__frame *frame, const oa__task *task) {
    if (!frame)
        return oa_value_new_list();
    const oa__node *node = frame->node;
    oa_value *level = oa_value_pack("{s:v}", "node", node->name);
    if (node->kind != OA_SCOPE_SUBGRAPH)
        oa__map_put(&level, "index", oa_value_new_int((int64_t)task->index));
    if (node->kind == OA_SCOPE_BRANCHES)
        oa__map_put_ref(&level, "branch", node->child_defs[task->index].name);
    oa_value *place = place_inside(frame->parent, frame->task);
    oa__list_push(&place, level);
    return place;
}

static oa_status describe(const oa__dispatch *dispatch, const oa__step_start *start,
                          const oa_value *state, const oa_error *error, oa_value **out,
                          oa_error **err) {
    const oa__frame *frame = dispatch->frame;
    const oa_value *suspension = dispatch->task->suspension;
    const oa__frame *enclosing = dispatch->child_def ? frame : frame->parent;
    *out = oa_value_pack("{s:v, s:t, s:I}", "node", dispatch->node_name, "place",
                         place_inside(enclosing, dispatch->task), "ms",
                         (int64_t)((oa__monotonic_ns() - start->ns) / OA__NS_PER_MS));
    /* A reader takes a step that equals one of the save before for the same one. */
    if (dispatch->number >= 0)
        oa__map_put(out, "step", oa_value_new_int(dispatch->number));
    else
        oa__map_put(
            out, "round",
            oa_value_new_int((int64_t)(frame->steps + (uint64_t)frame->invocation->next_step)));
    if (dispatch->last_attempt > 0)
        oa__map_put(out, "attempts", oa_value_new_int((int64_t)dispatch->last_attempt + 1));
    if (frame->graph->is_agent)
        oa__map_put(out, "in_agent", oa_value_new_bool(true));
    if (is_subgraph(dispatch))
        oa__map_put(out, "kind", oa_value_new_string("subgraph"));
    if (suspension) {
        oa__map_put(out, "status", oa_value_new_string("suspended"));
        if (!oa__waits_are_inside(suspension))
            oa__map_put(out, "signal", oa__record_awaited_signal(suspension));
    } else if (error) {
        bool cancelled = oa_error_status(error) == OA_ERR_CANCELLED;
        oa__map_put(out, "status", oa_value_new_string(cancelled ? "cancelled" : "failed"));
        oa__map_put(out, "error", oa__record_error(error));
    }
    /* Without a record, the store gets no more of a state than it needs for a resume. */
    bool withheld =
        !error && dispatch->task->parent && frame->invocation->graph->calls.record == OA_OFF;
    if (withheld)
        oa__map_put(out, "unrecorded", oa_value_new_bool(true));
    OA_TRY(oa__made(*out, err));
    return error || withheld ? OA_OK : oa__change_describe(out, start->state, state, err);
}

/* Whether the journal gives the step a position in `completed_positions`. */
static bool has_position(const oa__dispatch *dispatch, const oa_error *error) {
    const oa__task *task = dispatch->task;
    return !task->parent && dispatch->number >= 0 && (!error || oa__task_suspends_after(task));
}

oa_value *oa__step_log_entry(const oa__dispatch *dispatch, const oa__step_start *start,
                             const oa_value *state, const oa_error *error) {
    /* The step inside a subgraph has told why it stopped. */
    if (!start->state || has_position(dispatch, error) || (error && is_subgraph(dispatch)))
        return NULL;
    OA_AUTO(oa_value) step = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = describe(dispatch, start, state, error, &step, &failure);
    if (status == OA_OK)
        return OA_MOVE(step);
    oa__journal *journal = dispatch->frame->invocation->journal;
    OA__LOCKED(&journal->lock);
    settle(journal, status, &failure);
    return NULL;
}

void oa__step_log_end(const oa__dispatch *dispatch, const oa__step_start *start,
                      const oa_value *state, const oa_error *error) {
    OA_AUTO(oa_value) step = oa__step_log_entry(dispatch, start, state, error);
    if (!step)
        return;
    oa__journal *journal = dispatch->frame->invocation->journal;
    OA_AUTO(oa_error) failure = NULL;
    OA__LOCKED(&journal->lock);
    settle(journal, oa__record_add_recent_step(&journal->record, step, &failure), &failure);
}
