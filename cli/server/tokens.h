/* The tokens that a server accepts: those of --tokens, and OA_SERVE_TOKEN. Only their digests are
 * kept. Threads: immutable. Reading the file again makes a new set. */
#ifndef CLI_SERVER_TOKENS_H
#define CLI_SERVER_TOKENS_H

#include "server.h"

#define SERVE_MAX_TOKENS 10000
#define SERVE_MAX_TOKEN_NAME_BYTES 100
/* A token with `max_runs` may have twice as many requests open, and this many more. */
#define SERVE_SPARE_REQUESTS 32
#define SERVE_SCOPE_SIZE sizeof "~0123456789abcdef"

/* The rights of `can`. A route's `needs` has those that it asks for. */
enum {
    SERVE_RUN = 1,
    SERVE_READ = 2,
    SERVE_APPROVE = 4,
    SERVE_ALL_RIGHTS = 7
};

typedef struct serve_token {
    const char *name;         /* NULL for OA_SERVE_TOKEN, and for a server that asks for none */
    const oa_value *metadata; /* as the file has it, or NULL */
    oa_value *texts;          /* the same with each value as text, which is how it is compared */
    /* What ends each run id that it chooses: a digest of `texts`, or nothing if that is empty. */
    char scope[SERVE_SCOPE_SIZE];
    unsigned rights;
    uint64_t max_runs; /* 0: any number */
    double budget_per_day;
    oa_budget *budget; /* NULL if it has none */
} serve_token;

/* Threads: any. */
OA_CHECKED oa_status serve_tokens_load(const serve_server *server, serve_tokens **out,
                                       oa_error **err);
serve_tokens *serve_tokens_ref(serve_tokens *tokens);
void serve_tokens_free(serve_tokens *tokens);
OA_DEFINE_AUTO(serve_tokens);

/* How many the file has. */
size_t serve_tokens_count(const serve_tokens *tokens);
/* NULL if there is no such token. A server that asks for none gives anyone one with every right. */
const serve_token *serve_token_by_secret(const serve_tokens *tokens, const char *secret);
const serve_token *serve_token_by_name(const serve_tokens *tokens, const char *name);

/* Such as "approve", for one right. */
const char *serve_right_name(unsigned right);
/* Fails unless a client could send it in a header. `variable` is where it came from. */
OA_CHECKED oa_status serve_check_secret(const char *variable, const char *secret, oa_error **err);
/* A string as it is, and any other value as JSON. NULL if memory ran out. */
oa_value *serve_as_text(const oa_value *value);

/* sharing.c. Fails if two of the tokens that see different runs could share a session, or if a node
 * could change whose a run is. */
OA_CHECKED oa_status serve_check_sharing(const serve_pipeline *pipeline, const serve_token *tokens,
                                         size_t count, oa_error **err);

#endif
