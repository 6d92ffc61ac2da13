/* The JSON Schema keywords that look at the instance itself: the validation vocabulary. compile.c
 * reads their table, and validate.c runs their checks, which assume that each keyword's value has
 * the right form. */
#include "schema/visit.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BYTES_PER_STEP = 64
};

static const struct {
    const char *name;
    unsigned kinds;
} type_names[] = {
    [OA_KIND_NULL] = {"null", OA__KIND_BIT(OA_KIND_NULL)},
    [OA_KIND_BOOL] = {"boolean", OA__KIND_BIT(OA_KIND_BOOL)},
    [OA_KIND_INT] = {"integer", OA__KIND_BIT(OA_KIND_INT)},
    [OA_KIND_FLOAT] = {"number", OA__NUMBERS},
    [OA_KIND_STRING] = {"string", OA__STRINGS},
    [OA_KIND_LIST] = {"array", OA__ARRAYS},
    [OA_KIND_MAP] = {"object", OA__OBJECTS},
};

unsigned oa__schema_type_kinds(const oa_value *name) {
    for (size_t i = 0; i < OA__COUNT(type_names); i++)
        if (oa__value_is(name, type_names[i].name))
            return type_names[i].kinds;
    return 0;
}

bool oa__schema_is_integer(const oa_value *value) {
    double number = oa_value_float(value);
    return (OA__KIND_BIT(oa_value_kind(value)) & OA__NUMBERS) && number == floor(number);
}

/* Unless it holds, fails with the message and then the keyword's argument. */
static bool require(bool holds, const oa__visit *visit, const oa__rule *rule, const char *message) {
    return holds || oa__visit_fail(visit, rule->keyword->name, message, rule->argument);
}

static oa_kind kind_of(const oa_value *instance) {
    return oa__schema_is_integer(instance) ? OA_KIND_INT : oa_value_kind(instance);
}

unsigned oa__schema_kind_bit(const oa_value *instance) {
    return OA__KIND_BIT(kind_of(instance));
}

bool oa__visit_fail_type(const oa__visit *visit, const char *keyword, unsigned wanted) {
    if (visit->quiet)
        return false;
    char message[sizeof "has the type boolean, but must have the type " + 7 * sizeof " or boolean"];
    int length = snprintf(message, sizeof message, "has the type %s, but must have the type",
                          type_names[kind_of(visit->instance)].name);
    const char *joint = "";
    /* Backwards, so that "number" takes in "integer", and "null" comes last. */
    for (size_t i = OA__COUNT(type_names); i-- > 0;) {
        if (!(wanted & OA__KIND_BIT(i)))
            continue;
        wanted &= ~type_names[i].kinds;
        length += snprintf(message + length, sizeof message - (size_t)length, "%s %s", joint,
                           type_names[i].name);
        joint = " or";
    }
    return oa__visit_fail(visit, keyword, *joint ? message : "is not allowed", NULL);
}

static bool check_type(const oa__visit *visit, const oa__rule *rule) {
    return (rule->types & oa__schema_kind_bit(visit->instance)) ||
           oa__visit_fail_type(visit, "type", rule->types);
}

static bool check_const(const oa__visit *visit, const oa__rule *rule) {
    return require(oa_value_equal(visit->instance, rule->argument), visit, rule, "must be");
}

static bool check_enum(const oa__visit *visit, const oa__rule *rule) {
    bool found = false;
    for (size_t i = 0; !found && i < oa_value_count(rule->argument); i++)
        found = oa_value_equal(visit->instance, oa_value_at(rule->argument, i));
    return oa__visit_spend(visit, oa_value_count(rule->argument) / BYTES_PER_STEP) &&
           require(found, visit, rule, "must be one of");
}

/* A long double holds every 64-bit integer exactly. */
static long double exact(const oa_value *number) {
    return oa_value_kind(number) == OA_KIND_INT ? (long double)oa_value_int(number)
                                                : (long double)oa_value_float(number);
}

static bool check_minimum(const oa__visit *visit, const oa__rule *rule) {
    return require(exact(visit->instance) >= exact(rule->argument), visit, rule,
                   "must be at least");
}

static bool check_maximum(const oa__visit *visit, const oa__rule *rule) {
    return require(exact(visit->instance) <= exact(rule->argument), visit, rule, "must be at most");
}

static bool check_above(const oa__visit *visit, const oa__rule *rule) {
    return require(exact(visit->instance) > exact(rule->argument), visit, rule, "must be above");
}

static bool check_below(const oa__visit *visit, const oa__rule *rule) {
    return require(exact(visit->instance) < exact(rule->argument), visit, rule, "must be below");
}

/* 19.99 is a multiple of 0.01, though neither is exact in binary. */
static bool is_multiple(const oa_value *number, const oa_value *of) {
    if (oa_value_kind(number) == OA_KIND_INT && oa_value_kind(of) == OA_KIND_INT)
        return oa_value_int(number) % oa_value_int(of) == 0;
    if (fmod(oa_value_float(number), oa_value_float(of)) == 0)
        return true;
    double quotient = oa_value_float(number) / oa_value_float(of);
    return isfinite(quotient) &&
           fabs(quotient - round(quotient)) <= 4 * DBL_EPSILON * fabs(quotient);
}

static bool check_multiple(const oa__visit *visit, const oa__rule *rule) {
    return require(is_multiple(visit->instance, rule->argument), visit, rule,
                   "must be a multiple of");
}

/* Characters, items or properties. */
static double size_of(const oa__visit *visit) {
    const char *text = oa_value_string(visit->instance);
    size_t count = oa_value_count(visit->instance);
    if (text && oa__visit_spend(visit, count / BYTES_PER_STEP))
        count = oa__utf8_count(text, count);
    return (double)count;
}

static bool check_min_size(const oa__visit *visit, const oa__rule *rule) {
    return require(size_of(visit) >= oa_value_float(rule->argument), visit, rule,
                   "must have a length of at least");
}

static bool check_max_size(const oa__visit *visit, const oa__rule *rule) {
    return require(size_of(visit) <= oa_value_float(rule->argument), visit, rule,
                   "must have a length of at most");
}

static bool check_pattern(const oa__visit *visit, const oa__rule *rule) {
    return require(oa__visit_matches(visit, rule->patterns[0], visit->instance), visit, rule,
                   "must match the pattern");
}

typedef struct hashed {
    uint64_t hash;
    const oa_value *value;
} hashed;

static int by_hash(const void *left, const void *right) {
    uint64_t a = ((const hashed *)left)->hash;
    uint64_t b = ((const hashed *)right)->hash;
    return (a > b) - (a < b);
}

static bool check_unique(const oa__visit *visit, const oa__rule *rule) {
    if (!oa_value_bool(rule->argument))
        return true;
    size_t count = oa_value_count(visit->instance);
    OA__AUTO(hashed) items = oa__visit_allocate(visit, count, sizeof *items);
    if (!items || !oa__visit_spend(visit, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const oa_value *item = oa_value_at(visit->instance, i);
        items[i] = (hashed){oa__value_hash(item), item};
    }
    qsort(items, count, sizeof *items, by_hash);
    for (size_t i = 0; i < count; i++)
        for (size_t k = i + 1; k < count && items[k].hash == items[i].hash; k++)
            if (oa_value_equal(items[i].value, items[k].value))
                return oa__visit_fail(visit, "uniqueItems", "must not repeat the item",
                                      items[i].value);
    return true;
}

static bool has_all(const oa__visit *visit, const oa__rule *rule, const oa_value *names) {
    bool valid = oa__visit_spend(visit, oa_value_count(names));
    for (size_t i = 0; i < oa_value_count(names) && oa__visit_continues(visit, valid); i++)
        if (!oa_value_find(visit->instance, oa_value_at(names, i)))
            valid = oa__visit_fail_missing(visit, rule->keyword->name, oa_value_at(names, i));
    return valid;
}

static bool check_required(const oa__visit *visit, const oa__rule *rule) {
    return has_all(visit, rule, rule->argument);
}

static bool check_dependent_required(const oa__visit *visit, const oa__rule *rule) {
    bool valid = oa__visit_spend(visit, oa_value_count(rule->argument));
    for (size_t i = 0; i < oa_value_count(rule->argument); i++)
        if (oa_value_find(visit->instance, oa_value_key_at(rule->argument, i)))
            valid &= has_all(visit, rule, oa_value_at(rule->argument, i));
    return valid;
}

const oa__keyword oa__schema_assertions[] = {
    {"type", OA__TAKES_TYPES, OA__ALL_KINDS, check_type, OA__IS_TAG},
    {"const", OA__TAKES_ANYTHING, OA__ALL_KINDS, check_const, OA__IS_TAG},
    {"enum", OA__TAKES_LIST, OA__ALL_KINDS, check_enum},
    {"minimum", OA__TAKES_NUMBER, OA__NUMBERS, check_minimum},
    {"maximum", OA__TAKES_NUMBER, OA__NUMBERS, check_maximum},
    {"exclusiveMinimum", OA__TAKES_NUMBER, OA__NUMBERS, check_above},
    {"exclusiveMaximum", OA__TAKES_NUMBER, OA__NUMBERS, check_below},
    {"multipleOf", OA__TAKES_POSITIVE, OA__NUMBERS, check_multiple},
    {"minLength", OA__TAKES_COUNT, OA__STRINGS, check_min_size},
    {"maxLength", OA__TAKES_COUNT, OA__STRINGS, check_max_size},
    {"pattern", OA__TAKES_PATTERN, OA__STRINGS, check_pattern},
    {"minItems", OA__TAKES_COUNT, OA__ARRAYS, check_min_size},
    {"maxItems", OA__TAKES_COUNT, OA__ARRAYS, check_max_size},
    {"uniqueItems", OA__TAKES_BOOL, OA__ARRAYS, check_unique},
    {"minContains", OA__TAKES_COUNT},
    {"maxContains", OA__TAKES_COUNT},
    {"minProperties", OA__TAKES_COUNT, OA__OBJECTS, check_min_size},
    {"maxProperties", OA__TAKES_COUNT, OA__OBJECTS, check_max_size},
    {"required", OA__TAKES_NAMES, OA__OBJECTS, check_required},
    {"dependentRequired", OA__TAKES_NAMES_MAP, OA__OBJECTS, check_dependent_required},
    {"$recursiveRef", OA__TAKES_NOTHING},
    {"disallow", OA__TAKES_NOTHING},
    {"divisibleBy", OA__TAKES_NOTHING},
    {"extends", OA__TAKES_NOTHING},
    {"formatExclusiveMaximum", OA__TAKES_NOTHING},
    {"formatExclusiveMinimum", OA__TAKES_NOTHING},
    {"formatMaximum", OA__TAKES_NOTHING},
    {"formatMinimum", OA__TAKES_NOTHING},
    {"patternRequired", OA__TAKES_NOTHING},
    {"propertyDependencies", OA__TAKES_NOTHING},
    {0},
};
