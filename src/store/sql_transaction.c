/* Statements, retries and shared commits. The rest of the SQL store reaches its driver through
 * these, from any thread.
 *
 * Writers queue up. The first in the queue does the work of all who wait, in one transaction, while
 * later ones queue for the next. So a sync is paid once however many threads save.
 *
 * Threads that a commit lets go are often back at once, and would miss the next by a moment. So
 * that one waits for them, though no longer than the last one took. A lone writer never waits. */
#include "store/sql.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/thread.h"

#include <assert.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

/* A commit that took longer than this was held up by more than its sync. */
#define MAX_GATHERING_NS (10 * OA__NS_PER_MS)

struct oa__sql_job {
    oa__sql_job *next;
    oa__sql_work_fn work;
    void *data;
    const char *collection, *key; /* of a shared document, or NULL */
    oa_error *error;
    oa__latch woken; /* when it is done, or else is to lead */
    bool done;
};

size_t oa__statement_slot(const oa__statement *known[OA__SQL_MAX_STATEMENTS],
                          const oa__statement *statement) {
    size_t slot = 0;
    while (known[slot] && known[slot] != statement)
        slot++;
    assert(slot + 1 < OA__SQL_MAX_STATEMENTS);
    known[slot] = statement;
    return slot;
}

uint64_t oa__sql_hurry(const oa_cancel *cancel, uint64_t deadline_ns) {
    if (oa_cancel_check(cancel, NULL) == OA_OK)
        return deadline_ns;
    uint64_t soon_ns = oa__deadline_after(OA__SQL_STOPPING_MS);
    return soon_ns < deadline_ns ? soon_ns : deadline_ns;
}

static oa_status run_on(oa__sql_store *store, const oa__sql_connection *connection,
                        const oa__statement *statement, const oa_value *parameters, oa_value **rows,
                        oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(oa__made(parameters, err));
    OA_TRY(
        store->driver->run(connection->handle, statement, parameters, rows ? &found : NULL, err));
    if (rows)
        *rows = OA_MOVE(found);
    return OA_OK;
}

oa_status oa__sql_run(oa__sql_store *store, const oa__statement *statement, oa_value *parameters,
                      oa_value **rows, oa_error **err) {
    OA_AUTO(oa_value) taken = parameters;
    return run_on(store, &store->writer, statement, taken, rows, err);
}

static oa_status attempt(oa__sql_store *store, oa__sql_connection *connection, oa__sql_work_fn work,
                         void *data, oa_error **err) {
    OA__LOCKED(&connection->mutex);
    oa_status status = work(store, data, err);
    if (status != OA_OK)
        store->driver->roll_back(connection->handle);
    return status;
}

/* A process that is stopping waits out one call, and not each of those that follow it. */
static bool may_wait(oa__sql_store *store, uint64_t deadline_ns) {
    if (oa__monotonic_ns() < deadline_ns)
        return !store->gave_up;
    store->gave_up = oa_cancel_check(store->cancel, NULL) != OA_OK;
    return false;
}

/* A rewrite takes as long as the store is large, and no run should fail for that. */
static bool waits_for_rewrite(const oa__sql_store *store, const oa__sql_connection *connection) {
    return store->driver->is_being_rewritten && oa_cancel_check(store->cancel, NULL) == OA_OK &&
           store->driver->is_being_rewritten(connection->handle);
}

oa_status oa__sql_perform(oa__sql_store *store, oa__sql_connection *connection,
                          oa__sql_work_fn work, void *data, oa_error **err) {
    uint64_t deadline_ns = oa__deadline_after(store->timeout_ms);
    for (uint32_t attempts = 0;; attempts++) {
        deadline_ns = oa__sql_hurry(store->cancel, deadline_ns);
        OA_AUTO(oa_error) failure = NULL;
        if (attempt(store, connection, work, data, &failure) == OA_OK)
            return OA_OK;
        if (oa_error_is_transient(failure) && waits_for_rewrite(store, connection))
            deadline_ns = oa__deadline_after(store->timeout_ms);
        if (!oa_error_is_transient(failure) || !may_wait(store, deadline_ns))
            return oa_error_wrap(err, oa__fail_again(err, failure), "store \"%s\"", store->name);
        poll(NULL, 0, (int)oa__backoff_ms(attempts, 1, store->driver->max_retry_wait_ms));
    }
}

typedef struct query {
    const oa__statement *statement;
    const oa_value *parameters;
    oa_value **rows;
} query;

static oa_status run_query(oa__sql_store *store, void *data, oa_error **err) {
    const query *asked = data;
    return run_on(store, oa__sql_reader(store), asked->statement, asked->parameters, asked->rows,
                  err);
}

oa_status oa__sql_read(oa__sql_store *store, const oa__statement *statement, oa_value *parameters,
                       oa_value **rows, oa_error **err) {
    OA_AUTO(oa_value) taken = parameters;
    return oa__sql_perform(store, oa__sql_reader(store), run_query,
                           &(query){statement, taken, rows}, err);
}

static bool is_refusal(oa_status status) {
    return status == OA_ERR_CONFLICT || status == OA_ERR_LIMIT || status == OA_ERR_INVALID;
}

static oa_status commit_jobs(oa__sql_store *store, void *first_job, oa_error **err) {
    OA_TRY(store->driver->begin(store->writer.handle, err));
    for (oa__sql_job *job = first_job; job; job = job->next) {
        oa_error_free(OA_MOVE(job->error));
        oa_status status = job->work(store, job->data, &job->error);
        if (status != OA_OK && !is_refusal(status))
            return oa__fail_again(err, job->error);
    }
    return store->driver->commit(store->writer.handle, err);
}

static bool locks_before(const oa__sql_job *first, const oa__sql_job *second) {
    int order = strcmp(first->collection, second->collection);
    return (order ? order : strcmp(first->key, second->key)) < 0;
}

/* Shared documents go last, so that they are locked briefly, and in the same order in every
 * process, so that no two transactions wait for each other. */
static oa__sql_job *in_lock_order(oa__sql_job *jobs) {
    oa__sql_job *shared = NULL;
    oa__sql_job **link = &jobs;
    while (*link) {
        oa__sql_job *job = *link;
        if (!job->key) {
            link = &job->next;
            continue;
        }
        *link = job->next;
        oa__sql_job **place = &shared;
        while (*place && locks_before(*place, job))
            place = &(*place)->next;
        job->next = *place;
        *place = job;
    }
    *link = shared;
    return jobs;
}

/* Gives whether the job's thread is to lead the next commit, which it is if none is under way. */
static bool join_queue(oa__sql_store *store, oa__sql_job *job) {
    OA__LOCKED(&store->mutex);
    *(store->last_job ? &store->last_job->next : &store->first_job) = job;
    store->last_job = job;
    if (++store->job_count == store->jobs_expected)
        pthread_cond_signal(&store->jobs_gathered);
    bool leads = !store->committing;
    store->committing = true;
    return leads;
}

/* Waits for the job to be done by another thread, or else gives the jobs that this one must do. */
static oa__sql_job *queue_up(oa__sql_store *store, oa__sql_job *job) {
    if (!join_queue(store, job))
        (void)!oa__latch_wait(&job->woken, NULL, OA__NO_DEADLINE, NULL);
    if (job->done)
        return NULL;
    OA__LOCKED(&store->mutex);
    while (store->job_count < store->jobs_expected && oa__monotonic_ns() < store->expected_by_ns)
        oa__cond_wait(&store->jobs_gathered, &store->mutex, store->expected_by_ns);
    store->last_job = NULL;
    store->job_count = 0;
    return OA_MOVE(store->first_job);
}

static oa__sql_job *choose_next_leader(oa__sql_store *store, const oa__sql_job *done,
                                       uint64_t began_ns) {
    uint64_t now_ns = oa__monotonic_ns();
    OA__LOCKED(&store->mutex);
    store->expected_by_ns = now_ns + MIN(now_ns - began_ns, MAX_GATHERING_NS);
    for (store->jobs_expected = store->job_count; done; done = done->next)
        store->jobs_expected++;
    store->committing = store->first_job != NULL;
    return store->first_job;
}

/* Threads are woken with no lock held, or each would wake only to wait for it. */
static void finish(oa__sql_store *store, oa__sql_job *jobs, uint64_t began_ns,
                   const oa_error *failure) {
    oa__sql_job *leader = choose_next_leader(store, jobs, began_ns);
    for (oa__sql_job *job = jobs, *next; job; job = next) {
        next = job->next; /* once woken, its thread may free it */
        if (failure) {
            oa_error_free(job->error);
            job->error = oa_error_ref(failure);
        }
        job->done = true;
        oa__latch_open(&job->woken);
    }
    if (leader)
        oa__latch_open(&leader->woken);
}

oa_status oa__sql_write_shared(oa__sql_store *store, const char *collection, const char *key,
                               oa__sql_work_fn work, void *data, oa_error **err) {
    oa__sql_job job = {.work = work, .data = data, .collection = collection, .key = key};
    oa__sql_job *jobs = in_lock_order(queue_up(store, &job));
    if (jobs) {
        OA_AUTO(oa_error) failure = NULL;
        uint64_t began_ns = oa__monotonic_ns();
        oa_status status = oa__sql_perform(store, &store->writer, commit_jobs, jobs, &failure);
        finish(store, jobs, began_ns, status == OA_OK ? NULL : failure);
    }
    OA_AUTO(oa_error) outcome = job.error;
    return outcome ? oa__fail_again(err, outcome) : OA_OK;
}

oa_status oa__sql_write(oa__sql_store *store, oa__sql_work_fn work, void *data, oa_error **err) {
    return oa__sql_write_shared(store, NULL, NULL, work, data, err);
}

bool oa__sql_make_room(oa__sql_store *store) {
    OA__LOCKED(&store->writer.mutex);
    return store->driver->make_room && store->driver->make_room(store->writer.handle);
}

static oa_status wipe(oa__sql_store *store, void *data, oa_error **err) {
    (void)data;
    return store->driver->wipe(store->writer.handle, err);
}

oa_status oa__sql_delete(oa__sql_store *store, oa__sql_work_fn work, void *data, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__sql_write(store, work, data, &failure);
    if (status == OA_ERR_IO && oa__sql_make_room(store))
        status = oa__sql_write(store, work, data, &failure);
    return status ? oa__fail_again(err, failure) : oa__sql_wipe(store, err);
}

oa_status oa__sql_wipe(oa__sql_store *store, oa_error **err) {
    if (!store->driver->wipe)
        return OA_OK;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__sql_perform(store, &store->writer, wipe, NULL, &failure);
    if (status == OA_ERR_IO && oa__sql_make_room(store))
        status = oa__sql_perform(store, &store->writer, wipe, NULL, &failure);
    return status ? oa_error_wrap(err, oa__fail_again(err, failure),
                                  "what was removed is still in the store's log")
                  : OA_OK;
}
