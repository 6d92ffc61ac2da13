/* What a run's saves do not say of its steps by themselves.
 *
 * A store keeps every save, so an ordinary step needs nothing more: it is the position that a save
 * adds, and its change is the difference from the save before. The rest rides on the saves that are
 * made anyway, in two fields of the record:
 *
 *     recent_steps  the steps since the last save that have no position of their own: those in
 *                   instances and branches, subgraphs' ends, and those that failed or wait
 *     prior_states  the states that the outermost task's latest step began from, if the save
 *                   before it has others, as at the first node of a subgraph */
#ifndef OA_GRAPH_HISTORY_STEP_LOG_H
#define OA_GRAPH_HISTORY_STEP_LOG_H

#include "graph/run/invocation.h"

/* How a step began. It is empty if the invocation's store keeps no history. */
typedef struct oa__step_start {
    oa_value *state;
    uint64_t ns;
} oa__step_start;

#define OA__STEP_START(name) __attribute__((cleanup(oa__step_start_clear))) oa__step_start name
static inline void oa__step_start_clear(oa__step_start *start) {
    if (start->state)
        oa_value_free(start->state);
}

/* If memory runs out in either of these, the invocation ends as it does when a save fails. */

oa__step_start oa__step_log_begin(const oa__dispatch *dispatch);
/* `state` is the one that the step leaves. `error` is also set if the step suspends. */
void oa__step_log_end(const oa__dispatch *dispatch, const oa__step_start *start,
                      const oa_value *state, const oa_error *error);
/* What that would note, or NULL, for a caller that notes it with a place or a result. */
oa_value *oa__step_log_entry(const oa__dispatch *dispatch, const oa__step_start *start,
                             const oa_value *state, const oa_error *error);

#endif
