/* Writes and reads integers and floats as text, for JSON, YAML, templates and settings. The result
 * is the same in every locale. It assumes IEEE 754 doubles. */
#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_INT_DIGITS 20
/* Enough for any double written out in full, which takes at most 1,077 characters. */
#define MAX_FLOAT_BYTES 1100

/* The number `digits` * 10^`exponent`. */
typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

/* Writes the digits so that they finish at `end`, and gives their start. */
static char *write_digits(uint64_t number, char *end) {
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void oa__text_append_int(oa__buffer *out, int64_t integer) {
    char text[MAX_INT_DIGITS + 1];
    char *end = text + sizeof text;
    char *start = write_digits(integer < 0 ? -(uint64_t)integer : (uint64_t)integer, end);
    if (integer < 0)
        *--start = '-';
    oa__buffer_append(out, start, (size_t)(end - start));
}

oa__decimal oa__decimal_of(int64_t integer) {
    oa__decimal written;
    (void)snprintf(written.text, sizeof written.text, "%" PRId64, integer);
    return written;
}

/* Most numbers have few digits. Dividing two exact doubles rounds just as reading the text would,
 * so this finds them without printing anything. Below 2^52, no two such decimals read the same. */
static bool find_short_decimal(double number, decimal *found) {
    double scale = 1;
    for (int places = 0; places <= 22 && number * scale < 0x1p52; places++) {
        uint64_t digits = (uint64_t)llround(number * scale);
        if ((double)digits / scale == number) {
            *found = (decimal){digits, -places};
            return true;
        }
        scale *= 10;
    }
    return false;
}

/* Rounds to `count` digits, and tells whether they read back the same. */
static bool round_to_digits(double number, int count, decimal *rounded) {
    char text[64];
    (void)snprintf(text, sizeof text, "%.*e", count - 1, number);
    *rounded = (decimal){0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9')
            rounded->digits = rounded->digits * 10 + (uint64_t)(*at - '0');
    rounded->exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
    double read = strtod(text, NULL); /* in the locale that wrote it */
    if (read >= number || frexp(number, &(int){0}) != 0.5)
        return read == number;
    /* Above a power of two the doubles lie twice as far apart, so rounding up may still do. */
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", ++rounded->digits, rounded->exponent);
    return strtod(text, NULL) == number;
}

static decimal shortest_decimal(double number) {
    decimal found = {0};
    if (!find_short_decimal(number, &found)) {
        int count = number < DBL_MIN ? 1 : DBL_DIG;
        while (!round_to_digits(number, count, &found) && count < DBL_DECIMAL_DIG)
            count++;
    }
    for (; found.digits && found.digits % 10 == 0; found.digits /= 10)
        found.exponent++;
    return found;
}

/* Writes the digits with a decimal point after the first `point`, padding with zeros. */
static void append_positional(oa__buffer *out, const char *digits, int count, int point) {
    static const char zeros[] = "0000000000000000";
    if (point <= 0) {
        oa__buffer_append_string(out, "0.");
        oa__buffer_append(out, zeros, (size_t)-point);
        oa__buffer_append(out, digits, (size_t)count);
    } else if (point >= count) {
        oa__buffer_append(out, digits, (size_t)count);
        oa__buffer_append(out, zeros, (size_t)(point - count));
        oa__buffer_append_string(out, ".0");
    } else {
        oa__buffer_append(out, digits, (size_t)point);
        oa__buffer_append_byte(out, '.');
        oa__buffer_append(out, digits + point, (size_t)(count - point));
    }
}

/* The layout is that of Python's repr(), which templates are expected to match. */
void oa__text_append_float(oa__buffer *out, double number) {
    if (signbit(number) && !isnan(number))
        oa__buffer_append_byte(out, '-');
    if (!isfinite(number)) {
        oa__buffer_append_string(out, isnan(number) ? "nan" : "inf");
        return;
    }
    decimal shortest = shortest_decimal(fabs(number));
    char text[MAX_INT_DIGITS];
    const char *digits = write_digits(shortest.digits, text + sizeof text);
    int count = (int)(text + sizeof text - digits);
    int point = count + shortest.exponent;
    if (point > -4 && point <= 16)
        append_positional(out, digits, count, point);
    else
        oa__buffer_format(out, "%c%s%.*se%+03d", digits[0], count > 1 ? "." : "", count - 1,
                          digits + 1, point - 1);
}

bool oa__text_parse_int(const char *text, size_t length, int64_t *out) {
    bool negative = length && text[0] == '-';
    size_t at = negative || (length && text[0] == '+');
    if (at == length)
        return false;
    int64_t integer = 0;
    for (; at < length; at++) {
        int digit = text[at] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(integer, 10, &integer) ||
            __builtin_add_overflow(integer, negative ? -digit : digit, &integer))
            return false;
    }
    *out = integer;
    return true;
}

static locale_t c_locale;

static void open_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* built in, so it needs no memory */
}

locale_t oa__c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_c_locale);
    return c_locale;
}

bool oa__text_parse_float(const char *text, size_t length, double *out) {
    size_t kept = length;
    while (kept > MAX_FLOAT_BYTES && text[kept - 1] >= '0' && text[kept - 1] <= '9')
        kept--;
    if (kept == 0 || kept > MAX_FLOAT_BYTES)
        return false;
    char copy[MAX_FLOAT_BYTES + 1];
    memcpy(copy, text, kept);
    copy[kept] = '\0';
    if (strspn(copy, "0123456789+-.eE") != kept)
        return false;
    /* Only the last digits of a plain fraction may be left out. */
    if (kept < length && (!strchr(copy, '.') || strpbrk(copy, "eE")))
        return false;
    char *end = NULL;
    double number = strtod_l(copy, &end, oa__c_locale());
    if (end != copy + kept || !isfinite(number))
        return false;
    *out = number;
    return true;
}
