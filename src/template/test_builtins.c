/* Jinja's tests: what may follow `is`, or be named in `select`. builtin.c calls them, with their
 * arguments prepared. This file is not a unit test. */
#include "template/builtin.h"

static oa_status answer(bool holds, oa_value **out) {
    *out = oa_value_new_bool(holds);
    return OA_OK;
}

static oa_status is_defined(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return answer((subject != NULL) == call->builtin->variant, out);
}

#define KIND(name) (1U << OA_KIND_##name)

static oa_status has_kind(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return answer(subject && (call->builtin->variant & (1U << oa_value_kind(subject))), out);
}

static oa_status is_boolean(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return answer(oa_value_kind(subject) == OA_KIND_BOOL &&
                      oa_value_bool(subject) == call->builtin->variant,
                  out);
}

/* The variant is the remainder, and the divisor is 2 unless it is given. */
static oa_status leaves(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA_AUTO(oa_value) divisor = NULL;
    OA_AUTO(oa_value) remainder = NULL;
    const oa_value *given = call->arguments[0];
    OA_TRY(oa__jinja_give(call->r, given ? oa_value_ref(given) : oa_value_new_int(2), &divisor));
    OA_TRY(oa__jinja_calculate(call->r, OA__OP_MODULO, subject, divisor, &remainder));
    return answer(oa_value_float(remainder) == call->builtin->variant, out);
}

static oa_status compares(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    bool holds = false;
    OA_TRY(oa__jinja_compare(call->r, (oa__operator)call->builtin->variant, subject,
                             call->arguments[0], &holds));
    return answer(holds, out);
}

#define PLAIN(function)                                     \
    OA__BUILTIN_TEST, OA__SUBJECT_OPTIONAL, function, "", { \
        0                                                   \
    }
#define COMPARISON                                      \
    OA__BUILTIN_TEST, OA__SUBJECT_ANY, compares, "A", { \
        "other"                                         \
    }

const oa__builtin oa__jinja_test_builtins[] = {
    {"defined", PLAIN(is_defined), true},
    {"undefined", PLAIN(is_defined), false},
    {"true", PLAIN(is_boolean), true},
    {"false", PLAIN(is_boolean), false},
    {"none", PLAIN(has_kind), KIND(NULL)},
    {"boolean", PLAIN(has_kind), KIND(BOOL)},
    {"integer", PLAIN(has_kind), KIND(INT)},
    {"float", PLAIN(has_kind), KIND(FLOAT)},
    {"number", PLAIN(has_kind), KIND(BOOL) | KIND(INT) | KIND(FLOAT)},
    {"string", PLAIN(has_kind), KIND(STRING)},
    {"mapping", PLAIN(has_kind), KIND(MAP)},
    {"sequence", PLAIN(has_kind), KIND(STRING) | KIND(LIST) | KIND(MAP)},
    {"iterable", PLAIN(has_kind), KIND(STRING) | KIND(LIST) | KIND(MAP)},
    {"even", OA__BUILTIN_TEST, OA__SUBJECT_NUMBER, leaves, "", {0}, 0},
    {"odd", OA__BUILTIN_TEST, OA__SUBJECT_NUMBER, leaves, "", {0}, 1},
    {"divisibleby", OA__BUILTIN_TEST, OA__SUBJECT_NUMBER, leaves, "A", {"num"}, 0},
    {"in", COMPARISON, OA__OP_IN},
    {"eq", COMPARISON, OA__OP_EQUAL},
    {"equalto", COMPARISON, OA__OP_EQUAL},
    {"==", COMPARISON, OA__OP_EQUAL},
    {"ne", COMPARISON, OA__OP_NOT_EQUAL},
    {"!=", COMPARISON, OA__OP_NOT_EQUAL},
    {"lt", COMPARISON, OA__OP_LESS},
    {"lessthan", COMPARISON, OA__OP_LESS},
    {"<", COMPARISON, OA__OP_LESS},
    {"le", COMPARISON, OA__OP_LESS_OR_EQUAL},
    {"<=", COMPARISON, OA__OP_LESS_OR_EQUAL},
    {"gt", COMPARISON, OA__OP_GREATER},
    {"greaterthan", COMPARISON, OA__OP_GREATER},
    {">", COMPARISON, OA__OP_GREATER},
    {"ge", COMPARISON, OA__OP_GREATER_OR_EQUAL},
    {">=", COMPARISON, OA__OP_GREATER_OR_EQUAL},
    {0},
};
