/* What the store holds while a sitting's rows are in a queue. The *offer*, in LEDGER_OFFERS, tells
 * workers that they are there:
 *
 *     {sitting, pipeline, fingerprint, prompts, budget, lease_ms}
 *
 * The rest is in LEDGER_PARTS. Only the store, the id and the sitting of a ledger are used. */
#ifndef CLI_QUEUE_OFFER_H
#define CLI_QUEUE_OFFER_H

#include "batch/ledger.h"

/* How many workers may die of a suspect row before it has failed. */
#define OFFER_MAX_STRIKES 2

/* Removes the batch's offer, of any sitting, and all that goes with it. */
OA_CHECKED oa_status offer_withdraw(const batch_ledger *ledger, oa_error **err);
/* False while the store does not answer. */
bool offer_is_withdrawn(const batch_ledger *ledger);

/* A worker halts the batch when more rows would only meet the same error. */
OA_CHECKED oa_status offer_halt(const batch_ledger *ledger, const oa_error *error, oa_error **err);
/* Gives {reason, message}, where `reason` is an oa_stop_reason, or else NULL. */
oa_value *offer_read_halt(const batch_ledger *ledger);

/* Keeps a job that is too large for the queue, and gives a small one to publish instead. */
OA_CHECKED oa_status offer_deposit(const batch_ledger *ledger, const oa_value *job,
                                   oa_value **ticket, oa_error **err);
/* Replaces such a ticket with its job, and leaves any other job as it is. */
OA_CHECKED oa_status offer_redeem(const batch_ledger *ledger, oa_value **job, oa_error **err);

/* Adds 1 or -1 to a job's strikes. One too many is OA_ERR_LIMIT. */
OA_CHECKED oa_status offer_strike(const batch_ledger *ledger, const oa_value *job, int amount,
                                  oa_error **err);

#endif
