/* Azure OpenAI, which takes OpenAI's wires unchanged, at its v1 routes or at the dated ones of an
 * `api_version`. site.c calls it. It assumes that `model` names a deployment. */
#include "provider/site.h"

#include <string.h>

/* Only Responses has no deployment in its path. */
static void route_dated(const oa__site *site, const char *path, bool streaming, oa_value **body,
                        oa__buffer *out) {
    (void)site;
    (void)streaming;
    if (strcmp(path, "responses") != 0) {
        oa__buffer_append_string(out, "deployments/");
        oa__url_escape_segment(out, oa_value_string(oa_value_get(*body, "model")));
        oa__buffer_append_byte(out, '/');
    }
    oa__buffer_append_string(out, path);
}

oa_status oa__azure_open(const oa_provider_options *options, oa__site *site, oa_error **err) {
    if (!options->base_url)
        return oa_fail(err, OA_ERR_INVALID,
                       "the cloud azure needs a base_url, such as https://NAME.openai.azure.com");
    site->key_header = "api-key";
    site->takes_jwt_as_bearer = true; /* Entra's tokens are JWTs, and a resource's keys are not */
    if (!oa__site_path_has(site, "/openai"))
        oa__site_add_path(site, "openai");
    bool is_root = oa__site_path_ends(site, "/openai");
    if (is_root && !options->api_version)
        oa__site_add_path(site, "v1");
    if (!options->api_version)
        return OA_OK;
    site->route = is_root ? route_dated : NULL;
    oa__buffer_format(&site->url,
                      "%capi-version=", strchr(oa__buffer_text(&site->url), '?') ? '&' : '?');
    oa__url_escape(&site->url, options->api_version);
    return OA_OK;
}
