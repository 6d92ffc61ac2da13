/* What an oa_llm is: a provider, or limits around another oa_llm. */
#ifndef OA_LLM_MODEL_H
#define OA_LLM_MODEL_H

#include "base/memory.h"
#include "provider/limiter.h"

#include <openarmature/sys/llm_provider.h>

struct oa_llm {
    oa__refs refs;
    oa_llm_provider provider; /* a wrapper has a copy of the innermost model's, and frees nothing */
    oa_value *identity;       /* {provider, model} */
    oa_llm *inner;            /* these two are NULL unless it is a wrapper */
    oa__limiter *limiter;
};

#endif
