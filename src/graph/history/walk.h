/* Reads a run's saves, oldest first, as steps. step_log.h says what a save holds. */
#ifndef OA_GRAPH_HISTORY_WALK_H
#define OA_GRAPH_HISTORY_WALK_H

#include <openarmature/store.h>

/* All of it is borrowed for the visit. A list of states has the outermost graph's first. */
typedef struct oa__past_step {
    const oa_value *shown; /* an item of history.h's `steps`, without its calls */
    const oa_value *save;  /* the record that it came with */
    /* The names of the nodes at which the outermost task stood: so the last is the fan-out, for a
     * step inside one. NULL for what is no step, such as a signal. */
    const oa_value *path;
    bool leaves_path; /* the run is done with the last of those nodes */
    /* The states with which the run came to them. If they are not on record, as after release
     * 1.0.0, the list is short. NULL for a subgraph's end, and a step that another has replaced. */
    const oa_value *before;
    const oa_value
        *earlier;          /* the save before, which has the metadata and the usage of that time */
    const oa_value *after; /* the states that it left, if they were saved */
} oa__past_step;

typedef oa_status (*oa__past_step_fn)(const oa__past_step *step, void *data, oa_error **err);

/* `id` is that of a run or of any of its invocations. A store that keeps no history gives what its
 * latest record says.
 * @param[out] last The last record that was read.
 * @return OA_ERR_NOT_FOUND if there is no such run. */
OA_CHECKED oa_status oa__history_walk(oa_store *store, const char *id, oa__past_step_fn visit,
                                      void *data, oa_value **last, oa_error **err);

#endif
