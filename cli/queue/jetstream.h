/* The rows of one sitting of a batch, as a JetStream work queue with one shared consumer. Beside it
 * the store holds an *offer*, which tells workers that the queue is there:
 *
 *     {stream, sitting, pipeline, fingerprint, prompts, budget, lease_ms}
 *
 * Threads: synchronised. */
#ifndef CLI_QUEUE_JETSTREAM_H
#define CLI_QUEUE_JETSTREAM_H

#include "batch/ledger.h"

#include <nats/nats.h>

#include <inttypes.h>

#define QUEUE_CONSUMER "workers"
/* Subjects, from the stream's name. A notice is {failed, cost}, and serves only to show progress.
 */
#define QUEUE_ROWS "oa.rows.%s"
#define QUEUE_NOTICES "oa.notices.%s"
/* Keys in LEDGER_PARTS, from the batch's id and the sitting. A pause is {reason, message}. */
#define QUEUE_PARTS "%s/queue/"
#define QUEUE_PAUSE QUEUE_PARTS "%" PRId64 "/pause"
#define QUEUE_STRIKES QUEUE_PARTS "%" PRId64 "/strikes/%.64s"

typedef struct row_queue {
    natsConnection *connection;
    jsCtx *context;
} row_queue;

typedef struct queue_depth {
    int64_t left; /* rows that no worker has acknowledged */
    int64_t held; /* those of them that a worker has taken */
} queue_depth;

/* Once it has connected, it reconnects for as long as it is open. */
OA_CHECKED oa_status queue_connect(row_queue *queue, const char *url, oa_error **err);
void queue_close(row_queue *queue);

/* These fail with OA_ERR_NOT_FOUND if the stream is gone, and with OA_ERR_IO if trying again may
 * help. */
OA_CHECKED oa_status queue_create(const row_queue *queue, const char *stream, uint64_t lease_ms,
                                  oa_error **err);
OA_CHECKED oa_status queue_delete(const row_queue *queue, const char *stream, oa_error **err);
/* Publishing the same job again is harmless. */
OA_CHECKED oa_status queue_publish(const row_queue *queue, const char *stream, const oa_value *job,
                                   oa_error **err);
OA_CHECKED oa_status queue_measure(const row_queue *queue, const char *stream, queue_depth *out,
                                   oa_error **err);
/* For natsSubscription_Fetch(), on one thread. */
OA_CHECKED oa_status queue_join(const row_queue *queue, const char *stream, natsSubscription **out,
                                oa_error **err);

OA_CHECKED oa_status queue_listen(const row_queue *queue, const char *stream,
                                  natsSubscription **notices, oa_error **err);
void queue_notify(const row_queue *queue, const char *stream, const oa_value *notice);
OA_CHECKED oa_status queue_read_message(const natsMsg *message, oa_value **out, oa_error **err);

#endif
