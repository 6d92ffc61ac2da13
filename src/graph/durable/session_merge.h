/* What a turn changed in a session's fields, and adding that to a session which has moved on. */
#ifndef OA_GRAPH_DURABLE_SESSION_MERGE_H
#define OA_GRAPH_DURABLE_SESSION_MERGE_H

#include "graph/state/state.h"

/* Gives a map with an entry for each field of `now` that differs from `base`: the items that a list
 * has gained, the entries that a map has gained or changed, or else the value. */
OA_CHECKED oa_status oa__session_change(const oa_value *base, const oa_value *now, oa_value **out,
                                        oa_error **err);
/* Adds a change to a session's fields. It takes nothing out of a list or a map, except as a
 * field's own reducer does. */
OA_CHECKED oa_status oa__session_apply(const oa__fields *fields, oa_value **state,
                                       const oa_value *change, oa_error **err);
/* For a run that has no record of what it began from: what its lists have in common with the
 * session's. */
OA_CHECKED oa_status oa__session_common(const oa_value *run, const oa_value *session,
                                        oa_value **out, oa_error **err);
/* Gives the part of a run's change that is not in the change that it has `added` before. */
OA_CHECKED oa_status oa__session_rest(const oa_value *added, const oa_value *change, oa_value **out,
                                      oa_error **err);
/* Makes one change of those two. `*added` may be NULL. */
OA_CHECKED oa_status oa__session_extend(oa_value **added, const oa_value *rest, oa_error **err);

/* Gives the fields of a state that a session keeps: those in the list `names`, or all for NULL. */
OA_CHECKED oa_status oa__session_fields(const oa_value *names, const oa_value *state,
                                        oa_value **out, oa_error **err);

#endif
