/* Loads and runs a `suspend` node, which pauses the run until a signal. node.c calls it. The signal
 * may set the `accept` fields and no others. */
#include "pipeline/nodes/node.h"

typedef struct suspend_node {
    const oa__templated *signal_id;
    const oa__templated *metadata;
    oa_value *schema;
} suspend_node;

static oa_status run(oa_step *step, oa_error **err) {
    const suspend_node *node = oa_step_data(step);
    OA_AUTO(oa_value) id = NULL;
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(oa__templated_render(node->signal_id, oa_step_state(step), NULL, &id, err));
    OA_TRY(oa__templated_render(node->metadata, oa_step_state(step), NULL, &metadata, err));
    return oa_step_suspend(step, id ? oa_value_string(id) : oa_step_node_name(step),
                           &(oa_suspend_options){.metadata = metadata, .schema = node->schema},
                           err);
}

/* The engine checks the fields' types when it merges the signal. */
static oa_status load_schema(oa__part *part, oa__item *accept, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) properties = oa_value_new_map();
    for (size_t i = 0; i < oa__count_of(accept); i++) {
        oa__item *field = accept->entries[i].node;
        OA_TRY(oa__check_field(part, field, err));
        OA_TRY(oa__part_guard(part, field->text, err));
        OA_TRY(oa_value_put(&properties, field->text, oa_value_new_map(), err));
    }
    *out = oa_value_pack("{s:s, s:v, s:b}", "type", "object", "properties", properties,
                         "additionalProperties", false);
    return oa__arena_keep_value(part->loader->arena, *out, err);
}

static const oa__key_rule rules[] = {
    {"signal_id", OA__TEXT, .help = "What the run waits for. By default the node's name."},
    {"metadata", OA__ANY, .help = "Shown to whoever answers.",
     .keywords = "{type: [object, string]}"},
    {"accept", OA__LIST, .help = "The fields that the signal may set.",
     .keywords = "{items: {type: string}}"},
    {0},
};
const oa__key_map oa__suspend_map = {"suspend", rules, .keywords = "{type: [object, 'null']}"};

oa_status oa__add_suspend_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    OA_TRY(oa__read_keys(part, body, rules, NULL, err));
    suspend_node *node = OA__ARENA_NEW(part->loader->arena, suspend_node);
    OA_TRY(oa__made(node, err));
    OA_TRY(oa__templated_load(part, oa__given(body, "signal_id"), OA__TEMPLATE_TEXT,
                              &node->signal_id, err));
    OA_TRY(oa__templated_load(part, oa__given(body, "metadata"), OA__TEMPLATE_VALUE,
                              &node->metadata, err));
    OA_TRY(load_schema(part, oa__given(body, "accept"), &node->schema, err));
    part->pause = body;
    oa_builder_add_node(part->builder, name, run, node);
    return OA_OK;
}
