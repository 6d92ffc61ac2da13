/* oa_index_search(), for hosts, `oa search`, and `search` nodes and tools. It chooses the shards
 * that the caller may see, fuses the rankings by keywords and by vector, and has the best reranked.
 * In a run the whole search is one call on record, so no vector is, and a replay needs no index. */
#include "base/error.h"
#include "base/options.h"
#include "base/value/builders.h"
#include "graph/calls/cache.h"
#include "graph/events/call.h"
#include "index/ranking.h"
#include "provider/layer.h"

#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_TOP_K = 5,
    /* How many passages each ranking gives, and a reranker is shown, unless `top_k` is more. */
    CANDIDATES = 50,
    /* In reciprocal rank fusion, the passage at rank R scores 1 / (this + R). */
    FUSION_OFFSET = 60
};

static oa_status fail_not_built(const oa_index *index, const char *problem, oa_error **err) {
    OA_TRY(oa__made(problem, err));
    const char *name = oa_value_string(index->name);
    const char *quote = index->pipeline && strchr(index->pipeline, ' ') ? "'" : "";
    OA__AUTO(char) advice = index->pipeline ? oa__format("run `oa index %s%s%s %s PATH...`", quote,
                                                         index->pipeline, quote, name)
                                            : oa__strdup("call oa_index_update()");
    OA_TRY(oa__made(advice, err));
    return oa_fail_with(err, OA_ERR_NOT_FOUND, &(oa_error_options){.type = OA__INDEX_NOT_BUILT},
                        "the index \"%s\" %s: %s", name, problem, advice);
}

static int length_of_name(const char *model) {
    return (int)(strrchr(model, '#') ? strrchr(model, '#') - 1 - model : 0);
}

static oa_status refuse_shard(const oa_index *index, const oa_value *shard, oa_error **err) {
    const char *model = oa_value_string(oa_value_get(shard, "model"));
    const char *chunking = oa_value_string(oa_value_get(shard, "chunking"));
    int length = length_of_name(model);
    OA__AUTO(char) problem = NULL;
    if (strcmp(model, index->model) == 0)
        problem = chunking ? oa__format("was built with chunks of %s, and now has %s", chunking,
                                        index->chunking)
                           : oa__strdup("has not been built to the end");
    else if (strncmp(model, index->model, (size_t)length + strlen(" #")) == 0)
        problem = oa__format("was built with other settings of %.*s", length, model);
    else
        problem = oa__format("was built with %.*s, and now has %.*s", length, model,
                             length_of_name(index->model), index->model);
    return fail_not_built(index, problem, err);
}

/* While files are being embedded with a new model, each model has a shard of them. */
static oa_status choose_shards(const oa_index *index, oa__passage_store *store, const char *owner,
                               oa_value **out, oa_error **err) {
    const char *name = oa_value_string(index->name);
    OA_AUTO(oa_value) shards = NULL;
    OA_TRY(oa__shards_list(store, name, owner, &shards, err));
    bool exists = shards || index->allows_empty;
    if (!exists)
        OA_TRY(oa__shards_exist(store, name, &exists, err));
    if (!exists)
        return fail_not_built(index, "has not been built", err);
    const oa_value *files = NULL;
    for (size_t i = 0; i < oa_value_count(shards); i++) {
        const oa_value *shard = oa_value_at(shards, i);
        bool has_model = oa__field_is(shard, "model", index->model);
        if (oa__field_is(shard, "owner", OA__FILES_OWNER))
            files = has_model || !files ? shard : files;
        else
            OA_TRY(has_model ? oa_value_append(out, shard, err) : refuse_shard(index, shard, err));
    }
    if (!files)
        return OA_OK;
    bool fits = oa__field_is(files, "model", index->model) &&
                oa__field_is(files, "chunking", index->chunking);
    return fits ? oa_value_append(out, files, err) : refuse_shard(index, files, err);
}

static oa_status fuse(const oa__ranking *ranking, double weight, oa__ranking *fused,
                      oa_error **err) {
    for (size_t i = 0; i < ranking->count; i++) {
        double score = weight * (FUSION_OFFSET + 1) / (double)(FUSION_OFFSET + 1 + i);
        OA_TRY(oa__ranking_add(fused, (oa__hit){ranking->hits[i].id, score}, err));
    }
    return OA_OK;
}

static oa_status rank(oa_index *index, oa__embedding *embedding, oa__passage_store *store,
                      const oa_value *shards, const oa_value *query, size_t count,
                      oa__ranking *fused, oa_error **err) {
    OA__RANKING(by_keywords);
    OA__RANKING(by_vector);
    for (size_t i = 0; i < oa_value_count(shards); i++)
        OA_TRY(oa__embedding_expect(
            embedding, oa_value_int(oa_value_get(oa_value_at(shards, i), "dimensions")), err));
    if (embedding->dimensions > 0) {
        OA_AUTO(oa_value) texts = oa_value_pack("[v]", query);
        OA_AUTO(oa_value) vectors = NULL;
        OA_TRY(oa__made(texts, err));
        OA_TRY(oa__embed_texts(embedding, texts, "query", &vectors, err));
        OA_TRY(oa__rank_by_vector(index, store, shards, oa_value_at(vectors, 0), count, &by_vector,
                                  err));
    }
    OA_TRY(oa__rank_by_keywords(store, shards, query, count, &by_keywords, err));
    /* A passage that is first in every ranking scores 1. */
    double weight = index->embedder ? 0.5 : 1;
    OA_TRY(fuse(&by_keywords, weight, fused, err));
    OA_TRY(fuse(&by_vector, weight, fused, err));
    oa__ranking_keep(fused, SIZE_MAX);
    return OA_OK;
}

/* The same text from the same place, as when several runs remember one thing, is given once. */
static oa_status load_results(oa__passage_store *store, const oa__ranking *ranking, size_t count,
                              oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) seen = NULL;
    for (size_t i = 0; i < ranking->count && oa_value_count(*out) < count; i++) {
        OA_AUTO(oa_value) result = NULL;
        OA_TRY(oa__passage_load(store, ranking->hits[i].id, &result, err));
        if (!result)
            continue;
        OA_AUTO(oa_value) key = oa__json_text(result, 0);
        OA_TRY(oa__made(key, err));
        if (oa_value_find(seen, key))
            continue;
        OA_TRY(oa_value_put(&seen, key, oa_value_new_null(), err));
        oa__map_put(&result, "score", oa_value_new_float(ranking->hits[i].score));
        OA_TRY(oa_value_append_take(out, &result, err));
    }
    return OA_OK;
}

static oa_value *text_of(const oa_value *result, const void *unused) {
    (void)unused;
    return oa_value_ref(oa_value_get(result, "text"));
}

static oa_value *rescored(const oa_value *verdict, const void *results) {
    size_t index = (size_t)oa_value_int(oa_value_get(verdict, "index"));
    oa_value *result = oa_value_ref(oa_value_at(results, index));
    oa__map_put_ref(&result, "score", oa_value_get(verdict, "relevance_score"));
    return result;
}

static oa_status rerank(const oa_index *index, const oa_search_request *request, oa_value **results,
                        oa_error **err) {
    OA_AUTO(oa_value) texts = oa__list_convert(*results, text_of, NULL);
    OA_TRY(oa__made(texts, err));
    oa_rerank_request asked = {.query = request->query,
                               .documents = texts,
                               .top_k = request->top_k,
                               .config = index->rerank_config,
                               .retry = index->retries_reranking ? &index->rerank_retry : NULL,
                               .step = request->step,
                               .cancel = request->cancel};
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_reranker_rerank(index->reranker, &asked, &response, err));
    OA_AUTO(oa_value) best =
        oa__list_convert(oa_value_get(response, "results"), rescored, *results);
    oa__value_assign(results, best);
    return oa__made(best, err);
}

static bool is_scripted(const oa__model_layer *model) {
    return model && oa__model_layer_provider(model)->is_scripted;
}

static oa_value *origin_of(const oa__model_layer *model) {
    const oa__model_layer *provider = model ? oa__model_layer_provider(model) : NULL;
    return provider ? oa_value_pack("[v, v]", provider->identity, provider->origin)
                    : oa_value_new_null();
}

/* The shards' counts change with anything that is added or removed, so no hit is stale. */
static oa_status consult_cache(const oa_index *index, const oa_value *shards, oa__call_entry *entry,
                               const oa_cancel *cancel, oa__lease *lease, oa_value **out,
                               oa_error **err) {
    if (!entry->step || !index->embedder || entry->is_canned)
        return OA_OK;
    OA_AUTO(oa_value) origin =
        oa_value_pack("[v, v, t, t, v]", index->name, shards, origin_of(OA__LAYER(index->embedder)),
                      origin_of(OA__LAYER(index->reranker)), index->rerank_config);
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(oa__cache_set_key(entry, origin, err));
    OA_TRY(oa__cache_find(entry, cancel, lease, &found, err));
    if ((*out = oa_value_ref(oa_value_get(found, "reply"))))
        oa__call_entry_repeat(entry, "cache", found);
    return OA_OK;
}

static oa_status search(oa_index *index, const oa_search_request *request, oa__embedding *embedding,
                        oa__call_entry *entry, oa__lease *lease, oa_value **out, oa_error **err) {
    oa__passage_store *store = NULL;
    char owner[OA__ISOLATION_KEY_SIZE];
    OA_AUTO(oa_value) shards = NULL;
    OA_TRY(oa__passages_of(index, &store, err));
    OA_TRY(oa__memory_owner(index, request->step, request->metadata, owner, err));
    OA_TRY(choose_shards(index, store, owner, &shards, err));
    entry->is_canned =
        is_scripted(OA__LAYER(index->embedder)) || is_scripted(OA__LAYER(index->reranker));
    OA_TRY(consult_cache(index, shards, entry, request->cancel, lease, out, err));
    if (*out)
        return OA_OK;
    size_t candidates = MAX((size_t)request->top_k, CANDIDATES);
    OA__RANKING(ranking);
    if (strspn(oa_value_string(request->query), " \t\r\n") < oa_value_count(request->query))
        OA_TRY(rank(index, embedding, store, shards, request->query, candidates, &ranking, err));
    OA_AUTO(oa_value) results = oa_value_new_list();
    OA_TRY(load_results(store, &ranking, index->reranker ? candidates : (size_t)request->top_k,
                        &results, err));
    if (index->reranker && oa_value_count(results) > 0)
        OA_TRY(rerank(index, request, &results, err));
    *out = OA_MOVE(results);
    return OA_OK;
}

static oa_status search_on_record(oa_index *index, const oa_search_request *request, oa_value **out,
                                  oa_error **err) {
    OA_AUTO(oa_value) asked =
        oa_value_pack("{s:v, s:I}", "query", request->query, "top_k", request->top_k);
    OA__CALL_ENTRY(entry);
    OA__LEASE(lease);
    OA_TRY(oa__call_entry_begin(&entry, request->step, "search", index->name, asked, err));
    OA_AUTO(oa_value) results = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa__embedding embedding = {index, request->step, request->cancel};
    if (oa__call_entry_replays(&entry)) {
        OA_TRY(oa__call_entry_replay(&entry, request->cancel, &results, &failure, err));
        if (entry.is_canned)
            OA_TRY(oa__step_mark_scripted(request->step, err));
    } else if (search(index, request, &embedding, &entry, &lease, &results, &failure) ||
               entry.source) {
        entry.key[0] = '\0';
    }
    if (entry.step && embedding.texts > 0)
        oa__embedding_put_usage(&embedding, &entry.facts);
    OA_TRY(oa__call_entry_end(&entry, results, failure, err));
    OA_TRY(oa__cache_publish(&entry, &lease, err));
    OA_TRY(oa__fail_again(err, failure));
    *out = results ? OA_MOVE(results) : oa_value_new_list();
    return OA_OK;
}

oa_status oa_index_search_sized(oa_index *index, const oa_search_request *request, size_t size,
                                oa_value **out, oa_error **err) {
    *out = NULL;
    oa_search_request known;
    OA_TRY(OA__READ_OPTIONS(known, request, size, err));
    if (!index || !oa_value_string(known.query))
        return oa_fail(err, OA_ERR_INVALID, "a search needs an index and a string");
    if (known.top_k < 0 || known.top_k > OA__MAX_TOP_K)
        return oa_fail(err, OA_ERR_INVALID, "top_k must be from 1 to %d", OA__MAX_TOP_K);
    known.top_k = known.top_k ? known.top_k : DEFAULT_TOP_K;
    known.step = known.step ? known.step : oa_step_current();
    known.cancel = known.cancel ? known.cancel : oa_step_cancel(known.step);
    known.metadata = known.metadata ? known.metadata : oa_step_metadata(known.step);
    OA_AUTO(oa_error) failure = NULL;
    return search_on_record(index, &known, out, &failure) ? oa__fail_again(err, failure) : OA_OK;
}
