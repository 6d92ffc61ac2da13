/* What the two observers share: it begins a span from a scope, hands it to the sink, and remembers
 * what a scope learns from its children. otel.c and langfuse.c call it. It assumes that children
 * close before their parent. */
#include "telemetry/mapping/mapping.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"
#include "graph/events/event.h"
#include "graph/events/scope.h"
#include "telemetry/mapping/safe_fields.h"
#include "telemetry/sink.h"

#include <stdlib.h>
#include <string.h>

/* An open subgraph, fan-out or branches node, and its children that have ended. */
typedef struct oa__dispatch {
    struct oa__dispatch *next;
    uint8_t span_id[OA_SPAN_ID_BYTES];
    oa_span_link *links; /* to detached traces */
    size_t link_count;
    size_t link_capacity;
    oa_event *branches;
    size_t branch_count;
    size_t branch_capacity;
} dispatch;

static void dispatch_free(dispatch *self) {
    for (size_t i = 0; i < self->branch_count; i++)
        oa__event_release(&self->branches[i]);
    oa__free(self->branches);
    oa__free(self->links);
    oa__free(self);
}
OA_DEFINE_AUTO(dispatch);

/* Where the scope's dispatch is, or else would go. Span ids are random, so a byte is a hash. */
static dispatch **find_dispatch(oa__mapping *mapping, const uint8_t *span_id) {
    dispatch **slot = &mapping->dispatches[span_id[0] % OA__DISPATCH_BUCKETS];
    while (*slot && memcmp((*slot)->span_id, span_id, OA_SPAN_ID_BYTES) != 0)
        slot = &(*slot)->next;
    return slot;
}

/* One invocation's events never overlap, so the result needs no lock. */
static dispatch *dispatch_above(oa__mapping *mapping, const oa_scope *child) {
    OA__LOCKED(&mapping->mutex);
    const uint8_t *span_id = oa_scope_span_id(oa_scope_parent(child));
    dispatch **slot = find_dispatch(mapping, span_id);
    if (!*slot) {
        *slot = OA__NEW(dispatch);
        if (*slot)
            memcpy((*slot)->span_id, span_id, OA_SPAN_ID_BYTES);
    }
    return *slot;
}

static dispatch *take_dispatch(oa__mapping *mapping, const oa_scope *scope) {
    OA__LOCKED(&mapping->mutex);
    dispatch **slot = find_dispatch(mapping, oa_scope_span_id(scope));
    dispatch *found = *slot;
    if (found)
        *slot = found->next;
    return found;
}

static oa_status remember_link(oa__mapping *mapping, const oa_scope *detached) {
    dispatch *open = dispatch_above(mapping, detached);
    OA_TRY(oa__made(open, NULL));
    OA_TRY(OA__RESERVE(open->links, open->link_capacity, open->link_count + 1, NULL));
    oa_span_link *link = &open->links[open->link_count++];
    memcpy(link->trace_id, oa_scope_trace_id(detached), OA_TRACE_ID_BYTES);
    memcpy(link->span_id, oa_scope_span_id(detached), OA_SPAN_ID_BYTES);
    return OA_OK;
}

static void take_links(oa__mapping *mapping, const oa_scope *scope, oa_span *span,
                       oa__attributes *attributes) {
    OA_AUTO(dispatch) ended = take_dispatch(mapping, scope);
    size_t bytes = ended ? ended->link_count * sizeof(oa_span_link) : 0;
    oa_span_link *links = bytes ? oa__attributes_alloc(attributes, bytes) : NULL;
    if (links) {
        span->links = memcpy(links, ended->links, bytes);
        span->link_count = ended->link_count;
    }
}

oa_status oa__mapping_hold_branch(oa__mapping *mapping, const oa_event *event, oa_error **err) {
    dispatch *open = dispatch_above(mapping, event->scope);
    OA_TRY(oa__made(open, err));
    OA_TRY(OA__RESERVE(open->branches, open->branch_capacity, open->branch_count + 1, err));
    oa__event_retain(event);
    open->branches[open->branch_count++] = *event;
    return OA_OK;
}

static int by_declaration(const void *left, const void *right) {
    int64_t first = ((const oa_event *)left)->scope->fan_out_index;
    int64_t second = ((const oa_event *)right)->scope->fan_out_index;
    return (first > second) - (first < second);
}

oa_status oa__mapping_release_branches(oa__mapping *mapping, const oa_scope *node,
                                       oa_observer_fn send, oa_error **err) {
    OA_AUTO(dispatch) ended = take_dispatch(mapping, node);
    if (!ended || ended->branch_count == 0)
        return OA_OK;
    qsort(ended->branches, ended->branch_count, sizeof *ended->branches, by_declaration);
    oa_status status = OA_OK;
    for (size_t i = 0; i < ended->branch_count; i++) {
        oa_status sent = send(&ended->branches[i], mapping, err);
        status = sent ? sent : status;
    }
    return status;
}

oa_span oa__mapping_begin_span(oa__mapping *mapping, const oa_event *event,
                               oa__attributes *attributes) {
    const oa_scope *scope = oa_event_scope(event);
    oa_scope_kind kind = oa_scope_get_kind(scope);
    oa_span span = {
        .trace_id = oa_scope_trace_id(scope),
        .span_id = oa_scope_span_id(scope),
        .parent_span_id = oa_scope_parent_span_id(scope),
        .name = oa__span_name(scope, attributes),
        .start_time_ns = oa_scope_start_time_ns(scope),
        .end_time_ns = oa_event_time_ns(event),
        .kind =
            oa__scope_is_call(scope) && kind != OA_SCOPE_TOOL ? OA_SPAN_CLIENT : OA_SPAN_INTERNAL,
        .status = oa_event_error(event) ? OA_SPAN_ERROR : OA_SPAN_OK,
        .trace_flags = oa_scope_trace_flags(scope),
    };
    if (kind == OA_SCOPE_INVOCATION && oa_scope_parent(scope))
        attributes->failed |= remember_link(mapping, scope) != OA_OK;
    else if (kind == OA_SCOPE_SUBGRAPH || kind == OA_SCOPE_FAN_OUT)
        take_links(mapping, scope, &span, attributes);
    return span;
}

bool oa__mapping_admits(const oa__mapping *mapping, const oa_span *span) {
    const oa_sink_backend *backend = mapping->backend;
    return !backend->admits_span || backend->admits_span(span, backend->data);
}

oa_status oa__mapping_send_span(const oa__mapping *mapping, oa_span *span,
                                const oa__attributes *attributes, oa_error **err) {
    OA_TRY(oa__attributes_check(attributes, err));
    span->attributes = attributes->items;
    span->attribute_count = attributes->count;
    return mapping->backend->span(span, mapping->backend->data, err);
}

static void release_hooks(const oa__mapping *mapping) {
    if (mapping->free_hook_data)
        mapping->free_hook_data(mapping->gate.hook_data);
}

static void free_mapping(void *data) {
    oa__mapping *mapping = data;
    for (size_t i = 0; i < OA__DISPATCH_BUCKETS; i++) {
        while (mapping->dispatches[i]) {
            OA_AUTO(dispatch) abandoned = mapping->dispatches[i];
            mapping->dispatches[i] = abandoned->next;
        }
    }
    release_hooks(mapping);
    oa_sink_free(mapping->sink);
    pthread_mutex_destroy(&mapping->mutex);
    oa__free(mapping);
}

static oa_status note_trace(void *data, const oa_scope *root, oa_value **sent, oa_error **err) {
    const oa__mapping *mapping = data;
    uint8_t id[OA__SHA256_BYTES];
    char hex[2 * OA_TRACE_ID_BYTES + 1];
    memcpy(id, oa_scope_trace_id(root), OA_TRACE_ID_BYTES);
    if (mapping->name_trace)
        mapping->name_trace(oa_value_string(root->identity->invocation_id), id);
    oa__hex_encode(id, OA_TRACE_ID_BYTES, hex);
    oa_value *trace = oa_value_pack("{s:s, s:s}", "backend", mapping->name, "trace_id", hex);
    return oa_value_append_take(sent, &trace, err);
}

oa_status oa__mapping_observe(const oa__mapping *settings, oa_sink *sink, oa_observer_fn function,
                              uint64_t wanted, oa_observer **out, oa_error **err) {
    oa__mapping *mapping = sink ? OA__NEW(oa__mapping) : NULL;
    if (!mapping) {
        release_hooks(settings);
        return sink ? oa__nomem(err) : oa_fail(err, OA_ERR_INVALID, "the observer needs a sink");
    }
    *mapping = *settings;
    mapping->sink = oa_sink_ref(sink);
    mapping->backend = oa__sink_backend(sink);
    pthread_mutex_init(&mapping->mutex, NULL);
    oa_observer_options options = {
        .data = mapping,
        .free_data = free_mapping,
        .ignore = ~(wanted | OA_EVENT_BIT(OA_EVENT_SCOPE_CLOSED)),
        .scopes = OA_ON,
    };
    OA_TRY(oa_observer_new(function, &options, out, err));
    (*out)->note_trace = mapping->backend->span ? note_trace : NULL;
    return OA_OK;
}
