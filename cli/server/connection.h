/* The loop's side of each client: its deadlines, what it may make us hold, and its replies. */
#ifndef CLI_SERVE_CONNECTION_H
#define CLI_SERVE_CONNECTION_H

#include "exchange.h"

#define SERVE_MAX_HEADER_BYTES 65536
/* After the header timeout, a request gets one more second for each this many bytes that came. */
#define SERVE_MIN_BYTES_PER_S 16384
#define SERVE_IDLE_TIMEOUT_S 75
#define SERVE_WRITE_TIMEOUT_S 60
#define SERVE_HEARTBEAT_S 15
/* Beyond one for each run, and at most half of the descriptors that the process may open. */
#define SERVE_SPARE_CONNECTIONS 8192
/* Of all requests together, or four of the largest if that is more. A small one always gets in. */
#define SERVE_MAX_HELD_BYTES ((uint64_t)512 << 20)
/* Of one stream. */
#define SERVE_MAX_UNSENT_BYTES ((size_t)4 << 20)

/* Applies the limits to the server's evhttp. */
void serve_watch_connections(serve_server *server);
/* Makes the exchange the one that answers this request. False if the request has been dropped. */
bool serve_attach(serve_server *server, struct evhttp_request *request, serve_exchange *exchange);
/* Sends whatever the workers have left for their clients. */
void serve_deliver(serve_server *server);

#endif
