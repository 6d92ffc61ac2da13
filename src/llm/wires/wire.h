/* A vendor's mapping (llm-provider §8), and the one request path that all of them share. */
#ifndef OA_LLM_WIRES_WIRE_H
#define OA_LLM_WIRES_WIRE_H

#include "llm/message.h"
#include "llm/request.h"
#include "provider/endpoint.h"

#include <openarmature/sys/llm_provider.h>

/* One request, after any fallback for structured output has been applied. Absent values are NULL.
 */
typedef struct oa__wire_call {
    const oa__endpoint *endpoint;
    const char *model;
    const char *server; /* stands for the base URL in a message's `replay` */
    oa_llm_attempt *attempt;
    const oa_value *messages, *tools, *tool_choice, *response_schema, *config, *extras;
    bool stream, lenient;
} oa__wire_call;

typedef struct oa__wire {
    const char *api;
    oa__vendor vendor;
    /* How a server that refuses native structured output names it. */
    const char *schema_words[2];
    bool falls_back_on_tool; /* rather than on the prompt, when the caller has no tools */
    /* Some of its servers force every reply to fit the schema, so that no tool is ever called. */
    bool schema_may_silence_tools;

    void (*path)(const oa__wire_call *call, oa__buffer *out);
    oa_status (*encode)(const oa__wire_call *call, oa_value **body, oa_error **err);
    /* Assembles a stream into the answer that the server would have given whole. */
    oa_status (*stream)(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                        oa_error **err);
    /* Gives {message, finish_reason, usage, response_id, response_model}. */
    oa_status (*decode)(const oa__wire_call *call, const oa_value *raw, oa_value **out,
                        oa_error **err);
    /* Only the endpoint, the model and `lenient` are set in the call. */
    oa_status (*ready)(const oa__wire_call *call, const oa_cancel *cancel, oa_error **err);
} oa__wire;

extern const oa__wire oa__openai_wire, oa__anthropic_wire, oa__gemini_wire;

OA_CHECKED oa_status oa__wire_open(const oa__wire *wire, const oa_provider_options *options,
                                   oa_llm **out, oa_error **err);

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

typedef struct oa__wire_word {
    const char *theirs, *ours;
} oa__wire_word;

/* The table ends with an empty row. A word that is not in it gives "error". */
const char *oa__wire_finish_reason(const oa_value *word, const oa__wire_word *table);
/* Adds a counter that the server may have left out. An unknown `count` stays unknown. */
int64_t oa__wire_add_tokens(int64_t count, const oa_value *more);
OA_CHECKED oa_status oa__wire_malformed(const char *what, oa_error **err);

/* Saves those of `keys` that a part of the answer has in the record made from it, as `replay`. */
void oa__wire_keep(const oa__wire_call *call, oa_value **record, const oa_value *part,
                   const char *const *keys);
/* Puts them back in the part of a request, if it goes to the server that gave them. */
void oa__wire_replay(const oa__wire_call *call, oa_value **part, const oa_value *record);

/* Converts the run of tool messages at `*index` into a list, and moves `*index` past it. */
oa_value *oa__wire_tool_results(const oa_value *messages, size_t *index, oa__convert_fn convert,
                                const void *context);
/* The text of the system message, or NULL. */
const oa_value *oa__wire_system(const oa__wire_call *call);
/* A tool call's arguments, or an empty map for those that could not be parsed. */
oa_value *oa__wire_arguments(const oa_value *tool_call);

/* Appends "models/" and the model's name. */
void oa__wire_model_path(const oa__wire_call *call, oa__buffer *out);
/* A `ready` that gets that path. */
oa_status oa__wire_look_up_model(const oa__wire_call *call, const oa_cancel *cancel,
                                 oa_error **err);

#endif
