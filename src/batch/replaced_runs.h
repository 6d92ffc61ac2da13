/* The runs that a batch's rows once had, before `--rerun-from` or a change gave them new ones. */
#ifndef OA_BATCH_REPLACED_RUNS_H
#define OA_BATCH_REPLACED_RUNS_H

#include "batch/row_index.h"

/* Cancels each suspended run of the batch that no row has any more. */
OA_CHECKED oa_status oa__cancel_replaced_runs(const oa__row_index *index,
                                              const oa__batch_record *saved, oa_error **err);

#endif
