/* Error replies. They carry a category and a safe summary, and by default no provider's text. */
#ifndef CLI_SERVE_FAILURE_H
#define CLI_SERVE_FAILURE_H

#include "exchange.h"

/* Those that libevent does not name. */
enum {
    SERVE_ACCEPTED = 202,
    SERVE_UNAUTHORIZED = 401,
    SERVE_FORBIDDEN = 403,
    SERVE_REQUEST_TIMEOUT = 408,
    SERVE_CONFLICT = 409,
    SERVE_UNSUPPORTED_MEDIA_TYPE = 415,
    SERVE_UNPROCESSABLE = 422,
    SERVE_TOO_MANY_REQUESTS = 429
};

#define SERVE_OUT_OF_MEMORY \
    "{\"error\":{\"category\":\"unavailable\",\"message\":\"out of memory\"}}"

const char *serve_reason_phrase(int status);
/* The category of an error with this status that has none of its own. */
const char *serve_default_category(int status);
bool serve_invites_retry(int status);

/* The status for a turn that failed, by its bucket if its run had begun. */
int serve_failure_status(const serve_exchange *exchange, const oa_turn *turn);

/* All that a client may learn of an error. NULL if memory ran out. */
oa_value *serve_describe_error(const serve_exchange *exchange, const oa_error *error,
                               oa_bucket bucket);

void serve_refuse(serve_exchange *exchange, int status, const char *format, ...) OA_PRINTF(3, 4);
void serve_report_error(serve_exchange *exchange, const oa_error *error);
void serve_report_turn(serve_exchange *exchange, const oa_turn *turn);

#endif
