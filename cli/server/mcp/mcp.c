/* Carries MCP's messages over HTTP, and starts a served run for each call of the tool, as the
 * request's token. mcp_server.h has the protocol. The handler runs on a worker, and the listener on
 * the loop. No session is kept: its id only tells older clients' calls apart, for cancelling. */
#include "mcp.h"

#include "server/body.h"
#include "server/failure.h"
#include "server/repeats/repeats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define SESSION_HEADER "Mcp-Session-Id"

typedef struct mcp_exchange {
    oa_value *asked; /* from oa_mcp_server_receive() */
    oa_value *key;   /* of the call that it makes or cancels, or NULL without a session */
    int64_t progress;
} mcp_exchange;

static void exchange_free(void *data) {
    mcp_exchange *self = data;
    oa_value_free(self->asked);
    oa_value_free(self->key);
    free(self);
}

static const oa_value *call_of(const serve_call *call) {
    return oa_value_get(((const mcp_exchange *)call->data)->asked, "call");
}

/* Listening to the run. */

static void on_event(void *data, const serve_run *run, const oa_event *event) {
    const serve_call *call = data;
    mcp_exchange *self = call->data;
    if (oa_event_get_kind(event) == OA_EVENT_RUN_ACCEPTED) {
        serve_name_run(call, run);
    } else if (oa_value_get(call_of(call), "progress_token")) {
        OA_AUTO(oa_value) notice = NULL;
        if (oa_mcp_server_progress(call_of(call), ++self->progress, oa_event_node_name(event),
                                   &notice, NULL) == OA_OK)
            http_send_event(call->request, "message", notice);
    }
}

static oa_status result_of(const serve_run *run, oa_value **out, oa_error **err) {
    const oa_outcome *outcome = run->error ? NULL : oa_turn_outcome(run->turn);
    if (run->stored) {
        *out = oa_value_ref(run->stored);
        return OA_OK;
    }
    if (outcome)
        OA_TRY(oa_pipeline_result(run->pipeline->pipeline, outcome, out, err));
    if (outcome && oa_outcome_ending(outcome) != OA_FAILED)
        return OA_OK;
    OA_AUTO(oa_value) error = serve_describe_error(
        run->server, run->error ? run->error : oa_turn_error(run->turn), OA_BUCKET_NONE);
    OA_TRY(cli_made(error, err));
    if (outcome)
        OA_TRY(oa_value_extend(&error, oa_value_get(*out, "error"), err));
    return oa_value_set(out, "error", error, err);
}

/* A NULL result means that memory ran out. */
static void send_result(const serve_call *call, const char *run_id, const oa_value *result) {
    char advice[OA_STORE_MAX_KEY_BYTES + 128];
    (void)snprintf(
        advice, sizeof advice,
        "Tell the user that someone who may approve answers it with POST /runs/%s/signal.",
        run_id ? run_id : "ID");
    OA_AUTO(oa_value) reply = NULL;
    bool made = result && oa_mcp_server_reply(call_of(call), result, advice, &reply, NULL) == OA_OK;
    http_reply(call->request, HTTP_OK, "message", made ? reply : NULL);
}

static void on_end(void *data, const serve_run *run) {
    serve_call *call = data;
    if (serve_follow_twin(call, run))
        return;
    OA_AUTO(oa_value) result = NULL;
    bool made = result_of(run, &result, NULL) == OA_OK;
    send_result(call, serve_run_id(run), made ? result : NULL);
    http_end(call->request);
}

static oa_status answer_repeat(const serve_call *call, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_stored_result(call->pipeline->pipeline, record, &result, err));
    send_result(call, cli_text_at(record, "run_id"), result);
    return OA_OK;
}

static oa_status start_call(serve_call *call, oa_error **err) {
    const oa_value *asked = call_of(call);
    const char *accept = http_header(call->request, "Accept");
    bool streams = accept && strcasestr(accept, "text/event-stream");
    bool is_repeat = false;
    /* A repeat has a message id of its own, so it is known by its arguments. */
    OA_TRY(serve_check_repeat(call, oa_value_get(asked, "input"),
                              (serve_replay){answer_repeat, .waits = true, .streams = streams},
                              &is_repeat, err));
    if (is_repeat)
        return OA_OK;
    OA_TRY(serve_prepare(call, NULL, err));
    serve_run *run = call->unstarted;
    OA_TRY(serve_run_keep(run, asked, err));
    run->input = oa_value_get(asked, "input");
    if (cli_text_at(asked, "traceparent")) {
        run->options.traceparent = cli_text_at(asked, "traceparent");
        run->options.tracestate = cli_text_at(asked, "tracestate");
    }
    call->listener.on_event = on_event;
    call->listener.on_end = on_end;
    serve_start(call, streams ? OA_EVENT_BIT(OA_EVENT_NODE_STARTED) : 0);
    /* In the older revisions, a connection that breaks cancels nothing. */
    call->listener.owns_run &= oa_value_bool(oa_value_get(asked, "stateless"));
    return OA_OK;
}

/* Cancelling, in the older revisions. */

static serve_call *find_call(const serve_server *server, const oa_value *key) {
    for (serve_run *run = TAILQ_FIRST(&server->runs); run; run = TAILQ_NEXT(run, link))
        for (serve_listener *at = LIST_FIRST(&run->listeners); at; at = LIST_NEXT(at, link)) {
            serve_call *call = at->data;
            if (at->on_end == on_end && oa_value_equal(((mcp_exchange *)call->data)->key, key))
                return call;
        }
    return NULL;
}

static void cancel_call(http_request *request) {
    const serve_call *call = serve_call_of(request);
    serve_call *cancelled = find_call(call->server, ((mcp_exchange *)call->data)->key);
    if (cancelled) {
        cancelled->listener.owns_run = true;
        serve_run_leave(&cancelled->listener);
        http_send_text(cancelled->request, ": cancelled\n\n");
        http_end(cancelled->request);
    }
    http_end(request);
}

static oa_status open_session(http_request *request, oa_error **err) {
    uint64_t bits[2];
    char id[2 * sizeof bits + 1];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return oa_fail(err, OA_ERR_IO, "the system gave no random bytes");
    (void)snprintf(id, sizeof id, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    http_set_header(request, SESSION_HEADER, id);
    return OA_OK;
}

/* Receiving. */

static const char *header_of(const char *name, void *request) {
    return http_header(request, name);
}

static oa_status receive(serve_call *call, mcp_exchange *self, oa_error **err) {
    OA_AUTO(oa_value) message = NULL;
    oa_status status = serve_read_body(call->request, &message, err);
    if (status != OA_OK && status != OA_ERR_INVALID)
        return status;
    OA_TRY(oa_mcp_server_receive(call->pipeline->pipeline, message, header_of, call->request,
                                 &self->asked, err));
    const char *session = http_header(call->request, SESSION_HEADER);
    const oa_value *id =
        call_of(call) ? oa_value_get(call_of(call), "id") : oa_value_get(self->asked, "cancel");
    if (!session || !id)
        return OA_OK;
    return cli_made(self->key = oa_value_pack("[s, s, v]", call->token->name, session, id), err);
}

oa_status serve_post_mcp(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    if (http_header(request, "Origin") && !http_is_from_listed_origin(request)) {
        serve_refuse(request, HTTP_FORBIDDEN, "a web page may call this only if --cors lists it");
        return OA_OK;
    }
    if (!call->pipeline)
        return oa_fail(err, OA_ERR_INVALID, "name the pipeline to offer, as ?pipeline=NAME");
    mcp_exchange *self = calloc(1, sizeof *self);
    OA_TRY(cli_made(self, err));
    call->data = self;
    call->free_data = exchange_free;
    OA_TRY(receive(call, self, err));
    if (call_of(call))
        return start_call(call, err);
    if (oa_value_get(self->asked, "opens"))
        OA_TRY(open_session(request, err));
    const oa_value *reply = oa_value_get(self->asked, "reply");
    if (reply)
        http_reply(request, (int)cli_int_at(self->asked, "http_status"), NULL, reply);
    else
        http_reply_bytes(request, HTTP_ACCEPTED, NULL, "", 0);
    if (self->key)
        http_defer(request, cancel_call);
    return OA_OK;
}
