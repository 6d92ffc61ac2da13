/* The versions, replies and HTTP headers of the Model Context Protocol. link.c, server.c and
 * pipeline/mcp/ call it. It knows of no connection, and assumes nothing about a tool's schema. */
#include "tool/mcp/protocol.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "schema/schema.h"

#include <math.h>
#include <string.h>

#define BASE64_OPENING "=?base64?"
#define BASE64_CLOSING "?="
/* The largest integer that every implementation reads exactly. A larger one gets no header. */
#define MAX_SAFE_INTEGER 9007199254740991.0

const char *oa__mcp_handshake_version(const oa_value *version) {
    /* They do not differ in anything that tools rely on. */
    static const char *const versions[] = {OA__MCP_HANDSHAKE_VERSION, "2025-06-18", "2025-03-26",
                                           "2024-11-05"};
    for (size_t i = 0; i < OA__COUNT(versions); i++)
        if (oa__value_is(version, versions[i]))
            return versions[i];
    return NULL;
}

oa_value *oa__mcp_implementation(void) {
    return oa_value_pack("{s:s, s:s}", "name", "openarmature-c", "version", OA_VERSION);
}

oa_value *oa__mcp_result_reply(const oa_value *id, const oa_value *result) {
    return result ? oa_value_pack("{s:s, s:v, s:v}", "jsonrpc", "2.0", "id", id, "result", result)
                  : NULL;
}

oa_value *oa__mcp_error_reply(const oa_value *id, int code, const char *message) {
    return oa_value_pack("{s:s, s:v, s:{s:i, s:s}}", "jsonrpc", "2.0", "id", id, "error", "code",
                         code, "message", message);
}

/* Whether the text arrives unchanged as a header's value, and is not mistaken for an encoded one.
 */
static bool is_plain(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || (unsigned char)text[i] > '~')
            return false;
    return length > 0 && text[0] != ' ' && text[length - 1] != ' ' &&
           strncmp(text, BASE64_OPENING, strlen(BASE64_OPENING)) != 0;
}

/* A value that is absent, or has no form as a header, adds none. */
static oa_status add_header(oa_value **headers, const char *name, const oa_value *value,
                            oa_error **err) {
    OA__BUFFER(text);
    const char *string = oa_value_string(value);
    if (string && is_plain(string, oa_value_count(value))) {
        oa__buffer_append_text(&text, value);
    } else if (string) {
        oa__buffer_append_string(&text, BASE64_OPENING);
        oa__base64_append(&text, string, oa_value_count(value));
        oa__buffer_append_string(&text, BASE64_CLOSING);
    } else if (oa_value_kind(value) == OA_KIND_BOOL) {
        oa__buffer_append_string(&text, oa_value_bool(value) ? "true" : "false");
    } else if (oa__schema_is_integer(value) && fabs(oa_value_float(value)) <= MAX_SAFE_INTEGER) {
        oa__text_append_int(&text, (int64_t)oa_value_float(value));
    } else {
        return OA_OK;
    }
    return oa_value_set_take(headers, name, OA_TEMP(oa__buffer_value(&text)), err);
}

/* Marks count only on a chain of `properties` from the root. */
static oa_status add_marked(oa_value **headers, const oa_value *schema, const oa_value *given,
                            oa_error **err) {
    const oa_value *properties = oa_value_get(schema, "properties");
    for (size_t i = 0; i < oa_value_count(properties); i++) {
        const oa_value *property = oa_value_at(properties, i);
        const oa_value *argument = oa_value_find(given, oa_value_key_at(properties, i));
        const char *mark = oa_value_string(oa_value_get(property, "x-mcp-header"));
        OA_TRY(add_marked(headers, property, argument, err));
        if (!mark)
            continue;
        OA__AUTO(char) name = oa__format("Mcp-Param-%s", mark);
        OA_TRY(oa__made(name, err));
        OA_TRY(add_header(headers, name, argument, err));
    }
    return OA_OK;
}

oa_status oa__mcp_request_headers(const oa_value *request, const oa_value *parameters,
                                  oa_value **out, oa_error **err) {
    const oa_value *params = oa_value_get(request, "params");
    OA_AUTO(oa_value) headers = NULL;
    OA_TRY(add_header(&headers, "Mcp-Method", oa_value_get(request, "method"), err));
    if (oa__field_is(request, "method", "tools/call"))
        OA_TRY(add_header(&headers, "Mcp-Name", oa_value_get(params, "name"), err));
    OA_TRY(add_marked(&headers, parameters, oa_value_get(params, "arguments"), err));
    *out = OA_MOVE(headers);
    return OA_OK;
}

/* `taken` has the marks so far as its keys, in lower case. */
static oa_status check_mark(const oa_value *property, oa_value **taken, oa_error **err) {
    const oa_value *mark = oa_value_get(property, "x-mcp-header");
    if (!mark)
        return OA_OK;
    OA__AUTO(char) name = oa__strdup(oa_value_string(mark) ? oa_value_string(mark) : "");
    OA_TRY(oa__made(name, err));
    for (char *at = name; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~");
    if (length == 0 || length != oa_value_count(mark) || oa_value_get(*taken, name))
        return oa_fail(err, OA_ERR_INVALID, "an x-mcp-header is repeated, or no name of a header");
    if (!oa__field_is(property, "type", "string") && !oa__field_is(property, "type", "integer") &&
        !oa__field_is(property, "type", "boolean"))
        return oa_fail(err, OA_ERR_INVALID, "x-mcp-header needs a string, integer or boolean");
    return oa_value_set(taken, name, mark, err);
}

static oa_status check_marks(const oa_value *schema, oa_value **taken, oa_error **err) {
    const oa_value *properties = oa_value_get(schema, "properties");
    for (size_t i = 0; i < oa_value_count(properties); i++) {
        OA_TRY(check_mark(oa_value_at(properties, i), taken, err));
        OA_TRY(check_marks(oa_value_at(properties, i), taken, err));
    }
    return OA_OK;
}

oa_status oa__mcp_check_header_marks(const oa_value *parameters, oa_error **err) {
    OA_AUTO(oa_value) taken = NULL;
    return check_marks(parameters, &taken, err);
}
