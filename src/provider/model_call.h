/* One call to a model of any kind, as it passes down the chain, and the one place that reports it:
 * its scopes, its typed event and its part of the run's usage.
 *
 *     oa__model_call_begin(&call, &kind, model, step, cancel);
 *     status = oa__model_call_send(&call, request, retry, &failure);   // once for each chunk
 *     oa__model_call_end(&call, response, failure);
 *     oa__model_call_clear(&call);
 *
 * Threads: one at a time. `err` is never NULL. */
#ifndef OA_PROVIDER_MODEL_CALL_H
#define OA_PROVIDER_MODEL_CALL_H

#include "graph/events/call.h"
#include "provider/fallback.h"
#include "provider/limiter.h"

/* How chat, embedding and reranking differ. */
typedef struct oa__model_kind {
    oa_scope_kind scope;
    oa_event_kind succeeded, failed;
    bool scope_per_attempt; /* otherwise one scope covers the call */

    oa__permit (*estimate)(const oa_value *request);
    /* Lays a config over that of a request. */
    oa_status (*configure)(const oa__model_call *call, oa_value **request, const oa_value *config,
                           oa_error **err);
    /* Calls the provider's own function. */
    oa_status (*ask)(const oa__model_layer *provider, oa__model_call *call, oa_value **out,
                     oa_error **err);
    /* Checks `reply` against the request, and may replace it. */
    oa_status (*check)(oa__model_call *call, oa_error **err);
    /* What `reply`, which may be NULL, says that it used. */
    oa__usage (*measure)(const oa__model_call *call);
    /* Optional. Answers `error` with a correction, which earns a retry whatever the policy says. */
    oa_status (*correct)(oa__model_call *call, bool *corrected, oa_error **err);
    /* Optional. Sets `request` for the attempt after the one that has just failed. */
    oa_status (*amend)(oa__model_call *call, oa_error **err);
    /* Optional. Gives observers the tokens of a `reply` that no provider has streamed. */
    void (*stream)(oa__model_call *call);
    /* The fields for observers, of the latest attempt or the whole call. NULL if memory ran out. */
    oa_value *(*describe)(const oa__model_call *call, bool whole);
} oa__model_kind;

struct oa__model_call {
    /* For layers to read. */
    const oa__model_kind *kind;
    oa_step *step;
    const oa_cancel *cancel;
    const oa_value *request;
    uint32_t attempt_index;

    /* The provider sets these. A layer that answers by itself, as a cache would, sets `reply` and
     * leaves the tokens in `used` alone, so that none count. It may also set `used.cost` to 0, and
     * `answered_by`. */
    oa_value *reply;       /* there may be one after a failure, if it arrived and was refused */
    oa_value *answered_by; /* {provider, model}, which observers are told */
    oa__usage used;        /* by this layer and those after it */
    bool lenient;          /* how to check `reply` */
    bool falling_back;     /* a wire failed only to be asked again another way */

    /* For fallback.c. */
    oa__fallback_choice *choices;
    oa__fallback_choice *choice_with_spare; /* the innermost of this attempt, or NULL */
    uint32_t models_passed;

    /* For record.c. */
    struct oa__attempt_notes *notes; /* or NULL */
    bool is_canned;                  /* a script has answered */
    bool off_record;                 /* the caller keeps what matters of it */
    bool asked_a_model;              /* for any chunk */
    bool always_cached;              /* whatever the run asks for */

    /* Of the latest request, for batches/vendor_queue.h. The limits layer sets the last two. */
    bool is_repeated; /* an earlier run of the step has counted and reported its answer */
    const struct oa__vendor_route *route; /* NULL unless it goes through a vendor's batch */
    double batched_estimate;              /* of its cost there */

    /* For spare.c. Each may be NULL. */
    const oa_value *callers_config;       /* what the caller set over its model's config */
    const oa_retry_options *spares_retry; /* of the spare that this attempt has asked */

    /* For the report. */
    const char *reused_from; /* "cache" or "replay", if no model was asked at all */
    oa__model_layer *model;
    oa__model_call *outer; /* the call whose provider is making this one, which reports for both */
    oa_value *inner_usage; /* each `usage` that such calls gave, which is in `used` already */
    oa__usage counted;     /* the part of `used` that other calls have put in the run's totals */
    oa__usage total;       /* of the attempts that have ended */
    const oa__model_layer *source; /* the last provider whose own `usage` counted, or NULL */
    oa__call *scope;
    oa_error *error; /* of the attempt or the call that has ended */
    char id[OA_ID_SIZE];
    uint64_t started_ns, scope_opened_ns;
    double cost, attempt_cost; /* negative if unknown */
    bool checked, attempt_ended;
    bool repeats_others; /* a provider gave the `usage` of calls on other threads */
};

/* `call` starts as zeros. A NULL `step` is the current one, and a NULL `cancel` is the step's. */
void oa__model_call_begin(oa__model_call *call, const oa__model_kind *kind, oa__model_layer *model,
                          oa_step *step, const oa_cancel *cancel);
/* Sends a request down the chain, and leaves a checked `reply`. `retry` may be NULL. */
OA_CHECKED oa_status oa__model_call_send(oa__model_call *call, const oa_value *request,
                                         oa_retry_options *retry, oa_error **err);
/* `response` is what the caller gets after a success, and `error` is NULL then. */
void oa__model_call_end(oa__model_call *call, const oa_value *response, const oa_error *error);
void oa__model_call_clear(oa__model_call *call);

/* For a layer that asks again after a failure, as retry does: end the attempt,
 * wait if need be, and start the next. */
void oa__model_call_end_attempt(oa__model_call *call, const oa_error *error);
OA_CHECKED oa_status oa__model_call_next_attempt(oa__model_call *call, oa_error **err);

/* Checks `reply`, unless that has been done. */
OA_CHECKED oa_status oa__model_call_check(oa__model_call *call, oa_error **err);
/* Notes that the reply is an earlier call's, and so is free. `source` is a static string. */
void oa__model_call_reuse(oa__model_call *call, const char *source);

/* Notes that `used` has the tokens of a reply that the call's provider is handed. */
void oa__model_call_note_inner(oa__model_call *call, const oa_value *reply);

/* The `answer` of every provider. */
OA_CHECKED oa_status oa__ask_provider(const oa__model_layer *provider, oa__model_call *call,
                                      oa_error **err);

/* These give NULL if memory ran out. */

/* {provider, model, call_id, reused_from?, batched?} */
oa_value *oa__model_call_identity(const oa__model_call *call);
/* {traceparent?, tracestate?} */
oa_value *oa__model_call_headers(const oa__model_call *call);

#endif
