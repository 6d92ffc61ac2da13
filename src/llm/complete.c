/* The one call: attempts, the retries between them (llm-provider §7.1), and its typed event. */
#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "llm/attempt.h"
#include "llm/message.h"
#include "provider/failure.h"
#include "provider/retry.h"

typedef struct completion {
    oa_llm_request given;
    oa_retry_options retry;
    uint64_t started_ns;
    oa__llm_call call;
    oa_llm_attempt attempt; /* the latest */
    oa_value *original;     /* the request as the caller gave it */
    oa_value *transcript;   /* its messages, and then each invalid output with its correction */
    oa_value *amended;      /* the request of the latest retry */
} completion;

static void completion_clear(completion *self) {
    oa__attempt_clear(&self->attempt);
    oa__expectations_clear(&self->call.expectations);
    oa_value_free(self->call.identity);
    oa_value_free(self->original);
    oa_value_free(self->transcript);
    oa_value_free(self->amended);
}

static oa_status prepare(completion *self, oa_error **err) {
    OA_TRY(oa__request_read(&self->given, &self->original, &self->call.expectations, err));
    if (oa__switch_is_on(self->given.stream, false) &&
        !oa__switch_is_on(self->call.llm->provider.streams, false))
        return oa__fail_as(err, "provider_invalid_request", NULL,
                           "this provider does not support streaming");
    self->transcript = oa_value_ref(self->given.messages);
    return OA_OK;
}

static oa_status add_correction(completion *self, oa_error **err) {
    OA_AUTO(oa_value) content = NULL;
    OA_TRY(oa__error_settle(
        err, self->given.reask(self->attempt.error, self->given.data, &content, err)));
    OA_AUTO(oa_value) correction = oa_value_pack("{s:s, s:v}", "role", "user", "content", content);
    OA_TRY(oa__made(correction, err));
    oa_status status = oa__message_check(correction, err);
    if (status)
        return oa_error_wrap(err, status, "the reask message");
    /* No wire accepts an empty assistant message. */
    const oa_value *output = oa__field_text(self->attempt.response, "text");
    if (output)
        OA_TRY(oa_value_append_take(
            &self->transcript,
            OA_TEMP(oa_value_pack("{s:s, s:v}", "role", "assistant", "content", output)), err));
    return oa_value_append(&self->transcript, correction, err);
}

static oa_status begin_retry(completion *self, const char *reason, oa_error **err) {
    uint32_t index = self->attempt.index + 1;
    const oa_value *schedule = self->given.per_attempt_override;
    size_t count = oa_value_count(schedule);
    OA_AUTO(oa_value) request = oa_value_ref(self->original);
    OA_TRY(oa_value_set(&request, "messages", self->transcript, err));
    if (count > 0)
        OA_TRY(oa__request_configure(
            &request, oa_value_at(schedule, (index < count ? index : count) - 1), err));
    oa__attempt_clear(&self->attempt);
    oa__value_assign(&self->amended, request);
    self->attempt.request = self->amended;
    self->attempt.index = index;
    self->attempt.retry_reason = reason;
    return OA_OK;
}

/* Readies the next attempt, or fails with what ends the call. */
static oa_status retry(completion *self, oa_error **err) {
    const oa_error *failure = self->attempt.error;
    const oa_cancel *cancel = self->call.cancel;
    if (!self->given.retry || !self->transcript ||
        !oa__retry_is_possible(&self->retry, self->attempt.index, failure, cancel))
        return oa__fail_again(err, failure);
    OA_AUTO(oa__step_view) view =
        oa__step_view_new(self->call.step, self->retry.data, self->attempt.index);
    OA_TRY(oa__made(view, err));
    bool reask = self->given.reask && oa__error_is(failure, "structured_output_invalid");
    if (!reask && !oa__retry_is_wanted(&self->retry, view, failure))
        return oa__fail_again(err, failure);
    if (reask)
        OA_TRY(add_correction(self, err));
    OA_TRY(oa__retry_wait(&self->retry, self->attempt.index, view, failure, cancel, err));
    return begin_retry(self, reask ? "reask" : "transient", err);
}

static oa_status run(completion *self, oa_error **err) {
    OA_AUTO(oa_error) refusal = NULL;
    if (prepare(self, &refusal))
        self->attempt.error = OA_MOVE(refusal);
    self->attempt.request = self->original;
    for (;;) {
        oa__attempt_run(&self->attempt);
        if (!self->attempt.error)
            return OA_OK;
        OA_TRY(retry(self, err));
    }
}

/* A cancellation has no category, and is no failure of the model's. */
static void announce(const completion *self) {
    const oa_llm_attempt *last = &self->attempt;
    oa_event_kind kind = last->error ? OA_EVENT_LLM_FAILED : OA_EVENT_LLM_COMPLETION;
    if (!oa__call_wants(last->scope, kind) || (last->error && !oa_error_category(last->error)))
        return;
    oa__llm_report report = oa__attempt_report(last);
    report.request = self->original;
    report.started_ns = self->started_ns;
    report.cost = self->call.cost;
    OA_AUTO(oa_value) fields = oa__llm_report_fields(&report);
    if (fields)
        oa__call_emit(last->scope, kind, fields, last->error);
}

oa_status oa_llm_complete_sized(oa_llm *llm, const oa_llm_request *request, size_t size,
                                size_t retry_size, oa_value **out, oa_error **err) {
    *out = NULL;
    __attribute__((cleanup(completion_clear))) completion self = {.started_ns = oa__monotonic_ns()};
    OA_TRY(OA__READ_OPTIONS(self.given, request, size, err));
    OA_TRY(OA__READ_OPTIONS(self.retry, self.given.retry, retry_size, err));
    oa_step *step = self.given.step ? self.given.step : oa_step_current();
    self.call =
        (oa__llm_call){.llm = llm,
                       .step = step,
                       .cancel = self.given.cancel ? self.given.cancel : oa_step_cancel(step),
                       .prompt = self.given.prompt,
                       .cost = -1};
    self.attempt.call = &self.call;

    OA_AUTO(oa_error) failure = NULL;
    oa_status status = run(&self, &failure);
    announce(&self);
    if (status)
        return oa__fail_again(err, failure);
    if (self.call.cost >= 0)
        OA_TRY(oa_value_set_take(&self.attempt.response, "cost",
                                 OA_TEMP(oa_value_new_float(self.call.cost)), err));
    *out = OA_MOVE(self.attempt.response);
    return OA_OK;
}
