/* From a request to its handler. docs/openapi.yaml describes the routes. */
#ifndef CLI_SERVE_ROUTES_H
#define CLI_SERVE_ROUTES_H

#include "exchange.h"

/* No new run begins while more events than this wait for the observers. */
#define SERVE_MAX_EVENT_BACKLOG 100000

/* For evhttp_set_gencb(). */
void serve_route(struct evhttp_request *request, void *server);

/* The pipeline's name. */
const char *serve_model_name(const serve_server *server);

#endif
