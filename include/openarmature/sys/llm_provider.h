/** @file
 *  A chat provider of your own. It makes one request to a model; oa_llm_complete() does the
 *  validation, retries, structured-output checks, limits and telemetry around it.
 *
 *      static oa_status greet(oa_llm_attempt *call, void *data, oa_value **out, oa_error **err) {
 *          *out = oa_value_pack("{s:{s:s, s:s}, s:s}", "message", "role", "assistant",
 *                               "content", "Hello.", "finish_reason", "stop");
 *          return *out ? OA_OK : OA_ERR_NOMEM;
 *      }
 *      oa_llm_provider provider = {.system = "mine", .model = "hello-1", .complete = greet};
 *      OA_TRY(oa_llm_new(&provider, &llm, err));
 *
 *  examples/custom_provider.c is a whole program, and examples/custom_layer.c has a provider that
 *  wraps other models.
 */
#ifndef OPENARMATURE_SYS_LLM_PROVIDER_H
#define OPENARMATURE_SYS_LLM_PROVIDER_H

#include <openarmature/llm.h>

OA_BEGIN_DECLS

/** One request. Threads: one at a time, until `complete` returns. */
typedef struct oa_llm_attempt oa_llm_attempt;

/** {messages, tools?, tool_choice?, response_schema?, config, extras, stream, prompt_cache?},
 *  already validated. `config` has only the declared fields that are set, and `extras` the rest. */
OA_API const oa_value *oa_llm_attempt_request(const oa_llm_attempt *attempt);
/** End every wait when this says so. May be NULL. */
OA_API const oa_cancel *oa_llm_attempt_cancel(const oa_llm_attempt *attempt);
/** The headers that put the request in the run's trace: {traceparent?, tracestate?}. */
OA_API const oa_value *oa_llm_attempt_headers(const oa_llm_attempt *attempt);

typedef enum oa_delta_kind {
    OA_DELTA_CONTENT = 0,
    OA_DELTA_REASONING = 1
} oa_delta_kind;

/** Passes a piece of a streamed reply, a string, to observers. Anything else is ignored. */
OA_API void oa_llm_attempt_emit(oa_llm_attempt *attempt, oa_delta_kind kind, const oa_value *delta);

/** Makes your provider a layer: hands the request to another model, as part of the same attempt.
 *  Observers see one scope, which names the last model that was asked, and the run's usage counts
 *  each request once. It may be called again, such as for a second model after a failure.
 *  @param request  NULL, or a changed copy of oa_llm_attempt_request() in the same shape. It is not
 *      validated again, and the reply must still fit the caller's tools and schema.
 *  @param[out] out A reply that `complete` can return. */
OA_API OA_CHECKED oa_status oa_llm_attempt_forward(oa_llm_attempt *attempt, oa_llm *next,
                                                   const oa_value *request, oa_value **out,
                                                   oa_error **err);

/** `err` is never NULL. Threads: the functions run on the callers', and calls overlap. */
typedef struct oa_llm_provider {
    const char *system; /**< Required: what telemetry calls the provider. */
    const char *model;  /**< Required. */
    /** Required. Fail with a category of llm-provider §7, and the fields of provider.h if you have
     *  them.
     *  @param[out] out {message, finish_reason, usage?, raw?, response_id?, response_model?}.
     *      Its `usage` counts in the run, unless it repeats the counts that other models gave you.
     */
    oa_status (*complete)(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err);
    /** NULL: always ready. */
    oa_status (*ready)(const oa_cancel *cancel, void *data, oa_error **err);
    void *data;
    oa_free_fn free_data; /**< Releases `data` with the model, or at once on failure. */
    oa_switch streams;    /**< OA_ON if `complete` honours `stream`. Otherwise that is refused. */
    oa_switch lenient;    /**< As in oa_provider_options. */
} oa_llm_provider;

OA_API OA_CHECKED oa_status oa_llm_new_sized(const oa_llm_provider *provider, size_t size,
                                             oa_llm **out, oa_error **err);
static inline OA_CHECKED oa_status oa_llm_new(const oa_llm_provider *provider, oa_llm **out,
                                              oa_error **err) {
    return oa_llm_new_sized(provider, sizeof *provider, out, err);
}

OA_END_DECLS

#endif
