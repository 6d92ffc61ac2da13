/* What `calls_embed` and `calls_rerank` leave for assertions. */
#ifndef CONFORMANCE_RETRIEVAL_CALLS_H
#define CONFORMANCE_RETRIEVAL_CALLS_H

#include "graph/graph.h"
#include "support/mock_server.h"

/* A recorded list of {texts, response, error}. `error` is a category. */
#define RETRIEVAL_CALLS "retrieval_calls"

/* The server behind the case's `mock_embedding` or, if it reranks, its `mock_rerank`. */
mock_server *retrieval_server(void);
/* The `base_url` that the case gave its provider, for which that server stands in. */
const char *retrieval_base_url(void);

#endif
