/* The `state` of a graph: its fields, their reducers and its version. */
#include "parts.h"

static const char *type_of(const fx *field) {
    static const char *const aliases[][2] = {{"str", "string"},
                                             {"record", "any"},
                                             {"list<error_entry>", "list<dict>"},
                                             {"list[ChatMessage]", "list<dict>"}};
    const char *type = fx_string(fx_get(field, "type"));
    for (size_t i = 0; i < COUNT(aliases); i++)
        if (same(type, aliases[i][0]))
            return aliases[i][1];
    return type;
}

/* A name, or {name: {max_len | key}}. */
static void read_reducer(const fx *reducer, oa_field_options *options) {
    const fx *factory = fx_at(reducer, 0);
    const char *name = factory ? fx_key(factory) : fx_string(reducer);
    const fx *arguments = fx_get(reducer, name);
    options->reducer = oa_reducer_find(name);
    options->max_len = fx_int(fx_get(arguments, "max_len"));
    options->key = fx_string(fx_get(arguments, "key"));
    if (!options->reducer)
        give_up(reducer, "no reducer has this name");
}

static oa_status replace(oa_value **value, const oa_value *update, void *data, oa_error **err) {
    (void)data, (void)err;
    oa_value_free(*value);
    *value = oa_value_ref(update);
    return OA_OK;
}

void add_state(oa_builder *builder, const fx *state) {
    FX_EACH (field, fx_get(state, "fields")) {
        oa_field_options options = {0};
        if (!fx_bool(fx_get(field, "required")))
            options.default_value = fx_value(fx_get(field, "default"));
        if (fx_get(field, "reducer"))
            read_reducer(fx_get(field, "reducer"), &options);
        if (fx_is(fx_get(field, "alt_reducer"), "last_write_wins"))
            options.reduce_fn = replace;
        oa_builder_add_field(builder, fx_key(field), type_of(field), &options);
    }
    if (fx_get(state, "schema_version"))
        oa_builder_set_schema_version(builder, fx_string(fx_get(state, "schema_version")));
}
