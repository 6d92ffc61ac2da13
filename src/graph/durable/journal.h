/* The checkpoint record of a running invocation (store.h has its fields), and saving it.
 *
 * Tasks change the one record under a lock, and then wait for a save that includes their change.
 * One save is in flight at a time, and whoever arrives meanwhile shares the next.
 *
 * A step's save is not written by itself if the next follows at once, with nothing in between that
 * could block or act on the world. The store then gets both in one commit. */
#ifndef OA_GRAPH_DURABLE_JOURNAL_H
#define OA_GRAPH_DURABLE_JOURNAL_H

#include <openarmature/store.h>

#include "graph/calls/call_log.h"
#include "graph/calls/call_store.h"
#include "graph/durable/ownership.h"
#include "graph/run/invocation.h"

/* The most saves in one commit. */
#define OA__MAX_JOINT_SAVES 4

struct oa__journal {
    oa__invocation *invocation;
    oa_store *store;
    oa__ownership *ownership;
    pthread_mutex_t lock;
    pthread_cond_t save_ended[2]; /* for the even saves and the odd ones */
    oa_value *record;
    oa_value *unpaused; /* the record before a suspension changed it */
    oa_value *unended;  /* the last record saved, while the store expects another */
    uint64_t changes;   /* that were to be saved */
    uint64_t saved;     /* how many of those are */
    uint64_t saves;     /* that have begun */
    oa__call_log calls;
    oa__save unwritten[OA__MAX_JOINT_SAVES]; /* made, and waiting for the next commit */
    size_t unwritten_count;
    bool saving;
    oa_error *failure; /* after which the record is never saved again */
};

/* Takes the run in the store with this first record, and on success attaches the journal to it. */
OA_CHECKED oa_status oa__journal_open(oa__journal *journal, oa__invocation *invocation,
                                      oa__ownership *ownership, const oa_value *record,
                                      oa_error **err);
void oa__journal_clear(oa__journal *journal);

/* Records a node that has completed, and saves. `next` is NULL if its graph ends there.
 * @param entry Its entry for the history, or NULL. It is noted together with the new place. */
OA_CHECKED oa_status oa__journal_step(const oa__dispatch *dispatch, const oa_value *entry,
                                      const oa__node *next, oa_error **err);
/* Records where a suspending task goes on, if that is kept. A child's wait is saved at once. */
OA_CHECKED oa_status oa__journal_note_pause(const oa__dispatch *dispatch, oa_error **err);
/* Settles the task's suspension, before the run is saved with it.
 * @param[out] signals All that the run waits for. */
OA_CHECKED oa_status oa__journal_note_waits(oa__journal *journal, oa__task *task,
                                            oa_value **signals, oa_error **err);
/* Saves how the invocation ended: as suspended if the task is, and otherwise by `error`. */
OA_CHECKED oa_status oa__journal_finish(oa__journal *journal, const oa__task *task,
                                        const oa_error *error, oa_error **err);

/* For progress.c and the call log. These need the lock. */

/* Sets `frames` and the states, with the frame before or after its node. */
OA_CHECKED oa_status oa__journal_place(oa__journal *journal, const oa__frame *frame, bool after,
                                       oa_error **err);
/* Adds a step's entry for the history, which may be NULL. */
OA_CHECKED oa_status oa__journal_add_entry(oa__journal *journal, const oa_value *entry,
                                           oa_error **err);
/* Passes on the `status` of a change. A failed one may be half made, so it ends the invocation. */
OA_CHECKED oa_status oa__journal_changed(oa__journal *journal, oa_status status, oa_error **err);
/* Returns once the changes so far are saved. It lets go of the lock meanwhile. */
OA_CHECKED oa_status oa__journal_commit(oa__journal *journal, oa_save_reason reason,
                                        oa_error **err);

/* The names of the nodes that enclose a frame, as a list. NULL if memory ran out. */
oa_value *oa__frame_namespace(const oa__frame *frame);

#endif
