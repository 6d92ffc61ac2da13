/* Decides who makes a request, and which runs exist for that caller. The HTTP layer calls it for
 * every request, before any handler. Without tokens, it assumes that the layer admits only programs
 * on this machine. */
#include "call.h"

#include "failure.h"
#include "repeats/repeats.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void call_free(void *data) {
    serve_call *call = data;
    if (call->is_limited)
        LIST_REMOVE(call, link);
    serve_end_repeatable(call);
    serve_run_leave(&call->listener);
    serve_run_free(call->unstarted);
    if (call->free_data)
        call->free_data(call->data);
    serve_position_clear(&call->position);
    oa_value_free(call->record);
    serve_tokens_free(call->tokens);
    free(call);
}

static const char *bearer_of(const http_request *request) {
    const char *given = http_header(request, "Authorization");
    size_t length = strlen("Bearer ");
    if (!given || strncasecmp(given, "Bearer ", length) != 0)
        return NULL;
    return given + length + strspn(given + length, " ");
}

/* Joined streams, repeats and listings are no runs, yet each holds a connection or a worker. */
static void check_open_requests(serve_call *call) {
    uint64_t count = 0;
    for (serve_call *at = LIST_FIRST(&call->server->limited_calls); at; at = LIST_NEXT(at, link))
        count += !strcmp(at->token->name, call->token->name);
    if (count >= SERVE_SPARE_REQUESTS &&
        (count - SERVE_SPARE_REQUESTS) / 2 >= call->token->max_runs) {
        serve_refuse(call->request, HTTP_TOO_MANY_REQUESTS,
                     "as many requests are open as the token's max_runs allows; try again shortly");
        return;
    }
    call->is_limited = true;
    LIST_INSERT_HEAD(&call->server->limited_calls, call, link);
}

static void check_token(serve_call *call, unsigned needs) {
    http_request *request = call->request;
    call->token = serve_token_by_secret(call->tokens, bearer_of(request));
    if (!call->token) {
        http_set_header(request, "WWW-Authenticate", "Bearer");
        serve_refuse(request, HTTP_UNAUTHORIZED,
                     "send one of the server's tokens in the header Authorization: Bearer TOKEN");
        return;
    }
    if (call->token->name)
        http_note(request, "token", call->token->name);
    unsigned lacking = needs & SERVE_ALL_RIGHTS & ~call->token->rights;
    if (lacking) {
        char message[80];
        (void)snprintf(message, sizeof message, "this token lacks the right \"%s\"",
                       serve_right_name(lacking));
        serve_refuse(request, HTTP_FORBIDDEN, message);
    } else if ((needs & SERVE_ALL_RUNS) && oa_value_count(call->token->texts) > 0) {
        serve_refuse(request, HTTP_FORBIDDEN,
                     "this route covers every tenant, so it needs a token without metadata");
    } else if (call->token->name && call->token->max_runs) {
        check_open_requests(call);
    }
}

void serve_admit(http_request *request) {
    serve_server *server = http_host_data(request);
    serve_call *call = malloc(sizeof *call);
    if (!call) {
        serve_refuse(request, HTTP_UNAVAILABLE, "out of memory");
        return;
    }
    *call = (serve_call){server, request, serve_tokens_ref(server->tokens), .listener.data = call};
    http_set_data(request, call, call_free);
    unsigned needs = http_route_of(request) ? http_route_of(request)->needs : 0;
    if (!(needs & SERVE_NO_TOKEN))
        check_token(call, needs);
}

bool serve_may_see(const serve_call *call, const oa_value *run) {
    if (!call->token || !serve_find_pipeline(call->server, cli_text_at(run, "graph")))
        return false;
    const oa_value *wanted = call->token->texts;
    for (size_t i = 0; i < oa_value_count(wanted); i++) {
        const oa_value *entry =
            oa_value_find(oa_value_get(run, "metadata"), oa_value_key_at(wanted, i));
        OA_AUTO(oa_value) text = entry ? serve_as_text(entry) : NULL;
        if (!text || !oa_value_equal(text, oa_value_at(wanted, i)))
            return false;
    }
    return true;
}

oa_status serve_own_id(const serve_call *call, const char *id, oa_value **out, oa_error **err) {
    const char *scope = call->token->scope;
    const char *tilde = strrchr(id, '~');
    char *own = NULL;
    if (asprintf(&own, "%s%s", id, !*id || (tilde && !strcmp(tilde, scope)) ? "" : scope) < 0)
        return cli_made(NULL, err);
    *out = oa_value_new_string(own);
    free(own);
    return cli_made(*out, err);
}

static oa_status load_if_visible(const serve_call *call, const char *id, oa_value **out,
                                 oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    if (call->server->store && strlen(id) <= OA_STORE_MAX_KEY_BYTES)
        OA_TRY(oa_store_load_run(call->server->store, id, &record, err));
    if (serve_may_see(call, record))
        *out = OA_MOVE(record);
    return OA_OK;
}

oa_status serve_load_run(const serve_call *call, const char *id, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) own = NULL;
    *out = NULL;
    OA_TRY(serve_own_id(call, id, &own, err));
    OA_TRY(load_if_visible(call, oa_value_string(own), out, err));
    if (!*out && strcmp(oa_value_string(own), id) != 0)
        OA_TRY(load_if_visible(call, id, out, err));
    if (*out)
        return OA_OK;
    bool is_signal = http_route_of(call->request)->needs & SERVE_APPROVE;
    return oa_fail_with(
        err, OA_ERR_NOT_FOUND,
        &(oa_error_options){.category = is_signal ? "harness_signal_correlation_failed" : NULL},
        "there is no run \"%.200s\"%s", id,
        call->server->store ? "" : ": this server's store is \"none\"");
}

static oa_status find_subject(serve_call *call, oa_error **err) {
    const serve_server *server = call->server;
    const char *name = http_query(call->request, "pipeline", 0);
    if (http_route_of(call->request)->needs & SERVE_NAMES_RUN) {
        OA_TRY(serve_load_run(call, http_id(call->request), &call->record, err));
        http_note(call->request, "run", cli_text_at(call->record, "run_id"));
        name = cli_text_at(call->record, "graph");
    } else if (!name && server->pipeline_count == 1) {
        name = server->pipelines[0].name;
    }
    call->pipeline = serve_find_pipeline(server, name);
    if (name && !call->pipeline)
        return oa_fail(err, OA_ERR_NOT_FOUND, "this server has no pipeline \"%.200s\"", name);
    return OA_OK;
}

void serve_handle(http_request *request) {
    OA_AUTO(oa_error) error = NULL;
    if (find_subject(serve_call_of(request), &error) ||
        http_route_of(request)->handler(request, &error))
        serve_report_error(request, error);
}
