/* Tells a row's own failure from one that every row would meet, by how the other rows fare. The
 * streak is the rows that have failed since one last got through. Threads: synchronised. */
#ifndef OA_BATCH_FAILURE_STREAK_H
#define OA_BATCH_FAILURE_STREAK_H

#include <openarmature/store.h>

#include <pthread.h>
#include <stdatomic.h>

#define OA__MAX_FAILURE_STREAK 20

typedef struct oa__failure_streak {
    atomic_size_t length;
    pthread_mutex_t mutex; /* for the rest */
    oa_value *run_ids;     /* of its rows that were pending before */
} oa__failure_streak;

#define OA__FAILURE_STREAK_INIT \
    { .mutex = PTHREAD_MUTEX_INITIALIZER }

/* Takes the records of a row's run from before it ran, or NULL, and from after it failed. */
OA_CHECKED oa_status oa__failure_streak_add(oa__failure_streak *streak, const oa_value *before,
                                            const oa_value *after, oa_error **err);
/* A row got through, so the failures before it stand. */
void oa__failure_streak_end(oa__failure_streak *streak);
bool oa__failure_streak_is_long(const oa__failure_streak *streak);
/* Makes its rows pending again. */
OA_CHECKED oa_status oa__failure_streak_undo(oa__failure_streak *streak, oa_store *store,
                                             oa_error **err);

/* Makes the row of a failed run pending again, unless someone else has taken the run. */
OA_CHECKED oa_status oa__row_put_back(oa_store *store, const oa_value *record, oa_error **err);

#endif
