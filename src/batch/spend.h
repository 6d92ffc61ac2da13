/* A batch's budget, kept in the store, so that it holds across restarts and workers.
 *
 * One counter has what calls have cost. Another, which the limit applies to, adds the estimates of
 * the calls in flight. Each execution has its own, so an estimate never outlives its process.
 * What the latest execution has collected from vendors' batches is in neither. It has one writer,
 * so it is saved whole, in the commit that closes a wave.
 *
 * With neither a budget nor waves, no call is counted by itself. The batch has then spent what its
 * rows' runs have cost, and what a third counter says was spent outside them. */
#ifndef OA_BATCH_SPEND_H
#define OA_BATCH_SPEND_H

#include "batch/batch_record.h"

#include <openarmature/batch.h>

typedef struct oa__spend oa__spend;

/* A pipeline needs its budget in order to load, so the batch is attached later. `*spend` lasts as
 * long as the budget. */
OA_CHECKED oa_status oa__spend_new(double limit, oa__spend **spend, oa_budget **budget,
                                   oa_error **err);
/* Call it before any model does. The store must outlive the calls. */
void oa__spend_attach(oa__spend *spend, const oa__batch_record *saved, const oa_cancel *cancel);
/* A budget that refuses nothing, and counts each call once it has ended. A batch with waves needs
 * one, since its runs' cost does not tell direct calls from answers, which count when they are
 * collected. The store must outlive the calls. */
OA_CHECKED oa_status oa__spend_new_unlimited(const oa__batch_record *saved, oa_budget **out,
                                             oa_error **err);

/* Between these, the counters are raised for several calls at once, ahead of them, so a kill can
 * leave them a little too high but never too low. The second gives back what is left over. Call
 * each while no call is under way. */
void oa__spend_begin_blocks(oa__spend *spend);
OA_CHECKED oa_status oa__spend_end_blocks(oa__spend *spend, oa_error **err);

/* Makes this much unavailable to calls. Call it while none is under way. */
void oa__spend_keep_back(oa__spend *spend, double amount);
/* Sets what this execution has collected in all, in a map of the batch's parts that is to be saved.
 */
OA_CHECKED oa_status oa__spend_note_collected(const oa__batch_record *saved, double total,
                                              oa_value **parts, oa_error **err);

/* What the batch has spent. `recorded` is the cost in the runs that its saved row index names. A
 * call that an earlier execution left in flight may have been billed, and counts as what such calls
 * usually cost. */
OA_CHECKED oa_status oa__spend_so_far(const oa__batch_record *saved, double recorded, double *out,
                                      oa_error **err);
/* The same once this execution has begun, which is what the next would start from. */
OA_CHECKED oa_status oa__spend_by_now(const oa__batch_record *saved, double recorded, double *out,
                                      oa_error **err);
/* Starts this execution's counters from what was spent before it. */
OA_CHECKED oa_status oa__spend_carry_over(const oa__batch_record *saved, double spent,
                                          oa_error **err);
/* Saves how much of that is in none of those runs, so that whatever they cost from now on adds to
 * it even if no counter is raised. Call it once the row index is saved. */
OA_CHECKED oa_status oa__spend_set_outside_runs(const oa__batch_record *saved, double amount,
                                                oa_error **err);
/* Call it before a row's run is deleted, so that a kill can leave it too high but never too low. */
OA_CHECKED oa_status oa__spend_add_outside_runs(const oa__batch_record *saved, double cost,
                                                oa_error **err);
/* Counts what was spent without a limit, so that it outlasts runs that are erased. */
OA_CHECKED oa_status oa__spend_add(const oa__batch_record *saved, double cost, oa_error **err);
/* Leaves no budget to the processes of an earlier execution. */
OA_CHECKED oa_status oa__spend_close(const oa__batch_record *saved, int64_t execution,
                                     oa_error **err);

#endif
