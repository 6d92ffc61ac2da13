/* Google's Vertex AI, which serves Gemini and Claude under a project and a region. site.c calls it.
 * It assumes that a key which comes with a project is an OAuth token, and that one without is an
 * API key, which only Gemini takes. */
#include "provider/site.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <string.h>

static void route_claude(const oa__site *site, const char *path, bool streaming, oa_value **body,
                         oa__buffer *out) {
    (void)path;
    oa__buffer_append_string(out, "models/");
    oa__url_escape_segment(out, oa_value_string(oa_value_get(*body, "model")));
    oa__buffer_append_string(out, streaming ? ":streamRawPredict" : ":rawPredict");
    oa__map_drop(body, "model");
    oa__site_add_fields(site, body);
}

static void route_gemini(const oa__site *site, const char *path, bool streaming, oa_value **body,
                         oa__buffer *out) {
    (void)site;
    (void)streaming;
    oa__buffer_append_string(out, path);
    oa__map_drop(body, "store");
}

static void append_host(oa__buffer *out, const char *region) {
    if (strcmp(region, "global") == 0)
        oa__buffer_append_string(out, "https://aiplatform.googleapis.com");
    else if (strcmp(region, "us") == 0 || strcmp(region, "eu") == 0)
        oa__buffer_format(out, "https://aiplatform.%s.rep.googleapis.com", region);
    else
        oa__buffer_format(out, "https://%s-aiplatform.googleapis.com", region);
}

static oa_status add_publisher(const oa_provider_options *options, const char *region,
                               bool is_claude, oa__site *site, oa_error **err) {
    bool names_key = options->api_key || options->api_key_env || options->api_key_command;
    if (!options->project && (is_claude || !names_key || options->credentials_file))
        return oa_fail(err, OA_ERR_INVALID, "the cloud vertex needs a project%s",
                       is_claude ? "" : ", unless it is given an API key");
    if (!oa__site_path_ends(site, "/v1") && !oa__site_path_ends(site, "/v1beta1"))
        oa__site_add_path(site, is_claude ? "v1" : "v1beta1");
    OA__BUFFER(path);
    if (options->project) {
        oa__buffer_append_string(&path, "projects/");
        oa__url_escape_segment(&path, options->project);
        oa__buffer_format(&path, "/locations/%s/", region);
    }
    oa__buffer_format(&path, "publishers/%s", is_claude ? "anthropic" : "google");
    OA_TRY(oa__buffer_check(&path, err));
    oa__site_add_path(site, path.bytes);
    return OA_OK;
}

oa_status oa__vertex_open(const oa_provider_options *options, oa__site *site, oa_error **err) {
    bool is_claude = strcmp(options->api, "anthropic") == 0;
    const char *region = options->region ? options->region : "global";
    OA_TRY(oa__site_check_region(region, err));
    if (!options->base_url)
        append_host(&site->url, region);
    if (!oa__site_path_has(site, "/publishers"))
        OA_TRY(add_publisher(options, region, is_claude, site, err));
    if (oa__site_path_has(site, "/projects"))
        site->fetch = oa__service_account_fetch;
    else
        site->key_header = "x-goog-api-key";
    site->route = is_claude ? route_claude : route_gemini;
    return is_claude ? oa__site_move_claude_version(site, "vertex-2023-10-16", err) : OA_OK;
}
