#include "graph/run/unit.h"

#include "base/log.h"
#include "graph/run/lane.h"

oa_status oa__unit_project_in(const oa__unit *unit, const oa_value *parent_state, oa_value **out,
                              oa_error **err) {
    const oa__fields *fields = &unit->graph->fields;
    OA_AUTO(oa_value) state = oa_value_ref(fields->defaults);
    for (size_t i = 0; i < unit->inputs.count; i++) {
        const struct oa__crossing *crossing = &unit->inputs.items[i];
        /* By name, since middleware may have passed down a state of its own making. */
        const oa_value *value = oa_value_find(parent_state, oa_value_at(unit->inputs.names, i));
        OA_TRY(crossing->same_type && value
                   ? oa_value_set_at(&state, crossing->to, value, err)
                   : oa__state_set(fields, &state, crossing->to, value, err));
    }
    *out = OA_MOVE(state);
    return OA_OK;
}

oa_status oa__unit_run_graph(const oa_step *step, const oa__unit *unit, oa_scope *scope,
                             const oa__resume_point *resume, oa_value **state, oa_error **err) {
    const oa__frame *parent = step->dispatch->frame;
    oa__frame frame = {.run = parent->run,
                       .lane = step->dispatch->lane,
                       .parent = parent,
                       .depth = parent->depth + 1,
                       .graph = unit->graph,
                       .scope = scope,
                       .cancel = step->cancel,
                       .attempt = step->attempt,
                       .state = *state,
                       .resume = resume};
    oa_status status = oa__frame_run(&frame, err);
    *state = frame.state;
    if (unit->detached && frame.run->queue && frame.node)
        scope->final_node = frame.node->name;
    return status;
}

static oa_status add_scope(oa__region *region, oa_scope_kind kind, const oa_step *step,
                           const oa__unit *unit, oa_error **err) {
    const oa_value *node = kind == OA_SCOPE_INVOCATION ? NULL : step->dispatch->node_name;
    oa_scope *scope = oa__scope_new(region->innermost, kind, node);
    OA_TRY(oa__made(scope, err));
    scope->attempt = step->attempt;
    scope->step = step->dispatch->number < 0 ? region->run->next_step : step->dispatch->number;
    /* In a trace of its own, a subgraph goes by its own name and not by its node's. */
    bool heads_trace = kind == OA_SCOPE_SUBGRAPH && unit->detached && region->count > 0;
    scope->name = oa_value_ref(heads_trace ? unit->graph->name : unit->name);
    scope->graph_name = unit->graph ? oa_value_ref(unit->graph->name) : NULL;
    region->innermost = region->scopes[region->count++] = scope;
    return OA_OK;
}

static oa_status add_scopes(oa__region *region, const oa_step *step, const oa__unit *unit,
                            oa_error **err) {
    oa_scope_kind composite = step->dispatch->frame->node->kind;
    oa_scope_kind kind = composite == OA_SCOPE_FAN_OUT    ? OA_SCOPE_INSTANCE
                         : composite == OA_SCOPE_BRANCHES ? OA_SCOPE_BRANCH
                                                          : OA_SCOPE_SUBGRAPH;
    if (unit->detached) {
        region->invocation_fields =
            oa_value_pack("{s:v, s:v}", "entry_node", unit->graph->entry->name, "run_id",
                          region->innermost->identity->run_id);
        OA_TRY(oa__made(region->invocation_fields, err));
        if (kind == OA_SCOPE_SUBGRAPH)
            OA_TRY(add_scope(region, kind, step, unit, err));
        OA_TRY(add_scope(region, OA_SCOPE_INVOCATION, step, unit, err));
    }
    return add_scope(region, kind, step, unit, err);
}

static oa_value *fields_of(const oa__region *region, const oa_scope *scope) {
    return scope->kind == OA_SCOPE_INVOCATION ? region->invocation_fields : NULL;
}

oa_status oa__region_open(oa__region *region, const oa_step *step, const oa__unit *unit,
                          size_t index, const oa_value *state, oa_error **err) {
    const oa__dispatch *dispatch = step->dispatch;
    *region =
        (oa__region){.run = dispatch->frame->run,
                     .innermost = dispatch->open.scope ? dispatch->open.scope : dispatch->scope};
    if (!region->run->queue)
        return OA_OK;
    region->pre_state = oa_value_ref(state);
    oa_status status = add_scopes(region, step, unit, err);
    if (status == OA_OK) {
        region->innermost->graph = unit->graph;
        region->innermost->parent_state = unit->graph ? oa_value_ref(step->state) : NULL;
        region->innermost->fan_out_index = (int64_t)index;
    }
    for (size_t i = 0; i < region->count; i++)
        oa__queue_push(region->run->queue,
                       (oa_event){.kind = OA_EVENT_SCOPE_OPENED,
                                  .scope = region->scopes[i],
                                  .metadata = dispatch->lane->metadata.live,
                                  .fields = fields_of(region, region->scopes[i]),
                                  .pre_state = state});
    return status;
}

void oa__region_close(oa__region *region, const oa__lane *lane, const oa_value *post_state,
                      const oa_error *error) {
    OA_AUTO(oa_value) metadata = region->count ? oa__lane_span_metadata(lane) : NULL;
    if (region->count && region->innermost->final_node &&
        oa_value_set(&region->invocation_fields, "final_node", region->innermost->final_node, NULL))
        oa__log(OA_LOG_WARNING, "out of memory: a detached trace does not name its final node");
    while (region->count > 0) {
        OA_AUTO(oa_scope) scope = region->scopes[--region->count];
        OA_AUTO(oa_value) fields = oa_value_ref(fields_of(region, scope));
        bool suspended = oa__lane_add_descriptor(lane, &fields);
        bool has_state = !error || scope->kind == OA_SCOPE_INVOCATION;
        oa__queue_push(region->run->queue, (oa_event){.kind = OA_EVENT_SCOPE_CLOSED,
                                                      .scope = scope,
                                                      .metadata = metadata,
                                                      .fields = fields,
                                                      .pre_state = region->pre_state,
                                                      .post_state = has_state ? post_state : NULL,
                                                      .error = suspended ? NULL : error});
    }
    oa_value_free(region->pre_state);
    oa_value_free(region->invocation_fields);
}
