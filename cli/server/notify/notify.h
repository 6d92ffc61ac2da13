/* `--notify`: tells another server that a run waits or has ended, as Standard Webhooks has it. A
 * notice names the run, and holds nothing of its state, its metadata or its error. */
#ifndef CLI_SERVER_NOTIFY_H
#define CLI_SERVER_NOTIFY_H

#include "command.h"

#define SERVE_NOTIFY_SECRET_VARIABLE "OA_NOTIFY_SECRET"
/* Those that wait to be sent, or sent again. */
#define SERVE_MAX_NOTICES 10000
#define SERVE_NOTICES_AT_ONCE 16
#define SERVE_NOTICE_TIMEOUT_S 15
/* The pause after a failure doubles from half a second up to the longest. */
#define SERVE_NOTICE_MAX_PAUSE_S 300
#define SERVE_NOTICE_LIFE_S 86400
/* How long the last notices may take when the server stops. */
#define SERVE_NOTICE_FLUSH_MS 1000

typedef struct serve_notifier serve_notifier;

/* Checks the URL and the secret, which may be NULL, and quotes neither. */
OA_CHECKED oa_status serve_notifier_start(const char *url, const char *secret, serve_notifier **out,
                                          oa_error **err);
/* Gives each notice that is left one last try, and says how many were not delivered. */
void serve_notifier_free(serve_notifier *notifier);
OA_DEFINE_AUTO(serve_notifier);

/* Queues a notice and returns at once. It does nothing if `notifier` is NULL. Threads: any. */
void serve_notify(serve_notifier *notifier, const char *pipeline, const char *run_id,
                  oa_ending ending);

#endif
