/* What a store does to keep calls. The built-in stores fill in the table, and one over a user's
 * backend has none. A stored call is in the form that shared_parts.h gives it. One that the cache
 * may serve begins with its `key`. */
#ifndef OA_GRAPH_CALLS_CALL_STORE_H
#define OA_GRAPH_CALLS_CALL_STORE_H

#include <openarmature/store.h>

/* A key is a digest in hexadecimal, and this counts its NUL. */
#define OA__CALL_KEY_SIZE 33

/* `record` is the one that the call was saved with. */
typedef oa_status (*oa__stored_call_fn)(const oa_value *record, const oa_value *call, void *data,
                                        oa_error **err);

typedef struct oa__call_backend {
    /* As the backend's `save`, with a list of calls in the same commit. */
    oa_status (*save)(void *data, const oa_value *record, oa_save_reason reason,
                      const oa_value *calls, oa_error **err);
    /* Visits a run's calls in the order in which they were saved, holding no lock. */
    oa_status (*list)(void *data, const char *run_id, oa__stored_call_fn visit, void *visit_data,
                      oa_error **err);
    /* Gives the newest call with this key, or NULL. */
    oa_status (*find)(void *data, const char *key, oa_value **out, oa_error **err);
    /* Makes `find` forget the calls that were saved before a time, in seconds. */
    oa_status (*forget)(void *data, double saved_before, uint64_t *count, oa_error **err);
} oa__call_backend;

/* Accepts NULL. */
bool oa__store_keeps_calls(const oa_store *store);
/* oa_store_save(), with the calls that ended since the last save, or NULL. */
OA_CHECKED oa_status oa__store_save_with_calls(oa_store *store, const oa_value *record,
                                               oa_save_reason reason, const oa_value *calls,
                                               oa_error **err);
/* oa_store_list_calls() for the id of a run, and not of an invocation, so that no record is loaded.
 */
OA_CHECKED oa_status oa__store_list_run_calls(oa_store *store, const char *run_id,
                                              oa_summary_fn visit, void *data, oa_error **err);
OA_CHECKED oa_status oa__store_find_call(oa_store *store, const char *key, oa_value **out,
                                         oa_error **err);

#endif
