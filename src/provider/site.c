/* Works out from a provider's options where its requests go, and has what the clouds share. The
 * endpoint calls it once, as a model opens. It reads no credentials and sends nothing. */
#include "provider/site.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <ctype.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define AWS_KEYS WORDS("region", "profile", "credentials_file")

typedef struct cloud {
    const char *name;
    const char *system; /* OpenTelemetry's name for it */
    oa_status (*open)(const oa_provider_options *options, oa__site *site, oa_error **err);
    const char *const *apis, *const *keys;
} cloud;

static const cloud clouds[] = {{"azure", "azure.ai.openai", oa__azure_open,
                                WORDS("openai", "openai-responses"), WORDS("api_version")},
                               {"bedrock", "aws.bedrock", oa__bedrock_open,
                                WORDS("anthropic", "openai", "openai-responses"), AWS_KEYS},
                               {"bedrock-mantle", "aws.bedrock", oa__mantle_open,
                                WORDS("anthropic", "openai", "openai-responses"), AWS_KEYS},
                               {"vertex", "gcp.vertex_ai", oa__vertex_open,
                                WORDS("gemini", "anthropic"),
                                WORDS("region", "project", "credentials_file")}};

const char *const oa__cloud_names[] = {"azure", "bedrock", "bedrock-mantle", "vertex", NULL};
_Static_assert(OA__COUNT(oa__cloud_names) == OA__COUNT(clouds) + 1, "each cloud is named there");

static const cloud *find_cloud(const char *name) {
    for (size_t i = 0; name && i < OA__COUNT(clouds); i++)
        if (strcmp(name, clouds[i].name) == 0)
            return &clouds[i];
    return NULL;
}

const char *oa__site_system(const oa_provider_options *options) {
    const cloud *chosen = find_cloud(options->cloud);
    return chosen && strcmp(options->api, "scripted") != 0 ? chosen->system : options->api;
}

/* The base URL's path, without its final slashes. */
static const char *path_of(const oa__site *site, size_t *length) {
    const char *host = strstr(oa__buffer_text(&site->url), "://");
    const char *path = host ? host + strlen("://") : "";
    path += strcspn(path, "/?#");
    *length = strcspn(path, "?#");
    while (*length > 0 && path[*length - 1] == '/')
        --*length;
    return path;
}

bool oa__site_path_ends(const oa__site *site, const char *segments) {
    size_t length = 0;
    const char *path = path_of(site, &length);
    return length >= strlen(segments) &&
           memcmp(path + length - strlen(segments), segments, strlen(segments)) == 0;
}

bool oa__site_path_has(const oa__site *site, const char *segments) {
    size_t length = 0;
    const char *path = path_of(site, &length);
    for (size_t end = strlen(segments); end <= length; end++)
        if ((end == length || path[end] == '/') &&
            memcmp(path + end - strlen(segments), segments, strlen(segments)) == 0)
            return true;
    return false;
}

void oa__site_add_path(oa__site *site, const char *path) {
    oa__buffer joined = {.failed = site->url.failed};
    oa__url_join(&joined, oa__buffer_text(&site->url), path);
    explicit_bzero((char *)oa__buffer_text(&site->url), site->url.length);
    oa__buffer_free(&site->url);
    site->url = joined;
}

oa_value *oa__site_take_header(oa__site *site, const char *name) {
    for (size_t i = 0; i < oa_value_count(site->headers); i++) {
        OA_AUTO(oa_value) key = oa_value_ref(oa_value_key_at(site->headers, i));
        if (strcasecmp(oa_value_string(key), name) != 0)
            continue;
        OA_AUTO(oa_value) value = oa_value_ref(oa_value_at(site->headers, i));
        oa__map_drop(&site->headers, oa_value_string(key));
        return site->headers ? OA_MOVE(value) : NULL;
    }
    return oa_value_new_null();
}

oa_status oa__site_move_claude_version(oa__site *site, const char *version, oa_error **err) {
    OA_AUTO(oa_value) given = oa__site_take_header(site, "anthropic-version");
    OA_TRY(oa__made(given, err));
    site->header = (oa__http_header){0};
    site->body_fields = oa_value_pack("{s:s}", "anthropic_version",
                                      oa__present(given) ? oa_value_string(given) : version);
    return oa__made(site->body_fields, err);
}

void oa__site_add_fields(const oa__site *site, oa_value **body) {
    for (size_t i = 0; i < oa_value_count(site->body_fields); i++) {
        const char *key = oa_value_string(oa_value_key_at(site->body_fields, i));
        if (!oa_value_get(*body, key))
            oa__map_put_ref(body, key, oa_value_at(site->body_fields, i));
    }
}

oa_status oa__site_check_region(const char *region, oa_error **err) {
    if (*region && !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "a region is made of small letters, digits and hyphens, as us-east-1 is");
}

static bool lacks_version(const oa__vendor *vendor, const oa__site *site) {
    size_t length = 0;
    const char *path = path_of(site, &length);
    if (length == 0)
        return true;
    const char *last = (const char *)memrchr(path, '/', length) + 1;
    return !vendor->path_is_complete && !(last[0] == 'v' && isdigit((unsigned char)last[1])) &&
           !oa__site_path_ends(site, "/publishers/google"); /* Vertex has its version earlier */
}

static oa_status open_vendor(const oa__vendor *vendor, oa__site *site, oa_error **err) {
    if (site->url.length == 0 && !vendor->default_url)
        return oa_fail(err, OA_ERR_INVALID, "this api needs a base_url");
    if (site->url.length == 0)
        oa__buffer_append_string(&site->url, vendor->default_url);
    if (vendor->version && lacks_version(vendor, site))
        oa__site_add_path(site, vendor->version);
    site->key_header = vendor->key_header;
    return OA_OK;
}

/* A bare /embed or /messages is left alone, since a gateway may well have such a prefix. */
static oa_status read_base_url(const char *url, oa__site *site, oa_error **err) {
    static const char *const routes[] = {"/chat/completions", "/v1/completions",
                                         "/v1/responses",     "/v1/messages",
                                         "/v1/embeddings",    "/v1/rerank",
                                         "/v2/embed",         "/v2/rerank",
                                         ":generateContent",  ":streamGenerateContent",
                                         ":rawPredict",       ":streamRawPredict"};
    oa_status status = oa__http_check_url(url, err);
    if (status)
        return oa_error_wrap(err, status, "base_url");
    oa__buffer_append_string(&site->url, url);
    for (size_t i = 0; i < OA__COUNT(routes); i++)
        if (oa__site_path_ends(site, routes[i]))
            return oa_fail(err, OA_ERR_INVALID,
                           "base_url ends in %s, but each request adds its own route; give only "
                           "the part before %s",
                           routes[i], *routes[i] == ':' ? "/models" : "that");
    return oa__buffer_check(&site->url, err);
}

static bool is_among(const char *word, const char *const *words) {
    for (; words && *words; words++)
        if (strcmp(word, *words) == 0)
            return true;
    return false;
}

static oa_status check_cloud(const cloud *chosen, const oa_provider_options *options,
                             oa_error **err) {
    const char *const keys[][2] = {{"region", options->region},
                                   {"project", options->project},
                                   {"api_version", options->api_version},
                                   {"profile", options->profile},
                                   {"credentials_file", options->credentials_file}};
    if (options->cloud && !chosen)
        return oa_fail(err, OA_ERR_INVALID,
                       "a cloud is azure, bedrock, bedrock-mantle or vertex, not \"%.80s\"",
                       options->cloud);
    for (size_t i = 0; i < OA__COUNT(keys); i++) {
        if (keys[i][1] && !chosen)
            return oa_fail(err, OA_ERR_INVALID, "\"%s\" needs a cloud", keys[i][0]);
        if (keys[i][1] && !is_among(keys[i][0], chosen->keys))
            return oa_fail(err, OA_ERR_INVALID, "the cloud %s takes no \"%s\"", chosen->name,
                           keys[i][0]);
    }
    if (chosen && !is_among(options->api, chosen->apis))
        return oa_fail(err, OA_ERR_INVALID,
                       "the cloud %s needs an api such as %s or %s, not \"%s\"", chosen->name,
                       chosen->apis[0], chosen->apis[1], options->api);
    return OA_OK;
}

oa_status oa__site_open(const oa__vendor *vendor, const oa_provider_options *options,
                        oa__site *site, oa_error **err) {
    const cloud *chosen = find_cloud(options->cloud);
    OA_TRY(check_cloud(chosen, options, err));
    OA_TRY(oa__http_check_headers(options->headers, err));
    site->is_cloud = chosen != NULL;
    site->header = vendor->header;
    site->headers = oa_value_ref(options->headers);
    if (options->base_url)
        OA_TRY(read_base_url(options->base_url, site, err));
    OA_TRY(chosen ? chosen->open(options, site, err) : open_vendor(vendor, site, err));
    return oa__buffer_check(&site->url, err);
}

void oa__site_clear(oa__site *site) {
    explicit_bzero((char *)oa__buffer_text(&site->url), site->url.length);
    oa__buffer_free(&site->url);
    oa_value_free(site->headers);
    oa_value_free(site->body_fields);
    oa__free(site->aws_region);
}
