/* What keeps one tenant's stored data from another's. Runs whose values of the graph's `isolate_by`
 * keys differ share nothing that outlives a run, so whatever is shared is stored under a key that
 * includes those values. */
#ifndef OA_GRAPH_RUN_ISOLATION_H
#define OA_GRAPH_RUN_ISOLATION_H

#include <openarmature/graph.h>

#define OA__ISOLATION_KEY_SIZE 33

/* The list of the graph's `isolate_by` keys. NULL if memory ran out. */
oa_value *oa__isolation_keys(const oa_graph *graph);
/* Gives a map of the `isolate_by` entries that a run's metadata has. `graph` is the outermost. The
 * values are text, so the tenant 40 of a JSON body is the tenant "40" of a command line. */
OA_CHECKED oa_status oa__isolation_values(const oa_graph *graph, const oa_value *metadata,
                                          oa_value **out, oa_error **err);
/* The same outside a graph. `keys` is a list, or NULL for the default. */
OA_CHECKED oa_status oa__isolation_values_by(const oa_value *keys, const oa_value *metadata,
                                             oa_value **out, oa_error **err);
/* Writes a digest, in hexadecimal, of those values or of anything that holds them. The order of a
 * map's keys does not count. Digests are stored, so this must never change. */
OA_CHECKED oa_status oa__isolation_key(const oa_value *values, char key[OA__ISOLATION_KEY_SIZE],
                                       oa_error **err);

#endif
