/* Asking the person at the terminal whether a tool may run. */
#ifndef CLI_APPROVAL_H
#define CLI_APPROVAL_H

#include "command.h"

/* These two take an item of oa_outcome_signals(). */
bool cli_is_approval(const oa_value *wait);
bool cli_has_expired(const oa_value *wait);

/* Whether standard input and standard error are a terminal that this process may read. */
bool cli_can_ask(void);

/* What the person has said of one run's approvals. It starts as zero. */
typedef struct cli_approvals {
    oa_value *skipped; /* the keys of a map: ids that are left for later */
    oa_value *held;    /* answers, by id, that are yet to be given to the run */
} cli_approvals;

void cli_approvals_clear(cli_approvals *approvals);

/* Asks about each call that the run waits to have approved, and gives the answers as the `signals`
 * of oa_invoke_options. `*out` is NULL if there are none. Call it again with the next outcome. An
 * edited call comes by itself, since the run may refuse it. */
OA_CHECKED oa_status cli_ask_approvals(cli_approvals *approvals, const oa_outcome *outcome,
                                       oa_value **out, oa_error **err);

#endif
