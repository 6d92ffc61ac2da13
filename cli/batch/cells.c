#include "cells.h"

#include "rows.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum {
    MAX_WORD_BYTES = 400 /* more than the digits of any double */
};

typedef oa_status (*word_reader)(char *word, oa_value **out, oa_error **err);

/* Finds the point or comma after a number's first digits. `*may_group` is whether it could as well
 * separate thousands, as in 1,234. */
static char *find_mark(char *word, bool *may_group) {
    char *digits = word + (*word == '-' || *word == '+');
    size_t count = strspn(digits, DIGITS);
    char *mark = digits + count;
    if (*mark != '.' && *mark != ',')
        return NULL;
    *may_group = count >= 1 && count <= 3 && *digits != '0' && strspn(mark + 1, DIGITS) == 3;
    return mark;
}

static oa_status read_int(char *word, oa_value **out, oa_error **err) {
    bool may_group = false;
    char *mark = find_mark(word, &may_group);
    if (mark && !may_group && !mark[1 + strspn(mark + 1, "0")])
        *mark = '\0';
    char *end = NULL;
    errno = 0;
    long long integer = strtoll(word, &end, 10);
    if (end == word || *end || errno)
        return oa_fail(err, OA_ERR_INVALID,
                       "expected a whole number in plain digits, such as 1234");
    return cli_made(*out = oa_value_new_int(integer), err);
}

static oa_status read_float(char *word, oa_value **out, oa_error **err) {
    bool may_group = false;
    char *mark = find_mark(word, &may_group);
    if (mark && !may_group)
        *mark = '.';
    char *end = NULL;
    double number = strtod(word, &end);
    if (end == word || *end || word[strspn(word, DIGITS "+-.eE")] || !isfinite(number))
        return oa_fail(err, OA_ERR_INVALID,
                       "expected a number with no unit or thousands separator, such as 1234.5");
    return cli_made(*out = oa_value_new_float(number), err);
}

static oa_status read_bool(char *word, oa_value **out, oa_error **err) {
    static const char *const words[] = {"false", "true", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < CLI_COUNT(words); i++)
        if (!strcasecmp(word, words[i]))
            return cli_made(*out = oa_value_new_bool(i % 2), err);
    return oa_fail(err, OA_ERR_INVALID, "expected true or false, yes or no, or 1 or 0");
}

static oa_status read_word(const oa_value *text, word_reader read, oa_value **out, oa_error **err) {
    size_t length = 0;
    const char *trimmed = rows_trim(text, &length);
    char word[MAX_WORD_BYTES] = "";
    if (length < sizeof word && !memchr(trimmed, '\0', length))
        memcpy(word, trimmed, length);
    return read(word, out, err);
}

oa_status cell_as_text(const oa_value *cell, oa_value **out, oa_error **err) {
    if (!oa_value_string(cell))
        return oa_value_to_json(cell, 0, out, err);
    *out = oa_value_ref(cell);
    return OA_OK;
}

static bool is_named(const char *type, const char *name) {
    type += strspn(type, " ");
    return strcspn(type, " ?") == strlen(name) && !strncmp(type, name, strlen(name));
}

static word_reader reader_of(const char *type) {
    if (is_named(type, "int"))
        return read_int;
    if (is_named(type, "float"))
        return read_float;
    return is_named(type, "bool") ? read_bool : NULL;
}

oa_status cell_convert(const oa_value *cell, const char *type, oa_value **out, oa_error **err) {
    if (reader_of(type)) {
        OA_AUTO(oa_value) text = NULL;
        OA_TRY(cell_as_text(cell, &text, err));
        return read_word(text, reader_of(type), out, err);
    }
    if (is_named(type, "string"))
        return cell_as_text(cell, out, err);
    if (is_named(type, "any") || !oa_value_string(cell))
        return cli_made(*out = oa_value_ref(cell), err);
    oa_status status = oa_value_parse_json(oa_value_string(cell), oa_value_count(cell), out, NULL);
    return status ? oa_fail(err, status, "expected %s, written as JSON", type) : OA_OK;
}
