/* What every route that runs the graph does around its turn. */
#ifndef CLI_SERVE_TURN_H
#define CLI_SERVE_TURN_H

#include "exchange.h"

typedef struct serve_turn {
    serve_exchange *exchange;
    oa_invoke_options options;
    oa_value *metadata;
    oa_observer *observer;
    bool superseded; /* another process has claimed the run, so `result` is not how it ended */
    oa_turn *result;
} serve_turn;

/* Declares one that is cleared when it goes out of scope. */
#define SERVE_TURN(name, of) \
    __attribute__((cleanup(serve_turn_clear))) serve_turn name = {.exchange = (of)}
void serve_turn_clear(serve_turn *turn);

/* Fills in the options, whose `data` is the exchange. `metadata` is the request's, if any. */
OA_CHECKED oa_status serve_turn_prepare(serve_turn *turn, const oa_value *metadata, oa_error **err);
/* Gives the turn an observer that writes to the client, and ties the run to that client. */
OA_CHECKED oa_status serve_turn_stream(serve_turn *turn, oa_observer_fn function,
                                       const oa_observer_options *options, oa_error **err);
/* Takes what the harness returned, and waits for the observer to catch up. It fails only if there
 * is no `result`. */
OA_CHECKED oa_status serve_turn_settle(serve_turn *turn, oa_status status);

/* For the options, or to call from a function of your own there. `data` is the exchange. */
void serve_on_accepted(const char *run_id, const char *invocation_id, void *data);

/* Fails unless the server has the store that this needs. */
OA_CHECKED oa_status serve_require_store(const serve_server *server, const char *what,
                                         oa_error **err);
OA_CHECKED oa_status serve_check_session(const serve_server *server, const char *session_id,
                                         oa_error **err);

#endif
