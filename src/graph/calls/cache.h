/* The cache: a way to find, in the record, a model call that succeeded before. */
#ifndef OA_GRAPH_CALLS_CACHE_H
#define OA_GRAPH_CALLS_CACHE_H

#include "graph/calls/call_entry.h"
#include "graph/durable/lease.h"

/* Sets the entry's `key`, if it goes on record. `origin` says which server and model are asked. */
OA_CHECKED oa_status oa__cache_set_key(oa__call_entry *entry, const oa_value *origin,
                                       oa_error **err);
/* Whether the entry, which has been given its key, may be answered from the cache. */
bool oa__cache_is_wanted(const oa__call_entry *entry);
/* With the cache on, gives the call that has the entry's key. If an equal call is in flight, in
 * any process, it waits for that. On a miss `*call` is NULL, and `lease` may be left held, which
 * makes equal calls wait in turn. */
OA_CHECKED oa_status oa__cache_find(const oa__call_entry *entry, const oa_cancel *cancel,
                                    oa__lease *lease, oa_value **call, oa_error **err);
/* Once the entry has ended: saves it for those who wait on the lease, and ends that. */
OA_CHECKED oa_status oa__cache_publish(const oa__call_entry *entry, oa__lease *lease,
                                       oa_error **err);

#endif
