/* The public agent, for team.c. */
#ifndef OA_AGENT_AGENT_H
#define OA_AGENT_AGENT_H

#include "agent/handoff.h"

#include <openarmature/agent.h>

/* oa_agent_new(), with options of this release's size. It takes `handoffs`, even on failure. */
OA_CHECKED oa_status oa__agent_new(const oa_agent_options *options, oa__handoffs *handoffs,
                                   oa_graph **out, oa_error **err);

#endif
