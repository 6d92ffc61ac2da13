/* Why a batch stops handing out rows, although some are due. */
#ifndef OA_BATCH_PAUSE_H
#define OA_BATCH_PAUSE_H

#include <openarmature/error.h>

/* Workers pass these numbers to their batch through the store. */
typedef enum oa__pause {
    OA__PAUSE_NONE,
    OA__PAUSE_CREDENTIALS,
    OA__PAUSE_QUOTA,
    OA__PAUSE_BUDGET,
    OA__PAUSE_FAILING, /* see failure_streak.h */
    OA__PAUSE_MAX_FAILURES,
    OA__PAUSE_STORE,
    OA__PAUSE_RESOURCES, /* the system has no room for even one row */
    OA__PAUSE_VENDOR,    /* its batch API keeps failing */
    OA__PAUSES
} oa__pause;

/* As the summary of oa_batch_run() spells it. NULL for OA__PAUSE_NONE. */
const char *oa__pause_name(oa__pause pause);
/* The pause that a row's error calls for by itself. The error may be NULL. */
oa__pause oa__pause_for(const oa_error *error);
/* The same for a category that all of a batch's `rows` have failed with. */
oa__pause oa__pause_for_every_row(const char *category, int64_t rows);
/* Whether a store's error says that it stayed away for as long as a call waits. */
bool oa__is_store_outage(const oa_error *error);

#endif
