/* Checks a map of the file against a table of the keys that it may have.
 *
 *     static const oa__key_rule rules[] = {{"graph", OA__TEXT, OA__REQUIRED}, {"into", OA__FIELD},
 * {0}}; OA_TRY(oa__read_keys(part, body, rules, &settings, err));
 */
#ifndef OA_PIPELINE_KEYS_H
#define OA_PIPELINE_KEYS_H

#include "pipeline/loader.h"

typedef enum oa__shape {
    OA__ANY,
    OA__TEXT,     /* any scalar, as it was spelled */
    OA__FIELD,    /* the name of one of the part's fields */
    OA__TEMPLATE, /* such text, or {file: PATH} */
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

/* A table ends with a rule that has no name. */
typedef struct oa__key_rule {
    const char *name;
    oa__shape shape;
    unsigned flags;
} oa__key_rule;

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
