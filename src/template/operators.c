/* Arithmetic, comparison and truth, by Python's rules, for evaluate.c and the built-ins. Integers
 * are 64 bits wide, and overflow is an error. */
#include "template/render.h"

#include <math.h>
#include <string.h>

enum {
    ITEMS_SEARCHED_PER_STEP = 16
};

bool oa__jinja_is_true(const oa_value *value) {
    return oa__jinja_is_number(value) ? oa__jinja_float(value) != 0 : oa_value_count(value) > 0;
}

static bool is_number(oa_kind kind) {
    return kind == OA_KIND_BOOL || kind == OA_KIND_INT || kind == OA_KIND_FLOAT;
}

bool oa__jinja_is_number(const oa_value *value) {
    return is_number(oa_value_kind(value));
}

int64_t oa__jinja_int(const oa_value *number) {
    int64_t integer = oa_value_int(number);
    return integer ? integer : oa_value_bool(number);
}

double oa__jinja_float(const oa_value *number) {
    return oa_value_bool(number) ? 1 : oa_value_float(number);
}

const char *oa__jinja_type(const oa_value *value) {
    return oa_kind_name(oa_value_kind(value));
}

oa_status oa__jinja_give_float(oa__rendering *r, double number, oa_value **out) {
    if (!isfinite(number))
        return oa__jinja_fail(r, "the result is not a finite number");
    return oa__jinja_give(r, oa_value_new_float(number), out);
}

static oa_status refuse_types(oa__rendering *r, const char *spelling, const oa_value *left,
                              const oa_value *right) {
    return oa__jinja_fail(r, "`%s` cannot take %s and %s", spelling, oa__jinja_type(left),
                          oa__jinja_type(right));
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *out) {
    for (*out = 1; exponent > 0; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*out, base, out)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return true;
    return false;
}

/* Division rounds down, so a remainder has the sign of the divisor. */
static bool overflows(oa__operator op, int64_t a, int64_t b, int64_t *out) {
    switch (op) {
    case OA__OP_ADD: return __builtin_add_overflow(a, b, out);
    case OA__OP_SUBTRACT: return __builtin_sub_overflow(a, b, out);
    case OA__OP_MULTIPLY: return __builtin_mul_overflow(a, b, out);
    case OA__OP_POWER: return power_overflows(a, b, out);
    default: break;
    }
    if (b == -1)
        return __builtin_mul_overflow(a, op == OA__OP_MODULO ? 0 : -1, out);
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    *out = op == OA__OP_MODULO ? (a % b) + (rounded_up ? b : 0) : (a / b) - rounded_up;
    return false;
}

static double calculate_floats(oa__operator op, double a, double b) {
    switch (op) {
    case OA__OP_ADD: return a + b;
    case OA__OP_SUBTRACT: return a - b;
    case OA__OP_MULTIPLY: return a * b;
    case OA__OP_DIVIDE: return a / b;
    case OA__OP_POWER: return pow(a, b);
    default: break;
    }
    double remainder = fmod(a, b);
    bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    if (op == OA__OP_MODULO)
        return copysign(rounded_up ? remainder + b : remainder, b);
    double quotient = ((a - remainder) / b) - rounded_up; /* whole, but for rounding */
    return copysign(floor(quotient) + (quotient - floor(quotient) > 0.5), a / b);
}

static oa_status calculate_numbers(oa__rendering *r, oa__operator op, bool integers,
                                   const oa_value *left, const oa_value *right, oa_value **out) {
    if (op >= OA__OP_DIVIDE && op <= OA__OP_MODULO && !oa__jinja_is_true(right))
        return oa__jinja_fail(r, "division by zero");
    if (!integers || op == OA__OP_DIVIDE || (op == OA__OP_POWER && oa__jinja_int(right) < 0))
        return oa__jinja_give_float(
            r, calculate_floats(op, oa__jinja_float(left), oa__jinja_float(right)), out);
    int64_t result = 0;
    if (overflows(op, oa__jinja_int(left), oa__jinja_int(right), &result))
        return oa__jinja_fail(r, "the result does not fit in 64 bits");
    return oa__jinja_give(r, oa_value_new_int(result), out);
}

static oa_status concatenate(oa__rendering *r, const oa_value *left, const oa_value *right,
                             oa_value **out) {
    OA__BUFFER(text);
    OA_TRY(oa__jinja_print(r, &text, left));
    OA_TRY(oa__jinja_print(r, &text, right));
    return oa__buffer_to_value(&text, out, r->err);
}

static oa_status extend(oa__rendering *r, oa_value **list, const oa_value *more) {
    OA_TRY(oa__jinja_spend_on(r, more));
    return oa_value_extend(list, more, r->err);
}

static oa_status repeat(oa__rendering *r, const oa_value *sequence, int64_t times, oa_value **out) {
    size_t count = times > 0 && oa_value_count(sequence) ? (size_t)times : 0;
    OA_TRY(oa__jinja_spend(r, count));
    if (oa_value_kind(sequence) == OA_KIND_LIST) {
        for (*out = oa_value_new_list(); count > 0; count--)
            OA_TRY(extend(r, out, sequence));
        return OA_OK;
    }
    OA__BUFFER(text);
    for (; count > 0; count--)
        OA_TRY(oa__jinja_print(r, &text, sequence));
    return oa__buffer_to_value(&text, out, r->err);
}

static bool is_repetition(oa_kind sequence, oa_kind times) {
    return (sequence == OA_KIND_STRING || sequence == OA_KIND_LIST) &&
           (times == OA_KIND_INT || times == OA_KIND_BOOL);
}

/* A list stands for Python's tuple of values. */
static oa_status interpolate(oa__rendering *r, const oa_value *format, const oa_value *values,
                             oa_value **out) {
    if (oa_value_kind(values) == OA_KIND_LIST)
        return oa__jinja_format(r, format, values, out);
    OA_AUTO(oa_value) one = NULL;
    OA_TRY(oa_value_append(&one, values, r->err));
    return oa__jinja_format(r, format, one, out);
}

oa_status oa__jinja_calculate(oa__rendering *r, oa__operator op, const oa_value *left,
                              const oa_value *right, oa_value **out) {
    oa_kind a = oa_value_kind(left);
    oa_kind b = oa_value_kind(right);
    if (op == OA__OP_CONCATENATE || (op == OA__OP_ADD && a == OA_KIND_STRING && a == b))
        return concatenate(r, left, right, out);
    if (is_number(a) && is_number(b))
        return calculate_numbers(r, op, a != OA_KIND_FLOAT && b != OA_KIND_FLOAT, left, right, out);
    if (op == OA__OP_ADD && a == OA_KIND_LIST && a == b) {
        *out = oa_value_ref(left);
        return extend(r, out, right);
    }
    if (op == OA__OP_MULTIPLY && is_repetition(a, b))
        return repeat(r, left, oa__jinja_int(right), out);
    if (op == OA__OP_MULTIPLY && is_repetition(b, a))
        return repeat(r, right, oa__jinja_int(left), out);
    if (op == OA__OP_MODULO && a == OA_KIND_STRING)
        return interpolate(r, left, right, out);
    return refuse_types(r, oa__jinja_operators[op], left, right);
}

/* A long double holds every 64-bit integer exactly. */
static long double exact(const oa_value *number) {
    return oa_value_kind(number) == OA_KIND_FLOAT ? (long double)oa_value_float(number)
                                                  : (long double)oa__jinja_int(number);
}

static bool are_equal(const oa_value *left, const oa_value *right) {
    if (oa__jinja_is_number(left) && oa__jinja_is_number(right))
        return exact(left) == exact(right);
    return oa_value_equal(left, right);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

oa_status oa__jinja_order(oa__rendering *r, const oa_value *left, const oa_value *right, int *out) {
    oa_kind kind = oa_value_kind(left);
    if (is_number(kind) && oa__jinja_is_number(right)) {
        long double a = exact(left);
        long double b = exact(right);
        *out = ORDER(a, b);
        return OA_OK;
    }
    if (kind != oa_value_kind(right) || (kind != OA_KIND_STRING && kind != OA_KIND_LIST))
        return oa__jinja_fail(r, "cannot compare %s with %s", oa__jinja_type(left),
                              oa__jinja_type(right));
    int by_length = ORDER(oa_value_count(left), oa_value_count(right));
    size_t shared = oa_value_count(by_length < 0 ? left : right);
    for (size_t i = 0; kind == OA_KIND_LIST && i < shared; i++)
        if (!are_equal(oa_value_at(left, i), oa_value_at(right, i)))
            return oa__jinja_order(r, oa_value_at(left, i), oa_value_at(right, i), out);
    *out = kind == OA_KIND_LIST ? 0 : memcmp(oa_value_string(left), oa_value_string(right), shared);
    if (*out == 0)
        *out = by_length;
    return OA_OK;
}

static oa_status contains(oa__rendering *r, const oa_value *container, const oa_value *item,
                          bool *out) {
    oa_kind kind = oa_value_kind(container);
    size_t count = oa_value_count(container);
    bool is_text = oa_value_kind(item) == OA_KIND_STRING;
    *out = false;
    if (kind == OA_KIND_MAP) {
        *out = is_text && oa_value_find(container, item);
        return OA_OK;
    }
    if (kind == OA_KIND_STRING && is_text)
        *out = memmem(oa_value_string(container), count, oa_value_string(item),
                      oa_value_count(item)) != NULL;
    else if (kind != OA_KIND_LIST)
        return refuse_types(r, "in", item, container);
    for (size_t i = 0; kind == OA_KIND_LIST && !*out && i < count; i++)
        *out = are_equal(item, oa_value_at(container, i));
    return oa__jinja_spend(r, count / ITEMS_SEARCHED_PER_STEP);
}

static oa_status compare(oa__rendering *r, oa__operator op, const oa_value *left,
                         const oa_value *right, bool *out) {
    if (op == OA__OP_IN || op == OA__OP_NOT_IN) {
        OA_TRY(contains(r, right, left, out));
        *out = *out == (op == OA__OP_IN);
        return OA_OK;
    }
    if (oa_value_count(left) && oa_value_count(right))
        OA_TRY(oa__jinja_spend_on(r, oa_value_count(left) < oa_value_count(right) ? left : right));
    int order = 0;
    if (op == OA__OP_EQUAL || op == OA__OP_NOT_EQUAL)
        order = !are_equal(left, right);
    else
        OA_TRY(oa__jinja_order(r, left, right, &order));
    if (order == 0)
        *out = op == OA__OP_EQUAL || op == OA__OP_LESS_OR_EQUAL || op == OA__OP_GREATER_OR_EQUAL;
    else if (order < 0)
        *out = op == OA__OP_LESS || op == OA__OP_LESS_OR_EQUAL;
    else
        *out = op == OA__OP_NOT_EQUAL || op == OA__OP_GREATER || op == OA__OP_GREATER_OR_EQUAL;
    return OA_OK;
}

oa_status oa__jinja_compare(oa__rendering *r, oa__operator op, const oa_value *left,
                            const oa_value *right, bool *out) {
    if (!r->compiled->compares_cells || op == OA__OP_IN || op == OA__OP_NOT_IN)
        return compare(r, op, left, right, out);
    OA_AUTO(oa_value) first = oa_value_ref(left);
    OA_AUTO(oa_value) second = oa_value_ref(right);
    OA_TRY(oa__jinja_match_cell(r, &first, right));
    OA_TRY(oa__jinja_match_cell(r, &second, left));
    return compare(r, op, first, second, out);
}
