/* Leases. Whoever works on a stored thing, such as a run, holds the lease on it, so "is anyone
 * working on this?" has one answer. A lease ends with its process, and cannot be taken twice, even
 * by one thread.
 *
 * A store on another machine may give up on a holder that has gone silent. So a lease prevents
 * double work, while the run's epoch still guards what is saved. */
#ifndef OA_GRAPH_DURABLE_LEASE_H
#define OA_GRAPH_DURABLE_LEASE_H

#include <openarmature/store.h>

#define OA__LEASE_RUN "run"

/* Zero is one that is not held. The store links to one that is, so it must not move. */
typedef struct oa__lease {
    oa_store *store;
    const char *kind;
    oa_value *id;
    struct oa__lease *next;
    /* Under the store's mutex, for oa_store_release_run(). */
    oa_value *invocation_id;
    bool is_released;
} oa__lease;

/* Declares a lease that ends with its scope. */
#define OA__LEASE(name) __attribute__((cleanup(oa__lease_end))) oa__lease name = {0}

/* Takes the lease on what `kind`, a static string, and `id`, a string, name. It is OA_ERR_CONFLICT
 * if another still holds it after `wait_ms`, which may be 0 or OA_UNLIMITED. Those who wait are not
 * served in order. The store must outlive the lease. */
OA_CHECKED oa_status oa__lease_take(oa__lease *lease, oa_store *store, const char *kind,
                                    const oa_value *id, uint64_t wait_ms, const oa_cancel *cancel,
                                    oa_error **err);
/* Says which invocation holds a run's lease. Does nothing unless it is held. */
void oa__lease_name_holder(oa__lease *lease, const oa_value *invocation_id);
/* Whether oa_store_release_run() has been called for that invocation. */
bool oa__lease_is_released(const oa__lease *lease);
/* Does nothing unless it is held. */
void oa__lease_end(oa__lease *lease);

#endif
