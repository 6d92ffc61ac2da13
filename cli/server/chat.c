/* Handles /v1/models and /v1/chat/completions, in which a completion is one turn of the pipeline.
 * routes.c lists it. A pipeline can chat only if it has the field `messages`. */
#include "chat.h"

#include "body.h"
#include "failure.h"
#include "repeats/repeats.h"

#include <string.h>
#include <time.h>

static bool can_chat(const serve_pipeline *served) {
    return served &&
           oa_value_get(oa_value_get(oa_graph_describe(served->graph), "fields"), "messages");
}

oa_status serve_get_models(http_request *request, oa_error **err) {
    const serve_call *call = serve_call_of(request);
    OA_AUTO(oa_value) models = oa_value_new_list();
    if (can_chat(call->pipeline))
        OA_TRY(oa_value_append_take(
            &models,
            OA_TEMP(oa_value_pack("{s:s, s:s, s:I, s:s}", "id", call->pipeline->name, "object",
                                  "model", "created", call->server->started_at, "owned_by",
                                  "openarmature")),
            err));
    OA_AUTO(oa_value) list = oa_value_pack("{s:s, s:t}", "object", "list", "data", OA_MOVE(models));
    http_reply(request, HTTP_OK, NULL, list);
    return OA_OK;
}

/* The reply. */

oa_value *serve_completion_head(const serve_pipeline *served, const char *run_id,
                                const char *object) {
    char id[sizeof "chatcmpl-" + OA_STORE_MAX_KEY_BYTES];
    if (!run_id)
        return NULL;
    (void)snprintf(id, sizeof id, "chatcmpl-%s", run_id);
    return oa_value_pack("{s:s, s:s, s:I, s:s}", "id", id, "object", object, "created",
                         (int64_t)time(NULL), "model", served->name);
}

/* How a turn ended, whether just now or as the store has it. */
typedef struct ending {
    const char *run_id;
    const oa_value *message; /* the last new one of the assistant's, or NULL */
    const oa_value *usage;
    const oa_value *signals;
} ending;

typedef struct completion {
    oa_value *text; /* of the last new assistant message */
    const char *finish_reason;
    oa_value *notice; /* that the run has paused, or empty */
    oa_value *extra;
    oa_value *usage;
} completion;

static void completion_clear(completion *reply) {
    oa_value_free(reply->text);
    oa_value_free(reply->notice);
    oa_value_free(reply->extra);
    oa_value_free(reply->usage);
}

/* It looks back as far as a message of the role `bound`, or to the start if that is "". */
static const oa_value *last_assistant_message(const oa_value *messages, const char *bound) {
    for (size_t i = oa_value_count(messages); i-- > 0;) {
        const char *role = cli_text_at(oa_value_at(messages, i), "role");
        if (role && !strcmp(role, "assistant"))
            return oa_value_at(messages, i);
        if (role && !strcmp(role, bound))
            break;
    }
    return NULL;
}

/* A message has one only if a node accepted its text as incomplete. */
static const char *finish_reason_of(const oa_value *message) {
    const char *reason = cli_text_at(message, "finish_reason");
    if (!reason || !strcmp(reason, "stop"))
        return "stop";
    return strcmp(reason, "content_filter") ? "length" : "content_filter";
}

static oa_status describe_pause(const ending *turn, completion *reply, oa_error **err) {
    const oa_value *signals = turn->signals;
    const oa_value *suspension = oa_value_at(signals, 0);
    char notice[512] = "";
    if (suspension)
        (void)snprintf(notice, sizeof notice,
                       "This conversation is paused until the signal \"%.200s\" arrives.",
                       cli_text_at(suspension, "signal_id"));
    OA_TRY(cli_made(reply->notice = oa_value_new_string(notice), err));
    if (!suspension)
        return OA_OK;
    reply->extra = oa_value_pack("{s:{s:s, s:s, s:v, s:v}}", "oa", "status", "suspended", "run_id",
                                 turn->run_id, "signal", suspension, "signals", signals);
    return cli_made(reply->extra, err);
}

static oa_status add_detail(oa_value **usage, const char *group, const char *name,
                            const oa_value *count, oa_error **err) {
    if (!count)
        return OA_OK;
    return oa_value_set_take(usage, group, OA_TEMP(oa_value_pack("{s:v}", name, count)), err);
}

static oa_status compose(const ending *turn, completion *reply, oa_error **err) {
    const oa_value *usage = turn->usage;
    int64_t in = oa_value_int(oa_value_get(usage, "input_tokens"));
    int64_t out = oa_value_int(oa_value_get(usage, "output_tokens"));
    reply->usage = oa_value_pack("{s:I, s:I, s:I}", "prompt_tokens", in, "completion_tokens", out,
                                 "total_tokens", (int64_t)((uint64_t)in + (uint64_t)out));
    OA_TRY(cli_made(reply->usage, err));
    OA_TRY(add_detail(&reply->usage, "prompt_tokens_details", "cached_tokens",
                      oa_value_get(usage, "cached_input_tokens"), err));
    OA_TRY(add_detail(&reply->usage, "completion_tokens_details", "reasoning_tokens",
                      oa_value_get(usage, "reasoning_tokens"), err));
    const oa_value *message = turn->message;
    reply->finish_reason = finish_reason_of(message);
    OA_TRY(cli_made(reply->text = serve_text_of(oa_value_get(message, "content")), err));
    OA_TRY(describe_pause(turn, reply, err));
    const oa_value *scripted = oa_value_get(usage, "scripted");
    return scripted ? oa_value_set(&reply->extra, "scripted", scripted, err) : OA_OK;
}

static oa_value *whole_text(const completion *reply) {
    OA_AUTO(oa_value) texts = oa_value_pack("[v, v]", reply->text, reply->notice);
    return serve_join_paragraphs(texts);
}

static oa_status send_whole(const serve_call *call, const char *run_id, const completion *reply,
                            oa_error **err) {
    OA_AUTO(oa_value) document = serve_completion_head(call->pipeline, run_id, "chat.completion");
    OA_AUTO(oa_value) rest =
        oa_value_pack("{s:[{s:i, s:{s:s, s:t}, s:s}], s:v}", "choices", "index", 0, "message",
                      "role", "assistant", "content", whole_text(reply), "finish_reason",
                      reply->finish_reason, "usage", reply->usage);
    OA_TRY(cli_made(document, err));
    OA_TRY(cli_made(rest, err));
    OA_TRY(oa_value_extend(&document, rest, err));
    OA_TRY(oa_value_extend(&document, reply->extra, err));
    http_reply(call->request, HTTP_OK, NULL, document);
    return OA_OK;
}

static oa_status send_reply(const serve_call *call, const ending *turn, oa_error **err) {
    serve_chat_stream *stream = call->data;
    __attribute__((cleanup(completion_clear))) completion reply = {0};
    OA_TRY(compose(turn, &reply, err));
    if (!stream)
        return send_whole(call, turn->run_id, &reply, err);
    serve_chat_stream_say(stream, reply.text);
    serve_chat_stream_say(stream, reply.notice);
    serve_chat_stream_end(stream, reply.finish_reason, reply.extra, reply.usage);
    return OA_OK;
}

static oa_status answer(const serve_call *call, const serve_run *run, oa_error **err) {
    if (run->superseded)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "the run was taken over or cancelled by another process");
    if (run->error || oa_turn_ending(run->turn) == OA_FAILED) {
        serve_report_run(call->request, run);
        return OA_OK;
    }
    const oa_outcome *outcome = oa_turn_outcome(run->turn);
    ending turn = {serve_run_id(run), last_assistant_message(oa_turn_replies(run->turn), ""),
                   oa_outcome_usage(outcome), oa_outcome_signals(outcome)};
    return send_reply(call, &turn, err);
}

/* A record does not mark what its turn added, so the reply is what follows the user's last word. */
static oa_status answer_repeat(const serve_call *call, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_stored_result(call->pipeline->pipeline, record, &result, err));
    if (oa_value_get(result, "error")) {
        serve_report_stored(call->request, result);
        return OA_OK;
    }
    if (!strcmp(cli_text_at(result, "status"), "running")) {
        serve_refuse(call->request, HTTP_UNAVAILABLE, "the run of this request has yet to end");
        return OA_OK;
    }
    const oa_value *outermost = oa_value_at(oa_value_get(record, "parent_states"), 0);
    const oa_value *state = outermost ? outermost : oa_value_get(record, "state");
    ending turn = {cli_text_at(record, "run_id"),
                   last_assistant_message(oa_value_get(state, "messages"), "user"),
                   oa_value_get(record, "usage"), oa_value_get(result, "signals")};
    if (call->data)
        serve_chat_stream_name(call->data, call->pipeline, turn.run_id);
    return send_reply(call, &turn, err);
}

static void on_event(void *data, const serve_run *run, const oa_event *event) {
    const serve_call *call = data;
    if (oa_event_get_kind(event) == OA_EVENT_RUN_ACCEPTED)
        serve_name_run(call, run);
    if (call->data)
        serve_chat_stream_hear(call->data, run, event);
}

static void on_end(void *data, const serve_run *run) {
    serve_call *call = data;
    OA_AUTO(oa_error) error = NULL;
    if (serve_follow_twin(call, run))
        return;
    if (answer(call, run, &error) != OA_OK)
        serve_report_error(call->request, error);
    http_end(call->request);
}

/* The request. */

static oa_status read_history(const oa_value *body, bool in_session, oa_value **out,
                              oa_error **err) {
    const oa_value *given = NULL;
    const oa_value *choices = NULL;
    OA_TRY(serve_read_entry(body, "messages", OA_KIND_LIST, &given, err));
    OA_TRY(serve_read_entry(body, "n", OA_KIND_INT, &choices, err));
    if (oa_value_count(given) == 0)
        return oa_fail(err, OA_ERR_INVALID, "\"messages\" must have at least one message");
    if (choices && oa_value_int(choices) != 1)
        return oa_fail(err, OA_ERR_INVALID, "\"n\" must be 1, since a run gives one reply");
    return serve_read_messages(given, in_session ? oa_value_count(given) - 1 : 0, out, err);
}

static oa_status read_input(const serve_call *call, const oa_value *body, oa_error **err) {
    serve_run *run = call->unstarted;
    OA_AUTO(oa_value) messages = NULL;
    OA_TRY(serve_set_session(run, http_header(call->request, "X-Session-Id"), err));
    OA_TRY(read_history(body, run->options.session_id != NULL, &messages, err));
    OA_AUTO(oa_value) input = oa_value_pack("{s:v}", "messages", messages);
    OA_TRY(cli_made(input, err));
    run->input = input;
    OA_TRY(serve_run_keep(run, input, err));
    return oa_pipeline_check_input(call->pipeline->pipeline, input, err);
}

static oa_status open_stream(serve_call *call, const oa_value *body, oa_error **err) {
    const oa_value *usage = oa_value_get(oa_value_get(body, "stream_options"), "include_usage");
    OA_TRY(cli_made(call->data = serve_chat_stream_new(call->request, oa_value_bool(usage)), err));
    call->free_data = serve_chat_stream_free;
    return OA_OK;
}

oa_status serve_post_chat(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    if (!can_chat(call->pipeline))
        return oa_fail(
            err, OA_ERR_NOT_FOUND,
            "this pipeline has no field \"messages\", so it cannot chat; use POST /runs");
    OA_AUTO(oa_value) body = NULL;
    const oa_value *metadata = NULL;
    const oa_value *streams = NULL;
    OA_TRY(serve_read_body(request, &body, err));
    OA_TRY(serve_read_entry(body, "metadata", OA_KIND_MAP, &metadata, err));
    OA_TRY(serve_read_entry(body, "stream", OA_KIND_BOOL, &streams, err));
    if (oa_value_bool(streams))
        OA_TRY(open_stream(call, body, err));
    bool is_repeat = false;
    serve_replay replay = {answer_repeat, .waits = true, .streams = oa_value_bool(streams)};
    OA_TRY(serve_check_repeat(call, body, replay, &is_repeat, err));
    if (is_repeat)
        return OA_OK;
    OA_TRY(serve_prepare(call, metadata, err));
    OA_TRY(read_input(call, body, err));
    call->unstarted->is_chat = true;
    call->listener.on_event = on_event;
    call->listener.on_end = on_end;
    serve_start(call, oa_value_bool(streams) ? SERVE_CHAT_EVENTS : 0);
    return OA_OK;
}
