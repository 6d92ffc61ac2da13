/* From what a caller gives to the request that a provider receives (llm-provider §5 and §6). */
#ifndef OA_LLM_REQUEST_H
#define OA_LLM_REQUEST_H

#include "schema/schema.h"

#include <openarmature/llm.h>

/* The declared fields of a config. */
typedef enum oa__setting {
    OA__TEMPERATURE,
    OA__MAX_TOKENS,
    OA__TOP_P,
    OA__SEED,
    OA__FREQUENCY_PENALTY,
    OA__PRESENCE_PENALTY,
    OA__STOP_SEQUENCES,
    OA__SETTING_COUNT
} oa__setting;

const char *oa__setting_name(oa__setting setting);

/* The schemas that a reply must fit. Zero is empty. */
typedef struct oa__expectations {
    oa__schema *output;    /* or NULL */
    oa_value *tool_places; /* each tool's name, to its index in `parameters` */
    oa__schema **parameters;
    size_t count;
} oa__expectations;

void oa__expectations_clear(oa__expectations *expectations);

/* Gives the value that oa_llm_attempt_request() describes, even when the request is then found to
 * be a `provider_invalid_request`, so that the failure can be reported with it. With `lenient`,
 * its messages are a repaired history. */
OA_CHECKED oa_status oa__request_read(const oa_llm_request *given, bool lenient, oa_value **out,
                                      oa__expectations *expectations, oa_error **err);
/* Lays a partial config over the request's `config` and `extras`. */
OA_CHECKED oa_status oa__request_configure(oa_value **request, const oa_value *config,
                                           oa_error **err);

#endif
