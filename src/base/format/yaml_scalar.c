/* Decides what a YAML scalar means (YAML 1.2 §10.3.2) for yaml.c, and finds where one of its
 * characters was written, so that the pipeline loader can point into a template. libyaml has
 * already removed the quotes and escapes. */
#include "base/format/yaml.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_one_of(const char *text, const char *lower, const char *title, const char *upper) {
    return !strcmp(text, lower) || !strcmp(text, title) || !strcmp(text, upper);
}

static const char *skip_sign(const char *text) {
    return text + (*text == '-' || *text == '+');
}

static bool consists_of(const char *text, const char *characters) {
    return *text && !text[strspn(text, characters)];
}

/* 0 if the text is no integer. */
static int integer_base(const char *text) {
    if (!strncmp(text, "0x", 2))
        return consists_of(text + 2, DIGITS "abcdefABCDEF") ? 16 : 0;
    if (!strncmp(text, "0o", 2))
        return consists_of(text + 2, "01234567") ? 8 : 0;
    return consists_of(skip_sign(text), DIGITS) ? 10 : 0;
}

static bool is_float(const char *text) {
    const char *at = skip_sign(text);
    size_t digits = strspn(at, DIGITS);
    at += digits;
    if (*at == '.') {
        size_t decimals = strspn(at + 1, DIGITS);
        digits += decimals;
        at += 1 + decimals;
    }
    if (*at == 'e' || *at == 'E')
        return digits && consists_of(skip_sign(at + 1), DIGITS);
    return digits && !*at;
}

/* A value holds neither NaN nor an infinity. */
static bool is_null(const char *text) {
    return !*text || !strcmp(text, "~") || is_one_of(text, "null", "Null", "NULL") ||
           is_one_of(text, ".nan", ".NaN", ".NAN") ||
           is_one_of(skip_sign(text), ".inf", ".Inf", ".INF");
}

oa_status oa__yaml_resolve(const oa_value *text, oa_value **out, oa_error **err) {
    const char *bytes = oa_value_string(text);
    int base = integer_base(bytes);
    *out = NULL;
    if (base) {
        errno = 0;
        int64_t integer = strtoll(base == 10 ? bytes : bytes + 2, NULL, base);
        if (errno)
            return oa_fail(err, OA_ERR_INVALID, "this integer does not fit in 64 bits; quote it");
        *out = oa_value_new_int(integer);
    } else if (is_float(bytes)) {
        double number = 0;
        const char *digits = bytes + (*bytes == '+');
        if (!oa__text_parse_float(digits, strlen(digits), &number))
            return oa_fail(err, OA_ERR_INVALID, "this number is out of range; quote it");
        *out = oa_value_new_float(number);
    } else if (is_null(bytes)) {
        *out = oa_value_new_null();
    } else if (is_one_of(bytes, "true", "True", "TRUE")) {
        *out = oa_value_new_bool(true);
    } else if (is_one_of(bytes, "false", "False", "FALSE")) {
        *out = oa_value_new_bool(false);
    } else {
        *out = oa_value_ref(text);
    }
    return oa__made(*out, err);
}

typedef struct cursor {
    const char *at;
    oa__yaml_place place;
} cursor;

static void advance(cursor *source) {
    char byte = *source->at++;
    if (byte == '\n' || (byte == '\r' && *source->at != '\n'))
        source->place = (oa__yaml_place){source->place.line + 1, 1};
    else if ((*source->at & 0xC0) != 0x80)
        source->place.column++;
}

/* Quoting, indenting and folding only add to a scalar's visible characters, so the place is found
 * by matching those in order. */
oa__yaml_place oa__yaml_locate(const char *source, const oa__yaml_node *scalar, size_t offset) {
    cursor from = {source + (strncmp(source, "\xEF\xBB\xBF", 3) ? 0 : 3), {1, 1}};
    oa__yaml_place start = scalar->place;
    if (scalar->is_block)
        start = (oa__yaml_place){start.line + 1, 1};
    while (*from.at && (from.place.line < start.line || from.place.column < start.column))
        advance(&from);
    const char *text = oa_value_string(scalar->text);
    oa__yaml_place found = scalar->place;
    for (size_t i = 0; i < oa_value_count(scalar->text); i++) {
        if ((unsigned char)text[i] <= ' ')
            continue;
        while (*from.at && *from.at != text[i])
            advance(&from);
        if (!*from.at)
            return scalar->place;
        found = from.place;
        if (i >= offset)
            break;
        advance(&from);
    }
    return found;
}
