/* Checks a map of the file against a table of the keys that it may have, and gives their values.
 * Most of the loader's files call it. What it gives lives in the arena. */
#include "pipeline/keys.h"

#include "graph/calls/replaying.h"
#include "pipeline/files/files.h"

#include <math.h>
#include <string.h>

/* Longer than anyone waits, and short enough to count in nanoseconds. */
#define MAX_SECONDS 1e9

static const char *const shape_names[] = {
    [OA__ANY] = "a value",
    [OA__TEXT] = "text",
    [OA__FIELD] = "the name of a field",
    [OA__TEMPLATE] = "text, or {file: PATH}",
    [OA__MESSAGE] = "text, {file: PATH} or a list of content blocks",
    [OA__SCHEMA] = "a map, or the path of a file",
    [OA__BOOL] = "true or false",
    [OA__COUNTING] = "a whole number from 1",
    [OA__POSITIVE] = "a number above 0",
    [OA__AMOUNT] = "a number, and not negative",
    [OA__MAP] = "a map",
    [OA__LIST] = "a list",
    [OA__TEXT_MAP] = "a map of text",
    [OA__TEXT_LIST] = "a list of text",
};

static bool fits(const oa_value *value, oa__shape shape) {
    oa_kind kind = oa_value_kind(value);
    bool is_number = kind == OA_KIND_INT || kind == OA_KIND_FLOAT;
    switch (shape) {
    case OA__MESSAGE: return kind != OA_KIND_MAP;
    case OA__SCHEMA: return kind == OA_KIND_MAP || kind == OA_KIND_STRING;
    case OA__TEXT:
    case OA__TEMPLATE:
    case OA__FIELD:
        return kind == OA_KIND_STRING && strlen(oa_value_string(value)) == oa_value_count(value);
    case OA__BOOL: return kind == OA_KIND_BOOL;
    case OA__COUNTING: return oa_value_int(value) >= 1;
    case OA__POSITIVE: return oa_value_float(value) > 0;
    case OA__AMOUNT: return is_number && oa_value_float(value) >= 0;
    case OA__MAP:
    case OA__TEXT_MAP: return kind == OA_KIND_MAP;
    case OA__LIST:
    case OA__TEXT_LIST: return kind == OA_KIND_LIST;
    default: return true;
    }
}

/* These keys say how to reach a server or a program, so a replay does without their variables. */
static bool is_unused_in_replay(const oa__loader *loader, const oa__key_rule *rule) {
    static const char *const names[] = {
        "base_url",        "url",    "headers", "env",     "command",     "api_key_env",
        "cloud",           "region", "project", "profile", "api_version", "api_key_command",
        "credentials_file"};
    for (size_t i = 0; i < OA__COUNT(names); i++)
        if (strcmp(rule->name, names[i]) == 0)
            return oa__recording_replays(loader->options.recording);
    return false;
}

static oa_value *stand_in(const oa__key_rule *rule) {
    if (rule->shape == OA__TEXT_MAP)
        return oa_value_new_map();
    return rule->shape == OA__TEXT_LIST ? oa_value_pack("[s]", "false")
                                        : oa_value_new_string("http://" OA__NO_HOST);
}

/* The item's value as the rule's type, where it can be that. */
static oa_status convert(const oa__loader *loader, oa__item *item, const oa__key_rule *rule,
                         oa_value **out, oa_error **err) {
    bool wants_text =
        rule->shape == OA__TEXT || rule->shape == OA__FIELD || rule->shape == OA__TEMPLATE;
    if (wants_text && item->text && !oa__is(item, OA_KIND_STRING)) {
        *out = oa_value_ref(item->text);
        return OA_OK;
    }
    if (!(rule->flags & OA__EXPANDED)) {
        *out = oa_value_ref(item->value);
        return OA_OK;
    }
    OA_AUTO(oa_value) expanded = NULL;
    oa_status status = oa__expand(loader, item, &expanded, err);
    if (status == OA_ERR_INVALID && is_unused_in_replay(loader, rule)) {
        if (err)
            oa_error_free(OA_MOVE(*err));
        *out = stand_in(rule);
        return oa__made(*out, err);
    }
    OA_TRY(status);
    if (item->text && expanded != item->value && !wants_text && oa_value_count(expanded))
        return oa__locate_error(loader, item, oa__yaml_resolve(expanded, out, err), err);
    *out = OA_MOVE(expanded);
    return OA_OK;
}

static bool came_out_empty(const oa_value *value, const oa__key_rule *rule) {
    return (rule->flags & OA__EXPANDED) && oa__value_is(value, "");
}

static oa_status read_value(const oa__part *part, oa__item *item, const oa__key_rule *rule,
                            oa_value **value, oa_error **err) {
    OA_TRY(convert(part->loader, item, rule, value, err));
    bool takes_file = rule->shape == OA__TEMPLATE || rule->shape == OA__MESSAGE;
    if (came_out_empty(*value, rule) || (takes_file && oa__file_reference(item)))
        return OA_OK;
    if (!fits(*value, rule->shape))
        return oa__refuse(part->loader, item, err, "\"%s\" must be %s", rule->name,
                          shape_names[rule->shape]);
    if (rule->shape == OA__FIELD)
        return oa__check_field(part, item, err);
    if (rule->shape == OA__SCHEMA)
        return oa__load_schema(part->loader, item, value, err);
    bool holds_text = rule->shape == OA__TEXT_MAP || rule->shape == OA__TEXT_LIST;
    for (size_t i = 0; holds_text && i < item->count; i++) {
        oa__item *inner = item->entries[i].node;
        if (!inner->text)
            return oa__refuse(part->loader, inner, err, "\"%s\" must be %s", rule->name,
                              shape_names[rule->shape]);
        if (!oa__is(inner, OA_KIND_STRING))
            OA_TRY(oa_value_set_at(value, i, inner->text, err));
    }
    return OA_OK;
}

static oa_status read_rules(const oa__part *part, oa__item *map, const oa__key_rule *rule,
                            oa_value **settings, oa_error **err) {
    for (; rule && rule->name; rule++) {
        oa__item *item = oa__given(map, rule->name);
        OA_AUTO(oa_value) value = NULL;
        if (item)
            OA_TRY(read_value(part, item, rule, &value, err));
        if (value && !came_out_empty(value, rule))
            OA_TRY(oa_value_set(settings, rule->name, value, err));
        else if (map && (rule->flags & OA__REQUIRED))
            return oa__refuse(part->loader, item ? item : map, err, "\"%s\" is missing here",
                              rule->name);
    }
    return OA_OK;
}

static bool has_rule(const oa__key_rule *rule, oa__item *key) {
    for (; rule && rule->name; rule++)
        if (oa__value_is(key->text, rule->name))
            return true;
    return false;
}

static oa_status list_names(const oa__key_rule *rule, oa_value **names, oa_error **err) {
    for (; rule && rule->name; rule++)
        OA_TRY(oa_value_append_take(names, OA_TEMP(oa_value_new_string(rule->name)), err));
    return OA_OK;
}

static oa_status refuse_key(const oa__loader *loader, oa__yaml_entry entry,
                            const oa__key_rule *rules, const oa__key_rule *more, oa_error **err) {
    OA_AUTO(oa_value) names = NULL;
    OA_TRY(list_names(rules, &names, err));
    OA_TRY(list_names(more, &names, err));
    const char *name = oa__text_of(entry.key);
    if (oa__value_is(entry.node->text, "") && strpbrk(name, " >"))
        return oa__refuse(loader, entry.key, err,
                          "unknown key \"%.80s\"; inside { }, quote text that has a comma", name);
    return oa__locate_error(loader, entry.key, oa__fail_unknown("key", name, names, err), err);
}

oa_status oa__read_more_keys(const oa__part *part, oa__item *map, const oa__key_rule *rules,
                             const oa__key_rule *more, const oa_value **out, oa_error **err) {
    if (!oa__is(map, OA_KIND_MAP) && !oa__is(map, OA_KIND_NULL))
        return oa__refuse(part->loader, map, err, "this must be a map, with keys such as \"%s\"",
                          rules->name);
    for (size_t i = 0; i < oa__count_of(map); i++)
        if (!has_rule(rules, map->entries[i].key) && !has_rule(more, map->entries[i].key))
            return refuse_key(part->loader, map->entries[i], rules, more, err);
    OA_AUTO(oa_value) settings = oa_value_new_map();
    OA_TRY(read_rules(part, map, rules, &settings, err));
    OA_TRY(read_rules(part, map, more, &settings, err));
    if (!out)
        return OA_OK;
    *out = settings;
    return oa__arena_keep_value(part->loader->arena, OA_MOVE(settings), err);
}

oa_status oa__read_keys(const oa__part *part, oa__item *map, const oa__key_rule *rules,
                        const oa_value **out, oa_error **err) {
    return oa__read_more_keys(part, map, rules, NULL, out, err);
}

oa_status oa__list_words(const char *const *words, oa_value **list, oa_error **err) {
    for (; *words; words++)
        OA_TRY(oa_value_append_take(list, OA_TEMP(oa_value_new_string(*words)), err));
    return OA_OK;
}

oa_status oa__read_choice(const oa__part *part, oa__item *map, const oa_value *settings,
                          const char *key, const char *const *choices, size_t *index,
                          oa_error **err) {
    const char *word = oa__setting_text(settings, key);
    if (!word)
        return OA_OK;
    OA_AUTO(oa_value) known = NULL;
    for (size_t i = 0; choices[i]; i++) {
        if (!strcmp(word, choices[i])) {
            *index = i;
            return OA_OK;
        }
    }
    OA_TRY(oa__list_words(choices, &known, err));
    return oa__locate_error(part->loader, oa__yaml_get(map, key),
                            oa__fail_unknown(key, word, known, err), err);
}

oa_switch oa__setting_switch(const oa_value *settings, const char *key) {
    const oa_value *value = oa_value_get(settings, key);
    if (!value)
        return OA_DEFAULT;
    return oa_value_bool(value) ? OA_ON : OA_OFF;
}

uint64_t oa__setting_ms(const oa_value *settings, const char *key) {
    return (uint64_t)ceil(fmin(oa_value_float(oa_value_get(settings, key)), MAX_SECONDS) * 1000);
}
