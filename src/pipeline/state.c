/* Loads a graph's `state` key, and checks the references that nodes make to its fields. graphs.c
 * loads the state before any node, so the nodes' files can assume that it is known. */
#include "graph/build/builder.h"
#include "pipeline/keys.h"

#include <string.h>

static const char *const reducers[] = {"last_write_wins", "append",       "merge",
                                       "concat_flatten",  "merge_all",    "bounded_append",
                                       "dedupe_append",   "merge_by_key", NULL};

static const oa__key_rule reducer_rules[] = {
    {"max_len", OA__COUNTING, .help = "For `bounded_append`: how many of the last items to keep."},
    {"key", OA__TEXT,
     .help = "For `dedupe_append` and `merge_by_key`: the entry that identifies an item."},
    {0},
};
static const oa__key_map reducer_map = {"reducer_settings", reducer_rules,
                                        .keywords = "{type: [object, 'null']}"};

static oa_status load_reducer(const oa__part *part, oa__item *item, oa_field_options *options,
                              oa_error **err) {
    oa__item *name = item;
    if (oa__is(item, OA_KIND_MAP) && item->count == 1) {
        const oa_value *settings = NULL;
        name = item->entries[0].key;
        OA_TRY(oa__read_keys(part, item->entries[0].node, reducer_rules, &settings, err));
        options->max_len = oa_value_int(oa_value_get(settings, "max_len"));
        options->key = oa__setting_text(settings, "key");
    }
    options->reducer = name->text ? oa_reducer_find(oa__text_of(name)) : NULL;
    if (options->reducer)
        return OA_OK;
    OA_AUTO(oa_value) known = NULL;
    OA_TRY(oa__list_words(reducers, &known, err));
    return oa__look_up(part->loader, name, "reducer", known, NULL, err);
}

/* The builder judges a type. This only adds a suggestion for a single word. */
static oa_status check_type_word(const oa__part *part, oa__item *type, oa_error **err) {
    if (type->text && strpbrk(oa__text_of(type), "<{? "))
        return OA_OK;
    OA_AUTO(oa_value) known = oa_value_pack("[ssssssss]", "string", "int", "float", "bool", "file",
                                            "any", "list", "dict");
    OA_TRY(oa__made(known, err));
    return oa__look_up(part->loader, type, "type", known, NULL, err);
}

#define TYPE_EXAMPLES "examples: [string, int, float, bool, file, any, list, list<string>, dict]"

static const oa__key_rule field_rules[] = {
    {"type", OA__TEXT, OA__REQUIRED,
     .help = "Such as `int`, `list<T>`, `dict<string,T>` or a record. A `?` after it allows null.",
     .keywords = "{type: string, " TYPE_EXAMPLES "}"},
    {"default", OA__ANY,
     .help = "The value to start from. A field without one is a required input."},
    {"reducer", OA__ANY, .help = "How a write changes the field. By default it replaces the value.",
     .choices = reducers, .map = &reducer_map},
    {"session", OA__BOOL, .help = "Keep the field in a session."},
    {0},
};
const oa__key_map oa__field_map = {"field", field_rules,
                                   .keywords = "{type: [string, object], " TYPE_EXAMPLES "}"};

static oa_status load_field(const oa__part *part, oa__yaml_entry field, oa_error **err) {
    oa_field_options options = {0};
    oa__item *type = field.node;
    if (oa__is(field.node, OA_KIND_MAP)) {
        OA_TRY(oa__read_keys(part, field.node, field_rules, NULL, err));
        type = oa__given(field.node, "type");
        options.default_value = oa_value_get(field.node->value, "default");
    }
    if (oa__given(field.node, "reducer"))
        OA_TRY(load_reducer(part, oa__given(field.node, "reducer"), &options, err));
    OA_TRY(check_type_word(part, type, err));
    oa_builder_add_field(part->builder, oa__text_of(field.key), oa__text_of(type), &options);
    return OA_OK;
}

oa_status oa__load_state(const oa__part *part, oa_error **err) {
    for (size_t i = 0; i < oa__count_of(part->state); i++)
        OA_TRY(load_field(part, part->state->entries[i], err));
    return OA_OK;
}

oa_status oa__check_field(const oa__part *part, oa__item *name, oa_error **err) {
    return oa__look_up(part->loader, name, "field", oa__value_of(part->state), NULL, err);
}

oa_status oa__check_target(const oa__part *part, oa__item *body, const char *key, oa_kind kind,
                           oa_error **err) {
    oa__item *name = oa__given(body, key);
    if (!name || !oa__builder_is_open(part->builder))
        return OA_OK;
    const oa__fields *fields = &part->builder->graph->fields;
    const oa__state_field *field = &fields->items[oa__fields_find(fields, name->text)];
    const oa_reducer *reducer = field->reduction.reducer;
    if (reducer->update_kind != OA_KIND_NULL && reducer->update_kind != kind)
        return oa__refuse(
            part->loader, name, err,
            "\"%s\" writes a value of type %s, but this field's reducer, %s, takes a %s", key,
            oa_kind_name(kind), reducer->name, oa_kind_name(reducer->update_kind));
    oa_kind held = reducer->value_kind == OA_KIND_NULL ? kind : reducer->value_kind;
    if (!oa__type_admits(field->type, held))
        return oa__refuse(part->loader, name, err,
                          "\"%s\" needs a field of type %s, but this one is of type %s", key,
                          oa_kind_name(held), oa_value_string(field->spelling));
    return OA_OK;
}

static oa_status check_mapping(oa__item *mapping, const oa__part *to, const oa__part *from,
                               oa_error **err) {
    for (size_t i = 0; i < oa__count_of(mapping); i++) {
        OA_TRY(oa__check_field(to, mapping->entries[i].key, err));
        OA_TRY(oa__check_field(from, mapping->entries[i].node, err));
    }
    return OA_OK;
}

oa_status oa__check_projections(const oa__part *parent, const oa__part *child, oa__item *body,
                                const char *outputs_key, oa_error **err) {
    OA_TRY(check_mapping(oa__given(body, "inputs"), child, parent, err));
    return check_mapping(oa__given(body, outputs_key), parent, child, err);
}
