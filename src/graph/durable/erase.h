/* The two halves of oa_store_erase(): erase_choose.c decides what goes, and erase.c removes it. */
#ifndef OA_GRAPH_DURABLE_ERASE_H
#define OA_GRAPH_DURABLE_ERASE_H

#include <openarmature/sessions.h>

/* In oa.batch_parts, the key that marks a row as erased, from its batch's id and its run's. */
#define OA__ERASED_ROW_KEY "%s/erased/%s"

typedef struct oa__erase_choice {
    /* From the `key` of each session to its description. One that was never saved, or has been
     * pruned, has no `stored_as`, but may have turns. */
    oa_value *sessions;
    oa_value *runs;           /* the summaries of those that are no session's turns */
    oa_value *run_ids;        /* the keys of a map: those runs, and the one that was named */
    const oa_value *metadata; /* what the options choose by, unless they name a session */
} oa__erase_choice;

void oa__erase_choice_clear(oa__erase_choice *choice);
/* Checks the options, and changes nothing in the store. */
OA_CHECKED oa_status oa__erase_choose(oa_store *store, const oa_erase_options *options,
                                      oa__erase_choice *choice, oa_error **err);
/* An oa__memory_test_fn, whose data is a choice. */
oa_status oa__erase_covers_memory(const oa_value *origin, const void *data, bool *chosen,
                                  oa_error **err);
/* Gives the summaries of a chosen session's turns, or NULL. */
OA_CHECKED oa_status oa__erase_list_turns(oa_store *store, const oa_value *session, oa_value **out,
                                          oa_error **err);

#endif
