/* One invocation's turn at a session (sessions §4 to §8, and docs/sessions.md).
 *
 * The invocation holds the session's lease, so turns that overlap take turns. A run that pauses or
 * fails lets go, and other turns may come before it goes on. So its record keeps what the session
 * held when it began, and the session's record keeps what each unfinished run has added so far. The
 * rest is what a save has to add. */
#ifndef OA_GRAPH_DURABLE_SESSION_H
#define OA_GRAPH_DURABLE_SESSION_H

#include "graph/durable/lease.h"
#include "graph/run/invocation.h"

/* Zero is that of a run without a session, for which these functions do nothing. */
struct oa__session {
    const oa__frame *frame; /* the outermost */
    bool resumes;
    oa__lease lease;
    oa_value *owner;
    oa_value *metadata;   /* that of the session's turns, by which it can be erased */
    oa_value *base;       /* the run's `session_base`: {key, stamp, schema_version, state} */
    pthread_mutex_t lock; /* for the rest, since any step may ask for a save */
    oa_value *stored;     /* the session's record as last loaded or saved, or NULL */
    bool id_is_free;
    oa_value *gains;   /* of the open instances and branches (session_midway.h) */
    int64_t failed_at; /* the outermost graph's count of steps at the last failure inside a node, or
                          -1 */
};

/* Waits for the session, and loads it. The frame's identity and metadata must be set.
 * @param run The record that the invocation resumes, or NULL. */
OA_CHECKED oa_status oa__session_open(oa__session *session, const oa__frame *frame,
                                      const oa_value *run, oa_error **err);
void oa__session_clear(oa__session *session);

/* Gives what a new run starts from: the session's fields, and the caller's input merged in. */
OA_CHECKED oa_status oa__session_input(const oa__session *session, const oa_value *input,
                                       oa_value **out, oa_error **err);
/* Called after each step of a run that has a session, with the state that `task` now has for the
 * frame's graph. If the step ran a tool, the session is saved, so that the next turn knows of the
 * call however this one ends. A failure ends the invocation. */
OA_CHECKED oa_status oa__session_after_step(const oa__frame *frame, oa__task *task,
                                            const oa_value *state, oa_error **err);
/* The same for a branch that is a function, which ended with `status`. That is passed on. */
OA_CHECKED oa_status oa__session_after_branch(const oa__frame *frame, oa__task *task,
                                              const oa__writes *writes, oa_status status,
                                              oa_error **err);
/* Called when a subgraph, an instance or a branch fails. `session` may be NULL. */
void oa__session_note_failure(oa__session *session);
/* Saves the session of a run that has completed, or that is suspending. */
OA_CHECKED oa_status oa__session_finish(oa__session *session, oa_error **err);

/* Fails if the graph cannot migrate or read a session's record. */
OA_CHECKED oa_status oa__session_check(const oa_graph *graph, const oa_value *record,
                                       oa_error **err);

/* Whether a session's record shows that a run which has not completed has added nothing to it. */
bool oa__session_lacks_turn(const oa_value *record, const oa_value *run_id);

#endif
