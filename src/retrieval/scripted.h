/* Models that need no server, for trying and testing: texts are near when they share words. */
#ifndef OA_RETRIEVAL_SCRIPTED_H
#define OA_RETRIEVAL_SCRIPTED_H

#include "retrieval/call.h"

#define OA__SCRIPTED_MAX_DIMENSIONS 16384

/* Completes a provider that has its `system` and `chunk_size`. */
void oa__retrieval_script(oa__retrieval_kind kind, oa_retrieval_provider *provider);

#endif
