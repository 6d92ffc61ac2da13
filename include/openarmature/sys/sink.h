/** @file
 *  A sink takes the finished spans, log records and measurements of an observer in telemetry.h to a
 *  backend. The OTLP exporters are sinks, and so is a Langfuse client of your own (observability
 *  §8.9). Whatever reaches a sink has already passed its observer's privacy flags and cap.
 *
 *      static oa_status show(const oa_span *span, void *data, oa_error **err) {
 *          printf("%s took %" PRIu64 " ns\n", span->name, span->end_time_ns - span->start_time_ns);
 *          return OA_OK;
 *      }
 *      OA_TRY(oa_sink_new(&(oa_sink_backend){.span = show}, &sink, err));
 *
 *  The structs are views that last until your function returns. All text in them is valid UTF-8 and
 *  has a NUL after it. Later versions may append fields to oa_span, oa_log_record, oa_instrument
 *  and oa_measurement; the others travel in arrays and will not change.
 */
#ifndef OPENARMATURE_SYS_SINK_H
#define OPENARMATURE_SYS_SINK_H

#include <openarmature/event.h>
#include <openarmature/log.h>

OA_BEGIN_DECLS

/** The value of an attribute: a scalar, or a list of scalars. Never null or a map. */
typedef struct oa_datum {
    oa_kind kind;
    uint32_t reserved;
    size_t count; /**< The bytes of a string, which may hold NUL, or the items of a list. */
    union {
        bool boolean;
        int64_t integer;
        double number;
        const char *text;
        const struct oa_datum *items;
    };
} oa_datum;

/** Keys are unique within one array. */
typedef struct oa_attribute {
    const char *key;
    size_t key_length;
    oa_datum value;
} oa_attribute;

typedef struct oa_span_event {
    const char *name;
    uint64_t time_ns;
    const oa_attribute *attributes;
    size_t attribute_count;
} oa_span_event;

typedef struct oa_span_link {
    uint8_t trace_id[OA_TRACE_ID_BYTES];
    uint8_t span_id[OA_SPAN_ID_BYTES];
} oa_span_link;

/** The numbers of this and the next are OTLP's. */
typedef enum oa_span_kind {
    OA_SPAN_INTERNAL = 1,
    OA_SPAN_CLIENT = 3
} oa_span_kind;

typedef enum oa_span_status {
    OA_SPAN_UNSET = 0,
    OA_SPAN_OK = 1,
    OA_SPAN_ERROR = 2
} oa_span_status;

/** Each span arrives once, when it ends, so children come before their parents. */
typedef struct oa_span {
    const uint8_t *trace_id;       /**< OA_TRACE_ID_BYTES long. */
    const uint8_t *span_id;        /**< OA_SPAN_ID_BYTES long. */
    const uint8_t *parent_span_id; /**< NULL for the root of a trace. */
    const char *trace_state;       /**< The W3C `tracestate`, or NULL. */
    const char *name;
    uint64_t start_time_ns; /**< Since the Unix epoch, like every time here. */
    uint64_t end_time_ns;
    oa_span_kind kind;
    oa_span_status status;
    const char *status_message; /**< A category, or NULL. */
    const oa_attribute *attributes;
    size_t attribute_count;
    const oa_span_event *events;
    size_t event_count;
    const oa_span_link *links;
    size_t link_count;
    uint8_t trace_flags;   /**< W3C's. "Sampled" unless a remote caller said otherwise. */
    bool remote_trace;     /**< The trace began elsewhere, so the flags are a caller's decision. */
    bool parent_is_remote; /**< The parent span is that caller's. */
    uint8_t reserved[5];
} oa_span;

typedef struct oa_log_record {
    const uint8_t *trace_id; /**< Of the span that was open. */
    const uint8_t *span_id;
    uint64_t time_ns;
    const char *event_name; /**< NULL unless the specification names the record. */
    const char *body;
    size_t body_length;
    const oa_attribute *attributes;
    size_t attribute_count;
    oa_log_level level;
    uint8_t trace_flags;
    uint8_t reserved[3];
} oa_log_record;

typedef enum oa_instrument_kind {
    OA_INSTRUMENT_HISTOGRAM = 0,
    OA_INSTRUMENT_COUNTER = 1 /**< Of whole numbers, and it never falls. */
} oa_instrument_kind;

/** The library's instruments last as long as the process, so the address identifies one. */
typedef struct oa_instrument {
    const char *name;
    const char *unit;
    const char *description;
    const double *bounds; /**< A histogram's advised bucket boundaries, rising. */
    size_t bound_count;
    oa_instrument_kind kind;
    uint32_t reserved;
} oa_instrument;

/** One observation. Adding them up is the sink's job. */
typedef struct oa_measurement {
    const oa_instrument *instrument;
    double value;
    uint64_t time_ns;
    const oa_attribute *attributes; /**< The dimensions. A given set always has the same order. */
    size_t attribute_count;
} oa_measurement;

/** Threads: synchronised. */
typedef struct oa_sink oa_sink;

/** A NULL function means that the sink does not want that signal, and the observer then skips the
 *  work. A failure is reported through log.h and never fails a run. `err` is never NULL.
 *  Threads: the library's. Calls for one invocation never overlap; those for different ones may. */
typedef struct oa_sink_backend {
    oa_status (*span)(const oa_span *span, void *data, oa_error **err);
    oa_status (*log)(const oa_log_record *record, void *data, oa_error **err);
    oa_status (*measure)(const oa_measurement *measurement, void *data, oa_error **err);
    /** Sends on whatever it holds, or fails with OA_ERR_TIMEOUT. Threads: the caller's. */
    oa_status (*flush)(uint64_t timeout_ms, void *data, oa_error **err);
    void *data;
    oa_free_fn free_data; /**< Releases `data` with the sink, or at once on failure. */
    /** May be NULL. Asked before a span's attributes are made, with only its trace's id, flags and
     *  `remote_trace` to go by. False skips the span, as when it is not sampled or has no room. */
    bool (*admits_span)(const oa_span *span, void *data);
} oa_sink_backend;

OA_API OA_CHECKED oa_status oa_sink_new_sized(const oa_sink_backend *backend, size_t size,
                                              oa_sink **out, oa_error **err);
static inline OA_CHECKED oa_status oa_sink_new(const oa_sink_backend *backend, oa_sink **out,
                                               oa_error **err) {
    return oa_sink_new_sized(backend, sizeof *backend, out, err);
}

OA_API oa_sink *oa_sink_ref(oa_sink *sink);
OA_API void oa_sink_free(oa_sink *sink);
OA_DEFINE_AUTO(oa_sink);

OA_API OA_CHECKED oa_status oa_sink_send_span_sized(oa_sink *sink, const oa_span *span, size_t size,
                                                    oa_error **err);
/** Hands a sink a span, as an observer does: to pass one on from a sink of your own, or to try a
 *  backend. No privacy flag or cap applies. It needs a trace id, a span id and a name. */
static inline OA_CHECKED oa_status oa_sink_send_span(oa_sink *sink, const oa_span *span,
                                                     oa_error **err) {
    return oa_sink_send_span_sized(sink, span, sizeof *span, err);
}

/** Waits until the sink has sent on what it has been given. Drain the graph first, since events
 *  that are still queued have not reached it. A NULL sink has nothing to send. */
OA_API OA_CHECKED oa_status oa_sink_flush(oa_sink *sink, uint64_t timeout_ms, oa_error **err);

/** Copies attributes into a map. */
OA_API OA_CHECKED oa_status oa_attributes_describe(const oa_attribute *attributes, size_t count,
                                                   oa_value **out, oa_error **err);
/** Copies a span into a map, with ids in hex: {trace_id, span_id, parent_span_id, name, kind,
 *  start_time_ns, end_time_ns, status, status_message, attributes, events: [{name, time_ns,
 *  attributes}], links: [{trace_id, span_id}]}. `kind` is "INTERNAL" or "CLIENT", and `status` is
 *  "UNSET", "OK" or "ERROR". What the span lacks is null. `span` is one that a sink received. */
OA_API OA_CHECKED oa_status oa_span_describe(const oa_span *span, oa_value **out, oa_error **err);

OA_END_DECLS

#endif
