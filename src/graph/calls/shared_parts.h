/* A stored call refers to the parts of its request that are stored already, so that N turns of a
 * conversation take O(N) bytes. docs/durability.md defines the format. */
#ifndef OA_GRAPH_CALLS_SHARED_PARTS_H
#define OA_GRAPH_CALLS_SHARED_PARTS_H

#include <openarmature/value.h>

/* Replaces parts of the request with references: to the lists in the states of `record`, which the
 * call is to be saved with, and to `earlier`, the request of the call `distance` before it.
 * `earlier` may be NULL. */
OA_CHECKED oa_status oa__call_share_parts(oa_value **call, const oa_value *record,
                                          const oa_value *earlier, int64_t distance,
                                          oa_error **err);
/* Undoes that. `requests` lists those of the calls before it, restored. */
OA_CHECKED oa_status oa__call_restore_parts(oa_value **call, const oa_value *record,
                                            const oa_value *requests, oa_error **err);

#endif
