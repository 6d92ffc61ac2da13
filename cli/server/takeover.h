/* Continues the runs that a server left unfinished, once they have no live owner. */
#ifndef CLI_SERVER_TAKEOVER_H
#define CLI_SERVER_TAKEOVER_H

#include "server.h"

typedef struct serve_takeover serve_takeover;

/* Starts on the runs that are waiting now, and goes on looking once a second. `*out` is
 * NULL for a server without a store. */
OA_CHECKED oa_status serve_takeover_start(serve_server *server, serve_takeover **out,
                                          oa_error **err);
/* Returns once no more runs will be started. */
void serve_takeover_free(serve_takeover *takeover);
OA_DEFINE_AUTO(serve_takeover);

#endif
