/* A pipeline as an MCP tool, and the results of requests. Each gives NULL if memory ran out. */
#ifndef OA_PIPELINE_MCP_OFFER_H
#define OA_PIPELINE_MCP_OFFER_H

#include <openarmature/pipeline.h>

oa_value *oa__mcp_tool_name(const oa_pipeline *pipeline);
/* Its entry in `tools/list`. */
oa_value *oa__mcp_offered_tool(const oa_pipeline *pipeline);
/* The reply with `result`, which is taken, and with what the stateless revision adds to each. */
oa_value *oa__mcp_answer(const oa_value *id, bool stateless, oa_value *result);

#endif
