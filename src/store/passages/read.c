/* Reads the shards, sources, passages and vectors of indexes, for src/index/ and for erasing. Each
 * statement stands alone, so what one finds may be gone by the next. */
#include "base/text.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/durable/store_handle.h"
#include "store/memory_store.h"
#include "store/passages/passages.h"
#include "store/sql.h"

#define SHARDS                                                                         \
    "SELECT number, owner, model, chunking, dimensions, added, removed FROM oa_shards" \
    " WHERE name = $1"
#define PAGE " ORDER BY id LIMIT " OA__SQL_NUMBER(OA__SQL_PAGE_ROWS)

static oa_value *describe_shard(const oa_value *row, const void *unused) {
    (void)unused;
    static const char *const keys[] = {"number",     "owner", "model",  "chunking",
                                       "dimensions", "added", "removed"};
    oa_value *shard = oa_value_new_map();
    for (size_t i = 0; i < OA__COUNT(keys); i++)
        oa__map_put_ref(&shard, keys[i], oa_value_at(row, i));
    return shard;
}

oa_status oa__shards_list(oa__passage_store *store, const char *name, const char *owner,
                          oa_value **out, oa_error **err) {
    static const oa__statement ALL = {SHARDS " AND owner IS NOT NULL ORDER BY number"};
    static const oa__statement OWN = {SHARDS " AND owner IN ('" OA__FILES_OWNER "', $2)"
                                             " ORDER BY number"};
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(store, owner ? &OWN : &ALL, oa_value_pack("[s, s?]", name, owner), &rows,
                        err));
    return rows ? oa__made(*out = oa__list_convert(rows, describe_shard, NULL), err) : OA_OK;
}

/* Gives the first cell of the first row, or NULL. */
static oa_status read_cell(oa__passage_store *store, const oa__statement *statement,
                           oa_value *parameters, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(store, statement, parameters, &rows, err));
    *out = oa_value_ref(oa__sql_cell(rows, 0, 0));
    return OA_OK;
}

oa_status oa__shards_exist(oa__passage_store *store, const char *name, bool *out, oa_error **err) {
    static const oa__statement SELECT = {"SELECT number FROM oa_shards WHERE name = $1 LIMIT 1"};
    OA_AUTO(oa_value) number = NULL;
    OA_TRY(read_cell(store, &SELECT, oa_value_pack("[s]", name), &number, err));
    *out = number != NULL;
    return OA_OK;
}

/* A page at a time, so that other threads get their turns on the connection. */
static oa_status read_range(oa__passage_store *store, const oa__statement *statement, int64_t first,
                            int64_t end, oa_value **rows, oa_error **err) {
    for (;;) {
        OA_AUTO(oa_value) page = NULL;
        OA_TRY(oa__sql_read(store, statement, oa_value_pack("[I, I]", first, end), &page, err));
        if (page)
            OA_TRY(oa_value_extend(rows, page, err));
        if (oa_value_count(page) < OA__SQL_PAGE_ROWS)
            return OA_OK;
        first = oa_value_int(oa__sql_cell(page, OA__SQL_PAGE_ROWS - 1, 0)) + 1;
    }
}

oa_status oa__sources_list(oa__passage_store *store, int64_t shard, oa_value **out,
                           oa_error **err) {
    static const oa__statement SELECT = {"SELECT id, name, passages, digest, origin FROM "
                                         "oa_sources WHERE id >= $1 AND id < $2" PAGE};
    return read_range(store, &SELECT, shard * OA__SHARD_IDS, (shard + 1) * OA__SHARD_IDS, out, err);
}

oa_status oa__codes_load(oa__passage_store *store, int64_t first, int64_t end, oa_value **rows,
                         oa_error **err) {
    static const oa__statement SELECT = {
        "SELECT id, codes FROM oa_sources WHERE id >= $1 AND id < $2" PAGE};
    return read_range(store, &SELECT, first, end, rows, err);
}

oa_status oa__source_digest(oa__passage_store *store, const oa__shard_key *shard,
                            const oa_value *name, oa_value **out, oa_error **err) {
    static const oa__statement SELECT = {
        "SELECT digest FROM oa_sources WHERE name = $4 AND shard ="
        " (SELECT number FROM oa_shards WHERE name = $1 AND owner = $2 AND model = $3)"};
    return read_cell(store, &SELECT,
                     oa_value_pack("[s, s, s, v]", shard->name, shard->owner, shard->model, name),
                     out, err);
}

oa_status oa__passage_load(oa__passage_store *store, int64_t id, oa_value **out, oa_error **err) {
    static const oa__statement SELECT = {"SELECT checksum, data FROM oa_passages WHERE id = $1"};
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(store, &SELECT, oa_value_pack("[I]", id), &rows, err));
    if (!rows)
        return OA_OK;
    oa__decimal key = oa__decimal_of(id);
    oa_status status =
        oa__body_decode(store, oa_value_at(rows, 0), 0, oa__body_seed(key.text), out, err);
    return status ? oa__sql_damaged(store, status, "passage", key.text, err) : OA_OK;
}

oa_status oa__passage_load_vector(oa__passage_store *store, int64_t id, oa_value **out,
                                  oa_error **err) {
    static const oa__statement SELECT = {
        "SELECT data FROM oa_vectors WHERE key = (SELECT vector FROM oa_passages WHERE id = $1)"};
    return read_cell(store, &SELECT, oa_value_pack("[I]", id), out, err);
}

oa_status oa__vector_load(oa__passage_store *store, int64_t key, oa_value **out, oa_error **err) {
    static const oa__statement SELECT = {"SELECT data FROM oa_vectors WHERE key = $1"};
    return read_cell(store, &SELECT, oa_value_pack("[I]", key), out, err);
}

/* The tables for the store handle. */

static oa_status visit_memories(oa__passage_store *store, int64_t shard, oa_summary_fn visit,
                                void *data, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sources_list(store, shard, &rows, err));
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        const oa_value *json = oa__sql_cell(rows, i, 4);
        OA_AUTO(oa_value) origin = NULL;
        OA_TRY(oa_value_parse_json(oa_value_string(json), oa_value_count(json), &origin, err));
        OA_TRY(oa_value_set(&origin, "id", oa__sql_cell(rows, i, 0), err));
        OA_TRY(visit(origin, data, err));
    }
    return OA_OK;
}

static oa_status list_memories(oa__passage_store *store, oa_summary_fn visit, void *data,
                               oa_error **err) {
    static const oa__statement SELECT = {
        "SELECT number FROM oa_shards WHERE owner <> '" OA__FILES_OWNER "' ORDER BY number"};
    OA_AUTO(oa_value) shards = NULL;
    OA_TRY(oa__sql_read(store, &SELECT, oa_value_new_list(), &shards, err));
    for (size_t i = 0; i < oa_value_count(shards); i++)
        OA_TRY(visit_memories(store, oa_value_int(oa__sql_cell(shards, i, 0)), visit, data, err));
    return OA_OK;
}

static oa_status open_own(void *data, bool create, oa__passage_store **out, oa_error **err) {
    (void)create, (void)err;
    *out = data;
    return OA_OK;
}

/* The memory store keeps its indexes in a SQLite database that has no file. */
static oa_status open_inner(void *data, bool create, oa__passage_store **out, oa_error **err) {
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    if (!store->passages && create)
        OA_TRY(oa__sqlite_store_open_in_memory(&store->passages, err));
    *out = store->passages ? store->passages->backend.data : NULL;
    return OA_OK;
}

const oa__passage_backend oa__sql_passage_backend = {open_own, list_memories, oa__sources_remove};
const oa__passage_backend oa__memory_passage_backend = {open_inner, list_memories,
                                                        oa__sources_remove};

oa_status oa__passage_store_of(oa_store *store, oa__passage_store **out, oa_error **err) {
    if (!store->passages)
        return oa_fail(err, OA_ERR_UNSUPPORTED, "only the built-in stores can keep an index");
    return store->passages->open(store->backend.data, true, out, err);
}
