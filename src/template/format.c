/* Python's % formatting: %s, %d, %f and %%, with a width, a precision and the flags -, + and 0. The
 * `%` operator and the `format` filter call it. The format may come from a run's data, so it is
 * checked as it is read. */
#include "template/render.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_DIGITS = 3 /* of a width or a precision */
};

typedef struct directive {
    bool left, plus, zeros;
    int width;
    int precision; /* -1 if there is none */
    char conversion;
} directive;

static int read_count(const char **at) {
    int count = 0;
    for (int digits = 0; digits < MAX_DIGITS && **at >= '0' && **at <= '9'; digits++)
        count = (count * 10) + (*(*at)++ - '0');
    return count;
}

/* Leaves `*at` on the conversion. */
static directive read_directive(const char **at) {
    size_t flags = strspn(*at, "-+0");
    directive read = {.left = memchr(*at, '-', flags),
                      .plus = memchr(*at, '+', flags),
                      .zeros = memchr(*at, '0', flags),
                      .precision = -1};
    *at += flags;
    read.width = read_count(at);
    if (**at == '.') {
        ++*at;
        read.precision = read_count(at);
    }
    read.conversion = **at;
    return read;
}

static void write_number(oa__buffer *out, const directive *how, const oa_value *number) {
    double real = oa__jinja_float(number);
    if (how->conversion == 'd')
        real = trunc(real) + 0.0; /* which is never -0 */
    if (how->plus && !signbit(real))
        oa__buffer_append_byte(out, '+');
    int precision = how->precision < 0 ? 6 : how->precision;
    locale_t previous = uselocale(oa__c_locale());
    if (how->conversion == 'd' && oa_value_kind(number) == OA_KIND_INT)
        oa__buffer_format(out, "%.*" PRId64, how->precision > 1 ? how->precision : 1,
                          oa_value_int(number));
    else
        oa__buffer_format(out, "%.*f", how->conversion == 'd' ? 0 : precision, real);
    uselocale(previous);
}

static void pad(oa__buffer *out, char byte, size_t count) {
    while (count-- > 0)
        oa__buffer_append_byte(out, byte);
}

static oa_status write_field(oa__rendering *r, oa__buffer *out, const directive *how,
                             const oa_value *value) {
    bool numeric = how->conversion != 's';
    if (numeric && !oa__jinja_is_number(value))
        return oa__jinja_fail(r, "%%%c takes a number, not %s", how->conversion,
                              oa__jinja_type(value));
    OA__BUFFER(field);
    if (numeric)
        write_number(&field, how, value);
    else
        OA_TRY(oa__jinja_print(r, &field, value));
    OA_TRY(oa__buffer_check(&field, r->err));
    oa__substring text = {oa__buffer_text(&field), field.length};
    if (!numeric && how->precision >= 0)
        text.length = oa__substring_skip(text, 0, (size_t)how->precision);
    size_t characters = oa__utf8_count(text.bytes, text.length);
    size_t padding = (size_t)how->width > characters ? (size_t)how->width - characters : 0;
    bool zeros = numeric && how->zeros;
    size_t sign = zeros ? strspn(text.bytes, "+-") : 0;
    oa__buffer_append(out, text.bytes, sign);
    pad(out, zeros ? '0' : ' ', how->left ? 0 : padding);
    OA_TRY(oa__jinja_write(r, out, (oa__substring){text.bytes + sign, text.length - sign}));
    pad(out, ' ', how->left ? padding : 0);
    return oa__jinja_spend(r, 1 + (padding / OA__JINJA_BYTES_PER_STEP));
}

oa_status oa__jinja_format(oa__rendering *r, const oa_value *format, const oa_value *values,
                           oa_value **out) {
    OA_TRY(oa__jinja_spend_on(r, format));
    OA__BUFFER(text);
    size_t used = 0;
    const char *at = oa_value_string(format);
    for (const char *end = at + oa_value_count(format); at < end; at++) {
        if (*at != '%' || *++at == '%') {
            oa__buffer_append_byte(&text, *at);
            continue;
        }
        directive how = read_directive(&at);
        if (!how.conversion || !strchr("sdf", how.conversion))
            return oa__jinja_fail(r, "a format may hold only %%s, %%d, %%f and %%%%");
        if (used < oa_value_count(values))
            OA_TRY(write_field(r, &text, &how, oa_value_at(values, used)));
        used++;
    }
    if (used != oa_value_count(values))
        return oa__jinja_fail(r, "the format takes %zu values, not %zu", used,
                              oa_value_count(values));
    return oa__buffer_to_value(&text, out, r->err);
}
