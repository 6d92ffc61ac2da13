/* Tells a host what its batch or worker is doing, through the `on_event` of its options. Only the
 * thread that the host called us on may send an event. An event that there is no memory for is left
 * out. */
#ifndef OA_BATCH_EVENTS_H
#define OA_BATCH_EVENTS_H

#include <openarmature/batch.h>

#include <pthread.h>

typedef struct oa__batch_listener {
    oa_batch_event_fn on_event; /* may be NULL */
    void *data;
} oa__batch_listener;

typedef struct oa__batch_progress {
    int64_t total, done, failed; /* of the rows that run in this execution */
    double spent;                /* by the whole batch */
    uint64_t started_ns;
} oa__batch_progress;

/* `facts` is taken. */
void oa__send_event(const oa__batch_listener *listener, oa_batch_event event, oa_value *facts,
                    const oa_error *error);
void oa__send_progress(const oa__batch_listener *listener, oa__batch_progress progress, bool ended);
void oa__send_notice(const oa__batch_listener *listener, const char *format, ...) OA_PRINTF(2, 3);
/* Sends a failure that has only the summary "CONTEXT: TEXT". */
void oa__send_failure(const oa__batch_listener *listener, const char *context, const char *text);

/* The first failure of each topic, kept until the host's thread sends it. Threads: synchronised. */
typedef struct oa__first_failures {
    pthread_mutex_t mutex;
    oa_value *topics; /* the keys of a map */
    oa_error **errors;
    size_t count, capacity, sent;
} oa__first_failures;

#define OA__FIRST_FAILURES_INIT \
    { .mutex = PTHREAD_MUTEX_INITIALIZER }

/* If the topic is new, keeps the error with "row N: " before it and lends that. Otherwise NULL. */
const oa_error *oa__first_failures_add(oa__first_failures *failures, const char *topic, int64_t row,
                                       const oa_error *error);
void oa__first_failures_send(oa__first_failures *failures, const oa__batch_listener *listener);
void oa__first_failures_clear(oa__first_failures *failures);

#endif
