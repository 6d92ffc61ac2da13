/* Loads and runs a `suspend` node, which waits until a signal comes or its time is up. node.c calls
 * it. The signal may set the `accept` fields and no others. */
#include "graph/run/invocation.h"
#include "pipeline/nodes/node.h"

typedef struct suspend_node {
    const oa__templated *signal_id;
    const oa__templated *metadata;
    const oa__templated *on_expiry;
    oa_value *schema;
    double expires_s;
} suspend_node;

static oa_status run(oa_step *step, oa_error **err) {
    const suspend_node *node = oa_step_data(step);
    OA_AUTO(oa_value) id = NULL;
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(oa__templated_render(node->signal_id, oa_step_state(step), NULL, &id, err));
    OA_TRY(oa__templated_render(node->metadata, oa_step_state(step), NULL, &metadata, err));
    OA_AUTO(oa_value) on_expiry = NULL;
    OA_TRY(oa__templated_render(node->on_expiry, oa_step_state(step), NULL, &on_expiry, err));
    /* A value that does not fit must fail now, and not when nobody is there to see it. */
    OA_AUTO(oa_value) expired = oa_value_ref(oa_step_state(step));
    OA_TRY(oa__state_overlay(step->dispatch->fields, &expired, on_expiry, err));
    oa_suspend_options options = {.metadata = metadata,
                                  .schema = node->schema,
                                  .expires_s = node->expires_s,
                                  .expired_signal = on_expiry};
    return oa_step_suspend(step, id ? oa_value_string(id) : oa_step_node_name(step), &options, err);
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

static oa_status load_expiry(oa__part *part, oa__item *body, const oa_value *settings,
                             suspend_node *node, oa_error **err) {
    oa__item *fields = oa__given(body, "on_expiry");
    node->expires_s = oa_value_float(oa_value_get(settings, "expires_s"));
    if (fields && !oa__given(body, "expires_s"))
        return oa__refuse(part->loader, fields, err, "\"on_expiry\" needs \"expires_s\"");
    for (size_t i = 0; i < oa__count_of(fields); i++)
        OA_TRY(oa__check_field(part, fields->entries[i].key, err));
    return oa__templated_load(part, fields, OA__TEMPLATE_VALUE, &node->on_expiry, err);
}

static const oa__key_rule rules[] = {
    {"signal_id", OA__TEXT, .help = "What the run waits for. By default the node's name."},
    {"metadata", OA__ANY, .help = "Shown to whoever answers.",
     .keywords = "{type: [object, string]}"},
    {"accept", OA__LIST, .help = "The fields that the signal may set.",
     .keywords = "{items: {type: string}}"},
    {"expires_s", OA__POSITIVE, OA__EXPANDED,
     .help = "After this many seconds the wait ends, and the run goes on with no signal."},
    {"on_expiry", OA__MAP, .help = "Fields to set if the wait expires, in place of a signal's."},
    {0},
};
const oa__key_map oa__suspend_map = {"suspend", rules, .keywords = "{type: [object, 'null']}"};

oa_status oa__add_suspend_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, body, rules, &settings, err));
    suspend_node *node = OA__ARENA_NEW(part->loader->arena, suspend_node);
    OA_TRY(oa__made(node, err));
    OA_TRY(oa__templated_load(part, oa__given(body, "signal_id"), OA__TEMPLATE_TEXT,
                              &node->signal_id, err));
    OA_TRY(oa__templated_load(part, oa__given(body, "metadata"), OA__TEMPLATE_VALUE,
                              &node->metadata, err));
    OA_TRY(load_schema(part, oa__given(body, "accept"), &node->schema, err));
    OA_TRY(load_expiry(part, body, settings, node, err));
    oa_builder_add_node(part->builder, name, run, node);
    return OA_OK;
}
