/* Chooses the HTTP status and the JSON body for a refusal or a failed run. The handlers and the
 * HTTP layer call it. It assumes that an error's summary is safe to show, and that its message is
 * not. */
#include "failure.h"

#include "repeats/repeats.h"
#include "spend.h"

#include <fnmatch.h>
#include <string.h>

static bool has_category(const oa_error *error, const char *glob) {
    return oa_error_category(error) && fnmatch(glob, oa_error_category(error), 0) == 0;
}

static bool is_over_budget(const oa_error *error) {
    const char *category = oa_error_derived_category(error);
    return category && !strcmp(category, SERVE_BUDGET_CATEGORY);
}

static int wait_for_tomorrow(http_request *request) {
    char seconds[sizeof "-2147483648"];
    (void)snprintf(seconds, sizeof seconds, "%d", serve_seconds_left_today());
    http_set_header(request, "Retry-After", seconds);
    http_set_header(request, "X-Should-Retry", "false");
    return HTTP_TOO_MANY_REQUESTS;
}

static int status_of(http_request *request, const oa_error *error) {
    /* The request is sound, but not for the run as it is stored. */
    if (has_category(error, "*_record_invalid") || has_category(error, "*_state_migration_*"))
        return HTTP_CONFLICT;
    if (has_category(error, http_category(HTTP_TOO_LARGE)))
        return HTTP_TOO_LARGE;
    if (has_category(error, http_category(HTTP_FORBIDDEN)))
        return HTTP_FORBIDDEN;
    if (has_category(error, SERVE_KEY_REUSED_CATEGORY))
        return HTTP_UNPROCESSABLE;
    if (is_over_budget(error))
        return wait_for_tomorrow(request);
    switch (oa_error_status(error)) {
    case OA_ERR_NOT_FOUND: return HTTP_NOT_FOUND;
    case OA_ERR_CONFLICT: return HTTP_CONFLICT;
    case OA_ERR_INVALID:
    case OA_ERR_LIMIT: return HTTP_BAD_REQUEST;
    case OA_ERR_FAILED:
    case OA_ERR_UNSUPPORTED: return HTTP_INTERNAL;
    default: return HTTP_UNAVAILABLE;
    }
}

int serve_failure_status(http_request *request, const serve_run *run) {
    const oa_turn *turn = run->turn;
    if (run->forbids_retry)
        http_set_header(request, "X-Should-Retry", "false");
    if (run->abandoned)
        return HTTP_CONFLICT;
    if (is_over_budget(oa_turn_error(turn)))
        return wait_for_tomorrow(request);
    if (oa_turn_bucket(turn) == OA_BUCKET_SESSION_TERMINATING)
        return HTTP_INTERNAL;
    if (oa_turn_bucket(turn) == OA_BUCKET_RETRYABLE_TRANSIENT)
        return HTTP_UNAVAILABLE;
    return oa_turn_outcome(turn) ? HTTP_UNPROCESSABLE : status_of(request, oa_turn_error(turn));
}

oa_value *serve_describe_error(const serve_server *server, const oa_error *error,
                               oa_bucket bucket) {
    /* The text of a signal that is refused says where its sender went wrong, and nothing else. */
    bool reveals = server->settings.reveal_error_message ||
                   has_category(error, "suspension_resume_payload_invalid");
    return oa_value_pack("{s:s, s:s, s:v?, s:s?}", "category", oa_error_derived_category(error),
                         "message", oa_error_summary(error), "detail",
                         reveals ? oa_error_message(error) : NULL, "bucket",
                         oa_bucket_name(bucket));
}

/* `told` is taken. Without a category, it gets that of the status. */
static void send_error(http_request *request, int status, oa_value *told) {
    OA_AUTO(oa_value) error = told;
    const char *type = status < HTTP_INTERNAL ? "invalid_request_error" : "server_error";
    const char *category = cli_text_at(error, "category");
    bool openai = !strncmp(http_path(request), "/v1/", strlen("/v1/"));
    if (!category)
        category = http_category(status);
    OA_AUTO(oa_value) more = oa_value_pack("{s:s, s:s?, s:s?}", "category", category, "type",
                                           openai ? type : NULL, "code", openai ? category : NULL);
    bool made = error && more && oa_value_extend(&error, more, NULL) == OA_OK;
    OA_AUTO(oa_value) document = made ? oa_value_pack("{s:v}", "error", error) : NULL;
    http_reply(request, status, "error", document);
}

void serve_refuse(http_request *request, int status, const char *message) {
    send_error(request, status, oa_value_pack("{s:n, s:s}", "category", "message", message));
}

void serve_report_error(http_request *request, const oa_error *error) {
    send_error(request, status_of(request, error),
               serve_describe_error(http_host_data(request), error, OA_BUCKET_NONE));
}

/* Whatever it failed of, the same request would only find it again. */
int serve_stored_failure_status(const oa_value *run) {
    const char *category = cli_text_at(oa_value_get(run, "error"), "category");
    return category && !strcmp(category, "cancelled") ? HTTP_CONFLICT : HTTP_UNPROCESSABLE;
}

void serve_report_stored(http_request *request, const oa_value *run) {
    const oa_value *error = oa_value_get(run, "error");
    send_error(request, serve_stored_failure_status(run),
               oa_value_pack("{s:v, s:v}", "category", oa_value_get(error, "category"), "message",
                             oa_value_get(error, "message")));
}

void serve_report_run(http_request *request, const serve_run *run) {
    if (run->error)
        serve_report_error(request, run->error);
    else
        send_error(
            request, serve_failure_status(request, run),
            serve_describe_error(run->server, oa_turn_error(run->turn), oa_turn_bucket(run->turn)));
}
