/* Connects to NATS and creates, fills, measures and deletes a batch's stream, for the publisher and
 * the workers. It turns libnats' statuses into ours, and keeps the server's URL, which may hold a
 * password, out of every error. */
#include "cluster/jetstream.h"

#include "base/clock.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECONNECT_MS = 250,
    CONNECT_MS = 10000,
    REQUEST_MS = 5000,
    /* So that a server which vanished without closing the connection is noticed. */
    PING_MS = 10000,
    MAX_HELD_ROWS = 1000000,
    /* JetStream's error codes that libnats 3.4 has no name for. */
    MAX_BYTES_REQUIRED = 10113,
    TOO_MANY_PENDING_ACKS = 10121
};

/* What to do about an error that a limit of the server or the account caused, or NULL. */
static const char *limit_advice(jsErrCode code) {
    switch ((int)code) {
    case JSMaximumStreamsLimitErr:
        return "it allows no more streams: raise max_streams, or delete the oa- streams of killed "
               "batches";
    case JSMaximumConsumersLimitErr: return "it allows no more consumers: raise max_consumers";
    case JSAccountResourcesExceededErr:
    case JSStorageResourcesExceededErr:
    case JSInsufficientResourcesErr:
        return "it has no room for the rows: raise max_file, or set a limit to publish fewer at a "
               "time";
    case MAX_BYTES_REQUIRED: return "it wants a size for every stream: turn max_bytes_required off";
    default: return NULL;
    }
}

/* libnats' own last error may quote the URL, so it is used only when it is the server's answer. */
static oa_status check(natsStatus status, jsErrCode code, oa_error **err) {
    if (status == NATS_OK)
        return OA_OK;
    if (code == JSStreamNotFoundErr || code == JSConsumerNotFoundErr)
        return oa_fail(err, OA_ERR_NOT_FOUND, "the NATS server does not have the batch's stream");
    if (status == NATS_MAX_PAYLOAD)
        return oa_fail(err, OA_ERR_LIMIT, "it is larger than the NATS server's max_payload");
    if (limit_advice(code))
        return oa_fail(err, OA_ERR_FAILED, "the NATS account is at a limit of JetStream's; %s",
                       limit_advice(code));
    if (code && code != JSClusterNotAvailErr)
        return oa_fail(err, OA_ERR_FAILED, "JetStream error %d: %s", (int)code,
                       nats_GetLastError(NULL));
    return oa_fail(err, OA_ERR_IO, "the NATS server does not answer: %s",
                   natsStatus_GetText(status));
}

static void on_disconnect(natsConnection *connection, void *data) {
    (void)data;
    if (!natsConnection_IsClosed(connection))
        oa__log(OA_LOG_WARNING, "lost the NATS server; reconnecting");
}

static bool has_scheme(const char *url, const char *scheme) {
    return !strncmp(url, scheme, strlen(scheme)) && url[strlen(scheme)];
}

static natsStatus configure(natsOptions *options, const char *url) {
    natsOptions_SetTimeout(options, CONNECT_MS);
    natsOptions_SetMaxReconnect(options, -1);
    natsOptions_SetReconnectWait(options, RECONNECT_MS);
    natsOptions_SetPingInterval(options, PING_MS);
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetDisconnectedCB(options, on_disconnect, NULL);
    natsStatus status = natsOptions_SetURL(options, url);
    if (status == NATS_OK)
        status = natsOptions_SetUserInfo(options, getenv("NATS_USER"), getenv("NATS_PASSWORD"));
    /* libnats ignores the scheme, and would send the password in the clear. */
    if (status == NATS_OK && has_scheme(url, "tls://"))
        status = natsOptions_SetSecure(options, true);
    return status;
}

static natsStatus dial(const char *url, natsConnection **out) {
    natsOptions *options = NULL;
    natsStatus status = natsOptions_Create(&options);
    if (status == NATS_OK)
        status = configure(options, url);
    if (status == NATS_OK)
        status = natsConnection_Connect(out, options);
    natsOptions_Destroy(options);
    return status;
}

oa_status oa__queue_connect(oa__queue_server *server, const char *url, oa_error **err) {
    natsStatus status = has_scheme(url, "nats://") || has_scheme(url, "tls://")
                            ? dial(url, &server->connection)
                            : NATS_INVALID_ARG;
    if (status == NATS_INVALID_ARG)
        return oa_fail(err, OA_ERR_INVALID,
                       "--queue must be nats://HOST:PORT or tls://HOST:PORT, with USER:PASSWORD@ "
                       "or TOKEN@ before the host if need be");
    if (status != NATS_OK)
        return oa_fail(err, OA_ERR_IO, "--queue: cannot connect to the NATS server: %s",
                       natsStatus_GetText(status));
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = REQUEST_MS;
    OA_TRY(check(natsConnection_JetStream(&server->context, server->connection, &options), 0, err));
    jsAccountInfo *account = NULL;
    status = js_GetAccountInfo(&account, server->context, NULL, NULL);
    jsAccountInfo_Destroy(account);
    if (status != NATS_OK)
        return oa_fail(err, OA_ERR_IO,
                       "--queue: JetStream does not answer: start nats-server with -js, and let "
                       "this user publish to $JS.>");
    return OA_OK;
}

oa_status oa__queue_check(const oa__queue_server *server, oa_error **err) {
    if (!natsConnection_IsClosed(server->connection))
        return OA_OK;
    const char *unshown = NULL;
    return oa_fail(err, OA_ERR_FAILED, "the NATS server has closed the connection for good: %s",
                   natsStatus_GetText(natsConnection_GetLastError(server->connection, &unshown)));
}

void oa__queue_disconnect(oa__queue_server *server) {
    jsCtx_Destroy(server->context);
    natsConnection_Destroy(server->connection);
}

oa__queue oa__queue_of(const oa__queue_server *server, const oa__batch_record *saved) {
    oa__queue queue = {.server = server};
    (void)snprintf(queue.stream, OA__QUEUE_NAME_SIZE, "oa-%s", saved->id);
    (void)snprintf(queue.consumer, OA__QUEUE_NAME_SIZE, "workers-%" PRId64, saved->execution);
    (void)snprintf(queue.rows, OA__QUEUE_NAME_SIZE, "oa.rows.%s", saved->id);
    (void)snprintf(queue.notices, OA__QUEUE_NAME_SIZE, "oa.notices.%s", saved->id);
    return queue;
}

oa_status oa__queue_create(const oa__queue *queue, uint64_t lease_ms, oa_error **err) {
    jsErrCode code = 0;
    jsStreamConfig rows;
    jsStreamConfig_Init(&rows);
    rows.Name = queue->stream;
    rows.Subjects = (const char *[]){queue->rows};
    rows.SubjectsLen = 1;
    rows.Retention = js_LimitsPolicy;
    rows.Storage = js_FileStorage;
    natsStatus status = js_AddStream(NULL, queue->server->context, &rows, NULL, &code);
    OA_TRY(check(status, code, err));

    jsConsumerConfig workers;
    jsConsumerConfig_Init(&workers);
    workers.Durable = queue->consumer;
    workers.DeliverPolicy = js_DeliverAll;
    workers.AckPolicy = js_AckExplicit;
    workers.AckWait = (int64_t)(lease_ms * OA__NS_PER_MS);
    workers.MaxWaiting = MAX_HELD_ROWS;
    workers.MaxAckPending = MAX_HELD_ROWS;
    status = js_AddConsumer(NULL, queue->server->context, queue->stream, &workers, NULL, &code);
    if ((int)code == TOO_MANY_PENDING_ACKS) {
        workers.MaxAckPending = 0; /* as many as the account allows */
        code = 0;
        status = js_AddConsumer(NULL, queue->server->context, queue->stream, &workers, NULL, &code);
    }
    return check(status, code, err);
}

oa_status oa__queue_delete(const oa__queue *queue, oa_error **err) {
    jsErrCode code = 0;
    natsStatus status = js_DeleteStream(queue->server->context, queue->stream, NULL, &code);
    return code == JSStreamNotFoundErr ? OA_OK : check(status, code, err);
}

oa_status oa__queue_publish(const oa__queue *queue, const oa_value *job, oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(job, 0, &json, err));
    if (oa_value_count(json) > INT32_MAX)
        return check(NATS_MAX_PAYLOAD, 0, err);
    jsErrCode code = 0;
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MsgId = oa_value_string(oa_value_get(job, "run_id"));
    natsStatus status = js_Publish(NULL, queue->server->context, queue->rows, oa_value_string(json),
                                   (int)oa_value_count(json), &options, &code);
    return check(status, code, err);
}

/* The consumer's own count of undelivered rows may lag behind the stream. */
oa_status oa__queue_measure(const oa__queue *queue, oa__queue_depth *out, oa_error **err) {
    jsCtx *context = queue->server->context;
    if (natsConnection_Status(queue->server->connection) != NATS_CONN_STATUS_CONNECTED)
        return check(NATS_CONNECTION_DISCONNECTED, 0, err);
    jsErrCode code = 0;
    jsStreamInfo *rows = NULL;
    natsStatus status = js_GetStreamInfo(&rows, context, queue->stream, NULL, &code);
    OA_TRY(check(status, code, err));
    int64_t last = (int64_t)rows->State.LastSeq;
    jsStreamInfo_Destroy(rows);

    jsConsumerInfo *workers = NULL;
    status = js_GetConsumerInfo(&workers, context, queue->stream, queue->consumer, NULL, &code);
    OA_TRY(check(status, code, err));
    int64_t undelivered = last - (int64_t)workers->Delivered.Stream;
    out->held = workers->NumAckPending;
    out->left = out->held + (undelivered > 0 ? undelivered : 0);
    jsConsumerInfo_Destroy(workers);
    return OA_OK;
}

oa_status oa__queue_join(const oa__queue *queue, natsSubscription **out, oa_error **err) {
    jsErrCode code = 0;
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Stream = queue->stream;
    options.Consumer = queue->consumer;
    natsStatus status = js_PullSubscribe(out, queue->server->context, queue->rows, queue->consumer,
                                         NULL, &options, &code);
    return check(status, code, err);
}

oa_status oa__queue_read_message(const natsMsg *message, oa_value **out, oa_error **err) {
    const char *bytes = natsMsg_GetData(message);
    return oa_value_parse_json(bytes ? bytes : "", (size_t)natsMsg_GetDataLength(message), out,
                               err);
}

void oa__queue_notify(const oa__queue *queue, oa_value *notice) {
    OA_AUTO(oa_value) taken = notice;
    OA_AUTO(oa_value) json = NULL;
    if (taken && oa_value_to_json(taken, 0, &json, NULL) == OA_OK)
        natsConnection_PublishString(queue->server->connection, queue->notices,
                                     oa_value_string(json));
}

oa_status oa__queue_listen(const oa__queue *queue, natsSubscription **notices, oa_error **err) {
    return check(natsConnection_SubscribeSync(notices, queue->server->connection, queue->notices),
                 0, err);
}
