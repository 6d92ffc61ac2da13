/* One model or tool call on its way into the record, and into or out of a recording:
 *
 *     OA__CALL_ENTRY(entry);
 *     OA_TRY(oa__call_entry_begin(&entry, step, "tool", name, arguments, err));
 *     if (oa__call_entry_replays(&entry)) ... oa__call_entry_replay(&entry, &line, err) ...
 *     else ... make the call ...
 *     OA_TRY(oa__call_entry_end(&entry, result, failure, err));
 *
 * A failure of any of these ends the invocation, whatever would catch the call's own.
 * Threads: one at a time. `err` is never NULL. */
#ifndef OA_GRAPH_CALLS_CALL_ENTRY_H
#define OA_GRAPH_CALLS_CALL_ENTRY_H

#include "graph/calls/call_store.h"

#include <openarmature/step.h>

typedef struct oa__call_entry {
    oa_step *step; /* NULL if nothing keeps the call */
    const char *kind;
    oa_value *name;    /* of the model or tool that is asked for */
    oa_value *request; /* with a digest in place of each inline file */
    uint64_t started_ns, started_at_ns;

    /* The caller may set these before the end. */
    oa_value *facts;             /* more keys for the record, such as `cost` */
    const char *source;          /* as in the record */
    bool is_canned;              /* also if a recording gives the canned reply */
    bool always_cached;          /* whatever the run asks for */
    char key[OA__CALL_KEY_SIZE]; /* if the cache may serve the reply */
} oa__call_entry;

#define OA__CALL_ENTRY(name) \
    __attribute__((cleanup(oa__call_entry_clear))) oa__call_entry name = {0}
void oa__call_entry_clear(oa__call_entry *entry);

/* Whether the step's calls go to the store or a recording. It may be NULL. */
bool oa__step_keeps_calls(const oa_step *step);

/* First saves the task's earlier calls, so that a crash during this one cannot lose them. */
OA_CHECKED oa_status oa__call_entry_begin(oa__call_entry *entry, oa_step *step, const char *kind,
                                          const oa_value *name, const oa_value *request,
                                          oa_error **err);
/* `reply` and `error` may each be NULL. */
OA_CHECKED oa_status oa__call_entry_end(oa__call_entry *entry, const oa_value *reply,
                                        const oa_error *error, oa_error **err);

/* Notes that a call on record gives the answer, and what that one used. */
void oa__call_entry_repeat(oa__call_entry *entry, const char *source, const oa_value *original);

bool oa__call_entry_replays(const oa__call_entry *entry);
/* Gives the recording's reply, or its error, or both. */
OA_CHECKED oa_status oa__call_entry_replay(oa__call_entry *entry, const oa_cancel *cancel,
                                           oa_value **reply, oa_error **recorded, oa_error **err);

/* An error as the record has it. NULL if memory ran out. */
oa_value *oa__call_error_describe(const oa_error *error);
/* Fails with the error that has this description. */
OA_CHECKED oa_status oa__call_error_raise(const oa_value *description, oa_error **err);

/* Writes the key of a value, which `flags` turn into JSON. */
OA_CHECKED oa_status oa__call_key(const oa_value *value, unsigned flags,
                                  char key[OA__CALL_KEY_SIZE], oa_error **err);

#endif
