/* Fetches rows from JetStream for the threads of consumer.c, one request at a time. A thread of its
 * own tells the server that the rows in hand are still being worked on. */
#include "cluster/row_fetcher.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

enum {
    FETCH_MS = 500,
    /* The server's word that a request has expired may come late. Were the next request out by
     * then, that word would end the wait for it, and its row would arrive with nobody waiting. */
    BETWEEN_FETCHES_MS = 100,
    RENEWALS_PER_LEASE = 4
};

struct oa__row_fetcher {
    natsConnection *connection;
    const oa_cancel *closing;
    uint64_t lease_ms;
    pthread_mutex_t fetching; /* for the subscription */
    natsSubscription *subscription;
    pthread_mutex_t mutex; /* for `held` */
    LIST_HEAD(, oa__row_delivery) held;
    bool is_renewing;
    oa_cancel stop_renewing;
    oa__latch renewing_ended;
};

/* This waits for nothing but the socket, so a slow store costs no lease. */
static void renew_leases(void *data) {
    oa__row_fetcher *self = data;
    while (oa_cancel_sleep(&self->stop_renewing, self->lease_ms / RENEWALS_PER_LEASE, NULL) ==
           OA_OK) {
        pthread_mutex_lock(&self->mutex);
        for (oa__row_delivery *row = LIST_FIRST(&self->held); row; row = LIST_NEXT(row, link))
            natsMsg_InProgress(row->message, NULL);
        pthread_mutex_unlock(&self->mutex);
    }
    oa__latch_open(&self->renewing_ended);
}

oa_status oa__row_fetcher_open(const oa__queue *queue, uint64_t lease_ms, const oa_cancel *closing,
                               oa__row_fetcher **out, oa_error **err) {
    OA_AUTO(oa__row_fetcher) self = oa__alloc(sizeof *self);
    OA_TRY(oa__made(self, err));
    *self = (oa__row_fetcher){.connection = queue->server->connection,
                              .closing = closing,
                              .lease_ms = lease_ms,
                              .fetching = PTHREAD_MUTEX_INITIALIZER,
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(oa__queue_join(queue, &self->subscription, err));
    oa__cancel_init(&self->stop_renewing, NULL, OA__NO_DEADLINE);
    OA_TRY(oa__thread_run(renew_leases, self, err));
    self->is_renewing = true;
    *out = OA_MOVE(self);
    return OA_OK;
}

void oa__row_fetcher_free(oa__row_fetcher *fetcher) {
    if (!fetcher)
        return;
    if (fetcher->is_renewing) {
        oa_cancel_request(&fetcher->stop_renewing);
        oa_status ended = oa__latch_wait(&fetcher->renewing_ended, NULL, OA__NO_DEADLINE, NULL);
        (void)ended;
    }
    natsSubscription_Destroy(fetcher->subscription);
    oa__free(fetcher);
}

/* Requests made while the server is away would all reach it on its return. */
static natsMsg *fetch(oa__row_fetcher *self) {
    natsMsgList fetched = {0};
    if (natsConnection_Status(self->connection) != NATS_CONN_STATUS_CONNECTED ||
        natsSubscription_Fetch(&fetched, self->subscription, 1, FETCH_MS, NULL) != NATS_OK)
        return NULL;
    natsMsg *message = OA_MOVE(fetched.Msgs[0]);
    natsMsgList_Destroy(&fetched);
    return message;
}

bool oa__row_fetcher_take(oa__row_fetcher *fetcher, oa__row_delivery *delivery) {
    *delivery = (oa__row_delivery){0};
    pthread_mutex_lock(&fetcher->fetching);
    for (uint64_t wait_ms = 0;
         !delivery->message && oa_cancel_sleep(fetcher->closing, wait_ms, NULL) == OA_OK;
         wait_ms = BETWEEN_FETCHES_MS)
        delivery->message = fetch(fetcher);
    pthread_mutex_unlock(&fetcher->fetching);
    if (!delivery->message)
        return false;
    jsMsgMetaData *facts = NULL;
    if (natsMsg_GetMetaData(&facts, delivery->message) == NATS_OK)
        delivery->number = facts->NumDelivered;
    jsMsgMetaData_Destroy(facts);
    pthread_mutex_lock(&fetcher->mutex);
    LIST_INSERT_HEAD(&fetcher->held, delivery, link);
    pthread_mutex_unlock(&fetcher->mutex);
    return true;
}

/* If the answer is lost, the row comes again, and is found in the store. */
void oa__row_fetcher_answer(oa__row_fetcher *fetcher, oa__row_delivery *delivery,
                            oa__row_answer answer) {
    pthread_mutex_lock(&fetcher->mutex);
    LIST_REMOVE(delivery, link);
    pthread_mutex_unlock(&fetcher->mutex);
    if (answer == OA__ANSWER_DONE)
        natsMsg_Ack(delivery->message, NULL);
    else if (answer == OA__ANSWER_PASS_ON)
        natsMsg_Nak(delivery->message, NULL);
    natsMsg_Destroy(OA_MOVE(delivery->message));
}
