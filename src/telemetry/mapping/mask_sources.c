/* Picks out of a call's payload or a state the texts that an error must not repeat. gate.c calls
 * it. It leaves out the words of the protocol, since an error needs those to say what is wrong. */
#include "telemetry/mapping/mask_sources.h"

#include "base/format/json.h"
#include "base/value/value.h"

#include <string.h>

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz_"

/* `order_id` or `maxItems`, but not `Alice` or an address. */
static bool is_plain_name(const oa_value *key) {
    const char *text = oa_value_string(key);
    return strspn(text, LOWER_CASE) > 0 &&
           strspn(text, LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == oa_value_count(key);
}

static void add_number(oa__mask *mask, const oa_value *number) {
    OA__BUFFER(text);
    oa__json_write(&text, number, 0);
    mask->failed |= text.failed;
    oa__mask_add_source(mask, oa__buffer_text(&text), text.length);
}

static void add_data(oa__mask *mask, const oa_value *data, bool may_hold_json);

/* An error about a reply or a result that is JSON quotes its values one by one. */
static void add_string(oa__mask *mask, const oa_value *string, bool may_hold_json) {
    const char *text = oa_value_string(string);
    oa__mask_add_source(mask, text, oa_value_count(string));
    if (!may_hold_json || (*text != '{' && *text != '['))
        return;
    OA_AUTO(oa_value) parsed = NULL;
    mask->failed |=
        oa_value_parse_json(text, oa_value_count(string), &parsed, NULL) == OA_ERR_NOMEM;
    add_data(mask, parsed, false);
}

static void add_data(oa__mask *mask, const oa_value *data, bool may_hold_json) {
    switch (oa_value_kind(data)) {
    case OA_KIND_STRING: add_string(mask, data, may_hold_json); return;
    case OA_KIND_INT:
    case OA_KIND_FLOAT: add_number(mask, data); return;
    default: break;
    }
    for (size_t i = 0; i < oa_value_count(data); i++) {
        const oa_value *key = oa_value_key_at(data, i);
        if (key && !is_plain_name(key))
            add_string(mask, key, false);
        add_data(mask, oa_value_at(data, i), may_hold_json);
    }
}

void oa__mask_add_data(oa__mask *mask, const oa_value *data) {
    add_data(mask, data, true);
}

static bool is_protocol(const oa_value *key) {
    return oa__value_is(key, "role") || oa__value_is(key, "type") || oa__value_is(key, "id") ||
           oa__value_is(key, "tool_call_id") || oa__value_is(key, "media_type") ||
           oa__value_is(key, "byte_count");
}

void oa__mask_add_messages(oa__mask *mask, const oa_value *messages) {
    if (oa_value_kind(messages) != OA_KIND_LIST && oa_value_kind(messages) != OA_KIND_MAP) {
        oa__mask_add_data(mask, messages);
        return;
    }
    for (size_t i = 0; i < oa_value_count(messages); i++) {
        const oa_value *key = oa_value_key_at(messages, i);
        if (oa__value_is(key, "arguments"))
            oa__mask_add_data(mask, oa_value_at(messages, i));
        else if (!is_protocol(key))
            oa__mask_add_messages(mask, oa_value_at(messages, i));
    }
}

static void gather_keys(oa__mask *mask, const oa_value *data, oa_value **keys) {
    for (size_t i = 0; oa_value_at(data, i); i++) {
        if (oa_value_key_at(data, i))
            mask->failed |=
                oa_value_put(keys, oa_value_key_at(data, i), oa_value_new_null(), NULL) != OA_OK;
        gather_keys(mask, oa_value_at(data, i), keys);
    }
}

void oa__mask_add_undeclared_keys(oa__mask *mask, const oa_value *data, const oa_value *schema) {
    if (!schema)
        return;
    OA_AUTO(oa_value) declared = NULL;
    OA_AUTO(oa_value) written = NULL;
    gather_keys(mask, schema, &declared);
    gather_keys(mask, data, &written);
    for (size_t i = 0; i < oa_value_count(written); i++)
        if (!oa_value_find(declared, oa_value_key_at(written, i)))
            add_string(mask, oa_value_key_at(written, i), false);
}

void oa__mask_add_misfit_reply(oa__mask *mask, const oa_value *text, const oa_value *schema) {
    if (!schema || !oa_value_string(text))
        return;
    /* It may stand in a code fence, or among other words. */
    const char *first = strchr(oa_value_string(text), '{');
    const char *last = strrchr(oa_value_string(text), '}');
    if (!first || !last || last < first)
        return;
    OA_AUTO(oa_value) reply = NULL;
    mask->failed |=
        oa_value_parse_json(first, (size_t)(last + 1 - first), &reply, NULL) == OA_ERR_NOMEM;
    oa__mask_add_undeclared_keys(mask, reply, schema);
    add_data(mask, reply, false);
}
