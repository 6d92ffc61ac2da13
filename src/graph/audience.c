#include "graph/audience.h"

#include "base/thread.h"

static oa_status add(oa__audience *audience, oa_observer *const *observers, size_t count,
                     const oa_graph *graph, oa_error **err) {
    for (size_t i = 0; i < count; i++) {
        if (!observers || !observers[i])
            return oa_fail(err, OA_ERR_INVALID, "observer %zu is NULL", i);
        OA_TRY(OA__RESERVE(audience->listeners, audience->capacity, audience->count + 1, err));
        audience->listeners[audience->count++] =
            (oa__listener){oa_observer_ref(observers[i]), graph};
        audience->wanted |= observers[i]->wanted;
    }
    return OA_OK;
}

static oa_status add_attached(oa__audience *audience, oa_graph *graph, oa_error **err) {
    if (graph->observer_count == 0)
        return OA_OK;
    OA__LOCKED(&graph->observers_lock);
    return add(audience, graph->observers, graph->observer_count, graph, err);
}

oa_status oa__audience_gather(oa__audience *audience, oa_graph *graph,
                              const oa_invoke_options *options, oa_error **err) {
    OA_TRY(add_attached(audience, graph, err));
    size_t outermost = audience->count;
    for (size_t i = 0; i < graph->nested_count; i++)
        OA_TRY(add_attached(audience, graph->nested[i], err));
    audience->has_nested = audience->count > outermost;
    return add(audience, options->observers, options->observer_count, NULL, err);
}

void oa__audience_clear(oa__audience *audience) {
    for (size_t i = 0; i < audience->count; i++)
        oa_observer_free(audience->listeners[i].observer);
    oa__free(audience->listeners);
    *audience = (oa__audience){0};
}

static void deliver_to_owner(const oa__audience *audience, const void *graph,
                             const oa_event *event) {
    for (size_t i = 0; i < audience->count; i++)
        if (audience->listeners[i].graph == graph)
            oa__observer_deliver(audience->listeners[i].observer, event);
}

static void deliver_down_to(const oa__audience *audience, const oa_scope *scope,
                            const oa_event *event) {
    if (scope->parent)
        deliver_down_to(audience, scope->parent, event);
    if (scope->graph)
        deliver_to_owner(audience, scope->graph, event);
}

void oa__audience_deliver(const oa__audience *audience, const oa_event *event) {
    if (audience->has_nested) {
        deliver_down_to(audience, event->scope, event);
        deliver_to_owner(audience, NULL, event);
        return;
    }
    for (size_t i = 0; i < audience->count; i++)
        oa__observer_deliver(audience->listeners[i].observer, event);
}
