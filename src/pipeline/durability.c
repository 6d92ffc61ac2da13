/* Loads what a file says about stored runs: `version`, `migrations`, `record` and sessions.
 * pipeline.c calls it, after the outermost graph's builder is made and before that is compiled. */
#include "pipeline/keys.h"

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

oa_status oa__read_isolate_by(const oa__loader *loader, oa_value **out, oa_error **err) {
    oa__item *given = oa__given(loader->root, "isolate_by");
    *out = given ? oa_value_new_list() : NULL;
    for (size_t i = 0; i < oa__count_of(given); i++)
        OA_TRY(oa_value_append(out, given->entries[i].node->text, err));
    return OA_OK;
}

static oa_status load_isolate_by(oa__loader *loader, oa_error **err) {
    OA_AUTO(oa_value) keys = NULL;
    OA_TRY(oa__read_isolate_by(loader, &keys, err));
    if (keys)
        oa_builder_set_isolate_by(loader->main.builder, keys);
    return OA_OK;
}

bool oa__records_calls(const oa__loader *loader) {
    const oa__item *record = oa__given(loader->root, "record");
    return !record || oa_value_bool(record->value);
}

static oa_status load_call_options(oa__loader *loader, oa_error **err) {
    oa__item *record = oa__given(loader->root, "record");
    oa_call_options options = {.record = oa__records_calls(loader) ? OA_ON : OA_OFF,
                               .cache = loader->options.cache,
                               .recording = loader->options.recording};
    if (options.record == OA_OFF && options.cache == OA_ON)
        return oa__refuse(loader, record, err,
                          "the cache answers from the record of calls, and this keeps none");
    oa_builder_set_call_options(loader->main.builder, &options);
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
        oa__item *name = oa__given(loader->root, "sessions");
        oa_session_options options = {.fields = field_list,
                                      .name = name ? oa_value_string(name->text) : NULL};
        oa_builder_set_session_store(part->builder, loader->options.store, &options);
    }
    OA_TRY(load_isolate_by(loader, err));
    OA_TRY(load_call_options(loader, err));
    return oa__load_migrations(part, field_map, err);
}
