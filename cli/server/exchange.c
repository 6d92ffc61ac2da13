/* Carries one request to a worker thread, and its reply back to the loop. Every handler writes its
 * reply through it. It assumes that only the loop touches a socket. */
#include "exchange.h"

#include "failure.h"

#include <string.h>
#include <sys/eventfd.h>

/* As the library's own threads have, whatever `ulimit -s` says. */
#define WORKER_STACK_BYTES ((size_t)8 << 20)

serve_exchange *serve_exchange_new(serve_server *server) {
    OA_AUTO(serve_exchange) exchange = malloc(sizeof *exchange);
    if (!exchange)
        return NULL;
    *exchange = (serve_exchange){.references = 1,
                                 .server = server,
                                 .reveals_error_message = server->settings.reveal_error_message,
                                 .body = evbuffer_new(),
                                 .waits = true,
                                 .cancel = oa_cancel_new(NULL, OA_UNLIMITED),
                                 .mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .outbox.bytes = evbuffer_new()};
    return exchange->body && exchange->cancel && exchange->outbox.bytes ? OA_MOVE(exchange) : NULL;
}

serve_exchange *serve_exchange_ref(serve_exchange *exchange) {
    exchange->references++;
    return exchange;
}

void serve_exchange_free(serve_exchange *exchange) {
    if (!exchange || --exchange->references > 0)
        return;
    free(exchange->run_id);
    free(exchange->signal_id);
    free(exchange->session_id);
    free(exchange->traceparent);
    free(exchange->tracestate);
    if (exchange->body)
        evbuffer_free(exchange->body);
    if (exchange->outbox.bytes)
        evbuffer_free(exchange->outbox.bytes);
    oa_value_free(exchange->outbox.headers);
    oa_value_free(exchange->accepted_id);
    oa_cancel_free(exchange->cancel);
    pthread_mutex_destroy(&exchange->mutex);
    free(exchange);
}

/* Waking the loop. */

/* Needs the exchange's mutex. An observer may outlive the server, but never with a connection. */
static void post(serve_exchange *exchange) {
    serve_server *server = exchange->server;
    if (!exchange->connection)
        return;
    pthread_mutex_lock(&server->mutex);
    bool asleep = TAILQ_EMPTY(&server->ready);
    if (!exchange->is_ready) {
        exchange->is_ready = true;
        serve_exchange_ref(exchange);
        TAILQ_INSERT_TAIL(&server->ready, exchange, in_ready);
    }
    pthread_mutex_unlock(&server->mutex);
    if (asleep)
        eventfd_write(server->wake_fd, 1);
}

serve_exchange *serve_take_ready(serve_server *server) {
    pthread_mutex_lock(&server->mutex);
    serve_exchange *exchange = TAILQ_FIRST(&server->ready);
    if (exchange) {
        TAILQ_REMOVE(&server->ready, exchange, in_ready);
        exchange->is_ready = false;
    }
    pthread_mutex_unlock(&server->mutex);
    return exchange;
}

void serve_flush(serve_exchange *exchange) {
    pthread_mutex_lock(&exchange->mutex);
    exchange->outbox.complete = true;
    post(exchange);
    pthread_mutex_unlock(&exchange->mutex);
}

/* Workers. */

static void handle(serve_exchange *exchange) {
    OA_AUTO(oa_error) error = NULL;
    if (exchange->handler(exchange, &error) != OA_OK)
        serve_report_error(exchange, error);
}

void serve_handle_now(serve_exchange *exchange) {
    handle(exchange);
    serve_flush(exchange);
}

static void set_working(serve_exchange *exchange, bool working) {
    serve_server *server = exchange->server;
    pthread_mutex_lock(&server->mutex);
    if (working) {
        TAILQ_INSERT_TAIL(&server->working, exchange, in_working);
        server->runs += exchange->is_run;
    } else {
        TAILQ_REMOVE(&server->working, exchange, in_working);
        server->runs -= exchange->is_run;
        pthread_cond_broadcast(&server->worker_ended);
    }
    pthread_mutex_unlock(&server->mutex);
}

/* The slot is free before the client hears, so one that asks again at once is not refused. */
static void end_work(serve_exchange *exchange) {
    set_working(exchange, false);
    serve_flush(exchange);
    serve_exchange_free(exchange);
}

static void *work(void *exchange) {
    handle(exchange);
    end_work(exchange);
    return NULL;
}

static bool start_worker(serve_exchange *exchange) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool started = pthread_create(&thread, &attributes, work, exchange) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void serve_handle_later(serve_exchange *exchange) {
    set_working(serve_exchange_ref(exchange), true);
    if (start_worker(exchange))
        return;
    serve_refuse(exchange, SERVE_TOO_MANY_REQUESTS, "the server has no thread to spare");
    end_work(exchange);
}

void serve_note_accepted(serve_exchange *exchange, const char *run_id) {
    oa_value *id = oa_value_new_string(run_id);
    pthread_mutex_lock(&exchange->server->mutex);
    exchange->accepted_id = id;
    pthread_mutex_unlock(&exchange->server->mutex);
}

void serve_abandon(serve_exchange *exchange) {
    exchange->abandoned = true;
    oa_cancel_request(exchange->cancel);
}

void serve_cut_off_runs(serve_server *server) {
    pthread_mutex_lock(&server->mutex);
    for (serve_exchange *at = TAILQ_FIRST(&server->working); at; at = TAILQ_NEXT(at, in_working))
        oa_cancel_request(at->cancel);
    pthread_mutex_unlock(&server->mutex);
}

static serve_exchange *worker_of(serve_server *server, const char *run_id) {
    for (serve_exchange *at = TAILQ_FIRST(&server->working); at; at = TAILQ_NEXT(at, in_working))
        if (at->accepted_id && !strcmp(oa_value_string(at->accepted_id), run_id))
            return at;
    return NULL;
}

void serve_stop_run(serve_server *server, const char *run_id) {
    pthread_mutex_lock(&server->mutex);
    for (serve_exchange *worker; (worker = worker_of(server, run_id));) {
        serve_abandon(worker);
        pthread_cond_wait(&server->worker_ended, &server->mutex);
    }
    pthread_mutex_unlock(&server->mutex);
}

/* The reply. */

void serve_set_header(serve_exchange *exchange, const char *name, const char *value) {
    pthread_mutex_lock(&exchange->mutex);
    oa_status ignored = oa_value_set_take(&exchange->outbox.headers, name,
                                          OA_TEMP(oa_value_new_string(value)), NULL);
    (void)ignored;
    pthread_mutex_unlock(&exchange->mutex);
}

static oa_value *json_of(const oa_value *document) {
    oa_value *text = NULL;
    return document && oa_value_to_json(document, 0, &text, NULL) == OA_OK ? text : NULL;
}

static bool can_stream(const serve_exchange *exchange) {
    const serve_outbox *outbox = &exchange->outbox;
    return exchange->connection && !outbox->complete && (outbox->streams || !outbox->status);
}

/* Needs the mutex. The text is `json` as an event's data, or else `plain`. */
static void add_to_stream(serve_exchange *exchange, const char *event, const oa_value *json,
                          const char *plain) {
    serve_outbox *outbox = &exchange->outbox;
    if (!can_stream(exchange))
        return;
    outbox->status = HTTP_OK;
    outbox->streams = true;
    if (event)
        evbuffer_add_printf(outbox->bytes, "event: %s\n", event);
    if (json)
        evbuffer_add_printf(outbox->bytes, "data: %s\n\n", oa_value_string(json));
    else
        evbuffer_add(outbox->bytes, plain, strlen(plain));
    post(exchange);
}

void serve_reply(serve_exchange *exchange, int status, const char *event,
                 const oa_value *document) {
    OA_AUTO(oa_value) json = json_of(document);
    serve_outbox *outbox = &exchange->outbox;
    pthread_mutex_lock(&exchange->mutex);
    if (outbox->streams) {
        add_to_stream(exchange, json ? event : "error", json, "data: " SERVE_OUT_OF_MEMORY "\n\n");
    } else if (!outbox->status) {
        outbox->status = json ? status : HTTP_SERVUNAVAIL;
        evbuffer_add_printf(outbox->bytes, "%s\n",
                            json ? oa_value_string(json) : SERVE_OUT_OF_MEMORY);
    }
    pthread_mutex_unlock(&exchange->mutex);
}

void serve_watch_client(serve_exchange *exchange) {
    pthread_mutex_lock(&exchange->mutex);
    exchange->outbox.watched = true;
    if (!exchange->connection)
        serve_abandon(exchange);
    post(exchange);
    pthread_mutex_unlock(&exchange->mutex);
}

void serve_send_event(serve_exchange *exchange, const char *event, oa_value *data) {
    OA_AUTO(oa_value) json = json_of(data);
    oa_value_free(data);
    pthread_mutex_lock(&exchange->mutex);
    if (json)
        add_to_stream(exchange, event, json, NULL);
    else
        serve_abandon(exchange); /* a stream with a hole in it would be taken for whole */
    pthread_mutex_unlock(&exchange->mutex);
}

void serve_send_text(serve_exchange *exchange, const char *text) {
    pthread_mutex_lock(&exchange->mutex);
    add_to_stream(exchange, NULL, NULL, text);
    pthread_mutex_unlock(&exchange->mutex);
}
