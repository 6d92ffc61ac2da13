/* What the rest of the library may know of a loaded pipeline, beyond the public header. */
#ifndef OA_PIPELINE_PIPELINE_H
#define OA_PIPELINE_PIPELINE_H

#include <openarmature/pipeline.h>
#include <openarmature/prompt.h>

/* NULL if the file has no `prompts`. */
oa_prompt_manager *oa__pipeline_prompts(const oa_pipeline *pipeline);
/* A map whose keys name its models. */
const oa_value *oa__pipeline_model_names(const oa_pipeline *pipeline);
/* The chain of the model at this index of that map, without its fallback. NULL unless the file uses
 * it for chat. */
const struct oa__model_layer *oa__pipeline_chat_model(const oa_pipeline *pipeline, size_t index);
/* The list that it was loaded with, or NULL. It may hold a credential. */
const oa_value *oa__pipeline_overrides(const oa_pipeline *pipeline);
/* Refuses overrides that may not travel to workers through the store: those that could hold a
 * credential, or make a worker run a program that its own file does not name. */
OA_CHECKED oa_status oa__check_shared_overrides(const oa_value *overrides, oa_error **err);

#endif
