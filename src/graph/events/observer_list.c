/* Gathers an invocation's observers when it begins, and hands each event to those that should hear
 * it. The event queue calls it, one event at a time. */
#include "graph/events/observer_list.h"

#include "base/thread.h"

static oa_status add(oa__observer_list *list, oa_observer *const *observers, size_t count,
                     const oa_graph *graph, oa_error **err) {
    for (size_t i = 0; i < count; i++) {
        if (!observers || !observers[i])
            return oa_fail(err, OA_ERR_INVALID, "observer %zu is NULL", i);
        OA_TRY(OA__RESERVE(list->listeners, list->capacity, list->count + 1, err));
        list->listeners[list->count++] = (oa__listener){oa_observer_ref(observers[i]), graph};
        list->wanted |= observers[i]->wanted;
        list->is_urgent |= observers[i]->wanted && !observers[i]->can_wait;
        if (observers[i]->inbox && list->inbox)
            return oa_fail(err, OA_ERR_INVALID, "only one oa_async can read a run's events");
        if (observers[i]->inbox)
            list->inbox = observers[i]->inbox;
    }
    return OA_OK;
}

static oa_status add_attached(oa__observer_list *list, oa_graph *graph, bool is_nested,
                              oa_error **err) {
    if (graph->observer_count == 0)
        return OA_OK;
    OA__LOCKED(&graph->observers_lock);
    for (size_t i = 0; i < graph->observer_count; i++)
        if (!is_nested || !graph->observers[i]->skips_nested_runs)
            OA_TRY(add(list, &graph->observers[i], 1, graph, err));
    return OA_OK;
}

oa_status oa__observer_list_gather(oa__observer_list *list, oa_graph *graph,
                                   const oa_invoke_options *options, oa_error **err) {
    OA_TRY(add_attached(list, graph, false, err));
    size_t outermost = list->count;
    for (size_t i = 0; i < graph->nested_count; i++)
        OA_TRY(add_attached(list, graph->nested[i], true, err));
    list->has_nested = list->count > outermost;
    return add(list, options->observers, options->observer_count, NULL, err);
}

void oa__observer_list_clear(oa__observer_list *list) {
    for (size_t i = 0; i < list->count; i++)
        oa_observer_free(list->listeners[i].observer);
    oa__free(list->listeners);
    *list = (oa__observer_list){0};
}

static void deliver_for_graph(const oa__observer_list *list, const void *graph,
                              const oa_event *event) {
    for (size_t i = 0; i < list->count; i++)
        if (list->listeners[i].graph == graph)
            oa__observer_deliver(list->listeners[i].observer, event);
}

static void deliver_down_to(const oa__observer_list *list, const oa_scope *scope,
                            const oa_event *event) {
    if (scope->parent)
        deliver_down_to(list, scope->parent, event);
    if (scope->graph)
        deliver_for_graph(list, scope->graph, event);
}

void oa__observer_list_deliver(const oa__observer_list *list, const oa_event *event) {
    if (list->has_nested) {
        deliver_down_to(list, event->scope, event);
        deliver_for_graph(list, NULL, event);
        return;
    }
    for (size_t i = 0; i < list->count; i++)
        oa__observer_deliver(list->listeners[i].observer, event);
}
