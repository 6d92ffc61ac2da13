/* oa_store_erase(), over any backend: removes what erase_choose.c chose, each thing under its
 * lease, and writes the receipt. Hosts and `oa erase` call it.
 *
 * It assumes that whatever else is stored of a run is a document of that run, which goes with it.
 * Data that outlives its run needs a step of its own in erase(). */
#include "graph/durable/erase.h"

#include "base/error.h"
#include "base/options.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "base/value/value.h"
#include "graph/durable/lease.h"
#include "graph/durable/memories.h"
#include "graph/durable/record.h"
#include "graph/durable/session_owner.h"
#include "graph/durable/store_handle.h"
#include "graph/durable/store_sessions.h"

#include <string.h>

enum {
    RUNS_PER_COMMIT = 256,
    DOCUMENTS_PER_PAGE = 16,
    /* Whoever only asks whether a run is live holds its lease for a moment. */
    LEASE_WAIT_MS = 50
};

typedef struct erasure {
    oa_store *store;
    oa_value *runs, *sessions, *traces, *live;
    oa_value *batches; /* by id */
    int64_t spans;
    uint64_t memories;
} erasure;

static void erasure_clear(erasure *self) {
    oa_value_free(self->runs);
    oa_value_free(self->sessions);
    oa_value_free(self->traces);
    oa_value_free(self->live);
    oa_value_free(self->batches);
}

/* What the receipt says of a run. */

/* Counts its stored spans, and gives the trace of each invocation among them, by whether that is a
 * detached part of the run. */
static oa_status read_spans(erasure *self, const char *run_id, oa_value **traces, oa_error **err) {
    OA__AUTO(char) prefix = oa__format("%s ", run_id);
    OA_TRY(oa__made(prefix, err));
    OA_AUTO(oa_value) spans = NULL;
    OA_AUTO(oa_value) last_key = NULL;
    do {
        OA_AUTO(oa_value) page = NULL;
        OA_TRY(oa_store_scan(self->store, "oa.spans", prefix, oa_value_string(last_key),
                             DOCUMENTS_PER_PAGE, &page, err));
        for (size_t i = 0; i < oa_value_count(page); i++)
            OA_TRY(oa_value_extend(&spans, oa_value_at(page, i), err));
        oa__value_assign(&last_key, oa_value_key_at(page, DOCUMENTS_PER_PAGE - 1));
    } while (last_key);
    self->spans += (int64_t)oa_value_count(spans);
    for (size_t i = 0; i < oa_value_count(spans); i++) {
        const oa_value *span = oa_value_at(spans, i);
        const oa_value *trace_id = oa__field_text(span, "trace_id");
        if (trace_id)
            OA_TRY(
                oa_value_put(traces, trace_id, oa_value_new_bool(oa__field(span, "parent")), err));
    }
    return OA_OK;
}

static oa_status note_trace(oa_value **traces, const oa_value *run_id, const oa_value *backend,
                            const oa_value *trace_id, oa_error **err) {
    OA_AUTO(oa_value) trace = oa_value_pack("{s:v, s:v, s:v}", "run_id", run_id, "backend", backend,
                                            "trace_id", trace_id);
    OA_AUTO(oa_value) key = trace ? oa__json_text(trace, 0) : NULL;
    OA_TRY(oa__made(key, err));
    return oa_value_put(traces, key, trace, err);
}

static oa_status note_traces(erasure *self, const oa_value *run, oa_error **err) {
    const oa_value *run_id = oa_value_get(run, "run_id");
    OA_AUTO(oa_value) stored = NULL;
    if (self->store->backend.scan)
        OA_TRY(read_spans(self, oa_value_string(run_id), &stored, err));
    OA_AUTO(oa_value) sent = oa__record_sent(run);
    OA_TRY(oa__made(sent, err));
    for (size_t i = 0; i < oa_value_count(sent); i++) {
        const oa_value *backend = oa__field(oa_value_at(sent, i), "backend");
        const oa_value *trace_id = oa_value_get(oa_value_at(sent, i), "trace_id");
        OA_TRY(note_trace(&self->traces, run_id, backend, trace_id, err));
        for (size_t j = 0; j < oa_value_count(stored); j++)
            if (!backend || oa_value_bool(oa_value_at(stored, j)))
                OA_TRY(note_trace(&self->traces, run_id, backend, oa_value_key_at(stored, j), err));
    }
    return OA_OK;
}

/* The mark keeps a repeat of the batch from running the row again, and its cost in the total. */
static oa_status note_batch_row(erasure *self, const oa_value *run, oa_value **marks,
                                oa_error **err) {
    const char *id = oa_value_string(oa_value_get(oa_value_get(run, "labels"), "batch"));
    OA_AUTO(oa_value) batch = NULL;
    if (id && self->store->backend.get && strlen(id) <= OA_STORE_MAX_KEY_BYTES)
        OA_TRY(oa_store_get(self->store, "oa.batches", id, &batch, err));
    if (!batch)
        return OA_OK;
    OA__AUTO(char) key =
        oa__format(OA__ERASED_ROW_KEY, id, oa_value_string(oa_value_get(run, "run_id")));
    OA_TRY(oa__made(key, err));
    double cost = oa_value_float(oa_value_get(oa_value_get(run, "usage"), "cost"));
    OA_TRY(oa_value_set_take(marks, key, OA_TEMP(oa_value_new_float(cost)), err));
    int64_t rows = oa_value_int(oa_value_get(oa_value_get(self->batches, id), "rows")) + 1;
    oa_value *entry =
        oa_value_pack("{s:v, s:v?, s:I}", "output", oa_value_get(batch, "output"), "evaluation",
                      oa_value_get(oa_value_get(batch, "evaluation"), "name"), "rows", rows);
    return oa_value_set_take(&self->batches, id, &entry, err);
}

/* Removing. */

/* Leaves the lease unheld, and notes that, if someone is working on the thing. */
static oa_status hold(erasure *self, oa__lease *lease, const char *kind, const oa_value *key,
                      const char *field, const oa_value *holder, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    if (oa__lease_take(lease, self->store, kind, key, LEASE_WAIT_MS, NULL, &failure) !=
        OA_ERR_CONFLICT)
        return oa__fail_again(err, failure);
    oa_value *entry = oa_value_pack("{s:v}", field, oa_value_get(holder, field));
    return oa_value_append_take(&self->live, &entry, err);
}

/* The run may have been resumed since it was listed. One that is damaged cannot have been. */
static oa_status read_again(oa_store *store, const oa_value *listed, oa_value **run,
                            oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    oa_status status =
        oa_store_load_run(store, oa_value_string(oa_value_get(listed, "run_id")), run, &failure);
    if (status != OA_ERR_IO || oa_error_is_transient(failure))
        return oa__fail_again(err, failure);
    *run = oa_value_ref(listed);
    return OA_OK;
}

static oa_status remove_some_runs(erasure *self, const oa_value *runs, size_t start,
                                  oa__lease leases[RUNS_PER_COMMIT], oa_error **err) {
    OA_AUTO(oa_value) marks = NULL;
    OA_AUTO(oa_value) run_ids = NULL;
    OA_AUTO(oa_value) invocation_ids = NULL;
    for (size_t i = 0; i < RUNS_PER_COMMIT && start + i < oa_value_count(runs); i++) {
        const oa_value *listed = oa_value_at(runs, start + i);
        const oa_value *run_id = oa_value_get(listed, "run_id");
        OA_AUTO(oa_value) run = NULL;
        OA_TRY(hold(self, &leases[i], OA__LEASE_RUN, run_id, "run_id", listed, err));
        if (leases[i].store)
            OA_TRY(read_again(self->store, listed, &run, err));
        if (!run)
            continue;
        OA_TRY(note_traces(self, run, err));
        OA_TRY(note_batch_row(self, run, &marks, err));
        OA_TRY(oa_value_append(&run_ids, run_id, err));
        OA_TRY(oa_value_append(&invocation_ids, oa_value_get(run, "invocation_id"), err));
    }
    if (!run_ids)
        return OA_OK;
    OA_TRY(OA__STORE_HAS(self->store, remove, err));
    if (marks)
        OA_TRY(oa_store_put(self->store, "oa.batch_parts", marks, NULL, err));
    OA_TRY(OA__STORE_CALL(self->store, remove, err, invocation_ids));
    return oa_value_extend(&self->runs, run_ids, err);
}

static oa_status remove_runs(erasure *self, const oa_value *runs, oa_error **err) {
    for (size_t start = 0; start < oa_value_count(runs); start += RUNS_PER_COMMIT) {
        oa__lease leases[RUNS_PER_COMMIT] = {0};
        oa_status status = remove_some_runs(self, runs, start, leases, err);
        for (size_t i = 0; i < RUNS_PER_COMMIT; i++)
            oa__lease_end(&leases[i]);
        OA_TRY(status);
    }
    return OA_OK;
}

/* The turns go first, so that the session is still there to be found if this is cut short. */
static oa_status remove_session(erasure *self, const oa_value *session, oa_error **err) {
    OA__LEASE(lease);
    OA_TRY(hold(self, &lease, OA__LEASE_SESSION, oa_value_get(session, "key"), "session_id",
                session, err));
    if (!lease.store)
        return OA_OK;
    OA_AUTO(oa_value) turns = NULL;
    OA_TRY(oa__erase_list_turns(self->store, session, &turns, err));
    OA_TRY(remove_runs(self, turns, err));
    const char *stored_as = oa_value_string(oa_value_get(session, "stored_as"));
    if (!stored_as)
        return OA_OK;
    OA_TRY(oa_store_delete_session(self->store, stored_as, err));
    static const char *const shown[] = {"session_id", "name", "isolation", NULL};
    return oa_value_append_take(&self->sessions, OA_TEMP(oa__map_pick(session, shown)), err);
}

static oa_status remove_memories(erasure *self, const oa__erase_choice *choice, oa_error **err) {
    return oa__memories_remove(self->store, oa__erase_covers_memory, choice, &self->memories, err);
}

/* Memories go first, since only their runs may show whose they are. They go again at the end, since
 * a run may have written one meanwhile. */
static oa_status erase(erasure *self, const oa__erase_choice *choice, oa_error **err) {
    OA_TRY(remove_memories(self, choice, err));
    for (size_t i = 0; i < oa_value_count(choice->sessions); i++)
        OA_TRY(remove_session(self, oa_value_at(choice->sessions, i), err));
    OA_TRY(remove_runs(self, choice->runs, err));
    OA_TRY(remove_memories(self, choice, err));
    /* Even if nothing went now: an earlier erasure may have been cut short just here. */
    oa_status status = oa__store_rewrite(self->store, err);
    if (status)
        return oa_error_wrap(err, status,
                             "copies of what was erased may remain until you erase again");
    if (self->live)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "what is still running was not erased: stop it or let it end, and erase "
                       "again");
    return OA_OK;
}

/* The items of a list or a map, or of NULL. NULL if memory ran out. */
static oa_value *items_of(const oa_value *container) {
    oa_value *list = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(container); i++)
        oa__list_push(&list, oa_value_ref(oa_value_at(container, i)));
    return list;
}

oa_status oa_store_erase_sized(oa_store *store, const oa_erase_options *options, size_t size,
                               oa_value **receipt, oa_error **err) {
    *receipt = NULL;
    oa_erase_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!store)
        return oa_fail(err, OA_ERR_INVALID, "the store is NULL");
    __attribute__((cleanup(oa__erase_choice_clear))) oa__erase_choice choice = {0};
    __attribute__((cleanup(erasure_clear))) erasure self = {store};
    OA_TRY(oa__erase_choose(store, &known, &choice, err));
    oa_status status = erase(&self, &choice, err);
    *receipt = oa_value_pack("{s:t, s:t, s:I, s:I, s:t, s:t, s:t}", "runs", items_of(self.runs),
                             "sessions", items_of(self.sessions), "spans", self.spans, "memories",
                             (int64_t)self.memories, "batches", items_of(self.batches), "traces",
                             items_of(self.traces), "live", items_of(self.live));
    return status ? status : oa__made(*receipt, err);
}
