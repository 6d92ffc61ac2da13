/* The state of a chat call. A provider sees it as the attempt that is under way. */
#ifndef OA_LLM_ATTEMPT_H
#define OA_LLM_ATTEMPT_H

#include "llm/request.h"
#include "llm/think_tags.h"
#include "provider/model_call.h"

/* How the response schema went to the model (graph-engine §6). */
typedef enum oa__output_path {
    OA__PATH_NONE,
    OA__PATH_NATIVE,
    OA__PATH_NATIVE_UNENFORCED,
    OA__PATH_TOOL_COERCION,
    OA__PATH_PROMPT_AUGMENTATION
} oa__output_path;

struct oa_llm_attempt {
    oa__model_call call; /* first, so that the kind's functions can find the rest */
    oa_llm_request given;
    oa__expectations *expectations;
    oa_value *original;   /* the request as the caller gave it */
    oa_value *transcript; /* its messages, and then each invalid output with its correction */
    oa_value *amended;    /* the request of the latest retry */
    int64_t chunk_count;
    uint32_t restarts; /* of a stream within an attempt, when a layer asked a second model */

    /* The remedies (wires/refusals.h) that one wire has found for this call. */
    const void *remedies_owner;
    unsigned remedies;

    /* Of the latest attempt. */
    oa_value *sent; /* the request as its provider got it, or as a wire then adapted it */
    oa__output_path output_path;
    oa__think_splitter splitter;
    const char *retry_reason;
    oa_value *headers;
    oa_value *reported; /* {usage} as the server last gave it, which counts if there is no reply */
    uint64_t first_token_time_ns;
    int64_t streamed_tokens; /* an estimate */
    oa__buffer streamed;     /* the text so far, which an error that ends the stream may quote */
};

/* Refuses a request to stream if the model's provider cannot. */
OA_CHECKED oa_status oa__llm_check_streaming(const oa__model_layer *model, const oa_value *request,
                                             oa_error **err);

/* For a wire: notes what it is sending, for observers. */
void oa__llm_note_sent(oa_llm_attempt *attempt, const oa_value *request, oa__output_path path);
/* The attempt that observers see, which is another's if that one's provider is making this call. */
oa_llm_attempt *oa__llm_outermost(oa_llm_attempt *attempt);
/* The tokens in a map's `usage`. The map may be NULL. */
oa__usage oa__llm_reported_usage(const oa_value *report);

/* Logs a warning if the server promised to enforce the schema and plainly did not. */
void oa__llm_report_ignored_schema(oa_llm_attempt *attempt, const oa_error *failure);

/* The `ask`, `stream` and `describe` of oa__model_kind. */
void oa__llm_stream_reply(oa__model_call *call);
OA_CHECKED oa_status oa__llm_ask(const oa__model_layer *provider, oa__model_call *call,
                                 oa_value **out, oa_error **err);
oa_value *oa__llm_describe(const oa__model_call *call, bool whole);

#endif
