/* The filters of numbers, of maps and of any value. builtin.c calls them, with their subject and
 * arguments prepared. */
#include "template/builtin.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

#include <math.h>
#include <string.h>

enum {
    MAX_PRECISION = 300,
    MAX_INDENT = 100
};

static oa_status or_default(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    bool missing = !subject || (oa__builtin_flag(call, 1) && !oa__jinja_is_true(subject));
    const oa_value *chosen = missing ? call->arguments[0] : subject;
    return oa__jinja_give(call->r, chosen ? oa_value_ref(chosen) : oa_value_new_string(""), out);
}

static oa_status length(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    if (oa_value_kind(subject) < OA_KIND_STRING)
        return oa__jinja_fail(call->r, "%s has no length", oa__jinja_type(subject));
    size_t count = oa_value_count(subject);
    if (oa_value_kind(subject) == OA_KIND_STRING) {
        OA_TRY(oa__jinja_spend_on(call->r, subject));
        count = oa__utf8_count(oa_value_string(subject), count);
    }
    return oa__jinja_give(call->r, oa_value_new_int((int64_t)count), out);
}

enum {
    KEEP_SIGN,
    NEGATE,
    DROP_SIGN
};

static oa_status change_sign(const oa__builtin_call *call, const oa_value *subject,
                             oa_value **out) {
    bool negate = call->builtin->variant == NEGATE ||
                  (call->builtin->variant == DROP_SIGN && signbit(oa__jinja_float(subject)));
    OA_AUTO(oa_value) factor = NULL;
    OA_TRY(oa__jinja_give(call->r, oa_value_new_int(negate ? -1 : 1), &factor));
    return oa__jinja_calculate(call->r, OA__OP_MULTIPLY, subject, factor, out);
}

/* The text of a string, without the spaces or the plus sign that may surround a number. */
static oa__substring numeral(const oa_value *value) {
    if (!oa_value_string(value))
        return (oa__substring){"", 0};
    oa__substring text = oa__substring_strip(oa__substring_of(value), OA__STRIP_BOTH, NULL);
    size_t plus = text.length > 1 && text.bytes[0] == '+' && text.bytes[1] != '-';
    return (oa__substring){text.bytes + plus, text.length - plus};
}

static bool read_float(const oa_value *value, double *out) {
    oa__substring text = numeral(value);
    *out = oa__jinja_float(value);
    return oa__jinja_is_number(value) || oa__text_parse_float(text.bytes, text.length, out);
}

static oa_status to_float(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    double number = 0;
    if (read_float(subject, &number))
        return oa__jinja_give_float(call->r, number, out);
    const oa_value *otherwise = call->arguments[0];
    return oa__jinja_give(call->r, otherwise ? oa_value_ref(otherwise) : oa_value_new_float(0),
                          out);
}

static oa_status to_int(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    oa__substring text = numeral(subject);
    int64_t integer = oa_value_int(subject);
    double number = 0;
    if (oa_value_kind(subject) == OA_KIND_INT ||
        oa__text_parse_int(text.bytes, text.length, &integer))
        return oa__jinja_give(call->r, oa_value_new_int(integer), out);
    if (!read_float(subject, &number)) {
        const oa_value *otherwise = call->arguments[0];
        return oa__jinja_give(call->r, otherwise ? oa_value_ref(otherwise) : oa_value_new_int(0),
                              out);
    }
    if (fabs(number) >= 0x1p63)
        return oa__jinja_fail(call->r, "the result does not fit in 64 bits");
    return oa__jinja_give(call->r, oa_value_new_int((int64_t)number), out);
}

/* Printing rounds the exact binary value, as Python does, where scaling would round twice. */
static oa_status round_nearest(oa__rendering *r, double number, int precision, oa_value **out) {
    OA__BUFFER(text);
    locale_t previous = uselocale(oa__c_locale());
    oa__buffer_format(&text, "%.*f", precision, number);
    uselocale(previous);
    OA_TRY(oa__buffer_check(&text, r->err));
    bool finite = oa__text_parse_float(text.bytes, text.length, &number);
    return oa__jinja_give_float(r, finite ? number : HUGE_VAL, out);
}

static oa_status round_number(const oa__builtin_call *call, const oa_value *subject,
                              oa_value **out) {
    int64_t precision = oa__builtin_int(call, 0, 0);
    if (precision < 0 || precision > MAX_PRECISION)
        return oa__jinja_fail(call->r, "`round` takes a precision from 0 to %d", MAX_PRECISION);
    const oa_value *method = oa__builtin_argument(call, 1);
    double number = oa__jinja_float(subject);
    if (!method || oa__value_is(method, "common"))
        return oa_value_kind(subject) == OA_KIND_FLOAT
                   ? round_nearest(call->r, number, (int)precision, out)
                   : oa__jinja_give(call->r, oa_value_new_int(oa__jinja_int(subject)), out);
    bool up = oa__value_is(method, "ceil");
    if (!up && !oa__value_is(method, "floor"))
        return oa__jinja_fail(call->r, "`round` takes the method common, ceil or floor");
    double scale = pow(10, (double)precision);
    return oa__jinja_give_float(call->r, ((up ? ceil : floor)(number * scale) + 0.0) / scale, out);
}

static void break_line(oa__buffer *out, int64_t indent, int64_t depth) {
    if (indent >= 0)
        oa__buffer_format(out, "\n%*s", (int)(indent * depth), "");
}

/* Copies the string that opens at `*at`. Jinja escapes it for HTML, but a model should read it. */
static void copy_string(oa__buffer *out, const char *json, size_t *at) {
    size_t start = (*at)++;
    while (json[*at] != '"')
        *at += json[*at] == '\\' ? 2 : 1;
    oa__buffer_append(out, json + start, ++*at - start);
}

/* Copies the token at `*at` of compact JSON, with Python's spacing. */
static void respell_token(oa__buffer *out, const char *json, size_t *at, int64_t indent,
                          int64_t *depth) {
    if (json[*at] == '"') {
        copy_string(out, json, at);
        return;
    }
    char byte = json[(*at)++];
    if (strchr("[{", byte) && strchr("]}", json[*at])) {
        oa__buffer_append(out, json + (*at)++ - 1, 2);
        return;
    }
    if (strchr("]}", byte))
        break_line(out, indent, --*depth);
    oa__buffer_append_byte(out, byte);
    if (strchr("[{,", byte))
        break_line(out, indent, byte == ',' ? *depth : ++*depth);
    if (byte == ':' || (byte == ',' && indent < 0))
        oa__buffer_append_byte(out, ' ');
}

static oa_status to_json(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    int64_t indent = oa__builtin_int(call, 0, -1);
    if (indent > MAX_INDENT)
        return oa__jinja_fail(call->r, "`tojson` takes an indent of at most %d", MAX_INDENT);
    OA_TRY(oa__jinja_spend_on(call->r, subject));
    OA__BUFFER(compact);
    OA__BUFFER(spaced);
    oa__json_write(&compact, subject, OA_JSON_SORTED);
    OA_TRY(oa__buffer_check(&compact, call->r->err));
    int64_t depth = 0;
    for (size_t at = 0; at < compact.length;) {
        respell_token(&spaced, compact.bytes, &at, indent, &depth);
        OA_TRY(oa__jinja_write(call->r, &spaced, (oa__substring){"", 0})); /* for the limit */
    }
    return oa__buffer_to_value(&spaced, out, call->r->err);
}

enum {
    KEYS,
    VALUES,
    PAIRS
};

static oa_status list_entries(const oa__builtin_call *call, const oa_value *subject,
                              oa_value **out) {
    OA_TRY(oa__jinja_spend(call->r, oa_value_count(subject)));
    *out = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(subject); i++) {
        const oa_value *key = oa_value_key_at(subject, i);
        const oa_value *value = oa_value_at(subject, i);
        oa_value *entry = call->builtin->variant == PAIRS
                              ? oa_value_pack("[v, v]", key, value)
                              : oa_value_ref(call->builtin->variant == KEYS ? key : value);
        OA_TRY(oa_value_append_take(out, &entry, call->r->err));
    }
    return OA_OK;
}

static oa_status get(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA_TRY(oa__jinja_member(call->r, subject, call->arguments[0], out));
    if (!*out)
        *out = call->arguments[1] ? oa_value_ref(call->arguments[1]) : oa_value_new_null();
    return OA_OK;
}

static oa_status range(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    (void)subject;
    int64_t first = oa__builtin_int(call, 0, 0);
    int64_t start = oa__builtin_argument(call, 1) ? first : 0;
    int64_t step = oa__builtin_int(call, 2, 1);
    if (step == 0)
        return oa__jinja_fail(call->r, "the step of `range` cannot be 0");
    size_t count = oa__jinja_range_count(start, oa__builtin_int(call, 1, first), step);
    OA_TRY(oa__jinja_spend(call->r, count));
    *out = oa_value_new_list();
    for (size_t i = 0; i < count; i++) {
        int64_t number = (int64_t)((uint64_t)start + (i * (uint64_t)step));
        OA_TRY(oa_value_append_take(out, OA_TEMP(oa_value_new_int(number)), call->r->err));
    }
    return OA_OK;
}

#define FILTER OA__BUILTIN_FILTER

const oa__builtin oa__jinja_value_builtins[] = {
    {"default", FILTER, OA__SUBJECT_OPTIONAL, or_default, "aa", {"default_value", "boolean"}},
    {"d", FILTER, OA__SUBJECT_OPTIONAL, or_default, "aa", {"default_value", "boolean"}},
    {"length", FILTER, OA__SUBJECT_ANY, length, ""},
    {"count", FILTER, OA__SUBJECT_ANY, length, ""},
    {"tojson", FILTER, OA__SUBJECT_ANY, to_json, "i", {"indent"}},
    {"int", FILTER, OA__SUBJECT_ANY, to_int, "a", {"default"}},
    {"float", FILTER, OA__SUBJECT_ANY, to_float, "a", {"default"}},
    {"round", FILTER, OA__SUBJECT_NUMBER, round_number, "is", {"precision", "method"}},
    {"abs", FILTER, OA__SUBJECT_NUMBER, change_sign, "", {0}, DROP_SIGN},
    {"+", OA__BUILTIN_FUNCTION, OA__SUBJECT_NUMBER, change_sign, "", {0}, KEEP_SIGN},
    {"-", OA__BUILTIN_FUNCTION, OA__SUBJECT_NUMBER, change_sign, "", {0}, NEGATE},
    {"range", OA__BUILTIN_FUNCTION, OA__SUBJECT_NONE, range, "Iii", {"start", "stop", "step"}},
    {"items", OA__BUILTIN_FILTER_AND_METHOD, OA__SUBJECT_MAP, list_entries, "", {0}, PAIRS},
    {"keys", OA__BUILTIN_METHOD, OA__SUBJECT_MAP, list_entries, "", {0}, KEYS},
    {"values", OA__BUILTIN_METHOD, OA__SUBJECT_MAP, list_entries, "", {0}, VALUES},
    {"get", OA__BUILTIN_METHOD, OA__SUBJECT_MAP, get, "Aa", {"key", "default"}},
    {0},
};
