/* Asynchronous delivery. Each observed invocation has one serial queue, and a graph keeps a list of
 * the queues that still exist, for drains to wait on.
 *
 * A thread serves a queue only while it has events. It lingers for a moment between batches in
 * place of being woken for each event, so queueing one makes no system call. If the system
 * has no thread to give, whoever drains the queue or ends the invocation delivers them.
 *
 * A queue whose observers can all wait is *patient*. It is served only now and then, and whoever
 * ends the invocation delivers the rest. */
#ifndef OA_GRAPH_EVENTS_QUEUE_H
#define OA_GRAPH_EVENTS_QUEUE_H

#include "graph/events/inbox.h"
#include "graph/events/observer_list.h"

typedef struct oa__queue oa__queue;

/* NULL if memory ran out. */
oa__queue_list *oa__queue_list_new(void);
void oa__queue_list_free(oa__queue_list *queue_list);
/* Waits for one invocation or, with a NULL id, for all, which are then abandoned at the timeout. */
OA_CHECKED oa_status oa__queue_list_drain(oa__queue_list *queue_list, const char *invocation_id,
                                          uint64_t timeout_ms, size_t *undelivered, oa_error **err);
size_t oa__queue_list_backlog(oa__queue_list *queue_list);

/* Takes what `observers` holds, unless memory runs out and it gives NULL. */
oa__queue *oa__queue_new(oa__queue_list *queue_list, const oa_value *invocation_id,
                         oa__observer_list *observers);
oa__queue *oa__queue_ref(oa__queue *queue);
/* What is queued is still delivered. */
void oa__queue_free(oa__queue *queue);

/* Where a host reads the events on its own thread. NULL if none does, or for a NULL queue. */
oa__inbox *oa__queue_inbox(const oa__queue *queue);
/* False for a NULL queue. */
bool oa__queue_wants(const oa__queue *queue, oa_event_kind kind);
/* Gives the event its time and queues a copy, if anybody wants it. */
void oa__queue_push(oa__queue *queue, oa_event event);

#endif
