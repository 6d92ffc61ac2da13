/* A fan-out's entry in the record's `fan_out_progress` (pipeline-utilities §10.11).
 *
 * An instance that was in flight starts over, and may then reach a nested fan-out with other items
 * than before. So each entry has a `basis`, a digest of its place and its inputs, and only an entry
 * with the same basis is resumed. A nested entry stays until its enclosing instance completes. */
#ifndef OA_GRAPH_DURABLE_PROGRESS_H
#define OA_GRAPH_DURABLE_PROGRESS_H

#include "graph/run/invocation.h"

typedef struct oa__result {
    oa_value *value;  /* NULL until the instance has completed */
    oa_value *extras; /* a map by the parent's fields, or NULL */
    bool is_error;
} oa__result;

void oa__result_clear(oa__result *result);

struct oa__progress {
    oa__journal *journal; /* NULL if the fan-out is not saved */
    oa_value *name;
    oa_value *namespace;
    oa_value *lineage;
    oa_value *basis;
};

/* Adds the entry, or takes over an earlier invocation's and fills in its finished `results`. */
OA_CHECKED oa_status oa__progress_begin(oa__progress *progress, const oa__dispatch *dispatch,
                                        const oa_value *items, const oa_value *first_state,
                                        oa__result *results, size_t count, oa_error **err);
void oa__progress_clear(oa__progress *progress);

/* These two accept NULL. Completing saves. */
OA_CHECKED oa_status oa__progress_start(oa__progress *progress, size_t index, oa_error **err);
OA_CHECKED oa_status oa__progress_complete(oa__progress *progress, size_t index,
                                           const oa__result *result, oa_error **err);
/* Adds to the positions of the task's instance. Needs the journal's lock. */
OA_CHECKED oa_status oa__progress_note_position(const oa__task *task, oa_value **position,
                                                oa_error **err);

#endif
