/* The calls of an invocation that have ended and wait for its next save. */
#ifndef OA_GRAPH_CALLS_CALL_LOG_H
#define OA_GRAPH_CALLS_CALL_LOG_H

#include "graph/run/invocation.h"

/* The journal holds it, under its lock. Zero is an empty one. */
typedef struct oa__call_log {
    oa_value *waiting; /* [call, the request that it may share parts with, how far back that is] */
    oa_value *latest;  /* as in oa__task_calls, for a task that has made no call there yet */
    int64_t count;     /* of the calls so far */
    int64_t saved;     /* how many of those are in the store */
} oa__call_log;

void oa__call_log_clear(oa__call_log *log);

/* Adds a call of the step to its invocation's log. */
OA_CHECKED oa_status oa__call_log_add(const oa_step *step, const oa_value *call, oa_error **err);
/* Returns once the task's calls are in the store. It costs nothing if they are. */
OA_CHECKED oa_status oa__call_log_flush(oa__journal *journal, const oa__task *task, oa_error **err);

/* Gives what was `waiting` as the store is to keep it beside `record`, or NULL if nothing was. */
OA_CHECKED oa_status oa__call_log_encode(const oa_value *waiting, const oa_value *record,
                                         oa_value **out, oa_error **err);

#endif
