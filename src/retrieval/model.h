/* What an embedder or a reranker is: a provider, or limits around another of its kind. */
#ifndef OA_RETRIEVAL_MODEL_H
#define OA_RETRIEVAL_MODEL_H

#include "base/memory.h"
#include "provider/limiter.h"

#include <openarmature/sys/retrieval_provider.h>

typedef enum oa__retrieval_kind {
    OA__EMBEDDER,
    OA__RERANKER,
    OA__RETRIEVAL_KIND_COUNT
} oa__retrieval_kind;

typedef struct oa__retriever {
    oa__refs refs;
    oa_retrieval_provider provider; /* a wrapper copies the innermost model's, and frees nothing */
    oa_value *identity;             /* {provider, model} */
    struct oa__retriever *inner;    /* these two are NULL unless it is a wrapper */
    oa__limiter *limiter;
} oa__retriever;

/* They differ only so that the compiler tells one from the other. */
struct oa_embedder {
    oa__retriever model;
};
struct oa_reranker {
    oa__retriever model;
};

#endif
