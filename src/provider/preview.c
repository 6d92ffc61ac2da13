/* Takes a request from the endpoint in place of sending it. A dry run calls it, from a layer. It
 * assumes that a wire writes its request on the thread that asked, as every built-in one does. */
#include "provider/preview.h"

#include "base/buffer.h"
#include "base/error.h"

#include <string.h>

#define MASK "***"

/* Where the request goes while a preview is under way on this thread, and otherwise NULL. */
static _Thread_local oa_value **wanted;

oa_status oa__preview_request(const oa__model_layer *layer, oa__model_call *call, oa_value **out,
                              oa_error **err) {
    *out = NULL;
    wanted = out;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__model_layer_ask(layer, call, &failure);
    wanted = NULL;
    return *out || status == OA_OK ? OA_OK : oa__fail_again(err, failure);
}

static bool is_public_parameter(const char *parameter) {
    return !strncmp(parameter, "api-version=", strlen("api-version=")) ||
           !strncmp(parameter, "alt=", strlen("alt="));
}

/* A URL may hold a password, and gateways take keys in the query under any name. */
static void append_masked(oa__buffer *out, const char *url) {
    const char *host = strstr(url, "://") + strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    oa__buffer_format(out, "%.*s%s", (int)(host - url), url, at ? MASK : "");
    const char *rest = at ? at : host;
    oa__buffer_append(out, rest, strcspn(rest, "?"));
    for (rest += strcspn(rest, "?"); *rest; rest += 1 + strcspn(rest + 1, "&")) {
        size_t whole = 1 + strcspn(rest + 1, "&");
        size_t name = strcspn(rest, "=") < whole ? strcspn(rest, "=") + 1 : 1;
        bool is_public = is_public_parameter(rest + 1);
        oa__buffer_format(out, "%.*s%s", (int)(is_public ? whole : name), rest,
                          is_public ? "" : MASK);
    }
}

oa_status oa__preview_hold_back(const char *url, const char *body, oa_error **err) {
    if (!wanted)
        return OA_OK;
    OA__BUFFER(masked);
    OA_AUTO(oa_value) json = NULL;
    append_masked(&masked, url);
    OA_TRY(oa__buffer_check(&masked, err));
    if (body)
        OA_TRY(oa_value_parse_json(body, OA_TERMINATED, &json, err));
    if (!*wanted)
        *wanted = oa_value_pack("{s:s, s:v}", "url", masked.bytes, "body", json);
    OA_TRY(oa__made(*wanted, err));
    return oa_fail(err, OA_ERR_CANCELLED, "the request was held back");
}
