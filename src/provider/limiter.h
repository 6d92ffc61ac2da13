/* The layer that holds the limits which the callers of one model share: its rates, the wait after
 * a 429, and a budget. It also prices each request. They are one layer because all of them work
 * from the same estimate, which the replies correct.
 *
 * Threads: synchronised. */
#ifndef OA_PROVIDER_LIMITER_H
#define OA_PROVIDER_LIMITER_H

#include "provider/layer.h"
#include "provider/usage.h"

/* A little over a minute, because the server's clock starts when a request arrives there. */
#define OA__LIMITER_WINDOW_MS 61000

#define OA__BATCH_PRICE_FACTOR 0.5

/* Puts the layer before `next`. `size` is that of the caller's options. */
OA_CHECKED oa_status oa__limit(oa__model_layer *next, const oa_limit_options *options, size_t size,
                               oa__model_layer **out, oa_error **err);

/* What a reply from a vendor's batch costs at the model's price. Negative if that is not known. */
double oa__limiter_batched_cost(const oa__model_layer *model, const oa__usage *usage);

/* The layer's state, which tests drive with a shorter window. */
typedef struct oa__limiter oa__limiter;

OA_CHECKED oa_status oa__limiter_new(const oa_limit_options *options, uint64_t window_ms,
                                     oa__limiter **out, oa_error **err);
void oa__limiter_free(oa__limiter *limiter);
OA_DEFINE_AUTO(oa__limiter);

typedef struct oa__permit {
    int64_t input_tokens;      /* an estimate */
    int64_t max_output_tokens; /* or OA__UNKNOWN_TOKENS */
    oa_budget *run_budget;     /* the invocation's, or NULL */
    /* The limiter's own: */
    oa__limiter *limiter;
    uint64_t number;
    double reserved, run_reserved;
} oa__permit;

/* Waits for the call's turn. Every success needs one oa__limiter_settle(). `err` is not NULL. */
OA_CHECKED oa_status oa__limiter_admit(oa__limiter *limiter, oa__permit *permit,
                                       const oa_cancel *cancel, oa_error **err);

/* `usage` is NULL if nothing came back, and `error` if the request succeeded. What is unknown
 * counts as its estimate against the limits, and so does a request that was given up.
 * Returns the cost, which is negative if there is no price or the server did not say enough. */
double oa__limiter_settle(oa__limiter *limiter, const oa__permit *permit, const oa__usage *usage,
                          const oa_error *error);

#endif
