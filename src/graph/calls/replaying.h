/* Whether calls are replayed, for code that must then reach nothing outside. */
#ifndef OA_GRAPH_CALLS_REPLAYING_H
#define OA_GRAPH_CALLS_REPLAYING_H

#include <openarmature/calls.h>
#include <openarmature/graph.h>

/* Accepts NULL. */
bool oa__recording_replays(const oa_recording *recording);
bool oa__graph_replays(const oa_graph *graph);

#endif
