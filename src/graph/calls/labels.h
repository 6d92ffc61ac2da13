/* The labels of an invocation by which an evaluation says how its calls are to be answered. They
 * count only where the host gives them, so a fork inherits none of their effects.
 */
#ifndef OA_GRAPH_CALLS_LABELS_H
#define OA_GRAPH_CALLS_LABELS_H

#include <openarmature/step.h>

/* Which repeat of its case the run is, from 0. Each has cached replies of its own, and the first
 * shares those of every other run. It also marks a stored run as an evaluation's. */
#define OA__LABEL_SAMPLE "oa.sample"
/* The id of a run whose tool calls answer those that have the same arguments. */
#define OA__LABEL_TOOLS_FROM "oa.tools_from"
/* A list of the tools that need no approval. */
#define OA__LABEL_APPROVED "oa.approved"

/* It takes a record or a summary. */
static inline bool oa__is_evaluation_run(const oa_value *record) {
    return oa_value_get(oa_value_get(record, "labels"), OA__LABEL_SAMPLE) != NULL;
}

/* The step may be NULL, in both. */
bool oa__tool_is_approved(const oa_step *step, const oa_value *name);
/* Gives the earlier run's call, or NULL. Equal calls are given in turn, and the last for ever. */
OA_CHECKED oa_status oa__earlier_tool_call(oa_step *step, const oa_value *name,
                                           const oa_value *arguments, oa_value **out,
                                           oa_error **err);

#endif
