/* Whose a session is, and the key that it is stored under.
 *
 * An owner is `{name, id, metadata}`: the sessions' name, the id that the run gave, and the run's
 * values of the `isolate_by` keys. A store knows a session by one key. The first owner to use an id
 * gets that id as its key, so a program whose ids are unique finds its sessions by them. Any other
 * owner gets the id, a tilde, and a digest of the owner. */
#ifndef OA_GRAPH_DURABLE_SESSION_OWNER_H
#define OA_GRAPH_DURABLE_SESSION_OWNER_H

#include <openarmature/graph.h>
#include <openarmature/store.h>

/* The kind of lease that a turn holds, on oa__session_own_key(). */
#define OA__LEASE_SESSION "session"

/* The owner that a run has in its record or summary, if any, or else that its metadata gives. */
OA_CHECKED oa_status oa__session_owner(const oa_graph *graph, const oa_value *session_id,
                                       const oa_value *run, const oa_value *metadata,
                                       oa_value **out, oa_error **err);
/* The key that no other owner can have. */
OA_CHECKED oa_status oa__session_own_key(const oa_value *owner, oa_value **out, oa_error **err);

/* These two need the session's lease. */

/* Gives the owner's session, or NULL. One with its id and no owner yet becomes its own.
 * @param[out] id_is_free Whether no session is stored under the plain id. */
OA_CHECKED oa_status oa__session_find(oa_store *store, const oa_value *owner, oa_value **out,
                                      bool *id_is_free, oa_error **err);
/* Saves the first record of a session, which has its `owner`, and sets its `session_id`. */
OA_CHECKED oa_status oa__session_create(oa_store *store, bool id_is_free, oa_value **record,
                                        oa_error **err);

/* Saves a record, and raises its `version` as the store does. */
OA_CHECKED oa_status oa__session_write(oa_store *store, oa_value **record, oa_error **err);

#endif
