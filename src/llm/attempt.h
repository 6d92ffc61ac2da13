/* One request of a call: through the limits, to the provider, and reported as one scope. */
#ifndef OA_LLM_ATTEMPT_H
#define OA_LLM_ATTEMPT_H

#include "graph/events/call.h"
#include "llm/model.h"
#include "llm/report.h"
#include "llm/request.h"

/* What lasts from one attempt to the next. */
typedef struct oa__llm_call {
    const oa_llm *llm;
    oa_step *step;
    const oa_cancel *cancel;
    const oa_value *prompt;
    oa__expectations expectations;
    oa_value *identity; /* {provider, model, call_id}, made once somebody observes the call */
    int64_t chunk_count;
    double cost; /* negative while unknown */
} oa__llm_call;

struct oa_llm_attempt {
    oa__llm_call *call;
    const oa_value *request;
    uint32_t index;
    const char *retry_reason;
    bool falling_back; /* set by a wire that fails only to be asked again another way */

    /* The outcome. There may be both, when a reply arrived and was found wanting. */
    oa_value *response;
    oa_error *error;

    oa__call *scope;
    oa_value *headers;
    uint64_t started_ns; /* 0 until the scope has been opened */
    uint64_t first_token_time_ns;
    int64_t streamed_tokens; /* an estimate */
    double cost;
};

/* Makes the request, unless `error` is set already, and leaves the outcome in the attempt. */
void oa__attempt_run(oa_llm_attempt *attempt);
oa__llm_report oa__attempt_report(const oa_llm_attempt *attempt);
void oa__attempt_clear(oa_llm_attempt *attempt);

#endif
