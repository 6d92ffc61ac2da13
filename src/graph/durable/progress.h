/* The entry of a fan-out or a branches node in the record's `fan_out_progress` (pipeline-utilities
 * §10.11).
 *
 * With OA_RESUME_TREE, each child keeps its place there, and a nested entry lies inside its child
 * (child_tree.h).
 *
 * Otherwise the entries are a flat list, and an instance that was in flight starts over. It may
 * then reach a nested fan-out with other items than before. So each entry has a `basis`, a digest
 * of its place and its inputs, and only an entry with the same basis is resumed. A nested entry
 * stays until its enclosing instance completes. */
#ifndef OA_GRAPH_DURABLE_PROGRESS_H
#define OA_GRAPH_DURABLE_PROGRESS_H

#include "graph/run/invocation.h"

typedef struct oa__result {
    oa_value *value;  /* NULL until the child has completed */
    oa_value *extras; /* a map by the parent's fields, or NULL */
    bool is_error;
    const oa_value *step; /* borrowed: an entry for the history, to be noted with it, or NULL */
} oa__result;

void oa__result_clear(oa__result *result);
#define OA__RESULT(name) __attribute__((cleanup(oa__result_clear))) oa__result name

struct oa__progress {
    oa__journal *journal; /* NULL if the node is not saved */
    const oa__task *task; /* that the node runs in */
    oa_value *earlier;    /* the children as an earlier invocation left them, or NULL */
    /* These are set only for an entry that is in the flat list, or may have come from it. */
    oa_value *name;
    oa_value *namespace;
    oa_value *lineage;
    oa_value *basis;
};

/* Adds the entry, or takes over an earlier invocation's. Branches have no items or first state. */
OA_CHECKED oa_status oa__progress_begin(oa__progress *progress, const oa__dispatch *dispatch,
                                        const oa_value *items, const oa_value *first_state,
                                        size_t count, oa_error **err);
void oa__progress_clear(oa__progress *progress);

/* What an earlier invocation left of a child. */

/* Its result, which is empty unless it completed. */
oa__result oa__progress_earlier_result(const oa__progress *progress, size_t index);
/* The suspension that keeps it from moving, or NULL. `progress` may be NULL. */
const oa_value *oa__progress_earlier_wait(const oa__progress *progress, size_t index);
/* Gives the task its metadata and its place again, if it had one. `frame` holds the composite node,
 * and `graph` is the child's, or NULL for an inline branch. */
OA_CHECKED oa_status oa__progress_restore(oa__task *task, const oa__frame *frame,
                                          const oa_graph *graph, oa__resume_point *point,
                                          oa_error **err);

/* These accept NULL. Completing saves, and noting a result leaves that to the next save. */
OA_CHECKED oa_status oa__progress_start(oa__progress *progress, size_t index, oa_error **err);
OA_CHECKED oa_status oa__progress_complete(oa__progress *progress, size_t index,
                                           const oa__result *result, oa_error **err);
OA_CHECKED oa_status oa__progress_note_result(oa__progress *progress, size_t index,
                                              const oa__result *result, oa_error **err);

/* These two are for the journal, and need its lock. */

/* Adds to the positions of the task's instance. */
OA_CHECKED oa_status oa__progress_note_position(const oa__task *task, oa_value **position,
                                                oa_error **err);
/* Sets the task's place in the tree, with its suspension if it has one. `frame` is its innermost,
 * or for an inline branch the one that holds the node. */
OA_CHECKED oa_status oa__progress_note_place(const oa__task *task, const oa__frame *frame,
                                             bool after, oa_error **err);

#endif
