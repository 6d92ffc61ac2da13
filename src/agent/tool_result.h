/* What a model is told of a tool call. */
#ifndef OA_AGENT_TOOL_RESULT_H
#define OA_AGENT_TOOL_RESULT_H

#include <openarmature/value.h>

typedef struct oa__tool_result {
    const oa_value *call;   /* as the model made it */
    const oa_value *edited; /* the arguments that a person put in place of the model's, or NULL */
    const oa_value *value;  /* with neither this nor a failure, there is no such tool */
    const oa_error *failure;
} oa__tool_result;

/* The message with the role `tool`. NULL if memory ran out. `max_bytes` may be 0, the default. */
oa_value *oa__tool_result_message(const oa__tool_result *result, uint64_t max_bytes);

#endif
