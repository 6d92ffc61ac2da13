/* Takes a run's lease for an invocation, and holds the rule for runs that crash their process.
 * admit.c calls it, before the claim. It assumes that the record counts its tries (record.h). */
#include "graph/durable/ownership.h"

#include "base/error.h"
#include "base/memory.h"
#include "graph/durable/record.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    /* A running run's lease may be that of someone who only asks, or of an owner who just died. */
    WAIT_IF_RUNNING_MS = 1000,
    /* That of a stopped run is about to be let go by its last owner, or by pruning. */
    WAIT_IF_STOPPED_MS = 2000,
    /* The owner may be running whatever an earlier answer let go on. */
    WAIT_WITH_ANSWER_MS = 600000,

    /* A crash takes every run of the process with it. So from this many on, a process tries such
     * runs one at a time, and those that are not to blame get through. */
    CRASHES_UNTIL_TRIAL = 2,
    MAX_TRIAL_WAIT_MS = 30000,
    MAX_CRASHES = 5
};

oa_status oa__ownership_take(oa__ownership *ownership, oa_store *store, const oa_value *run_id,
                             const oa_value *stored, const oa_cancel *cancel, oa_error **err) {
    bool has_stopped = stored && oa__record_status(stored) != OA__RUN_RUNNING;
    return oa__lease_take(&ownership->run, store, OA__LEASE_RUN, run_id,
                          has_stopped ? WAIT_IF_STOPPED_MS : WAIT_IF_RUNNING_MS, cancel, err);
}

oa_status oa__ownership_await(oa__ownership *ownership, oa_store *store, const oa_value *run_id,
                              const oa_cancel *cancel, oa_error **err) {
    return oa__lease_take(&ownership->run, store, OA__LEASE_RUN, run_id, WAIT_WITH_ANSWER_MS,
                          cancel, err);
}

static oa_status wait_for_trial(oa__ownership *ownership, const oa_cancel *cancel, oa_error **err) {
    char process[sizeof "-2147483648"];
    (void)snprintf(process, sizeof process, "%d", (int)getpid());
    OA_AUTO(oa_value) id = oa_value_new_string(process);
    OA_TRY(oa__made(id, err));
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__lease_take(&ownership->trial, ownership->run.store, "trial", id,
                                      MAX_TRIAL_WAIT_MS, cancel, &failure);
    return status == OA_ERR_CONFLICT ? OA_OK : oa__fail_again(err, failure);
}

oa_status oa__ownership_judge(oa__ownership *ownership, const oa_value *stored,
                              const oa_cancel *cancel, oa_error **verdict, oa_error **err) {
    int64_t crashes = oa__record_tries(stored);
    if (crashes < MAX_CRASHES)
        return crashes < CRASHES_UNTIL_TRIAL ? OA_OK : wait_for_trial(ownership, cancel, err);
    const oa_value *node = oa_value_get(oa_value_at(oa_value_get(stored, "frames"), 0), "node");
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "node", node);
    OA_TRY(oa__made(fields, err));
    oa_status status = oa_fail_with(
        verdict, OA_ERR_FAILED, &(oa_error_options){.category = "run_crashed", .fields = fields},
        "its process died, or could not save it, %" PRId64 " times in a row at the same step",
        crashes);
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

void oa__ownership_end(oa__ownership *ownership) {
    oa__lease_end(&ownership->trial);
    oa__lease_end(&ownership->run);
}
