/* oa_graph_start(): copies the arguments of oa_graph_invoke(), so that the caller's may go, and
 * runs it as the work of a handle. Every option that is a pointer must be listed here. */
#include "graph/async/async.h"

#include "base/memory.h"
#include "base/options.h"

#include <assert.h>

static_assert(sizeof(oa_invoke_options) ==
                  offsetof(oa_invoke_options, seen_epoch) + sizeof(int64_t),
              "a new option may need a place in the two lists below");

#define TEXTS(options)                                                                      \
    {                                                                                       \
        &(options).invocation_id, &(options).correlation_id, &(options).session_id,         \
            &(options).traceparent, &(options).tracestate, &(options).trace_name,           \
            &(options).resume, &(options).signal_id, &(options).fork, &(options).fork_from, \
            &(options).answered_by                                                          \
    }
#define VALUES(options) \
    { &(options).metadata, &(options).signal, &(options).labels, &(options).signals }

typedef struct call {
    oa_graph *graph;
    oa_value *input;
    oa_invoke_options options; /* owns what it points at, but `cancel`, `budget` and `data` */
    oa_outcome **outcome;      /* the handle's */
    oa_observer *observers[];  /* the caller's, and then the handle's */
} call;

static void call_free(void *data) {
    call *self = data;
    const char **texts[] = TEXTS(self->options);
    for (size_t i = 0; i < OA__COUNT(texts); i++)
        oa__free((char *)*texts[i]);
    const oa_value **values[] = VALUES(self->options);
    for (size_t i = 0; i < OA__COUNT(values); i++)
        oa_value_free((oa_value *)*values[i]);
    for (size_t i = 0; i < self->options.observer_count; i++)
        oa_observer_free(self->observers[i]);
    oa_value_free(self->input);
    oa_graph_free(self->graph);
    oa__free(self);
}

/* Replaces what the options borrow. A text that could not be copied is left NULL. */
static oa_status own_options(call *self, oa_observer *reader, oa_error **err) {
    oa_invoke_options *options = &self->options;
    for (size_t i = 0; options->observers && i < options->observer_count; i++)
        self->observers[i] = oa_observer_ref(options->observers[i]);
    self->observers[options->observer_count++] = oa_observer_ref(reader);
    options->observers = self->observers;
    const oa_value **values[] = VALUES(*options);
    for (size_t i = 0; i < OA__COUNT(values); i++)
        oa_value_ref(*values[i]);
    oa_status status = OA_OK;
    const char **texts[] = TEXTS(*options);
    for (size_t i = 0; i < OA__COUNT(texts); i++)
        if (*texts[i] && !(*texts[i] = oa__strdup(*texts[i])))
            status = oa__nomem(err);
    return status;
}

static oa_status invoke(const oa_cancel *cancel, oa_observer *observer, void *data,
                        oa_error **err) {
    (void)observer;
    call *self = data;
    self->options.cancel = cancel;
    return oa_graph_invoke(self->graph, self->input, &self->options, self->outcome, err);
}

oa_status oa_graph_start_sized(oa_graph *graph, const oa_value *input,
                               const oa_invoke_options *invoking, size_t invoking_size,
                               const oa_async_options *options, size_t size, oa_async **out,
                               oa_error **err) {
    *out = NULL;
    oa_invoke_options known;
    OA_TRY(OA__READ_OPTIONS(known, invoking, invoking_size, err));
    OA_AUTO(oa_async) async = NULL;
    OA_TRY(oa__async_new(known.cancel, options, size, &async, err));
    call *self = oa__calloc(1, sizeof *self + (known.observer_count + 1) * sizeof(oa_observer *));
    OA_TRY(oa__made(self, err));
    *self = (call){oa_graph_ref(graph), oa_value_ref(input), known, &async->outcome};
    async->function = invoke;
    async->data = self;
    async->free_data = call_free;
    OA_TRY(own_options(self, async->observer, err));
    OA_TRY(oa__async_launch(async, err));
    *out = OA_MOVE(async);
    return OA_OK;
}
