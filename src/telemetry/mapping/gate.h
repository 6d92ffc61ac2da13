/* The one exit for harvested content (proposals 0118, 0119 and 0125). A mapping can only name such
 * content. oa__gate_pass() alone finds it in an event, and applies the observer's flag, then image
 * redaction or the masking of quotations, then the observer's cap. */
#ifndef OA_TELEMETRY_MAPPING_GATE_H
#define OA_TELEMETRY_MAPPING_GATE_H

#include "telemetry/mapping/attributes.h"

#include <openarmature/telemetry.h>

typedef enum oa__harvest {
    OA__NO_HARVEST,
    OA__INPUT_MESSAGES,
    OA__LLM_EXTRAS,
    OA__OUTPUT_CONTENT,
    OA__OUTPUT_TOOL_CALLS,
    OA__INPUT_STRINGS,
    OA__EMBEDDING_EXTRAS,
    OA__OUTPUT_VECTORS,
    OA__QUERY,
    OA__DOCUMENTS,
    OA__QUERY_AND_DOCUMENTS,
    OA__OUTPUT_RESULTS,
    OA__TOOL_ARGUMENTS,
    OA__TOOL_RESULT,
    OA__INITIAL_STATE,
    OA__FINAL_STATE,
    OA__ERROR_TEXT,
    OA__GENAI_INPUT_MESSAGES,
    OA__GENAI_OUTPUT_MESSAGES,
    OA__HARVEST_COUNT
} oa__harvest;

typedef enum oa__backend {
    OA__OTEL,
    OA__LANGFUSE,
    OA__BACKEND_COUNT
} oa__backend;

/* An observer's privacy options, with the defaults filled in. */
typedef struct oa__gate {
    oa__backend backend;
    size_t cap;
    bool disable_provider_payload;
    bool disable_state_payload;
    bool disable_exception_message;
    bool verbatim_exception_message; /* that flag was switched off on purpose */
    bool disable_llm_spans;
    bool genai_latest; /* OTEL_SEMCONV_STABILITY_OPT_IN asks for the newest GenAI attributes */
    oa_trace_hook_fn input_hook;
    oa_trace_hook_fn output_hook;
    void *hook_data;
} oa__gate;

OA_CHECKED oa_status oa__gate_for_otel(const oa_otel_options *options, oa__gate *out,
                                       oa_error **err);
OA_CHECKED oa_status oa__gate_for_langfuse(const oa_langfuse_options *options, oa__gate *out,
                                           oa_error **err);

typedef struct oa__passed {
    oa_datum text; /* absent if the content is withheld, or the event has none */
    bool is_json;  /* a whole document, which one that was cut is not */
} oa__passed;

oa__passed oa__gate_pass(const oa__gate *gate, oa__harvest harvest, const oa_event *event,
                         oa__attributes *attributes);

/* The same for the reason in one check's {score, reason?}, which belongs to no event. */
oa_datum oa__gate_pass_reason(const oa__gate *gate, const oa_value *check,
                              oa__attributes *attributes);

/* The list that telemetry.h describes. */
OA_CHECKED oa_status oa__gate_describe(const oa__gate *gate, oa_value **out, oa_error **err);

#endif
