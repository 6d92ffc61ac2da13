/* Turns the text of a file or a memory into a source for the store: its passages, their words, and
 * the codes of their vectors. update.c and remember.c call it. */
#include "base/text.h"
#include "base/value/builders.h"
#include "document/document.h"
#include "index/handle.h"
#include "index/vectors.h"
#include "index/words.h"

/* Both databases stop at about twice as much in a row. */
#define MAX_CODE_BYTES ((size_t)512 << 20)

static oa_value *with_source(const oa_value *chunk, const void *source) {
    return oa_value_pack("{s:v, s:v, s:v}", "text", oa_value_get(chunk, "text"), "source", source,
                         "page", oa_value_get(chunk, "page"));
}

oa_status oa__cut_text(const oa_index *index, const oa_value *text, const oa_value *source,
                       oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) chunks = NULL;
    OA_TRY(oa__document_chunks(text, index->chunk_size, index->chunk_overlap, &chunks, err));
    return oa__made(*out = oa__list_convert(chunks, with_source, source), err);
}

static oa_status key_vector(const oa__shard_key *shard, const oa_value *text, int64_t *key,
                            oa_error **err) {
    OA__BUFFER(all);
    oa__buffer_format(&all, "%s\n%s\n%s\n", shard->name, shard->owner, shard->model);
    oa__buffer_append_text(&all, text);
    OA_TRY(oa__buffer_check(&all, err));
    uint8_t digest[OA__SHA256_BYTES];
    oa__sha256(all.bytes, all.length, digest);
    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof bits; i++)
        bits = bits << 8 | digest[i];
    *key = (int64_t)(bits >> 1);
    return OA_OK;
}

oa_status oa__source_new(const oa__shard_key *shard, const oa_value *name, const oa_value *digest,
                         const oa_value *results, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) passages = NULL;
    for (size_t i = 0; i < oa_value_count(results); i++) {
        const oa_value *text = oa_value_get(oa_value_at(results, i), "text");
        OA_AUTO(oa_value) words = NULL;
        int64_t key = 0;
        OA_TRY(oa__words_of(text, &words, err));
        OA_TRY(key_vector(shard, text, &key, err));
        oa_value *passage = oa_value_pack("{s:v, s:v, s:I}", "result", oa_value_at(results, i),
                                          "words", words, "vector", key);
        OA_TRY(oa_value_append_take(&passages, &passage, err));
    }
    *out = oa_value_pack("{s:v, s:v, s:v, s:s}", "name", name, "digest", digest, "passages",
                         passages, "codes", "");
    return oa__made(*out, err);
}

size_t oa__source_count(const oa_value *source) {
    return oa_value_count(oa_value_get(source, "passages"));
}

static const oa_value *part_of(const oa_value *source, size_t passage, const char *key) {
    return oa_value_get(oa_value_at(oa_value_get(source, "passages"), passage), key);
}

const oa_value *oa__source_text(const oa_value *source, size_t passage) {
    return oa_value_get(part_of(source, passage, "result"), "text");
}

const oa_value *oa__source_vector_key(const oa_value *source, size_t passage) {
    return part_of(source, passage, "vector");
}

static oa_status put_codes(oa_value **source, const oa__buffer *codes, oa_error **err) {
    if (codes->is_full)
        return oa_fail(err, OA_ERR_LIMIT,
                       "it has too many passages: split it, or raise their size");
    OA_TRY(oa__buffer_check(codes, err));
    return oa_value_set_take(source, "codes",
                             OA_TEMP(oa__value_new_bytes(codes->bytes, codes->length)), err);
}

oa_status oa__source_set_codes(oa__passage_store *store, oa_value **source, oa_error **err) {
    OA__BUFFER(codes);
    codes.max_bytes = MAX_CODE_BYTES;
    for (size_t i = 0; i < oa__source_count(*source); i++) {
        OA_AUTO(oa_value) vector = NULL;
        OA_TRY(
            oa__vector_load(store, oa_value_int(oa__source_vector_key(*source, i)), &vector, err));
        if (!vector)
            return oa_fail(err, OA_ERR_CONFLICT, "another process is changing the index");
        oa__code_append(&codes, vector);
    }
    return put_codes(source, &codes, err);
}

/* Takes the source's vectors from a list, starting at `*next`. */
static oa_status put_vectors(oa_value **source, const oa_value *all, size_t *next, oa_error **err) {
    OA__BUFFER(codes);
    codes.max_bytes = MAX_CODE_BYTES;
    oa_value *vectors = oa_value_new_list();
    for (size_t i = 0; i < oa__source_count(*source); i++) {
        const oa_value *vector = oa_value_at(all, (*next)++);
        oa__code_append(&codes, vector);
        oa__list_push(&vectors, oa_value_pack("[v, v]", oa__source_vector_key(*source, i), vector));
    }
    OA_TRY(oa_value_set_take(source, "vectors", &vectors, err));
    return put_codes(source, &codes, err);
}

oa_status oa__sources_embed(oa__embedding *embedding, oa_value **sources, oa_error **err) {
    if (!embedding->index->embedder)
        return OA_OK;
    OA_AUTO(oa_value) texts = NULL;
    for (size_t i = 0; i < oa_value_count(*sources); i++)
        for (size_t j = 0; j < oa__source_count(oa_value_at(*sources, i)); j++)
            OA_TRY(oa_value_append(&texts, oa__source_text(oa_value_at(*sources, i), j), err));
    OA_AUTO(oa_value) vectors = NULL;
    for (size_t start = 0; start < oa_value_count(texts); start += OA__EMBED_BATCH) {
        OA_AUTO(oa_value) batch = oa_value_ref(texts);
        OA_AUTO(oa_value) more = NULL;
        OA_TRY(oa_value_slice(&batch, start, start + OA__EMBED_BATCH, err));
        OA_TRY(oa__embed_texts(embedding, batch, "document", &more, err));
        OA_TRY(oa_value_extend(&vectors, more, err));
    }
    for (size_t i = 0, next = 0; i < oa_value_count(*sources); i++) {
        OA_AUTO(oa_value) source = oa_value_ref(oa_value_at(*sources, i));
        OA_TRY(put_vectors(&source, vectors, &next, err));
        OA_TRY(oa_value_set_at(sources, i, source, err));
    }
    return OA_OK;
}
