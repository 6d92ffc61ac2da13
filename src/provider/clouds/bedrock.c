/* Amazon Bedrock: its runtime, which serves Claude at routes of its own, and Mantle, which takes
 * the vendors' wires unchanged. site.c calls it. bedrock_stream.c reads the runtime's streams. */
#include "provider/site.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <string.h>

static void route(const oa__site *site, const char *path, bool streaming, oa_value **body,
                  oa__buffer *out) {
    (void)path;
    oa__buffer_append_string(out, "model/");
    oa__url_escape_segment(out, oa_value_string(oa_value_get(*body, "model")));
    oa__buffer_append_string(out, streaming ? "/invoke-with-response-stream" : "/invoke");
    oa__map_drop(body, "model");
    oa__map_drop(body, "stream");
    oa__site_add_fields(site, body);
}

static oa_status open_service(const oa_provider_options *options, const char *service,
                              oa__site *site, oa_error **err) {
    const char *region = options->region ? options->region : oa__variable("AWS_REGION");
    region = region ? region : oa__variable("AWS_DEFAULT_REGION");
    if (!region)
        return oa_fail(err, OA_ERR_INVALID, "the cloud %s needs a region, or AWS_REGION",
                       options->cloud);
    OA_TRY(oa__site_check_region(region, err));
    site->fetch = oa__aws_keys_fetch;
    site->aws_service = service;
    site->aws_region = oa__strdup(region);
    return oa__made(site->aws_region, err);
}

oa_status oa__mantle_open(const oa_provider_options *options, oa__site *site, oa_error **err) {
    bool is_claude = strcmp(options->api, "anthropic") == 0;
    OA_TRY(open_service(options, "bedrock-mantle", site, err));
    if (!options->base_url)
        oa__buffer_format(&site->url, "https://bedrock-mantle.%s.api.aws", site->aws_region);
    if (oa__site_path_ends(site, "/v1"))
        return OA_OK;
    if (!oa__site_path_ends(site, is_claude ? "/anthropic" : "/openai"))
        oa__site_add_path(site, is_claude ? "anthropic" : "openai");
    oa__site_add_path(site, "v1");
    return OA_OK;
}

/* The names in a header's list, or null if there are none. NULL if memory ran out. */
static oa_value *split_names(const char *text) {
    OA_AUTO(oa_value) names = oa_value_new_list();
    while (text && *(text += strspn(text, ", \t"))) {
        size_t length = strcspn(text, ", \t");
        oa__list_push(&names, oa_value_new_text(text, length));
        text += length;
    }
    return names && oa_value_count(names) == 0 ? oa_value_new_null() : OA_MOVE(names);
}

oa_status oa__bedrock_open(const oa_provider_options *options, oa__site *site, oa_error **err) {
    if (strcmp(options->api, "anthropic") != 0)
        return oa__mantle_open(options, site, err);
    OA_TRY(open_service(options, "bedrock", site, err));
    if (!options->base_url)
        oa__buffer_format(&site->url, "https://bedrock-runtime.%s.amazonaws.com", site->aws_region);
    site->route = route;
    OA_TRY(oa__site_move_claude_version(site, "bedrock-2023-05-31", err));
    OA_AUTO(oa_value) betas = oa__site_take_header(site, "anthropic-beta");
    OA_TRY(oa__made(betas, err));
    return oa_value_set_take(&site->body_fields, "anthropic_beta",
                             OA_TEMP(split_names(oa_value_string(betas))), err);
}
