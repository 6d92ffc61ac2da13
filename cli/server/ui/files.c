/* Serves the files of web/ from the binary, on the loop, under a policy that lets the page load
 * nothing from elsewhere and turn no text into markup or script. */
#include "ui.h"

#include "web_files.h"

#include <string.h>

#define POLICY                                                                      \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " \
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const char *type_of(const char *path) {
    const char *ending = strrchr(path, '.');
    if (!strcmp(ending, ".js"))
        return "text/javascript; charset=utf-8";
    if (!strcmp(ending, ".css"))
        return "text/css; charset=utf-8";
    return strcmp(ending, ".svg") ? "text/html; charset=utf-8" : "image/svg+xml";
}

oa_status ui_get_file(http_request *request, oa_error **err) {
    const char *path = http_id(request) ? http_path(request) + strlen("/web/") : "index.html";
    const char *text = cli_web_file(path);
    if (!text)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no such file");
    http_set_header(request, "Content-Security-Policy", POLICY);
    http_set_header(request, "Referrer-Policy", "no-referrer");
    http_set_header(request, "Cross-Origin-Opener-Policy", "same-origin");
    http_reply_bytes(request, HTTP_OK, type_of(path), text, strlen(text));
    return OA_OK;
}
