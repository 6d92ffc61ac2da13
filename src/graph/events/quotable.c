/* Gathers in each scope what its error may quote, as the scopes inside it close. The event queue
 * calls it for one event at a time, so the lists need no lock. */
#include "graph/events/quotable.h"

#include "graph/events/event.h"

#include <string.h>

void oa__quotable_list_clear(oa__quotable_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        oa_value_free(list->items[i].fields);
        oa_error_free(list->items[i].error);
        oa_value_free(list->items[i].state);
    }
    oa__free(list->items);
    oa_value_free(list->last_success);
    *list = (oa__quotable_list){0};
}

static void add(oa_scope *scope, const oa_value *fields, const oa_error *error,
                const oa_value *state) {
    oa__quotable_list *list = &scope->quotable;
    if (OA__RESERVE(list->items, list->capacity, list->count + 1, NULL) == OA_OK)
        list->items[list->count++] =
            (oa__quotable){oa_value_ref(fields), oa_error_ref(error), oa_value_ref(state)};
    else
        scope->identity->incomplete = true;
}

static bool has_failed_call(const oa__quotable_list *list) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].error)
            return true;
    return false;
}

static void close_call(const oa_event *event, oa_scope *parent) {
    if (!event->fields)
        event->scope->identity->incomplete = true;
    if (!event->error) {
        oa_value_free(parent->quotable.last_success);
        parent->quotable.last_success = oa_value_ref(event->fields);
        return;
    }
    add(event->scope, event->fields, event->error, NULL);
}

/* An error that no call explains may quote an earlier reply, which by now is in the state. */
static void close_failed_step(const oa_event *event) {
    oa_scope *scope = event->scope;
    if (scope->quotable.last_success)
        add(scope, scope->quotable.last_success, NULL, NULL);
    if (has_failed_call(&scope->quotable))
        return;
    const oa_value *last = oa_value_get(oa_error_fields(event->error), "recoverable_state");
    if (!last)
        last = event->post_state;
    add(scope, NULL, NULL, event->pre_state);
    if (last && last != event->pre_state)
        add(scope, NULL, NULL, last);
}

/* One failure may cancel a thousand siblings, whose errors have only the engine's words. */
static bool is_bare_cancellation(const oa_error *error) {
    while (oa_error_is_carrier(error))
        error = oa_error_cause(error);
    return oa_error_status(error) == OA_ERR_CANCELLED && !oa_error_message(error) &&
           strcmp(oa_error_summary(error), "cancelled") == 0;
}

void oa__quotable_gather(const oa_event *event) {
    if (event->kind != OA_EVENT_SCOPE_CLOSED)
        return;
    oa_scope *scope = event->scope;
    oa_scope *parent = (oa_scope *)oa_scope_parent(scope);
    if (is_bare_cancellation(event->error))
        oa__quotable_list_clear(&scope->quotable);
    else if (oa__scope_is_call(scope))
        close_call(event, parent);
    else if (event->error)
        close_failed_step(event);
    else if (parent && parent->kind != OA_SCOPE_FAN_OUT && parent->kind != OA_SCOPE_BRANCHES)
        oa__quotable_list_clear(&parent->quotable); /* the graph got past its earlier failures */
    if (!event->error || !parent)
        return;
    for (size_t i = 0; i < scope->quotable.count; i++) {
        const oa__quotable *item = &scope->quotable.items[i];
        add(parent, item->fields, item->error, item->state);
    }
}

const oa__quotable_list *oa__event_quotable(const oa_event *event) {
    return event->scope->identity->incomplete ? NULL : &event->scope->quotable;
}
