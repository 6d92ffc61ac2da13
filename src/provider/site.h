/* Where a model is served: at its vendor's own API, or in a cloud, which takes the vendor's wire at
 * another address, with other credentials and small changes to the body. Each cloud has a file in
 * clouds/.
 *
 * Threads: immutable once open. */
#ifndef OA_PROVIDER_SITE_H
#define OA_PROVIDER_SITE_H

#include "provider/credentials/source.h"
#include "provider/endpoint.h"

typedef struct oa__site oa__site;

/* Writes the path that stands for the vendor's `path`, and changes the body as the site needs.
 * `*body` becomes NULL if memory runs out. */
typedef void (*oa__route_fn)(const oa__site *site, const char *path, bool streaming,
                             oa_value **body, oa__buffer *out);

struct oa__site {
    bool is_cloud;
    oa__buffer url;         /* the base. It may hold credentials. */
    oa__route_fn route;     /* NULL: paths and bodies are the vendor's own */
    oa__http_header header; /* the vendor's, unless the site takes it in the body */
    oa_value *headers;      /* the user's, likewise */
    oa_value *body_fields;  /* what `route` adds to each body */

    const char *key_header;   /* NULL: a bearer token */
    bool takes_jwt_as_bearer; /* whatever `key_header` says */
    oa__fetch_fn fetch;       /* where credentials come from if the user names none, or NULL */
    const char *aws_service;  /* NULL unless AWS keys can sign for it */
    char *aws_region;
};

/* `site` starts as zeros, and needs clearing even after a failure. */
OA_CHECKED oa_status oa__site_open(const oa__vendor *vendor, const oa_provider_options *options,
                                   oa__site *site, oa_error **err);
void oa__site_clear(oa__site *site);

/* The values that the option `cloud` takes. It ends with NULL. */
extern const char *const oa__cloud_names[];

/* What telemetry calls the server if the options have no `system`. */
const char *oa__site_system(const oa_provider_options *options);

/* For the clouds. */

/* Each is given a site that has the vendor's header and the user's, and a `url` that is the user's
 * or empty. */
oa_status oa__azure_open(const oa_provider_options *options, oa__site *site, oa_error **err);
oa_status oa__bedrock_open(const oa_provider_options *options, oa__site *site, oa_error **err);
oa_status oa__mantle_open(const oa_provider_options *options, oa__site *site, oa_error **err);
oa_status oa__vertex_open(const oa_provider_options *options, oa__site *site, oa_error **err);

/* Whether the base URL's path has these whole segments, and whether they end it. */
bool oa__site_path_has(const oa__site *site, const char *segments);
bool oa__site_path_ends(const oa__site *site, const char *segments);
/* Adds to the base URL's path, before any query. */
void oa__site_add_path(oa__site *site, const char *path);
/* Takes a header out of the user's, and gives its value: null if there was none, and NULL if memory
 * ran out. */
oa_value *oa__site_take_header(oa__site *site, const char *name);
/* Has Claude's version go in the body: the one in the user's headers, or else this. */
OA_CHECKED oa_status oa__site_move_claude_version(oa__site *site, const char *version,
                                                  oa_error **err);
/* Adds `body_fields`, except those that the body has. */
void oa__site_add_fields(const oa__site *site, oa_value **body);
/* Refuses a region that could not be part of a host's name. */
OA_CHECKED oa_status oa__site_check_region(const char *region, oa_error **err);

#endif
