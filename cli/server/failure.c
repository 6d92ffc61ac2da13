/* Chooses the HTTP status and the JSON body for a refusal or a failed run. The handlers and
 * connection.c call it. It assumes that an error's summary is safe to show, and that its message is
 * not. */
#include "failure.h"

#include <fnmatch.h>
#include <stdarg.h>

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

static bool has_category(const oa_error *error, const char *glob) {
    return oa_error_category(error) && fnmatch(glob, oa_error_category(error), 0) == 0;
}

static int status_of(const oa_error *error) {
    /* The request is sound, but not for the run as it is stored. */
    if (has_category(error, "*_record_invalid") || has_category(error, "*_state_migration_*"))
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

oa_value *serve_describe_error(const serve_exchange *exchange, const oa_error *error,
                               oa_bucket bucket) {
    /* The text of a signal that is refused says where its sender went wrong, and nothing else. */
    bool reveals =
        exchange->reveals_error_message || has_category(error, "suspension_resume_payload_invalid");
    return oa_value_pack("{s:s, s:s, s:v?, s:s?}", "category", oa_error_derived_category(error),
                         "message", oa_error_summary(error), "detail",
                         reveals ? oa_error_message(error) : NULL, "bucket",
                         oa_bucket_name(bucket));
}

/* `told` is taken. Without a category, it gets that of the status. */
static void send_error(serve_exchange *exchange, int status, oa_value *told) {
    OA_AUTO(oa_value) error = told;
    const char *type = status < HTTP_INTERNAL ? "invalid_request_error" : "server_error";
    const char *category = cli_text_at(error, "category");
    bool openai = exchange->from_openai_client;
    if (!category)
        category = serve_default_category(status);
    /* Without this, OpenAI's clients repeat a 409 or a 500, and with it whatever the run did. */
    if (openai && !serve_invites_retry(status))
        serve_set_header(exchange, "X-Should-Retry", "false");
    OA_AUTO(oa_value) more = oa_value_pack("{s:s, s:s?, s:s?}", "category", category, "type",
                                           openai ? type : NULL, "code", openai ? category : NULL);
    bool made = error && more && oa_value_extend(&error, more, NULL) == OA_OK;
    OA_AUTO(oa_value) document = made ? oa_value_pack("{s:v}", "error", error) : NULL;
    serve_reply(exchange, status, "error", document);
}

void serve_refuse(serve_exchange *exchange, int status, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    send_error(exchange, status, oa_value_pack("{s:n, s:s}", "category", "message", message));
}

void serve_report_error(serve_exchange *exchange, const oa_error *error) {
    send_error(exchange, status_of(error), serve_describe_error(exchange, error, OA_BUCKET_NONE));
}

void serve_report_turn(serve_exchange *exchange, const oa_turn *turn) {
    send_error(exchange, serve_failure_status(exchange, turn),
               serve_describe_error(exchange, oa_turn_error(turn), oa_turn_bucket(turn)));
}
