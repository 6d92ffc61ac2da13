/** @file
 *  Runs a graph without blocking, for a host that has a loop of its own. The run has a thread of
 *  the library's, and the host reads its events whenever a descriptor is ready.
 *
 *      oa_async_options watching = {.events = OA_EVENT_BIT(OA_EVENT_LLM_TOKEN)};
 *      OA_TRY(oa_graph_start(graph, input, NULL, &watching, &async, err));
 *      while (!oa_async_ended(async)) {
 *          poll(&(struct pollfd){oa_async_fd(async), POLLIN}, 1, -1);
 *          for (const oa_event *event; (event = oa_async_next(async));)
 *              show(event);
 *      }
 *      status = oa_async_finish(async, &outcome, err);
 *
 *  No event is dropped for a slow reader. While `max_events` are unread, the run begins no step,
 *  call or log record. So only the calls under way add to them, and timeouts go on counting.
 *
 *  Threads: one at a time, and never the run's own. Any thread may call oa_async_cancel() and
 *  oa_async_answer() until the handle is freed.
 */
#ifndef OPENARMATURE_ASYNC_H
#define OPENARMATURE_ASYNC_H

#include <openarmature/graph.h>
#include <openarmature/tool.h>

OA_BEGIN_DECLS

typedef struct oa_async oa_async;

typedef struct oa_async_options {
    /** The OA_EVENT_BIT of each kind to read. OA_EVENT_TOOL_REQUESTED always comes. A tool starts
     *  with OA_EVENT_SCOPE_OPENED for an OA_SCOPE_TOOL. */
    uint64_t events;
    uint64_t max_events; /**< 0: 256. May be OA_UNLIMITED. */
} oa_async_options;

OA_API OA_CHECKED oa_status oa_graph_start_sized(oa_graph *graph, const oa_value *input,
                                                 const oa_invoke_options *invoking,
                                                 size_t invoking_size,
                                                 const oa_async_options *options, size_t size,
                                                 oa_async **out, oa_error **err);
/** Begins oa_graph_invoke() on another thread, where `on_accepted` is called too. It keeps all that
 *  it needs, except that the options' `cancel`, `budget` and `data` must outlive the handle.
 *  @return A failure only for want of memory, a thread or a descriptor. Even a refusal of the input
 *          comes from oa_async_finish(). */
static inline OA_CHECKED oa_status oa_graph_start(oa_graph *graph, const oa_value *input,
                                                  const oa_invoke_options *invoking,
                                                  const oa_async_options *options, oa_async **out,
                                                  oa_error **err) {
    return oa_graph_start_sized(graph, input, invoking, sizeof *invoking, options, sizeof *options,
                                out, err);
}

/** Work that blocks, such as a harness's turn. It puts `cancel` and `observer` into the
 *  oa_invoke_options of its runs, and leaves its results in `data`. `err` is never NULL.
 *  Threads: the library's. */
typedef oa_status (*oa_async_fn)(const oa_cancel *cancel, oa_observer *observer, void *data,
                                 oa_error **err);

OA_API OA_CHECKED oa_status oa_async_start_sized(oa_async_fn function, void *data,
                                                 const oa_async_options *options, size_t size,
                                                 oa_async **out, oa_error **err);
/** The general form of oa_graph_start(). `data` is the function's until oa_async_ended() is true,
 *  or oa_async_finish() or oa_async_free() has returned. */
static inline OA_CHECKED oa_status oa_async_start(oa_async_fn function, void *data,
                                                  const oa_async_options *options, oa_async **out,
                                                  oa_error **err) {
    return oa_async_start_sized(function, data, options, sizeof *options, out, err);
}

/** Readable while an event is unread, and from the end of the work on. Poll it, but do not read or
 *  close it, and take it out of your loop before you free the handle. */
OA_API int oa_async_fd(const oa_async *async);
/** The next event, which lasts until the next call of this, or NULL if none is waiting. */
OA_API const oa_event *oa_async_next(oa_async *async);
/** Whether the work has ended and every event was read. Then nothing below blocks. */
OA_API bool oa_async_ended(oa_async *async);
/** Lets the run go on without a reader: unread and later events are discarded, and calls of
 *  oa_tool_open_host() tools fail. The descriptor still tells of the end. */
OA_API void oa_async_unwatch(oa_async *async);
/** Asks the run to stop, and returns at once. Its last events still come. It is safe in a signal
 *  handler. */
OA_API void oa_async_cancel(oa_async *async);
/** Calls oa_async_unwatch(), and waits for the end.
 *  @param[out] out  May be NULL. As from oa_graph_invoke(), but only the first time, and NULL for
 *                   oa_async_start().
 *  @return What the work returned, or OA_ERR_NOMEM if an event could not be kept, which cancels. */
OA_API OA_CHECKED oa_status oa_async_finish(oa_async *async, oa_outcome **out, oa_error **err);
/** Cancels work that has not ended and waits until it has, so that nothing uses your data
 *  afterwards. That takes as long as your own nodes take to notice. */
OA_API void oa_async_free(oa_async *async);
OA_DEFINE_AUTO(oa_async);

OA_API OA_CHECKED oa_status oa_tool_open_host_sized(const oa_tool_options *options, size_t size,
                                                    oa_tool **out, oa_error **err);
/** A tool that the host answers from its own loop. Each call is an OA_EVENT_TOOL_REQUESTED, and
 *  waits for oa_async_answer(). In a run that nobody reads, it fails with OA_ERR_UNSUPPORTED.
 *  The options have no `data`. */
static inline OA_CHECKED oa_status oa_tool_open_host(const oa_tool_options *options, oa_tool **out,
                                                     oa_error **err) {
    return oa_tool_open_host_sized(options, sizeof *options, out, err);
}

/** Ends a call with its result, or else with `failure`. Calls may be answered in any order.
 *  @param request The event's field of that name.
 *  @return OA_ERR_NOT_FOUND if the call was answered, was cancelled or has timed out. */
OA_API OA_CHECKED oa_status oa_async_answer(oa_async *async, int64_t request,
                                            const oa_value *result, const oa_error *failure,
                                            oa_error **err);

OA_END_DECLS

#endif
