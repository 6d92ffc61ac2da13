/* What the store knows of a batch, beside its rows' runs. docs/durability.md has the stored form.
 *
 * An *execution* is one time that a batch is run, from oa_batch_run() or `oa batch`. */
#ifndef OA_BATCH_BATCH_RECORD_H
#define OA_BATCH_BATCH_RECORD_H

#include <openarmature/store.h>

#define OA__BATCHES "oa.batches"
#define OA__BATCH_PARTS "oa.batch_parts" /* each key begins with its batch's id and a slash */
#define OA__BATCH_ANNOUNCEMENTS "oa.batch_announcements"
#define OA__FAILURE_COUNTS "%s/failures/" /* among the parts, before an execution's number */
#define OA__LEASE_BATCH "batch" /* the kind of lease that a batch's command holds on its id */
/* The key under which a batch's entry and its announcement store the execution's number. */
#define OA__EXECUTION_KEY "execution"
/* In a batch's entry: the execution that saved the row index, and how many rows the table had after
 * those in it. */
#define OA__ROW_INDEX_KEY "row_index"
#define OA__UNCHECKED_ROWS_KEY "unchecked_rows"
/* In the entry of an evaluation's batch: {name, pipeline, created_at, repeat}, and the figures once
 * it is scored. */
#define OA__EVALUATION "evaluation"

enum {
    OA__BATCH_ID_SIZE = 13,
    OA__BATCH_KEY_SIZE = 160
};

typedef struct oa__batch_record {
    oa_store *store;
    char id[OA__BATCH_ID_SIZE];
    int64_t execution; /* counts from 1 */
    oa_value *entry;   /* NULL for a new batch until it is saved */
} oa__batch_record;

/* Finds the batch that writes to the absolute path `output`, or else begins one, and writes
 * nothing. `from_store` and `digest` are as in output_file.h. A file that the store does not know
 * is OA_ERR_CONFLICT. */
OA_CHECKED oa_status oa__batch_record_find(oa__batch_record *saved, oa_store *store,
                                           const char *output, const char *from_store,
                                           const oa_value *digest, oa_error **err);
void oa__batch_new_id(char id[OA__BATCH_ID_SIZE]);
/* Takes a map of changes to the entry, and saves it. */
OA_CHECKED oa_status oa__batch_record_update(oa__batch_record *saved, oa_value *changes,
                                             oa_error **err);

/* Gives what the run had cost when it was erased, or NULL if it never was. */
OA_CHECKED oa_status oa__erased_run_cost(const oa__batch_record *saved, const char *run_id,
                                         oa_value **cost, oa_error **err);

/* Shows each document whose key has the prefix, if any, to `visit`, which may use the store. */
typedef oa_status (*oa__document_fn)(const char *key, const oa_value *document, void *data,
                                     oa_error **err);
OA_CHECKED oa_status oa__documents_visit(oa_store *store, const char *collection,
                                         const char *prefix, oa__document_fn visit, void *data,
                                         oa_error **err);
/* Writes one document, or removes it if that is NULL. */
OA_CHECKED oa_status oa__document_put(oa_store *store, const char *collection, const char *key,
                                      const oa_value *document, oa_error **err);
/* Removes the parts whose keys begin with `prefix`, unless they begin with `kept`, if any. */
OA_CHECKED oa_status oa__batch_remove_parts(oa_store *store, const char *prefix, const char *kept,
                                            oa_error **err);

#endif
