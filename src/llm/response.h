/* From what a provider gives to the response that a caller receives (llm-provider §6 and §7). */
#ifndef OA_LLM_RESPONSE_H
#define OA_LLM_RESPONSE_H

#include "llm/request.h"

/* Checks the reply's shape, and gives it `text` and a `usage` that holds only sound counters. */
OA_CHECKED oa_status oa__response_read(const oa_value *reply, bool lenient, oa_value **out,
                                       oa_error **err);
/* Checks the tool calls or the structured output against what was asked for, and adds `parsed`. */
OA_CHECKED oa_status oa__response_verify(oa_value **response, const oa_value *request,
                                         const oa__expectations *expectations, bool lenient,
                                         oa_error **err);

#endif
