/* oa_llm_complete(), and what the layers need to know of a chat call: its size, how its reply is
 * checked, and how a retry differs from the first attempt (llm-provider §7.1). Users, agents and
 * pipeline nodes call it, and it blocks their thread. */
#include "llm/complete.h"

#include "base/error.h"
#include "base/options.h"
#include "llm/attempt.h"
#include "llm/message.h"
#include "llm/response.h"
#include "llm/window/window.h"
#include "provider/failure.h"

static oa__permit estimate(const oa_value *request) {
    const oa_value *max_tokens = oa_value_get(oa_value_get(request, "config"), "max_tokens");
    if (!max_tokens)
        max_tokens = oa_value_get(oa_value_get(request, "extras"), "max_completion_tokens");
    return (oa__permit){.input_tokens =
                            oa__messages_tokens(oa_value_get(request, "messages")) +
                            oa__estimate_tokens(oa_value_get(request, "tools")) +
                            oa__estimate_tokens(oa_value_get(request, "response_schema")),
                        .max_output_tokens = oa__token_count(max_tokens)};
}

static oa_status configure(const oa__model_call *call, oa_value **request, const oa_value *config,
                           oa_error **err) {
    (void)call;
    return oa__request_configure(request, config, err);
}

static oa_status check_reply(oa__model_call *call, oa_error **err) {
    oa_llm_attempt *self = (oa_llm_attempt *)call;
    OA_AUTO(oa_value) reply = OA_MOVE(call->reply);
    OA_TRY(oa__response_read(reply, call->lenient, &call->reply, err));
    oa_status status =
        oa__response_verify(&call->reply, call->request, self->expectations, call->lenient, err);
    if (status)
        oa__llm_report_ignored_schema(self, *err);
    return status;
}

oa__usage oa__llm_reported_usage(const oa_value *report) {
    oa__usage usage = {.input_tokens = oa__reply_tokens(report, "prompt_tokens"),
                       .output_tokens = oa__reply_tokens(report, "completion_tokens"),
                       .cache_read_tokens = oa__reply_tokens(report, "cached_tokens"),
                       .cache_write_tokens = oa__reply_tokens(report, "cache_creation_tokens"),
                       .reasoning_tokens = oa__reply_tokens(report, "reasoning_tokens"),
                       .cost = -1,
                       .answered = report != NULL};
    /* Gemini bills reasoning as output, but counts it only in the total. */
    int64_t total = oa__reply_tokens(report, "total_tokens");
    if (usage.input_tokens >= 0 && total - usage.input_tokens > usage.output_tokens)
        usage.output_tokens = total - usage.input_tokens;
    return usage;
}

static oa__usage measure(const oa__model_call *call) {
    const oa_llm_attempt *attempt = (const oa_llm_attempt *)call;
    int64_t streamed = attempt->streamed_tokens;
    oa__usage usage = oa__llm_reported_usage(call->reply ? call->reply : attempt->reported);
    usage.answered |= streamed > 0;
    if (!call->reply) /* a stream may have gone on since its last report */
        usage.estimated_output_tokens = streamed;
    else if (usage.output_tokens < 0)
        usage.estimated_output_tokens = oa__estimate_tokens(oa_value_get(call->reply, "message"));
    return usage;
}

/* NULL if it is empty, and then there is nothing to correct. */
static const oa_value *invalid_output(const oa_llm_attempt *self) {
    return oa__field_text(oa_error_fields(self->call.error), "output_content");
}

static oa_status add_correction(oa_llm_attempt *self, oa_error **err) {
    OA_AUTO(oa_value) content = NULL;
    OA_TRY(oa__error_settle(err,
                            self->given.reask(self->call.error, self->given.data, &content, err)));
    OA_AUTO(oa_value) correction = oa_value_pack("{s:s, s:v}", "role", "user", "content", content);
    OA_TRY(oa__made(correction, err));
    oa_status status = oa__message_check(correction, err);
    if (status)
        return oa_error_wrap(err, status, "the reask message");
    OA_TRY(oa_value_append_take(
        &self->transcript,
        OA_TEMP(oa_value_pack("{s:s, s:v}", "role", "assistant", "content", invalid_output(self))),
        err));
    return oa_value_append(&self->transcript, correction, err);
}

static bool reasks(const oa_llm_attempt *self) {
    return self->given.reask && oa__error_is(self->call.error, "structured_output_invalid") &&
           invalid_output(self);
}

static oa_status correct(oa__model_call *call, bool *corrected, oa_error **err) {
    oa_llm_attempt *self = (oa_llm_attempt *)call;
    *corrected = reasks(self);
    return *corrected ? add_correction(self, err) : OA_OK;
}

static oa_status amend(oa__model_call *call, oa_error **err) {
    oa_llm_attempt *self = (oa_llm_attempt *)call;
    const oa_value *schedule = self->given.per_attempt_override;
    size_t count = oa_value_count(schedule);
    size_t index = call->attempt_index < count ? call->attempt_index : count - 1;
    OA_AUTO(oa_value) request = oa_value_ref(self->original);
    OA_TRY(oa_value_set(&request, "messages", self->transcript, err));
    if (count > 0)
        OA_TRY(oa__request_configure(&request, oa_value_at(schedule, index), err));
    oa__value_assign(&self->amended, request);
    call->request = self->amended;
    self->retry_reason = reasks(self) ? "reask" : "transient";
    oa_value_free(OA_MOVE(self->headers));
    oa__llm_note_sent(self, NULL, OA__PATH_NONE);
    self->first_token_time_ns = 0;
    self->streamed_tokens = 0;
    return OA_OK;
}

static const oa__model_kind chat = {.scope = OA_SCOPE_LLM,
                                    .succeeded = OA_EVENT_LLM_COMPLETION,
                                    .failed = OA_EVENT_LLM_FAILED,
                                    .scope_per_attempt = true,
                                    .estimate = estimate,
                                    .configure = configure,
                                    .ask = oa__llm_ask,
                                    .check = check_reply,
                                    .measure = measure,
                                    .correct = correct,
                                    .amend = amend,
                                    .stream = oa__llm_stream_reply,
                                    .describe = oa__llm_describe};

static void attempt_clear(oa_llm_attempt *self) {
    oa__model_call_clear(&self->call);
    oa_value_free(self->original);
    oa_value_free(self->transcript);
    oa_value_free(self->amended);
    oa_value_free(self->sent);
    oa_value_free(self->headers);
    oa__buffer_free(&self->streamed);
    oa_value_free(self->reported);
}

static oa_status run(oa_llm_attempt *self, oa_retry_options *retry, oa_error **err) {
    bool lenient = oa__model_layer_provider(self->call.model)->lenient;
    oa_status status =
        oa__request_read(&self->given, lenient, &self->original, self->expectations, err);
    self->call.request = self->original;
    OA_TRY(status);
    OA_TRY(oa__llm_check_streaming(self->call.model, self->original, err));
    self->transcript = oa_value_ref(oa_value_get(self->original, "messages"));
    return oa__model_call_send(&self->call, self->original, retry, err);
}

static oa_status complete(oa_llm *llm, const oa_llm_request *request,
                          const oa_value *callers_config, bool always_cached, oa_value **out,
                          oa_error **err) {
    __attribute__((cleanup(oa__expectations_clear))) oa__expectations expectations = {0};
    __attribute__((cleanup(attempt_clear))) oa_llm_attempt self = {.expectations = &expectations};
    self.given = *request;
    self.call.callers_config = callers_config;
    oa__model_call *call = &self.call;
    oa__model_call_begin(call, &chat, OA__LAYER(llm), self.given.step, self.given.cancel);
    call->always_cached = always_cached;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = run(&self, (oa_retry_options *)request->retry, &failure);
    oa__model_call_end(call, call->reply, failure);
    if (status)
        return oa__fail_again(err, failure);
    if (call->cost >= 0)
        OA_TRY(
            oa_value_set_take(&call->reply, "cost", OA_TEMP(oa_value_new_float(call->cost)), err));
    *out = OA_MOVE(call->reply);
    return OA_OK;
}

oa_status oa_llm_complete_sized(oa_llm *llm, const oa_llm_request *request, size_t size,
                                size_t retry_size, oa_value **out, oa_error **err) {
    *out = NULL;
    oa_llm_request known;
    oa_retry_options retry;
    OA_TRY(OA__READ_OPTIONS(known, request, size, err));
    OA_TRY(OA__READ_OPTIONS(retry, known.retry, retry_size, err));
    known.retry = known.retry ? &retry : NULL;
    if (!known.history_max_tokens && !known.summarizer)
        return complete(llm, &known, NULL, false, out, err);
    oa__window window = {known.history_max_tokens ? known.history_max_tokens : OA_UNLIMITED,
                         {known.summarizer, known.summarizer_config},
                         known.retry};
    return oa__window_complete(&window, (oa__chat_model){llm}, &known, out, err);
}

static oa_status complete_over(oa__chat_model model, const oa_llm_request *request,
                               bool always_cached, oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) config = oa_value_ref(model.config ? model.config : request->config);
    if (model.config && oa__present(request->config))
        OA_TRY(oa_value_extend(&config, request->config, err));
    oa_llm_request whole = *request;
    whole.config = config;
    return complete(model.llm, &whole, request->config, always_cached, out, err);
}

oa_status oa__llm_complete_over(oa__chat_model model, const oa_llm_request *request, oa_value **out,
                                oa_error **err) {
    return complete_over(model, request, false, out, err);
}

oa_status oa__llm_complete_once(oa__chat_model model, const oa_llm_request *request, oa_value **out,
                                oa_error **err) {
    return complete_over(model, request, true, out, err);
}
