/* Cuts a document's text into chunks that end at natural boundaries, for the index and for the
 * `chunks` filter. It assumes valid UTF-8, in which a form feed ends each page. */
#include "document/document.h"

#include "base/memory.h"

#include <assert.h>
#include <string.h>

typedef enum boundary {
    NO_BOUNDARY,
    WORD,
    SENTENCE,
    LINE,
    PARAGRAPH
} boundary;

typedef struct page {
    const char *start, *end;
    int64_t number; /* 0 if the text has no pages */
} page;

static bool is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool is_inside_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

static const char *forward(const char *at, const char *end, size_t characters) {
    for (; at < end && characters > 0; characters--)
        while (++at < end && is_inside_character(*at)) {
        }
    return at;
}

static const char *back(const char *at, const char *start, size_t characters) {
    for (; at > start && characters > 0; characters--)
        while (--at > start && is_inside_character(*at)) {
        }
    return at;
}

static const char *skip_spaces(const char *at, const char *end) {
    while (at < end && is_space(*at))
        at++;
    return at;
}

static bool follows(const char *at, const char *start, const char *mark) {
    size_t length = strlen(mark);
    return (size_t)(at - start) >= length && !memcmp(at - length, mark, length);
}

/* What ends just before `at`, which lies after `start` and inside a NUL-terminated text. */
static boundary boundary_at(const char *at, const char *start) {
    if (*at == '\n')
        return at[1] == '\n' ? PARAGRAPH : LINE;
    if (is_space(*at))
        return at[-1] == '.' || at[-1] == '!' || at[-1] == '?' ? SENTENCE : WORD;
    /* Chinese and Japanese put no space after these. */
    bool is_stop =
        is_inside_character(at[-1]) &&
        (follows(at, start, "。") || follows(at, start, "！") || follows(at, start, "？"));
    return is_stop ? SENTENCE : NO_BOUNDARY;
}

/* The last of the strongest boundaries after `least` and up to `most`, or else `most`. */
static const char *best_end(const char *start, const char *least, const char *most) {
    const char *best = most;
    boundary strongest = NO_BOUNDARY;
    for (const char *at = most; at > least && strongest < PARAGRAPH; at--) {
        boundary found = boundary_at(at, start);
        if (found > strongest) {
            strongest = found;
            best = at;
        }
    }
    return best;
}

/* Where the chunk after one from `start` to `end` begins: at a word, if the overlap has one. */
static const char *next_start(const char *start, const char *end, size_t overlap) {
    const char *earliest = back(end, forward(start, end, 1), overlap);
    for (const char *at = earliest; at < end; at++)
        if (is_space(at[-1]) || boundary_at(at, start) != NO_BOUNDARY)
            return at;
    return boundary_at(end, start) == NO_BOUNDARY ? earliest : end;
}

static oa_status add_chunk(const page *on, const char *start, const char *end, oa_value **chunks,
                           oa_error **err) {
    while (is_space(end[-1]))
        end--;
    oa_value *number = on->number ? oa_value_new_int(on->number) : oa_value_new_null();
    oa_value *text = oa_value_new_text(start, (size_t)(end - start));
    return oa_value_append_take(
        chunks, OA_TEMP(oa_value_pack("{s:t, s:t}", "text", text, "page", number)), err);
}

static oa_status cut_page(const page *on, size_t size, size_t overlap, oa_value **chunks,
                          oa_error **err) {
    const char *start = on->start;
    /* `unseen` is the first character that no chunk has yet, and the next chunk must reach it. */
    for (const char *unseen = start; (unseen = skip_spaces(unseen, on->end)) < on->end;) {
        start = skip_spaces(start, on->end);
        if (forward(start, on->end, size) <= unseen)
            start = unseen;
        const char *end = forward(start, on->end, size);
        if (skip_spaces(end, on->end) < on->end) {
            const char *half = forward(start, end, (size + overlap) / 2);
            end = best_end(start, half > unseen ? half : unseen, end);
        }
        OA_TRY(add_chunk(on, start, end, chunks, err));
        start = next_start(start, end, overlap);
        unseen = end;
    }
    return OA_OK;
}

oa_status oa__document_chunks(const oa_value *text, size_t size, size_t overlap, oa_value **out,
                              oa_error **err) {
    assert(overlap < size);
    *out = NULL;
    OA_AUTO(oa_value) chunks = oa_value_new_list();
    const char *at = oa_value_string(text);
    const char *end = at + oa_value_count(text);
    bool has_pages = memchr(at, '\f', oa_value_count(text));
    for (int64_t number = 1; at < end; number++) {
        const char *form_feed = memchr(at, '\f', (size_t)(end - at));
        page next = {at, form_feed ? form_feed : end, has_pages ? number : 0};
        OA_TRY(cut_page(&next, size, overlap, &chunks, err));
        at = next.end + 1;
    }
    *out = OA_MOVE(chunks);
    return OA_OK;
}
