/* `--notify`: tells another server that a run waits or has ended, as Standard Webhooks has it. A
 * notice names the run, and holds nothing of its state, its metadata or its error.
 *
 * A notice is promised before what it tells of can happen, and stays in the store until it has been
 * delivered (outbox.h). Any server of the pipeline sends those that another has left. */
#ifndef CLI_SERVER_NOTIFY_H
#define CLI_SERVER_NOTIFY_H

#include "command.h"

#define SERVE_NOTIFY_SECRET_VARIABLE "OA_NOTIFY_SECRET"
/* Those that wait in memory to be sent, or sent again. */
#define SERVE_MAX_NOTICES 10000
#define SERVE_NOTICES_AT_ONCE 16
#define SERVE_NOTICE_TIMEOUT_S 15
/* The pause after a failure doubles from half a second up to the longest. */
#define SERVE_NOTICE_MAX_PAUSE_S 300
#define SERVE_NOTICE_LIFE_S 86400
/* How long the last notices may take when the server stops. */
#define SERVE_NOTICE_FLUSH_MS 1000

typedef struct serve_notifier serve_notifier;
typedef struct serve_notice serve_notice;

/* Checks the URL and the secret, which may be NULL, and quotes neither. */
OA_CHECKED oa_status serve_notifier_new(const char *url, const char *secret, serve_notifier **out,
                                        oa_error **err);
/* Begins to send. `store` may be NULL. It and the pipeline's name must outlive the notifier. */
OA_CHECKED oa_status serve_notifier_start(serve_notifier *notifier, oa_store *store,
                                          const char *pipeline, oa_error **err);
/* Gives each notice that is left one last try, and says how many were not delivered. */
void serve_notifier_free(serve_notifier *notifier);
OA_DEFINE_AUTO(serve_notifier);

/* The rest do nothing if `notifier` or `notice` is NULL. Threads: any that may block. */

/* Promises to tell how the turn that has claimed a run at this epoch ends. */
serve_notice *serve_promise_ending(serve_notifier *notifier, const char *run_id,
                                   const char *invocation_id, int64_t epoch);
/* Promises to tell if the run of this record is cancelled from outside. */
serve_notice *serve_promise_cancellation(serve_notifier *notifier, const oa_value *record);

/* One of these three takes each promise. */

void serve_notice_send(serve_notifier *notifier, serve_notice *notice, oa_ending ending);
/* There is nothing to tell. */
void serve_notice_withdraw(serve_notifier *notifier, serve_notice *notice);
/* The store will show whether there is. */
void serve_notice_leave(serve_notifier *notifier, serve_notice *notice);

#endif
