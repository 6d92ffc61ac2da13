/* Inline images never reach an event or a backend, whatever the flags (observability §5.5.5). */
#ifndef OA_LLM_REDACT_H
#define OA_LLM_REDACT_H

#include <openarmature/value.h>

/* The value with a placeholder for each image source that holds bytes, at any depth, since states
 * and tool results hold messages too. NULL if memory ran out. */
oa_value *oa__images_redact(const oa_value *value);

#endif
