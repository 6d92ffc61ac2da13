/* The SQL store's documents, and the counters that are kept as documents. The store handle
 * calls these from any thread, with checked keys. */
#include "store/sql.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "store/rules.h"

#define SELECT_DOCUMENTS "SELECT key, checksum, data FROM oa_documents WHERE collection = $1 AND "
#define INSERT_INTO "INSERT INTO oa_documents (collection, key, checksum, data, run_id)"
#define INSERT_DOCUMENT INSERT_INTO " VALUES ($1, $2, $3, $4, $5)"
#define OR_REPLACE \
    " ON CONFLICT (collection, key) DO UPDATE SET checksum = $3, data = $4, run_id = $5"

static const oa__statement GET = {SELECT_DOCUMENTS "key = $2"};
static const oa__statement LOCK = {SELECT_DOCUMENTS "key = $2", .locks = true};
static const oa__statement SCAN = {SELECT_DOCUMENTS "key >= $2 AND key < $3 ORDER BY key LIMIT $4"};
static const oa__statement INSERT = {INSERT_DOCUMENT, .blob = 4};
static const oa__statement PUT = {INSERT_DOCUMENT OR_REPLACE, .blob = 4};
static const oa__statement LOCK_RUN = {"SELECT 1 FROM oa_runs WHERE run_id = $1", .locks = true};
static const oa__statement PUT_WITH_RUN = {
    INSERT_INTO " SELECT $1, $2, $3, $4, run_id FROM oa_runs WHERE run_id = $5" OR_REPLACE,
    .blob = 4};
static const oa__statement REWRITE = {
    "UPDATE oa_documents SET checksum = $3, data = $4 WHERE collection = $1 AND key = $2",
    .blob = 4};
static const oa__statement DELETE = {"DELETE FROM oa_documents WHERE collection = $1 AND key = $2"};

static oa_status read_row(const oa__sql_store *store, const oa_value *row, oa_value **out,
                          oa_error **err) {
    if (!row)
        return OA_OK;
    const char *key = oa_value_string(oa_value_at(row, 0));
    return oa__sql_damaged(store, oa__body_decode(store, row, 1, oa__body_seed(key), out, err),
                           "document", key, err);
}

oa_status oa__sql_get(void *data, const char *collection, const char *key, oa_value **out,
                      oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(data, &GET, oa_value_pack("[s, s]", collection, key), &rows, err));
    return read_row(data, oa_value_at(rows, 0), out, err);
}

oa_status oa__sql_scan(void *data, const char *collection, const char *prefix, const char *from,
                       size_t limit, oa_value **out, oa_error **err) {
    /* No key is as long as this bound, so every key with the prefix sorts before it. */
    OA__BUFFER(bound);
    oa__buffer_append_string(&bound, prefix);
    while (bound.length <= OA_STORE_MAX_KEY_BYTES && !bound.failed)
        oa__utf8_append(&bound, 0x10FFFF);
    OA_TRY(oa__buffer_check(&bound, err));
    int64_t most = limit < INT64_MAX ? (int64_t)limit : INT64_MAX;
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(data, &SCAN,
                        oa_value_pack("[s, s, s, I]", collection, from, bound.bytes, most), &rows,
                        err));
    OA_AUTO(oa_value) page = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        OA_AUTO(oa_value) document = NULL;
        OA_TRY(read_row(data, oa_value_at(rows, i), &document, err));
        OA_TRY(oa_value_put(&page, oa__sql_cell(rows, i, 0), document, err));
    }
    *out = OA_MOVE(page);
    return OA_OK;
}

/* Adds the parameters of PUT to a list of changes. */
static oa_status plan_put(const oa__sql_store *store, oa_value **changes, const char *collection,
                          const char *key, const oa__buffer *json, const char *run_id,
                          oa_error **err) {
    OA__BODY(body);
    OA_TRY(oa__body_from_lines(store, json, oa__body_seed(key), &body, err));
    oa_value *row =
        oa_value_pack("[s, s, I, v, s]", collection, key, body.checksum, body.blob, run_id);
    return oa_value_append_take(changes, &row, err);
}

/* The same, or those of DELETE for a null document. */
static oa_status plan(const oa__sql_store *store, oa_value **changes, const char *collection,
                      const char *key, const oa_value *document, const char *run_id,
                      oa_error **err) {
    if (oa_value_kind(document) == OA_KIND_NULL)
        return oa_value_append_take(changes, OA_TEMP(oa_value_pack("[s, s]", collection, key)),
                                    err);
    OA__BODY_BUFFER(json);
    oa__json_write(&json, document, 0);
    return plan_put(store, changes, collection, key, &json, run_id, err);
}

oa_status oa__sql_plan_documents(const oa__sql_store *store, const char *collection,
                                 const oa_value *documents, const char *run_id, oa_value **changes,
                                 oa_error **err) {
    for (size_t i = 0; i < oa_value_count(documents); i++)
        OA_TRY(plan(store, changes, collection, oa_value_string(oa_value_key_at(documents, i)),
                    oa_value_at(documents, i), run_id, err));
    return OA_OK;
}

oa_status oa__sql_apply_documents(oa__sql_store *store, void *changes, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(changes); i++) {
        const oa_value *change = oa_value_at(changes, i);
        const char *run_id = oa_value_string(oa_value_at(change, 4));
        bool needs_run = oa__document_needs_run(oa_value_string(oa_value_at(change, 0)), run_id);
        /* So that a removal which is under way either sees the document or has ended. */
        if (needs_run)
            OA_TRY(oa__sql_run(store, &LOCK_RUN, oa_value_pack("[s]", run_id), NULL, err));
        const oa__statement *statement = oa_value_count(change) == 2 ? &DELETE
                                         : needs_run                 ? &PUT_WITH_RUN
                                                                     : &PUT;
        OA_TRY(oa__sql_run(store, statement, oa_value_ref(change), NULL, err));
    }
    return OA_OK;
}

static bool only_removes(const oa_value *documents) {
    for (size_t i = 0; i < oa_value_count(documents); i++)
        if (oa_value_kind(oa_value_at(documents, i)) != OA_KIND_NULL)
            return false;
    return true;
}

oa_status oa__sql_put(void *data, const char *collection, const oa_value *documents,
                      const char *run_id, oa_error **err) {
    OA_AUTO(oa_value) changes = NULL;
    OA_TRY(oa__sql_plan_documents(data, collection, documents, run_id, &changes, err));
    const char *shared = run_id ? NULL : oa_value_string(oa_value_key_at(documents, 0));
    OA_AUTO(oa_error) failure = NULL;
    oa_status status =
        oa__sql_write_shared(data, collection, shared, oa__sql_apply_documents, changes, &failure);
    if (status == OA_ERR_IO && only_removes(documents) && oa__sql_make_room(data))
        return oa__sql_write_shared(data, collection, shared, oa__sql_apply_documents, changes,
                                    err);
    return oa__fail_again(err, failure);
}

oa_status oa__sql_put_json(void *data, const char *collection, const oa_value *puts,
                           oa_error **err) {
    OA_AUTO(oa_value) changes = NULL;
    for (size_t i = 0; i < oa_value_count(puts); i++) {
        OA__BODY_BUFFER(json);
        oa__buffer_append_string(&json, oa_value_string(oa__sql_cell(puts, i, 1)));
        OA_TRY(plan_put(data, &changes, collection, oa_value_string(oa__sql_cell(puts, i, 0)),
                        &json, oa_value_string(oa__sql_cell(puts, i, 2)), err));
    }
    return oa__sql_write(data, oa__sql_apply_documents, changes, err);
}

/* Changing a document according to what it holds. An absent one cannot be locked, so it is written
 * with a plain INSERT, which fails as transient if another process got there first. */

static oa_status lock(oa__sql_store *store, const char *collection, const char *key, oa_value **out,
                      oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &LOCK, oa_value_pack("[s, s]", collection, key), &rows, err));
    return read_row(store, oa_value_at(rows, 0), out, err);
}

static oa_status write_locked(oa__sql_store *store, const char *collection, const char *key,
                              const oa_value *old, const oa_value *document, oa_error **err) {
    OA__BODY(body);
    OA_TRY(oa__body_encode(store, document, oa__body_seed(key), &body, err));
    oa_value *row = oa_value_pack(old ? "[s, s, I, v]" : "[s, s, I, v, n]", collection, key,
                                  body.checksum, body.blob);
    return oa__sql_run(store, old ? &REWRITE : &INSERT, row, NULL, err);
}

typedef struct addition {
    const char *collection;
    const char *key;
    int64_t amount;
    int64_t ceiling;
    int64_t total;
} addition;

static oa_status add(oa__sql_store *store, void *data, oa_error **err) {
    addition *sum = data;
    OA_AUTO(oa_value) old = NULL;
    OA_TRY(lock(store, sum->collection, sum->key, &old, err));
    OA_TRY(oa__counter_add(old, sum->amount, sum->ceiling, &sum->total, err));
    OA_AUTO(oa_value) counter = oa_value_new_int(sum->total);
    OA_TRY(oa__made(counter, err));
    return write_locked(store, sum->collection, sum->key, old, counter, err);
}

oa_status oa__sql_add(void *data, const char *collection, const char *key, int64_t amount,
                      int64_t ceiling, int64_t *total, oa_error **err) {
    addition sum = {collection, key, amount, ceiling};
    OA_TRY(oa__sql_write_shared(data, collection, key, add, &sum, err));
    *total = sum.total;
    return OA_OK;
}
