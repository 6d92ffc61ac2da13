/* For each session, the turns that run or wait, and the listeners. Threads: synchronised. */
#ifndef OA_HARNESS_SESSION_TABLE_H
#define OA_HARNESS_SESSION_TABLE_H

#include <openarmature/harness.h>

#include "base/cancel.h"

#include <sys/queue.h>

typedef struct oa__roster oa__roster;

/* NULL if memory ran out. */
oa__roster *oa__roster_new(void);
void oa__roster_free(oa__roster *roster);

/* A turn's place in its session's line. */
typedef struct oa__place {
    TAILQ_ENTRY(oa__place) link;
    oa__roster *roster;
    const oa_value *session_id;
    oa__latch first;
} oa__place;

/* Declares a place that is given up when it goes out of scope. */
#define OA__PLACE(name) __attribute__((cleanup(oa__place_leave))) oa__place name = {0}
void oa__place_leave(oa__place *place);
/* Waits until the session's earlier turns have left. The id must outlive the place. */
OA_CHECKED oa_status oa__roster_wait(oa__roster *roster, const oa_value *session_id,
                                     oa__place *place, const oa_cancel *cancel, oa_error **err);

/* Calls the session's listeners, with no lock held. */
void oa__roster_announce(oa__roster *roster, const oa_turn *turn);

#endif
