#include "graph/run/fork.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"
#include "graph/run/attempt.h"
#include "graph/run/lane.h"
#include "graph/run/unit.h"

typedef struct fork_state {
    const oa__fork_plan *plan;
    oa_cancel cancel;

    pthread_mutex_t lock;
    pthread_cond_t joined;
    size_t next;
    uint64_t workers;
    bool gate_held;
    bool summoned; /* a worker is on its way */

    oa_error *error;
    size_t failed;
    oa_value *suspension;
    oa_value *added;    /* the children's metadata; of two values the later child's wins */
    oa_value *added_by; /* for each of its keys, which child that was */
} fork_state;

struct oa__child {
    fork_state *fork;
    oa__lane lane;
};

static void work(void *argument);

static void fail_fork(fork_state *fork, size_t index, const oa_error *error, oa_value *suspension) {
    if (fork->error)
        return;
    fork->error = oa_error_ref(error);
    fork->failed = index;
    fork->suspension = oa_value_ref(suspension);
    oa_cancel_request(&fork->cancel);
}

static bool release_gate(fork_state *fork) {
    OA__LOCKED(&fork->lock);
    fork->gate_held = false;
    if (fork->summoned || fork->next == fork->plan->count ||
        fork->workers >= fork->plan->concurrency)
        return false;
    fork->summoned = true;
    fork->workers++;
    return true;
}

void oa__lane_open_gate(oa__lane *lane) {
    if (!lane->gate)
        return;
    fork_state *fork = OA_MOVE(lane->gate)->fork;
    OA_AUTO(oa_error) error = NULL;
    if (!release_gate(fork) || oa__thread_run(work, fork, &error) == OA_OK)
        return;
    OA__LOCKED(&fork->lock);
    fork->workers--;
    fail_fork(fork, lane->index, error, NULL);
}

void oa__child_open_gate(oa__child *child) {
    oa__lane_open_gate(&child->lane);
}

static oa_status gather_metadata(fork_state *fork, size_t index, const oa_value *entries,
                                 oa_error **err) {
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const oa_value *key = oa_value_key_at(entries, i);
        if (oa_value_int(oa_value_find(fork->added_by, key)) > (int64_t)index)
            continue;
        OA_AUTO(oa_value) by = oa_value_new_int((int64_t)index);
        OA_TRY(oa_value_put(&fork->added_by, key, by, err));
        OA_TRY(oa_value_put(&fork->added, key, oa_value_at(entries, i), err));
    }
    return OA_OK;
}

static oa__lane new_lane(const oa__fork_plan *plan, size_t index, oa__child *child) {
    const oa__dispatch *dispatch = plan->step->dispatch;
    return (oa__lane){
        .parent = dispatch->lane,
        .index = index,
        .metadata.live = oa_value_ref(dispatch->lane->metadata.live),
        .gate = child,
        .progress = plan->progress,
        .collecting =
            dispatch->lane->collecting || dispatch->frame->node->error_policy == OA_COLLECT,
    };
}

/* Called and returns with the lock held. */
static void run_child(fork_state *fork, size_t index) {
    fork->gate_held = true;
    pthread_mutex_unlock(&fork->lock);
    oa__child child = {.fork = fork};
    child.lane = new_lane(fork->plan, index, &child);
    OA_AUTO(oa_error) error = NULL;
    oa_status status = fork->plan->run(fork->plan, &child, index, &error);

    pthread_mutex_lock(&fork->lock);
    if (child.lane.gate)
        fork->gate_held = false;
    if (status)
        fail_fork(fork, index, error, child.lane.suspension);
    if (gather_metadata(fork, index, child.lane.metadata.added, &error) ||
        gather_metadata(fork, index, child.lane.metadata.below, &error))
        fail_fork(fork, index, error, NULL);
    oa__metadata_clear(&child.lane.metadata);
    oa_value_free(child.lane.suspension);
}

/* A worker that finds the gate held can leave, since the holder will summon another. */
static void run_children(fork_state *fork) {
    while (fork->next < fork->plan->count && !fork->gate_held &&
           oa_cancel_check(&fork->cancel, NULL) == OA_OK) {
        size_t index = fork->next++;
        if (!fork->plan->skip(fork->plan, index))
            run_child(fork, index);
    }
    if (--fork->workers == 0)
        pthread_cond_signal(&fork->joined);
}

static void work(void *argument) {
    fork_state *fork = argument;
    OA__LOCKED(&fork->lock);
    fork->summoned = false;
    run_children(fork);
}

static void work_and_join(fork_state *fork) {
    OA__LOCKED(&fork->lock);
    run_children(fork);
    while (fork->workers > 0)
        pthread_cond_wait(&fork->joined, &fork->lock);
}

static void fork_clear(fork_state *fork) {
    pthread_mutex_destroy(&fork->lock);
    pthread_cond_destroy(&fork->joined);
    oa_error_free(fork->error);
    oa_value_free(fork->suspension);
    oa_value_free(fork->added);
    oa_value_free(fork->added_by);
}

oa_status oa__fork_run(const oa__fork_plan *plan, size_t *failed, oa_error **err) {
    __attribute__((cleanup(fork_clear))) fork_state fork = {.plan = plan,
                                                            .lock = PTHREAD_MUTEX_INITIALIZER,
                                                            .joined = PTHREAD_COND_INITIALIZER,
                                                            .workers = 1};
    oa__cancel_init(&fork.cancel, plan->step->cancel, OA__NO_DEADLINE);
    work_and_join(&fork);

    *failed = fork.failed;
    oa__lane *lane = plan->step->dispatch->lane;
    OA_TRY(oa_value_extend(&lane->metadata.below, fork.added, err));
    lane->suspension = OA_MOVE(fork.suspension);
    if (fork.error)
        return oa__fail_again(err, fork.error);
    return fork.next < plan->count ? oa_cancel_check(&fork.cancel, err) : OA_OK;
}

/* The innermost layer of a unit with a graph. It writes the fields that its parent will read. */
static oa_status run_graph(oa_step *step, oa_error **err) {
    const oa__dispatch *dispatch = step->dispatch;
    const oa__unit *unit = dispatch->unit;
    OA_AUTO(oa_value) state = NULL;
    if (step->state == dispatch->unit_state)
        state = oa_value_ref(step->state);
    else
        OA_TRY(oa__state_new(dispatch->fields, step->state, &state, err));
    OA_TRY(oa__unit_run_graph(step, unit, dispatch->scope, NULL, &state, err));

    const oa__field_ref *collect = &dispatch->frame->node->fan_out.collect;
    if (collect->name)
        OA_TRY(oa__writes_add(&step->writes, collect->index,
                              oa_value_ref(oa_value_at(state, collect->index)), err));
    for (size_t i = 0; i < unit->outputs.count; i++) {
        size_t field = unit->outputs.items[i].from;
        OA_TRY(oa__writes_add(&step->writes, field, oa_value_ref(oa_value_at(state, field)), err));
    }
    return OA_OK;
}

static oa_status dispatch_child(oa__child *child, const oa__unit *unit, const oa_value *state,
                                oa__writes *out, oa_error **err) {
    const oa_step *step = child->fork->plan->step;
    oa__frame *frame = step->dispatch->frame;
    OA__DISPATCH(dispatch) = {.frame = frame,
                              .lane = &child->lane,
                              .scope = child->lane.scope,
                              .node_name = unit->graph ? NULL : unit->name,
                              .unit = unit,
                              .unit_state = state,
                              .fields = unit->graph ? &unit->graph->fields : &frame->graph->fields,
                              .chain = &unit->chain,
                              .body = unit->graph ? run_graph : oa__run_function,
                              .cancel = &child->fork->cancel};
    oa_status status = oa__dispatch_run(&dispatch, state, step->attempt, out, err);
    if (status == OA_OK && out->undeclared)
        status = oa__state_undeclared(out->undeclared, err);
    if (dispatch.open.scope) {
        /* An inline branch is merged later, so its event shows the state as if it were alone. */
        OA_AUTO(oa_value) alone = oa_value_ref(frame->state);
        bool fits =
            status == OA_OK && oa__writes_merge(out, dispatch.fields, &alone, NULL) == OA_OK;
        oa__attempt_end(&dispatch, fits ? alone : state, *err);
    }
    return status;
}

oa_status oa__child_run(oa__child *child, const oa__unit *unit, const oa_value *state,
                        oa__writes *out, oa_error **err) {
    oa__region region;
    oa_status status =
        oa__region_open(&region, child->fork->plan->step, unit, child->lane.index, state, err);
    child->lane.scope = region.innermost;
    if (status == OA_OK)
        status = dispatch_child(child, unit, state, out, err);
    OA_AUTO(oa_value) result = NULL;
    if (status == OA_OK && region.count > 0 && unit->graph)
        status = oa__writes_to_map(out, &unit->graph->fields, &result, err);
    oa__region_close(&region, &child->lane, result, *err);
    return status;
}

bool oa__child_collects(const oa__child *child, const oa_error *error) {
    const oa__frame *frame = child->fork->plan->step->dispatch->frame;
    if (frame->node->error_policy != OA_COLLECT || oa_error_status(error) == OA_ERR_NOMEM ||
        frame->run->fatal || oa_cancel_check(&child->fork->cancel, NULL) != OA_OK)
        return false;
    return !frame->graph->is_uncollectable || !frame->graph->is_uncollectable(error);
}

void oa__fork_warn_of_unlisted(const oa__node *node, const oa_value *errors) {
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

oa_status oa__fork_suspended(oa_step *step, const char *key, oa_value *which, oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    OA_AUTO(oa_value) annotation = which;
    OA_AUTO(oa_value) suspension = OA_MOVE(dispatch->lane->suspension);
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
    dispatch->lane->suspension = OA_MOVE(suspension);
    return oa__lane_suspended(dispatch->lane, err);
}

const char *oa__error_policy_name(oa_error_policy policy) {
    return policy == OA_COLLECT ? "collect" : "fail_fast";
}
