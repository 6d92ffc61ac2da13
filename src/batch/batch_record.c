/* Finds, saves and prunes the documents in which a store keeps its batches. The rest of batch/ and
 * cluster/ read and write theirs through it. Whoever saves a batch's entry holds the lock on its
 * output. */
#include "batch/batch_record.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/random.h"
#include "base/text.h"
#include "graph/durable/erase.h"
#include <openarmature/batch.h>

#include <string.h>
#include <unistd.h>

enum {
    PAGE_DOCUMENTS = 16
};

oa_status oa__documents_visit(oa_store *store, const char *collection, const char *prefix,
                              oa__document_fn visit, void *data, oa_error **err) {
    OA_AUTO(oa_value) after = NULL;
    do {
        OA_AUTO(oa_value) page = NULL;
        OA_TRY(oa_store_scan(store, collection, prefix, oa_value_string(after), PAGE_DOCUMENTS,
                             &page, err));
        for (size_t i = 0; i < oa_value_count(page); i++)
            OA_TRY(
                visit(oa_value_string(oa_value_key_at(page, i)), oa_value_at(page, i), data, err));
        oa_value_free(after);
        after = oa_value_ref(oa_value_key_at(page, PAGE_DOCUMENTS - 1));
    } while (after);
    return OA_OK;
}

oa_status oa__erased_run_cost(const oa__batch_record *saved, const char *run_id, oa_value **cost,
                              oa_error **err) {
    char key[2 * OA__BATCH_KEY_SIZE];
    (void)snprintf(key, sizeof key, OA__ERASED_ROW_KEY, saved->id, run_id);
    return oa_store_get(saved->store, OA__BATCH_PARTS, key, cost, err);
}

oa_status oa__document_put(oa_store *store, const char *collection, const char *key,
                           const oa_value *document, oa_error **err) {
    OA_AUTO(oa_value) documents = oa_value_pack("{s:v}", key, document);
    OA_TRY(oa__made(documents, err));
    return oa_store_put(store, collection, documents, NULL, err);
}

/* How an entry fits an output, from worst to best. */
typedef enum likeness {
    UNLIKE,
    SAME_CONTENT, /* as a file that is no longer where it was */
    SAME_PLACE_FROM_STORE,
    SAME_PATH
} likeness;

typedef struct search {
    oa__batch_record *saved;
    const oa_value *output, *from_store, *digest;
    likeness best;
} search;

static bool wrote(const oa_value *entry, const oa_value *digest) {
    const oa_value *written = oa_value_get(entry, "written");
    return digest && (oa_value_equal(oa_value_at(written, 0), digest) ||
                      oa_value_equal(oa_value_at(written, 1), digest));
}

static likeness compare(const search *self, const oa_value *entry) {
    const char *output = oa_value_string(oa_value_get(entry, "output"));
    if (oa_value_equal(oa_value_get(entry, "output"), self->output))
        return SAME_PATH;
    if (oa_value_string(oa_value_get(entry, "from_store")) &&
        oa_value_equal(oa_value_get(entry, "from_store"), self->from_store))
        return SAME_PLACE_FROM_STORE;
    return output && wrote(entry, self->digest) && access(output, F_OK) != 0 ? SAME_CONTENT
                                                                             : UNLIKE;
}

static oa_status consider(const char *id, const oa_value *entry, void *data, oa_error **err) {
    (void)err;
    search *self = data;
    likeness found = compare(self, entry);
    if (found <= self->best)
        return OA_OK;
    self->best = found;
    oa_value_free(self->saved->entry);
    self->saved->entry = oa_value_ref(entry);
    (void)snprintf(self->saved->id, sizeof self->saved->id, "%s", id);
    return OA_OK;
}

oa_status oa__batch_record_find(oa__batch_record *saved, oa_store *store, const char *output,
                                const char *from_store, const oa_value *digest, oa_error **err) {
    saved->store = store;
    oa_value_free(OA_MOVE(saved->entry));
    OA_AUTO(oa_value) paths = oa_value_pack("[s, s]", output, from_store);
    OA_TRY(oa__made(paths, err));
    search wanted = {saved, oa_value_at(paths, 0), oa_value_at(paths, 1), digest};
    OA_TRY(oa__documents_visit(store, OA__BATCHES, NULL, consider, &wanted, err));
    saved->execution = oa_value_int(oa_value_get(saved->entry, OA__EXECUTION_KEY)) + 1;
    if (digest && !saved->entry)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s exists, and this store knows no batch that wrote it: choose another "
                       "--output, or name its batch's store with --store",
                       output);
    if (digest && !wrote(saved->entry, digest))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s has changed since this batch wrote it: move it away, and it will be "
                       "written again from the store",
                       output);
    if (!saved->entry)
        oa__batch_new_id(saved->id);
    return OA_OK;
}

void oa__batch_new_id(char id[OA__BATCH_ID_SIZE]) {
    uint8_t bits[OA__BATCH_ID_SIZE / 2];
    oa__random_bytes(bits, sizeof bits);
    oa__hex_encode(bits, sizeof bits, id);
}

oa_status oa__batch_record_update(oa__batch_record *saved, oa_value *changes, oa_error **err) {
    OA_AUTO(oa_value) taken = changes;

    OA_AUTO(oa_value) stamp = oa_value_pack("{s:I, s:f}", OA__EXECUTION_KEY, saved->execution,
                                            "saved_at", (double)oa__wall_clock_ns() / OA__NS_PER_S);
    OA_TRY(oa__made(taken ? stamp : NULL, err));
    OA_TRY(oa_value_extend(&saved->entry, taken, err));
    OA_TRY(oa_value_extend(&saved->entry, stamp, err));
    return oa__document_put(saved->store, OA__BATCHES, saved->id, saved->entry, err);
}

typedef struct removal {
    oa_store *store;
    const char *kept;
    double cutoff;
    bool include_unfinished;
} removal;

static oa_status remove_part(const char *key, const oa_value *part, void *data, oa_error **err) {
    (void)part;
    const removal *self = data;
    if (self->kept && !strncmp(key, self->kept, strlen(self->kept)))
        return OA_OK;
    return oa__document_put(self->store, OA__BATCH_PARTS, key, NULL, err);
}

oa_status oa__batch_remove_parts(oa_store *store, const char *prefix, const char *kept,
                                 oa_error **err) {
    return oa__documents_visit(store, OA__BATCH_PARTS, prefix, remove_part, &(removal){store, kept},
                               err);
}

/* The entry goes first. Without it, the command is refused where it would pay for rows again. */
static oa_status prune_batch(const char *id, const oa_value *entry, void *data, oa_error **err) {
    const removal *self = data;
    if (oa_value_float(oa_value_get(entry, "saved_at")) >= self->cutoff ||
        !(self->include_unfinished || oa_value_bool(oa_value_get(entry, "finished"))))
        return OA_OK;
    char prefix[OA__BATCH_KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, "%s/", id);
    OA_TRY(oa__document_put(self->store, OA__BATCHES, id, NULL, err));
    OA_TRY(oa__document_put(self->store, OA__BATCH_ANNOUNCEMENTS, id, NULL, err));
    return oa__batch_remove_parts(self->store, prefix, NULL, err);
}

oa_status oa_batch_prune(oa_store *store, double saved_before, oa_switch include_unfinished,
                         oa_error **err) {
    return oa__documents_visit(
        store, OA__BATCHES, NULL, prune_batch,
        &(removal){store, NULL, saved_before, oa__switch_is_on(include_unfinished, false)}, err);
}
