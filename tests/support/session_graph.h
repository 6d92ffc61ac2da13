/* A graph whose turns add to a session, for the tests of sessions and of erasing. */
#ifndef OA_TESTS_SESSION_GRAPH_H
#define OA_TESTS_SESSION_GRAPH_H

#include "support/graphs.h"
#include "support/stores.h"

/* Its fields are `log`, a list that appends, `notes`, a map that merges, and `word`. A turn's input
 * adds a word to `log`, and its node adds the word and "!". Before that, "wait" pauses, "fail"
 * fails until `chat_mended`, "pay" calls a tool and then acts like "fail", and "hold" waits
 * until `chat_holding` is false again. */
oa_graph *session_graph(const char *name, oa_store *store, const oa_session_options *options);
extern _Atomic bool chat_mended, chat_holding;
extern _Atomic int chat_payments;

/* `metadata` is JSON, or NULL. These use `err` only for the run's own failure. */
oa_status chat_turn(oa_graph *graph, const char *session_id, const char *metadata,
                    const char *run_id, const char *word, oa_error **err);
/* `signal` is JSON, or NULL. */
oa_status chat_resume(oa_graph *graph, const char *run_id, const char *signal, oa_error **err);

/* Checks the `log` of the session that is stored under this key. */
void assert_session_log(oa_store *store, const char *key, const char *expected);
void assert_run_log(oa_store *store, const char *run_id, const char *expected);

#endif
