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
    unsigned long retries;           /* the tries before this one, as the client counts them */
    oa_value *run_id;                /* of the run that it continues, has or would get; or NULL */
    bool continues;
    bool may_have_run; /* this try, or an earlier one */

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

/* Gives the record of the latest run that accepted this request, or NULL. Threads: a worker's. */
OA_CHECKED oa_status serve_find_first(const serve_repeatable *self, oa_value **out, oa_error **err);

/* follow.c */

/* Answers the request with `self->record`, once the handler has returned and that run allows. */
void serve_follow_first(serve_repeatable *self);

/* retries.c */

/* Decides what becomes of a retry that has no key. It leaves the run to answer with in
 * `self->record`, or none if the request may run, or else refuses it. */
OA_CHECKED oa_status serve_judge_retry(serve_repeatable *self, oa_error **err);
/* Remembers for a short time that this try started nothing, so that the next may. */
void serve_note_idle_try(const serve_repeatable *self);

#endif
