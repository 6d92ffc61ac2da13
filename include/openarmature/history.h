/** @file
 *  Reads what a run did, step by step, as `oa show` prints it (docs/developing.md). It holds the
 *  user's own data: states, prompts, replies and error text.
 *
 *      OA_AUTO(oa_value) history = NULL;
 *      OA_TRY(oa_history_load(store, oa_outcome_run_id(outcome), &history, err));
 *      OA_TRY(oa_value_print(oa_value_get(history, "steps"), stdout, err));
 *
 *  To run again from one of the steps, see `fork` in oa_invoke_options.
 *
 *  Threads: any.
 */
#ifndef OPENARMATURE_HISTORY_H
#define OPENARMATURE_HISTORY_H

#include <openarmature/store.h>

OA_BEGIN_DECLS

/** Gives a map of the run's `run_id`, `graph`, `status`, `session_id`, `metadata`, `labels`,
 *  `usage`, `started_at`, `last_saved_at` and `error`, as in store.h, and of these:
 *
 *  | key | meaning |
 *  |---|---|
 *  | `signals` | the waits of oa_outcome_signals(), each with its answer's `schema`, if any |
 *  | `signal` | the first of those, without that, or null |
 *  | `live` | whether it is being run now. If it is `running` and not live, it was interrupted |
 *  | `forked_from` | `{run_id, node}` for a fork, or null |
 *  | `forks` | `{run_id, node, status}` for each fork of this run |
 *  | `state` | the outermost graph's, as last saved |
 *  | `steps` | those of all its invocations |
 *
 *  Steps stand in the order in which they ended, so a fan-out follows its instances. Those of one
 *  instance or branch stand together. A key that has nothing to say is absent.
 *
 *  | key | meaning |
 *  |---|---|
 *  | `kind` | "step"; "subgraph" for the end of one; or "start", "signal" or "resume" |
 *  | `invocation_id`, `step`, `node` | `step` is the number that its span has too |
 *  | `place` | `{node, index?, branch?}` for each enclosing node, outermost first |
 *  | `status` | "completed", "failed", "cancelled", "suspended" or "unfinished" |
 *  | `writes` | the new value of each field that it changed |
 *  | `additions` | in place of that, what a list, a map or a long text gained |
 *  | `unrecorded` | true if its change was not kept, as by release 1.0.0 |
 *  | `ms`, `attempts`, `error` | `error` is as a run's |
 *  | `signal` | `{signal_id, metadata}` that a step waits for; a signal's `{signal_id, answer}`, |
 *  | | with `by` if it is known who gave it, or `expired` if nobody did in time |
 *  | `at` | of a start, a signal or a resume, in seconds since the Unix epoch |
 *  | `calls` | as in calls.h. A model call's `repeated` counts the messages that it begins with |
 *  | | and that were shown with earlier calls, such as an agent's history |
 *  | `in_agent` | true for an agent's own steps, whose writes repeat their calls |
 *
 *  @param id That of a run, or of any of its invocations.
 *  @return OA_ERR_NOT_FOUND if the store has no such run. */
OA_API OA_CHECKED oa_status oa_history_load(oa_store *store, const char *id, oa_value **out,
                                            oa_error **err);

OA_END_DECLS

#endif
