/* Who may ask. With a token, whoever has it. Without one, programs on this machine, but not the web
 * pages that its browser shows. */
#ifndef CLI_SERVE_ACCESS_H
#define CLI_SERVE_ACCESS_H

#include "exchange.h"

#include <sys/socket.h>

bool serve_is_loopback(const struct sockaddr *address);
/* If not, the exchange has its refusal. An open route needs no token. */
bool serve_may_ask(serve_exchange *exchange, struct evhttp_request *request, bool open_route);

#endif
