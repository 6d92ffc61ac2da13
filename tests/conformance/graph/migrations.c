/* The named migrations of checkpoints and sessions. */
#include "parts.h"

typedef enum action {
    ADD_FIELD,
    ADD_TO_VALUE,
    MULTIPLY_VALUE,
    PASS,
    RAISE,
    FORBIDDEN
} action;

static const struct named_migration {
    const char *name;
    action does;
    const char *field, *text;
    int64_t number;
} known[] = {{"add_new_field_default", ADD_FIELD, "new_field", "v2_default"},
             {"add_v2_field", ADD_FIELD, "v2_field", "v2_default"},
             {"add_v3_field", ADD_FIELD, "v3_field", "v3_default"},
             {"add_ten_to_value", ADD_TO_VALUE, "value", .number = 10},
             {"multiply_value_by_two", MULTIPLY_VALUE, "value", .number = 2},
             {"identity_passthrough", PASS},
             {"raises_keyerror", RAISE},
             {"irrelevant", FORBIDDEN},
             {"should_not_run", FORBIDDEN}};

static const struct named_migration *migration_of(const fx *spec) {
    for (size_t i = 0; i < COUNT(known); i++)
        if (fx_is(fx_get(spec, "migrate"), known[i].name))
            return &known[i];
    give_up(spec, "no migration has this name");
}

static oa_status migrate(oa_migration *migration, oa_value **state, void *data, oa_error **err) {
    (void)migration;
    const struct named_migration *named = migration_of(data);
    record("migrations", string(text_of("%s->%s", fx_string(fx_get(data, "from_version")),
                                        fx_string(fx_get(data, "to_version")))));
    int64_t value = oa_value_int(oa_value_get(*state, "value"));
    switch (named->does) {
    case ADD_FIELD: return oa_value_set(state, named->field, string(named->text), err);
    case ADD_TO_VALUE:
        return oa_value_set(state, named->field, integer(value + named->number), err);
    case MULTIPLY_VALUE:
        return oa_value_set(state, named->field, integer(value * named->number), err);
    case RAISE:
        return oa_fail_with(err, OA_ERR_FAILED, &(oa_error_options){.type = "KeyError"},
                            "no such key");
    case FORBIDDEN: complain(data, "must not run"); return OA_OK;
    default: return OA_OK;
    }
}

static void add_migrations(oa_builder *builder, const fx *list) {
    bool of_sessions = same(fx_key(list), "session_migrations");
    FX_EACH (spec, list) {
        migration_of(spec);
        (of_sessions ? oa_builder_add_session_migration : oa_builder_add_migration)(
            builder, fx_string(fx_get(spec, "from_version")), fx_string(fx_get(spec, "to_version")),
            migrate, (void *)spec);
    }
}

static const oa_value *migrations_run(const fx *expected) {
    (void)expected;
    return recorded("migrations");
}

static const oa_value *migration_count(const fx *expected) {
    return count_of(migrations_run(expected));
}

REGISTER(case_directive, NULL, {"migrations", .build = add_migrations},
         {"session_migrations", .build = add_migrations});
REGISTER(assertion, NULL, {"migrations_run", migrations_run});
REGISTER(invariant, NULL, {"migration_count", migration_count},
         {"migration_invocation_count", migration_count});
