/* What the files of this folder share. */
#ifndef OA_HARNESS_HARNESS_H
#define OA_HARNESS_HARNESS_H

#include "harness/session_table.h"

struct oa_harness {
    oa_graph *graph;
    oa_harness_options options;
    oa__session_table *sessions;
};

struct oa_turn {
    oa_path path;
    oa_bucket bucket;
    oa_value *session_id;
    oa_value *owner;       /* of its session */
    oa_value *session_key; /* that only this owner has */
    oa_value *first_state; /* NULL unless the run began */
    oa_outcome *outcome;
    oa_error *error;
    oa_value *replies;
    oa_value *error_reply;
};

static inline bool oa__harness_is_stateless(const oa_harness *harness) {
    return harness->options.stateless == OA_ON;
}

/* harness.c. Runs a turn whose path is known. `err` is not NULL. */
OA_CHECKED oa_status oa__harness_run(oa_harness *harness, oa_turn *turn, const oa_value *input,
                                     oa_invoke_options options, oa_error **err);

/* turn.c. Completes a turn that ended with this status and error, and hands it over. */
OA_CHECKED oa_status oa__turn_finish(const oa_harness *harness, oa_turn **turn, oa_status status,
                                     const oa_error *error, oa_turn **out, oa_error **err);

/* bucket.c */
oa_bucket oa__bucket_of(const oa_turn *failed);

/* pauses.c */
/* The summary or record of the run that the options name, or whose signal they carry. */
OA_CHECKED oa_status oa__pause_find(const oa_harness *harness, const oa_invoke_options *options,
                                    oa_value **run, oa_error **err);
/* Subscribes to the signal of a suspended turn. If it cannot, the run fails. `err` is not NULL. */
OA_CHECKED oa_status oa__pause_register(const oa_harness *harness, oa_turn *turn, oa_error **err);
/* Fails with `session_paused` while an earlier turn of this turn's session is suspended. */
OA_CHECKED oa_status oa__pause_check_session(const oa_harness *harness, const oa_turn *turn,
                                             oa_error **err);

#endif
