/* What the agent loop tells the engine beyond the public builder. */
#ifndef OA_GRAPH_BUILD_AGENT_MARK_H
#define OA_GRAPH_BUILD_AGENT_MARK_H

#include <openarmature/builder.h>

/* Telemetry then calls a run of this graph an agent's. */
void oa__builder_mark_agent(oa_builder *builder);
/* The graph's steps are an agent's, but a run of it is no agent of its own. */
void oa__builder_mark_part_of_agent(oa_builder *builder);

#endif
