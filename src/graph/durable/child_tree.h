/* The stored places of a run's instances and branches, with OA_RESUME_TREE.
 *
 * The record's first entry in `fan_out_progress` has an item for each child of the open fan-out or
 * branches node. A child that has begun and not ended is a small record of its own:
 *
 *     frames      `{node, at, steps, state, shared?}` for each of its open graphs, outermost first
 *     metadata    what it has added to the caller's metadata
 *     inner       the entry of the fan-out or branches node at which it stands
 *     suspension  what it waits for
 *     signal      an answer that its node has yet to finish with
 *
 * Every instance gets the same inputs, so a `state` leaves out the large values that the state
 * around it has too. `shared` maps each such field to the outer one. */
#ifndef OA_GRAPH_DURABLE_CHILD_TREE_H
#define OA_GRAPH_DURABLE_CHILD_TREE_H

#include <openarmature/value.h>

/* The entry at the root of a record's tree. NULL if it has none. */
const oa_value *oa__tree_of(const oa_value *record);
/* Sets that entry. */
OA_CHECKED oa_status oa__tree_set(oa_value **record, const oa_value *entry, oa_error **err);

/* Puts a state into an item of a child's `frames`. `outer` is the state of the frame around it. */
OA_CHECKED oa_status oa__tree_put_state(oa_value **frame, const oa_value *state,
                                        const oa_value *outer, oa_error **err);
/* Gives that state again, whole. Its fields may be in another order. */
OA_CHECKED oa_status oa__tree_get_state(const oa_value *frame, const oa_value *outer,
                                        oa_value **out, oa_error **err);

bool oa__tree_is_completed(const oa_value *child);
/* If nothing in a child can move until a signal comes, the first suspension in it. Else NULL. */
const oa_value *oa__tree_blocking_wait(const oa_value *child);

/* The way to a child, from the inside out. */
typedef struct oa__tree_path {
    const struct oa__tree_path *outer; /* NULL for a child of the outermost task */
    const oa_value *frames;            /* of the task around it, whose last node holds it */
    const oa_value *branch;            /* its name, or NULL for an instance */
    size_t index;
    size_t mark; /* the visitor's own, which the children inside can read */
} oa__tree_path;

/* It may replace `*child`. */
typedef oa_status (*oa__tree_visit_fn)(oa__tree_path *path, oa_value **child, void *data,
                                       oa_error **err);
/* Visits each child that has a place or a wait, in order, and each before those inside it.
 * @param[out] changed The root entry with the visitor's changes. May be NULL. */
OA_CHECKED oa_status oa__tree_walk(const oa_value *record, oa__tree_visit_fn visit, void *data,
                                   oa_value **changed, oa_error **err);

#endif
