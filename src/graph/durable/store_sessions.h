/* Sessions as oa_store_find_sessions() describes them, for erasing. */
#ifndef OA_GRAPH_DURABLE_STORE_SESSIONS_H
#define OA_GRAPH_DURABLE_STORE_SESSIONS_H

#include <openarmature/sessions.h>

/* Gives `{session_id, name, isolation, key}`. `owner` is NULL for a session that has none, whose
 * key is its id. */
OA_CHECKED oa_status oa__session_describe(const oa_value *session_id, const oa_value *owner,
                                          oa_value **out, oa_error **err);

#endif
