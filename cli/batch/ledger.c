#include "ledger.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE_DOCUMENTS = 16
};

oa_status ledger_visit(oa_store *store, const char *collection, const char *prefix,
                       ledger_visit_fn visit, void *data, oa_error **err) {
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

oa_status ledger_put(oa_store *store, const char *collection, const char *key,
                     const oa_value *document, oa_error **err) {
    OA_AUTO(oa_value) documents = oa_value_pack("{s:v}", key, document);
    OA_TRY(cli_made(documents, err));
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
    batch_ledger *ledger;
    const oa_value *output, *from_store, *digest;
    likeness best;
} search;

static bool wrote(const oa_value *entry, const oa_value *digest) {
    const oa_value *written = oa_value_get(entry, "written");
    return digest && (oa_value_equal(oa_value_at(written, 0), digest) ||
                      oa_value_equal(oa_value_at(written, 1), digest));
}

static likeness compare(const search *self, const oa_value *entry) {
    const char *output = cli_text_at(entry, "output");
    if (oa_value_equal(oa_value_get(entry, "output"), self->output))
        return SAME_PATH;
    if (cli_text_at(entry, "from_store") &&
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
    oa_value_free(self->ledger->entry);
    self->ledger->entry = oa_value_ref(entry);
    (void)snprintf(self->ledger->id, sizeof self->ledger->id, "%s", id);
    return OA_OK;
}

oa_status ledger_find(batch_ledger *ledger, oa_store *store, const char *output,
                      const char *from_store, const oa_value *digest, oa_error **err) {
    ledger->store = store;
    OA_AUTO(oa_value) paths = oa_value_pack("[s, s]", output, from_store);
    OA_TRY(cli_made(paths, err));
    search wanted = {ledger, oa_value_at(paths, 0), oa_value_at(paths, 1), digest};
    OA_TRY(ledger_visit(store, LEDGER_BATCHES, NULL, consider, &wanted, err));
    ledger->sitting = oa_value_int(oa_value_get(ledger->entry, "sitting")) + 1;
    if (digest && !ledger->entry)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s exists, and this store knows no batch that wrote it: choose another "
                       "--output, or name its batch's store with --store",
                       output);
    if (digest && !wrote(ledger->entry, digest))
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s has changed since this batch wrote it: move it away, and it will be "
                       "written again from the store",
                       output);
    if (ledger->entry)
        return OA_OK;
    uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0)
        return oa_fail(err, OA_ERR_IO, "the system gave no random bytes");
    (void)snprintf(ledger->id, sizeof ledger->id, "%012" PRIx64, bits >> 16);
    return OA_OK;
}

oa_status ledger_update(batch_ledger *ledger, oa_value *changes, oa_error **err) {
    OA_AUTO(oa_value) taken = changes;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    OA_AUTO(oa_value) stamp = oa_value_pack("{s:I, s:f}", "sitting", ledger->sitting, "saved_at",
                                            (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    OA_TRY(cli_made(taken ? stamp : NULL, err));
    OA_TRY(oa_value_extend(&ledger->entry, taken, err));
    OA_TRY(oa_value_extend(&ledger->entry, stamp, err));
    return ledger_put(ledger->store, LEDGER_BATCHES, ledger->id, ledger->entry, err);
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
    return ledger_put(self->store, LEDGER_PARTS, key, NULL, err);
}

oa_status ledger_remove_parts(oa_store *store, const char *prefix, const char *kept,
                              oa_error **err) {
    return ledger_visit(store, LEDGER_PARTS, prefix, remove_part, &(removal){store, kept}, err);
}

/* The entry goes first. Without it, the command is refused where it would pay for rows again. */
static oa_status prune_batch(const char *id, const oa_value *entry, void *data, oa_error **err) {
    const removal *self = data;
    if (oa_value_float(oa_value_get(entry, "saved_at")) >= self->cutoff ||
        !(self->include_unfinished || oa_value_bool(oa_value_get(entry, "finished"))))
        return OA_OK;
    char prefix[LEDGER_KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, "%s/", id);
    OA_TRY(ledger_put(self->store, LEDGER_BATCHES, id, NULL, err));
    OA_TRY(ledger_put(self->store, LEDGER_OFFERS, id, NULL, err));
    return ledger_remove_parts(self->store, prefix, NULL, err);
}

oa_status ledger_prune(oa_store *store, double cutoff, bool include_unfinished, oa_error **err) {
    return ledger_visit(store, LEDGER_BATCHES, NULL, prune_batch,
                        &(removal){store, NULL, cutoff, include_unfinished}, err);
}

bool ledger_releases(const oa_value *summary, void *store) {
    const char *id = cli_text_at(oa_value_get(summary, "labels"), "batch");
    OA_AUTO(oa_value) entry = NULL;
    return !id || (oa_store_get(store, LEDGER_BATCHES, id, &entry, NULL) == OA_OK && !entry);
}
