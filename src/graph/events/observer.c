/* Observer objects, as users make them, and the call of an observer's function, which the event
 * queue makes. A failure there never reaches the invocation. */
#include "graph/events/event.h"

#include "base/error.h"
#include "base/log.h"
#include "base/options.h"

#define SCOPE_EVENTS (OA_EVENT_BIT(OA_EVENT_SCOPE_OPENED) | OA_EVENT_BIT(OA_EVENT_SCOPE_CLOSED))
#define PHASE_EVENTS (OA_EVENT_BIT(OA_EVENT_NODE_STARTED) | OA_EVENT_BIT(OA_EVENT_NODE_COMPLETED))

static oa_status make(oa_observer_fn function, const oa_observer_options *options,
                      oa_observer **out, oa_error **err) {
    if (!function)
        return oa_fail(err, OA_ERR_INVALID, "an observer needs a function");
    bool scopes = oa__switch_is_on(options->scopes, false);
    if (!scopes && (options->ignore & PHASE_EVENTS) == PHASE_EVENTS)
        return oa_fail(err, OA_ERR_INVALID,
                       "an observer must receive started nodes, completed nodes or scopes");
    OA_TRY(oa__made(*out = OA__NEW(oa_observer), err));
    **out = (oa_observer){1,
                          function,
                          options->data,
                          options->free_data,
                          ~(options->ignore | (scopes ? 0 : SCOPE_EVENTS)),
                          oa__switch_is_on(options->include_caller_metadata, false)};
    return OA_OK;
}

oa_status oa_observer_new_sized(oa_observer_fn function, const oa_observer_options *options,
                                size_t size, oa_observer **out, oa_error **err) {
    *out = NULL;
    oa_observer_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, err);
    if (status == OA_OK)
        status = make(function, &known, out, err);
    if (status && known.free_data)
        known.free_data(known.data);
    return status;
}

oa_observer *oa_observer_ref(oa_observer *observer) {
    if (observer)
        oa__retain(&observer->refs);
    return observer;
}

void oa_observer_free(oa_observer *observer) {
    if (!observer || !oa__release(&observer->refs))
        return;
    if (observer->free_data)
        observer->free_data(observer->data);
    oa__free(observer);
}

void oa__observer_deliver(const oa_observer *observer, const oa_event *event) {
    if (!(observer->wanted & OA_EVENT_BIT(event->kind)))
        return;
    oa_event own = *event;
    own.describes_metadata = observer->includes_metadata;
    OA_AUTO(oa_error) error = NULL;
    if (oa__error_settle(&error, observer->function(&own, observer->data, &error)))
        oa__log(OA_LOG_WARNING, "an observer failed: %s", oa_error_summary(error));
}
