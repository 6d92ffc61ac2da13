/* A provider that answers from canned replies, in the format that docs/providers.md describes. */
#ifndef OA_LLM_SCRIPTED_H
#define OA_LLM_SCRIPTED_H

#include <openarmature/llm.h>

#define OA__SCRIPT_MAX_BYTES ((size_t)64 << 20)

/* Gives the checked list of replies that the options hold or name. */
OA_CHECKED oa_status oa__script_load(const oa_provider_options *options, oa_value **out,
                                     oa_error **err);
OA_CHECKED oa_status oa__scripted_open(const oa_provider_options *options, oa_llm **out,
                                       oa_error **err);

#endif
