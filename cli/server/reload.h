/* Reads the file of --tokens again after each SIGHUP. */
#ifndef CLI_SERVER_RELOAD_H
#define CLI_SERVER_RELOAD_H

#include "server.h"

typedef struct serve_reloader serve_reloader;

/* `*out` is NULL for a server that has no such file, and SIGHUP then keeps its meaning. */
OA_CHECKED oa_status serve_reloader_start(serve_server *server, serve_reloader **out,
                                          oa_error **err);
void serve_reloader_free(serve_reloader *reloader);
OA_DEFINE_AUTO(serve_reloader);

#endif
