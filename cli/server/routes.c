/* Matches a request to its route, checks access and load, and starts the handler. libevent calls it
 * for each whole request, on the loop's thread, so it must not block. */
#include "routes.h"

#include "access.h"
#include "chat.h"
#include "connection.h"
#include "failure.h"
#include "runs.h"

#include <event2/keyvalq_struct.h>
#include <fnmatch.h>
#include <string.h>

const char *serve_model_name(const serve_server *server) {
    return cli_text_at(oa_pipeline_describe(server->pipeline), "name");
}

static oa_status report_health(serve_exchange *exchange, oa_error **err) {
    (void)err;
    OA_AUTO(oa_value) health = oa_value_pack("{s:s}", "status", "ok");
    serve_reply(exchange, HTTP_OK, NULL, health);
    return OA_OK;
}

typedef enum route_kind {
    OPEN,    /* needs no token, and is answered by the loop */
    INSTANT, /* is answered by the loop */
    STORED,  /* needs a worker */
    RUN      /* needs a worker, and room for a run */
} route_kind;

typedef struct route {
    const char *path; /* a glob, in which "*" is a run's id */
    const char *allow;
    enum evhttp_cmd_type method;
    route_kind kind;
    serve_handler_fn handler;
} route;

static const route routes[] = {
    {"/runs", "POST", EVHTTP_REQ_POST, RUN, serve_post_run},
    {"/runs/*", "GET, DELETE", EVHTTP_REQ_GET, STORED, serve_get_run},
    {"/runs/*", "GET, DELETE", EVHTTP_REQ_DELETE, STORED, serve_delete_run},
    {"/runs/*/signal", "POST", EVHTTP_REQ_POST, RUN, serve_post_signal},
    {"/v1/chat/completions", "POST", EVHTTP_REQ_POST, RUN, serve_post_chat},
    {"/v1/models", "GET", EVHTTP_REQ_GET, INSTANT, serve_get_models},
    {"/healthz", "GET", EVHTTP_REQ_GET, OPEN, report_health}};

/* The route for the path and the method, or else one for the path, or else NULL. */
static const route *find_route(const char *path, enum evhttp_cmd_type method) {
    const route *found = NULL;
    for (size_t i = 0; i < CLI_COUNT(routes); i++)
        if (fnmatch(routes[i].path, path, FNM_PATHNAME) == 0 &&
            (!found || routes[i].method == method))
            found = &routes[i];
    return found;
}

static oa_status copy(const char *text, char **out, oa_error **err) {
    return text ? cli_made(*out = strdup(text), err) : OA_OK;
}

static oa_status read_run_id(serve_exchange *exchange, const char *path, oa_error **err) {
    const char *start = path + strlen("/runs/");
    char *escaped = strndup(start, strcspn(start, "/"));
    size_t length = 0;
    exchange->run_id = escaped ? evhttp_uridecode(escaped, 0, &length) : NULL;
    free(escaped);
    OA_TRY(cli_made(exchange->run_id, err));
    bool printable = length > 0 && length <= OA_STORE_MAX_KEY_BYTES;
    for (size_t i = 0; i < length; i++)
        printable &= exchange->run_id[i] > ' ' && exchange->run_id[i] <= '~';
    return printable ? OA_OK : oa_fail(err, OA_ERR_NOT_FOUND, "no run can have such an id");
}

static oa_status read_parameters(serve_exchange *exchange, const struct evkeyvalq *parameters,
                                 oa_error **err) {
    const char *wait = evhttp_find_header(parameters, "wait");
    if (wait && strcasecmp(wait, "true") != 0 && strcasecmp(wait, "false") != 0)
        return oa_fail(err, OA_ERR_INVALID, "the parameter wait must be true or false");
    exchange->waits = !wait || !strcasecmp(wait, "true");
    return copy(evhttp_find_header(parameters, "signal_id"), &exchange->signal_id, err);
}

static oa_status read_query(serve_exchange *exchange, const char *query, oa_error **err) {
    struct evkeyvalq parameters;
    if (evhttp_parse_query_str(query ? query : "", &parameters) != 0)
        return oa_fail(err, OA_ERR_INVALID, "the query is not of the form name=value&name=value");
    oa_status status = read_parameters(exchange, &parameters, err);
    evhttp_clear_headers(&parameters);
    return status;
}

static oa_status read_request(serve_exchange *exchange, struct evhttp_request *request,
                              const route *chosen, oa_error **err) {
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    if (strchr(chosen->path, '*'))
        OA_TRY(read_run_id(exchange, evhttp_uri_get_path(uri), err));
    if (chosen->kind != RUN)
        return OA_OK;
    const char *accept = evhttp_find_header(headers, "Accept");
    exchange->accepts_events = accept && strcasestr(accept, "text/event-stream");
    evbuffer_add_buffer(exchange->body, evhttp_request_get_input_buffer(request));
    OA_TRY(copy(evhttp_find_header(headers, "X-Session-Id"), &exchange->session_id, err));
    OA_TRY(copy(evhttp_find_header(headers, "traceparent"), &exchange->traceparent, err));
    OA_TRY(copy(evhttp_find_header(headers, "tracestate"), &exchange->tracestate, err));
    return read_query(exchange, evhttp_uri_get_query(uri), err);
}

/* Why no run may begin now, or NULL. Observers and exporters never hold a run back themselves. */
static const char *overload(serve_server *server) {
    pthread_mutex_lock(&server->mutex);
    bool full = server->runs >= server->settings.max_runs;
    pthread_mutex_unlock(&server->mutex);
    if (full)
        return "as many runs are in flight as --max-runs allows";
    bool behind = oa_telemetry_is_behind(server->telemetry);
    return behind ? "the telemetry of earlier runs has yet to be sent" : NULL;
}

/* If not, the exchange has its refusal. */
static bool admit(serve_exchange *exchange, struct evhttp_request *request, const route *chosen,
                  enum evhttp_cmd_type method) {
    if (!serve_may_ask(exchange, request, chosen && chosen->kind == OPEN))
        return false;
    OA_AUTO(oa_error) error = NULL;
    const char *why = chosen && chosen->kind == RUN ? overload(exchange->server) : NULL;
    if (!chosen) {
        serve_refuse(exchange, HTTP_NOTFOUND,
                     "there is no such route; try /runs, /v1/chat/completions or /healthz");
    } else if (chosen->method != method) {
        serve_set_header(exchange, "Allow", chosen->allow);
        serve_refuse(exchange, HTTP_BADMETHOD, "this route takes %s", chosen->allow);
    } else if (!exchange->server->listener) {
        serve_refuse(exchange, HTTP_SERVUNAVAIL, "the server is stopping");
    } else if (why) {
        serve_refuse(exchange, SERVE_TOO_MANY_REQUESTS, "%s; try again shortly", why);
    } else if (read_request(exchange, request, chosen, &error) != OA_OK) {
        serve_report_error(exchange, error);
    } else {
        return true;
    }
    return false;
}

void serve_route(struct evhttp_request *request, void *server) {
    OA_AUTO(serve_exchange) exchange = serve_exchange_new(server);
    if (!serve_attach(server, request, exchange))
        return;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    if (method == EVHTTP_REQ_HEAD)
        method = EVHTTP_REQ_GET;
    const route *chosen = path ? find_route(path, method) : NULL;
    exchange->from_openai_client = path && !strncmp(path, "/v1/", strlen("/v1/"));
    if (!admit(exchange, request, chosen, method)) {
        serve_flush(exchange);
        return;
    }
    exchange->handler = chosen->handler;
    exchange->is_run = chosen->kind == RUN;
    if (chosen->kind == OPEN || chosen->kind == INSTANT)
        serve_handle_now(exchange);
    else
        serve_handle_later(exchange);
}
