/* The layer that applies a model's rates, its wait after a 429, its price and its budget.
 * oa_llm_limit() and its like put it in a chain. It assumes that a request's size can only be
 * estimated until the reply reports it. */
#include "provider/limiter.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/thread.h"
#include "base/wait_queue.h"
#include "graph/events/call.h"
#include "net/http.h"
#include "provider/batches/vendor_queue.h"
#include "provider/budget.h"
#include "provider/failure.h"
#include "provider/model_call.h"

#include <math.h>
#include <string.h>

/* What a reply without a bound is taken to need, until one has arrived. */
#define FIRST_OUTPUT_GUESS 512
/* How far each reply moves the averages towards itself. */
#define LEARNING_RATE 0.125
/* The wait after a 429 that names none. */
#define DEFAULT_WAIT_MS 1000
#define TOKENS_PER_PRICE 1e6

typedef struct entry {
    uint64_t expires_ns;
    double tokens; /* a whole number, so that sums are exact */
} entry;

struct oa__limiter {
    oa_limit_options options;
    bool priced;
    uint64_t window_ms;
    oa__wait_queue wait_queue;
    pthread_mutex_t mutex; /* for the rest */
    uint64_t held_until_ns;
    /* The requests of the last window are entries[first] to entries[end - 1]. A request's number,
     * less `shifted`, is its index. */
    entry *entries;
    size_t first, end, capacity;
    uint64_t shifted;
    double window_tokens;
    /* Averages of the calls that reported usage, which correct the estimates. */
    bool learned;
    double estimated_input, actual_input, actual_output;
};

oa_status oa__limiter_new(const oa_limit_options *options, uint64_t window_ms, oa__limiter **out,
                          oa_error **err) {
    *out = NULL;
    const double prices[] = {options->input_price, options->output_price,
                             options->cached_input_price, options->cache_write_price};
    double sum = 0;
    for (size_t i = 0; i < OA__COUNT(prices); i++) {
        sum += prices[i];
        if (!isfinite(sum) || prices[i] < 0)
            return oa_fail(err, OA_ERR_INVALID, "a price must be a number, 0 or more");
    }
    if (!isfinite(options->batch_price_factor) || options->batch_price_factor < 0)
        return oa_fail(err, OA_ERR_INVALID, "a batch's price factor must be a number, 0 or more");
    bool priced = oa__switch_is_on(options->has_price, sum > 0);
    if (oa__budget_needs_prices(options->budget) && !priced)
        return oa_fail(err, OA_ERR_INVALID, "a budget needs the model's price");
    oa__limiter *limiter = OA__NEW(oa__limiter);
    OA_TRY(oa__made(limiter, err));
    limiter->options = *options;
    limiter->options.budget = oa_budget_ref(options->budget);
    if (!oa__switch_is_on(options->has_cached_input_price, options->cached_input_price > 0))
        limiter->options.cached_input_price = options->input_price;
    if (!oa__switch_is_on(options->has_cache_write_price, options->cache_write_price > 0))
        limiter->options.cache_write_price = options->input_price;
    if (options->batch_price_factor == 0)
        limiter->options.batch_price_factor = OA__BATCH_PRICE_FACTOR;
    limiter->priced = priced;
    limiter->window_ms = window_ms;
    oa__wait_queue_init(&limiter->wait_queue);
    pthread_mutex_init(&limiter->mutex, NULL);
    *out = limiter;
    return OA_OK;
}

void oa__limiter_free(oa__limiter *limiter) {
    if (!limiter)
        return;
    oa_budget_free(limiter->options.budget);
    oa__wait_queue_destroy(&limiter->wait_queue);
    pthread_mutex_destroy(&limiter->mutex);
    oa__free(limiter->entries);
    oa__free(limiter);
}

static double expected_input(const oa__limiter *limiter, const oa__permit *permit) {
    bool corrected = limiter->learned && limiter->estimated_input > 0;
    return round((double)permit->input_tokens *
                 (corrected ? limiter->actual_input / limiter->estimated_input : 1));
}

/* A cautious estimate assumes that a reply uses all that it is allowed. */
static double expected_output(const oa__limiter *limiter, const oa__permit *permit, bool cautious) {
    double usual = round(limiter->actual_output);
    if (permit->max_output_tokens < 0)
        return cautious && !limiter->learned ? FIRST_OUTPUT_GUESS : usual;
    double allowed = (double)permit->max_output_tokens;
    return cautious ? allowed : fmin(allowed, usual);
}

/* `usage`, which may be NULL, says how much of the input was read from a cache or written to one.
 */
static double price(const oa__limiter *limiter, double input, double output,
                    const oa__usage *usage) {
    const oa_limit_options *prices = &limiter->options;
    double reads = usage ? fmin(fmax((double)usage->cache_read_tokens, 0), input) : 0;
    double writes = usage ? fmin(fmax((double)usage->cache_write_tokens, 0), input - reads) : 0;
    return ((input - reads - writes) * prices->input_price + reads * prices->cached_input_price +
            writes * prices->cache_write_price + output * prices->output_price) /
           TOKENS_PER_PRICE;
}

/* Caution only makes a call wait for others. Alone, it would leave part of the budget unusable. */
static double estimate_cost(void *data, bool alone) {
    const oa__permit *permit = data;
    oa__limiter *limiter = permit->limiter;
    OA__LOCKED(&limiter->mutex);
    return price(limiter, expected_input(limiter, permit), expected_output(limiter, permit, !alone),
                 NULL);
}

static bool is_first_guess(oa__limiter *limiter) {
    OA__LOCKED(&limiter->mutex);
    return !limiter->learned;
}

static bool has_rates(const oa__limiter *limiter) {
    return limiter->options.requests_per_minute || limiter->options.tokens_per_minute;
}

static void forget_expired(oa__limiter *limiter, uint64_t now_ns) {
    while (limiter->first < limiter->end && limiter->entries[limiter->first].expires_ns <= now_ns)
        limiter->window_tokens -= limiter->entries[limiter->first++].tokens;
    if (limiter->first <= limiter->end / 2)
        return;
    limiter->end -= limiter->first;
    memmove(limiter->entries, limiter->entries + limiter->first, limiter->end * sizeof(entry));
    limiter->shifted += limiter->first;
    limiter->first = 0;
}

/* A call that is larger than the whole allowance goes when the window is empty. */
static bool has_room(const oa__limiter *limiter, double tokens) {
    uint64_t max_requests = limiter->options.requests_per_minute;
    uint64_t max_tokens = limiter->options.tokens_per_minute;
    if (max_requests && limiter->end - limiter->first >= max_requests)
        return false;
    return !max_tokens || limiter->window_tokens <= 0 ||
           limiter->window_tokens + tokens <= (double)max_tokens;
}

static oa_status admit(void *data, uint64_t *again_ns, oa_error **err) {
    oa__permit *permit = data;
    oa__limiter *limiter = permit->limiter;
    OA__LOCKED(&limiter->mutex);
    uint64_t now_ns = oa__monotonic_ns();
    if (now_ns < limiter->held_until_ns) {
        *again_ns = limiter->held_until_ns;
        return OA_OK;
    }
    if (!has_rates(limiter))
        return OA_OK;
    forget_expired(limiter, now_ns);
    double tokens = expected_input(limiter, permit) + expected_output(limiter, permit, true);
    if (limiter->first < limiter->end && !has_room(limiter, tokens)) {
        *again_ns = limiter->entries[limiter->first].expires_ns;
        return OA_OK;
    }
    OA_TRY(OA__RESERVE(limiter->entries, limiter->capacity, limiter->end + 1, err));
    permit->number = limiter->shifted + limiter->end;
    limiter->entries[limiter->end++] = (entry){oa__deadline_after(limiter->window_ms), tokens};
    limiter->window_tokens += tokens;
    return OA_OK;
}

static oa_status reserve(oa_budget *budget, oa__permit *permit, const oa_cancel *cancel,
                         double *reserved, oa_error **err) {
    if (!budget)
        return OA_OK;
    oa__cost_estimate cost = {estimate_cost, permit, is_first_guess(permit->limiter)};
    return oa__budget_reserve(budget, &cost, cancel, reserved, err);
}

static void settle(oa_budget *budget, double reserved, double cost) {
    if (budget)
        oa__budget_settle(budget, reserved, cost);
}

static oa_status admit_to_model(oa__limiter *limiter, oa__permit *permit, const oa_cancel *cancel,
                                oa_error **err) {
    OA_TRY(reserve(limiter->options.budget, permit, cancel, &permit->reserved, err));
    oa_status status = oa__wait_queue_pass(&limiter->wait_queue, admit, permit, cancel, err);
    if (status)
        settle(limiter->options.budget, permit->reserved, 0);
    return status;
}

oa_status oa__limiter_admit(oa__limiter *limiter, oa__permit *permit, const oa_cancel *cancel,
                            oa_error **err) {
    permit->limiter = limiter;
    if (!limiter->priced || permit->run_budget == limiter->options.budget)
        permit->run_budget = NULL;
    OA_TRY(reserve(permit->run_budget, permit, cancel, &permit->run_reserved, err));
    oa_status status = admit_to_model(limiter, permit, cancel, err);
    if (status)
        settle(permit->run_budget, permit->run_reserved, 0);
    return status;
}

static void hold_back_after(oa__limiter *limiter, const oa_error *error) {
    if (!oa_error_is_transient(error))
        return;
    uint64_t wait_ms = oa__error_retry_after_ms(error);
    if (wait_ms == 0 && oa__error_is(error, "provider_rate_limit"))
        wait_ms = DEFAULT_WAIT_MS;
    uint64_t until_ns = oa__deadline_after(wait_ms);
    if (until_ns > limiter->held_until_ns)
        limiter->held_until_ns = until_ns;
}

static bool is_reported(const oa__usage *usage) {
    return usage && usage->input_tokens >= 0 && usage->output_tokens >= 0;
}

static void learn(oa__limiter *limiter, const oa__permit *permit, const oa__usage *usage) {
    double rate = limiter->learned ? LEARNING_RATE : 1;
    limiter->estimated_input += rate * ((double)permit->input_tokens - limiter->estimated_input);
    limiter->actual_input += rate * ((double)usage->input_tokens - limiter->actual_input);
    limiter->actual_output += rate * ((double)usage->output_tokens - limiter->actual_output);
    limiter->learned = true;
}

/* A server goes on working, and billing, for a caller that has stopped waiting. */
static bool was_abandoned(const oa_error *error) {
    oa_status status = oa_error_status(error);
    const char *type = oa_error_type(error);
    return status == OA_ERR_TIMEOUT || status == OA_ERR_CANCELLED ||
           (type && strcmp(type, OA__HTTP_READ_TIMEOUT) == 0);
}

/* Replaces the call's estimate with what it used, and gives the price of that. */
static double account(oa__limiter *limiter, const oa__permit *permit, const oa__usage *usage,
                      const oa_error *error) {
    OA__LOCKED(&limiter->mutex);
    hold_back_after(limiter, error);
    double input = 0;
    double output = 0;
    if (usage) {
        input = usage->input_tokens >= 0 ? (double)usage->input_tokens
                                         : expected_input(limiter, permit);
        output = fmax((double)usage->output_tokens, (double)usage->estimated_output_tokens);
    } else if (was_abandoned(error)) {
        input = expected_input(limiter, permit);
        output = expected_output(limiter, permit, false);
    }
    /* A reply that was free, such as one from a cache, says nothing about the next request. */
    if (is_reported(usage) && input + output > 0 && output == (double)usage->output_tokens)
        learn(limiter, permit, usage);
    if (has_rates(limiter) && permit->number >= limiter->shifted + limiter->first) {
        entry *own = &limiter->entries[permit->number - limiter->shifted];
        limiter->window_tokens += input + output - own->tokens;
        own->tokens = input + output;
    }
    return price(limiter, input, output, usage);
}

double oa__limiter_settle(oa__limiter *limiter, const oa__permit *permit, const oa__usage *usage,
                          const oa_error *error) {
    double cost = account(limiter, permit, usage, error);
    oa__wait_queue_nudge(&limiter->wait_queue);
    settle(limiter->options.budget, permit->reserved, cost);
    settle(permit->run_budget, permit->run_reserved, cost);
    if (!limiter->priced || !is_reported(usage))
        return -1;
    return price(limiter, (double)usage->input_tokens, (double)usage->output_tokens, usage);
}

static double price_batched(const oa__limiter *limiter, const oa__usage *usage) {
    return limiter->options.batch_price_factor *
           price(limiter, (double)usage->input_tokens, (double)usage->output_tokens, usage);
}

/* A vendor's batches are outside its rate limits, and the budget applies when a wave is sent. */
static oa_status ask_batched(const oa__model_layer *self, oa__permit *permit, oa__model_call *call,
                             oa_error **err) {
    oa__limiter *limiter = permit->limiter = self->data;
    if (limiter->priced)
        call->batched_estimate = limiter->options.batch_price_factor * estimate_cost(permit, false);
    oa_status status = oa__model_layer_ask(self->next, call, err);
    if (!call->route || !limiter->priced || !call->used.answered || !is_reported(&call->used))
        return status;
    call->used.cost = price_batched(limiter, &call->used);
    OA__LOCKED(&limiter->mutex);
    learn(limiter, permit, &call->used);
    return status;
}

static oa_status answer(const oa__model_layer *self, oa__model_call *call, oa_error **err) {
    oa__permit permit = call->kind->estimate(call->request);
    call->route = oa__vendor_route_of(call->step, oa__model_layer_provider(self));
    call->is_repeated = false;
    if (call->route) {
        oa_status batched = ask_batched(self, &permit, call, err);
        if (call->route)
            return batched;
        oa_error_free(OA_MOVE(*err));
    }
    permit.run_budget = oa__step_budget(call->step);
    OA_TRY(oa__limiter_admit(self->data, &permit, call->cancel, err));
    oa_status status = oa__model_layer_ask(self->next, call, err);
    double cost = oa__limiter_settle(self->data, &permit, call->used.answered ? &call->used : NULL,
                                     status ? *err : NULL);
    if (cost >= 0)
        call->used.cost = cost;
    return status;
}

double oa__limiter_batched_cost(const oa__model_layer *model, const oa__usage *usage) {
    while (model && model->answer != answer)
        model = model->next;
    return model && is_reported(usage) ? price_batched(model->data, usage) : -1;
}

static void free_limiter(void *limiter) {
    oa__limiter_free(limiter);
}

oa_status oa__limit(oa__model_layer *next, const oa_limit_options *options, size_t size,
                    oa__model_layer **out, oa_error **err) {
    oa_limit_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    oa__limiter *limiter = NULL;
    OA_TRY(oa__limiter_new(&known, OA__LIMITER_WINDOW_MS, &limiter, err));
    return oa__model_layer_wrap(next, answer, limiter, free_limiter, out, err);
}
