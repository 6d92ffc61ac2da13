/* Makes a conversation fit to send, whatever trimming, a failure or a client has left of it. */
#ifndef OA_LLM_HISTORY_H
#define OA_LLM_HISTORY_H

#include <openarmature/value.h>

typedef enum oa__history_shape {
    OA__HISTORY_ANY,
    OA__HISTORY_ALTERNATING /* for a server that refuses two messages of one role in a row */
} oa__history_shape;

/* docs/providers.md lists the repairs. What cannot be repaired stays, for validation to name, but a
 * malformed message fails here, where its number is still the caller's. */
OA_CHECKED oa_status oa__history_repair(const oa_value *messages, oa__history_shape shape,
                                        oa_value **out, oa_error **err);

#endif
