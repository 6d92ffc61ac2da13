/* The file that replaces a batch's output when it is complete. Whoever holds it runs the batch, so
 * the same command in two terminals does not pay for each row twice. */
#ifndef CLI_BATCH_DRAFT_H
#define CLI_BATCH_DRAFT_H

#include "ledger.h"

typedef struct output_draft {
    char *target;     /* the output's absolute path */
    char *from_store; /* the way to it from the folder of a store that is a file, or NULL */
    oa_value *digest; /* of what is there now; NULL if it is absent or empty */
    char *path;
    FILE *file; /* while it is held */
} output_draft;

/* Finds the target, and changes nothing. `store_file` may be NULL. */
OA_CHECKED oa_status draft_locate(output_draft *draft, const char *output, const char *store_file,
                                  oa_error **err);
OA_CHECKED oa_status draft_take(output_draft *draft, oa_error **err);
/* Reads the digest of the target. */
OA_CHECKED oa_status draft_inspect(output_draft *draft, oa_error **err);
/* Tells the ledger of the new content, and then puts it in place. */
OA_CHECKED oa_status draft_publish(output_draft *draft, batch_ledger *ledger, bool finished,
                                   oa_error **err);
void draft_close(output_draft *draft);

#endif
