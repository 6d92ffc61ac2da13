/* The fields of a model call's events, which llm.h lists. */
#ifndef OA_LLM_REPORT_H
#define OA_LLM_REPORT_H

#include <openarmature/llm.h>

typedef struct oa__llm_report {
    const oa_value *identity; /* {call_id, provider, model} */
    const oa_value *request;  /* may be NULL or invalid */
    const oa_value *prompt;   /* or NULL */
    const oa_value *response; /* or NULL */
    const oa_error *error;    /* or NULL */
    const char *retry_reason; /* or NULL */
    uint32_t attempt_index;
    uint64_t started_ns;          /* on the monotonic clock */
    uint64_t first_token_time_ns; /* or 0 */
    double cost;                  /* negative if unknown */
} oa__llm_report;

/* NULL if memory ran out. */
oa_value *oa__llm_report_fields(const oa__llm_report *report);

#endif
