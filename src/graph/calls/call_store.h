/* What a store does to keep calls. The built-in stores fill in the table, and one over a user's
 * backend has none. A stored call is in the form that shared_parts.h gives it. One that the cache
 * may serve begins with its `key`. */
#ifndef OA_GRAPH_CALLS_CALL_STORE_H
#define OA_GRAPH_CALLS_CALL_STORE_H

#include <openarmature/store.h>

/* A key is a digest in hexadecimal, and this counts its NUL. */
#define OA__CALL_KEY_SIZE 33

/* A record, and the list of the calls that have ended since the save before, or NULL. */
typedef struct oa__save {
    oa_value *record;
    oa_value *calls;
} oa__save;

/* `record` is the one that the call was saved with. */
typedef oa_status (*oa__stored_call_fn)(const oa_value *record, const oa_value *call, void *data,
                                        oa_error **err);

typedef struct oa__call_backend {
    /* As the backend's `save`, for successive saves of one invocation, in one commit. `reason` is
     * that of the last. The others are steps, and may be kept even if a later one fails. */
    oa_status (*save)(void *data, const oa__save *saves, size_t count, oa_save_reason reason,
                      oa_error **err);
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
/* That `save`. A store that keeps no calls takes one save at a time, with none. */
OA_CHECKED oa_status oa__store_save_with_calls(oa_store *store, const oa__save *saves, size_t count,
                                               oa_save_reason reason, oa_error **err);
/* oa_store_list_calls() for the id of a run, and not of an invocation, so that no record is loaded.
 */
OA_CHECKED oa_status oa__store_list_run_calls(oa_store *store, const char *run_id,
                                              oa_summary_fn visit, void *data, oa_error **err);
OA_CHECKED oa_status oa__store_find_call(oa_store *store, const char *key, oa_value **out,
                                         oa_error **err);

#endif
