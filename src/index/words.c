/* Splits text into words, for source.c and keywords.c. The databases' own tokenisers differ from
 * one another, and take a Chinese or Thai sentence for one word, so they are given these. It
 * assumes valid UTF-8. */
#include "index/words.h"

#include "base/memory.h"
#include "base/text.h"

#include <utf8proc.h>

/* A longer run of letters, such as base64, is cut to this. */
#define MAX_WORD_CHARACTERS 64

typedef enum letter_kind {
    SEPARATOR,
    SPACED,   /* of a script that puts spaces between words */
    UNSPACED, /* of one that does not or, like Korean, joins particles to them */
} letter_kind;

static bool is_within(int32_t code, int32_t first, int32_t last) {
    return code >= first && code <= last;
}

static bool is_chinese(int32_t code) {
    return is_within(code, 0x3400, 0x9FFF) || is_within(code, 0x20000, 0x3FFFF);
}

static letter_kind kind_of(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO)
        return SEPARATOR;
    bool is_unspaced = is_chinese(code) || is_within(code, 0x0E00, 0x109F) /* Thai to Burmese */ ||
                       is_within(code, 0x1780, 0x17FF) /* Khmer */ ||
                       is_within(code, 0x3005, 0x31FF) /* kana */ ||
                       is_within(code, 0xAC00, 0xD7AF) /* Hangul */;
    return is_unspaced ? UNSPACED : SPACED;
}

/* Accents, and the vowel marks that Hebrew and Arabic mostly leave out. Other marks are letters. */
static bool is_optional_mark(int32_t code) {
    return (is_within(code, 0x0300, 0x036F) || is_within(code, 0x0591, 0x0670)) &&
           utf8proc_category(code) == UTF8PROC_CATEGORY_MN;
}

static oa_status fold(const oa_value *text, int32_t **out, size_t *count, oa_error **err) {
    const utf8proc_option_t options =
        UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
    OA__AUTO(int32_t) codes = NULL;
    size_t capacity = 0;
    utf8proc_ssize_t length = (utf8proc_ssize_t)oa_value_count(text);
    do {
        OA_TRY(OA__RESERVE(codes, capacity, (size_t)length + 1, err));
        length = utf8proc_decompose((const uint8_t *)oa_value_string(text),
                                    (utf8proc_ssize_t)oa_value_count(text), codes,
                                    (utf8proc_ssize_t)capacity, options);
    } while (length > (utf8proc_ssize_t)capacity);
    utf8proc_ssize_t kept = 0;
    for (utf8proc_ssize_t i = 0; i < length; i++)
        if (!is_optional_mark(codes[i]))
            codes[kept++] = codes[i];
    *count = (size_t)utf8proc_normalize_utf32(codes, kept, UTF8PROC_COMPOSE);
    *out = OA_MOVE(codes);
    return OA_OK;
}

static void append_word(oa__buffer *words, const int32_t *codes, size_t count) {
    for (size_t i = 0; i < count && i < MAX_WORD_CHARACTERS; i++)
        oa__utf8_append(words, (uint32_t)codes[i]);
    oa__buffer_append_byte(words, ' ');
}

static void append_pairs(oa__buffer *words, const int32_t *codes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (count == 1 || is_chinese(codes[i]))
            append_word(words, codes + i, 1);
        if (i + 1 < count)
            append_word(words, codes + i, 2);
    }
}

oa_status oa__words_of(const oa_value *text, oa_value **out, oa_error **err) {
    OA__AUTO(int32_t) codes = NULL;
    size_t count = 0;
    OA_TRY(fold(text, &codes, &count, err));
    OA__BUFFER(words);
    for (size_t start = 0, end = 0; start < count; start = end) {
        letter_kind kind = kind_of(codes[start]);
        for (end = start + 1; end < count && kind_of(codes[end]) == kind;)
            end++;
        if (kind != SEPARATOR)
            (kind == SPACED ? append_word : append_pairs)(&words, codes + start, end - start);
    }
    return oa__buffer_to_value(&words, out, err);
}
