/* Converts the text of a cell to an integer, a float, a boolean, a string or JSON. batch/input.c
 * calls it for each cell that fills a field. The host's locale plays no part. */
#include "table/cells.h"

#include "base/memory.h"
#include "base/text.h"
#include "table/numerals.h"
#include "table/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_WORD_BYTES = 400 /* more than the digits of any double */
};

/* A cell that cannot be one word gives an empty one. */
static void copy_word(const oa_value *text, char word[MAX_WORD_BYTES]) {
    size_t length = 0;
    const char *trimmed = oa__cell_trim(text, &length);
    if (length >= MAX_WORD_BYTES || memchr(trimmed, '\0', length))
        length = 0;
    memcpy(word, trimmed, length);
    word[length] = '\0';
}

static oa_status read_int(const char *word, oa_value **out, oa_error **err) {
    char *end = NULL;
    errno = 0;
    long long integer = strtoll(word, &end, 10);
    if (end == word || errno || (*end && (*end != '.' || end[1 + strspn(end + 1, "0")])))
        return oa_fail(err, OA_ERR_INVALID, "expected a whole number, such as 1234 or -5");
    return oa__made(*out = oa_value_new_int(integer), err);
}

static oa_status read_float(const char *word, oa_value **out, oa_error **err) {
    double number = 0;
    if (!oa__text_parse_float(word, strlen(word), &number))
        return oa_fail(err, OA_ERR_INVALID, "expected a number with no unit, such as 1234.5 or -5");
    return oa__made(*out = oa_value_new_float(number), err);
}

static oa_status read_bool(const char *word, oa_value **out, oa_error **err) {
    static const char *const words[] = {"false", "true", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < OA__COUNT(words); i++)
        if (!strcasecmp(word, words[i]))
            return oa__made(*out = oa_value_new_bool(i % 2), err);
    return oa_fail(err, OA_ERR_INVALID, "expected true or false, yes or no, or 1 or 0");
}

oa_status oa__cell_as_text(const oa_value *cell, oa_value **out, oa_error **err) {
    if (!oa_value_string(cell))
        return oa_value_to_json(cell, 0, out, err);
    *out = oa_value_ref(cell);
    return OA_OK;
}

static bool is_named(const char *type, const char *name) {
    type += strspn(type, " ");
    return strcspn(type, " ?") == strlen(name) && !strncmp(type, name, strlen(name));
}

bool oa__cell_is_numeric(const char *type) {
    return is_named(type, "int") || is_named(type, "float");
}

bool oa__cell_is_string(const char *type) {
    return is_named(type, "string") || is_named(type, "file");
}

bool oa__cell_is_textual(const char *type) {
    return is_named(type, "string") || is_named(type, "any");
}

bool oa__cell_may_hold(const char *type, const char *container) {
    return is_named(type, "any") ||
           !strncmp(type + strspn(type, " "), container, strlen(container));
}

unsigned oa__cell_decimal_mark(const oa_value *cell) {
    char word[MAX_WORD_BYTES];
    copy_word(cell, word);
    return oa__numeral_decimal_mark(word);
}

static oa_status read_word(const oa_value *cell, const char *type, unsigned marks, oa_value **out,
                           oa_error **err) {
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(oa__cell_as_text(cell, &text, err));
    char word[MAX_WORD_BYTES];
    copy_word(text, word);
    if (is_named(type, "bool"))
        return read_bool(word, out, err);
    bool is_int = is_named(type, "int");
    /* In a column of whole numbers, 1.000 is as likely a thousand as it is one. */
    if (is_int && !marks)
        marks = OA__DECIMAL_POINT | OA__DECIMAL_COMMA;
    if (oa_value_string(cell) && !oa__numeral_simplify(word, marks))
        return oa_fail(err, OA_ERR_INVALID,
                       "its comma or point could mark either thousands or decimals: save the "
                       "column without thousands separators, and with a decimal point");
    return is_int ? read_int(word, out, err) : read_float(word, out, err);
}

oa_status oa__cell_convert(const oa_value *cell, const char *type, unsigned marks, oa_value **out,
                           oa_error **err) {
    if (oa__cell_is_numeric(type) || is_named(type, "bool"))
        return read_word(cell, type, marks, out, err);
    if (oa__cell_is_string(type))
        return oa__cell_as_text(cell, out, err);
    if (is_named(type, "any") || !oa_value_string(cell))
        return oa__made(*out = oa_value_ref(cell), err);
    oa_status status = oa_value_parse_json(oa_value_string(cell), oa_value_count(cell), out, NULL);
    return status ? oa_fail(err, status, "expected %s, written as JSON", type) : OA_OK;
}
