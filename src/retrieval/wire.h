/* The vendors' mappings (retrieval-provider §8). Requests and replies are as
 * sys/retrieval_provider.h describes them, and the caller checks the reply. */
#ifndef OA_RETRIEVAL_WIRE_H
#define OA_RETRIEVAL_WIRE_H

#include "base/error.h"
#include "base/value/builders.h"
#include "provider/endpoint.h"
#include "retrieval/call.h"

/* One vendor's way to embed, or to rerank. */
typedef struct oa__route {
    const char *path; /* NULL if the vendor has none */
    /* `settings` is {model, prefixes: {query?, document?}, prompt_names?}. */
    oa_status (*encode)(const oa_value *settings, const oa_value *request, oa_value **body,
                        oa_error **err);
    oa_status (*decode)(const oa_value *raw, oa_value **reply, oa_error **err);
    uint64_t chunk_size;      /* 0: the server takes any number of texts */
    bool chunk_size_may_rise; /* because it is only the default of a server's own setting */
    bool takes_prefixes, takes_prompt_names;
    uint64_t chunk_tokens; /* the most in one request; 0: any number */
} oa__route;

typedef struct oa__retrieval_wire {
    const char *api;
    oa__vendor vendor;
    oa__route routes[OA__RETRIEVAL_KIND_COUNT];
} oa__retrieval_wire;

extern const oa__retrieval_wire oa__tei_retrieval, oa__jina_retrieval, oa__openai_retrieval,
    oa__cohere_retrieval;

/* Completes a provider that has its `system`, `model` and `chunk_size`, and gives its route's
 * `chunk_tokens`. */
OA_CHECKED oa_status oa__retrieval_connect(oa__retrieval_kind kind,
                                           const oa_provider_options *options,
                                           oa_retrieval_provider *provider, uint64_t *chunk_tokens,
                                           oa_error **err);

/* For the mappings. */

/* A declared field of the config, or NULL. */
const oa_value *oa__route_setting(const oa_value *request, const char *name);
/* The input, each text behind the prefix for its `input_type`. NULL if memory ran out. */
oa_value *oa__route_prefixed_input(const oa_value *settings, const oa_value *request);
/* Gives the vendor's word for the request's `input_type`, or NULL if it has none. `words` is pairs
 * of ours and theirs, and ends with NULL. */
OA_CHECKED oa_status oa__route_input_type(const oa_value *request, const char *const *words,
                                          const char **out, oa_error **err);
/* Adds the extras to a body whose entries the mapping manages. The one under `merged`, which may be
 * NULL, is a list that they add to. `*body` may be NULL, from a builder that ran out of memory. */
OA_CHECKED oa_status oa__route_add_extras(oa_value **body, const oa_value *request,
                                          const char *merged, oa_error **err);
/* Reads OpenAI's answer, or another's like it, whose `usage` counts tokens under that name. */
OA_CHECKED oa_status oa__route_decode_data(const oa_value *raw, const char *counter,
                                           oa_value **reply, oa_error **err);

#endif
