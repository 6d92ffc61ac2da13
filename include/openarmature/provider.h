/** @file
 *  What chat, embedding and rerank providers share: where the server is, and how fast and how much
 *  a caller may spend there.
 *
 *      OA_TRY(oa_budget_new(&(oa_budget_options){.limit = 5.00}, &budget, err));
 *      oa_limit_options limits = {.requests_per_minute = 500, .input_price = 0.15,
 *                                 .output_price = 0.60, .has_price = OA_ON, .budget = budget};
 *      OA_TRY(oa_llm_limit(llm, &limits, &limited, err));
 *
 *  A failure that a server reported has the category of llm-provider §7, the vendor's code as its
 *  type, the server's own text as its message, and the fields
 *  `{status, retry_after_seconds?, quota_exhausted?}`.
 */
#ifndef OPENARMATURE_PROVIDER_H
#define OPENARMATURE_PROVIDER_H

#include <openarmature/http.h>
#include <openarmature/value.h>

OA_BEGIN_DECLS

typedef struct oa_provider_options {
    const char *api;   /**< The wire, such as "anthropic". NULL: "openai". */
    const char *model; /**< Required, except by "scripted". */
    /** With or without the vendor's version (`/v1`) or a final slash. Any other path is kept,
     *  and so is a query. NULL: the vendor's public service. */
    const char *base_url;
    const char *api_key;     /**< NULL or empty: no key is sent. */
    const oa_value *headers; /**< A map of more headers. One of ours of the same name gives way. */
    /** What telemetry calls the server, such as "vllm". NULL: `api`, or the cloud. */
    const char *system;
    oa_http *http;            /**< Referenced. NULL: the defaults of http.h. */
    uint64_t timeout_ms;      /**< For one request, whole. 0: 10 minutes. */
    const oa_value *replies;  /**< For "scripted": the canned replies (docs/providers.md). */
    const char *replies_file; /**< Or a YAML or JSON file of them. */
    /** OA_ON: accept what real servers do against the specification, where the meaning is plain. */
    oa_switch lenient;
    /** How a chat model learns of a response schema. OA_ON: through the wire's own field. OA_OFF:
     *  through the prompt or a forced tool. OA_DEFAULT: the first, unless the server refuses it,
     *  or a lenient "openai" call has tools. */
    oa_switch native_structured_output;

    /** The most texts to embed or rerank in one request. 0: what the vendor allows. */
    uint64_t chunk_size;
    /** For an embedder whose api is "openai" or "tei": put before each text when the `input_type`
     *  is "query", or "document". */
    const char *query_prefix;
    const char *document_prefix;
    /** For "tei": a map from `input_type` to a prompt of the server's, in place of a prefix. */
    const oa_value *prompt_names;

    /** Without an `api_key`: the name of a variable that holds it, which is read now. */
    const char *api_key_env;
    /** Without either: a list of a program and its arguments, which prints the key. It runs at the
     *  first request, and again when the key expires or is refused (docs/clouds.md). */
    const oa_value *api_key_command;
    const char *directory; /**< Where that runs. NULL: the current one. */

    /** "azure", "bedrock", "bedrock-mantle" or "vertex". NULL: the vendor's own API. */
    const char *cloud;
    const char *region;      /**< Bedrock's (NULL: AWS_REGION) or Vertex's (NULL: "global"). */
    const char *project;     /**< Vertex's. */
    const char *api_version; /**< For Azure's dated routes. NULL: its v1 routes. */
    const char *profile; /**< For Bedrock: in AWS's shared files. NULL: as the environment says. */
    /** AWS's shared credentials, or a Google service account's key. NULL: the environment's. */
    const char *credentials_file;
} oa_provider_options;

/** A sum of money that any number of providers draw on. A call holds an estimate of its cost while
 *  it is in flight. One that does not fit waits for this process's other calls to settle, and then
 *  fails with the category `budget_exceeded`.
 *  Threads: synchronised. */
typedef struct oa_budget oa_budget;

/** To keep the total elsewhere, such as in a store that several processes share, give both
 *  callbacks. They run on the calling threads, and calls overlap. */
typedef struct oa_budget_options {
    double limit; /**< In the currency of the prices. */
    /** As one atomic action: adds `amount` to the total and sets `*granted`, unless the total would
     *  then be above `limit`. A failure is the model call's failure. */
    oa_status (*reserve)(double amount, double limit, bool *granted, void *data, oa_error **err);
    /** Adds `cost - reserved` to the total. A failure is logged, and the estimate stands. */
    oa_status (*settle)(double reserved, double cost, void *data, oa_error **err);
    void *data;
    oa_free_fn free_data; /**< Releases `data` with the budget, or at once on failure. */
} oa_budget_options;

OA_API OA_CHECKED oa_status oa_budget_new_sized(const oa_budget_options *options, size_t size,
                                                oa_budget **out, oa_error **err);
static inline OA_CHECKED oa_status oa_budget_new(const oa_budget_options *options, oa_budget **out,
                                                 oa_error **err) {
    return oa_budget_new_sized(options, sizeof *options, out, err);
}
OA_API oa_budget *oa_budget_ref(oa_budget *budget);
OA_API void oa_budget_free(oa_budget *budget);
OA_DEFINE_AUTO(oa_budget);
/** What the calls that settled through this object have cost. */
OA_API double oa_budget_spent(oa_budget *budget);

/** Whatever these say, a 429, or a 503 with `Retry-After`, pauses every caller of the provider. */
typedef struct oa_limit_options {
    uint64_t requests_per_minute; /**< In any 60 seconds. 0: no limit. */
    /** Input and output together. A call counts as its estimate until it reports its usage. */
    uint64_t tokens_per_minute;
    double input_price;  /**< For a million tokens. */
    double output_price; /**< For a million tokens. */
    oa_budget *budget;   /**< Referenced. It needs a price. */
    oa_switch has_price; /**< OA_DEFAULT: if either price is above 0. OA_ON allows a free model. */
    uint32_t reserved;
    double cached_input_price; /**< For a million input tokens read from the vendor's cache. */
    double cache_write_price;  /**< For a million written to it. */
    /** OA_DEFAULT: if that price is above 0. Without one, such tokens cost `input_price`. */
    oa_switch has_cached_input_price, has_cache_write_price;
    /** What a call through a vendor's batch API costs, as a part of its price. 0: a half. */
    double batch_price_factor;
} oa_limit_options;

/** Why further calls would fail as well, until a person steps in. */
typedef enum oa_stop_reason {
    OA_STOP_NONE = 0,
    OA_STOP_CREDENTIALS = 1,
    OA_STOP_QUOTA = 2, /**< The account has run out of credit, which is not a rate limit. */
    OA_STOP_BUDGET = 3
} oa_stop_reason;

/** Looks at the error, which may be NULL, and at all of its causes. */
OA_API oa_stop_reason oa_error_stop_reason(const oa_error *error);

OA_END_DECLS

#endif
