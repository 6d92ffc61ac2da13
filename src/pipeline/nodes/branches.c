/* Loads a `branches` node, which runs several entries of `graphs` at once (pipeline-utilities §11).
 * node.c calls it. */
#include "graph/build/builder.h"
#include "pipeline/nodes/node.h"

const char *const oa__error_policies[] = {
    [OA_FAIL_FAST] = "fail_fast", [OA_COLLECT] = "collect", NULL};

static const oa__key_rule node_rules[] = {
    {"error_policy", OA__TEXT,
     .help = "`fail_fast` (the default) stops at the first failure; `collect` goes on.",
     .choices = oa__error_policies},
    {"errors_field", OA__FIELD,
     .help = "With `collect`, the parent's field for the list of failures."},
    {0},
};

static oa_status is_wanted(const oa_value *state, void *data, bool *out, oa_error **err) {
    return oa__templated_test(data, state, oa_step_metadata(oa_step_current()), out, err);
}

static const oa__key_rule branch_rules[] = {
    {"graph", OA__TEXT, OA__REQUIRED, .help = "An entry of `graphs`."},
    {"inputs", OA__TEXT_MAP,
     .help = "Maps the graph's fields to the parent's fields that fill them."},
    {"outputs", OA__TEXT_MAP,
     .help = "Maps the parent's fields to the graph's fields that fill them."},
    {"when", OA__ANY,
     .help = "An expression over the state, without braces. The branch runs only if it holds.",
     .keywords = "{type: [string, number, boolean]}"},
    {0},
};
const oa__key_map oa__branches_map = {"branches", node_rules,
                                      .others = OA__KEYS("branch", branch_rules)};

static oa_status add_branch(const oa__part *part, const char *node, oa__yaml_entry branch,
                            oa_error **err) {
    const oa_value *settings = NULL;
    const oa__part *child = NULL;
    const oa__templated *when = NULL;
    OA_TRY(oa__read_keys(part, branch.node, branch_rules, &settings, err));
    OA_TRY(oa__part_find(part->loader, oa__given(branch.node, "graph"), &child, err));
    OA_TRY(oa__check_projections(part, child, branch.node, "outputs", err));
    OA_TRY(oa__templated_load(part, oa__given(branch.node, "when"), OA__TEMPLATE_EXPRESSION, &when,
                              err));
    oa_branch_options options = {.graph = child->graph,
                                 .inputs = oa_value_get(settings, "inputs"),
                                 .outputs = oa_value_get(settings, "outputs"),
                                 .when = when ? is_wanted : NULL,
                                 .data = (void *)when};
    oa_builder_add_branch(part->builder, node, oa__text_of(branch.key), &options);
    return OA_OK;
}

oa_status oa__read_error_policy(const oa__part *part, oa__item *body, const oa_value *settings,
                                oa_error_policy *out, oa_error **err) {
    size_t policy = OA_FAIL_FAST;
    OA_TRY(oa__read_choice(part, body, settings, "error_policy", oa__error_policies, &policy, err));
    *out = (oa_error_policy)policy;
    return oa__check_target(part, body, "errors_field", OA_KIND_LIST, err);
}

/* Every key of the body names a branch, apart from those of `node_rules`. */
static bool is_branch(oa__item *key) {
    return !oa__value_is(key->text, node_rules[0].name) &&
           !oa__value_is(key->text, node_rules[1].name);
}

static oa_status add_node(const oa__part *part, const char *name, oa__item *body, oa_error **err) {
    OA__AUTO(oa__key_rule) branches = oa__calloc(body->count + 1, sizeof *branches);
    OA_TRY(oa__made(branches, err));
    for (size_t i = 0; i < body->count; i++)
        branches[i].name = oa__text_of(body->entries[i].key);
    const oa_value *settings = NULL;
    OA_TRY(oa__read_more_keys(part, body, node_rules, branches, &settings, err));
    oa_branches_options options = {.errors_field = oa__setting_text(settings, "errors_field")};
    OA_TRY(oa__read_error_policy(part, body, settings, &options.error_policy, err));
    oa_builder_add_branches(part->builder, name, &options);
    /* Otherwise a later branch might be the first to make its request. */
    if (part->loader->dry_run)
        oa__builder_serialize_branches(part->builder, name);
    return OA_OK;
}

oa_status oa__add_branches_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    if (!oa__is(body, OA_KIND_MAP))
        return oa__refuse(
            part->loader, body, err,
            "\"branches\" must be a map from names to {graph, inputs, outputs, when}");
    OA_TRY(add_node(part, name, body, err));
    for (size_t i = 0; i < body->count; i++)
        if (is_branch(body->entries[i].key))
            OA_TRY(add_branch(part, name, body->entries[i], err));
    return OA_OK;
}
