/* Reading and checking what a request gives. */
#ifndef CLI_SERVER_BODY_H
#define CLI_SERVER_BODY_H

#include "live_run.h"

/* Lower than a value's own limit, so that a body still fits inside a record or an event. */
#define SERVE_MAX_JSON_DEPTH 200
/* While it is parsed, `{}` takes hundreds of times its size. So a body may hold one value for each
 * this many bytes of `max_body_bytes`, or SERVE_FEW_VALUES if that is more. */
#define SERVE_BYTES_PER_VALUE 32
/* Bodies with more values than this are parsed one at a time. */
#define SERVE_FEW_VALUES 4096

/* The body, which must be a JSON object. */
OA_CHECKED oa_status serve_read_body(http_request *request, oa_value **out, oa_error **err);
/* The map's entry, or NULL if it is absent or null. It fails if it is of another kind. */
OA_CHECKED oa_status serve_read_entry(const oa_value *map, const char *key, oa_kind kind,
                                      const oa_value **out, oa_error **err);
/* The same for an id. If there is none, `*out` stays as it was. */
OA_CHECKED oa_status serve_read_id(const oa_value *map, const char *key, const char **out,
                                   oa_error **err);

/* The first of the map's keys that is not one of these, or NULL. */
const char *serve_stray_key(const oa_value *map, const char *const *known, size_t count);
bool serve_is_one_of(const char *text, const char *const *known, size_t count);

/* Fails unless the server has the store that this needs. */
OA_CHECKED oa_status serve_require_store(const serve_server *server, const char *what,
                                         oa_error **err);
/* Checks the id, and makes the run a turn of that session. NULL: it has none. */
OA_CHECKED oa_status serve_set_session(serve_run *run, const char *session_id, oa_error **err);

#endif
