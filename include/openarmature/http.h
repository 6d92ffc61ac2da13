/** @file
 *  How the library reaches servers. Providers, prompt backends, MCP servers and exporters each take
 *  an optional oa_http, and without one use these defaults: TLS verified against the system's
 *  certificates, and the proxy that `https_proxy`, `http_proxy`, `all_proxy` and `no_proxy` name.
 *
 *      OA_AUTO(oa_http) http = NULL;
 *      OA_TRY(oa_http_new(&(oa_http_options){.ca_file = "company-ca.pem"}, &http, err));
 *
 *  All clients share one background thread and one pool of connections, which start with the first
 *  request and end with the last client.
 *
 *  Threads: synchronised.
 */
#ifndef OPENARMATURE_HTTP_H
#define OPENARMATURE_HTTP_H

#include <openarmature/error.h>

OA_BEGIN_DECLS

typedef struct oa_http oa_http;

typedef struct oa_http_options {
    /** PEM certificates to trust, in place of those in `SSL_CERT_FILE` or else the system's. */
    const char *ca_file;
    const char *certificate_file; /**< A PEM certificate that identifies this client. */
    const char *key_file;         /**< Its PEM key. NULL: the key is in `certificate_file`. */
    const char *proxy;            /**< A URL. NULL: as the environment says. "": none. */
    uint64_t connect_timeout_ms;  /**< For the name, the connection and TLS. 0: 30 seconds. */
    uint64_t idle_timeout_ms;     /**< The longest silence within an answer. 0: 5 minutes. */
    /** OA_DEFAULT: off. OA_ON lets calls share a connection where TLS offers HTTP/2. With libcurl
     *  7.88, a rare call among many then waits out its timeout. */
    oa_switch http2;
    uint32_t reserved;
} oa_http_options;

OA_API OA_CHECKED oa_status oa_http_new_sized(const oa_http_options *options, size_t size,
                                              oa_http **out, oa_error **err);
/** Touches no network.
 *  @return OA_ERR_NOT_FOUND or OA_ERR_IO, naming the file, if one cannot be read. */
static inline OA_CHECKED oa_status oa_http_new(const oa_http_options *options, oa_http **out,
                                               oa_error **err) {
    return oa_http_new_sized(options, sizeof *options, out, err);
}

OA_API oa_http *oa_http_ref(oa_http *http);
OA_API void oa_http_free(oa_http *http);
OA_DEFINE_AUTO(oa_http);

OA_END_DECLS

#endif
