/* A chat call to a model that has a config of its own, as those of a pipeline file do. */
#ifndef OA_LLM_COMPLETE_H
#define OA_LLM_COMPLETE_H

#include <openarmature/llm.h>

typedef struct oa__chat_model {
    oa_llm *llm;
    const oa_value *config; /* what a request's own goes over, or NULL */
} oa__chat_model;

/* oa_llm_complete(), with all of the request's messages. */
OA_CHECKED oa_status oa__llm_complete_over(oa__chat_model model, const oa_llm_request *request,
                                           oa_value **out, oa_error **err);
/* The same, but the store's cache answers it if it can, even in a run that did not ask for that. */
OA_CHECKED oa_status oa__llm_complete_once(oa__chat_model model, const oa_llm_request *request,
                                           oa_value **out, oa_error **err);

#endif
