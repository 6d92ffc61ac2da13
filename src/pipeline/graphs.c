/* Builds and compiles the outermost graph and the entries of `graphs`. pipeline.c calls it, and so
 * does a node that names a graph, which is compiled when it is first named. */
#include "graph/build/builder.h"
#include "pipeline/nodes/node.h"
#include "provider/failure.h"

static const oa__key_rule rules[] = {
    {"state", OA__MAP, .help = "The fields of the state, by name.",
     .map = OA__NAMED(oa__field_map)},
    {"entry", OA__TEXT, OA__REQUIRED, .help = "The name of the first node."},
    {"nodes", OA__MAP, OA__REQUIRED, .help = "The nodes, by name.", .map = OA__NAMED(oa__node_map)},
    {0},
};
const oa__key_map oa__graph_map = {"graph", rules};

oa_status oa__part_build(oa__part *part, const char *name, oa__item *definition, oa_error **err) {
    part->state = oa__given(definition, "state");
    part->nodes = oa__given(definition, "nodes");
    part->builder = oa_builder_new(name);
    OA_TRY(oa__made(part->builder, err));
    oa__arena_share(part->loader->arena, part->builder);
    oa__builder_never_collect(part->builder, oa__error_needs_a_person);
    oa__builder_share_fields_both_ways(part->builder);
    oa_builder_set_resume_mode(part->builder, OA_RESUME_TREE);
    OA_TRY(oa__load_state(part, err));
    oa__item *entry = part->entry = oa__given(definition, "entry");
    OA_TRY(oa__look_up(part->loader, entry, "node", part->nodes->value, NULL, err));
    oa_builder_set_entry(part->builder, oa__text_of(entry));
    OA_TRY(oa__load_team(part, err));
    for (size_t i = 0; i < part->nodes->count; i++)
        OA_TRY(oa__load_node(part, part->nodes->entries[i], err));
    return OA_OK;
}

static oa__item *key_named_by(oa__item *map, const oa_error *error, const char *field) {
    const char *name = oa__setting_text(oa_error_fields(error), field);
    return name ? oa__yaml_key(map, name) : NULL;
}

oa_status oa__part_compile(oa__part *part, oa__item *definition, oa_error **err) {
    oa_status status = oa_builder_compile(part->builder, &part->graph, err);
    if (status == OA_OK)
        return oa__part_inherit_guards(part, err);
    oa__item *culprit = key_named_by(part->nodes, *err, "node");
    if (!culprit)
        culprit = key_named_by(part->state, *err, "field");
    return oa__locate_error(part->loader, culprit ? culprit : definition, status, err);
}

static oa_status load_part(oa__part *part, oa__item *name, oa__item *definition, oa_error **err) {
    oa__loader *loader = part->loader;
    if (part->builder)
        return oa__refuse(loader, name, err,
                          "the graph \"%s\" would contain itself; to repeat, loop with \"next\"",
                          oa__text_of(name));
    if (++loader->depth >= OA_GRAPH_MAX_DEPTH)
        return oa__refuse(loader, name, err, "graphs are nested more than %d deep",
                          OA_GRAPH_MAX_DEPTH);
    OA_TRY(oa__read_keys(part, definition, rules, NULL, err));
    OA_TRY(oa__part_build(part, oa__text_of(name), definition, err));
    loader->depth--;
    return oa__part_compile(part, definition, err);
}

oa_status oa__part_find(oa__loader *loader, oa__item *name, const oa__part **out, oa_error **err) {
    oa__item *graphs = oa__given(loader->root, "graphs");
    size_t index = 0;
    OA_TRY(oa__look_up(loader, name, "graph", oa__value_of(graphs), &index, err));
    oa__part *part = &loader->parts[index];
    part->loader = loader;
    *out = part;
    return part->graph ? OA_OK : load_part(part, name, graphs->entries[index].node, err);
}
