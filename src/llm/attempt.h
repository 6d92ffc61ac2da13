/* The state of a chat call. A provider sees it as the attempt that is under way. */
#ifndef OA_LLM_ATTEMPT_H
#define OA_LLM_ATTEMPT_H

#include "llm/request.h"
#include "provider/model_call.h"

struct oa_llm_attempt {
    oa__model_call call; /* first, so that the kind's functions can find the rest */
    oa_llm_request given;
    oa__expectations *expectations;
    oa_value *original;   /* the request as the caller gave it */
    oa_value *transcript; /* its messages, and then each invalid output with its correction */
    oa_value *amended;    /* the request of the latest retry */
    int64_t chunk_count;
    uint32_t restarts; /* of a stream within an attempt, when a layer asked a second model */

    /* Of the latest attempt. */
    const char *retry_reason;
    oa_value *headers;
    uint64_t first_token_time_ns;
    int64_t streamed_tokens; /* an estimate */
};

/* Refuses a request to stream if the model's provider cannot. */
OA_CHECKED oa_status oa__llm_check_streaming(const oa__model_layer *model, const oa_value *request,
                                             oa_error **err);

/* The `ask` and `describe` of oa__model_kind. */
OA_CHECKED oa_status oa__llm_ask(const oa__model_layer *provider, oa__model_call *call,
                                 oa_value **out, oa_error **err);
oa_value *oa__llm_describe(const oa__model_call *call, bool whole);

#endif
