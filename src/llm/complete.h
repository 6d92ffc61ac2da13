/* A chat call to a model that has a config of its own, as those of a pipeline file do. */
#ifndef OA_LLM_COMPLETE_H
#define OA_LLM_COMPLETE_H

#include <openarmature/llm.h>

/* oa_llm_complete(), where the request's config is a map that goes over `model_config`. Either may
 * be NULL. */
OA_CHECKED oa_status oa__llm_complete_over(oa_llm *llm, const oa_value *model_config,
                                           const oa_llm_request *request, oa_value **out,
                                           oa_error **err);

#endif
