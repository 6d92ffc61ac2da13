/* Puts a run's recorded calls with its steps. */
#ifndef OA_GRAPH_HISTORY_JOIN_H
#define OA_GRAPH_HISTORY_JOIN_H

#include <openarmature/store.h>

/* `*steps` are in the order in which they ended. Each gets its `calls`. A step that made calls and
 * never ended is added, as "unfinished", after the others of its invocation. */
OA_CHECKED oa_status oa__history_join_calls(oa_store *store, const char *run_id, oa_value **steps,
                                            oa_error **err);
/* Sets `repeated` in the model calls, once the steps are in the order in which they are read. */
OA_CHECKED oa_status oa__history_mark_repeats(oa_value **steps, oa_error **err);

#endif
