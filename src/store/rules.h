/* The parts of the store contract that do not depend on where the records are kept. */
#ifndef OA_STORE_RULES_H
#define OA_STORE_RULES_H

#include <openarmature/sys/store.h>

static inline const char *oa__record_text(const oa_value *record, const char *field) {
    return oa_value_string(oa_value_get(record, field));
}

/* Refuses a save that does not own its run.
 * `run_epoch` is 0 for a run that the store does not have. `invocation_run_id` is the run that the
 * record's invocation is stored under, or NULL. */
OA_CHECKED oa_status oa__record_check_owner(const oa_value *record, oa_save_reason reason,
                                            int64_t run_epoch, const char *invocation_run_id,
                                            oa_error **err);

/* Refuses a claim that was made from a record which the run's owner has since moved past. */
OA_CHECKED oa_status oa__record_check_current(const oa_value *claim, int64_t stored_node_count,
                                              const char *stored_status, oa_error **err);

/* Most of a summary seldom changes. Its progress changes at every step, and is added last. */
OA_CHECKED oa_status oa__record_summary(const oa_value *record, oa_value **out, oa_error **err);
typedef enum oa__summary_change {
    OA__SUMMARY_SAME,
    OA__SUMMARY_NEW_USAGE, /* and nothing else */
    OA__SUMMARY_COMPLETED, /* its status is now that, and its usage may be new too */
    OA__SUMMARY_CHANGED
} oa__summary_change;
/* It costs what the two records do not share. */
oa__summary_change oa__record_compare_summaries(const oa_value *left, const oa_value *right);
double oa__record_saved_at(const oa_value *record);
int64_t oa__record_node_count(const oa_value *record);
OA_CHECKED oa_status oa__summary_add_progress(oa_value **summary, double saved_at,
                                              int64_t node_count, oa_error **err);

/* Checks the version that a session record expects, and gives the record as it is to be loaded.
 * `stored` is the session's present record or summary, or NULL. */
OA_CHECKED oa_status oa__session_succeed(const oa_value *stored, const oa_value *record,
                                         oa_value **out, oa_error **err);
OA_CHECKED oa_status oa__session_summary(const oa_value *record, oa_value **out, oa_error **err);

/* `counter` is the present document, or NULL. */
OA_CHECKED oa_status oa__counter_add(const oa_value *counter, int64_t amount, int64_t ceiling,
                                     int64_t *total, oa_error **err);

/* Whether a document of this collection is dropped if its run is not in the store. The library
 * writes its own after the run's last save, by when the run may have been erased. */
bool oa__document_needs_run(const char *collection, const char *run_id);

/* For an oa_run_filter whose `after` names no run. */
oa_status oa__no_run_to_list_after(const char *run_id, oa_error **err);

#endif
