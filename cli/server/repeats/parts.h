/* What the files of this folder share. */
#ifndef CLI_SERVER_REPEATS_PARTS_H
#define CLI_SERVER_REPEATS_PARTS_H

#include "repeats.h"

#define SERVE_DIGEST_SIZE sizeof "0123456789abcdef0123456789abcdef"

/* A request that can be told if it comes again. While a worker looks for its run, it outlives the
 * request. */
struct serve_repeatable {
    serve_server *server;
    const serve_pipeline *pipeline;
    bool has_key;
    char name[SERVE_DIGEST_SIZE];    /* of the key, or else of the content, and whose it is */
    char content[SERVE_DIGEST_SIZE]; /* of all that decides what the request does */
    oa_value *run_id;                /* of the run that it continues, has or would get; or NULL */
    bool continues;

    /* follow.c */
    serve_call *call; /* NULL once the request is over */
    serve_replay replay;
    struct event *timer;
    http_job job;
    bool is_named;   /* the reply's headers have the run's id */
    bool is_looking; /* a worker has the rest */
    oa_value *record;
    bool is_live;
    oa_error *error;
    oa_error *refusal; /* of its own run, which stands unless a twin is found */
    uint64_t began_ms, owned_ms;
};

/* recognise.c */

/* Visits the runs that this request, or an equal one without a key, began. The newest comes first.
 * Threads: a worker's. */
OA_CHECKED oa_status serve_list_begun(const serve_repeatable *self, uint64_t limit,
                                      oa_summary_fn visit, void *data, oa_error **err);
/* Gives the record of the latest run that accepted this request, or NULL. Threads: a worker's. */
OA_CHECKED oa_status serve_find_first(const serve_repeatable *self, oa_value **out, oa_error **err);

/* follow.c */

/* Answers the request with `self->record`, once the handler has returned and that run allows. */
void serve_follow_first(serve_repeatable *self);

/* retries.c */

/* Refuses a retry that has no key, unless to run it can repeat nothing that an earlier try did. */
OA_CHECKED oa_status serve_check_retry(const serve_repeatable *self, oa_error **err);

#endif
