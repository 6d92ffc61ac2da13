/* The store that keeps references to its records, and so loses them with the process. */
#ifndef OA_STORE_MEMORY_STORE_H
#define OA_STORE_MEMORY_STORE_H

#include "graph/calls/call_store.h"
#include "store/index.h"

#include <openarmature/sys/store.h>

#include <pthread.h>

typedef struct oa__memory_store {
    pthread_mutex_t mutex;
    uint64_t runs_begun;
    size_t past_saves;       /* those that are kept, and are not their run's latest */
    uint64_t runs_forgotten; /* runs up to this serial number keep only their latest save */
    bool keeps_all_calls;    /* since it serves a cache or an evaluation */
    oa__index runs;          /* run id -> run */
    oa__index run_order;     /* the run's serial number -> the same run, borrowed */
    oa__index invocations;   /* invocation id -> record */
    oa__index sessions;      /* session id -> record */
    oa__index documents;     /* collection and key -> [document, run id or null] */
    oa__index owned;         /* run id, collection and key -> a mark that the run once owned it */
    int64_t calls_saved;
    oa__index calls;    /* run id and serial number -> a call (memory_calls.c) */
    oa__index replies;  /* a call's key and serial number -> the same, borrowed */
    oa_store *passages; /* holds the indexes, once there is one */
} oa__memory_store;

OA_CHECKED oa_status oa__memory_store_open(const oa_store_options *options, oa_store **out,
                                           oa_error **err);

/* From now on a memory store drops no call to make room. Other stores never do. */
void oa__store_keep_all_calls(oa_store *store);

extern const oa__call_backend oa__memory_call_backend;
/* The caller of these three holds the mutex. A NULL `invocation_id` stands for all of the run's. */
OA_CHECKED oa_status oa__memory_save_locked(oa__memory_store *store, const oa_value *record,
                                            oa_save_reason reason, oa_error **err);
bool oa__memory_keeps_calls_of(oa__memory_store *store, const char *run_id);
void oa__memory_remove_calls_of(oa__memory_store *store, const char *run_id,
                                const char *invocation_id);

/* The backend's functions for documents. */
oa_status oa__memory_put(void *data, const char *collection, const oa_value *documents,
                         const char *run_id, oa_error **err);
oa_status oa__memory_get(void *data, const char *collection, const char *key, oa_value **out,
                         oa_error **err);
oa_status oa__memory_scan(void *data, const char *collection, const char *prefix, const char *from,
                          size_t limit, oa_value **out, oa_error **err);
oa_status oa__memory_add(void *data, const char *collection, const char *key, int64_t amount,
                         int64_t ceiling, int64_t *total, oa_error **err);
/* The caller holds the mutex. */
void oa__memory_remove_documents_of(oa__memory_store *store, const char *run_id);

#endif
