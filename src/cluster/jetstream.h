/* A batch's rows as a JetStream stream, with one consumer that all workers share. The stream keeps
 * acknowledged rows until it is deleted, so after a crash of the server the consumer alone says
 * what is done, and finds whatever it delivers again. Threads: synchronised. */
#ifndef OA_CLUSTER_JETSTREAM_H
#define OA_CLUSTER_JETSTREAM_H

#include "batch/batch_record.h"

#include <nats/nats.h>

/* The topic of a notice that says why a worker takes no rows. */
#define OA__QUEUE_REFUSAL "refusal"

enum {
    OA__QUEUE_NAME_SIZE = 48
};

typedef struct oa__queue_server {
    natsConnection *connection;
    jsCtx *context;
} oa__queue_server;

typedef struct oa__queue {
    const oa__queue_server *server;
    char stream[OA__QUEUE_NAME_SIZE];
    /* Each execution has its own, so a worker never gets a row on the terms of an earlier one. */
    char consumer[OA__QUEUE_NAME_SIZE];
    char rows[OA__QUEUE_NAME_SIZE], notices[OA__QUEUE_NAME_SIZE]; /* subjects */
} oa__queue;

typedef struct oa__queue_depth {
    int64_t left; /* rows that no worker has acknowledged */
    int64_t held; /* those of them that a worker has taken */
} oa__queue_depth;

/* Once it has connected, it reconnects for as long as the server accepts its credentials. */
OA_CHECKED oa_status oa__queue_connect(oa__queue_server *server, const char *url, oa_error **err);
/* Fails if the connection has ended for good. */
OA_CHECKED oa_status oa__queue_check(const oa__queue_server *server, oa_error **err);
void oa__queue_disconnect(oa__queue_server *server);

oa__queue oa__queue_of(const oa__queue_server *server, const oa__batch_record *saved);

/* These fail with OA_ERR_NOT_FOUND if the stream is gone, and with OA_ERR_IO if trying again may
 * help. */
OA_CHECKED oa_status oa__queue_create(const oa__queue *queue, uint64_t lease_ms, oa_error **err);
/* Succeeds if there is no stream. */
OA_CHECKED oa_status oa__queue_delete(const oa__queue *queue, oa_error **err);
/* Publishing the same job again is harmless. One that is too large is OA_ERR_LIMIT. */
OA_CHECKED oa_status oa__queue_publish(const oa__queue *queue, const oa_value *job, oa_error **err);
OA_CHECKED oa_status oa__queue_measure(const oa__queue *queue, oa__queue_depth *out,
                                       oa_error **err);
/* For natsSubscription_Fetch(), on one thread at a time. */
OA_CHECKED oa_status oa__queue_join(const oa__queue *queue, natsSubscription **out, oa_error **err);
OA_CHECKED oa_status oa__queue_read_message(const natsMsg *message, oa_value **out, oa_error **err);

/* Notices tell whoever watches the batch how it goes, and may be lost. One is a map with any of
 * `cost`, `failed`, and a `text` to show unless another had its `topic`. Takes the notice. */
void oa__queue_notify(const oa__queue *queue, oa_value *notice);
OA_CHECKED oa_status oa__queue_listen(const oa__queue *queue, natsSubscription **notices,
                                      oa_error **err);

#endif
