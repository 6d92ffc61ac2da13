/* The states of a stored run, taken out of its record so that they can be migrated, checked and
 * given their signals. A level is one open graph: its state, and the node at which it stands. Those
 * of the outermost task come first, and then those of each instance or branch that has a place. */
#ifndef OA_GRAPH_DURABLE_LEVELS_H
#define OA_GRAPH_DURABLE_LEVELS_H

#include "graph/run/invocation.h"

typedef struct oa__levels {
    oa__files *files; /* that admits those of a signal or a fork; the caller sets it */
    oa_value *record;
    oa_migration *items;
    const oa_graph **graphs; /* of each level, once it has been fitted */
    size_t count;
    size_t outermost_count; /* how many are the outermost task's */
} oa__levels;

void oa__levels_clear(oa__levels *levels);

/* `frames` are the outermost task's. It is OA_ERR_INVALID if the record is damaged. */
OA_CHECKED oa_status oa__levels_read(oa__levels *levels, const oa_value *record,
                                     const oa_value *frames, oa_error **err);
/* For a fork: sets `changes` in every state that has them, and drops the fields that are gone. */
OA_CHECKED oa_status oa__levels_change(oa__levels *saved, const oa_graph *graph,
                                       const oa_value *changes, oa_error **err);
/* Finds each level's graph and node, and checks its state. */
OA_CHECKED oa_status oa__levels_fit(oa__levels *levels, const oa_graph *graph, oa_error **err);
/* Checks and takes in the answers, as waits.h gives them. They are saved too, so each gets
 * a file in place of its path or its bytes. That of the outermost task replaces `*signal`. */
OA_CHECKED oa_status oa__levels_answer(oa__levels *levels, oa_value **answers, oa_value **signal,
                                       oa_error **err);
/* Brings the point's `frames` up to date, and gives it its `states` and `fan_outs`. A child that
 * has not changed stays the very value that was stored. */
OA_CHECKED oa_status oa__levels_write(oa__levels *levels, oa__resume_point *point, oa_error **err);

#endif
