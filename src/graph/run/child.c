/* Projects a state into a subgraph, an instance or a branch, opens and closes its scopes, and runs
 * its graph. subgraph.c, fan_out.c, branches.c and parallel.c call it, with projections that
 * compiling has checked. */
#include "graph/run/child.h"

#include "base/log.h"
#include "graph/durable/session.h"
#include "graph/run/task.h"

oa_status oa__child_project_in(const oa__child_def *child_def, const oa_value *parent_state,
                               oa_value **out, oa_error **err) {
    const oa__fields *fields = &child_def->graph->fields;
    OA_AUTO(oa_value) state = oa_value_ref(fields->defaults);
    for (size_t i = 0; i < child_def->inputs.count; i++) {
        const struct oa__field_mapping *mapping = &child_def->inputs.items[i];
        /* By name, since middleware may have passed down a state of its own making. */
        const oa_value *value =
            oa_value_find(parent_state, oa_value_at(child_def->inputs.names, i));
        bool is_optional = i + child_def->inputs.implied >= child_def->inputs.count &&
                           !fields->items[mapping->to].required;
        if (mapping->same_type && value)
            OA_TRY(oa_value_set_at(&state, mapping->to, value, err));
        else if (!is_optional)
            OA_TRY(oa__state_set(fields, &state, mapping->to, value, err));
        else if (oa__state_set(fields, &state, mapping->to, value, NULL) == OA_ERR_NOMEM)
            return oa__nomem(err);
    }
    *out = OA_MOVE(state);
    return OA_OK;
}

oa_status oa__child_run_graph(const oa_step *step, const oa__child_def *child_def, oa_scope *scope,
                              const oa__resume_point *resume, oa_value **state, oa_error **err) {
    const oa__frame *parent = step->dispatch->frame;
    oa__frame frame = {.invocation = parent->invocation,
                       .task = step->dispatch->task,
                       .parent = parent,
                       .depth = parent->depth + 1,
                       .graph = child_def->graph,
                       .scope = scope,
                       .cancel = step->cancel,
                       .attempt = step->attempt,
                       .state = *state,
                       .resume = resume};
    oa_status status = oa__frame_run(&frame, err);
    *state = frame.state;
    /* The task has left the place where it resumed, so a retry takes over no saved results. */
    frame.task->restored = false;
    if (status && !frame.task->suspension)
        oa__session_note_failure(frame.invocation->session);
    if (child_def->detached && frame.invocation->queue && frame.node)
        scope->final_node = frame.node->name;
    return status;
}

static oa_status add_scope(oa__child_scopes *scopes, oa_scope_kind kind, const oa_step *step,
                           const oa__child_def *child_def, oa_error **err) {
    const oa_value *node = kind == OA_SCOPE_INVOCATION ? NULL : step->dispatch->node_name;
    oa_scope *scope = oa__scope_new(scopes->innermost, kind, node);
    OA_TRY(oa__made(scope, err));
    scope->attempt = step->attempt;
    scope->step =
        step->dispatch->number < 0 ? scopes->invocation->next_step : step->dispatch->number;
    /* In a trace of its own, a subgraph goes by its own name and not by its node's. */
    bool heads_trace = kind == OA_SCOPE_SUBGRAPH && child_def->detached && scopes->count > 0;
    scope->name = oa_value_ref(heads_trace ? child_def->graph->name : child_def->name);
    scope->graph_name = child_def->graph ? oa_value_ref(child_def->graph->name) : NULL;
    scopes->innermost = scopes->items[scopes->count++] = scope;
    return OA_OK;
}

static oa_status add_scopes(oa__child_scopes *scopes, const oa_step *step,
                            const oa__child_def *child_def, oa_error **err) {
    oa_scope_kind composite = step->dispatch->frame->node->kind;
    oa_scope_kind kind = composite == OA_SCOPE_FAN_OUT    ? OA_SCOPE_INSTANCE
                         : composite == OA_SCOPE_BRANCHES ? OA_SCOPE_BRANCH
                                                          : OA_SCOPE_SUBGRAPH;
    if (child_def->detached) {
        scopes->invocation_fields =
            oa_value_pack("{s:v, s:v}", "entry_node", child_def->graph->entry->name, "run_id",
                          scopes->innermost->identity->run_id);
        OA_TRY(oa__made(scopes->invocation_fields, err));
        if (kind == OA_SCOPE_SUBGRAPH)
            OA_TRY(add_scope(scopes, kind, step, child_def, err));
        OA_TRY(add_scope(scopes, OA_SCOPE_INVOCATION, step, child_def, err));
    }
    return add_scope(scopes, kind, step, child_def, err);
}

static oa_value *fields_of(const oa__child_scopes *scopes, const oa_scope *scope) {
    return scope->kind == OA_SCOPE_INVOCATION ? scopes->invocation_fields : NULL;
}

oa_status oa__child_scopes_open(oa__child_scopes *scopes, const oa_step *step,
                                const oa__child_def *child_def, size_t index, const oa_value *state,
                                oa_error **err) {
    const oa__dispatch *dispatch = step->dispatch;
    *scopes = (oa__child_scopes){.invocation = dispatch->frame->invocation,
                                 .innermost =
                                     dispatch->open.scope ? dispatch->open.scope : dispatch->scope};
    if (!scopes->invocation->queue)
        return OA_OK;
    scopes->pre_state = oa_value_ref(state);
    oa_status status = add_scopes(scopes, step, child_def, err);
    if (status == OA_OK) {
        scopes->innermost->graph = child_def->graph;
        scopes->innermost->runs_agent =
            child_def->graph && child_def->graph->is_agent && !child_def->graph->is_part_of_agent;
        scopes->innermost->parent_state = child_def->graph ? oa_value_ref(step->state) : NULL;
        scopes->innermost->fan_out_index = (int64_t)index;
    }
    for (size_t i = 0; i < scopes->count; i++)
        oa__queue_push(scopes->invocation->queue,
                       (oa_event){.kind = OA_EVENT_SCOPE_OPENED,
                                  .scope = scopes->items[i],
                                  .metadata = dispatch->task->metadata.live,
                                  .fields = fields_of(scopes, scopes->items[i]),
                                  .pre_state = state});
    return status;
}

void oa__child_scopes_close(oa__child_scopes *scopes, const oa__task *task,
                            const oa_value *post_state, const oa_error *error) {
    OA_AUTO(oa_value) metadata = scopes->count ? oa__task_span_metadata(task) : NULL;
    if (scopes->count && scopes->innermost->final_node &&
        oa_value_set(&scopes->invocation_fields, "final_node", scopes->innermost->final_node, NULL))
        oa__log(OA_LOG_WARNING, "out of memory: a detached trace does not name its final node");
    while (scopes->count > 0) {
        OA_AUTO(oa_scope) scope = scopes->items[--scopes->count];
        OA_AUTO(oa_value) fields = oa_value_ref(fields_of(scopes, scope));
        bool suspended = oa__task_add_descriptor(task, &fields);
        bool has_state = !error || scope->kind == OA_SCOPE_INVOCATION;
        oa__queue_push(scopes->invocation->queue,
                       (oa_event){.kind = OA_EVENT_SCOPE_CLOSED,
                                  .scope = scope,
                                  .metadata = metadata,
                                  .fields = fields,
                                  .pre_state = scopes->pre_state,
                                  .post_state = has_state ? post_state : NULL,
                                  .error = suspended ? NULL : error});
    }
    oa_value_free(scopes->pre_state);
    oa_value_free(scopes->invocation_fields);
}
