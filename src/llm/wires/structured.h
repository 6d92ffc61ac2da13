/* How a model learns of a response schema (llm-provider §8.1.5, §8.2.5 and §8.3.5). */
#ifndef OA_LLM_WIRES_STRUCTURED_H
#define OA_LLM_WIRES_STRUCTURED_H

#include "llm/attempt.h"
#include "llm/wires/wire.h"

/* Chooses the path, and rewrites the request for it. Only on a native path does the request keep a
 * `response_schema`. Of the call, only `lenient` and `remedies` are read. */
OA_CHECKED oa_status oa__structured_route(const oa__wire *wire, const oa__wire_call *call,
                                          oa_switch native, oa_value **request,
                                          oa__output_path *path, oa_error **err);

/* After OA__PATH_TOOL_COERCION: makes the arguments of the forced call the reply's text. */
OA_CHECKED oa_status oa__structured_unwrap(oa_value **reply, oa_error **err);

#endif
