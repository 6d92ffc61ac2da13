/* What a chat provider can do with its attempt (sys/llm_provider.h): read the request, pass on
 * streamed text, and hand the request to another model. The wires and users' providers call it,
 * one thread at a time, and only until their `complete` returns. */
#include "llm/attempt.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/value/builders.h"
#include "llm/redact.h"

static bool wants_stream(const oa_value *request) {
    return oa_value_bool(oa_value_get(request, "stream"));
}

oa_status oa__llm_check_streaming(const oa__model_layer *model, const oa_value *request,
                                  oa_error **err) {
    if (!wants_stream(request) || oa__model_layer_provider(model)->streams)
        return OA_OK;
    return oa__fail_as(err, "provider_invalid_request", NULL,
                       "this provider does not support streaming");
}

oa_llm_attempt *oa__llm_outermost(oa_llm_attempt *attempt) {
    while (attempt->call.outer)
        attempt = (oa_llm_attempt *)attempt->call.outer;
    return attempt;
}

static void emit(oa_llm_attempt *attempt, oa_delta_kind kind, const oa_value *delta) {
    if (oa_value_count(delta) == 0)
        return;
    oa_llm_attempt *shown = oa__llm_outermost(attempt);
    attempt->streamed_tokens += oa__estimate_tokens(delta);
    shown->streamed_tokens = attempt->streamed_tokens;
    if (!shown->first_token_time_ns)
        shown->first_token_time_ns = oa__wall_clock_ns();
    const oa__model_call *call = &shown->call;
    if (call->scope)
        oa__buffer_append(&shown->streamed, oa_value_string(delta), oa_value_count(delta));
    if (!oa__call_wants(call->scope, OA_EVENT_LLM_TOKEN))
        return;
    OA_AUTO(oa_value) fields = oa_value_pack(
        "{s:I, s:s, s:v, s:I, s:s}", "chunk_index", shown->chunk_count++, "delta_kind",
        kind == OA_DELTA_REASONING ? "reasoning" : "content", "delta", delta, "llm_attempt_index",
        (int64_t)call->attempt_index + shown->restarts, "call_id", call->id);
    if (fields && oa_value_extend(&fields, call->answered_by, NULL) == OA_OK)
        oa__call_emit(call->scope, OA_EVENT_LLM_TOKEN, fields, NULL);
}

/* A token that memory does not allow is lost, as any event would be. The reply stays whole. */
static void emit_split(oa_llm_attempt *attempt, const oa_value *delta, bool last) {
    OA__BUFFER(reasoning);
    OA__BUFFER(answer);
    oa__think_split(&attempt->splitter, delta, last, &reasoning, &answer);
    OA_AUTO(oa_value) thought = oa__buffer_value(&reasoning);
    OA_AUTO(oa_value) said = oa__buffer_value(&answer);
    emit(attempt, OA_DELTA_REASONING, thought);
    emit(attempt, OA_DELTA_CONTENT, said);
}

void oa__llm_note_sent(oa_llm_attempt *attempt, const oa_value *request, oa__output_path path) {
    oa__value_assign(&attempt->sent, request);
    attempt->output_path = oa__llm_outermost(attempt)->output_path = path;
}

oa_status oa__llm_ask(const oa__model_layer *provider, oa__model_call *call, oa_value **out,
                      oa_error **err) {
    oa_llm_attempt *attempt = (oa_llm_attempt *)call;
    oa_llm_attempt *shown = oa__llm_outermost(attempt);
    shown->restarts += shown->streamed_tokens > 0;
    shown->streamed_tokens = attempt->streamed_tokens = 0;
    oa__buffer_free(&shown->streamed);
    oa_value_free(OA_MOVE(attempt->reported));
    /* A provider that forwards may still hold the headers, which last as long as the scope. */
    if (!attempt->headers)
        attempt->headers = oa__model_call_headers(call);
    OA_TRY(oa__made(attempt->headers, err));
    oa__llm_note_sent(attempt, call->request, OA__PATH_NONE);
    attempt->splitter = (oa__think_splitter){0};
    oa_status status = provider->chat(attempt, provider->data, out, err);
    OA_TRY(oa__error_redact(oa_value_get(call->request, "messages"), status, err));
    if (attempt->splitter.held_length > 0)
        emit_split(attempt, NULL, true);
    return OA_OK;
}

/* No model was waited for, so there is no time to a first token. */
void oa__llm_stream_reply(oa__model_call *call) {
    oa_llm_attempt *attempt = (oa_llm_attempt *)call;
    if (!wants_stream(call->request))
        return;
    const oa_value *blocks = oa_value_get(oa_value_get(call->reply, "message"), "content");
    for (size_t i = 0; oa_value_at(blocks, i); i++)
        if (oa__field_is(oa_value_at(blocks, i), "type", "thinking"))
            emit(attempt, OA_DELTA_REASONING, oa_value_get(oa_value_at(blocks, i), "text"));
    emit(attempt, OA_DELTA_CONTENT, oa_value_get(call->reply, "text"));
    attempt->first_token_time_ns = 0;
}

const oa_value *oa_llm_attempt_request(const oa_llm_attempt *attempt) {
    return attempt->call.request;
}

const oa_cancel *oa_llm_attempt_cancel(const oa_llm_attempt *attempt) {
    return attempt->call.cancel;
}

const oa_value *oa_llm_attempt_headers(const oa_llm_attempt *attempt) {
    return attempt->headers;
}

void oa_llm_attempt_emit(oa_llm_attempt *attempt, oa_delta_kind kind, const oa_value *delta) {
    if (!oa_value_string(delta) || !wants_stream(attempt->call.request))
        return;
    if (kind == OA_DELTA_CONTENT && attempt->call.lenient &&
        attempt->splitter.phase != OA__THINK_ANSWERING)
        emit_split(attempt, delta, false);
    else
        emit(attempt, kind, delta);
}

oa_status oa_llm_attempt_forward(oa_llm_attempt *attempt, oa_llm *next, const oa_value *request,
                                 oa_value **out, oa_error **err) {
    *out = NULL;
    oa__model_call *call = &attempt->call;
    const oa_value *own = call->request;
    OA_TRY(oa__llm_check_streaming(OA__LAYER(next), request ? request : own, err));
    OA_AUTO(oa_error) failure = NULL;
    call->request = request ? request : own;
    oa_status status = oa__model_layer_try(OA__LAYER(next), call, &failure);
    call->request = own;
    if (status)
        return oa__fail_again(err, failure);
    oa__model_call_note_inner(call, call->reply);
    *out = OA_MOVE(call->reply);
    return OA_OK;
}
