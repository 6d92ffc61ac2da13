#include "failure.h"

#include <stdarg.h>
#include <string.h>

typedef struct status_row {
    int status;
    const char *phrase;
    const char *category;
} status_row;

static const status_row *row_of(int status) {
    static const status_row rows[] = {
        {HTTP_INTERNAL, "Internal Server Error", "internal_error"},
        {HTTP_OK, "OK"},
        {SERVE_ACCEPTED, "Accepted"},
        {HTTP_BADREQUEST, "Bad Request", "invalid_request"},
        {SERVE_UNAUTHORIZED, "Unauthorized", "unauthorized"},
        {SERVE_FORBIDDEN, "Forbidden", "forbidden"},
        {HTTP_NOTFOUND, "Not Found", "not_found"},
        {HTTP_BADMETHOD, "Method Not Allowed", "method_not_allowed"},
        {SERVE_REQUEST_TIMEOUT, "Request Timeout", "request_timeout"},
        {SERVE_CONFLICT, "Conflict", "conflict"},
        {HTTP_ENTITYTOOLARGE, "Content Too Large", "body_too_large"},
        {SERVE_UNSUPPORTED_MEDIA_TYPE, "Unsupported Media Type", "unsupported_media_type"},
        {SERVE_UNPROCESSABLE, "Unprocessable Content", "run_failed"},
        {SERVE_TOO_MANY_REQUESTS, "Too Many Requests", "overloaded"},
        {HTTP_SERVUNAVAIL, "Service Unavailable", "unavailable"}};
    for (size_t i = 0; i < CLI_COUNT(rows); i++)
        if (rows[i].status == status)
            return &rows[i];
    return &rows[0];
}

const char *serve_reason_phrase(int status) {
    return row_of(status)->phrase;
}

const char *serve_default_category(int status) {
    return row_of(status)->category;
}

bool serve_invites_retry(int status) {
    return status == SERVE_TOO_MANY_REQUESTS || status == HTTP_SERVUNAVAIL;
}

static bool has_category(const oa_error *error, const char *category) {
    return oa_error_category(error) && !strcmp(oa_error_category(error), category);
}

static int status_of(const oa_error *error) {
    if (has_category(error, "suspension_record_invalid"))
        return SERVE_CONFLICT;
    if (has_category(error, serve_default_category(HTTP_ENTITYTOOLARGE)))
        return HTTP_ENTITYTOOLARGE;
    switch (oa_error_status(error)) {
    case OA_ERR_NOT_FOUND: return HTTP_NOTFOUND;
    case OA_ERR_CONFLICT: return SERVE_CONFLICT;
    case OA_ERR_INVALID:
    case OA_ERR_LIMIT: return HTTP_BADREQUEST;
    case OA_ERR_FAILED:
    case OA_ERR_UNSUPPORTED: return HTTP_INTERNAL;
    default: return HTTP_SERVUNAVAIL;
    }
}

int serve_failure_status(const serve_exchange *exchange, const oa_turn *turn) {
    if (exchange->abandoned)
        return SERVE_CONFLICT;
    if (oa_turn_bucket(turn) == OA_BUCKET_SESSION_TERMINATING)
        return HTTP_INTERNAL;
    if (oa_turn_bucket(turn) == OA_BUCKET_RETRYABLE_TRANSIENT)
        return HTTP_SERVUNAVAIL;
    return oa_turn_outcome(turn) ? SERVE_UNPROCESSABLE : status_of(oa_turn_error(turn));
}

static void send_error(serve_exchange *exchange, int status, const char *category,
                       const char *message, oa_bucket bucket) {
    const char *type = status < HTTP_INTERNAL ? "invalid_request_error" : "server_error";
    bool openai = exchange->from_openai_client;
    if (!category)
        category = serve_default_category(status);
    /* Without this, OpenAI's clients repeat a 409 or a 500, and with it whatever the run did. */
    if (openai && !serve_invites_retry(status))
        serve_set_header(exchange, "X-Should-Retry", "false");
    OA_AUTO(oa_value) document =
        oa_value_pack("{s:{s:s, s:s, s:s?, s:s?, s:s?}}", "error", "category", category, "message",
                      message, "bucket", oa_bucket_name(bucket), "type", openai ? type : NULL,
                      "code", openai ? category : NULL);
    serve_reply(exchange, status, "error", document);
}

void serve_refuse(serve_exchange *exchange, int status, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    send_error(exchange, status, NULL, message, OA_BUCKET_NONE);
}

void serve_report_error(serve_exchange *exchange, const oa_error *error) {
    send_error(exchange, status_of(error), oa_error_derived_category(error),
               oa_error_summary(error), OA_BUCKET_NONE);
}

void serve_report_turn(serve_exchange *exchange, const oa_turn *turn) {
    const oa_error *error = oa_turn_error(turn);
    send_error(exchange, serve_failure_status(exchange, turn), oa_error_derived_category(error),
               oa_error_summary(error), oa_turn_bucket(turn));
}
