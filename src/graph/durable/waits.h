/* What a suspended run waits for, and which of those waits a resume answers.
 *
 * A wait of the outermost task is the record's `suspension`. Waits of instances and branches are in
 * the tree (child_tree.h). `suspension` then sums them up, so that a listing stays small: it has
 * the first one's id, metadata and place, their number as `waits`, and the earliest `expires_at`.
 */
#ifndef OA_GRAPH_DURABLE_WAITS_H
#define OA_GRAPH_DURABLE_WAITS_H

#include <openarmature/graph.h>

/* How the id of a wait for a vendor's batch begins. Only the run's batch ends such a wait, so it is
 * in no list of signals, and a summary has it first only if there is no other. */
#define OA__VENDOR_WAIT "oa.vendor_batch:"

/* Gives a map from the id of each wait for a vendor to its metadata, or NULL for none. */
OA_CHECKED oa_status oa__waits_for_vendor(const oa_value *record, oa_value **out, oa_error **err);
/* Refuses the answers of oa__waits_answer() if one is to a wait for a vendor. */
OA_CHECKED oa_status oa__waits_check_personal(const oa_value *answers, oa_error **err);

/* The suspension of a task whose children wait, the first of them for `first`. NULL if memory ran
 * out. */
oa_value *oa__waits_inside(const oa_value *first);
/* Whether a suspension only stands for waits of instances or branches. */
bool oa__waits_are_inside(const oa_value *suspension);
/* Gives the list of oa_outcome_signals(), which is empty unless the run is suspended. Of a summary
 * it gives the first wait alone. */
OA_CHECKED oa_status oa__waits_list(const oa_value *record, oa_value **out, oa_error **err);
/* Whether a record or a summary is that of a suspended run with a wait that has expired. */
bool oa__waits_have_expired(const oa_value *record);
/* Says whether a whole record has an open wait of this id. */
OA_CHECKED oa_status oa__waits_include(const oa_value *record, const char *signal_id, bool *found,
                                       oa_error **err);

/* For a run that is about to suspend because its children wait: gives each of their waits an id of
 * its own, and replaces `*suspension` with their summary. */
OA_CHECKED oa_status oa__waits_publish(oa_value **record, oa_value **suspension, oa_error **err);

static inline bool oa__brings_answers(const oa_invoke_options *options) {
    return options->signal || options->signals;
}
/* Says whether the options answer, by id, only waits that instances or branches have open. */
OA_CHECKED oa_status oa__waits_are_open(const oa_value *record, const oa_invoke_options *options,
                                        bool *open, oa_error **err);
/* Matches the options' signals to the record's waits, and adds the waits that have expired.
 * @param seen_epoch The run's epoch when the signals arrived. They cannot be for a later wait.
 * @param[out] out   A map from ids to `{signal_id, answer, by?, expired?}`, or NULL for none. */
OA_CHECKED oa_status oa__waits_answer(const oa_value *record, const oa_invoke_options *options,
                                      int64_t seen_epoch, oa_value **out, oa_error **err);

#endif
