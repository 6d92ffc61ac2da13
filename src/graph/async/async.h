/* The handle of async.h: work on a thread of the cache, and the inbox that the host reads. */
#ifndef OA_GRAPH_ASYNC_ASYNC_H
#define OA_GRAPH_ASYNC_ASYNC_H

#include <openarmature/async.h>

#include "base/cancel.h"

struct oa_async {
    oa_async_fn function;
    void *data;
    oa_free_fn free_data;
    oa_cancel cancel;
    oa_observer *observer; /* owns the inbox */
    bool started;
    oa__latch done; /* opening it is the last that the thread does with the handle */
    /* The thread's until then. */
    oa_error *error;
    oa_outcome *outcome;
};

/* Makes a handle that has yet to start. `parent` may be NULL. */
OA_CHECKED oa_status oa__async_new(const oa_cancel *parent, const oa_async_options *options,
                                   size_t size, oa_async **out, oa_error **err);
/* Runs its `function`, which the caller has set. */
OA_CHECKED oa_status oa__async_launch(oa_async *async, oa_error **err);

#endif
