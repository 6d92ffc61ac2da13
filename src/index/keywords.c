/* Ranks passages by the words that they share with a query. search.c calls it.
 *
 * A passage needs only one of the words, so a question finds its answer. The database says how much
 * of a word each passage has, and how rare the word is gets counted here, among the caller's
 * passages alone. Words are read from the rarest, up to a
 * bound, so common ones cost little. */
#include "base/value/builders.h"
#include "index/ranking.h"
#include "index/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TERMS = 128,
    /* A word that this many passages have is common, and counts only beside the other such. */
    COMMON_PASSAGES = 2000,
    MAX_MATCHES = 2 * COMMON_PASSAGES
};

/* What English questions are made of. Documents seldom ask, so these would pass for rare. */
static const char STOP_WORDS[] =
    " a about am an and any are as at be by can could did do does for from had has have how i if in"
    " is it me my of on or our s should t that the their there this to was we were what when where"
    " which who why will with would you your ";

typedef struct term {
    const oa_value *words; /* all of which a passage must have */
    int64_t passages;      /* that do, up to COMMON_PASSAGES in each shard */
    size_t position;
} term;

/* Gives the query's words as the keys of a map, each with the space that follows it. */
static oa_status split(const oa_value *query, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) words = NULL;
    OA_AUTO(oa_value) stop_words = NULL;
    OA_TRY(oa__words_of(query, &words, err));
    for (const char *at = oa_value_string(words); *at && oa_value_count(*out) < MAX_TERMS;) {
        int length = (int)strcspn(at, " ") + 1;
        OA__AUTO(char) spaced = oa__format(" %.*s", length, at);
        OA_TRY(oa__made(spaced, err));
        OA_TRY(oa_value_set(strstr(STOP_WORDS, spaced) ? &stop_words : out, spaced + 1,
                            oa_value_new_null(), err));
        at += length;
    }
    if (!*out)
        *out = OA_MOVE(stop_words);
    return OA_OK;
}

static int64_t number_at(const oa_value *shards, size_t index) {
    return oa_value_int(oa_value_get(oa_value_at(shards, index), "number"));
}

static oa_status count_passages(oa__passage_store *store, const oa_value *shards, term *counted,
                                oa_error **err) {
    for (size_t i = 0; i < oa_value_count(shards); i++) {
        int64_t count = 0;
        OA_TRY(oa__words_count(store, number_at(shards, i), counted->words, COMMON_PASSAGES, &count,
                               err));
        counted->passages += count;
    }
    return OA_OK;
}

/* BM25's inverse document frequency. */
static double rarity(const oa_value *shards, int64_t passages) {
    int64_t total = 0;
    for (size_t i = 0; i < oa_value_count(shards); i++)
        total += oa_value_int(oa_value_get(oa_value_at(shards, i), "added")) -
                 oa_value_int(oa_value_get(oa_value_at(shards, i), "removed"));
    return log(1 + (fmax((double)(total - passages), 0) + 0.5) / ((double)passages + 0.5));
}

static oa_status add_matches(oa__passage_store *store, const oa_value *shards, const term *sought,
                             oa__ranking *out, oa_error **err) {
    size_t first = out->count;
    double heaviest = 0;
    for (size_t i = 0; i < oa_value_count(shards); i++) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(oa__words_match(store, number_at(shards, i), sought->words, COMMON_PASSAGES, &rows,
                               err));
        for (size_t j = 0; j < oa_value_count(rows); j++) {
            const oa_value *row = oa_value_at(rows, j);
            oa__hit hit = {oa_value_int(oa_value_at(row, 0)), oa_value_float(oa_value_at(row, 1))};
            heaviest = fmax(heaviest, hit.score);
            OA_TRY(oa__ranking_add(out, hit, err));
        }
    }
    double worth = rarity(shards, sought->passages);
    for (size_t i = first; i < out->count; i++)
        out->hits[i].score = heaviest > 0 ? worth * out->hits[i].score / heaviest : worth;
    return OA_OK;
}

static int rarest_first(const void *left, const void *right) {
    const term *first = left;
    const term *second = right;
    if (first->passages != second->passages)
        return first->passages < second->passages ? -1 : 1;
    return first->position < second->position ? -1 : 1;
}

oa_status oa__rank_by_keywords(oa__passage_store *store, const oa_value *shards,
                               const oa_value *query, size_t count, oa__ranking *out,
                               oa_error **err) {
    OA_AUTO(oa_value) words = NULL;
    OA_TRY(split(query, &words, err));
    term terms[MAX_TERMS + 1] = {0}; /* the first is for the common words together */
    size_t term_count = oa_value_count(words) + 1;
    size_t common_count = 0;
    OA__BUFFER(common);
    for (size_t i = 1; i < term_count; i++) {
        terms[i] = (term){oa_value_key_at(words, i - 1), .position = i};
        OA_TRY(count_passages(store, shards, &terms[i], err));
        if (terms[i].passages >= COMMON_PASSAGES) {
            oa__buffer_append_text(&common, terms[i].words);
            common_count++;
        }
    }
    OA_AUTO(oa_value) together = NULL;
    OA_TRY(oa__buffer_to_value(&common, &together, err));
    terms[0].words = together;
    if (common_count > 1)
        OA_TRY(count_passages(store, shards, &terms[0], err));
    qsort(terms, term_count, sizeof *terms, rarest_first);
    for (const term *next = terms; next < terms + term_count; next++) {
        /* Only some of a common word's passages are read, so it is the last resort. */
        if (out->count > 0 && (next->passages >= COMMON_PASSAGES ||
                               out->count + (size_t)next->passages > MAX_MATCHES))
            break;
        if (next->passages > 0)
            OA_TRY(add_matches(store, shards, next, out, err));
    }
    oa__ranking_keep(out, count);
    return OA_OK;
}
