/* Runs a graph as a node of another (graph-engine §2). It is the body of a subgraph node's
 * dispatch, and stays in its parent's task. */
#include "graph/run/child.h"

#include "graph/run/task.h"

static oa_status run_in_scopes(oa_step *step, const oa__child_def *child_def, oa_value **state,
                               oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    /* A retry starts afresh, so only the first attempt resumes. */
    const oa__resume_point *resume = OA_MOVE(dispatch->frame->resume);
    oa__child_scopes scopes;
    oa_status status = oa__child_scopes_open(&scopes, step, child_def, 0, *state, err);
    if (status == OA_OK)
        status = oa__child_run_graph(step, child_def, scopes.innermost, resume, state, err);
    else
        dispatch->task->restored = false;
    oa__child_scopes_close(&scopes, dispatch->task, *state, *err);
    if (status) {
        /* It already names the node that failed. */
        oa_error_free(dispatch->finished);
        dispatch->finished = oa_error_ref(*err);
    }
    return status;
}

/* Joins what the subgraph left in the task's metadata with what was there before it. A detached
 * one had a copy of its own, as an instance does. */
static oa_status leave(oa__metadata *metadata, oa__metadata *before, bool detached) {
    if (detached) {
        OA_TRY(oa_value_extend(&before->below, metadata->added, NULL));
        oa__value_assign(&metadata->live, before->live);
    } else {
        OA_TRY(oa_value_extend(&before->added, metadata->added, NULL));
    }
    OA_TRY(oa_value_extend(&before->below, metadata->below, NULL));
    oa__value_assign(&metadata->added, before->added);
    oa__value_assign(&metadata->below, before->below);
    return OA_OK;
}

oa_status oa__run_subgraph(oa_step *step, oa_error **err) {
    const oa__child_def *child_def = &step->dispatch->frame->node->child_defs[0];
    OA_AUTO(oa_value) state = NULL;
    OA_TRY(oa__child_project_in(child_def, step->state, &state, err));

    oa__metadata *metadata = &step->dispatch->task->metadata;
    __attribute__((cleanup(oa__metadata_clear))) oa__metadata before = *metadata;
    *metadata = (oa__metadata){.live = oa_value_ref(before.live)};
    oa_status status = run_in_scopes(step, child_def, &state, err);
    if (leave(metadata, &before, child_def->detached))
        return oa__nomem(err);
    if (status)
        return status;

    for (size_t i = 0; i < child_def->outputs.count; i++) {
        const struct oa__field_mapping *mapping = &child_def->outputs.items[i];
        OA_TRY(oa__writes_add(&step->writes, mapping->to,
                              oa_value_ref(oa_value_at(state, mapping->from)), err));
    }
    return OA_OK;
}
