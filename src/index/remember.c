/* oa_index_remember(), for hosts and `remember` nodes, and the moving of memories to a new model,
 * for update.c. A memory and its vectors are written in one transaction, with the origin by which
 * an erasure finds them. */
#include "base/clock.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "graph/calls/labels.h"
#include "graph/calls/replaying.h"
#include "graph/durable/session.h"
#include "graph/run/invocation.h"
#include "index/handle.h"

static const oa__invocation *invocation_of(const oa_step *step) {
    return step && step->dispatch ? step->dispatch->frame->invocation : NULL;
}

static bool is_rehearsal(const oa__invocation *invocation) {
    return invocation && (oa_value_get(invocation->labels, OA__LABEL_SAMPLE) ||
                          oa__graph_replays(invocation->graph));
}

/* Takes `value`. */
static oa_status digest_of(oa_value *value, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) taken = value;
    char digest[OA__ISOLATION_KEY_SIZE];
    OA_TRY(oa__made(taken, err));
    OA_TRY(oa__isolation_key(taken, digest, err));
    return oa__made(*out = oa_value_new_string(digest), err);
}

/* Outside a run, the metadata stands in for the step. Two users' equal texts are then two memories,
 * and erasing one leaves the other. */
static oa_status name_memory(const oa_remember_request *request, oa_value **out, oa_error **err) {
    char step_key[OA_ID_SIZE];
    oa_step_idempotency_key(request->step, step_key);
    return digest_of(request->key ? oa_value_new_string(request->key)
                                  : oa_value_pack("[s, v, v]", step_key, request->text,
                                                  request->step ? NULL : request->metadata),
                     out, err);
}

/* As graph/durable/memories.h describes it. NULL if memory ran out. */
static oa_value *describe_origin(const oa_remember_request *request) {
    const oa__invocation *invocation = invocation_of(request->step);
    return oa_value_pack("{s:v, s:s?, s:s?, s:v?}", "metadata", request->metadata, "run_id",
                         oa_step_run_id(request->step), "session_id",
                         oa_step_session_id(request->step), "session_owner",
                         invocation && invocation->session ? invocation->session->owner : NULL);
}

/* `store` is NULL if the index is read-only. */
static oa_status write_memories(oa__embedding *embedding, oa__passage_store *store,
                                const oa__shard_key *shard, oa_value **sources, oa_error **err) {
    OA_TRY(oa__sources_embed(embedding, sources, err));
    if (!store)
        return OA_OK;
    return oa__shard_write(
        store, &(oa__shard_change){*shard, embedding->dimensions, .sources = *sources}, err);
}

static oa_status remember(oa_index *index, const oa_remember_request *request, oa_error **err) {
    OA_AUTO(oa_value) label = oa_value_new_string(request->source ? request->source : "memory");
    OA_AUTO(oa_value) results = NULL;
    OA_TRY(oa__made(label, err));
    OA_TRY(oa__cut_text(index, request->text, label, &results, err));
    if (oa_value_count(results) == 0)
        return OA_OK;
    oa__passage_store *store = NULL;
    char owner[OA__ISOLATION_KEY_SIZE];
    if (!index->is_read_only)
        OA_TRY(oa__passages_of(index, &store, err));
    OA_TRY(oa__memory_owner(index, request->step, request->metadata, owner, err));
    oa__shard_key shard = oa__shard_key_of(index, owner);
    OA_AUTO(oa_value) origin = describe_origin(request);
    OA_AUTO(oa_value) name = NULL;
    OA_AUTO(oa_value) digest = NULL;
    OA_AUTO(oa_value) stored = NULL;
    OA_TRY(oa__made(origin, err));
    OA_TRY(name_memory(request, &name, err));
    OA_TRY(digest_of(oa_value_pack("[v, v]", results, origin), &digest, err));
    if (store)
        OA_TRY(oa__source_digest(store, &shard, name, &stored, err));
    if (oa_value_equal(stored, digest))
        return OA_OK;

    OA_AUTO(oa_value) source = NULL;
    OA_TRY(oa__source_new(&shard, name, digest, results, &source, err));
    oa__map_put(&origin, "saved_at",
                oa_value_new_float((double)oa__wall_clock_ns() / (double)OA__NS_PER_S));
    oa__map_put(&source, "origin", origin ? oa__json_text(origin, 0) : NULL);
    OA_AUTO(oa_value) sources = NULL;
    OA_TRY(oa_value_append_take(&sources, &source, err));
    return write_memories(&(oa__embedding){index, request->step, request->cancel}, store, &shard,
                          &sources, err);
}

oa_status oa_index_remember_sized(oa_index *index, const oa_remember_request *request, size_t size,
                                  oa_error **err) {
    oa_remember_request known;
    OA_TRY(OA__READ_OPTIONS(known, request, size, err));
    if (!index || !oa_value_string(known.text))
        return oa_fail(err, OA_ERR_INVALID, "remembering needs an index and a string");
    known.step = known.step ? known.step : oa_step_current();
    known.metadata = known.metadata ? known.metadata : oa_step_metadata(known.step);
    OA_TRY(oa_metadata_check(known.metadata, err));
    return is_rehearsal(invocation_of(known.step)) ? OA_OK : remember(index, &known, err);
}

/* `row` is from oa__sources_list(). Gives NULL if the memory is gone. */
static oa_status read_memory(oa__passage_store *store, const oa__shard_key *shard,
                             const oa_value *row, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) results = NULL;
    for (int64_t i = 0; i < oa_value_int(oa_value_at(row, 2)); i++) {
        oa_value *result = NULL;
        OA_TRY(oa__passage_load(store, oa_value_int(oa_value_at(row, 0)) + i, &result, err));
        if (!result)
            return OA_OK;
        OA_TRY(oa_value_append_take(&results, &result, err));
    }
    OA_TRY(oa__source_new(shard, oa_value_at(row, 1), oa_value_at(row, 3), results, out, err));
    oa__map_put_ref(out, "origin", oa_value_at(row, 4));
    oa__map_put_ref(out, "moves", oa_value_at(row, 0));
    return oa__made(*out, err);
}

oa_status oa__memories_move(oa__embedding *embedding, oa__passage_store *store,
                            const oa_value *shard, oa_error **err) {
    oa__shard_key target =
        oa__shard_key_of(embedding->index, oa_value_string(oa_value_get(shard, "owner")));
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sources_list(store, oa_value_int(oa_value_get(shard, "number")), &rows, err));
    for (size_t next = 0; next < oa_value_count(rows);) {
        OA_AUTO(oa_value) sources = NULL;
        OA_TRY(oa_cancel_check(embedding->cancel, err));
        while (next < oa_value_count(rows) && oa_value_count(sources) < OA__EMBED_BATCH) {
            OA_AUTO(oa_value) source = NULL;
            OA_TRY(read_memory(store, &target, oa_value_at(rows, next++), &source, err));
            if (source)
                OA_TRY(oa_value_append(&sources, source, err));
        }
        if (sources)
            OA_TRY(write_memories(embedding, store, &target, &sources, err));
    }
    return OA_OK;
}
