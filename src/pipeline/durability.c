/* Loads what a file says about stored runs: `version`, `migrations` and the fields of a session.
 * pipeline.c calls it, after the outermost graph's builder is made and before that is compiled. */
#include "pipeline/keys.h"
#include "pipeline/templated.h"

typedef struct file_migration {
    const oa_value *settings;
    const oa__templated *set;
    const oa_value *session_fields; /* the keys of a map */
} file_migration;

/* Every template reads the state as it was stored. Only the fields in `kept` are set. */
static oa_status apply(const file_migration *plan, const oa_value *kept, oa_value **state,
                       oa_error **err) {
    OA_AUTO(oa_value) stored = oa_value_ref(*state);
    const oa_value *drop = oa_value_get(plan->settings, "drop");
    for (size_t i = 0; i < oa_value_count(drop); i++)
        OA_TRY(oa_value_remove(state, oa_value_string(oa_value_at(drop, i)), err));
    const oa_value *set = oa_value_get(plan->settings, "set");
    for (size_t i = 0; i < oa_value_count(set); i++) {
        const oa_value *field = oa_value_key_at(set, i);
        if (kept && !oa_value_find(kept, field))
            continue;
        OA_AUTO(oa_value) value = NULL;
        OA_TRY(oa__templated_render(oa__templated_at(plan->set, i), stored, NULL, &value, err));
        OA_TRY(oa_value_put(state, field, value, err));
    }
    return OA_OK;
}

static oa_status migrate_run(oa_migration *migration, oa_value **state, void *data,
                             oa_error **err) {
    const file_migration *plan = data;
    if (oa_migration_depth(migration) > 0)
        return OA_OK;
    const oa_value *renames = oa_value_get(plan->settings, "rename_nodes");
    for (size_t i = 0; i < oa_value_count(renames); i++)
        OA_TRY(oa_migration_rename_node(migration, oa_value_string(oa_value_key_at(renames, i)),
                                        oa_value_string(oa_value_at(renames, i)), err));
    return apply(plan, NULL, state, err);
}

static oa_status migrate_session(oa_migration *migration, oa_value **state, void *data,
                                 oa_error **err) {
    (void)migration;
    const file_migration *plan = data;
    return apply(plan, plan->session_fields, state, err);
}

/* Its fields and nodes may be those of any version, so their names are not checked. */
static oa_status load_migration(const oa__part *part, oa__item *item,
                                const oa_value *session_fields, oa_error **err) {
    static const oa__key_rule rules[] = {
        {"from", OA__TEXT, OA__REQUIRED}, {"to", OA__TEXT, OA__REQUIRED}, {"set", OA__MAP},
        {"drop", OA__TEXT_LIST},          {"rename_nodes", OA__TEXT_MAP}, {0}};
    file_migration *plan = OA__ARENA_NEW(part->loader->arena, file_migration);
    OA_TRY(oa__made(plan, err));
    plan->session_fields = session_fields;
    OA_TRY(oa__read_keys(part, item, rules, &plan->settings, err));
    oa__templated_options options = {.form = OA__TEMPLATE_VALUE, .any_name = true};
    OA_TRY(oa__templated_load_with(part, oa__given(item, "set"), &options, &plan->set, err));
    const char *from = oa__setting_text(plan->settings, "from");
    const char *to = oa__setting_text(plan->settings, "to");
    oa_builder_add_migration(part->builder, from, to, migrate_run, plan);
    oa_builder_add_session_migration(part->builder, from, to, migrate_session, plan);
    return OA_OK;
}

static oa_status find_session_fields(oa__item *state, oa_value **list, oa_value **map,
                                     oa_error **err) {
    for (size_t i = 0; i < oa__count_of(state); i++) {
        oa__yaml_entry field = state->entries[i];
        oa__item *mark = oa__given(field.node, "session");
        if (mark ? !oa_value_bool(mark->value) : !oa__value_is(field.key->text, "messages"))
            continue;
        OA_TRY(oa_value_append(list, field.key->text, err));
        OA_TRY(oa_value_put(map, field.key->text, oa_value_new_null(), err));
    }
    return OA_OK;
}

oa_status oa__load_durability(oa__loader *loader, const char *version, oa_error **err) {
    const oa__part *part = &loader->main;
    OA_AUTO(oa_value) field_list = oa_value_new_list();
    OA_AUTO(oa_value) field_map = oa_value_new_map();
    OA_TRY(find_session_fields(part->state, &field_list, &field_map, err));
    OA_TRY(oa__arena_keep_value(loader->arena, oa_value_ref(field_map), err));
    oa_builder_set_schema_version(part->builder, version);
    if (loader->options.store) {
        oa_builder_set_checkpointer(part->builder, loader->options.store);
        oa_builder_set_session_store(part->builder, loader->options.store,
                                     &(oa_session_options){.fields = field_list});
    }
    oa__item *migrations = oa__given(loader->root, "migrations");
    for (size_t i = 0; i < oa__count_of(migrations); i++)
        OA_TRY(load_migration(part, migrations->entries[i].node, field_map, err));
    return OA_OK;
}
