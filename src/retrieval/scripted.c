/* The embedding and rerank providers that need no server, which model.c makes for the api
 * "scripted". Texts are near when they share words. They keep no state, and assume a validated
 * request. */
#include "retrieval/scripted.h"

#include "base/error.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "retrieval/call.h"

#include <math.h>

#define DEFAULT_DIMENSIONS 256
/* Long words are the rarer ones, so a word weighs its length, up to this. */
#define MAX_WEIGHT 8

static bool is_letter(uint32_t code) {
    if (code < 0x80)
        return (code >= '0' && code <= '9') || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
    bool punctuation = code < 0xC0 || (code >= 0x2000 && code < 0x2070) ||
                       (code >= 0x3000 && code < 0x3040) || (code >= 0xFF00 && code < 0xFF20);
    return !punctuation;
}

/* Chinese and Japanese have no spaces, so each of their characters counts as a word. */
static bool stands_alone(uint32_t code) {
    return code >= 0x3040 && code < 0xA000;
}

static void end_word(oa_value **words, oa__buffer *word) {
    if (word->failed)
        oa__value_assign(words, NULL);
    else if (word->length > 0)
        oa__map_put(words, word->bytes,
                    oa_value_new_int(word->length < MAX_WEIGHT ? (int)word->length : MAX_WEIGHT));
    oa__buffer_truncate(word, 0);
}

/* A map from each word to its weight. NULL if memory ran out. */
static oa_value *words_of(const oa_value *text) {
    oa_value *words = oa_value_new_map();
    OA__BUFFER(word);
    for (size_t at = 0; at < oa_value_count(text);) {
        uint32_t code = oa__utf8_next(oa_value_string(text), &at);
        if (!is_letter(code) || stands_alone(code))
            end_word(&words, &word);
        if (is_letter(code))
            oa__utf8_append(&word, code >= 'A' && code <= 'Z' ? code | 0x20 : code);
        if (stands_alone(code))
            end_word(&words, &word);
    }
    end_word(&words, &word);
    return words;
}

static double product(const oa_value *words, const oa_value *others) {
    double sum = 0;
    for (size_t i = 0; i < oa_value_count(words); i++)
        sum += oa_value_float(oa_value_at(words, i)) *
               oa_value_float(oa_value_find(others, oa_value_key_at(words, i)));
    return sum;
}

/* Each word adds to the dimension that its hash picks. The hash also picks the sign, so that words
 * which collide tend to cancel. */
static oa_value *embed_text(const oa_value *text, const void *size) {
    size_t dimensions = *(const size_t *)size;
    OA_AUTO(oa_value) words = words_of(text);
    OA__AUTO(double) sums = oa__calloc(dimensions, sizeof *sums);
    if (!words || !sums)
        return NULL;
    for (size_t i = 0; i < oa_value_count(words); i++) {
        const oa_value *word = oa_value_key_at(words, i);
        uint8_t hash[OA__SHA256_BYTES];
        oa__sha256(oa_value_string(word), oa_value_count(word), hash);
        double weight = oa_value_float(oa_value_at(words, i));
        sums[((size_t)hash[0] << 16 | (size_t)hash[1] << 8 | hash[2]) % dimensions] +=
            hash[3] & 1 ? weight : -weight;
    }
    double squares = 0;
    for (size_t i = 0; i < dimensions; i++)
        squares += sums[i] * sums[i];
    oa_value *vector = oa_value_new_list();
    for (size_t i = 0; i < dimensions; i++)
        oa__list_push(&vector, oa_value_new_float(squares > 0 ? sums[i] / sqrt(squares) : 0));
    return vector;
}

static oa_status embed(const oa_value *request, const oa_cancel *cancel, void *data, oa_value **out,
                       oa_error **err) {
    (void)cancel;
    (void)data;
    const oa_value *input = oa_value_get(request, "input");
    int64_t asked = oa_value_int(oa_value_get(oa_value_get(request, "config"), "dimensions"));
    if (asked > OA__SCRIPTED_MAX_DIMENSIONS)
        return OA__BAD_REQUEST(err, "config: a scripted model has at most %d dimensions",
                               OA__SCRIPTED_MAX_DIMENSIONS);
    size_t dimensions = asked ? (size_t)asked : DEFAULT_DIMENSIONS;
    *out =
        oa_value_pack("{s:t, s:{s:I}}", "vectors", oa__list_convert(input, embed_text, &dimensions),
                      "usage", "input_tokens", oa__estimate_tokens(input));
    return oa__made(*out, err);
}

/* The score is the share of the query's words, by weight, that the document has. */
static oa_status rerank(const oa_value *request, const oa_cancel *cancel, void *data,
                        oa_value **out, oa_error **err) {
    (void)cancel;
    (void)data;
    const oa_value *documents = oa_value_get(request, "documents");
    bool echo = oa_value_bool(oa_value_get(oa_value_get(request, "config"), "return_documents"));
    OA_AUTO(oa_value) query = words_of(oa_value_get(request, "query"));
    OA_TRY(oa__made(query, err));
    double whole = fmax(product(query, query), 1);
    OA_AUTO(oa_value) results = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(documents); i++) {
        const oa_value *document = oa_value_at(documents, i);
        OA_AUTO(oa_value) words = words_of(document);
        OA_TRY(oa__made(words, err));
        oa__list_push(&results, oa_value_pack("{s:I, s:f, s:v?}", "index", (int64_t)i,
                                              "relevance_score", product(words, query) / whole,
                                              "document", echo ? document : NULL));
    }
    *out = oa_value_pack("{s:t, s:{s:I}}", "results", OA_MOVE(results), "usage", "input_tokens",
                         oa__estimate_tokens(documents));
    return oa__made(*out, err);
}

void oa__retrieval_script(oa__retrieval_kind kind, oa_retrieval_provider *provider) {
    provider->answer = kind == OA__EMBEDDER ? embed : rerank;
    if (!provider->model)
        provider->model = "scripted";
}
