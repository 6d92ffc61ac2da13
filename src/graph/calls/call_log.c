/* Holds an invocation's calls from their end until the journal's next save takes them along.
 * call_entry.c adds to it from any thread. It assumes that calls are saved in the order in which
 * they were added, since a stored call refers to an earlier one by its distance. */
#include "graph/calls/call_log.h"

#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/calls/shared_parts.h"
#include "graph/durable/journal.h"

void oa__call_log_clear(oa__call_log *log) {
    oa_value_free(log->waiting);
    oa_value_free(log->latest);
}

/* A request is most like the last one that its node made, and more so if that was in its task. */
oa_status oa__call_log_add(const oa_step *step, const oa_value *call, oa_error **err) {
    oa__journal *journal = step->dispatch->frame->invocation->journal;
    oa__task_calls *own = &step->dispatch->task->calls;
    oa__call_log *log = &journal->calls;
    char place[48];
    (void)snprintf(place, sizeof place, "%p %s", (const void *)step->dispatch->frame->node,
                   oa_value_string(oa_value_get(call, "kind")));
    OA__LOCKED(&journal->lock);
    const oa_value *last = oa_value_get(own->latest, place);
    if (!last)
        last = oa_value_get(log->latest, place);
    OA_AUTO(oa_value) latest = oa_value_pack("[v, I]", oa_value_get(call, "request"), log->count);
    OA_TRY(oa__made(latest, err));
    oa_value *item = oa_value_pack("[v, v, I]", call, oa_value_at(last, 0),
                                   log->count - oa_value_int(oa_value_at(last, 1)));
    OA_TRY(oa_value_append_take(&log->waiting, &item, err));
    own->logged = ++log->count;
    OA_TRY(oa_value_set(&own->latest, place, latest, err));
    return oa_value_set(&log->latest, place, latest, err);
}

oa_status oa__call_log_flush(oa__journal *journal, const oa__task *task, oa_error **err) {
    OA__LOCKED(&journal->lock);
    if (task->calls.logged <= journal->calls.saved)
        return OA_OK;
    return oa__journal_commit(journal, task->parent ? OA_SAVE_INSTANCE_STEP : OA_SAVE_STEP, err);
}

oa_status oa__call_log_encode(const oa_value *waiting, const oa_value *record, oa_value **out,
                              oa_error **err) {
    for (size_t i = 0; i < oa_value_count(waiting); i++) {
        const oa_value *item = oa_value_at(waiting, i);
        OA_AUTO(oa_value) call = oa_value_ref(oa_value_at(item, 0));
        OA_TRY(oa__call_share_parts(&call, record, oa__present(oa_value_at(item, 1)),
                                    oa_value_int(oa_value_at(item, 2)), err));
        OA_TRY(oa_value_append(out, call, err));
    }
    return OA_OK;
}
