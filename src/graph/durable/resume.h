/* Reading a stored record back into a place to go on from (pipeline-utilities §10.4, suspension
 * §7). Nothing here writes to the store, so a refusal leaves the record as it was. */
#ifndef OA_GRAPH_DURABLE_RESUME_H
#define OA_GRAPH_DURABLE_RESUME_H

#include "graph/run/invocation.h"

void oa__resume_point_clear(oa__resume_point *point);

/* Finds the run that `options` ask for. */
OA_CHECKED oa_status oa__resume_load(const oa_graph *graph, const oa_invoke_options *options,
                                     oa_value **record, oa_error **err);

/* Migrates the record's states, those of its instances and branches too, checks them and their
 * frames against the graph, and takes in the answers.
 * @param changes NULL for a resume. For a fork, a map of fields to set in every state that has
 * them. A fork also drops the fields that are gone, since its original keeps them.
 * @param answers As waits.h gives them, or NULL. */
OA_CHECKED oa_status oa__resume_point_read(oa__resume_point *point, const oa_graph *graph,
                                           const oa_value *record, const oa_value *changes,
                                           const oa_value *answers, size_t *migrations_run,
                                           oa_error **err);

/* Sets the record's frames, states, signal and the places of its children. */
OA_CHECKED oa_status oa__resume_point_write(const oa__resume_point *point, oa_value **record,
                                            oa_error **err);

#endif
