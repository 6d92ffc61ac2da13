/* Reading a request's JSON. */
#ifndef CLI_SERVE_BODY_H
#define CLI_SERVE_BODY_H

#include "exchange.h"

/* Lower than a value's own limit, so that a body still fits inside a record or an event. */
#define SERVE_MAX_JSON_DEPTH 200
/* While it is parsed, `{}` takes hundreds of times its size. So a body may hold one value for each
 * this many bytes of `max_body_bytes`, or SERVE_FEW_VALUES if that is more. */
#define SERVE_BYTES_PER_VALUE 32
/* Bodies with more values than this are parsed one at a time. */
#define SERVE_FEW_VALUES 4096

/* The body, which must be a JSON object. */
OA_CHECKED oa_status serve_read_body(serve_exchange *exchange, oa_value **out, oa_error **err);
/* The map's entry, or NULL if it is absent or null. It fails if it is of another kind. */
OA_CHECKED oa_status serve_read_entry(const oa_value *map, const char *key, oa_kind kind,
                                      const oa_value **out, oa_error **err);
/* The same for an id. If there is none, `*out` stays as it was. */
OA_CHECKED oa_status serve_read_id(const oa_value *map, const char *key, const char **out,
                                   oa_error **err);

#endif
