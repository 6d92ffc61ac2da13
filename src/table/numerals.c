/* Tells thousands separators from decimal marks, for cells.c. It tries each word with a decimal
 * point and with a decimal comma, and sees which readings are possible. */
#include "table/numerals.h"

#include <string.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\xE2\x88\x92"

enum {
    GROUP_DIGITS = 3
};

/* How a word reads if `mark` is the decimal mark. */
typedef struct reading {
    bool is_possible;
    const char *separator; /* of its thousands, or NULL */
} reading;

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static const char *skip_sign(const char *word) {
    if (starts_with(word, MINUS_SIGN))
        return word + strlen(MINUS_SIGN);
    return word + (*word == '-' || *word == '+');
}

static const char *separator_at(const char *text, char mark) {
    /* The last three are the no-break space, its narrow form, and the Swiss apostrophe. */
    static const char *const separators[] = {
        ",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99", NULL};
    const char *const *separator = separators;
    while (*separator && (**separator == mark || !starts_with(text, *separator)))
        separator++;
    return *separator;
}

static reading read_with(const char *word, char mark) {
    const char *digits = skip_sign(word);
    size_t count = strspn(digits, DIGITS);
    const char *at = digits + count;
    bool may_group = count >= 1 && count <= GROUP_DIGITS && *digits != '0';
    const char *separator = may_group ? separator_at(at, mark) : NULL;
    while (separator && starts_with(at, separator) &&
           strspn(at + strlen(separator), DIGITS) == GROUP_DIGITS)
        at += strlen(separator) + GROUP_DIGITS;
    if (*at == mark)
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E')
        at = skip_sign(at + 1) + strspn(skip_sign(at + 1), DIGITS);
    return (reading){!*at, separator};
}

unsigned oa__numeral_decimal_mark(const char *word) {
    bool with_point = read_with(word, '.').is_possible;
    if (with_point == read_with(word, ',').is_possible)
        return 0;
    return with_point ? OA__DECIMAL_POINT : OA__DECIMAL_COMMA;
}

bool oa__numeral_simplify(char *word, unsigned marks) {
    unsigned own = oa__numeral_decimal_mark(word);
    bool has_comma = (own ? own : marks) == OA__DECIMAL_COMMA;
    reading chosen = read_with(word, has_comma ? ',' : '.');
    if (!chosen.is_possible)
        return true;
    /* With no evidence at all, a point is taken for what it is in most files. */
    if (!own && marks != OA__DECIMAL_POINT && !has_comma && strpbrk(word, marks ? ",." : ","))
        return false;
    char *to = word;
    for (const char *from = word; *from;) {
        if (chosen.separator && starts_with(from, chosen.separator)) {
            from += strlen(chosen.separator);
        } else if (starts_with(from, MINUS_SIGN)) {
            *to++ = '-';
            from += strlen(MINUS_SIGN);
        } else {
            *to++ = (char)(*from == ',' ? '.' : *from);
            from++;
        }
    }
    *to = '\0';
    return true;
}
