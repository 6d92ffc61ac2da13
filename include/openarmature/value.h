/** @file
 *  Values: immutable, reference-counted JSON with exact 64-bit integers, counted strings and maps
 *  that keep their order. State, metadata, messages and records are all values.
 *
 *      OA_AUTO(oa_value) user = oa_value_pack("{s:s, s:[i, i]}", "name", "Ada", "scores", 9, 7);
 *      OA_TRY(oa_value_set_take(&user, "admin", OA_TEMP(oa_value_new_bool(true)), err));
 *      puts(oa_value_string(oa_value_get(user, "name")));
 *
 *  Whatever can be made can be saved and loaded again unchanged, because these are settled here:
 *  NaN and the infinities become null; `1.0` stays a float and `1` an integer; bytes that are not
 *  UTF-8 become U+FFFD; NUL is an ordinary character; nesting stops at OA_VALUE_MAX_DEPTH.
 *
 *  Threads: immutable.
 */
#ifndef OPENARMATURE_VALUE_H
#define OPENARMATURE_VALUE_H

#include <openarmature/error.h>

OA_BEGIN_DECLS

/** How many lists and maps may enclose one another. */
#define OA_VALUE_MAX_DEPTH 512

/** Passes a value that you have just made to a `_take` function. C only. */
#define OA_TEMP(value) (&(oa_value *){(value)})

typedef enum oa_kind {
    OA_KIND_NULL = 0,
    OA_KIND_BOOL = 1,
    OA_KIND_INT = 2,
    OA_KIND_FLOAT = 3,
    OA_KIND_STRING = 4,
    OA_KIND_LIST = 5,
    OA_KIND_MAP = 6
} oa_kind;

/* Making. NULL means out of memory, and every function that stores a value reports a NULL one as
 * OA_ERR_NOMEM, so a nested expression needs one check. Null, booleans and the empty list and map
 * never fail. */

OA_API oa_value *oa_value_new_null(void);
OA_API oa_value *oa_value_new_bool(bool boolean);
OA_API oa_value *oa_value_new_int(int64_t integer);
OA_API oa_value *oa_value_new_float(double number);
/** @param text NULL gives null. */
OA_API oa_value *oa_value_new_string(const char *text);
/** A string that may hold NUL. */
OA_API oa_value *oa_value_new_text(const char *bytes, size_t length);
OA_API oa_value *oa_value_new_list(void);
OA_API oa_value *oa_value_new_map(void);

/** Makes a value from a picture of it. Spaces, commas and colons are ignored.
 *
 *  | letter | argument | gives |
 *  |---|---|---|
 *  | `n` | | null |
 *  | `b` | `int` | a boolean |
 *  | `i`, `I` | `int`, `int64_t` | an integer |
 *  | `f` | `double` | a float |
 *  | `s` | `const char *` | a string or a key; null for NULL |
 *  | `v` | `const oa_value *` | that value, referenced; null for NULL |
 *  | `t` | `oa_value *` | that value, taken even on failure; NULL fails the call |
 *  | `[...]`, `{s:...}` | | a list, a map |
 *
 *  After `s` or `v`, a `?` leaves the item or entry out when the argument is NULL.
 *  @return NULL if memory ran out, the picture is malformed or the result is too deep. */
OA_API oa_value *oa_value_pack(const char *format, ...);

/** Gives `value` again, with a reference that you own. NULL gives NULL. */
OA_API oa_value *oa_value_ref(const oa_value *value);
OA_API void oa_value_free(oa_value *value);
OA_DEFINE_AUTO(oa_value);

/* Reading. NULL reads as null, and a value of another kind gives false, 0 or NULL, so lookups can
 * be chained. */

OA_API oa_kind oa_value_kind(const oa_value *value);
/** The name that state types use: "null", "bool", "int", "float", "string", "list" or "dict". */
OA_API const char *oa_kind_name(oa_kind kind);
OA_API bool oa_value_bool(const oa_value *value);
OA_API int64_t oa_value_int(const oa_value *value);
/** A float, or an integer converted to one. */
OA_API double oa_value_float(const oa_value *value);
/** A string's UTF-8 bytes, with a NUL after the last. */
OA_API const char *oa_value_string(const oa_value *value);
/** The bytes of a string, the items of a list or the entries of a map. */
OA_API size_t oa_value_count(const oa_value *value);
/** An item of a list, or the value of a map's entry. NULL past the end. */
OA_API const oa_value *oa_value_at(const oa_value *value, size_t index);
/** The key of a map's entry, as a string value. NULL past the end. */
OA_API const oa_value *oa_value_key_at(const oa_value *map, size_t index);
/** NULL if the key is absent, which differs from a null value. */
OA_API const oa_value *oa_value_get(const oa_value *map, const char *key);
/** Like oa_value_get(), for a key that is a string value and so may hold NUL. */
OA_API const oa_value *oa_value_find(const oa_value *map, const oa_value *key);
/** Equality as JSON: `1` equals `1.0`, and keys may be in any order. NULL equals only NULL. */
OA_API bool oa_value_equal(const oa_value *left, const oa_value *right);

/* Deriving. Each of these points your variable at a changed value. Whoever else holds the old one
 * still sees it unchanged, and the two share most of their memory. What you borrowed through the
 * variable is no longer yours to read. On failure the variable is as it was. A variable that
 * holds NULL counts as an empty list or map. */

OA_API OA_CHECKED oa_status oa_value_append(oa_value **list, const oa_value *item, oa_error **err);
OA_API OA_CHECKED oa_status oa_value_append_take(oa_value **list, oa_value **item, oa_error **err);
/** Replaces the entry where it stands, or adds it at the end. */
OA_API OA_CHECKED oa_status oa_value_set(oa_value **map, const char *key, const oa_value *item,
                                         oa_error **err);
OA_API OA_CHECKED oa_status oa_value_set_take(oa_value **map, const char *key, oa_value **item,
                                              oa_error **err);
/** Like oa_value_set(), for a key that is a string value. */
OA_API OA_CHECKED oa_status oa_value_put(oa_value **map, const oa_value *key, const oa_value *item,
                                         oa_error **err);
/** Replaces an item of a list, or the value of a map's entry. */
OA_API OA_CHECKED oa_status oa_value_set_at(oa_value **value, size_t index, const oa_value *item,
                                            oa_error **err);
/** Appends every item of another list, or sets every entry of another map. NULL adds nothing. */
OA_API OA_CHECKED oa_status oa_value_extend(oa_value **value, const oa_value *more, oa_error **err);
/** An absent key is no error. Takes time in proportion to the size of the map. */
OA_API OA_CHECKED oa_status oa_value_remove(oa_value **map, const char *key, oa_error **err);
/** Keeps the items from `start` up to, but without, `end`. Both are clamped to the list. */
OA_API OA_CHECKED oa_status oa_value_slice(oa_value **list, size_t start, size_t end,
                                           oa_error **err);

/* Text. A parse error names the line and column, which are also its fields `line` and `column`,
 * and never quotes the text. */

/** Parses one JSON document, after an optional byte order mark. An integer that does not fit in
 *  64 bits becomes the nearest float. Text that is not UTF-8 is refused.
 *  @param length In bytes, or OA_TERMINATED. */
OA_API OA_CHECKED oa_status oa_value_parse_json(const char *text, size_t length, oa_value **out,
                                                oa_error **err);
/** Parses one YAML document under the 1.2 core schema. A repeated key is refused. */
OA_API OA_CHECKED oa_status oa_value_parse_yaml(const char *text, size_t length, oa_value **out,
                                                oa_error **err);

/** Flags for oa_value_to_json(). With none, the text is compact and keys keep their order. */
enum {
    OA_JSON_SORTED = 1,  /**< Keys in code point order. */
    OA_JSON_INDENTED = 2 /**< Two spaces for each level. */
};
/** @param[out] out A string value. Numbers take the shortest form that reads back the same. */
OA_API OA_CHECKED oa_status oa_value_to_json(const oa_value *value, unsigned flags, oa_value **out,
                                             oa_error **err);
/** Writes compact JSON and a newline. */
OA_API OA_CHECKED oa_status oa_value_print(const oa_value *value, FILE *stream, oa_error **err);

OA_END_DECLS

#endif
