/* What the files of this folder share. Threads: any, but for what is the sending thread's. */
#ifndef CLI_SERVER_NOTIFY_PARTS_H
#define CLI_SERVER_NOTIFY_PARTS_H

#include "notice.h"

#include <pthread.h>
#include <stdatomic.h>

struct serve_notifier {
    const char *url;
    serve_secret secret;
    oa_store *store; /* or NULL */
    const char *pipeline;
    CURLM *multi;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t stop_ms; /* 0 until it is to stop */
    atomic_size_t lost;

    pthread_mutex_t lock; /* for these four */
    void *held;           /* a tree of search.h: the id of each notice in memory, even a promise */
    struct serve_notice_list waiting; /* in the order in which they are due */
    size_t waiting_count;
    struct serve_notice_list finished; /* and yet to be removed from the store */

    /* The sending thread's. */
    struct serve_notice_list sending;
    size_t sending_count;
    size_t left_count; /* those that it gave up when it stopped, and that the store keeps */
    bool is_failing, has_store_failed;
    oa_value *swept_to;     /* the last id of the sweep under way, or NULL */
    uint64_t next_sweep_ms; /* 0 until the first sweep is over */
};

/* queue.c */

/* Keeps sweeps off the notice until it is left. False if memory ran out. */
bool serve_notice_hold(serve_notifier *self, const serve_notice *notice);
bool serve_notice_is_held(serve_notifier *self, const char *id);
void serve_notice_enqueue(serve_notifier *self, serve_notice *notice);
/* NULL if none is due. Once the server is stopping, all are. */
serve_notice *serve_take_due_notice(serve_notifier *self);

/* In these three, `why` is for a warning, and may be NULL. */
void serve_count_lost_notice(serve_notifier *self, const char *why);
/* Drops it for good. */
void serve_notice_give_up(serve_notifier *self, serve_notice *notice, const char *why);
/* Drops it from memory. A sweep finds it again if it is stored, and otherwise it is lost. */
void serve_notice_let_go(serve_notifier *self, serve_notice *notice, const char *why);

void serve_leave_notices(serve_notifier *self, struct serve_notice_list *notices);

/* sweep.c */

/* Removes the finished notices from the store, and sweeps one page of it if that is due. Says
 * whether another page is. Threads: the sending one. */
bool serve_tend_outbox(serve_notifier *self);

#endif
