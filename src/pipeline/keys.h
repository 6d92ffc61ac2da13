/* The tables of the keys that each map of a file may have. The loader checks a map against its
 * table, and the JSON Schema for editors is made from the same tables.
 *
 *     static const oa__key_rule rules[] = {
 *         {"graph", OA__TEXT, OA__REQUIRED, .help = "An entry of `graphs`."},
 *         {"limits", OA__MAP, .help = "Rate limits.", .map = OA__KEYS("limits", limit_rules)},
 *         {0},
 *     };
 *     OA_TRY(oa__read_keys(part, body, rules, &settings, err));
 *
 * After changing one: build/oa schema > packaging/pipeline.schema.json */
#ifndef OA_PIPELINE_KEYS_H
#define OA_PIPELINE_KEYS_H

#include "pipeline/loader.h"

typedef enum oa__shape {
    OA__ANY,
    OA__TEXT,     /* any scalar, as it was spelled */
    OA__FIELD,    /* the name of one of the part's fields */
    OA__TEMPLATE, /* such text, or {file: PATH} */
    OA__MESSAGE,  /* such a template, or a list of content blocks */
    OA__SCHEMA,   /* a JSON Schema, or the path of one. The setting is the schema, checked. */
    OA__BOOL,
    OA__COUNTING, /* an integer from 1 */
    OA__POSITIVE, /* a number above 0 */
    OA__AMOUNT,   /* a number from 0 */
    OA__MAP,
    OA__LIST,
    OA__TEXT_MAP, /* a map of OA__TEXT */
    OA__TEXT_LIST
} oa__shape;

enum {
    OA__REQUIRED = 1,
    /* `${VAR}` is replaced and takes the shape's type. What comes out empty counts as absent. */
    OA__EXPANDED = 2
};

/* Adds the node `name` to the part's builder. `body` is what stands under the kind's key. */
typedef oa_status oa__node_kind_fn(oa__part *part, const char *name, oa__item *body,
                                   oa_error **err);

typedef struct oa__key_map oa__key_map;

/* A table ends with a rule that has no name. oa__read_keys() looks at the first three fields, and
 * leaves what is inside a value to its caller. */
typedef struct oa__key_rule {
    const char *name;
    oa__shape shape;
    unsigned flags;
    const char *help;           /* a sentence or two for editors to show */
    const oa__key_map *map;     /* the keys of the value */
    const oa__key_map *items;   /* or of each item of the list that it is */
    const char *const *choices; /* the words that it may be; ends with NULL */
    const char *keywords;       /* JSON Schema, as a YAML map, for what the shape does not say */
    oa__node_kind_fn *add_node; /* for a kind of node, of which a node has exactly one */
} oa__key_rule;

/* One sort of map, as the JSON Schema describes it. */
struct oa__key_map {
    const char *name; /* of its definition there; NULL writes it out in place */
    const oa__key_rule *rules, *more;
    const oa__key_map *others;    /* the value of any other key; NULL if there can be none */
    const oa__key_map *otherwise; /* what a map is that lacks the first key of `rules` */
    const char *keywords;
};

/* For use in a table outside any function: a map with these fields, and one from any names to
 * these. */
#define OA__KEYS(...) (&(const oa__key_map){__VA_ARGS__})
#define OA__NAMED(map) OA__KEYS(.others = &(map))

/* The whole file, and the maps under its top-level keys. Each stands beside the code that reads it.
 */
extern const oa__key_map oa__file_map, oa__field_map, oa__node_map, oa__graph_map, oa__model_map,
    oa__tool_map, oa__prompt_backend_map, oa__telemetry_map, oa__migration_map, oa__check_map;

/* A NULL or blank `map` is an empty one, and a key left blank is absent.
 * `out`, which may be NULL, gets a map of what was given. It lives in the arena. */
OA_CHECKED oa_status oa__read_keys(const oa__part *part, oa__item *map, const oa__key_rule *rules,
                                   const oa_value **out, oa_error **err);
/* The same, with the keys of two tables. */
OA_CHECKED oa_status oa__read_more_keys(const oa__part *part, oa__item *map,
                                        const oa__key_rule *rules, const oa__key_rule *more,
                                        const oa_value **out, oa_error **err);
/* Which of the words in `choices`, which ends with NULL, a setting of `map` is. If the setting is
 * absent, `*index` stays as it was. */
OA_CHECKED oa_status oa__read_choice(const oa__part *part, oa__item *map, const oa_value *settings,
                                     const char *key, const char *const *choices, size_t *index,
                                     oa_error **err);
/* Appends such words to a list. */
OA_CHECKED oa_status oa__list_words(const char *const *words, oa_value **list, oa_error **err);

static inline const char *oa__setting_text(const oa_value *settings, const char *key) {
    return oa_value_string(oa_value_get(settings, key));
}
/* 0 if it is absent. */
static inline uint64_t oa__setting_count(const oa_value *settings, const char *key) {
    return (uint64_t)oa_value_int(oa_value_get(settings, key));
}
oa_switch oa__setting_switch(const oa_value *settings, const char *key);
/* Seconds as milliseconds, rounded up. 0 if it is absent. */
uint64_t oa__setting_ms(const oa_value *settings, const char *key);

#endif
