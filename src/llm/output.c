/* Parses a reply's text as JSON and validates it, finding it first if the model put a code fence or
 * other words around it. response.c calls it. It reads the text once, however many braces it has.
 */
#include "llm/output.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"

#include <string.h>

/* Whether a brace begins an object, and is not one of the surrounding prose. */
static bool opens_object(const char *brace) {
    char next = brace[1 + strspn(brace + 1, " \t\r\n")];
    return next == '"' || next == '}';
}

size_t oa__json_object_length(const char *text) {
    size_t depth = 0;
    bool quoted = false;
    for (size_t i = 0; text[i]; i++) {
        if (quoted && text[i] == '\\' && text[i + 1])
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
        else if (!quoted && text[i] == '{')
            depth++;
        else if (!quoted && text[i] == '}' && --depth == 0)
            return i + 1;
    }
    return 0;
}

/* The outermost objects in the text. What lies inside one that was cut off is no answer. */
static oa_value *find_objects(const char *text) {
    const char *thought = strstr(text, "</think>");
    oa_value *found = oa_value_new_list();
    for (const char *at = strchr(text, '{'); at; at = strchr(at, '{')) {
        size_t length = opens_object(at) ? oa__json_object_length(at) : 1;
        if (length == 0 && thought && at < thought)
            length = (size_t)(thought - at);
        else if (length == 0)
            break;
        if (length > 1 && (!thought || at + length > thought))
            oa__list_push(&found, oa__json_or_null(at, length));
        at += length;
    }
    return found;
}

/* If none fits, the violations are those of the last. */
static oa_status choose(const oa_value *objects, const oa__schema *schema, oa_value **out,
                        oa_error **err) {
    const oa_value *chosen = NULL;
    OA_AUTO(oa_error) fault = NULL;
    for (size_t i = 0; i < oa_value_count(objects); i++) {
        const oa_value *object = oa_value_at(objects, i);
        oa_error_free(OA_MOVE(fault));
        oa_status status = oa__schema_validate(schema, object, &fault);
        if (status == OA_ERR_NOMEM || status == OA_ERR_LIMIT)
            return oa__fail_again(err, fault);
        if (status == OA_OK && chosen)
            return oa_fail(err, OA_ERR_INVALID, "it has more than one object that fits the schema");
        if (status == OA_OK)
            chosen = object;
    }
    *out = oa_value_ref(chosen);
    return chosen ? OA_OK : oa__fail_again(err, fault);
}

oa_status oa__output_read(const oa_value *text, const oa__schema *schema, bool lenient,
                          oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) whole = NULL;
    OA_AUTO(oa_error) fault = NULL;
    oa_status status =
        oa_value_parse_json(oa_value_string(text), oa_value_count(text), &whole, &fault);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (status) {
        OA_AUTO(oa_value) objects = find_objects(lenient ? oa_value_string(text) : "");
        OA_TRY(oa__made(objects, err));
        if (oa_value_count(objects) > 0)
            return choose(objects, schema, out, err);
        return oa_error_wrap(err, oa__fail_again(err, fault), "it is not JSON");
    }
    if (oa__value_depth(whole) > OA__MESSAGE_MAX_DEPTH)
        return oa_fail(err, OA_ERR_LIMIT, "it nests more than %d deep", OA__MESSAGE_MAX_DEPTH);
    OA_TRY(oa__schema_validate(schema, whole, err));
    *out = OA_MOVE(whole);
    return OA_OK;
}
