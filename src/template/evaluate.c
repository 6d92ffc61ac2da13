/* Evaluates an expression's tree against the variables, and has the entry points that render or
 * test a template. Pipeline nodes and prompts call those. It relies on the parser's limit on depth
 * to bound its recursion. */
#include "template/builtin.h"

#include "base/value/value.h"

static oa_status evaluate_optional(oa__rendering *r, const oa__syntax *node, oa_value **out);

/* Lends a literal or a variable, which spares the commonest operands two atomic operations. NULL
 * for anything else, and for a variable that is undefined. */
static const oa_value *peek(const oa__rendering *r, const oa__syntax *node) {
    if (node->kind != OA__SYNTAX_VARIABLE)
        return node->kind == OA__SYNTAX_LITERAL ? node->value : NULL;
    const oa_value *found = r->locals ? oa_value_find(r->locals, node->value) : NULL;
    for (size_t i = 0; !found && i < r->map_count; i++)
        found = oa_value_find(r->maps[i], node->value);
    return found;
}

/* `*holder` owns the result if it had to be made. */
static oa_status borrow(oa__rendering *r, const oa__syntax *node, oa_value **holder,
                        const oa_value **out) {
    *out = peek(r, node);
    if (*out)
        return OA_OK;
    oa_status status = oa__jinja_evaluate(r, node, holder);
    *out = *holder;
    return status;
}

/* The rendering is at the node that gave no value. */
static oa_status report_undefined(oa__rendering *r) {
    const oa__syntax *node = r->at;
    if (node->kind == OA__SYNTAX_VARIABLE)
        return oa__jinja_fail(r, "`%s` is undefined", oa_value_string(node->value));
    if (node->kind == OA__SYNTAX_CALL)
        return oa__jinja_fail(r, "`%s` found no item", node->builtin->name);
    const oa__syntax *key = node->operands[1];
    const char *name = key->kind == OA__SYNTAX_LITERAL ? oa_value_string(key->value) : NULL;
    if (name)
        return oa__jinja_fail(r, "`%s` is undefined in this %s", name, oa_kind_name(r->lacking));
    return oa__jinja_fail(r, "the %s has no such item", oa_kind_name(r->lacking));
}

oa_status oa__jinja_evaluate(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    OA_TRY(evaluate_optional(r, node, out));
    if (*out)
        return OA_OK;
    if (r->at->kind == OA__SYNTAX_CONDITIONAL) /* without `else`, it is empty and no error */
        return oa__jinja_give(r, oa_value_new_string(""), out);
    return report_undefined(r);
}

static oa_status evaluate_comparison(oa__rendering *r, const oa__syntax *node, bool *out) {
    OA_AUTO(oa_value) left_holder = NULL;
    const oa_value *left = NULL;
    OA_TRY(borrow(r, node->operands[0], &left_holder, &left));
    for (*out = true; node && *out; node = node->operands[2]) {
        OA_AUTO(oa_value) right_holder = NULL;
        const oa_value *right = NULL;
        OA_TRY(borrow(r, node->operands[1], &right_holder, &right));
        r->at = node;
        OA_TRY(oa__jinja_spend(r, 1));
        OA_TRY(oa__jinja_compare(r, node->op, left, right, out));
        left = right;
        if (right_holder)
            oa__value_assign(&left_holder, right_holder);
    }
    return OA_OK;
}

oa_status oa__jinja_holds(oa__rendering *r, const oa__syntax *node, bool *out) {
    if (node->kind == OA__SYNTAX_COMPARISON)
        return evaluate_comparison(r, node, out);
    OA_AUTO(oa_value) holder = NULL;
    const oa_value *value = NULL;
    OA_TRY(borrow(r, node, &holder, &value));
    *out = oa__jinja_is_true(value);
    return OA_OK;
}

static oa_status evaluate_binary(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    OA_AUTO(oa_value) left_holder = NULL;
    OA_AUTO(oa_value) right_holder = NULL;
    const oa_value *left = NULL;
    const oa_value *right = NULL;
    OA_TRY(borrow(r, node->operands[0], &left_holder, &left));
    OA_TRY(borrow(r, node->operands[1], &right_holder, &right));
    r->at = node;
    if (node->kind == OA__SYNTAX_ARITHMETIC)
        return oa__jinja_calculate(r, node->op, left, right, out);
    r->lacking = oa_value_kind(left);
    return oa__jinja_member(r, left, right, out);
}

static oa_status evaluate_container(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    bool is_map = node->kind == OA__SYNTAX_MAP;
    *out = is_map ? oa_value_new_map() : oa_value_new_list();
    for (const oa__syntax *item = node->operands[0]; item; item = item->next) {
        OA_AUTO(oa_value) key = NULL;
        OA_AUTO(oa_value) value = NULL;
        if (is_map) {
            OA_TRY(oa__jinja_evaluate(r, item, &key));
            r->at = item;
            if (oa_value_kind(key) != OA_KIND_STRING)
                return oa__jinja_fail(r, "a key must be a string, not %s", oa__jinja_type(key));
            OA_TRY(oa__jinja_spend_on(r, key));
            item = item->next;
        }
        OA_TRY(oa__jinja_evaluate(r, item, &value));
        OA_TRY(oa__jinja_spend_on(r, value));
        OA_TRY(key ? oa_value_put(out, key, value, r->err) : oa_value_append(out, value, r->err));
    }
    return OA_OK;
}

typedef struct operands {
    oa_value *values[1 + OA__JINJA_MAX_ARGUMENTS];
} operands;

static void operands_free(operands *held) {
    for (size_t i = 0; i <= OA__JINJA_MAX_ARGUMENTS; i++)
        oa_value_free(held->values[i]);
}
#define OPERANDS(name) __attribute__((cleanup(operands_free))) operands name = {0}

static oa_status evaluate_operands(oa__rendering *r, const oa__syntax *node, operands *out) {
    for (size_t i = 0; i <= OA__JINJA_MAX_ARGUMENTS; i++) {
        bool optional = i == 0 && node->builtin && node->builtin->subject == OA__SUBJECT_OPTIONAL;
        if (node->operands[i])
            OA_TRY((optional ? evaluate_optional : oa__jinja_evaluate)(r, node->operands[i],
                                                                       &out->values[i]));
    }
    r->at = node;
    return OA_OK;
}

static oa_status evaluate_slice(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    OPERANDS(given);
    OA_TRY(evaluate_operands(r, node, &given));
    return oa__jinja_slice(r, given.values[0], given.values + 1, out);
}

static oa_status evaluate_call(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    OPERANDS(given);
    OPERANDS(inner_given);
    oa__builtin_call inner = {.r = r, .arguments = inner_given.values + 1};
    oa__builtin_call call = {.r = r, .builtin = node->builtin, .arguments = given.values + 1};
    if (node->inner) {
        inner.builtin = node->inner->builtin;
        call.inner = &inner;
        OA_TRY(evaluate_operands(r, node->inner, &inner_given));
    }
    OA_TRY(evaluate_operands(r, node, &given));
    return oa__builtin_run(&call, given.values[0], out);
}

static oa_status evaluate_logic(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    OA_TRY(oa__jinja_evaluate(r, node->operands[0], out));
    if (oa__jinja_is_true(*out) == (node->kind == OA__SYNTAX_OR))
        return OA_OK;
    oa__value_assign(out, NULL);
    return evaluate_optional(r, node->operands[1], out);
}

static oa_status evaluate_conditional(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    bool holds = false;
    OA_TRY(oa__jinja_holds(r, node->operands[0], &holds));
    const oa__syntax *chosen = node->operands[holds ? 1 : 2];
    r->at = node;
    return chosen ? evaluate_optional(r, chosen, out) : OA_OK;
}

static oa_status evaluate_truth(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    bool negated = node->kind == OA__SYNTAX_NOT;
    bool holds = false;
    OA_TRY(oa__jinja_holds(r, negated ? node->operands[0] : node, &holds));
    *out = oa_value_new_bool(holds != negated);
    return OA_OK;
}

/* Leaves `*out` NULL, and the rendering at the cause, if the result is undefined. */
static oa_status evaluate_optional(oa__rendering *r, const oa__syntax *node, oa_value **out) {
    r->at = node;
    OA_TRY(oa__jinja_spend(r, 1));
    switch (node->kind) {
    case OA__SYNTAX_LIST:
    case OA__SYNTAX_MAP: return evaluate_container(r, node, out);
    case OA__SYNTAX_MEMBER:
    case OA__SYNTAX_ARITHMETIC: return evaluate_binary(r, node, out);
    case OA__SYNTAX_SLICE: return evaluate_slice(r, node, out);
    case OA__SYNTAX_CALL: return evaluate_call(r, node, out);
    case OA__SYNTAX_AND:
    case OA__SYNTAX_OR: return evaluate_logic(r, node, out);
    case OA__SYNTAX_CONDITIONAL: return evaluate_conditional(r, node, out);
    case OA__SYNTAX_NOT:
    case OA__SYNTAX_COMPARISON: return evaluate_truth(r, node, out);
    case OA__SYNTAX_CAPTURE: return oa__jinja_capture(r, node->operands[0], out);
    default: *out = oa_value_ref(peek(r, node)); return OA_OK;
    }
}

oa__rendering oa__jinja_start(const oa__template *compiled, const oa_value *const *maps,
                              size_t map_count, oa_error **err) {
    return (oa__rendering){.compiled = compiled,
                           .maps = maps,
                           .map_count = map_count,
                           .steps_left = OA__TEMPLATE_MAX_STEPS,
                           .at = compiled->root,
                           .err = err};
}

oa_status oa__template_render(const oa__template *compiled, const oa_value *const *maps,
                              size_t map_count, oa_value **out, oa_error **err) {
    return oa__template_render_filtered(compiled, maps, map_count, NULL, out, err);
}

oa_status oa__template_render_filtered(const oa__template *compiled, const oa_value *const *maps,
                                       size_t map_count, oa__print_filter_fn filter, oa_value **out,
                                       oa_error **err) {
    *out = NULL;
    oa__rendering r = oa__jinja_start(compiled, maps, map_count, err);
    r.filter = filter;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa__jinja_evaluate(&r, compiled->root, &result));
    *out = OA_MOVE(result);
    return OA_OK;
}

oa_status oa__template_test(const oa__template *compiled, const oa_value *const *maps,
                            size_t map_count, bool *out, oa_error **err) {
    *out = false;
    oa__rendering r = oa__jinja_start(compiled, maps, map_count, err);
    return oa__jinja_holds(&r, compiled->root, out);
}
