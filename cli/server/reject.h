/* Ending a connection whose request libevent has not handed over, with a reply of our own. */
#ifndef CLI_SERVE_REJECT_H
#define CLI_SERVE_REJECT_H

#include "server.h"

#include <event2/http.h>

/* Frees the connection. The message must need no escaping in JSON. */
void serve_reject_connection(serve_server *server, struct evhttp_connection *http, int status,
                             const char *format, ...) OA_PRINTF(4, 5);
/* Closes the sockets of those that were rejected and are still sending. */
void serve_stop_lingering(serve_server *server);

#endif
