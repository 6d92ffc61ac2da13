/* Adds, replaces and removes the sources of indexes, for src/index/ and for erasing. A transaction
 * locks a shard's row before it changes what the shard holds. So ids become visible in their order,
 * and the row's two counts tell a reader all that has happened. */
#include "base/text.h"
#include "base/value/builders.h"
#include "store/passages/passages.h"
#include "store/passages/schema.h"
#include "store/sql.h"

/* No other writer waits for longer than about this many passages take to remove. */
#define REMOVALS_PER_COMMIT 2000
/* Begins the model of a shard that nobody is to search. */
#define OUTDATED "an outdated model #"
#define OUTDATE "UPDATE oa_shards SET model = '" OUTDATED "' || number WHERE name = $1"

/* Removing. */

typedef enum vector_fate {
    KEEP_VECTORS, /* until the shard is finished, since another file may have the text by then */
    DROP_VECTORS
} vector_fate;

/* Gives how many passages it had, or 0 if it was gone. */
static oa_status remove_source(oa__passage_store *store, int64_t id, vector_fate fate,
                               int64_t *count, oa_error **err) {
    static const oa__statement LOCK = {"SELECT number FROM oa_shards WHERE number = $1",
                                       .locks = true};
    static const oa__statement SOURCE = {"DELETE FROM oa_sources WHERE id = $1 RETURNING passages"};
    static const oa__statement VECTORS = {
        "DELETE FROM oa_vectors"
        " WHERE key IN (SELECT vector FROM oa_passages WHERE id >= $1 AND id < $2) AND NOT EXISTS"
        " (SELECT 1 FROM oa_passages WHERE vector = oa_vectors.key AND (id + 0 < $1 OR id + 0 >= "
        "$2))"};
    static const oa__statement PASSAGES = {"DELETE FROM oa_passages WHERE id >= $1 AND id < $2"};
    static const oa__statement COUNT = {
        "UPDATE oa_shards SET removed = removed + $2 WHERE number = $1"};
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &LOCK, oa_value_pack("[I]", id / OA__SHARD_IDS), NULL, err));
    OA_TRY(oa__sql_run(store, &SOURCE, oa_value_pack("[I]", id), &rows, err));
    *count = oa_value_int(oa__sql_cell(rows, 0, 0));
    if (!rows)
        return OA_OK;
    OA_AUTO(oa_value) range = oa_value_pack("[I, I]", id, id + *count);
    if (fate == DROP_VECTORS)
        OA_TRY(oa__sql_run(store, &VECTORS, oa_value_ref(range), NULL, err));
    OA_TRY(oa__sql_run(store, &PASSAGES, oa_value_ref(range), NULL, err));
    OA_TRY(oa__sql_run(store, &store->driver->words->remove, oa_value_ref(range), NULL, err));
    return oa__sql_run(store, &COUNT, oa_value_pack("[I, I]", id / OA__SHARD_IDS, *count), NULL,
                       err);
}

static oa_status drop_unused_vectors(oa__passage_store *store, int64_t shard, oa_error **err) {
    static const oa__statement DELETE = {
        "DELETE FROM oa_vectors WHERE shard = $1"
        " AND NOT EXISTS (SELECT 1 FROM oa_passages WHERE vector = oa_vectors.key)"};
    return oa__sql_run(store, &DELETE, oa_value_pack("[I]", shard), NULL, err);
}

/* The row stays, so that no other tenant gets its number, but says nothing of whose it was. The
 * current shard of files is spared, since it shows that the index was built. */
static oa_status retire_if_empty(oa__passage_store *store, int64_t shard, oa_error **err) {
    static const oa__statement RETIRE = {
        "UPDATE oa_shards SET owner = NULL WHERE number = $1 AND added = removed"
        " AND (owner <> '" OA__FILES_OWNER "' OR model LIKE '" OUTDATED "%') RETURNING number"};
    OA_AUTO(oa_value) retired = NULL;
    OA_TRY(oa__sql_run(store, &RETIRE, oa_value_pack("[I]", shard), &retired, err));
    return retired ? drop_unused_vectors(store, shard, err) : OA_OK;
}

typedef struct removal {
    const oa_value *ids;
    size_t start, end; /* of those that one transaction removes */
} removal;

static oa_status remove_some(oa__passage_store *store, void *data, oa_error **err) {
    removal *self = data;
    self->end = self->start;
    for (int64_t total = 0; total < REMOVALS_PER_COMMIT && oa_value_at(self->ids, self->end);) {
        int64_t id = oa_value_int(oa_value_at(self->ids, self->end++));
        int64_t count = 0;
        OA_TRY(remove_source(store, id, DROP_VECTORS, &count, err));
        OA_TRY(retire_if_empty(store, id / OA__SHARD_IDS, err));
        total += count;
    }
    return OA_OK;
}

oa_status oa__sources_remove(oa__passage_store *store, const oa_value *ids, oa_error **err) {
    for (removal self = {ids}; self.start < oa_value_count(ids); self.start = self.end)
        OA_TRY(oa__sql_delete(store, remove_some, &self, err));
    return OA_OK;
}

/* Adding. */

typedef struct writing {
    const oa__shard_change *change;
    int64_t shard;
    int64_t added;
} writing;

static oa_status lock_shard(oa__passage_store *store, writing *self, oa_error **err) {
    static const oa__statement LOCK = {"SELECT number, added, dimensions FROM oa_shards"
                                       " WHERE name = $1 AND owner = $2 AND model = $3",
                                       .locks = true};
    static const oa__statement INSERT = {
        "INSERT INTO oa_shards (name, owner, model, dimensions, added, removed)"
        " VALUES ($1, $2, $3, 0, 0, 0) RETURNING number, added, dimensions"};
    const oa__shard_key *key = &self->change->shard;
    OA_AUTO(oa_value) parameters = oa_value_pack("[s, s, s]", key->name, key->owner, key->model);
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &LOCK, oa_value_ref(parameters), &rows, err));
    if (!rows)
        OA_TRY(oa__sql_run(store, &INSERT, oa_value_ref(parameters), &rows, err));
    self->shard = oa_value_int(oa__sql_cell(rows, 0, 0));
    self->added = oa_value_int(oa__sql_cell(rows, 0, 1));
    int64_t dimensions = oa_value_int(oa__sql_cell(rows, 0, 2));
    if (!dimensions || !self->change->dimensions || dimensions == self->change->dimensions)
        return OA_OK;
    return oa_fail(err, OA_ERR_CONFLICT, OA__OTHER_DIMENSIONS, key->name, dimensions,
                   self->change->dimensions);
}

static oa_status add_vectors(oa__passage_store *store, int64_t shard, const oa_value *vectors,
                             oa_error **err) {
    static const oa__statement INSERT = {
        "INSERT INTO oa_vectors VALUES ($1, $2, $3) ON CONFLICT (key) DO NOTHING", .blob = 3};
    for (size_t i = 0; i < oa_value_count(vectors); i++)
        OA_TRY(oa__sql_run(store, &INSERT,
                           oa_value_pack("[v, I, v]", oa__sql_cell(vectors, i, 0), shard,
                                         oa__sql_cell(vectors, i, 1)),
                           NULL, err));
    return OA_OK;
}

static oa_status add_passage(oa__passage_store *store, int64_t id, const oa_value *passage,
                             oa_error **err) {
    static const oa__statement INSERT = {"INSERT INTO oa_passages VALUES ($1, $2, $3, $4)",
                                         .blob = 4};
    OA__BODY(body);
    OA_TRY(oa__body_encode(store, oa_value_get(passage, "result"),
                           oa__body_seed(oa__decimal_of(id).text), &body, err));
    OA_TRY(oa__sql_run(store, &INSERT,
                       oa_value_pack("[I, v, I, v]", id, oa_value_get(passage, "vector"),
                                     body.checksum, body.blob),
                       NULL, err));
    return oa__sql_run(
        store, &store->driver->words->insert,
        oa_value_pack("[I, v, I]", id, oa_value_get(passage, "words"), id / OA__SHARD_IDS), NULL,
        err);
}

/* Removes what the source takes the place of, and says whether it is still to be added. */
static oa_status make_way(oa__passage_store *store, writing *self, const oa_value *source,
                          bool *is_wanted, oa_error **err) {
    static const oa__statement FIND = {"SELECT id FROM oa_sources WHERE shard = $1 AND name = $2"};
    OA_AUTO(oa_value) namesake = NULL;
    OA_TRY(oa__sql_run(store, &FIND,
                       oa_value_pack("[I, v]", self->shard, oa_value_get(source, "name")),
                       &namesake, err));
    const oa_value *moved = oa_value_get(source, "moves");
    int64_t count = 0;
    if (moved) {
        OA_TRY(remove_source(store, oa_value_int(moved), DROP_VECTORS, &count, err));
        *is_wanted = count > 0 && !namesake;
        return retire_if_empty(store, oa_value_int(moved) / OA__SHARD_IDS, err);
    }
    *is_wanted = true;
    if (!namesake)
        return OA_OK;
    return remove_source(store, oa_value_int(oa__sql_cell(namesake, 0, 0)),
                         oa_value_get(source, "origin") ? DROP_VECTORS : KEEP_VECTORS, &count, err);
}

static oa_status add_source(oa__passage_store *store, writing *self, const oa_value *source,
                            oa_error **err) {
    static const oa__statement INSERT = {
        "INSERT INTO oa_sources VALUES ($1, $2, $3, $4, $5, $6, $7)", .blob = 7};
    bool is_wanted = false;
    OA_TRY(make_way(store, self, source, &is_wanted, err));
    if (!is_wanted)
        return OA_OK;
    const oa_value *passages = oa_value_get(source, "passages");
    int64_t id = self->shard * OA__SHARD_IDS + self->added;
    self->added += (int64_t)oa_value_count(passages);
    for (size_t i = 0; i < oa_value_count(passages); i++)
        OA_TRY(add_passage(store, id + (int64_t)i, oa_value_at(passages, i), err));
    OA_TRY(add_vectors(store, self->shard, oa_value_get(source, "vectors"), err));
    return oa__sql_run(
        store, &INSERT,
        oa_value_pack("[I, I, v, I, v, v, v]", id, self->shard, oa_value_get(source, "name"),
                      (int64_t)oa_value_count(passages), oa_value_get(source, "digest"),
                      oa_value_get(source, "origin"), oa_value_get(source, "codes")),
        NULL, err);
}

static oa_status finish_shard(oa__passage_store *store, const writing *self, oa_error **err) {
    static const oa__statement MARK = {"UPDATE oa_shards SET chunking = $2 WHERE number = $1"};
    static const oa__statement OTHERS = {OUTDATE
                                         " AND owner = $2 AND number <> $3 RETURNING number"};
    const oa__shard_key *key = &self->change->shard;
    OA_AUTO(oa_value) others = NULL;
    OA_TRY(oa__sql_run(store, &MARK, oa_value_pack("[I, s]", self->shard, self->change->chunking),
                       NULL, err));
    OA_TRY(oa__sql_run(store, &OTHERS,
                       oa_value_pack("[s, s, I]", key->name, key->owner, self->shard), &others,
                       err));
    for (size_t i = 0; i < oa_value_count(others); i++)
        OA_TRY(retire_if_empty(store, oa_value_int(oa__sql_cell(others, i, 0)), err));
    return drop_unused_vectors(store, self->shard, err);
}

static oa_status write_change(oa__passage_store *store, void *data, oa_error **err) {
    static const oa__statement COUNT = {
        "UPDATE oa_shards SET added = $2, dimensions = CASE WHEN $3 > 0 THEN $3 ELSE dimensions END"
        " WHERE number = $1"};
    writing self = {((const writing *)data)->change};
    OA_TRY(lock_shard(store, &self, err));
    OA_TRY(add_vectors(store, self.shard, self.change->vectors, err));
    for (size_t i = 0; i < oa_value_count(self.change->sources); i++)
        OA_TRY(add_source(store, &self, oa_value_at(self.change->sources, i), err));
    OA_TRY(oa__sql_run(store, &COUNT,
                       oa_value_pack("[I, I, I]", self.shard, self.added, self.change->dimensions),
                       NULL, err));
    return self.change->chunking ? finish_shard(store, &self, err) : OA_OK;
}

oa_status oa__shard_write(oa__passage_store *store, const oa__shard_change *change,
                          oa_error **err) {
    return oa__sql_write(store, write_change, &(writing){change}, err);
}

static oa_status outdate(oa__passage_store *store, void *name, oa_error **err) {
    static const oa__statement ALL = {OUTDATE};
    static const oa__statement DELETE = {
        "DELETE FROM oa_vectors WHERE shard IN (SELECT number FROM oa_shards WHERE name = $1)"};
    OA_TRY(oa__sql_run(store, &ALL, oa_value_ref(name), NULL, err));
    return oa__sql_run(store, &DELETE, oa_value_ref(name), NULL, err);
}

oa_status oa__shards_outdate(oa__passage_store *store, const char *name, oa_error **err) {
    OA_AUTO(oa_value) parameters = oa_value_pack("[s]", name);
    return oa__sql_write(store, outdate, parameters, err);
}
