/* What the llm-provider driver leaves for its assertions. */
#ifndef CONFORMANCE_LLM_PROVIDER_H
#define CONFORMANCE_LLM_PROVIDER_H

#include "runner.h"
#include "support/mock_server.h"

typedef struct provider_call {
    const fx *spec;
    const oa_value *response; /* NULL unless a completion succeeded */
    const oa_error *error;
    bool error_expected;
    size_t first_request;      /* how many the server had had before the call */
    size_t first_token;        /* likewise, of "tokens" */
    const char *inputs_before; /* the call as JSON, before it was made */
} provider_call;

provider_call *latest_call(void);
mock_server *provider_server(void);
/* The JSON bodies of the latest call's requests. */
const oa_value *sent_bodies(void);
/* The body of the latest reply, or NULL if that was a stream. */
const oa_value *last_served_body(void);
/* The response to the latest call, made again unstreamed, to a server that answers with `body`. */
const oa_value *answer_whole(const oa_value *body);

/* The driver also records "spans" (as oa_span_describe() gives them), "tokens" and "retries". */

#endif
