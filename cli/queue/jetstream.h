/* A batch's rows as a JetStream stream, with one consumer that all workers share. The stream keeps
 * acknowledged rows until it is deleted, so after a crash of the server the consumer alone says
 * what is done, and finds whatever it delivers again. Threads: synchronised. */
#ifndef CLI_QUEUE_JETSTREAM_H
#define CLI_QUEUE_JETSTREAM_H

#include "batch/ledger.h"

#include <nats/nats.h>

/* The topic of a notice that says why a worker takes no rows. */
#define QUEUE_REFUSAL "refusal"

enum {
    QUEUE_NAME_SIZE = 48
};

typedef struct queue_server {
    natsConnection *connection;
    jsCtx *context;
} queue_server;

typedef struct row_queue {
    const queue_server *server;
    char stream[QUEUE_NAME_SIZE];
    /* Each sitting has its own, so a worker never gets a row on the terms of an earlier one. */
    char consumer[QUEUE_NAME_SIZE];
    char rows[QUEUE_NAME_SIZE], notices[QUEUE_NAME_SIZE]; /* subjects */
} row_queue;

typedef struct queue_depth {
    int64_t left; /* rows that no worker has acknowledged */
    int64_t held; /* those of them that a worker has taken */
} queue_depth;

/* Once it has connected, it reconnects for as long as the server accepts its credentials. */
OA_CHECKED oa_status queue_connect(queue_server *server, const char *url, oa_error **err);
/* Fails if the connection has ended for good. */
OA_CHECKED oa_status queue_check(const queue_server *server, oa_error **err);
void queue_disconnect(queue_server *server);

row_queue queue_of(const queue_server *server, const batch_ledger *ledger);

/* These fail with OA_ERR_NOT_FOUND if the stream is gone, and with OA_ERR_IO if trying again may
 * help. */
OA_CHECKED oa_status queue_create(const row_queue *queue, uint64_t lease_ms, oa_error **err);
/* Succeeds if there is no stream. */
OA_CHECKED oa_status queue_delete(const row_queue *queue, oa_error **err);
/* Publishing the same job again is harmless. One that is too large is OA_ERR_LIMIT. */
OA_CHECKED oa_status queue_publish(const row_queue *queue, const oa_value *job, oa_error **err);
OA_CHECKED oa_status queue_measure(const row_queue *queue, queue_depth *out, oa_error **err);
/* For natsSubscription_Fetch(), on one thread at a time. */
OA_CHECKED oa_status queue_join(const row_queue *queue, natsSubscription **out, oa_error **err);
OA_CHECKED oa_status queue_read_message(const natsMsg *message, oa_value **out, oa_error **err);

/* Notices tell whoever watches the batch how it goes, and may be lost. One is a map with any of
 * `cost`, `failed`, and a `text` to show unless another had its `topic`. Takes the notice. */
void queue_notify(const row_queue *queue, oa_value *notice);
OA_CHECKED oa_status queue_listen(const row_queue *queue, natsSubscription **notices,
                                  oa_error **err);

#endif
