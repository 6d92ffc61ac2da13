/* For each session, the turns that run or wait, and the listeners. Threads: synchronised. */
#ifndef OA_HARNESS_SESSION_TABLE_H
#define OA_HARNESS_SESSION_TABLE_H

#include <openarmature/harness.h>

#include "base/cancel.h"

#include <sys/queue.h>

typedef struct oa__session_table oa__session_table;

/* NULL if memory ran out. */
oa__session_table *oa__session_table_new(void);
void oa__session_table_free(oa__session_table *table);

/* A turn's lock on its session. Turns get it in the order in which they asked. */
typedef struct oa__session_lock {
    TAILQ_ENTRY(oa__session_lock) link;
    oa__session_table *table;
    const oa_value *key;
    oa__latch first;
} oa__session_lock;

/* Declares a lock that is released when it goes out of scope. */
#define OA__SESSION_LOCK(name) \
    __attribute__((cleanup(oa__session_lock_release))) oa__session_lock name = {0}
void oa__session_lock_release(oa__session_lock *lock);
/* Waits until the session's earlier turns have ended. The key must outlive the lock. */
OA_CHECKED oa_status oa__session_table_lock(oa__session_table *table, const oa_value *key,
                                            oa__session_lock *lock, const oa_cancel *cancel,
                                            oa_error **err);

/* Calls the session's listeners, outside the mutex. */
void oa__session_table_notify(oa__session_table *table, const oa_turn *turn);

#endif
