#include "llm/attempt.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/random.h"
#include "base/value/record.h"
#include "llm/response.h"

#include <math.h>

const oa_value *oa_llm_attempt_request(const oa_llm_attempt *attempt) {
    return attempt->request;
}

const oa_cancel *oa_llm_attempt_cancel(const oa_llm_attempt *attempt) {
    return attempt->call->cancel;
}

const oa_value *oa_llm_attempt_headers(const oa_llm_attempt *attempt) {
    return attempt->headers;
}

void oa_llm_attempt_emit(oa_llm_attempt *attempt, oa_delta_kind kind, const oa_value *delta) {
    if (!oa_value_string(delta) || oa_value_count(delta) == 0 ||
        !oa_value_bool(oa_value_get(attempt->request, "stream")))
        return;
    if (!attempt->first_token_time_ns)
        attempt->first_token_time_ns = oa__wall_clock_ns();
    attempt->streamed_tokens += oa__estimate_tokens(delta);
    if (!oa__call_wants(attempt->scope, OA_EVENT_LLM_TOKEN))
        return;
    OA_AUTO(oa_value) fields =
        oa_value_pack("{s:I, s:s, s:v, s:I}", "chunk_index", attempt->call->chunk_count++,
                      "delta_kind", kind == OA_DELTA_REASONING ? "reasoning" : "content", "delta",
                      delta, "llm_attempt_index", (int64_t)attempt->index);
    if (fields && oa_value_extend(&fields, attempt->call->identity, NULL) == OA_OK)
        oa__call_emit(attempt->scope, OA_EVENT_LLM_TOKEN, fields, NULL);
}

static void open_scope(oa_llm_attempt *attempt) {
    oa__llm_call *call = attempt->call;
    attempt->started_ns = oa__monotonic_ns();
    attempt->scope = oa__call_open(call->step, OA_SCOPE_LLM,
                                   oa_value_string(oa_value_get(call->llm->identity, "model")));
    if (!attempt->scope || call->identity)
        return;
    char id[OA__UUID_SIZE];
    oa__uuid_new(id);
    call->identity = oa_value_ref(call->llm->identity);
    oa__record_put(&call->identity, "call_id", oa_value_new_string(id));
}

static oa_status ask_provider(const oa_llm_provider *provider, oa_llm_attempt *attempt,
                              oa_error **err) {
    const oa__llm_call *call = attempt->call;
    OA_TRY(oa_cancel_check(call->cancel, err));
    if (!attempt->started_ns) {
        open_scope(attempt);
        attempt->headers = oa__call_headers(attempt->scope, call->step);
    }
    OA_TRY(oa__made(attempt->headers, err));

    OA_AUTO(oa_value) reply = NULL;
    OA_TRY(oa__error_settle(err, provider->complete(attempt, provider->data, &reply, err)));
    bool lenient = oa__switch_is_on(provider->lenient, false);
    OA_TRY(oa__response_read(reply, lenient, &attempt->response, err));
    return oa__response_verify(&attempt->response, attempt->request, &call->expectations, lenient,
                               err);
}

static int64_t counter(const oa_llm_attempt *attempt, const char *name) {
    return oa__token_count(oa_value_get(oa_value_get(attempt->response, "usage"), name));
}

/* Gemini bills reasoning as output, but counts it only in the total. */
static oa__usage billable_usage(const oa_llm_attempt *attempt) {
    oa__usage usage = {counter(attempt, "prompt_tokens"), counter(attempt, "completion_tokens"),
                       attempt->response
                           ? oa__estimate_tokens(oa_value_get(attempt->response, "message"))
                           : attempt->streamed_tokens};
    int64_t total = counter(attempt, "total_tokens");
    if (usage.input_tokens >= 0 && total - usage.input_tokens > usage.output_tokens)
        usage.output_tokens = total - usage.input_tokens;
    return usage;
}

static oa__permit permit_for(const oa_value *request) {
    const oa_value *max_tokens = oa_value_get(oa_value_get(request, "config"), "max_tokens");
    if (!max_tokens)
        max_tokens = oa_value_get(oa_value_get(request, "extras"), "max_completion_tokens");
    return (oa__permit){.input_tokens =
                            oa__estimate_tokens(oa_value_get(request, "messages")) +
                            oa__estimate_tokens(oa_value_get(request, "tools")) +
                            oa__estimate_tokens(oa_value_get(request, "response_schema")),
                        .max_output_tokens = oa__token_count(max_tokens)};
}

/* The scope opens inside the limits, so that its time is the server's and not the queue's. */
static oa_status ask_within_limits(const oa_llm *llm, oa_llm_attempt *attempt, oa_error **err) {
    if (!llm->inner)
        return ask_provider(&llm->provider, attempt, err);
    oa__permit permit = permit_for(attempt->request);
    OA_TRY(oa__limiter_admit(llm->limiter, &permit, attempt->call->cancel, err));
    oa_status status = ask_within_limits(llm->inner, attempt, err);
    oa__usage usage = billable_usage(attempt);
    bool worked = attempt->response || attempt->streamed_tokens > 0;
    double cost = oa__limiter_settle(llm->limiter, &permit, worked ? &usage : NULL, *err);
    if (cost >= 0)
        attempt->cost = cost;
    return status;
}

/* The fallback is a request like any other to the limits, but observers see one attempt. */
static oa_status ask(oa_llm_attempt *attempt, oa_error **err) {
    oa_status status = ask_within_limits(attempt->call->llm, attempt, err);
    if (!attempt->falling_back)
        return status;
    oa_error_free(OA_MOVE(*err));
    return ask_within_limits(attempt->call->llm, attempt, err);
}

oa__llm_report oa__attempt_report(const oa_llm_attempt *attempt) {
    return (oa__llm_report){.identity = attempt->call->identity,
                            .request = attempt->request,
                            .prompt = attempt->call->prompt,
                            .response = attempt->response,
                            .error = attempt->error,
                            .retry_reason = attempt->retry_reason,
                            .attempt_index = attempt->index,
                            .started_ns = attempt->started_ns,
                            .first_token_time_ns = attempt->first_token_time_ns,
                            .cost = attempt->cost};
}

void oa__attempt_run(oa_llm_attempt *attempt) {
    oa__llm_call *call = attempt->call;
    attempt->cost = -1;
    if (!attempt->error && ask(attempt, &attempt->error) == OA_ERR_NOMEM)
        oa__set_nomem(&attempt->error);
    if (attempt->cost >= 0)
        call->cost = fmax(call->cost, 0) + attempt->cost;
    if (attempt->response)
        oa__step_add_usage(call->step, counter(attempt, "prompt_tokens"),
                           counter(attempt, "completion_tokens"), attempt->cost);
    if (!attempt->started_ns)
        open_scope(attempt);
    if (attempt->scope) {
        oa__llm_report report = oa__attempt_report(attempt);
        OA_AUTO(oa_value) fields = oa__llm_report_fields(&report);
        oa__call_close(attempt->scope, fields, attempt->error);
    }
}

void oa__attempt_clear(oa_llm_attempt *attempt) {
    oa_value_free(attempt->response);
    oa_error_free(attempt->error);
    oa__call_free(attempt->scope);
    oa_value_free(attempt->headers);
    *attempt = (oa_llm_attempt){.call = attempt->call};
}
