/* Which of a batch's rows canned replies answered, or may answer. */
#ifndef OA_BATCH_SCRIPTED_ROWS_H
#define OA_BATCH_SCRIPTED_ROWS_H

#include "batch/batch_record.h"

#include <openarmature/pipeline.h>

bool oa__has_scripted_model(const oa_pipeline *pipeline);
/* Whether the batch has runs from before a record said that it used a canned reply. */
bool oa__batch_has_unmarked_runs(const oa__batch_record *saved);

/* Loads a row's run, or NULL, so that oa__row_is_scripted() is right for an unmarked one too. */
OA_CHECKED oa_status oa__row_load_run(const oa__batch_record *saved, const char *run_id,
                                      oa_value **record, oa_error **err);
bool oa__row_is_scripted(const oa_value *record);

#endif
