/* An inbox keeps events for a host to read on its own thread (async.h), and the questions that wait
 * for that host's answer. An invocation fills it directly, so it needs no thread for delivery.
 *
 * It drops nothing while it has a reader. Its size is bounded because the invocation calls
 * oa__inbox_await_room() before it begins anything. Threads: synchronised, with one reader. */
#ifndef OA_GRAPH_EVENTS_INBOX_H
#define OA_GRAPH_EVENTS_INBOX_H

#include "graph/events/event.h"

/* Gives an observer that owns a new inbox, as its `inbox`. Once the inbox has lost an event for
 * want of memory, it requests `cancel`, which must last until oa__inbox_close(). */
OA_CHECKED oa_status oa__inbox_observer_new(uint64_t wanted, uint64_t max_events, oa_cancel *cancel,
                                            oa_observer **out, oa_error **err);

/* The invocation's side. These accept a NULL inbox. */

bool oa__inbox_wants(const oa__inbox *inbox, oa_event_kind kind);
/* Gives the event its time and keeps a copy, if it is wanted. */
void oa__inbox_push(oa__inbox *inbox, oa_event event);
void oa__inbox_push_acceptance(oa__inbox *inbox, oa_scope *root, const oa_value *metadata);
/* Waits while the inbox is full. Fails only as oa_cancel_check() does, which it always asks. */
OA_CHECKED oa_status oa__inbox_await_room(oa__inbox *inbox, const oa_cancel *cancel,
                                          oa_error **err);
/* Whether that would return at once. */
bool oa__inbox_has_room(const oa__inbox *inbox);
/* Pushes the event with a new number as its field `request`, and waits for oa__inbox_answer().
 * OA_ERR_UNSUPPORTED if there is no reader, or it leaves. */
OA_CHECKED oa_status oa__inbox_ask(oa__inbox *inbox, oa_event event, const oa_cancel *cancel,
                                   oa_value **out, oa_error **err);
/* No more events come, and the descriptor is readable for good. */
void oa__inbox_close(oa__inbox *inbox);

/* The reader's side, as in async.h. */

int oa__inbox_fd(const oa__inbox *inbox);
const oa_event *oa__inbox_next(oa__inbox *inbox);
bool oa__inbox_ended(oa__inbox *inbox);
bool oa__inbox_lost_events(oa__inbox *inbox);
void oa__inbox_unwatch(oa__inbox *inbox);
OA_CHECKED oa_status oa__inbox_answer(oa__inbox *inbox, int64_t request, const oa_value *result,
                                      const oa_error *failure, oa_error **err);

#endif
