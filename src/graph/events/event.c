/* The accessors of event.h, which observers call, and the references that keep an event alive in
 * its queue. An event never changes once it is queued. */
#include "graph/events/event.h"

void oa__event_retain(const oa_event *event) {
    oa__scope_ref(event->scope);
    oa_value_ref(event->metadata);
    oa_value_ref(event->fields);
    oa_value_ref(event->pre_state);
    oa_value_ref(event->post_state);
    if (event->error)
        oa_error_ref(event->error);
}

void oa__event_release(const oa_event *event) {
    oa_scope_free(event->scope);
    oa_value_free((oa_value *)event->metadata);
    oa_value_free((oa_value *)event->fields);
    oa_value_free((oa_value *)event->pre_state);
    oa_value_free((oa_value *)event->post_state);
    oa_error_free((oa_error *)event->error);
}

const oa_scope *oa__event_place(const oa_event *event) {
    const oa_scope *scope = event->scope;
    while (!scope->node && scope->kind != OA_SCOPE_INVOCATION)
        scope = scope->parent;
    return scope->node ? scope : NULL;
}

const oa_scope *oa__scope_enclosing_level(const oa_scope *scope) {
    do {
        scope = scope->parent;
    } while (scope && !scope->parent_state);
    return scope;
}

static const oa_scope *innermost(const oa_event *event, oa_scope_kind kind) {
    const oa_scope *scope = event->scope;
    while (scope && scope->kind != kind)
        scope = scope->parent;
    return scope;
}

oa_event_kind oa_event_get_kind(const oa_event *event) {
    return event->kind;
}

uint64_t oa_event_time_ns(const oa_event *event) {
    return event->time_ns;
}

const oa_scope *oa_event_scope(const oa_event *event) {
    return oa__scope_visible(event->scope);
}

const oa_value *oa_event_metadata(const oa_event *event) {
    return event->metadata;
}

const oa_value *oa_event_fields(const oa_event *event) {
    return event->fields;
}

const oa_error *oa_event_error(const oa_event *event) {
    return event->error;
}

const oa_value *oa_event_pre_state(const oa_event *event) {
    return event->pre_state;
}

const oa_value *oa_event_post_state(const oa_event *event) {
    return event->post_state;
}

const char *oa_event_invocation_id(const oa_event *event) {
    return oa_value_string(event->scope->identity->invocation_id);
}

const char *oa_event_correlation_id(const oa_event *event) {
    return oa_value_string(event->scope->identity->correlation_id);
}

const char *oa_event_session_id(const oa_event *event) {
    return oa_value_string(event->scope->identity->session_id);
}

const char *oa_event_node_name(const oa_event *event) {
    const oa_scope *place = oa__event_place(event);
    return place ? oa_value_string(place->node) : NULL;
}

size_t oa_event_namespace_count(const oa_event *event) {
    size_t count = 0;
    for (const oa_scope *at = oa__event_place(event); at; at = oa__scope_enclosing_level(at))
        count++;
    return count;
}

const char *oa_event_namespace_at(const oa_event *event, size_t index) {
    size_t depth = oa_event_namespace_count(event);
    for (const oa_scope *at = oa__event_place(event); at; at = oa__scope_enclosing_level(at))
        if (--depth == index)
            return oa_value_string(at->node);
    return NULL;
}

int64_t oa_event_step(const oa_event *event) {
    return event->scope->step;
}

uint32_t oa_event_attempt_index(const oa_event *event) {
    return event->scope->attempt;
}

int64_t oa_event_fan_out_index(const oa_event *event) {
    const oa_scope *instance = innermost(event, OA_SCOPE_INSTANCE);
    return instance ? instance->fan_out_index : -1;
}

const char *oa_event_branch_name(const oa_event *event) {
    const oa_scope *branch = innermost(event, OA_SCOPE_BRANCH);
    return branch ? oa_value_string(branch->name) : NULL;
}
