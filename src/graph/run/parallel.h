/* Runs the children of a fan-out or a branches node, each in a task of its own.
 *
 * Workers take the children in order. A child counts as starting until it has queued its first
 * event or is about to block, and only then may its next sibling start. At that point it calls one
 * more worker, so children that wait get a thread each, while quick ones share a few. */
#ifndef OA_GRAPH_RUN_PARALLEL_H
#define OA_GRAPH_RUN_PARALLEL_H

#include "graph/run/invocation.h"

typedef struct oa__parallel_plan {
    oa_step *step; /* of the composite node */
    size_t count;
    uint64_t concurrency;
    oa__progress *progress;
    /* Whether there is nothing to do for a child. Called under the group's lock. */
    bool (*skip)(const struct oa__parallel_plan *plan, size_t index);
    /* Calls oa__child_run() and keeps the result. If it fails, the whole group does. */
    oa_status (*run)(const struct oa__parallel_plan *plan, oa__child *child, size_t index,
                     oa_error **err);
    /* With `progress`: notes the result of an inline branch, together with its history's entry. */
    oa_status (*note_inline)(const struct oa__parallel_plan *plan, size_t index,
                             const oa_value *entry, oa_error **err);
    void *context;
} oa__parallel_plan;

/* Returns when every child that started has ended or, in a tree, waits. The task is then suspended
 * if any child is.
 * @param[out] failed The child whose failure or suspension came first. */
OA_CHECKED oa_status oa__parallel_run(const oa__parallel_plan *plan, size_t *failed,
                                      oa_error **err);

/* Runs a child through its middleware, and gives the writes in the child's own fields. */
OA_CHECKED oa_status oa__child_run(oa__child *child, const oa__child_def *child_def,
                                   const oa_value *state, oa__writes *out, oa_error **err);
/* oa__task_start_next_sibling() for the child's task. */
void oa__child_start_next_sibling(oa__child *child);
/* Whether the node's policy makes this failure a result. */
bool oa__child_collects(const oa__child *child, const oa_error *error);
/* The item of `errors_field` for a failure: `{key: which, category, message}`. Takes `which`. */
oa_value *oa__child_error_entry(const char *key, oa_value *which, const oa_error *error);
/* Tells of collected failures that no field will show. `errors` lists such items, or is NULL. */
void oa__parallel_warn_of_unlisted(const oa__node *node, const oa_value *errors);
/* Called when a child has suspended, without a tree, and the step holds the writes of the children
 * that finished.
 * Adds `{key: which}` to the descriptor, and keeps those writes if the node counts as completed. */
OA_CHECKED oa_status oa__parallel_suspended(oa_step *step, const char *key, oa_value *which,
                                            oa_error **err);

/* Whether an extra output of a fan-out in `graph` becomes one item of its field's list. */
bool oa__fan_out_gives_item(const oa_graph *graph, const oa__node *node,
                            struct oa__field_mapping mapping);

const char *oa__error_policy_name(oa_error_policy policy);

#endif
