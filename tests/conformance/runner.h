/* What a driver, a directive or an assertion needs from the runner. README.md shows them in use.
 *
 * Each case runs in a process of its own, so a file may keep the case's state in static variables.
 * Every `const` pointer returned here lasts until the case ends, and is never yours to free.
 * Threads: all of it is synchronised, except matching, which belongs to the case's main thread. */
#ifndef CONFORMANCE_RUNNER_H
#define CONFORMANCE_RUNNER_H

#include <openarmature/openarmature.h>

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* ---- The fixture. ----
 * An `fx` is one place in the case. Taking its value marks it and all below it as read, and
 * whatever is unread at the end fails the case. Every function accepts NULL, an absent key. */
typedef struct fx fx;

/* The whole case, with the keys that its file shares between cases. */
const fx *fx_case(void);
const fx *fx_get(const fx *map, const char *key);
/* The first place at or below `from` that has this key. It marks nothing. */
const fx *fx_search(const fx *from, const char *key);
size_t fx_count(const fx *place);
const fx *fx_at(const fx *place, size_t index);
const fx *fx_next(const fx *place);
const fx *fx_parent(const fx *place);
/* In a list, the index as text. */
const char *fx_key(const fx *place);
/* Such as "expected/final_state/log/0". */
const char *fx_path(const fx *place);
oa_kind fx_kind(const fx *place);
/* The value, without marking it. */
const oa_value *fx_peek(const fx *place);
bool fx_was_read(const fx *place);

const oa_value *fx_value(const fx *place);
/* These give NULL, false or 0 for what is absent or null, and complain of any other kind. */
const char *fx_string(const fx *place);
bool fx_bool(const fx *place);
int64_t fx_int(const fx *place);
double fx_float(const fx *place);
/* Whether the place is this string. Only a match marks it. */
bool fx_is(const fx *place, const char *text);
/* The index of the string in `choices`, such as "fail_fast|collect". 0 if absent. */
int fx_choice(const fx *place, const char *choices);
/* OA_DEFAULT if absent. */
oa_switch fx_switch(const fx *place);

/* Visits the items of a list or the entries of a map. */
#define FX_EACH(item, place) for (const fx *item = fx_at(place, 0); item; item = fx_next(item))
/* Visits the items of a list value, or the values of a map. */
#define EACH(item, value)                                                                \
    for (const oa_value *item##_of = (value), *item = NULL; item##_of; item##_of = NULL) \
        for (size_t item##_index = 0; (item = oa_value_at(item##_of, item##_index)); item##_index++)

/* Such as "graph-engine", and "graph-engine/007-compile-errors/unreachable_node". */
const char *case_capability(void);
const char *case_id(void);
/* Whether a repair in deviations.yaml gives this case that flag. */
bool repaired(const char *flag);
/* Opens an empty store of the kind that --store chose. `options` may be NULL. */
oa_store *case_store(const oa_store_options *options);
/* An empty folder that is removed after the case. */
const char *case_folder(void);

/* ---- Failing. ---- */

/* Fails the case, which goes on. `place` may be NULL. */
void complain(const fx *place, const char *format, ...) OA_PRINTF(2, 3);
/* Fails the case and ends it. */
_Noreturn void give_up(const fx *place, const char *format, ...) OA_PRINTF(2, 3);
/* Gives up if a call fails: MUST(oa_value_parse_json(text, OA_TERMINATED, &value, WHY)). */
#define MUST(call) must(call, #call)
#define WHY must_error()
void must(oa_status status, const char *call);
oa_error **must_error(void);

/* ---- Things that last until the case ends. ---- */

/* Runs after the last assertion and before the leak check, latest first. */
void defer(oa_free_fn run, void *data);
/* Runs after all of those. */
void defer_last(oa_free_fn run, void *data);
/* Zeroed memory. */
void *scratch(size_t size);
/* Take over a reference. NULL gives NULL. */
const oa_value *keep(oa_value *value);
const oa_error *keep_error(oa_error *error);
#define PACK(...) keep(oa_value_pack(__VA_ARGS__))
const oa_value *boolean(bool truth);
const oa_value *integer(int64_t number);
const oa_value *count_of(const oa_value *value);
const oa_value *string(const char *text);
const char *text_of(const char *format, ...) OA_PRINTF(1, 2);
const char *json_of(const oa_value *value);
/* The text with its first `placeholder`, if it has one, replaced by a string. */
const char *fill_in(const char *text, const char *placeholder, const oa_value *string);
/* NULL unless the text is JSON. */
const oa_value *from_json(const char *text);
/* Point the variable, which may hold NULL, at a longer value. A NULL item is null. */
void push(const oa_value **list, const oa_value *item);
void put(const oa_value **map, const char *key, const oa_value *item);
/* Follows a path such as "usage/prompt_tokens" or "choices/0". */
const oa_value *dig(const oa_value *value, const char *path);
/* The items of a list whose `path` equals `wanted`, and each item's `path`. */
const oa_value *where(const oa_value *list, const char *path, const oa_value *wanted);
const oa_value *pluck(const oa_value *list, const char *path);
const oa_value *distinct(const oa_value *list);
const oa_value *last_of(const oa_value *list);
bool contains(const oa_value *list, const oa_value *item);
/* Absent or null. */
bool is_null(const oa_value *value);
bool is_uuid(const char *text);
/* strcmp() that accepts NULL, which equals nothing. */
bool same(const char *left, const char *right);

/* Named lists that any thread may add to. record() returns how many items came before. */
size_t record(const char *name, const oa_value *item);
/* Empty if nothing was recorded. The library's warnings are in "warnings". */
const oa_value *recorded(const char *name);

/* ---- Matching. ----
 * By default a list is complete and ordered, a map asserts the keys that it names, null matches an
 * absent key, numbers compare by value, and two strings of JSON are compared decoded.
 *
 * Tokens: <uuid>, <uuid-hex...>, <any-string>, <timestamp>, and <trace_id_...>, <span_id_...>,
 * <corr_id_...>, <invocation_id_...>, <call_id_...>, <tool_name_...>, <path_...>, which bind where
 * they first occur. {non_empty_string: true}. In an `errors_field`, {} is any record.
 *
 * `absent_keys` lists keys that its own map lacks, and KEY_absent_keys those that KEY's does.
 * A key that the observed map lacks may be one of its keys plus _present, _absent (true, or a list
 * of its keys), _mentions, _contains, _min, _one_of, _includes or _list_length. */
enum {
    MATCH_DOCUMENT = 1, /* null and absent differ */
    MATCH_CLOSED = 2,   /* a map has no keys but the named */
    MATCH_EXACT = MATCH_DOCUMENT | MATCH_CLOSED,
    MATCH_TYPED = 4,     /* 1 is not 1.0 */
    MATCH_UNORDERED = 8, /* this list, not those in it, pairs one to one in any order */
    MATCH_SOME = 16,     /* likewise, and it may have more items than expected */
    MATCH_VERBATIM = 32  /* two spellings of the same JSON differ */
};

/* How the entry with this key, which may be a glob, is matched at any depth outside an exact value:
 * under other flags, or by a function that is given the observed map that would hold it. A table of
 * rules ends with a NULL key. */
typedef struct match_rule {
    const char *key;
    unsigned flags;
    bool (*test)(const fx *expected, const oa_value *holder);
} match_rule;

/* Marks `expected` as read and says whether it matches. `rules` may be NULL. */
bool matches(const fx *expected, const oa_value *actual, unsigned flags, const match_rule *rules);
/* For a rule's test: says why it failed, in case that is reported. Returns false. */
bool mismatch(const fx *expected, const oa_value *actual);
/* Complain of a mismatch. An absent `expected` asserts nothing. */
void expect_with(const fx *expected, const oa_value *actual, unsigned flags,
                 const match_rule *rules);
void expect(const fx *expected, const oa_value *actual);
void expect_exactly(const fx *expected, const oa_value *actual);
/* What a token such as "<trace_id_parent>" is bound to, or NULL. */
const oa_value *bound(const char *token);

/* Checks `category` (of the error or of a cause), `message` and `cause_message` (of one of those),
 * `raised_from`, `transient`, `carries` (its fields) and `cause: {exception_type}`. Any other key
 * is left for the caller to read. */
void expect_error(const fx *expected, const oa_error *error);
/* Raises a mock's error: a message, or {message | message_repeat, category, transient,
 * error_type | exception_kind, cause}. */
oa_status raise_mock(const fx *spec, oa_error **err);
/* The string under `key`, or else what `key`_repeat: {char, bytes} spells. NULL if neither. */
const char *text_or_repeat(const fx *map, const char *key);

/* ---- Registering. ----
 * REGISTER(type, scope, {...}, {...}) at file level adds entries of any struct that begins with
 * `const char *name`, which may be a glob. `scope` is NULL, or the capabilities that the entries
 * serve, such as "harness harness-chat". A scoped entry hides one that is not, and an exact name
 * hides a glob. */
#define REGISTER(type, scope, ...) REGISTER_AT(__LINE__, type, scope, __VA_ARGS__)
#define REGISTER_AT(line, ...) REGISTER_AS(line, __VA_ARGS__)
#define REGISTER_AS(line, type, scope, ...)                          \
    __attribute__((constructor)) static void register_##line(void) { \
        static const type entries[] = {__VA_ARGS__};                 \
        for (size_t index = 0; index < COUNT(entries); index++)      \
            registry_add(#type, scope, &entries[index]);             \
    }                                                                \
    struct semicolon
#define FIND(type, name) ((const type *)registry_find(#type, name))
void registry_add(const char *type, const char *scope, const void *entry);
const void *registry_find(const char *type, const char *name);
/* The entries of a type that serve this case, one at a time from `*cursor` = 0, and then NULL. */
const void *registry_next(const char *type, size_t *cursor);

/* Runs a case of the capability that it is named after. */
typedef struct driver {
    const char *name;
    void (*run)(const fx *spec);
} driver;

/* A key of an `expected` block. Give `observe`, whose result is matched under `flags` and `rules`,
 * or else `check`. */
typedef struct assertion {
    const char *name;
    const oa_value *(*observe)(const fx *expected);
    unsigned flags;
    const match_rule *rules;
    void (*check)(const fx *expected);
} assertion;

/* A key of an `invariants` block that code checks. Names that only restate an assertion are listed
 * in invariants/CAPABILITY.yaml. A block that nothing has checked is checked when the driver ends.
 */
typedef assertion invariant;

/* Called when the driver has returned and the invariants are checked. Its name is only a label. */
typedef struct epilogue {
    const char *name;
    void (*run)(void);
} epilogue;

/* Checks one entry, or every entry of a map, by the assertion that its key names. */
void check_assertion(const fx *entry);
void check_assertions(const fx *block);
void check_invariant(const fx *entry);
void check_invariants(const fx *block);

#endif
