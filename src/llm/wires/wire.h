/* A vendor's mapping (llm-provider §8), and the one request path that all of them share. */
#ifndef OA_LLM_WIRES_WIRE_H
#define OA_LLM_WIRES_WIRE_H

#include "llm/message.h"
#include "llm/request.h"
#include "llm/wires/refusals.h"
#include "provider/batches/vendor_queue.h"

#include <openarmature/sys/llm_provider.h>

/* One request, after any fallback for structured output has been applied. Absent values are NULL.
 */
typedef struct oa__wire_call {
    const oa__endpoint *endpoint;
    const char *model;
    const char *server; /* stands for the base URL in a message's `replay` */
    oa_llm_attempt *attempt;
    const oa_value *messages, *tools, *tool_choice, *response_schema, *config, *extras;
    unsigned remedies; /* for what this server has refused */
    bool stream, lenient, prompt_cache;
    oa_value **unfinished; /* optional: gets the outer fields of a stream that breaks off */
} oa__wire_call;

typedef struct oa__wire {
    const char *api;
    oa__vendor vendor;
    const oa__refusal_rule *refusals;
    const oa__batch_api *batches;
    const char *audio_types; /* such as "wav, mpeg" for audio/wav and audio/mpeg; NULL for none */
    bool falls_back_on_tool; /* rather than on the prompt, when the caller has no tools */
    /* Some of its servers force every reply to fit the schema, so that no tool is ever called. */
    bool schema_may_silence_tools;

    /* Optional, for lenient mode. The response schema as the server takes it; null if it cannot. */
    oa_value *(*fit_schema)(const oa_value *schema);
    /* Whether the server will enforce this response schema. NULL: always. */
    bool (*enforces)(const oa_value *schema);
    /* Whether `encode` sends this block of an assistant message. NULL: only if it has text to say.
     */
    bool (*sends_block)(const oa__wire_call *call, const oa_value *message, const oa_value *block);

    void (*path)(const oa__wire_call *call, oa__buffer *out);
    oa_status (*encode)(const oa__wire_call *call, oa_value **body, oa_error **err);
    /* Assembles a stream into the answer that the server would have given whole. */
    oa_status (*stream)(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                        oa_error **err);
    /* Gives {message, usage, response_id, response_model} and what oa__wire_end() adds. */
    oa_status (*decode)(const oa__wire_call *call, const oa_value *raw, oa_value **out,
                        oa_error **err);
    /* Only the `usage`, of an answer that may be unfinished or an error. */
    oa_value *(*usage)(const oa__wire_call *call, const oa_value *raw);
    /* Only the endpoint, the model and `lenient` are set in the call. */
    oa_status (*ready)(const oa__wire_call *call, const oa_cancel *cancel, oa_error **err);
} oa__wire;

extern const oa__wire oa__openai_wire, oa__responses_wire, oa__anthropic_wire, oa__gemini_wire;

OA_CHECKED oa_status oa__wire_open(const oa__wire *wire, const oa_provider_options *options,
                                   oa_llm **out, oa_error **err);

/* Fails as encoding a request with these {messages, config, extras} would. It passes a model that
 * is no wire, and unless `is_whole` it passes a required setting that is absent. */
OA_CHECKED oa_status oa__wire_check_settings(const oa_llm *llm, const oa_value *request,
                                             bool is_whole, oa_error **err);

/* Fills in how the model's calls reach its vendor's batch API, all but the `name`.
 * OA_ERR_UNSUPPORTED says why they cannot. */
OA_CHECKED oa_status oa__wire_find_route(const oa__model_layer *model, oa__vendor_route *route,
                                         oa_error **err);
/* What a reply in the route's batch has cost. Negative if that is not known. */
OA_CHECKED oa_status oa__wire_batched_cost(const oa__vendor_route *route, const oa_value *raw,
                                           double *out, oa_error **err);

/* For the mappings. */

typedef struct oa__wire_settings {
    const char *names[OA__SETTING_COUNT]; /* NULL for one that the vendor lacks */
    bool has_stream_flag;
    bool stop_may_be_string;
} oa__wire_settings;

/* Adds the config and the extras to a map whose entries the mapping manages, under the collision
 * rules of §6. `*target` may be NULL, from a builder that ran out of memory. */
OA_CHECKED oa_status oa__wire_configure(const oa__wire_call *call,
                                        const oa__wire_settings *settings, oa_value **target,
                                        oa_error **err);

/* Sets `(*body)[outer][key]`, beside what the extras have put under `outer`. Takes the value. */
OA_CHECKED oa_status oa__wire_set_inside(oa_value **body, const char *outer, const char *key,
                                         oa_value *value, oa_error **err);
/* How to write a body or a schema: a model writes an object's properties in the schema's order. */
unsigned oa__wire_json_flags(const oa__wire_call *call);

/* A server's word for why a reply ended. A table of these ends with an empty row. */
typedef struct oa__wire_ending {
    const char *theirs, *ours;
    bool needs_lenient; /* the specification maps it to "error" */
    const char *fault;  /* for "error": the category of the failure, in lenient mode */
} oa__wire_ending;

/* Adds `finish_reason`, `stop_reason` and `fault` to a reply. A word that is not in the table gives
 * "error" and is not worth a retry. `*reply` becomes NULL if memory runs out. */
void oa__wire_end(const oa__wire_call *call, const oa_value *word, const oa__wire_ending *table,
                  oa_value **reply);
/* Then marks the reply as a refusal. A NULL `finish_reason` leaves that as it is. */
void oa__wire_end_refused(const char *finish_reason, oa_value **reply);

/* Adds a counter that the server may have left out. An unknown `count` stays unknown. */
int64_t oa__wire_add_tokens(int64_t count, const oa_value *more);
OA_CHECKED oa_status oa__wire_malformed(const char *what, oa_error **err);

/* Saves those of `keys` that a part of the answer has in the record made from it, as `replay`. */
void oa__wire_keep(const oa__wire_call *call, oa_value **record, const oa_value *part,
                   const char *const *keys);
/* Puts them back in the part of a request, if it goes to the server that gave them. */
void oa__wire_replay(const oa__wire_call *call, oa_value **part, const oa_value *record);

/* For an API whose reply is one list of blocks and tool calls. Each converter gives null for what
 * is not its own. A call that came before some block gets `position`, the number of blocks before
 * it, and a message with signed reasoning gets `replay: {api}`. */
oa_value *oa__wire_decode_parts(const oa__wire *wire, const oa_value *parts,
                                oa__convert_fn decode_block, oa__convert_fn decode_tool_call);
/* The reverse, in the same order, with only the blocks that the wire sends. */
oa_value *oa__wire_encode_parts(const oa__wire *wire, const oa__wire_call *call,
                                const oa_value *message, oa__convert_fn encode_block,
                                oa__convert_fn encode_tool_call);
bool oa__wire_sends_block(const oa__wire *wire, const oa__wire_call *call, const oa_value *message,
                          const oa_value *block);
/* Whether the message's reasoning may go to this API. One without a mark is taken to be its own. */
bool oa__wire_owns_reasoning(const oa__wire *wire, const oa__wire_call *call,
                             const oa_value *message);

/* Converts the run of tool messages at `*index` into a list, and moves `*index` past it. */
oa_value *oa__wire_tool_results(const oa_value *messages, size_t *index, oa__convert_fn convert,
                                const void *context);
/* A tool call's arguments, or an empty map for those that could not be parsed. */
oa_value *oa__wire_arguments(const oa_value *tool_call);

/* Appends "models/" and the model's name. */
void oa__wire_model_path(const oa__wire_call *call, oa__buffer *out);
/* A `ready` that gets that path. */
oa_status oa__wire_look_up_model(const oa__wire_call *call, const oa_cancel *cancel,
                                 oa_error **err);

#endif
