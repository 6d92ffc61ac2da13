/* What the drivers of harness and harness-chat share. */
#ifndef CONFORMANCE_HARNESS_TURNS_H
#define CONFORMANCE_HARNESS_TURNS_H

#include "graph/parts.h"

/* Compiles the case's graph, and wraps it as `harness` says. The suspensions that it
 * subscribes for are in the run's "subscriptions". */
oa_harness *open_harness(const fx *spec);
/* Ends the run that begin_run() began, and takes the turn. */
void end_turn(oa_status status, oa_turn *turn);
/* The turn that the assertions look at: the last, unless one was chosen since. */
const oa_turn *shown_turn(void);
void show_turn(const oa_turn *turn);
const oa_value *turn_category(void);

#endif
