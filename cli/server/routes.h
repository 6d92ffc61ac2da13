/* The tables of routes, which docs/openapi.yaml describes. */
#ifndef CLI_SERVER_ROUTES_H
#define CLI_SERVER_ROUTES_H

#include "http/http.h"

/* Those under /runs, which start, find, read, signal and cancel runs. */
extern const http_route serve_run_routes[];
/* The rest of `oa serve`. */
extern const http_route serve_other_routes[];

#endif
