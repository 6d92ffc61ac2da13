/* Runs a host's blocking work on a thread of the cache, and lets the host watch, cancel and finish
 * it from its own. Hosts and `oa serve` call it. The events are in an inbox, which may outlive the
 * handle, since an invocation's other observers may still be hearing its end. */
#include "graph/async/async.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "graph/events/inbox.h"

#define DEFAULT_MAX_EVENTS 256

oa_status oa__async_new(const oa_cancel *parent, const oa_async_options *options, size_t size,
                        oa_async **out, oa_error **err) {
    oa_async_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_AUTO(oa_async) async = OA__NEW(oa_async);
    OA_TRY(oa__made(async, err));
    oa__cancel_init(&async->cancel, parent, OA__NO_DEADLINE);
    OA_TRY(oa__inbox_observer_new(known.events,
                                  known.max_events ? known.max_events : DEFAULT_MAX_EVENTS,
                                  &async->cancel, &async->observer, err));
    *out = OA_MOVE(async);
    return OA_OK;
}

static void work(void *argument) {
    oa_async *async = argument;
    oa_status status = async->function(&async->cancel, async->observer, async->data, &async->error);
    (void)!oa__error_settle(&async->error, status);
    oa__inbox_close(async->observer->inbox);
    oa__latch_open(&async->done);
}

oa_status oa__async_launch(oa_async *async, oa_error **err) {
    OA_TRY(oa__thread_run(work, async, err));
    async->started = true;
    return OA_OK;
}

oa_status oa_async_start_sized(oa_async_fn function, void *data, const oa_async_options *options,
                               size_t size, oa_async **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_async) async = NULL;
    OA_TRY(oa__async_new(NULL, options, size, &async, err));
    if (!function)
        return oa_fail(err, OA_ERR_INVALID, "there is no function to start");
    async->function = function;
    async->data = data;
    OA_TRY(oa__async_launch(async, err));
    *out = OA_MOVE(async);
    return OA_OK;
}

int oa_async_fd(const oa_async *async) {
    return oa__inbox_fd(async->observer->inbox);
}

const oa_event *oa_async_next(oa_async *async) {
    return oa__inbox_next(async->observer->inbox);
}

bool oa_async_ended(oa_async *async) {
    return oa__inbox_ended(async->observer->inbox);
}

void oa_async_unwatch(oa_async *async) {
    oa__inbox_unwatch(async->observer->inbox);
}

void oa_async_cancel(oa_async *async) {
    oa_cancel_request(&async->cancel);
}

oa_status oa_async_answer(oa_async *async, int64_t request, const oa_value *result,
                          const oa_error *failure, oa_error **err) {
    return oa__inbox_answer(async->observer->inbox, request, result, failure, err);
}

static void await_end(oa_async *async) {
    oa_async_unwatch(async);
    (void)!oa__latch_wait(&async->done, NULL, OA__NO_DEADLINE, NULL);
}

oa_status oa_async_finish(oa_async *async, oa_outcome **out, oa_error **err) {
    await_end(async);
    if (out)
        *out = OA_MOVE(async->outcome);
    if (oa__inbox_lost_events(async->observer->inbox))
        return oa__nomem(err);
    return async->error ? oa__fail_again(err, async->error) : OA_OK;
}

void oa_async_free(oa_async *async) {
    if (!async)
        return;
    if (async->started) {
        /* A request looks at every waiter in the process, so work that has ended makes none. */
        if (!oa_async_ended(async))
            oa_async_cancel(async);
        await_end(async);
    }
    if (async->free_data)
        async->free_data(async->data);
    oa_observer_free(async->observer);
    oa_outcome_free(async->outcome);
    oa_error_free(async->error);
    oa__free(async);
}
