/* What the files of one vendor share. The functions of its table are described in wire.h. */
#ifndef OA_LLM_WIRES_VENDORS_H
#define OA_LLM_WIRES_VENDORS_H

#include "llm/wires/wire.h"

/* OpenAI's two wires. Each function that gives a value gives NULL if memory ran out. */

oa_status oa__openai_stream(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                            oa_error **err);
oa_status oa__responses_stream(const oa__wire_call *call, const oa__exchange *exchange,
                               oa_value **raw, oa_error **err);
oa_status oa__openai_ready(const oa__wire_call *call, const oa_cancel *cancel, oa_error **err);
oa_value *oa__openai_fit_schema(const oa_value *schema);
bool oa__openai_is_strict(const oa_value *schema);
/* A block's address, or its bytes as a `data:` URL. */
oa_value *oa__openai_block_url(const oa_value *block);
/* A document block as `{filename, file_data}`. */
oa_value *oa__openai_file(const oa_value *block);
/* A tool call's arguments, from their text. Null unless they are an object. */
oa_value *oa__openai_arguments(const oa_value *given, bool lenient);
/* One item of a `content` list as a text or thinking block. Null if it has no text. */
oa_value *oa__openai_part(const oa_value *part, const void *unused);

/* Anthropic */

oa_status oa__anthropic_stream(const oa__wire_call *call, const oa__exchange *exchange,
                               oa_value **raw, oa_error **err);
oa_value *oa__anthropic_fit_schema(const oa_value *schema);

/* Gemini */

oa_status oa__gemini_stream(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                            oa_error **err);

#endif
