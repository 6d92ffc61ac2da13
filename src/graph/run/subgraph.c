/* A graph as a node of another (graph-engine §2). It runs in its parent's lane. */
#include "graph/run/unit.h"

#include "graph/durable/journal.h"
#include "graph/run/lane.h"

static oa_status run_in_region(oa_step *step, const oa__unit *unit, oa_value **state,
                               oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    /* A retry starts afresh, so only the first attempt resumes. */
    const oa__resume_point *resume = OA_MOVE(dispatch->frame->resume);
    oa__region region;
    oa_status status = oa__region_open(&region, step, unit, 0, *state, err);
    if (status == OA_OK)
        status = oa__unit_run_graph(step, unit, region.innermost, resume, state, err);
    oa__region_close(&region, dispatch->lane, *state, *err);
    if (status) {
        if (resume)
            oa__journal_forget_restored(dispatch->frame->run->journal);
        /* It already names the node that failed. */
        oa_error_free(dispatch->finished);
        dispatch->finished = oa_error_ref(*err);
    }
    return status;
}

/* Joins what the subgraph left in the lane's metadata with what was there before it. A detached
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
    const oa__unit *unit = &step->dispatch->frame->node->units[0];
    OA_AUTO(oa_value) state = NULL;
    OA_TRY(oa__unit_project_in(unit, step->state, &state, err));

    oa__metadata *metadata = &step->dispatch->lane->metadata;
    __attribute__((cleanup(oa__metadata_clear))) oa__metadata before = *metadata;
    *metadata = (oa__metadata){.live = oa_value_ref(before.live)};
    oa_status status = run_in_region(step, unit, &state, err);
    if (leave(metadata, &before, unit->detached))
        return oa__nomem(err);
    if (status)
        return status;

    for (size_t i = 0; i < unit->outputs.count; i++) {
        const struct oa__crossing *crossing = &unit->outputs.items[i];
        OA_TRY(oa__writes_add(&step->writes, crossing->to,
                              oa_value_ref(oa_value_at(state, crossing->from)), err));
    }
    return OA_OK;
}
