/* The middleware for retry, timing and failure isolation (pipeline-utilities §6), and for timeouts.
 * dispatch.c calls each as a layer, from any number of threads at once. */
#include "graph/run/attempt.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/retry.h"
#include "graph/calls/vendor_calls.h"

#include <inttypes.h>
#include <sys/param.h>

static const oa_middleware *self(const oa_step *step) {
    return step->dispatch->chain->items[step->layer];
}

static oa_status retry(oa_step *step, oa_error **err) {
    const oa_retry_options *options = &self(step)->options.retry;
    uint32_t most = options->max_attempts ? (uint32_t)MIN(options->max_attempts, UINT32_MAX)
                                          : OA__DEFAULT_ATTEMPTS;
    uint32_t number = 0;
    OA_TRY(oa__vendor_attempts_load(step, most, &number, err));
    for (step->attempt = number % most;; step->attempt++) {
        OA_AUTO(oa_error) error = NULL;
        oa_status status = oa__step_next(step, NULL, step->cancel, number, &error);
        if (status == OA_OK)
            return OA_OK;
        if (!oa__step_may_recover(step, status) ||
            !(options->classifier ? options->classifier(step, error)
                                  : oa_error_is_transient(error)))
            return oa__fail_again(err, error);
        OA_TRY(oa__vendor_attempts_save(step, ++number, err));
        if (!oa__attempts_remain(most, step->attempt))
            return oa__fail_again(err, error);
        oa__task_start_next_sibling(step->dispatch->task);
        if (options->on_retry)
            OA_TRY(options->on_retry(step, error, err));
        uint64_t wait_ms =
            options->backoff_ms ? options->backoff_ms(step) : oa__default_backoff_ms(step->attempt);
        OA_TRY(oa_cancel_sleep(step->cancel, wait_ms, err));
    }
}

oa_middleware *oa_middleware_new_retry_sized(const oa_retry_options *options, size_t size) {
    oa_middleware *made = oa__middleware_new_built_in(retry);
    if (made && OA__READ_OPTIONS(made->options.retry, options, size, &made->mistake) == OA_OK)
        made->data = made->options.retry.data;
    return made;
}

static double read_clock_ms(const oa_step *step) {
    const oa_timing_options *options = &self(step)->options.timing;
    return options->clock_ms ? options->clock_ms(step)
                             : (double)oa__monotonic_ns() / (double)OA__NS_PER_MS;
}

static oa_status time_chain(oa_step *step, oa_error **err) {
    double start_ms = read_clock_ms(step);
    OA_AUTO(oa_error) error = NULL;
    oa_status status = oa_step_next(step, NULL, &error);
    if (status != OA_ERR_SUSPENDED && status != OA_ERR_CANCELLED)
        OA_TRY(self(step)->options.timing.on_complete(step, read_clock_ms(step) - start_ms, error,
                                                      err));
    return status ? oa__fail_again(err, error) : OA_OK;
}

static oa_status set_up_timing(oa_middleware *made, const oa_timing_options *given, size_t size,
                               oa_error **err) {
    OA_TRY(OA__READ_OPTIONS(made->options.timing, given, size, err));
    if (!made->options.timing.on_complete)
        return oa_fail(err, OA_ERR_INVALID, "timing middleware needs on_complete");
    made->data = made->options.timing.data;
    return OA_OK;
}

oa_middleware *oa_middleware_new_timing_sized(const oa_timing_options *options, size_t size) {
    oa_middleware *made = oa__middleware_new_built_in(time_chain);
    if (made)
        set_up_timing(made, options, size, &made->mistake);
    return made;
}

static bool catches(const oa_step *step, const oa_error *error) {
    const oa_value *categories = self(step)->categories;
    const char *category = oa_error_category(oa_error_classify(error));
    bool listed = !categories;
    for (size_t i = 0; category && !listed && i < oa_value_count(categories); i++)
        listed = oa__value_is(oa_value_at(categories, i), category);
    oa_error_filter_fn predicate = self(step)->options.isolation.predicate;
    return listed && (!predicate || predicate(step, error));
}

static oa_value *describe_link(const oa_error *link) {
    size_t length = 0;
    const char *text = link ? oa__error_text(link, &length) : "";
    return oa_value_pack("{s:s, s:t}", "category", oa_error_category(link), "message",
                         oa_value_new_text(text, length));
}

static oa_status describe_failure(const oa_error *error, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) chain = oa_value_new_list();
    for (const oa_error *link = error; link; link = oa_error_cause(link)) {
        OA_AUTO(oa_value) entry = describe_link(link);
        OA_TRY(oa__made(entry, err));
        OA_TRY(oa_value_set_take(&entry, "carrier",
                                 OA_TEMP(oa_value_new_bool(oa_error_is_carrier(link))), err));
        OA_TRY(oa_value_append(&chain, entry, err));
    }
    OA_TRY(oa__made(*out = describe_link(oa_error_classify(error)), err));
    return oa_value_set(out, "chain", chain, err);
}

static oa_status report_isolation(const oa_step *step, const oa_error *error, oa_error **err) {
    if (!oa__queue_wants(step->dispatch->frame->invocation->queue, OA_EVENT_FAILURE_ISOLATED))
        return OA_OK;
    OA_AUTO(oa_value) caught = NULL;
    OA_AUTO(oa_value) update = NULL;
    OA_TRY(describe_failure(error, &caught, err));
    OA_TRY(oa__writes_to_map(&step->writes, step->dispatch->fields, &update, err));
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v, s:v}", "event_name", self(step)->event_name,
                                             "caught_exception", caught);
    OA_TRY(oa__made(fields, err));
    oa__step_emit(step, (oa_event){.kind = OA_EVENT_FAILURE_ISOLATED,
                                   .fields = fields,
                                   .pre_state = step->state,
                                   .post_state = update,
                                   .error = error});
    return OA_OK;
}

static oa_status isolate(oa_step *step, oa_error **err) {
    const oa_isolation_options *options = &self(step)->options.isolation;
    OA_AUTO(oa_error) error = NULL;
    oa_status status = oa_step_next(step, NULL, &error);
    if (status == OA_OK)
        return OA_OK;
    if (!oa__step_may_recover(step, status) || !catches(step, error))
        return oa__fail_again(err, error);
    OA_TRY(options->degrade ? options->degrade(step, error, err)
                            : oa_step_write_all(step, self(step)->degraded_update, err));
    OA_TRY(report_isolation(step, error, err));
    return options->on_caught ? options->on_caught(step, error, err) : OA_OK;
}

static oa_status set_up_isolation(oa_middleware *made, const oa_isolation_options *given,
                                  size_t size, oa_error **err) {
    oa_isolation_options *options = &made->options.isolation;
    OA_TRY(OA__READ_OPTIONS(*options, given, size, err));
    if (!options->event_name || !*options->event_name)
        return oa_fail(err, OA_ERR_INVALID, "failure isolation needs an event_name");
    if (options->degrade ? options->degraded_update != NULL
                         : oa_value_kind(options->degraded_update) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID,
                       "failure isolation needs either a map as degraded_update, or degrade");
    if (options->categories && oa_value_kind(options->categories) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "the categories to catch must be a list");
    made->data = options->data;
    made->degraded_update = oa_value_ref(OA_MOVE(options->degraded_update));
    made->categories = oa_value_ref(OA_MOVE(options->categories));
    made->event_name = oa_value_new_string(OA_MOVE(options->event_name));
    return oa__made(made->event_name, err);
}

oa_middleware *oa_middleware_new_isolation_sized(const oa_isolation_options *options, size_t size) {
    oa_middleware *made = oa__middleware_new_built_in(isolate);
    if (made)
        set_up_isolation(made, options, size, &made->mistake);
    return made;
}

static oa_status limit_time(oa_step *step, oa_error **err) {
    uint64_t timeout_ms = self(step)->options.timeout_ms;
    oa_cancel deadline;
    oa__cancel_init(&deadline, step->cancel, oa__deadline_after(timeout_ms));
    oa_status status = oa__step_next(step, NULL, &deadline, step->attempt, err);
    if (status == OA_OK || !oa__step_may_recover(step, status) ||
        oa_cancel_check(&deadline, NULL) == OA_OK)
        return status;
    return oa__fail_as(err, "node_timeout", NULL, "it did not finish within %" PRIu64 " ms",
                       timeout_ms);
}

oa_middleware *oa_middleware_new_timeout(uint64_t timeout_ms) {
    oa_middleware *made = oa__middleware_new_built_in(limit_time);
    if (made)
        made->options.timeout_ms = timeout_ms;
    return made;
}
