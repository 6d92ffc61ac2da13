#include "jetstream.h"

#include "terminal.h"

#define NS_PER_MS 1000000

enum {
    RECONNECT_MS = 250,
    REQUEST_MS = 3000,
    /* So that a server which vanished without closing the connection is noticed. */
    PING_MS = 10000,
    MAX_FETCHERS = 1000000,
    SUBJECT_SIZE = 128
};

/* The library's own last error is left out, because it may quote the URL. */
static oa_status check(natsStatus status, jsErrCode code, oa_error **err) {
    if (status == NATS_OK)
        return OA_OK;
    if (code == JSStreamNotFoundErr || code == JSConsumerNotFoundErr)
        return oa_fail(err, OA_ERR_NOT_FOUND, "the NATS server does not have the batch's stream");
    if (status == NATS_MAX_PAYLOAD)
        return oa_fail(err, OA_ERR_LIMIT, "it is larger than the NATS server's max_payload");
    if (code)
        return oa_fail(err, OA_ERR_IO, "the NATS server gave JetStream error %d", (int)code);
    return oa_fail(err, OA_ERR_IO, "NATS: %s", natsStatus_GetText(status));
}

static void on_disconnect(natsConnection *connection, void *data) {
    (void)data;
    if (!natsConnection_IsClosed(connection))
        cli_say("oa: warning: lost the NATS server; reconnecting");
}

static natsStatus dial(const char *url, natsConnection **out) {
    natsOptions *options = NULL;
    natsStatus status = natsOptions_Create(&options);
    if (status == NATS_OK)
        status = natsOptions_SetURL(options, url);
    if (status == NATS_OK) {
        natsOptions_SetMaxReconnect(options, -1);
        natsOptions_SetReconnectWait(options, RECONNECT_MS);
        natsOptions_SetPingInterval(options, PING_MS);
        natsOptions_SetSendAsap(options, true);
        natsOptions_SetDisconnectedCB(options, on_disconnect, NULL);
        status = natsConnection_Connect(out, options);
    }
    natsOptions_Destroy(options);
    return status;
}

oa_status queue_connect(row_queue *queue, const char *url, oa_error **err) {
    natsStatus status = dial(url, &queue->connection);
    if (status != NATS_OK)
        return oa_fail(err, OA_ERR_IO, "--queue: cannot connect to %s: %s",
                       cli_without_secrets(url), natsStatus_GetText(status));
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = REQUEST_MS;
    OA_TRY(check(natsConnection_JetStream(&queue->context, queue->connection, &options), 0, err));
    jsAccountInfo *account = NULL;
    status = js_GetAccountInfo(&account, queue->context, NULL, NULL);
    jsAccountInfo_Destroy(account);
    if (status != NATS_OK)
        return oa_fail(err, OA_ERR_IO,
                       "--queue: JetStream does not answer; start nats-server with -js");
    return OA_OK;
}

void queue_close(row_queue *queue) {
    jsCtx_Destroy(queue->context);
    natsConnection_Destroy(queue->connection);
    nats_CloseAndWait(REQUEST_MS);
}

static const char *rows_subject(const char *stream, char subject[SUBJECT_SIZE]) {
    (void)snprintf(subject, SUBJECT_SIZE, QUEUE_ROWS, stream);
    return subject;
}

static const char *notices_subject(const char *stream, char subject[SUBJECT_SIZE]) {
    (void)snprintf(subject, SUBJECT_SIZE, QUEUE_NOTICES, stream);
    return subject;
}

oa_status queue_create(const row_queue *queue, const char *stream, uint64_t lease_ms,
                       oa_error **err) {
    char subject[SUBJECT_SIZE];
    jsErrCode code = 0;
    jsStreamConfig rows;
    jsStreamConfig_Init(&rows);
    rows.Name = stream;
    rows.Subjects = (const char *[]){rows_subject(stream, subject)};
    rows.SubjectsLen = 1;
    rows.Retention = js_WorkQueuePolicy;
    rows.Storage = js_FileStorage;
    natsStatus status = js_AddStream(NULL, queue->context, &rows, NULL, &code);
    OA_TRY(check(status, code, err));

    jsConsumerConfig workers;
    jsConsumerConfig_Init(&workers);
    workers.Durable = QUEUE_CONSUMER;
    workers.DeliverPolicy = js_DeliverAll;
    workers.AckPolicy = js_AckExplicit;
    workers.AckWait = (int64_t)lease_ms * NS_PER_MS;
    workers.MaxWaiting = MAX_FETCHERS;
    workers.MaxAckPending = MAX_FETCHERS;
    status = js_AddConsumer(NULL, queue->context, stream, &workers, NULL, &code);
    return check(status, code, err);
}

oa_status queue_delete(const row_queue *queue, const char *stream, oa_error **err) {
    jsErrCode code = 0;
    natsStatus status = js_DeleteStream(queue->context, stream, NULL, &code);
    return check(status, code, err);
}

oa_status queue_publish(const row_queue *queue, const char *stream, const oa_value *job,
                        oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(job, 0, &json, err));
    char subject[SUBJECT_SIZE];
    jsErrCode code = 0;
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MsgId = cli_text_at(job, "run_id");
    natsStatus status =
        js_Publish(NULL, queue->context, rows_subject(stream, subject), oa_value_string(json),
                   (int)oa_value_count(json), &options, &code);
    return check(status, code, err);
}

/* After a crash, the stream and its consumer may each have missed acknowledgements that the other
 * has. A worker sends one only when the row is done, so the smaller count is the true one. */
oa_status queue_measure(const row_queue *queue, const char *stream, queue_depth *out,
                        oa_error **err) {
    jsErrCode code = 0;
    jsStreamInfo *rows = NULL;
    natsStatus status = js_GetStreamInfo(&rows, queue->context, stream, NULL, &code);
    OA_TRY(check(status, code, err));
    int64_t stored = (int64_t)rows->State.Msgs;
    int64_t last = (int64_t)rows->State.LastSeq;
    jsStreamInfo_Destroy(rows);

    jsConsumerInfo *workers = NULL;
    status = js_GetConsumerInfo(&workers, queue->context, stream, QUEUE_CONSUMER, NULL, &code);
    OA_TRY(check(status, code, err));
    int64_t undelivered = last - (int64_t)workers->Delivered.Stream;
    out->held = workers->NumAckPending;
    jsConsumerInfo_Destroy(workers);
    int64_t unacknowledged = out->held + (undelivered > 0 ? undelivered : 0);
    out->left = stored < unacknowledged ? stored : unacknowledged;
    return OA_OK;
}

oa_status queue_join(const row_queue *queue, const char *stream, natsSubscription **out,
                     oa_error **err) {
    char subject[SUBJECT_SIZE];
    jsErrCode code = 0;
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Stream = stream;
    options.Consumer = QUEUE_CONSUMER;
    natsStatus status = js_PullSubscribe(out, queue->context, rows_subject(stream, subject),
                                         QUEUE_CONSUMER, NULL, &options, &code);
    return check(status, code, err);
}

oa_status queue_listen(const row_queue *queue, const char *stream, natsSubscription **notices,
                       oa_error **err) {
    char subject[SUBJECT_SIZE];
    return check(
        natsConnection_SubscribeSync(notices, queue->connection, notices_subject(stream, subject)),
        0, err);
}

void queue_notify(const row_queue *queue, const char *stream, const oa_value *notice) {
    char subject[SUBJECT_SIZE];
    OA_AUTO(oa_value) json = NULL;
    if (oa_value_to_json(notice, 0, &json, NULL) == OA_OK)
        natsConnection_PublishString(queue->connection, notices_subject(stream, subject),
                                     oa_value_string(json));
}

oa_status queue_read_message(const natsMsg *message, oa_value **out, oa_error **err) {
    const char *bytes = natsMsg_GetData(message);
    return oa_value_parse_json(bytes ? bytes : "", (size_t)natsMsg_GetDataLength(message), out,
                               err);
}
