/* The bytes of images, documents and audio never reach an event or a backend, whatever the flags
 * (observability §5.5.5). */
#ifndef OA_LLM_REDACT_H
#define OA_LLM_REDACT_H

#include <openarmature/value.h>

/* The value with a placeholder for each source that holds bytes, at any depth, since states
 * and tool results hold messages too. NULL if memory ran out. */
oa_value *oa__inline_data_redact(const oa_value *value);
/* Some servers quote the request that they refuse. Takes the inline bytes of these messages out of
 * the message of `*err`, and returns its status. */
OA_CHECKED oa_status oa__error_redact(const oa_value *messages, oa_status status, oa_error **err);

#endif
