/* How an invocation ended. */
#ifndef OA_GRAPH_RUN_OUTCOME_H
#define OA_GRAPH_RUN_OUTCOME_H

#include <openarmature/graph.h>

struct oa_outcome {
    oa_ending ending;
    char trace_id[2 * OA_TRACE_ID_BYTES + 1];
    oa_value *run_id;
    oa_value *invocation_id;
    oa_value *correlation_id;
    oa_value *state;
    oa_value *metadata;
    oa_value *usage;
    oa_value *labels;     /* the stored run's, or NULL */
    oa_value *incomplete; /* as in oa__invocation */
    oa_value *suspension;
    oa_value *signals;
    oa_error *error;
};

/* Gives again the outcome of a record that is completed or suspended, as invoking would. */
OA_CHECKED oa_status oa__outcome_from_record(const oa_value *record, oa_outcome **out,
                                             oa_error **err);
/* The part of a record's `suspension` that callers see. NULL if memory ran out. */
oa_value *oa__outcome_suspension(const oa_value *suspension);

#endif
