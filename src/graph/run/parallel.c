/* Runs the children of one node on worker threads, and joins them. fan_out.c and branches.c call
 * it. All of its state is on the caller's stack, so it never returns while a child runs. */
#include "graph/run/parallel.h"
#include "graph/calls/call_log.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"
#include "graph/durable/journal.h"
#include "graph/durable/progress.h"
#include "graph/durable/resume.h"
#include "graph/durable/session.h"
#include "graph/durable/waits.h"
#include "graph/history/step_log.h"
#include "graph/run/attempt.h"
#include "graph/run/child.h"
#include "graph/run/task.h"

typedef struct child_group {
    const oa__parallel_plan *plan;
    oa_cancel cancel;

    pthread_mutex_t lock;
    pthread_cond_t joined;
    size_t next;
    uint64_t workers;
    uint64_t max_workers; /* the concurrency, or as many as the system would give */
    bool child_starting;
    bool worker_coming; /* a worker is on its way */

    oa_error *error;
    size_t failed;
    oa_value *suspension; /* that failed the group, which it does only without a tree */
    oa_value *first_wait; /* in a tree, that of the first child that waits */
    size_t first_waiting;
    oa_value *added;    /* the children's metadata; of two values the later child's wins */
    oa_value *added_by; /* for each of its keys, which child that was */
} child_group;

struct oa__child {
    child_group *group;
    oa__task task;
};

static void work(void *argument);

static void fail_group(child_group *group, size_t index, const oa_error *error,
                       oa_value *suspension) {
    if (group->error)
        return;
    group->error = oa_error_ref(error);
    group->failed = index;
    group->suspension = oa_value_ref(suspension);
    oa_cancel_request(&group->cancel);
}

static void note_waiting(child_group *group, size_t index, const oa_value *suspension) {
    if (group->first_wait && group->first_waiting < index)
        return;
    oa__value_assign(&group->first_wait, suspension);
    group->first_waiting = index;
}

static bool finish_starting(child_group *group) {
    OA__LOCKED(&group->lock);
    group->child_starting = false;
    if (group->worker_coming || group->next == group->plan->count ||
        group->workers >= group->max_workers)
        return false;
    group->worker_coming = true;
    group->workers++;
    return true;
}

void oa__task_start_next_sibling(oa__task *task) {
    if (!task->starting)
        return;
    child_group *group = OA_MOVE(task->starting)->group;
    if (!finish_starting(group) || oa__thread_run_if_spare(work, group))
        return;
    /* The workers that there are, of which this thread is one, take the remaining children. */
    pthread_mutex_lock(&group->lock);
    group->worker_coming = false;
    group->max_workers = --group->workers;
    pthread_mutex_unlock(&group->lock);
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&warned))
        oa__log(OA_LOG_WARNING, "the system gives no more threads, so fewer instances or branches "
                                "run at once; check `ulimit -u`");
}

void oa__child_start_next_sibling(oa__child *child) {
    oa__task_start_next_sibling(&child->task);
}

static oa_status gather_metadata(child_group *group, size_t index, const oa_value *entries,
                                 oa_error **err) {
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const oa_value *key = oa_value_key_at(entries, i);
        if (oa_value_int(oa_value_find(group->added_by, key)) > (int64_t)index)
            continue;
        OA_AUTO(oa_value) by = oa_value_new_int((int64_t)index);
        OA_TRY(oa_value_put(&group->added_by, key, by, err));
        OA_TRY(oa_value_put(&group->added, key, oa_value_at(entries, i), err));
    }
    return OA_OK;
}

static oa__task new_task(const oa__parallel_plan *plan, size_t index, oa__child *child) {
    const oa__dispatch *dispatch = plan->step->dispatch;
    return (oa__task){
        .parent = dispatch->task,
        .index = index,
        .metadata.live = oa_value_ref(dispatch->task->metadata.live),
        .starting = child,
        .progress = plan->progress,
        .collecting =
            dispatch->task->collecting || dispatch->frame->node->error_policy == OA_COLLECT,
    };
}

/* Called and returns with the lock held. */
static void run_child(child_group *group, size_t index) {
    group->child_starting = true;
    pthread_mutex_unlock(&group->lock);
    oa__child child = {.group = group};
    child.task = new_task(group->plan, index, &child);
    OA_AUTO(oa_error) error = NULL;
    oa_status status = group->plan->run(group->plan, &child, index, &error);

    pthread_mutex_lock(&group->lock);
    if (child.task.starting)
        group->child_starting = false;
    const oa__invocation *invocation = group->plan->step->dispatch->frame->invocation;
    if (child.task.suspension && invocation->keeps_tree && !invocation->fatal)
        note_waiting(group, index, child.task.suspension);
    else if (status)
        fail_group(group, index, error, invocation->keeps_tree ? NULL : child.task.suspension);
    if (gather_metadata(group, index, child.task.metadata.added, &error) ||
        gather_metadata(group, index, child.task.metadata.below, &error))
        fail_group(group, index, error, NULL);
    oa__metadata_clear(&child.task.metadata);
    oa_value_free(child.task.suspension);
    oa_value_free(child.task.calls.latest);
}

/* A worker that finds a child still starting can leave, since that child will call another. */
static void run_children(child_group *group) {
    while (group->next < group->plan->count && !group->child_starting &&
           oa_cancel_check(&group->cancel, NULL) == OA_OK) {
        size_t index = group->next++;
        if (group->plan->skip(group->plan, index))
            continue;
        const oa_value *wait = oa__progress_earlier_wait(group->plan->progress, index);
        if (wait)
            note_waiting(group, index, wait);
        else
            run_child(group, index);
    }
    if (--group->workers == 0)
        pthread_cond_signal(&group->joined);
}

static void work(void *argument) {
    child_group *group = argument;
    OA__LOCKED(&group->lock);
    group->worker_coming = false;
    run_children(group);
}

static void work_and_join(child_group *group) {
    OA__LOCKED(&group->lock);
    run_children(group);
    while (group->workers > 0)
        pthread_cond_wait(&group->joined, &group->lock);
}

static void group_clear(child_group *group) {
    pthread_mutex_destroy(&group->lock);
    pthread_cond_destroy(&group->joined);
    oa_error_free(group->error);
    oa_value_free(group->suspension);
    oa_value_free(group->first_wait);
    oa_value_free(group->added);
    oa_value_free(group->added_by);
}

oa_status oa__parallel_run(const oa__parallel_plan *plan, size_t *failed, oa_error **err) {
    __attribute__((cleanup(group_clear))) child_group group = {.plan = plan,
                                                               .lock = PTHREAD_MUTEX_INITIALIZER,
                                                               .joined = PTHREAD_COND_INITIALIZER,
                                                               .workers = 1,
                                                               .max_workers = plan->concurrency};
    oa__cancel_init(&group.cancel, plan->step->cancel, OA__NO_DEADLINE);
    work_and_join(&group);

    *failed = group.failed;
    oa__task *task = plan->step->dispatch->task;
    OA_TRY(oa_value_extend(&task->metadata.below, group.added, err));
    task->suspension = OA_MOVE(group.suspension);
    if (group.error)
        return oa__fail_again(err, group.error);
    if (group.next < plan->count)
        return oa_cancel_check(&group.cancel, err);
    if (!group.first_wait)
        return OA_OK;
    OA_TRY(oa__made(task->suspension = oa__waits_inside(group.first_wait), err));
    return oa__task_suspended(task, err);
}

/* The innermost layer of a child with a graph. It writes the fields that its parent will read. */
static oa_status run_graph(oa_step *step, oa_error **err) {
    const oa__dispatch *dispatch = step->dispatch;
    const oa__child_def *child_def = dispatch->child_def;
    OA_AUTO(oa_value) state = NULL;
    if (step->state == dispatch->child_state)
        state = oa_value_ref(step->state);
    else
        OA_TRY(oa__state_new(dispatch->fields, step->state, &state, err));
    /* A retry starts afresh, so only the first attempt resumes. */
    const oa__resume_point *resume = OA_MOVE(dispatch->task->resume);
    OA_TRY(oa__child_run_graph(step, child_def, dispatch->scope, resume, &state, err));

    const oa__field_ref *collect = &dispatch->frame->node->fan_out.collect;
    if (collect->name)
        OA_TRY(oa__writes_add(&step->writes, collect->index,
                              oa_value_ref(oa_value_at(state, collect->index)), err));
    for (size_t i = 0; i < child_def->outputs.count; i++) {
        size_t field = child_def->outputs.items[i].from;
        OA_TRY(oa__writes_add(&step->writes, field, oa_value_ref(oa_value_at(state, field)), err));
    }
    return OA_OK;
}

static oa_status dispatch_child(oa__child *child, const oa__child_def *child_def,
                                const oa_value *state, const oa_value *signal, oa__writes *out,
                                oa_error **err) {
    const oa__parallel_plan *plan = child->group->plan;
    const oa_step *step = plan->step;
    oa__frame *frame = step->dispatch->frame;
    OA__DISPATCH(dispatch) = {.frame = frame,
                              .task = &child->task,
                              .scope = child->task.scope,
                              .node_name = child_def->graph ? NULL : child_def->name,
                              .child_def = child_def,
                              .child_state = state,
                              .fields = child_def->graph ? &child_def->graph->fields
                                                         : &frame->graph->fields,
                              .chain = &child_def->chain,
                              .body = child_def->graph ? run_graph : oa__run_function,
                              .cancel = &child->group->cancel,
                              .signal = child_def->graph ? NULL : signal};
    OA__STEP_START(start) = oa__step_log_begin(&dispatch);
    oa_status status = oa__dispatch_run(&dispatch, state, step->attempt, out, err);
    if (status == OA_OK && out->undeclared)
        status = oa__state_undeclared(out->undeclared, err);
    /* A sibling's save must not show this step as completed, and leave it to be run again. */
    bool has_result = status == OA_OK && !child_def->graph && plan->progress;
    OA_AUTO(oa_value) entry = NULL;
    if (dispatch.open.scope || start.state) {
        /* An inline branch is merged later, so it is shown with the state as if it were alone. */
        OA_AUTO(oa_value) alone = oa_value_ref(frame->state);
        bool fits =
            status == OA_OK && oa__writes_merge(out, dispatch.fields, &alone, NULL) == OA_OK;
        oa__attempt_end(&dispatch, fits ? alone : state, *err);
        const oa_value *shown = fits ? alone : frame->state;
        if (has_result)
            entry = oa__step_log_entry(&dispatch, &start, shown, NULL);
        else
            oa__step_log_end(&dispatch, &start, shown, *err);
    }
    if (has_result)
        return plan->note_inline(plan, child->task.index, entry, err);
    if (child->task.suspension && !child_def->graph)
        OA_TRY(oa__journal_note_pause(&dispatch, err));
    return status;
}

oa_status oa__child_run(oa__child *child, const oa__child_def *child_def, const oa_value *state,
                        oa__writes *out, oa_error **err) {
    __attribute__((cleanup(oa__resume_point_clear))) oa__resume_point point = {0};
    OA_TRY(oa__progress_restore(&child->task, child->group->plan->step->dispatch->frame,
                                child_def->graph, &point, err));
    oa__child_scopes scopes;
    oa_status status = oa__child_scopes_open(&scopes, child->group->plan->step, child_def,
                                             child->task.index, state, err);
    child->task.scope = scopes.innermost;
    if (status == OA_OK)
        status = dispatch_child(child, child_def, state, point.signal, out, err);
    if (!child_def->graph)
        status = oa__session_after_branch(child->group->plan->step->dispatch->frame, &child->task,
                                          out, status, err);
    OA_AUTO(oa_value) result = NULL;
    if (status == OA_OK && scopes.count > 0 && child_def->graph)
        status = oa__writes_to_map(out, &child_def->graph->fields, &result, err);
    oa__child_scopes_close(&scopes, &child->task, result, *err);
    /* Without a tree, a branch's result is saved once the slowest has ended. Its calls do not wait.
     */
    oa__journal *journal = child->group->plan->step->dispatch->frame->invocation->journal;
    if (journal && !child->task.progress)
        OA_TRY(oa__call_log_flush(journal, &child->task, err));
    return status;
}

bool oa__child_collects(const oa__child *child, const oa_error *error) {
    const oa__frame *frame = child->group->plan->step->dispatch->frame;
    if (frame->node->error_policy != OA_COLLECT || oa_error_status(error) == OA_ERR_NOMEM ||
        child->task.suspension || frame->invocation->fatal ||
        oa_cancel_check(&child->group->cancel, NULL) != OA_OK)
        return false;
    return !frame->graph->is_uncollectable || !frame->graph->is_uncollectable(error);
}

void oa__parallel_warn_of_unlisted(const oa__node *node, const oa_value *errors) {
    size_t failures = oa_value_count(errors);
    if (failures > 0 && !node->errors.name)
        oa__log(OA_LOG_WARNING,
                "node \"%s\" has no errors_field, and left out %zu failed %s; the first: %s",
                oa_value_string(node->name), failures, failures == 1 ? "result" : "results",
                oa_value_string(oa_value_get(oa_value_at(errors, 0), "message")));
}

oa_value *oa__child_error_entry(const char *key, oa_value *which, const oa_error *error) {
    const char *category = oa_error_derived_category(error);
    return oa_value_pack("{s:t, s:s, s:s}", key, which, "category",
                         category ? category : "node_exception", "message",
                         oa_error_summary(error));
}

oa_status oa__parallel_suspended(oa_step *step, const char *key, oa_value *which, oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    OA_AUTO(oa_value) annotation = which;
    OA_AUTO(oa_value) suspension = OA_MOVE(dispatch->task->suspension);
    const oa_value *given = oa_value_get(suspension, "metadata");
    oa_kind kind = oa_value_kind(given);
    OA_AUTO(oa_value) metadata = kind == OA_KIND_MAP    ? oa_value_ref(given)
                                 : kind == OA_KIND_NULL ? oa_value_new_map()
                                                        : oa_value_pack("{s:v}", "value", given);
    OA_TRY(oa__made(metadata, err));
    OA_TRY(oa_value_set(&metadata, key, annotation, err));
    OA_TRY(oa_value_set(&suspension, "metadata", metadata, err));
    if (oa_value_bool(oa_value_get(suspension, "mark_node_completed"))) {
        dispatch->paused_state = oa_value_ref(dispatch->frame->state);
        OA_TRY(oa__writes_merge(&step->writes, dispatch->fields, &dispatch->paused_state, err));
    }
    dispatch->task->suspension = OA_MOVE(suspension);
    return oa__task_suspended(dispatch->task, err);
}

const char *oa__error_policy_name(oa_error_policy policy) {
    return policy == OA_COLLECT ? "collect" : "fail_fast";
}
