/* The loop of one graph: runs a node, merges its writes and follows its edge (graph-engine §3).
 * invoke.c and child.c call it, with a state that fits the graph. */
#include "graph/run/attempt.h"

#include "base/error.h"
#include "graph/durable/journal.h"
#include "graph/durable/session.h"
#include "graph/history/step_log.h"
#include "graph/run/metadata.h"
#include "graph/run/task.h"

#include <inttypes.h>

struct oa_route {
    const oa__frame *frame;
    const oa__node *next;
    bool chosen;
    oa_error *unknown; /* the edge named something that is no node */
};

void *oa_route_data(const oa_route *route) {
    return route->frame->node->edge.data;
}

const oa_value *oa_route_state(const oa_route *route) {
    return route->frame->state;
}

const oa_value *oa__route_metadata(const oa_route *route) {
    return route->frame->task->metadata.live;
}

const oa_value *oa_route_get(const oa_route *route, const char *field) {
    return oa_value_get(route->frame->state, field);
}

oa_status oa_route_to(oa_route *route, const char *node, oa_error **err) {
    route->next = oa__graph_node(route->frame->graph, node);
    route->chosen = route->next != NULL;
    if (route->chosen)
        return OA_OK;
    /* The name may have come from a model, so it stays out of the summary. */
    OA_AUTO(oa_value) facts = oa_value_pack("{s:s}", "returned", node);
    OA_TRY(oa__made(facts, err));
    oa_error_options options = {.message = node, .fields = facts};
    oa_status status = oa__fail_as(&route->unknown, "routing_error", &options,
                                   "its edge chose a name that is no node");
    return status == OA_ERR_NOMEM ? oa__nomem(err) : oa__fail_again(err, route->unknown);
}

oa_status oa_route_end(oa_route *route) {
    route->next = NULL;
    route->chosen = true;
    return OA_OK;
}

static oa_status follow_edge(const oa__frame *frame, const oa__node **next, oa_error **err) {
    const oa__edge *edge = &frame->node->edge;
    *next = edge->next;
    if (!edge->route)
        return OA_OK;
    oa_route route = {.frame = frame};
    oa_status status = oa__error_settle(err, edge->route(&route, err));
    OA_AUTO(oa_error) unknown = route.unknown;
    *next = route.next;
    if (status == OA_OK && route.chosen)
        return OA_OK;
    if (status && *err != unknown)
        return oa__node_failed("edge_exception", frame->node->name, frame->state, NULL, err);
    if (status == OA_OK &&
        oa__fail_as(err, "routing_error", NULL, "its edge chose nothing") == OA_ERR_NOMEM)
        return OA_ERR_NOMEM;
    return oa__node_failed(NULL, frame->node->name, frame->state, NULL, err);
}

static oa_status merge(oa__frame *frame, const oa__writes *writes, oa_error **err) {
    OA_AUTO(oa_value) merged = oa_value_ref(frame->state);
    if (oa__writes_merge(writes, &frame->graph->fields, &merged, err))
        return oa__node_failed(NULL, frame->node->name, frame->state, NULL, err);
    oa_value_free(frame->state);
    frame->state = OA_MOVE(merged);
    return OA_OK;
}

static oa_step_fn body_of(const oa__node *node) {
    switch (node->kind) {
    case OA_SCOPE_SUBGRAPH: return oa__run_subgraph;
    case OA_SCOPE_FAN_OUT: return oa__run_fan_out;
    case OA_SCOPE_BRANCHES: return oa__run_branches;
    default: return oa__run_function;
    }
}

/* The innermost frame of a task says where it goes on. */
static oa_status note_pause(oa__frame *frame, oa__dispatch *dispatch, oa_error **err) {
    if (frame->node->kind == OA_SCOPE_SUBGRAPH)
        return OA_OK;
    if (dispatch->paused_state && !frame->task->parent)
        oa__value_assign(&frame->state, dispatch->paused_state);
    frame->steps += oa__task_suspends_after(frame->task);
    return oa__journal_note_pause(dispatch, err);
}

static oa_status run_node(oa__frame *frame, const oa_value *signal, const oa__node **next,
                          oa_error **err) {
    const oa__node *node = frame->node;
    OA__DISPATCH(dispatch) = {.frame = frame,
                              .task = frame->task,
                              .scope = frame->scope,
                              .node_name = node->name,
                              .fields = &frame->graph->fields,
                              .chain = &node->chain,
                              .body = body_of(node),
                              .cancel = frame->cancel,
                              .signal = signal};
    OA__WRITES(writes);
    OA__STEP_START(start) = oa__step_log_begin(&dispatch);
    oa_status status = oa__dispatch_run(&dispatch, frame->state, frame->attempt, &writes, err);
    if (status)
        status = oa__dispatch_carry(&dispatch, frame->state, err);
    if (status == OA_OK)
        status = merge(frame, &writes, err);
    if (status == OA_OK)
        status = follow_edge(frame, next, err);
    oa__attempt_end(&dispatch, frame->state, *err);
    if (status)
        oa__step_log_end(&dispatch, &start, frame->state, *err);
    if (frame->task->suspension)
        OA_TRY(note_pause(frame, &dispatch, err));
    if (status)
        return status;
    OA_AUTO(oa_value) entry = oa__step_log_entry(&dispatch, &start, frame->state, NULL);
    frame->steps++;
    oa__invocation *invocation = frame->invocation;
    if (invocation->journal)
        OA_TRY(oa__journal_step(&dispatch, entry, *next, err));
    if (!invocation->session || (!*next && !frame->parent))
        return OA_OK;
    return oa__session_after_step(frame, frame->task, frame->state, err);
}

/* Finds the node to begin with. A frame that holds a subgraph to resume keeps `resume` for it. */
static oa_status find_start(oa__frame *frame, const oa__node **start, const oa_value **signal,
                            oa_error **err) {
    const oa__resume_point *resume = frame->resume;
    *start = frame->graph->entry;
    if (!resume)
        return OA_OK;
    size_t level = frame->depth - resume->depth;
    const oa_value *saved = oa_value_at(resume->frames, level);
    oa__value_assign(&frame->state, oa_value_at(resume->states, level));
    frame->steps = (uint64_t)oa_value_int(oa_value_get(saved, "steps"));
    frame->node = oa__graph_node(frame->graph, oa_value_string(oa_value_get(saved, "node")));
    *start = frame->node;
    if (level + 1 < oa_value_count(resume->frames))
        return OA_OK;
    frame->resume = NULL;
    if (oa__value_is(oa_value_get(saved, "at"), "after"))
        return follow_edge(frame, start, err);
    *signal = resume->signal;
    return OA_OK;
}

static oa_status exceed_step_limit(const oa__frame *frame, oa_error **err) {
    if (oa__fail_as(err, "step_limit_exceeded", NULL,
                    "its graph has taken %" PRIu64 " steps without ending",
                    frame->invocation->max_steps) == OA_ERR_NOMEM)
        return OA_ERR_NOMEM;
    return oa__node_failed(NULL, frame->node->name, frame->state, NULL, err);
}

static oa_status run_nodes(oa__frame *frame, oa_error **err) {
    const oa__node *next = NULL;
    const oa_value *signal = NULL;
    OA_TRY(find_start(frame, &next, &signal, err));
    for (uint64_t taken = 0; next; taken++) {
        frame->node = next;
        OA_TRY(oa__inbox_await_room(oa__queue_inbox(frame->invocation->queue), frame->cancel, err));
        if (taken == frame->invocation->max_steps)
            return exceed_step_limit(frame, err);
        OA_TRY(run_node(frame, OA_MOVE(signal), &next, err));
        frame->resume = NULL;
    }
    return OA_OK;
}

oa_status oa__frame_run(oa__frame *frame, oa_error **err) {
    oa_status status = run_nodes(frame, err);
    oa_value_free(frame->memo);
    return status;
}
