/* Finds out from a template's tree which keys of a variable it reads, and whether it compares one
 * with something else. The checks of an evaluation ask, to keep expected values from a run and to
 * count confusions. It reads only the compiled template. */
#include "template/render.h"

#include "base/value/value.h"

static bool is_variable(const oa__syntax *node, const char *name) {
    return node->kind == OA__SYNTAX_VARIABLE && oa__value_is(node->value, name);
}

static oa_status add_members(const oa__template *compiled, const char *variable, oa_value **keys,
                             bool *reads_all, oa_error **err) {
    ptrdiff_t other_uses = 0;
    for (const oa__syntax *node = compiled->newest; node; node = node->older) {
        other_uses += is_variable(node, variable);
        if (node->kind != OA__SYNTAX_MEMBER || !is_variable(node->operands[0], variable))
            continue;
        const oa__syntax *key = node->operands[1];
        if (key->kind != OA__SYNTAX_LITERAL || !oa_value_string(key->value))
            continue;
        other_uses--;
        OA_TRY(oa_value_put(keys, key->value, oa_value_new_null(), err));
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
