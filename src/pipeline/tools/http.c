/* Loads an entry of `tools` that is an HTTP request. tools.c calls it. It sends nothing, and
 * assumes that whatever the request takes from the environment is a credential, save a server's
 * address. */
#include "base/value/builders.h"
#include "pipeline/checks/checks.h"
#include "pipeline/tools/kinds.h"

#include <string.h>

/* In an address, a segment or a query value of this length is no word but a token. */
#define MIN_TOKEN_LENGTH 16

static const oa__key_rule request_rules[] = {
    {"url", OA__TEXT, OA__REQUIRED,
     .help = "A template over the arguments. Values are percent-encoded, and follow the host."},
    {"method", OA__TEXT, OA__EXPANDED, .help = "GET by default, or POST if there is `json`."},
    {"headers", OA__TEXT_MAP, .help = "Headers, whose values are templates."},
    {"query", OA__MAP, .help = "Parameters added to the URL, whose strings are templates."},
    {"json", OA__ANY,
     .help =
         "The body, whose strings are templates. POST, PUT and PATCH default to the arguments."},
    {0},
};

const oa__key_rule oa__http_tool_rules[] = {
    {"http", OA__MAP, OA__REQUIRED, .help = "The request that a call makes.",
     .map = OA__KEYS("http_request", request_rules)},
    OA__TOOL_DESCRIPTION_RULE,
    {"parameters", OA__SCHEMA, OA__EXPANDED,
     .help = "The JSON Schema of the arguments, or the path of one. By default, a string for each "
             "name in the request."},
    OA__TOOL_TIMEOUT_RULE,
    OA__TOOL_OUTPUT_RULE,
    {0},
};

/* A result may well hold links to its own server, so only a password or a token in its address is
 * secret. */
static void add_secrets_of_address(const char *authority, const char *end, oa_value **secrets) {
    const char *path = authority + strcspn(authority, "/?");
    for (const char *at = authority; at < end; at++) {
        size_t length = strcspn(at, ":@/?&=");
        if (at < path ? at[length] == '@' : length >= MIN_TOKEN_LENGTH)
            oa__list_push(secrets, oa_value_new_text(at, length));
        at += length;
    }
}

/* `values` are those of the variables in the request. One such as "Bearer KEY" gives both itself
 * and its key. NULL if memory ran out. */
static oa_value *list_secrets(const oa_value *values, const char *url) {
    const char *scheme_end = url ? strstr(url, "://") : NULL;
    const char *authority = scheme_end ? scheme_end + strlen("://") : "";
    const char *host = authority + strcspn(authority, "@/?");
    host = *host == '@' ? host + 1 : authority;
    oa_value *secrets = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(values); i++) {
        const char *text = oa_value_string(oa_value_at(values, i));
        const char *place = scheme_end ? strstr(url, text) : NULL;
        if (place && place < host + strcspn(host, "/?") && place + strlen(text) > host) {
            add_secrets_of_address(authority, place + strlen(text), &secrets);
            continue;
        }
        oa__list_push(&secrets, oa_value_ref(oa_value_at(values, i)));
        if (strrchr(text, ' '))
            oa__list_push(&secrets, oa_value_new_string(strrchr(text, ' ') + 1));
    }
    return secrets;
}

static oa_status check_request(oa__loader *loader, oa__item *request, const oa_value *settings,
                               oa_error **err) {
    const oa_value *parameters = oa_value_get(settings, "parameters");
    OA_AUTO(oa_value) known = parameters ? oa_value_new_map() : NULL;
    if (parameters) {
        OA_TRY(oa_value_extend(&known, oa_value_get(parameters, "properties"), err));
        OA_TRY(oa_value_extend(&known, oa_value_get(settings, "bind"), err));
    }
    return oa__check_tool_templates(loader, request, known, err);
}

static oa_status fill_in(const oa__loader *loader, oa__item *request, oa_value **filled,
                         oa_value **secrets, oa_error **err) {
    static const char *const keys[] = {"url", "headers", "query", "json"};
    OA_AUTO(oa_value) variables = NULL;
    for (size_t i = 0; i < OA__COUNT(keys); i++) {
        OA_AUTO(oa_value) value = NULL;
        if (!oa__given(request, keys[i]))
            continue;
        OA_TRY(
            oa__expand_in_templates(loader, oa__given(request, keys[i]), &value, &variables, err));
        OA_TRY(oa_value_set(filled, keys[i], value, err));
    }
    *secrets = list_secrets(variables, oa__setting_text(*filled, "url"));
    return oa__made(*secrets, err);
}

oa_status oa__load_http_tool(oa__loader *loader, oa__yaml_entry entry, const oa_value *settings,
                             oa__tool_source *out, oa_error **err) {
    oa__item *request = oa__given(entry.node, "http");
    const oa_value *written = NULL;
    OA_TRY(oa__read_keys(&loader->main, request, request_rules, &written, err));
    OA_TRY(check_request(loader, request, settings, err));
    OA_AUTO(oa_value) filled = NULL;
    OA_AUTO(oa_value) secrets = NULL;
    OA_TRY(fill_in(loader, request, &filled, &secrets, err));
    /* A header such as `X-Version: 2` is text, as it was spelled. */
    OA_AUTO(oa_value) headers = oa_value_ref(oa_value_get(written, "headers"));
    for (size_t i = 0; i < oa_value_count(headers); i++)
        if (oa_value_string(oa_value_at(oa_value_get(filled, "headers"), i)))
            OA_TRY(
                oa_value_set_at(&headers, i, oa_value_at(oa_value_get(filled, "headers"), i), err));
    oa_http_tool_options options = {.name = oa__text_of(entry.key),
                                    .description = oa__setting_text(settings, "description"),
                                    .parameters = oa_value_get(settings, "parameters"),
                                    .method = oa__setting_text(written, "method"),
                                    .url = oa__setting_text(filled, "url"),
                                    .headers = headers,
                                    .query = oa_value_get(filled, "query"),
                                    .json = oa_value_get(filled, "json"),
                                    .secrets = secrets,
                                    .http = loader->options.http,
                                    .timeout_ms = oa__setting_ms(settings, "timeout_s"),
                                    .max_output_bytes =
                                        oa__setting_count(settings, "max_output_bytes")};
    return oa__locate_error(loader, request, oa_tool_open_http(&options, &out->tool, err), err);
}
