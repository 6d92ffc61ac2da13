/* One call of oa_graph_invoke(). admit.c accepts or refuses it, and invoke.c runs it to its end. */
#ifndef OA_GRAPH_RUN_INVOKE_H
#define OA_GRAPH_RUN_INVOKE_H

#include "graph/durable/journal.h"
#include "graph/durable/session.h"

typedef struct oa__invoke_call {
    oa_graph *graph;
    oa_invoke_options options;
    oa_value *stored;       /* the record that it resumes, a fork's origin, or NULL */
    oa_value **first_state; /* where to put the state that it begins from, or NULL */
    oa_value *answers;      /* to the waits that it ends, as waits.h has them, or NULL */
    oa_value *signals;      /* all that it ends up waiting for */
    size_t migrations_run;
    oa__resume_point point;
    oa__invocation invocation;
    oa__ownership ownership;
    oa_error *verdict; /* set if the run has crashed too often, and is only claimed to be failed */
    oa__session session;
    oa_value *given; /* the map that a new run's input and session laid over the defaults */
    oa_value *sent;  /* the traces that its observers export, or NULL */
    oa__journal journal;
    oa__task task;
    oa__frame frame;
} oa__invoke_call;

/* oa_graph_invoke(), which also gives the state that it began or went on from, if it did.
 * `vendor_queue` and `first_state` may be NULL. */
OA_CHECKED oa_status oa__graph_invoke(oa_graph *graph, const oa_value *input,
                                      const oa_invoke_options *options,
                                      struct oa__vendor_queue *vendor_queue, oa_value **first_state,
                                      oa_outcome **out, oa_error **err);
OA_CHECKED oa_status oa__session_id_check(const char *id, oa_error **err);

/* Loads the run that the options resume, and finds the waits that this ends. Unless the run only
 * has its outcome to give again, it also takes the run's lease. */
OA_CHECKED oa_status oa__invoke_hold_run(oa__invoke_call *self, oa_error **err);
/* Checks the options, gives the invocation its ids and metadata, and fixes its observers. */
OA_CHECKED oa_status oa__invoke_identify(oa__invoke_call *self, oa_error **err);
/* If a signal continues the invocation, the span with which it began. Otherwise NULL. */
const oa_value *oa__invoke_first_span_id(const oa__invoke_call *self);
/* Makes the first state, from the input or the stored record, and takes the run in the store. */
OA_CHECKED oa_status oa__invoke_admit(oa__invoke_call *self, const oa_value *input, oa_error **err);

#endif
