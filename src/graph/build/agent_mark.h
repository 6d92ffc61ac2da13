/* The one thing that the agent loop tells the engine beyond the public builder. */
#ifndef OA_GRAPH_BUILD_AGENT_MARK_H
#define OA_GRAPH_BUILD_AGENT_MARK_H

#include <openarmature/builder.h>

/* Telemetry then calls a run of this graph an agent's. */
void oa__builder_mark_agent(oa_builder *builder);

#endif
