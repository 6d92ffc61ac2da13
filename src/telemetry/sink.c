/* Wraps a table of callbacks as a sink, hands it spans and flushes it, and describes spans as
 * values. The observers, the exporters and hosts call it. Any callback of the table may be
 * absent. */
#include "telemetry/sink.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/text.h"

struct oa_sink {
    oa__refs refs;
    oa_sink_backend backend;
};

static void release_data(const oa_sink_backend *backend) {
    if (backend->free_data)
        backend->free_data(backend->data);
}

oa_status oa_sink_new_sized(const oa_sink_backend *backend, size_t size, oa_sink **out,
                            oa_error **err) {
    oa_sink_backend known;
    oa_status status = OA__READ_OPTIONS(known, backend, size, err);
    *out = status == OA_OK ? OA__NEW(oa_sink) : NULL;
    if (!*out) {
        release_data(&known);
        return status == OA_OK ? oa__nomem(err) : status;
    }
    atomic_init(&(*out)->refs, 1);
    (*out)->backend = known;
    return OA_OK;
}

oa_sink *oa_sink_ref(oa_sink *sink) {
    if (sink)
        oa__retain(&sink->refs);
    return sink;
}

void oa_sink_free(oa_sink *sink) {
    if (!sink || !oa__release(&sink->refs))
        return;
    release_data(&sink->backend);
    oa__free(sink);
}

const oa_sink_backend *oa__sink_backend(const oa_sink *sink) {
    return &sink->backend;
}

oa_status oa_sink_send_span_sized(oa_sink *sink, const oa_span *span, size_t size, oa_error **err) {
    oa_span known;
    OA_TRY(OA__READ_OPTIONS(known, span, size, err));
    if (!known.trace_id || !known.span_id || !known.name)
        return oa_fail(err, OA_ERR_INVALID, "a span needs a trace id, a span id and a name");
    if (!sink || !sink->backend.span)
        return OA_OK;
    OA_AUTO(oa_error) error = NULL;
    oa_status status = sink->backend.span(&known, sink->backend.data, &error);
    return oa__error_settle(&error, status) == OA_OK ? OA_OK : oa__fail_again(err, error);
}

oa_status oa_sink_flush(oa_sink *sink, uint64_t timeout_ms, oa_error **err) {
    if (!sink || !sink->backend.flush)
        return OA_OK;
    OA_AUTO(oa_error) error = NULL;
    oa_status status = sink->backend.flush(timeout_ms, sink->backend.data, &error);
    return oa__error_settle(&error, status) == OA_OK ? OA_OK : oa__fail_again(err, error);
}

static oa_value *scalar_value(const oa_datum *datum) {
    switch (datum->kind) {
    case OA_KIND_BOOL: return oa_value_new_bool(datum->boolean);
    case OA_KIND_INT: return oa_value_new_int(datum->integer);
    case OA_KIND_FLOAT: return oa_value_new_float(datum->number);
    case OA_KIND_STRING: return oa_value_new_text(datum->text, datum->count);
    default: return oa_value_new_null();
    }
}

static oa_value *datum_value(const oa_datum *datum) {
    if (datum->kind != OA_KIND_LIST)
        return scalar_value(datum);
    OA_AUTO(oa_value) list = oa_value_new_list();
    for (size_t i = 0; i < datum->count; i++)
        if (oa_value_append_take(&list, OA_TEMP(scalar_value(&datum->items[i])), NULL))
            return NULL;
    return OA_MOVE(list);
}

oa_status oa_attributes_describe(const oa_attribute *attributes, size_t count, oa_value **out,
                                 oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) map = oa_value_new_map();
    for (size_t i = 0; i < count; i++) {
        OA_AUTO(oa_value) key = oa_value_new_text(attributes[i].key, attributes[i].key_length);
        OA_AUTO(oa_value) value = datum_value(&attributes[i].value);
        OA_TRY(oa__made(key, err));
        OA_TRY(oa_value_put(&map, key, value, err));
    }
    *out = OA_MOVE(map);
    return OA_OK;
}

static oa_value *id_value(const uint8_t *id, size_t size) {
    char hex[2 * OA_TRACE_ID_BYTES + 1];
    if (!id)
        return oa_value_new_null();
    oa__hex_encode(id, size, hex);
    return oa_value_new_string(hex);
}

static oa_status describe_events(const oa_span *span, oa_value **list, oa_error **err) {
    for (size_t i = 0; i < span->event_count; i++) {
        const oa_span_event *event = &span->events[i];
        OA_AUTO(oa_value) attributes = NULL;
        OA_TRY(oa_attributes_describe(event->attributes, event->attribute_count, &attributes, err));
        oa_value *item = oa_value_pack("{s:s, s:I, s:v}", "name", event->name, "time_ns",
                                       (int64_t)event->time_ns, "attributes", attributes);
        OA_TRY(oa_value_append_take(list, &item, err));
    }
    return OA_OK;
}

static oa_status describe_links(const oa_span *span, oa_value **list, oa_error **err) {
    for (size_t i = 0; i < span->link_count; i++) {
        const oa_span_link *link = &span->links[i];
        oa_value *item =
            oa_value_pack("{s:t, s:t}", "trace_id", id_value(link->trace_id, OA_TRACE_ID_BYTES),
                          "span_id", id_value(link->span_id, OA_SPAN_ID_BYTES));
        OA_TRY(oa_value_append_take(list, &item, err));
    }
    return OA_OK;
}

oa_status oa_span_describe(const oa_span *span, oa_value **out, oa_error **err) {
    static const char *const statuses[] = {
        [OA_SPAN_UNSET] = "UNSET", [OA_SPAN_OK] = "OK", [OA_SPAN_ERROR] = "ERROR"};
    *out = NULL;
    OA_AUTO(oa_value) attributes = NULL;
    OA_AUTO(oa_value) events = oa_value_new_list();
    OA_AUTO(oa_value) links = oa_value_new_list();
    OA_TRY(oa_attributes_describe(span->attributes, span->attribute_count, &attributes, err));
    OA_TRY(describe_events(span, &events, err));
    OA_TRY(describe_links(span, &links, err));
    // clang-format off
    *out = oa_value_pack("{s:t, s:t, s:t, s:s, s:s, s:I, s:I, s:s, s:s, s:v, s:v, s:v}",
        "trace_id", id_value(span->trace_id, OA_TRACE_ID_BYTES),
        "span_id", id_value(span->span_id, OA_SPAN_ID_BYTES),
        "parent_span_id", id_value(span->parent_span_id, OA_SPAN_ID_BYTES),
        "name", span->name,
        "kind", span->kind == OA_SPAN_CLIENT ? "CLIENT" : "INTERNAL",
        "start_time_ns", (int64_t)span->start_time_ns,
        "end_time_ns", (int64_t)span->end_time_ns,
        "status", statuses[span->status],
        "status_message", span->status_message,
        "attributes", attributes,
        "events", events,
        "links", links);
    // clang-format on
    return oa__made(*out, err);
}
