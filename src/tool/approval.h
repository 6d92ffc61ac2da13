/* Asking a person before a tool runs. The question is a suspension, and the answer its signal. */
#ifndef OA_TOOL_APPROVAL_H
#define OA_TOOL_APPROVAL_H

#include <openarmature/tool.h>

#include "base/text.h"

/* Hashes the call's id, the name in the tool's description, and the arguments. */
OA_CHECKED oa_status oa__request_digest(const oa_value *tool, const oa_tool_request *request,
                                        uint8_t digest[OA__SHA256_BYTES], oa_error **err);

/* Finds the step's answer about this call, if it has one. `*answer` is borrowed from the step.
 * Failing that, a call that is `required` to have one suspends the run. */
OA_CHECKED oa_status oa__approval_seek(const oa_tool *tool, const oa_tool_request *request,
                                       bool required, const oa_value **answer, oa_error **err);

#endif
