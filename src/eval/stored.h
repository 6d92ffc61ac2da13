/* What a store keeps of evaluations. An evaluation is a batch whose entry has the key `evaluation`,
 * and each run's result is one of that batch's parts. So pruning the batch removes them, and since
 * each is also a document of its run, so does erasing the run. */
#ifndef OA_EVAL_STORED_H
#define OA_EVAL_STORED_H

#include "batch/batch_record.h"

/* In `NAME~2`, which is the second evaluation back that had the name. */
#define OA__EARLIER_MARK '~'

/* Gives a map from the batch's id to the entry of each evaluation, oldest first. */
OA_CHECKED oa_status oa__evaluations_find(oa_store *store, oa_value **out, oa_error **err);
const oa_value *oa__evaluation_name(const oa_value *entry);

/* `row` counts from 1. It writes nothing if the store has this very result. */
OA_CHECKED oa_status oa__result_save(oa_store *store, const char *batch_id, size_t row,
                                     const oa_value *result, oa_error **err);

#endif
