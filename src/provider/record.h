/* The layer that keeps each request on record, and answers from the cache or a recording. */
#ifndef OA_PROVIDER_RECORD_H
#define OA_PROVIDER_RECORD_H

#include "provider/layer.h"

/* What the layer has noted of the attempts that have ended. */
typedef struct oa__attempt_notes oa__attempt_notes;

/* A layer for one call, which borrows `next`. */
oa__model_layer oa__record_layer(oa__model_layer *next);
/* Notes an attempt as it ends, while `call->used` is still its own. */
void oa__record_attempt(oa__model_call *call);
/* The key under which the cache had no reply for the call, or NULL if it was not asked. */
const char *oa__record_missed_key(const oa__model_call *call);

#endif
