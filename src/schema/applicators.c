/* The JSON Schema keywords that apply subschemas, to the instance itself or to its members.
 * compile.c reads their table, and validate.c runs their checks, which assume that references are
 * linked. */
#include "schema/visit.h"

#include "base/value/value.h"

#include <math.h>

static bool apply(const oa__visit *visit, const oa__subschema *subschema) {
    return oa__visit_run(oa__visit_inner(visit, subschema));
}

static bool check_all_of(const oa__visit *visit, const oa__rule *rule) {
    bool valid = true;
    for (size_t i = 0; i < rule->count && oa__visit_continues(visit, valid); i++)
        valid &= apply(visit, rule->children[i]);
    return valid;
}

static bool check_dynamic_ref(const oa__visit *visit, const oa__rule *rule) {
    const oa__subschema *target = rule->children[0];
    for (const oa__visit *at = visit; at && rule->dynamic_anchor; at = at->outer) {
        const oa_value *index =
            oa_value_find(at->subschema->resource->dynamic_anchors, rule->dynamic_anchor);
        if (index)
            target = visit->validation->schema->subschemas[oa_value_int(index)];
    }
    return apply(visit, target);
}

static bool has_wrong_constant(const oa__rule *properties, const oa_value *object) {
    for (size_t i = 0; i < properties->count; i++) {
        const oa_value *constant = oa_value_get(properties->children[i]->source, "const");
        const oa_value *given =
            constant ? oa_value_find(object, oa_value_key_at(properties->argument, i)) : NULL;
        if (given && !oa_value_equal(given, constant))
            return true;
    }
    return false;
}

/* Whether the instance could be meant as this alternative of a union: it has the right type and,
 * in a tagged union, the right tag. Nothing below the first level is looked at. */
static bool is_candidate(const oa__visit *visit, const oa__subschema *alternative) {
    oa__visit probe = oa__visit_inner(visit, alternative);
    probe.quiet = true;
    for (size_t i = 0; i < alternative->rule_count; i++) {
        const oa__rule *rule = &alternative->rules[i];
        if ((rule->keyword->flags & OA__IS_TAG) && !rule->keyword->check(&probe, rule))
            return false;
    }
    const oa__rule *properties = oa__subschema_rule(alternative, "properties");
    if (!oa__visit_spend(visit, properties ? properties->count : 1) ||
        (properties && has_wrong_constant(properties, visit->instance)))
        return false;
    const oa__rule *reference = oa__subschema_rule(alternative, "$ref");
    return !reference || probe.depth > OA__SCHEMA_MAX_DEPTH ||
           is_candidate(&probe, reference->children[0]);
}

/* The kinds that a subschema's own `type` admits, and that of whatever it refers to. */
static unsigned admitted_kinds(const oa__visit *visit, const oa__subschema *subschema) {
    unsigned kinds = OA__ALL_KINDS;
    while (subschema && oa__visit_spend(visit, 1)) {
        const oa__rule *type = oa__subschema_rule(subschema, "type");
        const oa__rule *reference = oa__subschema_rule(subschema, "$ref");
        kinds &= type ? type->types : OA__ALL_KINDS;
        subschema = reference ? reference->children[0] : NULL;
    }
    return kinds;
}

/* Lists the failures of each member that admits the instance's type, whatever its tag says. If none
 * does, the type is the one violation (llm-provider §7). */
static bool report_union(const oa__visit *visit, const oa__rule *rule) {
    if (!oa__visit_is_first_report(visit, rule))
        return false;
    unsigned kind = oa__schema_kind_bit(visit->instance);
    unsigned admitted = 0;
    for (size_t i = 0; i < rule->count; i++) {
        unsigned kinds = admitted_kinds(visit, rule->children[i]);
        admitted |= kinds;
        if (kinds & kind)
            apply(visit, rule->children[i]);
    }
    return admitted & kind ? false : oa__visit_fail_type(visit, rule->keyword->name, admitted);
}

static bool check_union(const oa__visit *visit, const oa__rule *rule, bool exclusive) {
    size_t passed = 0;
    for (size_t i = 0; i < rule->count && (exclusive || visit->seen || !passed); i++)
        passed += is_candidate(visit, rule->children[i]) &&
                  oa__visit_try(oa__visit_inner(visit, rule->children[i]));
    if (passed > 1 && exclusive)
        return oa__visit_fail(visit, "oneOf", "must match only one of", rule->argument);
    return passed > 0 || report_union(visit, rule);
}

static bool check_any_of(const oa__visit *visit, const oa__rule *rule) {
    return check_union(visit, rule, false);
}

static bool check_one_of(const oa__visit *visit, const oa__rule *rule) {
    return check_union(visit, rule, true);
}

static bool check_not(const oa__visit *visit, const oa__rule *rule) {
    oa__visit inner = oa__visit_inner(visit, rule->children[0]);
    inner.seen = NULL;
    return !oa__visit_try(inner) || oa__visit_fail(visit, "not", "must not match", rule->argument);
}

static bool check_if(const oa__visit *visit, const oa__rule *rule) {
    bool holds = oa__visit_try(oa__visit_inner(visit, rule->children[0]));
    const oa__rule *branch = oa__subschema_rule(visit->subschema, holds ? "then" : "else");
    return !branch || apply(visit, branch->children[0]);
}

static bool check_dependent_schemas(const oa__visit *visit, const oa__rule *rule) {
    bool valid = oa__visit_spend(visit, rule->count);
    for (size_t i = 0; i < rule->count && oa__visit_continues(visit, valid); i++)
        if (oa_value_find(visit->instance, oa_value_key_at(rule->argument, i)))
            valid &= apply(visit, rule->children[i]);
    return valid;
}

static bool apply_to_member(const oa__visit *visit, const oa__rule *rule, size_t child,
                            size_t member) {
    if (visit->seen)
        visit->seen[member] = true;
    oa__visit inner = oa__visit_member(visit, rule->children[child], member);
    const oa_value *source = inner.subschema->source;
    if (oa_value_kind(source) == OA_KIND_BOOL && !oa_value_bool(source))
        return oa__visit_fail(&inner, rule->keyword->name, "is not allowed", NULL);
    return oa__visit_run(inner);
}

static bool each_member(const oa__visit *visit, const oa__rule *rule,
                        bool (*check)(const oa__visit *, const oa__rule *, size_t member)) {
    size_t count = oa_value_count(visit->instance);
    bool valid = true;
    for (size_t i = 0; i < count && oa__visit_continues(visit, valid); i++)
        valid &= oa__visit_spend(visit, 1) && check(visit, rule, i);
    return valid;
}

static bool check_prefix_items(const oa__visit *visit, const oa__rule *rule) {
    bool valid = true;
    for (size_t i = 0; i < rule->count && i < oa_value_count(visit->instance); i++)
        valid &= oa__visit_continues(visit, valid) && apply_to_member(visit, rule, i, i);
    return valid;
}

static bool check_items(const oa__visit *visit, const oa__rule *rule) {
    const oa__rule *prefix = oa__subschema_rule(visit->subschema, "prefixItems");
    size_t count = oa_value_count(visit->instance);
    bool valid = true;
    for (size_t i = prefix ? prefix->count : 0; i < count && oa__visit_continues(visit, valid); i++)
        valid &= apply_to_member(visit, rule, 0, i);
    return valid;
}

static bool check_contains(const oa__visit *visit, const oa__rule *rule) {
    size_t found = 0;
    for (size_t i = 0; i < oa_value_count(visit->instance); i++) {
        if (!oa__visit_try(oa__visit_member(visit, rule->children[0], i)))
            continue;
        found++;
        if (visit->seen)
            visit->seen[i] = true;
    }
    const oa_value *least = oa_value_get(visit->subschema->source, "minContains");
    const oa_value *most = oa_value_get(visit->subschema->source, "maxContains");
    if ((double)found < (least ? oa_value_float(least) : 1))
        return oa__visit_fail(visit, least ? "minContains" : "contains",
                              "has too few items that match", rule->argument);
    return (double)found <= (most ? oa_value_float(most) : HUGE_VAL) ||
           oa__visit_fail(visit, "maxContains", "has too many items that match", rule->argument);
}

static bool property(const oa__visit *visit, const oa__rule *rule, size_t member) {
    const oa_value *key = oa_value_key_at(visit->instance, member);
    size_t child = oa__value_index_of(rule->argument, oa_value_string(key), oa_value_count(key));
    return child == OA__NOT_FOUND || apply_to_member(visit, rule, child, member);
}

static bool check_properties(const oa__visit *visit, const oa__rule *rule) {
    return each_member(visit, rule, property);
}

static bool pattern_property(const oa__visit *visit, const oa__rule *rule, size_t member) {
    bool valid = true;
    for (size_t i = 0; i < rule->count; i++)
        if (oa__visit_matches(visit, rule->patterns[i], oa_value_key_at(visit->instance, member)))
            valid &= apply_to_member(visit, rule, i, member);
    return valid;
}

static bool check_pattern_properties(const oa__visit *visit, const oa__rule *rule) {
    return each_member(visit, rule, pattern_property);
}

static bool additional_property(const oa__visit *visit, const oa__rule *rule, size_t member) {
    const oa_value *key = oa_value_key_at(visit->instance, member);
    if (oa_value_find(oa_value_get(visit->subschema->source, "properties"), key))
        return true;
    const oa__rule *patterns = oa__subschema_rule(visit->subschema, "patternProperties");
    for (size_t i = 0; patterns && i < patterns->count; i++)
        if (oa__visit_matches(visit, patterns->patterns[i], key))
            return true;
    return apply_to_member(visit, rule, 0, member);
}

static bool check_additional_properties(const oa__visit *visit, const oa__rule *rule) {
    return each_member(visit, rule, additional_property);
}

static bool property_name(const oa__visit *visit, const oa__rule *rule, size_t member) {
    oa__visit inner = oa__visit_member(visit, rule->children[0], member);
    inner.instance = oa_value_key_at(visit->instance, member);
    return oa__visit_try(inner) ||
           oa__visit_fail(&inner, "propertyNames", "must have a name that matches", rule->argument);
}

static bool check_property_names(const oa__visit *visit, const oa__rule *rule) {
    return each_member(visit, rule, property_name);
}

static bool unevaluated(const oa__visit *visit, const oa__rule *rule, size_t member) {
    return visit->seen[member] || apply_to_member(visit, rule, 0, member);
}

static bool check_unevaluated(const oa__visit *visit, const oa__rule *rule) {
    return each_member(visit, rule, unevaluated);
}

const oa__keyword oa__schema_applicators[] = {
    {"$defs", OA__TAKES_SCHEMA_MAP},
    {"definitions", OA__TAKES_SCHEMA_MAP},
    {"$ref", OA__TAKES_REFERENCE, OA__ALL_KINDS, check_all_of, OA__IN_PLACE},
    {"$dynamicRef", OA__TAKES_REFERENCE, OA__ALL_KINDS, check_dynamic_ref, OA__IN_PLACE},
    {"allOf", OA__TAKES_SCHEMA_LIST, OA__ALL_KINDS, check_all_of, OA__IN_PLACE},
    {"anyOf", OA__TAKES_SCHEMA_LIST, OA__ALL_KINDS, check_any_of, OA__IN_PLACE},
    {"oneOf", OA__TAKES_SCHEMA_LIST, OA__ALL_KINDS, check_one_of, OA__IN_PLACE},
    {"not", OA__TAKES_SCHEMA, OA__ALL_KINDS, check_not, OA__IN_PLACE},
    {"if", OA__TAKES_SCHEMA, OA__ALL_KINDS, check_if, OA__IN_PLACE},
    {"then", OA__TAKES_SCHEMA, 0, NULL, OA__IN_PLACE},
    {"else", OA__TAKES_SCHEMA, 0, NULL, OA__IN_PLACE},
    {"dependentSchemas", OA__TAKES_SCHEMA_MAP, OA__OBJECTS, check_dependent_schemas, OA__IN_PLACE},
    {"dependencies", OA__TAKES_DEPENDENCIES, OA__OBJECTS, check_dependent_schemas, OA__IN_PLACE},
    {"prefixItems", OA__TAKES_SCHEMA_LIST, OA__ARRAYS, check_prefix_items},
    {"items", OA__TAKES_SCHEMA, OA__ARRAYS, check_items},
    {"contains", OA__TAKES_SCHEMA, OA__ARRAYS, check_contains},
    {"properties", OA__TAKES_SCHEMA_MAP, OA__OBJECTS, check_properties},
    {"patternProperties", OA__TAKES_PATTERN_MAP, OA__OBJECTS, check_pattern_properties},
    {"additionalProperties", OA__TAKES_SCHEMA, OA__OBJECTS, check_additional_properties},
    {"propertyNames", OA__TAKES_SCHEMA, OA__OBJECTS, check_property_names},
    {"unevaluatedItems", OA__TAKES_SCHEMA, OA__ARRAYS, check_unevaluated, OA__NEEDS_SEEN},
    {"unevaluatedProperties", OA__TAKES_SCHEMA, OA__OBJECTS, check_unevaluated, OA__NEEDS_SEEN},
    {0},
};
