/* Loading and saving the state that a session keeps between runs (sessions §4 to §7). */
#ifndef OA_GRAPH_DURABLE_SESSION_H
#define OA_GRAPH_DURABLE_SESSION_H

#include "graph/build/definition.h"

/* Gives the input that a run starts from: the session's fields, and the caller's input merged into
 * them. Without a session it is that input. */
OA_CHECKED oa_status oa__session_load(const oa_graph *graph, const char *session_id,
                                      const oa_value *input, oa_value **out, oa_error **err);
/* Does nothing without a session. */
OA_CHECKED oa_status oa__session_save(const oa_graph *graph, const oa_value *session_id,
                                      const oa_value *state, oa_error **err);

#endif
