/* Makes and frees a graph, and keeps its own observers, for the builder and for callers of graph.h.
 * Once a graph is compiled, only its list of observers changes. */
#include "graph/build/definition.h"

#include <openarmature/store.h>

#include "base/thread.h"
#include "graph/events/queue.h"

#include <string.h>

oa_graph *oa__graph_new(const char *name) {
    OA_AUTO(oa_graph) graph = OA__NEW(oa_graph);
    if (!graph)
        return NULL;
    atomic_init(&graph->refs, 1);
    pthread_mutex_init(&graph->observers_lock, NULL);
    graph->migrations.subject = "checkpoint";
    graph->session.migrations.subject = "session";
    graph->fields.defaults = oa_value_new_map();
    graph->node_names = oa_value_new_map();
    graph->warnings = oa_value_new_list();
    graph->name = oa_value_new_string(name ? name : "");
    graph->schema_version = oa_value_new_string("");
    graph->no_usage = oa_value_pack("{s:n, s:n, s:n}", "input_tokens", "output_tokens", "cost");
    graph->queue_list = oa__queue_list_new();
    if (!graph->name || !graph->schema_version || !graph->no_usage || !graph->queue_list)
        return NULL;
    return OA_MOVE(graph);
}

static void projection_clear(oa__projection *projection) {
    oa_value_free(projection->names);
    oa__free(projection->items);
}

static void node_clear(oa__node *node) {
    for (size_t i = 0; i < node->child_def_count; i++) {
        oa__child_def *child_def = &node->child_defs[i];
        oa_value_free(child_def->name);
        oa_graph_free(child_def->graph);
        projection_clear(&child_def->inputs);
        projection_clear(&child_def->outputs);
        oa__chain_clear(&child_def->chain);
    }
    oa__free(node->child_defs);
    oa__chain_clear(&node->chain);
    const oa__fan_out *fan_out = &node->fan_out;
    oa_value *values[] = {
        node->name,         node->edge.targets,    node->errors.name,    fan_out->items.name,
        fan_out->item.name, fan_out->collect.name, fan_out->target.name, fan_out->counted.name,
    };
    for (size_t i = 0; i < sizeof values / sizeof(oa_value *); i++)
        oa_value_free(values[i]);
}

static void session_clear(oa__session_setup *session) {
    oa_store_free(session->store);
    oa_value_free(session->name);
    oa_value_free(session->fields);
    oa_value_free(session->schema_version);
    oa__migrations_clear(&session->migrations);
}

oa_graph *oa_graph_ref(oa_graph *graph) {
    if (graph)
        oa__retain(&graph->refs);
    return graph;
}

void oa_graph_free(oa_graph *graph) {
    if (!graph || !oa__release(&graph->refs))
        return;
    for (size_t i = 0; i < graph->observer_count; i++)
        oa_observer_free(graph->observers[i]);
    oa__free((void *)graph->observers);
    pthread_mutex_destroy(&graph->observers_lock);
    oa__queue_list_free(graph->queue_list);

    for (size_t i = 0; i < graph->node_count; i++)
        node_clear(&graph->nodes[i]);
    oa__free(graph->nodes);
    oa__free((void *)graph->nested);
    oa__fields_clear(&graph->fields);
    oa_store_free(graph->checkpointer);
    oa_recording_free(graph->calls.recording);
    oa__migrations_clear(&graph->migrations);
    session_clear(&graph->session);
    oa_value_free(graph->isolate_by);
    oa_value_free(graph->name);
    oa_value_free(graph->node_names);
    oa_value_free(graph->schema_version);
    oa_value_free(graph->warnings);
    oa_value_free(graph->description);
    oa_value_free(graph->no_usage);

    for (size_t i = graph->kept_count; i-- > 0;)
        graph->kept[i].free_data(graph->kept[i].data);
    oa__free(graph->kept);
    oa__free(graph);
}

oa__node *oa__graph_node(const oa_graph *graph, const char *name) {
    size_t index = name ? oa__value_index_of(graph->node_names, name, strlen(name)) : OA__NOT_FOUND;
    return index == OA__NOT_FOUND ? NULL : &graph->nodes[index];
}

const oa_value *oa_graph_describe(const oa_graph *graph) {
    return graph->description;
}

oa_store *oa_graph_checkpointer(const oa_graph *graph) {
    return graph->checkpointer;
}

oa_store *oa_graph_session_store(const oa_graph *graph) {
    return graph->session.store;
}

oa_status oa_graph_add_observer(oa_graph *graph, oa_observer *observer, oa_error **err) {
    if (!observer)
        return oa_fail(err, OA_ERR_INVALID, "the observer is NULL");
    OA__LOCKED(&graph->observers_lock);
    OA_TRY(oa__reserve((void *)&graph->observers, &graph->observer_capacity,
                       graph->observer_count + 1, sizeof(oa_observer *), err));
    graph->observers[graph->observer_count++] = oa_observer_ref(observer);
    return OA_OK;
}

static bool unlist(oa_graph *graph, const oa_observer *observer) {
    OA__LOCKED(&graph->observers_lock);
    for (size_t i = 0; i < graph->observer_count; i++) {
        if (graph->observers[i] != observer)
            continue;
        size_t after = --graph->observer_count - i;
        memmove((void *)&graph->observers[i], (void *)&graph->observers[i + 1],
                after * sizeof(oa_observer *));
        return true;
    }
    return false;
}

oa_status oa_graph_remove_observer(oa_graph *graph, oa_observer *observer, oa_error **err) {
    (void)err;
    if (unlist(graph, observer))
        oa_observer_free(observer);
    return OA_OK;
}

oa_status oa_graph_drain(oa_graph *graph, uint64_t timeout_ms, size_t *undelivered,
                         oa_error **err) {
    return oa__queue_list_drain(graph->queue_list, NULL, timeout_ms, undelivered, err);
}

oa_status oa_graph_drain_events_for(oa_graph *graph, const char *invocation_id, uint64_t timeout_ms,
                                    size_t *undelivered, oa_error **err) {
    if (!invocation_id)
        return oa_fail(err, OA_ERR_INVALID, "the invocation id is NULL");
    return oa__queue_list_drain(graph->queue_list, invocation_id, timeout_ms, undelivered, err);
}

size_t oa_graph_backlog(const oa_graph *graph) {
    return oa__queue_list_backlog(graph->queue_list);
}

const oa__child_def *oa__node_child(const oa__node *node, const oa_value *branch) {
    if (!node || node->child_def_count == 0 || !branch != (node->kind != OA_SCOPE_BRANCHES))
        return NULL;
    for (size_t i = 0; i < node->child_def_count; i++)
        if (!branch || oa_value_equal(node->child_defs[i].name, branch))
            return &node->child_defs[i];
    return NULL;
}
