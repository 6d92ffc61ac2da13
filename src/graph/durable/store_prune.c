/* Prunes runs and sessions, over any backend. Hosts and `oa prune` call it. A listing may be out of
 * date by the time one is removed, so its lease is taken first, and it is looked at again. */
#include "graph/durable/store_handle.h"

#include "base/error.h"
#include "base/log.h"
#include "base/options.h"
#include "graph/calls/labels.h"
#include "graph/durable/lease.h"
#include "graph/durable/record.h"
#include "graph/durable/session_owner.h"
#include "graph/durable/waits.h"

#include <openarmature/sessions.h>

#include <string.h>

enum {
    RUNS_PER_COMMIT = 256
};

typedef struct pruning {
    oa_store *store;
    oa_run_filter filter; /* the caller's */
    oa__lease leases[RUNS_PER_COMMIT];
    oa_value *invocation_ids; /* the latest of each run whose lease is held */
    uint64_t chosen;
    uint64_t removed;
    oa_error *failure; /* the first, of a run that could not be removed */
} pruning;

static oa_status remove_slice(pruning *prune, size_t start, size_t end, oa_error **err) {
    OA_AUTO(oa_value) ids = oa_value_ref(prune->invocation_ids);
    OA_TRY(oa_value_slice(&ids, start, end, err));
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = OA__STORE_CALL(prune->store, remove, &failure, ids);
    if (status == OA_OK) {
        prune->removed += end - start;
        return OA_OK;
    }
    if (status != OA_ERR_IO || oa_error_is_transient(failure))
        return oa__fail_again(err, failure);
    /* Removing takes space too. On a full disk fewer runs may fit, and others may be smaller. */
    size_t middle = start + (end - start) / 2;
    if (middle > start) {
        OA_TRY(remove_slice(prune, start, middle, err));
        return remove_slice(prune, middle, end, err);
    }
    if (!prune->failure)
        prune->failure = OA_MOVE(failure);
    return OA_OK;
}

static void end_leases(pruning *prune) {
    for (size_t i = 0; i < RUNS_PER_COMMIT; i++)
        oa__lease_end(&prune->leases[i]);
    oa_value_free(OA_MOVE(prune->invocation_ids));
}

static oa_status remove_chosen(pruning *prune, oa_error **err) {
    if (prune->invocation_ids)
        OA_TRY(remove_slice(prune, 0, oa_value_count(prune->invocation_ids), err));
    end_leases(prune);
    return OA_OK;
}

/* A batch that is still in the store reads its rows' results from their runs. */
static oa_status is_row_of_batch(oa_store *store, const oa_value *summary, bool *needed,
                                 oa_error **err) {
    const char *id = oa_value_string(oa_value_get(oa_value_get(summary, "labels"), "batch"));
    OA_AUTO(oa_value) batch = NULL;
    if (id && store->backend.get && strlen(id) <= OA_STORE_MAX_KEY_BYTES)
        OA_TRY(oa_store_get(store, "oa.batches", id, &batch, err));
    *needed = batch != NULL;
    return OA_OK;
}

static oa_status has_changed(oa_store *store, const oa_value *summary, const oa_value *run_id,
                             bool *changed, oa_error **err) {
    if (!store->backend.load_run)
        return OA_OK;
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa_store_load_run(store, oa_value_string(run_id), &record, &failure);
    /* Nobody can have resumed a run that is damaged, and pruning is how it is got rid of. */
    if (status == OA_ERR_IO && !oa_error_is_transient(failure))
        return OA_OK;
    OA_TRY(oa__fail_again(err, failure));
    *changed = !record || oa__record_status(record) != oa__record_status(summary) ||
               oa__record_epoch(record) > oa__record_epoch(summary) ||
               oa_value_float(oa_value_get(record, "last_saved_at")) >
                   oa_value_float(oa_value_get(summary, "last_saved_at"));
    return OA_OK;
}

/* Leaves the lease held if the run is to be removed. */
static oa_status consider(const pruning *prune, const oa_value *summary, oa__lease *lease,
                          oa_error **err) {
    const oa_value *run_id = oa_value_get(summary, "run_id");
    bool waits = oa__record_status(summary) == OA__RUN_SUSPENDED &&
                 !oa__is_evaluation_run(summary) && !oa_record_waits_for_vendor(summary);
    bool spared = !oa_value_string(run_id) || (!prune->filter.status && waits);
    if (!spared)
        OA_TRY(is_row_of_batch(prune->store, summary, &spared, err));
    if (spared)
        return OA_OK;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status =
        oa__lease_take(lease, prune->store, OA__LEASE_RUN, run_id, 0, NULL, &failure);
    if (status)
        return status == OA_ERR_CONFLICT ? OA_OK : oa__fail_again(err, failure);
    OA_TRY(has_changed(prune->store, summary, run_id, &spared, err));
    if (spared)
        oa__lease_end(lease);
    return OA_OK;
}

static bool is_at_limit(const pruning *prune) {
    return prune->filter.limit && prune->chosen == prune->filter.limit;
}

static oa_status visit_run(const oa_value *summary, void *data, oa_error **err) {
    pruning *prune = data;
    oa__lease *lease = &prune->leases[oa_value_count(prune->invocation_ids)];
    OA_TRY(consider(prune, summary, lease, err));
    if (!lease->store)
        return OA_OK;
    OA_TRY(oa_value_append(&prune->invocation_ids, oa_value_get(summary, "invocation_id"), err));
    prune->chosen++;
    if (is_at_limit(prune))
        return OA_ERR_LIMIT;
    bool full = oa_value_count(prune->invocation_ids) == RUNS_PER_COMMIT;
    return full ? remove_chosen(prune, err) : OA_OK;
}

/* They are gone by now, so this cannot fail the call. */
static void rewrite(oa_store *store) {
    OA_AUTO(oa_error) failure = NULL;
    if (oa__store_rewrite(store, &failure))
        oa__log(OA_LOG_WARNING,
                "pieces of what was pruned may stay in the store until a VACUUM: %s",
                oa_error_summary(failure));
}

static oa_status prune_runs(pruning *prune, const oa_run_filter *filter, size_t size,
                            oa_error **err) {
    OA_TRY(OA__STORE_HAS(prune->store, remove, err));
    OA_TRY(OA__READ_OPTIONS(prune->filter, filter, size, err));
    if (prune->filter.flags & OA_LIST_INVOCATIONS)
        return oa_fail(err, OA_ERR_INVALID, "pruning removes whole runs, not invocations");
    /* Runs that are spared do not count against the limit. */
    oa_run_filter unlimited = prune->filter;
    unlimited.limit = 0;
    OA_AUTO(oa_error) failure = NULL;
    if (oa_store_list(prune->store, &unlimited, visit_run, prune, &failure) && !is_at_limit(prune))
        return oa__fail_again(err, failure);
    OA_TRY(remove_chosen(prune, err));
    return oa__fail_again(err, prune->failure);
}

oa_status oa_store_prune_sized(oa_store *store, const oa_run_filter *filter, size_t size,
                               uint64_t *removed, oa_error **err) {
    pruning prune = {.store = store};
    oa_status status = prune_runs(&prune, filter, size, err);
    end_leases(&prune);
    oa_error_free(prune.failure);
    if (prune.removed > 0)
        rewrite(store);
    if (removed)
        *removed = prune.removed;
    return status;
}

typedef struct session_pruning {
    oa_store *store;
    double saved_before;
    uint64_t removed;
} session_pruning;

static oa_status note_running(const oa_value *run, void *in_use, oa_error **err) {
    (void)run;
    (void)err;
    *(bool *)in_use = true;
    return OA_OK;
}

static oa_status is_in_use(oa_store *store, const oa_value *session, bool *in_use, oa_error **err) {
    const char *stored_as = oa_value_string(oa_value_get(session, "stored_as"));
    OA_AUTO(oa_value) record = NULL;
    /* Nobody can have saved one that is damaged, and pruning is how it is got rid of. */
    if (oa_store_load_session(store, stored_as, &record, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    *in_use = oa_value_float(oa_value_get(record, "updated_at")) >
              oa_value_float(oa_value_get(session, "updated_at"));
    /* The first turn to open one without an owner holds the lease of the owner to be. */
    if (oa_value_get(record, "owner") || !store->backend.list)
        return OA_OK;
    oa_run_filter running = {.status = "running", .session_id = stored_as, .limit = 1};
    return oa_store_list(store, &running, note_running, in_use, err);
}

static oa_status visit_session(const oa_value *session, void *data, oa_error **err) {
    session_pruning *prune = data;
    if (oa_value_float(oa_value_get(session, "updated_at")) >= prune->saved_before)
        return OA_OK;
    OA__LEASE(lease);
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__lease_take(&lease, prune->store, OA__LEASE_SESSION,
                                      oa_value_get(session, "key"), 0, NULL, &failure);
    if (status)
        return status == OA_ERR_CONFLICT ? OA_OK : oa__fail_again(err, failure);
    bool in_use = false;
    OA_TRY(is_in_use(prune->store, session, &in_use, err));
    if (in_use)
        return OA_OK;
    OA_TRY(oa_store_delete_session(prune->store,
                                   oa_value_string(oa_value_get(session, "stored_as")), err));
    prune->removed++;
    return OA_OK;
}

oa_status oa_store_prune_sessions(oa_store *store, double saved_before, uint64_t *removed,
                                  oa_error **err) {
    session_pruning prune = {store, saved_before};
    oa_status status = oa_store_find_sessions(store, NULL, NULL, visit_session, &prune, err);
    if (prune.removed > 0)
        rewrite(store);
    if (removed)
        *removed = prune.removed;
    return status;
}
