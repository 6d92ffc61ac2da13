/** @file
 *  Chat models (llm-provider). Messages, tools, config and responses are plain values in the
 *  specification's shapes.
 *
 *      OA_AUTO(oa_llm) llm = NULL;
 *      OA_TRY(oa_llm_open(&(oa_provider_options){.base_url = url, .model = "qwen3"}, &llm, err));
 *      OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", "Hi");
 *      OA_AUTO(oa_value) response = NULL;
 *      OA_TRY(oa_llm_complete(llm, &(oa_llm_request){.messages = messages}, &response, err));
 *      puts(oa_value_string(oa_value_get(response, "text")));
 *
 *  Observers see each request to the model as an OA_SCOPE_LLM, and each call end with one
 *  OA_EVENT_LLM_COMPLETION or OA_EVENT_LLM_FAILED. These and the closing scope have the fields
 *  below. One that is unknown or does not apply is null.
 *
 *  - `call_id`, `provider`, `model`, `latency_ms` (the whole call's, or on a scope that request's).
 *  - `input_messages` (inline images redacted), `request_params`, `request_extras`: what the
 *    last request sent, with any corrections, overrides and directive for the schema.
 *  - `structured_output_path`: "native", "native_unenforced", "tool_coercion" or
 *    "prompt_augmentation", if a wire sent a schema.
 *  - `active_prompt` {name, version, label, template_hash, rendered_hash}, `active_prompt_group`
 *    {group_name}, and the prompt's `token_budget` and `observability_entities`.
 *  - `response_id`, `response_model`, `finish_reason`, `usage`, `output_content` (the text),
 *    `output_tool_calls` [{id, name, arguments}]: after a success or `structured_output_invalid`.
 *  - `cost`, if the model has a price: the whole call's, or on a scope that request's.
 *  - `first_token_time_ns`, since the Unix epoch, if the reply was streamed.
 *  - `streamed_text`: only if a stream failed, the reasoning and the text that it had given.
 *  - `llm_attempt_index` from 0, and `retry_reason` ("transient" or "reask") from 1.
 *  - `error_category`, `error_type`, `error_message`: only on a failure.
 *
 *  OA_EVENT_LLM_TOKEN has {call_id, provider, model, chunk_index, delta_kind, delta,
 *  llm_attempt_index}. When the last of those changes, the reply has started again.
 *
 *  Threads: synchronised. Calls on one model run side by side.
 */
#ifndef OPENARMATURE_LLM_H
#define OPENARMATURE_LLM_H

#include <openarmature/middleware.h>
#include <openarmature/provider.h>

OA_BEGIN_DECLS

typedef struct oa_llm oa_llm;

OA_API OA_CHECKED oa_status oa_llm_open_sized(const oa_provider_options *options, size_t size,
                                              oa_llm **out, oa_error **err);
/** Opens a model whose `api` is "openai", "openai-responses", "anthropic", "gemini" or "scripted".
 *  It sends nothing. For a provider of your own, see sys/llm_provider.h. */
static inline OA_CHECKED oa_status oa_llm_open(const oa_provider_options *options, oa_llm **out,
                                               oa_error **err) {
    return oa_llm_open_sized(options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_llm_limit_sized(oa_llm *inner, const oa_limit_options *options,
                                               size_t size, oa_llm **out, oa_error **err);
/** Wraps a model, which it references, in limits that every caller of the result shares. */
static inline OA_CHECKED oa_status oa_llm_limit(oa_llm *inner, const oa_limit_options *options,
                                                oa_llm **out, oa_error **err) {
    return oa_llm_limit_sized(inner, options, sizeof *options, out, err);
}

/** Joins models, which it references, into one that asks them in order. A call goes on to the next
 *  when the quota of one is spent, or when it is down and the call's `retry` has run out. Later
 *  calls then pass over it for 30 seconds. Give each model its own limits and price first. */
OA_API OA_CHECKED oa_status oa_llm_fallback(oa_llm *const *models, size_t count, oa_llm **out,
                                            oa_error **err);

OA_API oa_llm *oa_llm_ref(oa_llm *llm);
OA_API void oa_llm_free(oa_llm *llm);
OA_DEFINE_AUTO(oa_llm);

/** Asks the server whether the model is there and loaded. @param cancel May be NULL. */
OA_API OA_CHECKED oa_status oa_llm_ready(oa_llm *llm, const oa_cancel *cancel, oa_error **err);

/** Writes the user message that asks a model to correct its structured output.
 *  @param failure   Its fields are {response_schema, output_content, error_message, finish_reason,
 *                   usage}. `error_message` lists every violation.
 *  @param[out] out  The message's content, which the library frees.
 *  Threads: the caller's. */
typedef oa_status (*oa_reask_fn)(const oa_error *failure, void *data, oa_value **out,
                                 oa_error **err);

/** Every value is borrowed for the call, and a null one counts as absent. */
typedef struct oa_llm_request {
    /** Required: [{role, content, tool_calls?, tool_call_id?, is_error?}] */
    const oa_value *messages;
    const oa_value *tools;       /**< [{name, description, parameters}] */
    const oa_value *tool_choice; /**< "auto", "required", "none" or {type: "tool", name} */
    /** {temperature, max_tokens, top_p, seed, frequency_penalty, presence_penalty, stop_sequences}.
     *  Any other key, and each entry of the map `extras`, goes to the server as it is. */
    const oa_value *config;
    const oa_value *response_schema; /**< The JSON Schema of an object. */

    /** NULL: one attempt. Its callbacks get a step with the record's `data` and the call's attempt
     *  index, which is only for reading. A wait is never shorter than the server's Retry-After. */
    const oa_retry_options *retry;
    /** A list of partial configs, one for each retry. The last carries forward. */
    const oa_value *per_attempt_override;
    oa_reask_fn reask; /**< Lets `retry` follow a `structured_output_invalid` with a correction. */
    void *data;        /**< For `reask`. */

    oa_step *step;           /**< The run to report to. NULL: oa_step_current(), if any. */
    const oa_cancel *cancel; /**< NULL: the step's. */
    /** The rendered prompt (prompt.h) that the messages came from, for observers to name. */
    const oa_value *prompt;
    oa_switch stream; /**< OA_ON: observers get OA_EVENT_LLM_TOKEN as text arrives. */
    uint32_t reserved;
    /** OA_ON: asks Claude to cache the tools, the system message and a conversation so far. The
     *  other vendors cache unasked. */
    oa_switch prompt_cache;
    uint32_t reserved_2;

    /** 0: every message is sent. Otherwise old turns are left out, to keep the request within about
     *  this many tokens, and more of them if the server then says that it is too long. With
     *  OA_UNLIMITED only the latter happens. Keep all your messages, and the response's `message`
     *  unchanged, since it may note the cut. docs/conversations.md has the rules. */
    uint64_t history_max_tokens;
    oa_llm *summarizer;                /**< Summarises the turns that are left out. May be NULL. */
    const oa_value *summarizer_config; /**< Its `config`. */
} oa_llm_request;

OA_API OA_CHECKED oa_status oa_llm_complete_sized(oa_llm *llm, const oa_llm_request *request,
                                                  size_t size, size_t retry_size, oa_value **out,
                                                  oa_error **err);
/** Asks for the next assistant message, and blocks until all of it has arrived.
 *  @param[out] out {message, finish_reason, usage, raw, text, parsed?, stop_reason?, response_id?,
 *      response_model?, cost?}. `text` is the message's text without its reasoning, and may be
 *      empty. `stop_reason` is the server's own word for the ending, or "refusal". Send `message`
 *      back unchanged on the next turn, since it may hold what the server wants to see again.
 *      `usage` has these counts of tokens. If the server gave none, one of the first three is null,
 *      and any other is absent.
 *      - `prompt_tokens`: the whole prompt, cached or not.
 *      - `completion_tokens`: the whole output, reasoning included.
 *      - `total_tokens`.
 *      - `cached_tokens`: the part of the prompt that was read from the vendor's cache.
 *      - `cache_creation_tokens`: the part that was written to it.
 *      - `reasoning_tokens`: the part of the output that was reasoning.
 *  @return A failure has a category of llm-provider §7, or `budget_exceeded`. When a tool call does
 *      not fit `tools`, the `provider_invalid_response` has the whole reply as its field
 *      `response`. */
static inline OA_CHECKED oa_status oa_llm_complete(oa_llm *llm, const oa_llm_request *request,
                                                   oa_value **out, oa_error **err) {
    return oa_llm_complete_sized(llm, request, sizeof *request, sizeof(oa_retry_options), out, err);
}

OA_END_DECLS

#endif
