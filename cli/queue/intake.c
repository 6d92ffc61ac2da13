#include "intake.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    FETCH_MS = 500,
    /* The server's word that a request has expired may come late. Were the next request out by
     * then, that word would end the wait for it, and its row would arrive with nobody waiting. */
    BETWEEN_FETCHES_MS = 100,
    RENEWALS_PER_LEASE = 4
};

struct row_intake {
    natsConnection *connection;
    const oa_cancel *closing;
    uint64_t lease_ms;
    pthread_mutex_t fetching; /* for the subscription */
    natsSubscription *subscription;
    pthread_mutex_t mutex; /* for `held` */
    LIST_HEAD(, row_delivery) held;
    pthread_t renewer;
    oa_cancel *retired; /* ends the renewer, and is NULL if there is none */
};

/* This waits for nothing but the socket, so a slow store costs no lease. */
static void *renew_leases(void *data) {
    row_intake *self = data;
    while (oa_cancel_sleep(self->retired, self->lease_ms / RENEWALS_PER_LEASE, NULL) == OA_OK) {
        pthread_mutex_lock(&self->mutex);
        for (row_delivery *row = LIST_FIRST(&self->held); row; row = LIST_NEXT(row, link))
            natsMsg_InProgress(row->message, NULL);
        pthread_mutex_unlock(&self->mutex);
    }
    return NULL;
}

oa_status intake_open(const row_queue *queue, uint64_t lease_ms, const oa_cancel *closing,
                      row_intake **out, oa_error **err) {
    OA_AUTO(row_intake) self = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (row_intake){.connection = queue->server->connection,
                         .closing = closing,
                         .lease_ms = lease_ms,
                         .fetching = PTHREAD_MUTEX_INITIALIZER,
                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(queue_join(queue, &self->subscription, err));
    self->retired = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_TRY(cli_made(self->retired, err));
    if (pthread_create(&self->renewer, NULL, renew_leases, self) != 0) {
        oa_cancel_free(OA_MOVE(self->retired));
        return oa_fail(err, OA_ERR_NOMEM, "cannot start a thread");
    }
    *out = OA_MOVE(self);
    return OA_OK;
}

void row_intake_free(row_intake *intake) {
    if (!intake)
        return;
    if (intake->retired) {
        oa_cancel_request(intake->retired);
        pthread_join(intake->renewer, NULL);
        oa_cancel_free(intake->retired);
    }
    natsSubscription_Destroy(intake->subscription);
    free(intake);
}

/* Requests made while the server is away would all reach it on its return. */
static natsMsg *fetch(row_intake *self) {
    natsMsgList fetched = {0};
    if (natsConnection_Status(self->connection) != NATS_CONN_STATUS_CONNECTED ||
        natsSubscription_Fetch(&fetched, self->subscription, 1, FETCH_MS, NULL) != NATS_OK)
        return NULL;
    natsMsg *message = OA_MOVE(fetched.Msgs[0]);
    natsMsgList_Destroy(&fetched);
    return message;
}

bool intake_take(row_intake *intake, row_delivery *delivery) {
    *delivery = (row_delivery){0};
    pthread_mutex_lock(&intake->fetching);
    for (uint64_t wait_ms = 0;
         !delivery->message && oa_cancel_sleep(intake->closing, wait_ms, NULL) == OA_OK;
         wait_ms = BETWEEN_FETCHES_MS)
        delivery->message = fetch(intake);
    pthread_mutex_unlock(&intake->fetching);
    if (!delivery->message)
        return false;
    jsMsgMetaData *facts = NULL;
    if (natsMsg_GetMetaData(&facts, delivery->message) == NATS_OK)
        delivery->number = facts->NumDelivered;
    jsMsgMetaData_Destroy(facts);
    pthread_mutex_lock(&intake->mutex);
    LIST_INSERT_HEAD(&intake->held, delivery, link);
    pthread_mutex_unlock(&intake->mutex);
    return true;
}

/* If the answer is lost, the row comes again, and is found in the store. */
void intake_give_back(row_intake *intake, row_delivery *delivery, row_answer answer) {
    pthread_mutex_lock(&intake->mutex);
    LIST_REMOVE(delivery, link);
    pthread_mutex_unlock(&intake->mutex);
    if (answer == ANSWER_DONE)
        natsMsg_Ack(delivery->message, NULL);
    else if (answer == ANSWER_PASS_ON)
        natsMsg_Nak(delivery->message, NULL);
    natsMsg_Destroy(OA_MOVE(delivery->message));
}
