/* Reads and checks the scripted provider's replies, from a value or a file. scripted.c calls it
 * when a model is opened, and then assumes that every reply is well formed. */
#include "base/memory.h"
#include "base/value/builders.h"
#include "llm/scripted.h"

#define KIND(kind) (1U << OA_KIND_##kind)

typedef struct key {
    const char *name;
    unsigned kinds;
    bool required;
    const struct key *keys; /* of a map, or of each map in a list; NULL: any */
} key;

static const key when_keys[] = {{"contains", KIND(STRING)},
                                {"system", KIND(STRING)},
                                {"role", KIND(STRING)},
                                {"turn", KIND(INT)},
                                {NULL}};
static const key call_keys[] = {{"name", KIND(STRING), .required = true},
                                {"arguments", KIND(MAP)},
                                {"id", KIND(STRING)},
                                {NULL}};
static const key usage_keys[] = {{"prompt_tokens", KIND(INT) | KIND(NULL)},
                                 {"completion_tokens", KIND(INT) | KIND(NULL)},
                                 {NULL}};
static const key error_keys[] = {{"status", KIND(INT), .required = true},
                                 {"type", KIND(STRING)},
                                 {"message", KIND(STRING)},
                                 {"retry_after_s", KIND(INT) | KIND(FLOAT)},
                                 {NULL}};
static const key reply_keys[] = {{"when", KIND(MAP), .keys = when_keys},
                                 {"times", KIND(INT)},
                                 {"text", KIND(STRING)},
                                 {"json", KIND(MAP) | KIND(LIST)},
                                 {"tool_calls", KIND(LIST), .keys = call_keys},
                                 {"error", KIND(MAP), .keys = error_keys},
                                 {"reasoning", KIND(STRING)},
                                 {"finish_reason", KIND(STRING)},
                                 {"usage", KIND(MAP), .keys = usage_keys},
                                 {"delay_ms", KIND(INT)},
                                 {NULL}};

static oa_status check_map(const oa_value *map, const key *keys, oa_error **err);

static oa_status check_value(const oa_value *value, const key *rule, oa_error **err) {
    if (!(rule->kinds & (1U << oa_value_kind(value))))
        return oa_fail(err, OA_ERR_INVALID, "expected %s, found %s",
                       oa_kind_name((oa_kind)(31 - __builtin_clz(rule->kinds))),
                       oa_kind_name(oa_value_kind(value)));
    if (oa_value_float(value) < 0)
        return oa_fail(err, OA_ERR_INVALID, "it cannot be negative");
    if (rule->keys && oa_value_kind(value) == OA_KIND_MAP)
        return check_map(value, rule->keys, err);
    for (size_t i = 0; rule->keys && i < oa_value_count(value); i++)
        OA_TRY(check_map(oa_value_at(value, i), rule->keys, err));
    return OA_OK;
}

static oa_status unknown_key(const oa_value *name, const key *keys, oa_error **err) {
    OA__BUFFER(known);
    for (const key *rule = keys; rule->name; rule++)
        oa__buffer_format(&known, "%s%s", rule == keys ? "" : ", ", rule->name);
    OA_TRY(oa__buffer_check(&known, err));
    return oa_fail(err, OA_ERR_INVALID, "unknown key \"%s\"; the keys are %s",
                   oa_value_string(name), known.bytes);
}

static oa_status check_map(const oa_value *map, const key *keys, oa_error **err) {
    if (oa_value_kind(map) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "expected a map, found %s",
                       oa_kind_name(oa_value_kind(map)));
    for (size_t i = 0; i < oa_value_count(map); i++) {
        const key *rule = keys;
        while (rule->name && !oa__value_is(oa_value_key_at(map, i), rule->name))
            rule++;
        if (!rule->name)
            return unknown_key(oa_value_key_at(map, i), keys, err);
        oa_status status = check_value(oa_value_at(map, i), rule, err);
        if (status)
            return oa_error_wrap(err, status, "%s", rule->name);
    }
    for (const key *rule = keys; rule->name; rule++)
        if (rule->required && !oa_value_get(map, rule->name))
            return oa_fail(err, OA_ERR_INVALID, "\"%s\" is missing", rule->name);
    return OA_OK;
}

static oa_status check_reply(const oa_value *reply, oa_error **err) {
    OA_TRY(check_map(reply, reply_keys, err));
    bool text = oa_value_get(reply, "text");
    bool json = oa_value_get(reply, "json");
    bool answers = text || json || oa_value_get(reply, "tool_calls");
    bool fails = oa_value_get(reply, "error");
    if (answers == fails || (text && json))
        return oa_fail(err, OA_ERR_INVALID, "give one of text, json and error, or tool_calls");
    return OA_OK;
}

static oa_status read_replies(const oa_value *script, oa_value **out, oa_error **err) {
    const oa_value *given = oa_value_count(script) == 1 && oa_value_get(script, "replies")
                                ? oa_value_get(script, "replies")
                                : script;
    if (oa_value_kind(given) != OA_KIND_LIST || oa_value_count(given) == 0)
        return oa_fail(err, OA_ERR_INVALID, "expected a list of one or more replies");
    OA_AUTO(oa_value) replies = NULL;
    for (size_t i = 0; i < oa_value_count(given); i++) {
        const oa_value *item = oa_value_at(given, i);
        OA_AUTO(oa_value) reply =
            oa_value_string(item) ? oa_value_pack("{s:v}", "text", item) : oa_value_ref(item);
        OA_TRY(oa__made(reply, err));
        oa_status status = check_reply(reply, err);
        if (status)
            return oa_error_wrap(err, status, "reply %zu", i + 1);
        OA_TRY(oa_value_append(&replies, reply, err));
    }
    *out = OA_MOVE(replies);
    return OA_OK;
}

oa_status oa__script_load(const oa_provider_options *options, oa_value **out, oa_error **err) {
    if (!options->replies == !options->replies_file)
        return oa_fail(err, OA_ERR_INVALID, "a scripted model needs replies, or a file of them");
    if (options->replies)
        return read_replies(options->replies, out, err);
    OA__BUFFER(text);
    OA_TRY(oa__buffer_read_file(&text, options->replies_file, OA__SCRIPT_MAX_BYTES, err));
    OA_AUTO(oa_value) script = NULL;
    /* libyaml refuses the surrogate pairs that JSON writers escape emoji with. */
    oa_status status = oa_value_parse_json(oa__buffer_text(&text), text.length, &script, NULL);
    if (status)
        status = oa_value_parse_yaml(oa__buffer_text(&text), text.length, &script, err);
    if (status == OA_OK)
        status = read_replies(script, out, err);
    if (status == OA_OK || status == OA_ERR_NOMEM || !err)
        return status;
    /* A new error, so that the parser's line and column are not taken for the caller's file's. */
    return oa_fail(err, status, "%s: %s", options->replies_file, oa_error_summary(*err));
}
