/* The public store handle. It checks arguments, filters listings and batches fan-out saves, so that
 * no backend has to. */
#ifndef OA_GRAPH_DURABLE_STORE_HANDLE_H
#define OA_GRAPH_DURABLE_STORE_HANDLE_H

#include "base/memory.h"
#include "base/thread.h"

#include <openarmature/sys/store.h>

struct oa_store {
    oa__refs refs;
    oa_store_backend backend;
    const struct oa__call_backend *calls;       /* NULL in a store that keeps none */
    const struct oa__passage_backend *passages; /* NULL in one that keeps no index */
    /* Saves a claim and documents of its run in one commit. NULL unless the store is SQL. */
    oa_status (*claim_with)(void *data, const oa_value *record, const char *collection,
                            const oa_value *documents, oa_error **err);
    /* oa__store_put_json() in one commit. NULL unless the store is SQL. */
    oa_status (*put_json)(void *data, const char *collection, const oa_value *puts, oa_error **err);
    /* Gives a value that changes when a run with this label comes, goes, is resumed or changes its
     * status, and reads none of them. NULL unless the store is SQL. */
    oa_status (*digest_runs)(void *data, const char *label, const char *text, oa_value **out,
                             oa_error **err);
    char *file; /* the absolute path of a store that is one file, or NULL */
    uint32_t fan_out_flush_every;
    pthread_mutex_t mutex;
    oa_value *unflushed; /* invocation id -> how many of its fan-out saves were held back */
    struct oa__lease *leases[256]; /* those that are held, in lists by the hash of their id */
};

/* Checks what a backend may assume of a record that it is to save. */
OA_CHECKED oa_status oa__store_check_record(const oa_value *record, oa_error **err);
/* Notes that a record is being written, so that none of its invocation is held back any more. */
void oa__store_note_flush(oa_store *store, const oa_value *record);

OA_CHECKED oa_status oa__store_lacks(const oa_store *store, const char *function, oa_error **err);
/* Passes on a backend's result, with an error even if the backend set none. */
OA_CHECKED oa_status oa__store_settle(oa_status status, oa_error **raised, oa_error **err);

/* Does oa_store_put() for each [key, document as one line of JSON, run id or null] of a list. The
 * keys must be valid. */
OA_CHECKED oa_status oa__store_put_json(oa_store *store, const char *collection,
                                        const oa_value *puts, oa_error **err);

/* Calls the backend's `rewrite`, if it has one. */
OA_CHECKED oa_status oa__store_rewrite(oa_store *store, oa_error **err);

/* Whether a summary's `metadata` has the wanted entries, as a filter of runs would judge. */
OA_CHECKED oa_status oa__store_has_metadata(const oa_value *summary, const oa_value *wanted,
                                            bool *matches, oa_error **err);

/* For OA_TRY(): fails unless there is a store, and its backend has the function. */
#define OA__STORE_HAS(store, function, err) \
    ((store) && (store)->backend.function ? OA_OK : oa__store_lacks(store, #function, err))

/* Calls a backend's function with its data first and an error last. */
#define OA__STORE_CALL(store, function, err, ...)                                                \
    __extension__({                                                                              \
        OA_AUTO(oa_error) raised = NULL;                                                         \
        oa__store_settle((store)->backend.function((store)->backend.data, __VA_ARGS__, &raised), \
                         &raised, err);                                                          \
    })

#endif
