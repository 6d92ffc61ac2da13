/* The `stream` function of each wire. */
#ifndef OA_LLM_WIRES_STREAMS_H
#define OA_LLM_WIRES_STREAMS_H

#include "llm/wires/wire.h"

oa_status oa__openai_stream(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                            oa_error **err);
oa_status oa__anthropic_stream(const oa__wire_call *call, const oa__exchange *exchange,
                               oa_value **raw, oa_error **err);
oa_status oa__gemini_stream(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                            oa_error **err);

#endif
