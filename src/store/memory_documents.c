/* The memory store's documents and counters. The store handle calls these from any thread, with
 * checked keys, and each takes the store's mutex. */
#include "store/memory_store.h"

#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "store/rules.h"

#include <string.h>

/* Names are joined with a byte that UTF-8 never uses, into paths of at most three. */
typedef struct path {
    char text[3 * (OA_STORE_MAX_KEY_BYTES + 2)];
} path;

static const char *join(path *out, const char *first, const char *rest) {
    stpcpy(stpcpy(stpcpy(out->text, first), "\xff"), rest);
    return out->text;
}

static bool lies_under(const oa__index_entry *entry, const char *prefix) {
    return entry && strncmp(entry->key, prefix, strlen(prefix)) == 0;
}

static const oa_value *find(oa__memory_store *store, const char *collection, const char *key) {
    path place;
    return oa_value_at(oa__index_get(&store->documents, join(&place, collection, key)), 0);
}

/* Does all that can fail in putting one document, and changes nothing that can be seen. */
static oa_status prepare(oa__memory_store *store, const char *place, const oa_value *document,
                         const char *run_id, oa_value **item, oa_error **err) {
    OA_TRY(oa__made(oa__index_slot(&store->documents, place), err));
    if (run_id) {
        path claim;
        oa__index_entry *mark = oa__index_slot(&store->owned, join(&claim, run_id, place));
        OA_TRY(oa__made(mark, err));
        mark->item = oa_value_new_null();
    }
    *item = oa_value_pack("[v, s]", document, run_id);
    return oa__made(*item, err);
}

static void commit(oa__memory_store *store, const char *place, const oa_value *item) {
    if (oa_value_kind(oa_value_at(item, 0)) == OA_KIND_NULL) {
        oa_value_free(oa__index_take(&store->documents, place));
        return;
    }
    oa__index_entry *entry = oa__index_slot(&store->documents, place);
    oa_value_free(entry->item);
    entry->item = oa_value_ref(item);
}

static oa_status put_locked(oa__memory_store *store, const char *collection,
                            const oa_value *documents, const char *run_id, oa_error **err) {
    size_t count = oa_value_count(documents);
    OA__AUTO(oa_value *) items = (oa_value **)oa__calloc(count, sizeof(oa_value *));
    OA_TRY(oa__made((void *)items, err));
    path place;
    oa_status status = OA_OK;
    for (size_t i = 0; i < count && status == OA_OK; i++) {
        join(&place, collection, oa_value_string(oa_value_key_at(documents, i)));
        status = prepare(store, place.text, oa_value_at(documents, i), run_id, &items[i], err);
    }
    for (size_t i = 0; i < count; i++) {
        join(&place, collection, oa_value_string(oa_value_key_at(documents, i)));
        if (status == OA_OK)
            commit(store, place.text, items[i]);
        oa_value_free(items[i]);
    }
    return status;
}

oa_status oa__memory_put(void *data, const char *collection, const oa_value *documents,
                         const char *run_id, oa_error **err) {
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    if (oa__document_needs_run(collection, run_id) && !oa__index_get(&store->runs, run_id))
        return OA_OK;
    return put_locked(store, collection, documents, run_id, err);
}

oa_status oa__memory_get(void *data, const char *collection, const char *key, oa_value **out,
                         oa_error **err) {
    (void)err;
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    *out = oa_value_ref(find(store, collection, key));
    return OA_OK;
}

oa_status oa__memory_scan(void *data, const char *collection, const char *prefix, const char *from,
                          size_t limit, oa_value **out, oa_error **err) {
    oa__memory_store *store = data;
    path start;
    path bound;
    join(&bound, collection, prefix);
    OA_AUTO(oa_value) page = oa_value_new_map();
    OA__LOCKED(&store->mutex);
    const oa__index_entry *entry =
        oa__index_from(&store->documents, join(&start, collection, from));
    for (; limit > 0 && lies_under(entry, bound.text); limit--, entry = oa__index_next(entry)) {
        const char *key = entry->key + strlen(collection) + 1;
        OA_TRY(oa_value_set(&page, key, oa_value_at(entry->item, 0), err));
    }
    *out = OA_MOVE(page);
    return OA_OK;
}

oa_status oa__memory_add(void *data, const char *collection, const char *key, int64_t amount,
                         int64_t ceiling, int64_t *total, oa_error **err) {
    oa__memory_store *store = data;
    path place;
    OA__LOCKED(&store->mutex);
    const oa_value *item = oa__index_get(&store->documents, join(&place, collection, key));
    OA_TRY(oa__counter_add(oa_value_at(item, 0), amount, ceiling, total, err));
    OA_AUTO(oa_value) counter = oa_value_pack("{s:I}", key, *total);
    OA_TRY(oa__made(counter, err));
    return put_locked(store, collection, counter, oa_value_string(oa_value_at(item, 1)), err);
}

void oa__memory_remove_documents_of(oa__memory_store *store, const char *run_id) {
    path prefix;
    size_t length = strlen(join(&prefix, run_id, ""));
    const oa__index_entry *mark = NULL;
    while (lies_under(mark = oa__index_from(&store->owned, prefix.text), prefix.text)) {
        const char *place = mark->key + length;
        if (oa__value_is(oa_value_at(oa__index_get(&store->documents, place), 1), run_id))
            oa_value_free(oa__index_take(&store->documents, place));
        oa_value_free(oa__index_take(&store->owned, mark->key));
    }
}
