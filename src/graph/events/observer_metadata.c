/* Keeps the metadata that observers add in the scopes that it is for, and lays it over later
 * events. Observers and the event queue call it, one at a time for an invocation. Only
 * `pending_metadata` is shared with the threads that run it. */
#include "graph/events/observer_metadata.h"

#include "base/log.h"
#include "base/thread.h"

#include <openarmature/graph.h>

/* Observers rarely add metadata, so one lock serves every scope. */
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;

/* The nearest scope that has a copy of the metadata to itself. */
static oa_scope *owner_of(oa_scope *scope) {
    while (scope->kind != OA_SCOPE_INVOCATION && scope->kind != OA_SCOPE_INSTANCE &&
           scope->kind != OA_SCOPE_BRANCH)
        scope = scope->parent;
    return scope;
}

static bool is_shared_parent(const oa_scope *scope) {
    return !scope->parent || scope->kind == OA_SCOPE_FAN_OUT || scope->kind == OA_SCOPE_BRANCHES;
}

/* Maps each key to [its new value, the value that it replaces]. An event with some third value
 * comes after a step that set the key again, and keeps that. */
static oa_status list_changes(const oa_event *event, const oa_value *entries, oa_value **out,
                              oa_error **err) {
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const oa_value *key = oa_value_key_at(entries, i);
        OA_AUTO(oa_value) change =
            oa_value_pack("[vv]", oa_value_at(entries, i), oa_value_find(event->run_metadata, key));
        OA_TRY(oa__made(change, err));
        OA_TRY(oa_value_put(out, key, change, err));
    }
    return OA_OK;
}

oa_status oa_event_add_metadata(const oa_event *event, const oa_value *entries, oa_error **err) {
    if (event->in_inbox)
        return oa_fail(err, OA_ERR_INVALID, "only an observer's function can add metadata");
    OA_TRY(oa__made(entries, err));
    OA_TRY(oa_metadata_check(entries, err));
    OA_AUTO(oa_value) changes = oa_value_new_map();
    OA_TRY(list_changes(event, entries, &changes, err));
    oa_scope *owner = owner_of(event->scope);
    owner->identity->has_observer_metadata = true;
    OA_TRY(oa_value_extend(&owner->metadata_changes, changes, err));
    for (oa_scope *above = owner->parent; above; above = above->parent)
        if (!is_shared_parent(above))
            OA_TRY(oa_value_extend(&above->metadata_changes_below, changes, err));
    OA__LOCKED(&pending_lock);
    oa_value *waiting = owner->pending_metadata;
    oa_status status = oa_value_extend(&waiting, entries, err);
    owner->pending_metadata = waiting;
    return status;
}

static oa_status apply(const oa_value *changes, const oa_event *event, oa_value **metadata) {
    for (size_t i = 0; i < oa_value_count(changes); i++) {
        const oa_value *key = oa_value_key_at(changes, i);
        const oa_value *change = oa_value_at(changes, i);
        const oa_value *current = oa_value_find(event->metadata, key);
        if (!current || oa_value_equal(current, oa_value_at(change, 1)))
            OA_TRY(oa_value_put(metadata, key, oa_value_at(change, 0), NULL));
    }
    return OA_OK;
}

static oa_status apply_down_to(const oa_scope *scope, const oa_event *event, oa_value **metadata) {
    if (scope->parent)
        OA_TRY(apply_down_to(scope->parent, event, metadata));
    return apply(scope->metadata_changes, event, metadata);
}

oa_value *oa__observer_metadata_apply(const oa_event *event) {
    if (!event->scope->identity->has_observer_metadata)
        return NULL;
    oa_value *metadata = oa_value_ref(event->metadata);
    if (apply_down_to(event->scope, event, &metadata) ||
        (event->kind == OA_EVENT_SCOPE_CLOSED &&
         apply(event->scope->metadata_changes_below, event, &metadata)))
        oa__log(OA_LOG_WARNING, "out of memory: an event lacks metadata that an observer added");
    return metadata;
}

oa_value *oa__observer_metadata_take(oa_scope *scope) {
    oa_scope *owner = owner_of(scope);
    if (!atomic_load_explicit(&owner->pending_metadata, memory_order_relaxed))
        return NULL;
    OA__LOCKED(&pending_lock);
    return atomic_exchange(&owner->pending_metadata, NULL);
}
