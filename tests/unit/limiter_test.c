/* Rates, the shared pause and the budget. Times are only ever bounded from below. */
#include "base/clock.h"
#include "provider/failure.h"
#include "provider/limiter.h"
#include "support/harness.h"

#include <pthread.h>
#include <stdatomic.h>

#define WINDOW_MS 100
#define FOR_EVER_MS 3600000
#define THREADS 16
/* One token costs 1. */
#define UNIT_PRICE .input_price = 1e6, .output_price = 1e6

static oa__limiter *limiter_of(oa_limit_options options, uint64_t window_ms) {
    oa__limiter *limiter = NULL;
    assert_ok(oa__limiter_new(&options, window_ms, &limiter, ERR));
    return limiter;
}

static void assert_waits(oa__limiter *limiter, oa__permit permit) {
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, 30);
    assert_fails(oa__limiter_admit(limiter, &permit, cancel, ERR), OA_ERR_TIMEOUT, NULL, NULL);
}

typedef struct crowd {
    oa__limiter *limiter;
    int calls_each;
    atomic_int admitted, over_budget;
} crowd;

/* Each call expects 10 tokens in and up to 40 out, and uses 10 and 10. */
static void *call_repeatedly(void *data) {
    crowd *all = data;
    for (int i = 0; i < all->calls_each; i++) {
        OA_AUTO(oa_error) error = NULL;
        oa__permit permit = {10, 40};
        if (oa__limiter_admit(all->limiter, &permit, NULL, &error)) {
            all->over_budget += oa_error_stop_reason(error) == OA_STOP_BUDGET;
            continue;
        }
        all->admitted++;
        oa_status slept = oa_cancel_sleep(NULL, 1, NULL);
        oa__limiter_settle(all->limiter, &permit, slept ? NULL : &(oa__usage){10, 10}, NULL);
    }
    return NULL;
}

static void run_crowd(crowd *all) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_repeatedly, all), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void many_threads_never_beat_either_rate(void **state) {
    const oa_limit_options limits[] = {{.requests_per_minute = 8}, {.tokens_per_minute = 160}};
    for (size_t i = 0; i < 2; i++) {
        OA_AUTO(oa__limiter) limiter = limiter_of(limits[i], WINDOW_MS);
        crowd all = {limiter, 3};
        uint64_t start_ns = oa__monotonic_ns();
        run_crowd(&all);
        assert_int_equal(all.admitted, 48);
        assert_true(oa__monotonic_ns() - start_ns >= (48 / 8 - 1) * (WINDOW_MS * OA__NS_PER_MS));
    }
}

static void a_call_counts_as_its_estimate_until_it_reports_its_usage(void **state) {
    OA_AUTO(oa__limiter) limiter =
        limiter_of((oa_limit_options){.tokens_per_minute = 100}, FOR_EVER_MS);
    oa__permit first = {10, 500}; /* more than a minute's worth, which must still get its turn */
    assert_ok(oa__limiter_admit(limiter, &first, NULL, ERR));
    assert_waits(limiter, (oa__permit){10, 10});
    oa__limiter_settle(limiter, &first, &(oa__usage){10, 70}, NULL);
    oa__permit second = {10, 10};
    assert_ok(oa__limiter_admit(limiter, &second, NULL, ERR));
    assert_waits(limiter, (oa__permit){1, 0});
}

static void a_free_reply_does_not_lower_the_estimates(void **state) {
    OA_AUTO(oa__limiter) limiter =
        limiter_of((oa_limit_options){.tokens_per_minute = 100}, FOR_EVER_MS);
    oa__permit permit = {60, 0};
    assert_ok(oa__limiter_admit(limiter, &permit, NULL, ERR));
    oa__limiter_settle(limiter, &permit, &(oa__usage){0, 0}, NULL);
    assert_ok(oa__limiter_admit(limiter, &permit, NULL, ERR));
    assert_waits(limiter, permit);
}

static void a_429_pauses_everyone_up_to_a_cap(void **state) {
    OA_AUTO(oa__limiter) limiter = limiter_of((oa_limit_options){0}, FOR_EVER_MS);
    OA_AUTO(oa_error) refusal = NULL;
    assert_int_equal(
        oa__fail_refused(&(oa__refusal){.status = 429, .retry_after_ms = UINT64_MAX}, &refusal),
        OA_ERR_FAILED);
    assert_int_equal(oa__error_retry_after_ms(refusal), OA__RETRY_AFTER_MAX_MS);
    oa__permit permit = {1, 1};
    assert_ok(oa__limiter_admit(limiter, &permit, NULL, ERR));
    assert_true(oa__limiter_settle(limiter, &permit, NULL, refusal) < 0);
    assert_waits(limiter, permit);
}

static void a_budget_is_used_up_and_not_passed(void **state) {
    OA_AUTO(oa_budget) budget = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){.limit = 1010}, &budget, ERR));
    OA_AUTO(oa__limiter) limiter =
        limiter_of((oa_limit_options){UNIT_PRICE, .budget = budget}, WINDOW_MS);
    crowd all = {limiter, 5};
    run_crowd(&all);
    assert_int_equal(all.admitted, 50);
    assert_int_equal(all.over_budget, 30);
    assert_float_equal(oa_budget_spent(budget), 1000, 0);
}

static oa_status reserve(double amount, double limit, bool *granted, void *data, oa_error **err) {
    double *total = data;
    if (*total < 0)
        return oa_fail(err, OA_ERR_IO, "the store is down");
    *granted = *total + amount <= limit;
    *total += *granted ? amount : 0;
    return OA_OK;
}

static oa_status settle(double reserved, double cost, void *data, oa_error **err) {
    *(double *)data += cost - reserved;
    return OA_OK;
}

static void callbacks_keep_the_total_elsewhere(void **state) {
    double total = 60; /* from an earlier process */
    OA_AUTO(oa_budget) budget = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){100, reserve, settle, &total}, &budget, ERR));
    OA_AUTO(oa__limiter) limiter =
        limiter_of((oa_limit_options){UNIT_PRICE, .budget = budget}, WINDOW_MS);
    oa__permit permit = {20, 0};
    assert_ok(oa__limiter_admit(limiter, &permit, NULL, ERR));
    assert_float_equal(total, 80, 0);
    assert_waits(limiter, (oa__permit){30, 0});
    oa__limiter_settle(limiter, &permit, NULL, NULL);
    assert_float_equal(total, 60, 0);

    assert_ok(oa__limiter_admit(limiter, &permit, NULL, ERR));
    assert_float_equal(oa__limiter_settle(limiter, &permit, &(oa__usage){30, 0}, NULL), 30, 0);
    permit.input_tokens = 8; /* which it has learned to count as 12 */
    assert_fails(oa__limiter_admit(limiter, &permit, NULL, ERR), OA_ERR_LIMIT, "budget_exceeded",
                 "100");
    total = -1;
    assert_fails(oa__limiter_admit(limiter, &permit, NULL, ERR), OA_ERR_IO, NULL, "store is down");
}

static void a_first_call_holds_its_whole_reply_if_that_fits(void **state) {
    double total = 0;
    OA_AUTO(oa_budget) budget = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){100, reserve, settle, &total}, &budget, ERR));
    OA_AUTO(oa__limiter) limiter =
        limiter_of((oa_limit_options){UNIT_PRICE, .budget = budget}, WINDOW_MS);
    oa__permit fits = {10, 50};
    assert_ok(oa__limiter_admit(limiter, &fits, NULL, ERR));
    assert_float_equal(total, 60, 0);
    oa__limiter_settle(limiter, &fits, NULL, NULL);
    oa__permit may_not_fit = {10, 500};
    assert_ok(oa__limiter_admit(limiter, &may_not_fit, NULL, ERR));
    assert_float_equal(total, 10, 0);
    oa__limiter_settle(limiter, &may_not_fit, NULL, NULL);
}

static void a_budget_needs_a_price(void **state) {
    OA_AUTO(oa_budget) budget = NULL;
    assert_fails(oa_budget_new(&(oa_budget_options){.limit = -1}, &budget, ERR), OA_ERR_INVALID,
                 NULL, NULL);
    assert_ok(oa_budget_new(NULL, &budget, ERR));
    OA_AUTO(oa__limiter) limiter = NULL;
    assert_fails(oa__limiter_new(&(oa_limit_options){.budget = budget}, 1, &limiter, ERR),
                 OA_ERR_INVALID, NULL, "price");
    assert_ok(oa__limiter_new(&(oa_limit_options){.budget = budget, .has_price = OA_ON}, 1,
                              &limiter, ERR));
}

int main(void) {
    return RUN_TESTS(
        TEST(many_threads_never_beat_either_rate),
        TEST(a_call_counts_as_its_estimate_until_it_reports_its_usage),
        TEST(a_free_reply_does_not_lower_the_estimates), TEST(a_429_pauses_everyone_up_to_a_cap),
        TEST(a_budget_is_used_up_and_not_passed), TEST(callbacks_keep_the_total_elsewhere),
        TEST(a_first_call_holds_its_whole_reply_if_that_fits), TEST(a_budget_needs_a_price));
}
