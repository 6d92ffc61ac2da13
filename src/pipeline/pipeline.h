/* What the rest of the library may know of a loaded pipeline, beyond the public header. */
#ifndef OA_PIPELINE_PIPELINE_H
#define OA_PIPELINE_PIPELINE_H

#include <openarmature/pipeline.h>
#include <openarmature/prompt.h>

/* NULL if the file has no `prompts`. */
oa_prompt_manager *oa__pipeline_prompts(const oa_pipeline *pipeline);

#endif
