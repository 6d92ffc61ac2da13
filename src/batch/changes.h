/* Whether a batch's pipeline is still the one that its results came from. That covers all of the
 * `sources` of oa_pipeline_describe(), and the prompt files that it has used. */
#ifndef OA_BATCH_CHANGES_H
#define OA_BATCH_CHANGES_H

#include "batch/batch_record.h"

#include <openarmature/pipeline.h>

/* Says in words which of the `earlier` sources differ in a worker's pipeline. NULL if none does. A
 * worker that replays asks no server, so it may stand in for any. */
OA_CHECKED oa_status oa__changed_sources(const oa_value *earlier, const oa_pipeline *pipeline,
                                         oa_value **out, oa_error **err);
/* The same for a stored batch's sources and prompts. `*pins` gets the prompts that have not
 * changed, and those of a managed backend, whose versions a batch keeps. The pipeline must have no
 * pins. */
OA_CHECKED oa_status oa__batch_changes(const oa__batch_record *saved, const oa_pipeline *pipeline,
                                       const oa_cancel *cancel, oa_value **out, oa_value **pins,
                                       oa_error **err);

/* A prompt whose name is a template is pinned when a row first uses it, in whichever process. This
 * stores the pipeline's pins after the first `*known`, and then counts them in. */
OA_CHECKED oa_status oa__late_pins_save(const oa__batch_record *saved, const oa_pipeline *pipeline,
                                        size_t *known, oa_error **err);
/* Call it once the batch's entry has them. */
OA_CHECKED oa_status oa__late_pins_remove(const oa__batch_record *saved, oa_error **err);

/* Whether a pinned prompt is a server's, whose later versions are no change. */
bool oa__prompt_is_managed(const oa_value *prompt);

#endif
