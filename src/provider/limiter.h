/* The limits that the callers of one model share: its rates, the pause after a 429, and a budget.
 *
 *     oa__permit permit = {.input_tokens = oa__estimate_tokens(input), .max_output_tokens = 0};
 *     OA_TRY(oa__limiter_admit(limiter, &permit, cancel, err));
 *     ... make the request ...
 *     double cost = oa__limiter_settle(limiter, &permit, &usage, error);
 *
 * Threads: synchronised. */
#ifndef OA_PROVIDER_LIMITER_H
#define OA_PROVIDER_LIMITER_H

#include <openarmature/cancel.h>
#include <openarmature/provider.h>

/* A little over a minute, because the server's clock starts when a request arrives there. */
#define OA__LIMITER_WINDOW_MS 61000
/* A count of tokens that is not known, or not bounded. */
#define OA__UNKNOWN_TOKENS INT64_C(-1)

typedef struct oa__limiter oa__limiter;

OA_CHECKED oa_status oa__limiter_new(const oa_limit_options *options, uint64_t window_ms,
                                     oa__limiter **out, oa_error **err);
void oa__limiter_free(oa__limiter *limiter);
OA_DEFINE_AUTO(oa__limiter);

/* A figure that a server reported, or OA__UNKNOWN_TOKENS if it is absent or malformed. */
int64_t oa__token_count(const oa_value *counter);
/* About how many tokens the text in a value makes. */
int64_t oa__estimate_tokens(const oa_value *value);

typedef struct oa__permit {
    int64_t input_tokens;      /* an estimate */
    int64_t max_output_tokens; /* or OA__UNKNOWN_TOKENS */
    /* The limiter's own: */
    oa__limiter *limiter;
    uint64_t number;
    double reserved;
} oa__permit;

/* Waits for the call's turn. Every success needs one oa__limiter_settle(). `err` is not NULL. */
OA_CHECKED oa_status oa__limiter_admit(oa__limiter *limiter, oa__permit *permit,
                                       const oa_cancel *cancel, oa_error **err);

typedef struct oa__usage {
    int64_t input_tokens;            /* as the server reported them, or OA__UNKNOWN_TOKENS */
    int64_t output_tokens;           /* likewise */
    int64_t estimated_output_tokens; /* from what arrived */
} oa__usage;

/* `usage` is NULL if nothing came back, and `error` if the request succeeded. What is unknown
 * counts as its estimate against the limits, and so does a request that was given up.
 * Returns the cost, which is negative if there is no price or the server did not say enough. */
double oa__limiter_settle(oa__limiter *limiter, const oa__permit *permit, const oa__usage *usage,
                          const oa_error *error);

#endif
