/* Finds out from a template's tree which keys of a variable it reads, and whether it compares one
 * with something else. The checks of an evaluation ask, to keep expected values from a run and to
 * count confusions. It reads only the compiled template. */
#include "template/render.h"

#include "base/value/value.h"
#include "template/builtin.h"

static bool is_variable(const oa__syntax *node, const char *name) {
    return node->kind == OA__SYNTAX_VARIABLE && oa__value_is(node->value, name);
}

/* The literal key with which a node reads the variable, or NULL. */
static const oa_value *member_key(const oa__syntax *node, const char *variable) {
    if (!node || node->kind != OA__SYNTAX_MEMBER || !is_variable(node->operands[0], variable))
        return NULL;
    const oa__syntax *key = node->operands[1];
    return key->kind == OA__SYNTAX_LITERAL && oa_value_string(key->value) ? key->value : NULL;
}

/* Whether a key is given to `default`, `is defined` or the like, which take what is undefined. */
static bool allows_absence(const oa__template *compiled, const char *variable,
                           const oa_value *key) {
    for (const oa__syntax *node = compiled->newest; node; node = node->older) {
        if (!node->builtin || node->builtin->subject != OA__SUBJECT_OPTIONAL)
            continue;
        const oa__syntax *subject = node->operands[0];
        while (subject && subject->kind == OA__SYNTAX_MEMBER && !member_key(subject, variable))
            subject = subject->operands[0];
        if (oa_value_equal(member_key(subject, variable), key))
            return true;
    }
    return false;
}

static oa_status add_members(const oa__template *compiled, const char *variable, oa_value **keys,
                             bool *reads_all, oa_error **err) {
    ptrdiff_t other_uses = 0;
    for (const oa__syntax *node = compiled->newest; node; node = node->older)
        other_uses += is_variable(node, variable) - (member_key(node, variable) != NULL);
    for (const oa__syntax *node = compiled->newest; node; node = node->older) {
        const oa_value *key = member_key(node, variable);
        if (!key || oa_value_bool(oa_value_find(*keys, key)))
            continue;
        bool is_needed = other_uses == 0 && !allows_absence(compiled, variable, key);
        OA_TRY(oa_value_put(keys, key, oa_value_new_bool(is_needed), err));
    }
    *reads_all |= other_uses > 0;
    return OA_OK;
}

oa_status oa__template_members(const oa__template *compiled, const char *variable, oa_value **keys,
                               bool *reads_all, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(compiled->included_names); i++)
        OA_TRY(add_members(compiled->included[i], variable, keys, reads_all, err));
    return add_members(compiled, variable, keys, reads_all, err);
}

static bool reads(const oa__syntax *node, const char *variable) {
    for (; node; node = node->next) {
        if (is_variable(node, variable))
            return true;
        for (size_t i = 0; i <= OA__JINJA_MAX_ARGUMENTS; i++)
            if (reads(node->operands[i], variable))
                return true;
    }
    return false;
}

oa_status oa__template_sides(const oa__template *compiled, const char *variable,
                             const oa_value *const *maps, size_t map_count, oa_value **out,
                             oa_error **err) {
    *out = NULL;
    const oa__syntax *root = compiled->root;
    if (root->kind != OA__SYNTAX_COMPARISON || root->op != OA__OP_EQUAL || root->operands[2])
        return OA_OK;
    bool is_right = reads(root->operands[1], variable);
    if (is_right == reads(root->operands[0], variable))
        return OA_OK;
    oa__rendering r = oa__jinja_start(compiled, maps, map_count, err);
    OA_AUTO(oa_value) expected = NULL;
    OA_AUTO(oa_value) actual = NULL;
    OA_TRY(oa__jinja_evaluate(&r, root->operands[is_right], &expected));
    OA_TRY(oa__jinja_evaluate(&r, root->operands[!is_right], &actual));
    OA_TRY(oa__jinja_match_cell(&r, &expected, actual));
    return oa__jinja_give(&r, oa_value_pack("[v, v]", expected, actual), out);
}
