/* Reading a stored record back into a place to go on from (pipeline-utilities §10.4, suspension
 * §7). Nothing here writes to the store, so a refusal leaves the record as it was. */
#ifndef OA_GRAPH_DURABLE_RESUME_H
#define OA_GRAPH_DURABLE_RESUME_H

#include "graph/run/invocation.h"

void oa__resume_point_clear(oa__resume_point *point);

/* Finds the run that `options` ask for, and checks that it can take their signal, if any. */
OA_CHECKED oa_status oa__resume_load(const oa_graph *graph, const oa_invoke_options *options,
                                     oa_value **record, oa_error **err);

/* Migrates the record's states and checks them and its frames against the graph.
 * @param changes NULL for a resume. For a fork, a map of fields to set in every state that has
 * them. A fork also drops the fields that are gone, since its original keeps them. */
OA_CHECKED oa_status oa__resume_point_read(oa__resume_point *point, const oa_graph *graph,
                                           const oa_value *record, const oa_value *changes,
                                           size_t *migrations_run, oa_error **err);

/* Checks a signal against what the record waits for, and takes it in. */
OA_CHECKED oa_status oa__resume_point_signal(oa__resume_point *point, const oa_graph *graph,
                                             const oa_value *record, const oa_value *signal,
                                             oa_error **err);

/* Sets the record's frames, states and signal. */
OA_CHECKED oa_status oa__resume_point_write(const oa__resume_point *point, oa_value **record,
                                            oa_error **err);

#endif
