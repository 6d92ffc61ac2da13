/** @file
 *  An observer receives a run's events, in order and off the run's thread (graph-engine §6).
 *
 *      static oa_status show(const oa_event *event, void *data, oa_error **err) {
 *          if (oa_event_get_kind(event) == OA_EVENT_NODE_COMPLETED)
 *              puts(oa_event_node_name(event));
 *          return OA_OK;
 *      }
 *      OA_TRY(oa_observer_new(show, NULL, &observer, err));
 *      OA_TRY(oa_graph_add_observer(graph, observer, err));
 *
 *  Events hold prompts, replies and state whatever the telemetry flags say. What your observer
 *  does with them is up to you. examples/custom_observer.c is a whole program.
 *
 *  Threads: immutable.
 */
#ifndef OPENARMATURE_OBSERVER_H
#define OPENARMATURE_OBSERVER_H

#include <openarmature/event.h>

OA_BEGIN_DECLS

typedef struct oa_observer oa_observer;

/** A failure is reported through log.h and changes nothing else.
 *  Threads: the library's. Calls for one invocation never overlap; those for different ones may. */
typedef oa_status (*oa_observer_fn)(const oa_event *event, void *data, oa_error **err);

/** A kind of event as a member of a set. */
#define OA_EVENT_BIT(kind) (UINT64_C(1) << (kind))

typedef struct oa_observer_options {
    void *data;
    oa_free_fn free_data; /**< Releases `data` with the observer, or at once on failure. */
    /** The OA_EVENT_BIT of each kind not to receive. An event that nobody receives costs nothing.
     *  Ignoring both started and completed nodes is refused, unless `scopes` is on. */
    uint64_t ignore;
    oa_switch scopes; /**< OA_ON: also receive OA_EVENT_SCOPE_OPENED and OA_EVENT_SCOPE_CLOSED. */
    /** OA_ON: oa_event_describe() gives `caller_invocation_metadata`. OA_DEFAULT: off. */
    oa_switch include_caller_metadata;
} oa_observer_options;

OA_API OA_CHECKED oa_status oa_observer_new_sized(oa_observer_fn function,
                                                  const oa_observer_options *options, size_t size,
                                                  oa_observer **out, oa_error **err);
static inline OA_CHECKED oa_status oa_observer_new(oa_observer_fn function,
                                                   const oa_observer_options *options,
                                                   oa_observer **out, oa_error **err) {
    return oa_observer_new_sized(function, options, sizeof *options, out, err);
}

OA_API oa_observer *oa_observer_ref(oa_observer *observer);
OA_API void oa_observer_free(oa_observer *observer);
OA_DEFINE_AUTO(oa_observer);

OA_END_DECLS

#endif
