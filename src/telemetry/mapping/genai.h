/* The newest form of OpenTelemetry's GenAI conventions, which a user opts in to. */
#ifndef OA_TELEMETRY_MAPPING_GENAI_H
#define OA_TELEMETRY_MAPPING_GENAI_H

#include <openarmature/value.h>

/* Whether OTEL_SEMCONV_STABILITY_OPT_IN lists `gen_ai_latest_experimental`. */
bool oa__genai_opted_in(void);

/* These give `[{role, parts}]`, which is payload, so only the gate may call them. The result is
 * null if there is nothing to show, and NULL if memory ran out. */
oa_value *oa__genai_input_messages(const oa_value *messages);
oa_value *oa__genai_output_messages(const oa_value *text, const oa_value *tool_calls,
                                    const oa_value *finish_reason);

#endif
