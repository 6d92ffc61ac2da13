/* What the store holds while an execution's rows are in a queue. The *announcement*, in
 * OA__BATCH_ANNOUNCEMENTS, tells workers that they are there. It has the execution's number,
 * `pipeline`, `sources`, `prompts`, `budget`, `max_failures` and `lease_ms`.
 *
 * The rest is in OA__BATCH_PARTS. Only the store, the id and the execution of a batch record are
 * used. */
#ifndef OA_CLUSTER_ANNOUNCEMENT_H
#define OA_CLUSTER_ANNOUNCEMENT_H

#include "batch/batch_record.h"
#include "batch/pause.h"

/* Removes the batch's announcement, of any execution, and all that goes with it. */
OA_CHECKED oa_status oa__announcement_withdraw(const oa__batch_record *saved, oa_error **err);
/* False while the store does not answer. */
bool oa__announcement_is_withdrawn(const oa__batch_record *saved);

/* A worker halts the batch when more rows would only meet the same error. */
OA_CHECKED oa_status oa__halt_write(const oa__batch_record *saved, oa__pause pause,
                                    const oa_error *error, oa_error **err);
/* Gives {pause, message}, where `pause` is an oa__pause, or else NULL. */
OA_CHECKED oa_status oa__halt_read(const oa__batch_record *saved, oa_value **out, oa_error **err);

/* Keeps a job that is too large for the queue, and gives a small one to publish instead. */
OA_CHECKED oa_status oa__large_job_save(const oa__batch_record *saved, const oa_value *job,
                                        oa_value **reference, oa_error **err);
/* Replaces such a reference with its job, and leaves any other job as it is. */
OA_CHECKED oa_status oa__large_job_load(const oa__batch_record *saved, oa_value **job,
                                        oa_error **err);

#endif
