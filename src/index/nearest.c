/* Ranks passages by the similarity of their vectors to a query's. search.c calls it, from any
 * thread. It scans every code, which it keeps in memory, and then scores the best again from their
 * exact vectors. A shard's counts say whether what is in memory is still what is stored. */
#include "base/thread.h"
#include "base/value/value.h"
#include "index/ranking.h"
#include "index/vectors.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* How many are scored again for each one that is wanted. */
#define RESCORING_FACTOR 2

static int64_t figure(const oa_value *shard, const char *name) {
    return oa_value_int(oa_value_get(shard, name));
}

static int64_t id_at(const oa_value *rows, size_t row) {
    return oa_value_int(oa_value_at(oa_value_at(rows, row), 0));
}

/* The owner's place in the cache, or else the one that was used longest ago, emptied. */
static oa__cached_shard *place_of(oa_index *index, const oa_value *shard) {
    const char *owner = oa_value_string(oa_value_get(shard, "owner"));
    oa__cached_shard *place = index->cache;
    for (oa__cached_shard *next = place; next < index->cache + OA__CACHED_SHARDS; next++) {
        bool is_owners = next->number && strcmp(next->owner, owner) == 0;
        if (is_owners || next->used_at < place->used_at)
            place = next;
        if (is_owners)
            break;
    }
    if (place->number != figure(shard, "number")) {
        oa_value_free(place->rows);
        *place = (oa__cached_shard){.number = figure(shard, "number")};
        (void)snprintf(place->owner, sizeof place->owner, "%s", owner);
    }
    place->used_at = ++index->searches;
    return place;
}

static oa_status drop_removed(oa__passage_store *store, oa__cached_shard *cached, oa_error **err) {
    OA_AUTO(oa_value) stored = NULL;
    OA_AUTO(oa_value) kept = NULL;
    OA_TRY(oa__sources_list(store, cached->number, &stored, err));
    for (size_t i = 0, j = 0; i < oa_value_count(cached->rows); i++) {
        while (j < oa_value_count(stored) && id_at(stored, j) < id_at(cached->rows, i))
            j++;
        if (id_at(stored, j) == id_at(cached->rows, i))
            OA_TRY(oa_value_append(&kept, oa_value_at(cached->rows, i), err));
    }
    oa__value_assign(&cached->rows, kept);
    return OA_OK;
}

/* Gives the shard's rows of codes. They are immutable, so a scan holds no lock. */
static oa_status load_codes(oa_index *index, oa__passage_store *store, const oa_value *shard,
                            oa_value **out, oa_error **err) {
    OA__LOCKED(&index->mutex);
    oa__cached_shard *cached = place_of(index, shard);
    if (figure(shard, "removed") > cached->removed) {
        if (cached->rows)
            OA_TRY(drop_removed(store, cached, err));
        cached->removed = figure(shard, "removed");
    }
    if (figure(shard, "added") > cached->added) {
        int64_t first = cached->number * OA__SHARD_IDS;
        OA_AUTO(oa_value) rows = oa_value_ref(cached->rows);
        OA_TRY(oa__codes_load(store, first + cached->added, first + figure(shard, "added"), &rows,
                              err));
        oa__value_assign(&cached->rows, rows);
        cached->added = figure(shard, "added");
    }
    *out = oa_value_ref(cached->rows);
    return OA_OK;
}

typedef struct scan {
    const int16_t *probe;
    size_t dimensions;
    size_t wanted;
    double bar; /* what a code must beat to be among those */
    oa__ranking *best;
} scan;

static oa_status scan_source(scan *self, int64_t id, const oa_value *codes, oa_error **err) {
    size_t size = oa__code_size(self->dimensions);
    const char *code = oa_value_string(codes);
    for (size_t left = oa_value_count(codes) / size; left > 0; left--, code += size, id++) {
        double score = oa__code_score(code, self->probe, self->dimensions);
        if (!(score > self->bar))
            continue;
        OA_TRY(oa__ranking_add(self->best, (oa__hit){id, score}, err));
        if (self->best->count == 2 * self->wanted) {
            oa__ranking_keep(self->best, self->wanted);
            self->bar = self->best->hits[self->wanted - 1].score;
        }
    }
    return OA_OK;
}

oa_status oa__rank_by_vector(oa_index *index, oa__passage_store *store, const oa_value *shards,
                             const oa_value *vector, size_t count, oa__ranking *out,
                             oa_error **err) {
    OA__AUTO(int16_t) probe = oa__calloc(oa__vector_dimensions(vector), sizeof *probe);
    OA_TRY(oa__made(probe, err));
    if (!oa__probe_write(vector, probe))
        return OA_OK;
    OA__RANKING(best);
    scan self = {probe, oa__vector_dimensions(vector), count * RESCORING_FACTOR, -INFINITY, &best};
    for (size_t i = 0; i < oa_value_count(shards); i++) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(load_codes(index, store, oa_value_at(shards, i), &rows, err));
        for (size_t j = 0; j < oa_value_count(rows); j++)
            OA_TRY(scan_source(&self, id_at(rows, j), oa_value_at(oa_value_at(rows, j), 1), err));
    }
    oa__ranking_keep(&best, self.wanted);
    for (size_t i = 0; i < best.count; i++) {
        OA_AUTO(oa_value) exact = NULL;
        OA_TRY(oa__passage_load_vector(store, best.hits[i].id, &exact, err));
        if (exact)
            OA_TRY(oa__ranking_add(
                out, (oa__hit){best.hits[i].id, oa__vector_similarity(vector, exact)}, err));
    }
    oa__ranking_keep(out, count);
    return OA_OK;
}
