/* Finds the passages of an error's text that also stand in its sources, and writes the text without
 * them. gate.c calls it. It hashes each short passage of the text, ticks off those that a source
 * has, and then reads the text again to judge them. Two passages with one hash can only mask more.
 */
#include "telemetry/mapping/mask.h"

#include "base/hash.h"
#include "base/memory.h"
#include "telemetry/mapping/letters.h"

#include <string.h>

#define MASKED "[masked]"
#define MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

enum {
    LONG_PASSAGE = 16, /* letters: a match of this length is a quotation wherever it stands */
    IDEOGRAPH_WEIGHT = 3,
    MIN_WHOLE_SOURCE = 2,
    MIN_FRAGMENT = 4,
    MIN_DIGITS = 4,
    MIN_ENCODED_BYTES = 100,
    FIRST_CAPACITY = 256,
};

/* The low bits of a table's entry. The rest is the passage's hash. */
enum {
    TAKEN = 1,
    IN_SOURCE = 2, /* a short passage must begin with a word of the source */
    AS_WORDS = 4,
    BEGINS_SOURCE = 8,
    ENDS_SOURCE = 16,
    WHOLE_SOURCE = 32,
    FACTS = 63,
};

/* Some letters in a row, at most LONG_PASSAGE of them. */
typedef struct passage {
    uint64_t hash;
    size_t start;
    unsigned weight;
    unsigned later_weight; /* without the first letter */
    unsigned digits;
    bool is_first;
    bool has_at_sign;
    oa__gap before;
} passage;

/* `next` is the letter after the passage. */
typedef void visit_fn(oa__mask *mask, const passage *found, const oa__letter *next);

static void lengthen(passage *open, const oa__letter *letter) {
    open->has_at_sign |= open->weight > 0 && letter->before.at_sign;
    open->hash = (open->hash ^ letter->code_point) * MULTIPLIER;
    open->hash ^= open->hash >> 32;
    unsigned weight = letter->is_ideograph ? IDEOGRAPH_WEIGHT : 1;
    open->later_weight += open->weight > 0 ? weight : 0;
    open->weight += weight;
    open->digits += letter->code_point >= '0' && letter->code_point <= '9';
}

/* Visits every long passage, and each shorter one that begins a word or ends the text. */
static void each_passage(oa__mask *mask, const char *text, size_t length, visit_fn *visit) {
    passage open[LONG_PASSAGE];
    size_t oldest = 0;
    size_t begun = 0;
    for (oa__letter letter = oa__letter_next(text, length, NULL); letter.code_point;) {
        oa__letter next = oa__letter_next(text, length, &letter);
        open[begun % LONG_PASSAGE] = (passage){.hash = mask->seed,
                                               .start = letter.start,
                                               .is_first = begun == 0,
                                               .before = letter.before};
        begun++;
        for (size_t i = oldest; i < begun; i++) {
            passage *found = &open[i % LONG_PASSAGE];
            lengthen(found, &letter);
            bool is_long = found->weight >= LONG_PASSAGE;
            if (is_long || found->before.splits_words || !next.code_point)
                visit(mask, found, &next);
            /* From the next letter on, a later passage is long enough to stand for this one. */
            oldest += found->later_weight + 1 >= LONG_PASSAGE;
        }
        letter = next;
    }
}

/* The entry with this hash, or the empty one where it would go. */
static uint64_t *find(const oa__mask *mask, uint64_t hash) {
    for (size_t at = hash / (FACTS + 1);; at++) {
        uint64_t *entry = &mask->passages[at & (mask->capacity - 1)];
        if (!*entry || (*entry | FACTS) == (hash | FACTS))
            return entry;
    }
}

static void grow(oa__mask *mask) {
    size_t old_capacity = mask->capacity;
    size_t capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
    uint64_t *larger = oa__calloc(capacity, sizeof *larger);
    mask->failed |= !larger;
    if (!larger)
        return;
    uint64_t *old = mask->passages;
    mask->passages = larger;
    mask->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i])
            *find(mask, old[i]) = old[i];
    oa__free(old);
}

static bool may_be_quotation(const passage *found, const oa__letter *next) {
    return found->weight >= LONG_PASSAGE ||
           (found->before.splits_words && next->before.splits_words);
}

static void remember(oa__mask *mask, const passage *found, const oa__letter *next) {
    if (mask->failed || !may_be_quotation(found, next))
        return;
    uint64_t *entry = find(mask, found->hash);
    mask->count += !*entry;
    *entry = (found->hash & ~(uint64_t)FACTS) | TAKEN;
    if (2 * mask->count > mask->capacity)
        grow(mask);
}

static void tick_off(oa__mask *mask, const passage *found, const oa__letter *next) {
    uint64_t *entry = find(mask, found->hash);
    if (!*entry)
        return;
    bool begins_word = found->before.splits_words;
    *entry |= begins_word || found->weight >= LONG_PASSAGE ? IN_SOURCE : 0;
    *entry |= begins_word && next->before.splits_words ? AS_WORDS : 0;
    *entry |= found->is_first ? BEGINS_SOURCE : 0;
    *entry |= !next->code_point ? ENDS_SOURCE : 0;
    *entry |= found->is_first && !next->code_point ? WHOLE_SOURCE : 0;
}

/* A short passage may match by chance, so it takes one more sign that it is a quotation. */
static bool is_quotation(const passage *found, const oa__letter *next, uint64_t facts) {
    if (found->weight >= LONG_PASSAGE)
        return facts & IN_SOURCE;
    if (facts & WHOLE_SOURCE && found->weight >= MIN_WHOLE_SOURCE)
        return true;
    bool opens = found->before.opens_quote || found->before.ellipsis;
    bool closes = next->before.closes_quote;
    if (facts & AS_WORDS &&
        ((opens && closes) || found->digits >= MIN_DIGITS || found->has_at_sign))
        return true;
    if (found->weight < MIN_FRAGMENT)
        return false;
    bool breaks_off = next->before.ellipsis || !next->code_point;
    return (facts & IN_SOURCE && opens && breaks_off) ||
           (facts & BEGINS_SOURCE && (breaks_off || closes)) ||
           (facts & ENDS_SOURCE && found->before.ellipsis);
}

static void judge(oa__mask *mask, const passage *found, const oa__letter *next) {
    if (may_be_quotation(found, next) && is_quotation(found, next, *find(mask, found->hash)))
        memset(mask->is_masked + found->start, true, next->start - found->start);
}

/* Events hold no image's or file's bytes to compare with, so whatever looks like them goes. */
static void mask_base64(oa__mask *mask) {
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/\\";
    for (size_t at = 0; at < mask->length; at++) {
        size_t run = strspn(mask->text + at, alphabet);
        const char *first = mask->text + at;
        bool is_mixed = false;
        for (size_t i = 0; i < run; i++)
            is_mixed |= first[i] >= 'A' && first[i] <= 'Z';
        if (run >= MIN_ENCODED_BYTES && is_mixed)
            memset(mask->is_masked + at, true, run);
        at += run;
    }
}

void oa__mask_clear(oa__mask *mask) {
    oa__free(mask->passages);
    oa__free(mask->is_masked);
}

void oa__mask_begin(oa__mask *mask, const char *text, size_t length) {
    *mask = (oa__mask){.text = text,
                       .length = length,
                       .seed = oa__hash_bytes(MASKED, strlen(MASKED)),
                       .is_masked = oa__calloc(length + 1, sizeof(bool))};
    mask->failed = !mask->is_masked;
    grow(mask);
    each_passage(mask, text, length, remember);
}

void oa__mask_add_source(oa__mask *mask, const char *source, size_t length) {
    if (!mask->failed)
        each_passage(mask, source, length, tick_off);
}

/* Moves `letter` to the next word. A quotation may match the first few letters of the word after it
 * by chance, so that is not enough to mask a word. */
static bool read_word(const oa__mask *mask, oa__letter *letter, size_t *end) {
    size_t letters = 0;
    size_t masked = 0;
    do {
        letters++;
        masked += mask->is_masked[letter->start];
        *end = letter->end;
        *letter = oa__letter_next(mask->text, mask->length, letter);
    } while (!letter->before.splits_words);
    return masked == letters || masked >= MIN_FRAGMENT;
}

void oa__mask_write(oa__mask *mask, oa__buffer *out) {
    out->failed |= mask->failed;
    if (mask->failed)
        return;
    each_passage(mask, mask->text, mask->length, judge);
    mask_base64(mask);
    size_t written = 0;
    bool after_masked = false;
    for (oa__letter letter = oa__letter_next(mask->text, mask->length, NULL); letter.code_point;) {
        size_t start = letter.start;
        size_t end = 0;
        bool masked = read_word(mask, &letter, &end);
        if (masked && !after_masked) {
            oa__buffer_append(out, mask->text + written, start - written);
            oa__buffer_append_string(out, MASKED);
        }
        written = masked ? end : written;
        after_masked = masked;
    }
    oa__buffer_append(out, mask->text + written, mask->length - written);
}
