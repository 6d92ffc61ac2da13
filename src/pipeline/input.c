/* Decides which fields a remote caller may set, and checks an input against that. pipeline.c calls
 * it once every graph is compiled, and servers call the check. A field that a `suspend` waits for
 * is a guard, which a caller who could set it would walk past. */
#include "graph/build/definition.h"
#include "pipeline/keys.h"

static const oa__part *part_of(const oa__loader *loader, const oa_graph *graph) {
    for (size_t i = 0; i < oa__count_of(oa__given(loader->root, "graphs")); i++)
        if (loader->parts[i].graph == graph)
            return &loader->parts[i];
    return NULL;
}

oa_status oa__part_guard(oa__part *part, const oa_value *field, oa_error **err) {
    return oa_value_put(&part->guards, field, oa_value_new_null(), err);
}

/* The parent's field is a guard too, whether it fills the child's or is filled by it. */
static oa_status inherit_from(oa__part *part, const oa__child_def *child_def, oa_error **err) {
    const oa__part *child = part_of(part->loader, child_def->graph);
    const oa_value *guards = child ? child->guards : NULL;
    const oa_value *inputs = child_def->inputs.names;
    const oa_value *outputs = child_def->outputs.names;
    for (size_t i = 0; i < oa_value_count(inputs); i++)
        if (oa_value_find(guards, oa_value_key_at(inputs, i)))
            OA_TRY(oa__part_guard(part, oa_value_at(inputs, i), err));
    for (size_t i = 0; i < oa_value_count(outputs); i++)
        if (oa_value_find(guards, oa_value_at(outputs, i)))
            OA_TRY(oa__part_guard(part, oa_value_key_at(outputs, i), err));
    return OA_OK;
}

oa_status oa__part_inherit_guards(oa__part *part, oa_error **err) {
    for (size_t i = 0; i < part->graph->node_count; i++) {
        const oa__node *node = &part->graph->nodes[i];
        for (size_t child = 0; child < node->child_def_count; child++)
            OA_TRY(inherit_from(part, &node->child_defs[child], err));
    }
    return OA_OK;
}

static oa_status read_listed(const oa__part *part, oa__item *listed, oa_value **out,
                             oa_error **err) {
    for (size_t i = 0; i < listed->count; i++) {
        OA_TRY(oa__check_field(part, listed->entries[i].node, err));
        OA_TRY(oa_value_put(out, listed->entries[i].node->text, oa_value_new_null(), err));
    }
    return OA_OK;
}

oa_status oa__load_input(const oa__part *part, oa_value **out, oa_error **err) {
    oa__item *listed = oa__given(part->loader->root, "input");
    OA_AUTO(oa_value) named = NULL;
    if (listed)
        OA_TRY(read_listed(part, listed, &named, err));
    const oa__fields *fields = &part->graph->fields;
    *out = oa_value_new_list();
    for (size_t i = 0; i < fields->count; i++) {
        const oa_value *name = oa__fields_name(fields, i);
        bool required = fields->items[i].required;
        if (listed ? oa_value_find(named, name) != NULL
                   : required || !oa_value_find(part->guards, name))
            OA_TRY(oa_value_append(out, name, err));
        else if (required)
            return oa__refuse(part->loader, listed, err,
                              "\"%s\" has no default, so \"input\" must list it",
                              oa_value_string(name));
    }
    return OA_OK;
}

static bool lists(const oa_value *list, const oa_value *name) {
    for (size_t i = 0; i < oa_value_count(list); i++)
        if (oa_value_equal(oa_value_at(list, i), name))
            return true;
    return false;
}

oa_status oa_pipeline_check_input(const oa_pipeline *pipeline, const oa_value *input,
                                  oa_error **err) {
    if (!pipeline)
        return oa_fail(err, OA_ERR_INVALID, "an input can only be checked against a pipeline");
    const oa_value *allowed = oa_value_get(oa_pipeline_describe(pipeline), "input");
    const oa__fields *fields = &oa_pipeline_graph(pipeline)->fields;
    for (size_t i = 0; oa_value_key_at(input, i); i++) {
        const oa_value *name = oa_value_key_at(input, i);
        if (oa__fields_find(fields, name) != OA__NOT_FOUND && !lists(allowed, name))
            return oa_fail(err, OA_ERR_INVALID,
                           "a caller may not set the field \"%s\"; the pipeline's \"input\" lists "
                           "those that it may",
                           oa_value_string(name));
    }
    return OA_OK;
}
