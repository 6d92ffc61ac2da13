/* What the two observers share. A closing scope brings all that its span needs, so the one tracker
 * only remembers what a dispatching scope learns from its children before it closes itself. */
#ifndef OA_TELEMETRY_MAPPING_MAPPING_H
#define OA_TELEMETRY_MAPPING_MAPPING_H

#include "telemetry/mapping/gate.h"

#include <pthread.h>

#define OA__DISPATCH_BUCKETS 256

typedef struct oa__mapping {
    oa__gate gate;
    const char *name; /* of the backend, as a run's record notes it */
    /* Replaces an invocation's trace id with the backend's own, in room for a SHA-256. May be NULL.
     */
    void (*name_trace)(const char *invocation_id, uint8_t *trace_id);
    oa_sink *sink;
    const oa_sink_backend *backend;
    bool disable_genai_semconv;
    bool enable_metrics;
    oa_free_fn free_hook_data;
    pthread_mutex_t mutex;
    struct oa__dispatch *dispatches[OA__DISPATCH_BUCKETS];
} oa__mapping;

/* Makes an observer whose data is a copy of `settings`, with the sink filled in.
 * @param wanted The OA_EVENT_BIT of each kind that it needs, apart from closing scopes. */
OA_CHECKED oa_status oa__mapping_observe(const oa__mapping *settings, oa_sink *sink,
                                         oa_observer_fn function, uint64_t wanted,
                                         oa_observer **out, oa_error **err);

/* A span with the event's scope's ids, name, times and status, and links to the detached traces
 * that began under it. Call it once for each scope. */
oa_span oa__mapping_begin_span(oa__mapping *mapping, const oa_event *event,
                               oa__attributes *attributes);
/* Whether the span, once placed in its trace, is worth finishing. */
bool oa__mapping_admits(const oa__mapping *mapping, const oa_span *span);
/* Keeps a branch's closing event until its node closes. */
OA_CHECKED oa_status oa__mapping_hold_branch(oa__mapping *mapping, const oa_event *event,
                                             oa_error **err);
/* Gives `send` the events that were kept for this node, in the order of their declaration. */
OA_CHECKED oa_status oa__mapping_release_branches(oa__mapping *mapping, const oa_scope *node,
                                                  oa_observer_fn send, oa_error **err);
/* Hands the span to the sink, with these attributes. */
OA_CHECKED oa_status oa__mapping_send_span(const oa__mapping *mapping, oa_span *span,
                                           const oa__attributes *attributes, oa_error **err);

#endif
