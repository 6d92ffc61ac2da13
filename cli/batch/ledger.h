/* What the store knows of a batch, beside its rows' runs. docs/durability.md has the stored form.
 */
#ifndef CLI_BATCH_LEDGER_H
#define CLI_BATCH_LEDGER_H

#include "command.h"

#define LEDGER_BATCHES "oa.batches"
#define LEDGER_PARTS "oa.batch_parts" /* each key begins with its batch's id and a slash */
#define LEDGER_OFFERS "oa.batch_offers"

enum {
    LEDGER_ID_SIZE = 13,
    LEDGER_KEY_SIZE = 160
};

typedef struct batch_ledger {
    oa_store *store;
    char id[LEDGER_ID_SIZE];
    int64_t sitting; /* 1 the first time that the command is given, and one more each time after */
    oa_value *entry; /* NULL for a new batch until it is saved */
} batch_ledger;

/* Finds the batch that writes to the absolute path `output`, or else begins one, and writes
 * nothing. `from_store` and `digest` are as in draft.h. A file that the store does not know is
 * OA_ERR_CONFLICT. */
OA_CHECKED oa_status ledger_find(batch_ledger *ledger, oa_store *store, const char *output,
                                 const char *from_store, const oa_value *digest, oa_error **err);
/* Takes a map of changes to the entry, and saves it. */
OA_CHECKED oa_status ledger_update(batch_ledger *ledger, oa_value *changes, oa_error **err);

/* Shows each document whose key has the prefix, if any, to `visit`, which may use the store. */
typedef oa_status (*ledger_visit_fn)(const char *key, const oa_value *document, void *data,
                                     oa_error **err);
OA_CHECKED oa_status ledger_visit(oa_store *store, const char *collection, const char *prefix,
                                  ledger_visit_fn visit, void *data, oa_error **err);
/* Writes one document, or removes it if that is NULL. */
OA_CHECKED oa_status ledger_put(oa_store *store, const char *collection, const char *key,
                                const oa_value *document, oa_error **err);
/* Removes the parts whose keys begin with `prefix`, unless they begin with `kept`, if any. */
OA_CHECKED oa_status ledger_remove_parts(oa_store *store, const char *prefix, const char *kept,
                                         oa_error **err);

/* Forgets the batches that were last saved before the cutoff. Their runs are then like any other.
 */
OA_CHECKED oa_status ledger_prune(oa_store *store, double cutoff, bool include_unfinished,
                                  oa_error **err);
/* For oa_run_filter, with the store as its data: whether no batch still needs the run. */
bool ledger_releases(const oa_value *summary, void *store);

#endif
