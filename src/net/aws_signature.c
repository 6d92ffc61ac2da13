/* Signs a request with AWS keys, for Bedrock. The endpoint calls it for each attempt, with the very
 * bytes that it sends. Only the host and AWS's own headers are signed, so a proxy may change the
 * others. */
#include "net/aws_signature.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <stdlib.h>
#include <string.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DAY_LENGTH 8

static void append_hex(oa__buffer *out, const uint8_t digest[OA__SHA256_BYTES]) {
    char hex[2 * OA__SHA256_BYTES + 1];
    oa__hex_encode(digest, OA__SHA256_BYTES, hex);
    oa__buffer_append_string(out, hex);
}

static void append_hash(oa__buffer *out, const char *bytes, size_t length) {
    uint8_t digest[OA__SHA256_BYTES];
    oa__sha256(bytes ? bytes : "", length, digest);
    append_hex(out, digest);
}

/* The path is percent-encoded once more than it is on the wire, and loses its empty segments. */
static void append_path(oa__buffer *out, char *path) {
    bool ends_in_slash = !*path || path[strlen(path) - 1] == '/';
    for (const char *segment; (segment = strsep(&path, "/"));) {
        if (*segment) {
            oa__buffer_append_byte(out, '/');
            oa__url_escape(out, segment);
        }
    }
    oa__buffer_append_string(out, ends_in_slash ? "/" : "");
}

/* By name, and then by value. */
static int compare_parameters(const void *left, const void *right) {
    const char *first = *(const char *const *)left;
    const char *second = *(const char *const *)right;
    size_t first_length = strcspn(first, "=");
    size_t second_length = strcspn(second, "=");
    int order = strncmp(first, second, first_length < second_length ? first_length : second_length);
    if (order || first_length == second_length)
        return order ? order : strcmp(first, second);
    return first_length < second_length ? -1 : 1;
}

static void append_query(oa__buffer *out, char *query) {
    OA__AUTO(char *) parameters = (char **)oa__calloc(strlen(query), sizeof *parameters);
    out->failed |= !parameters;
    if (!parameters)
        return;
    size_t count = 0;
    for (char *parameter; (parameter = strsep(&query, "&"));)
        if (*parameter)
            parameters[count++] = parameter;
    qsort((void *)parameters, count, sizeof *parameters, compare_parameters);
    for (size_t i = 0; i < count; i++)
        oa__buffer_format(out, "%s%s%s", i ? "&" : "", parameters[i],
                          strchr(parameters[i], '=') ? "" : "=");
}

static const char *signed_headers(const oa__aws_signer *signer) {
    return signer->session_token ? "host;x-amz-date;x-amz-security-token" : "host;x-amz-date";
}

static oa_status write_canonical_request(const oa__aws_signer *signer,
                                         const oa__http_request *request, const char *stamp,
                                         oa__buffer *out, oa_error **err) {
    OA_TRY(oa__http_check_url(request->url, err));
    const char *authority = strstr(request->url, "://") + strlen("://");
    const char *rest = authority + strcspn(authority, "/?#");
    OA__AUTO(char) path = oa__strndup(rest, strcspn(rest, "#"));
    OA_TRY(oa__made(path, err));
    char *query = path;
    strsep(&query, "?");
    OA__BUFFER(origin);
    oa__url_origin(&origin, request->url);
    const char *host = strstr(oa__buffer_text(&origin), "://");
    OA_TRY(oa__made(origin.failed ? NULL : host, err));

    oa__buffer_format(out, "%s\n",
                      request->method ? request->method
                      : request->body ? "POST"
                                      : "GET");
    append_path(out, path);
    oa__buffer_append_byte(out, '\n');
    if (query)
        append_query(out, query);
    oa__buffer_format(out, "\nhost:%s\nx-amz-date:%s\n", host + strlen("://"), stamp);
    if (signer->session_token)
        oa__buffer_format(out, "x-amz-security-token:%s\n", signer->session_token);
    oa__buffer_format(out, "\n%s\n", signed_headers(signer));
    append_hash(out, request->body, request->body_length);
    return oa__buffer_check(out, err);
}

/* The secret is hashed with each part of the scope in turn, and last with the text. */
static bool append_signature(oa__buffer *out, const oa__aws_signer *signer, const char *day,
                             const char *text) {
    const char *const parts[] = {day, signer->region, signer->service, "aws4_request", text};
    uint8_t digests[OA__COUNT(parts)][OA__SHA256_BYTES];
    char *secret = oa__format("AWS4%s", signer->secret_access_key);
    bool made = secret != NULL;
    for (size_t i = 0; made && i < OA__COUNT(parts); i++)
        made = HMAC(EVP_sha256(), i ? (const void *)digests[i - 1] : secret,
                    i ? OA__SHA256_BYTES : (int)strlen(secret), (const uint8_t *)parts[i],
                    strlen(parts[i]), digests[i], NULL) != NULL;
    if (made)
        append_hex(out, digests[OA__COUNT(parts) - 1]);
    OPENSSL_cleanse(digests, sizeof digests);
    oa__free_secret(secret);
    return made;
}

oa_status oa__aws_sign(const oa__aws_signer *signer, const oa__http_request *request,
                       oa_value **headers, oa_error **err) {
    char stamp[sizeof "20150830T123600Z"] = "";
    char day[DAY_LENGTH + 1] = "";
    struct tm utc;
    (void)strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&signer->now, &utc));
    memcpy(day, stamp, DAY_LENGTH);
    OA__AUTO(char) scope =
        oa__format("%s/%s/%s/aws4_request", day, signer->region, signer->service);
    OA_TRY(oa__made(scope, err));

    OA__BUFFER(canonical);
    OA_TRY(write_canonical_request(signer, request, stamp, &canonical, err));
    OA__BUFFER(text);
    oa__buffer_format(&text, ALGORITHM "\n%s\n%s\n", stamp, scope);
    append_hash(&text, canonical.bytes, canonical.length);
    OA_TRY(oa__buffer_check(&text, err));

    OA__BUFFER(authorization);
    oa__buffer_format(&authorization, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=",
                      signer->access_key_id, scope, signed_headers(signer));
    if (!append_signature(&authorization, signer, day, text.bytes))
        return oa__nomem(err);
    OA_AUTO(oa_value) added =
        oa_value_pack("{s:t, s:s, s:s?}", "Authorization", oa__buffer_value(&authorization),
                      "X-Amz-Date", stamp, "X-Amz-Security-Token", signer->session_token);
    OA_TRY(oa__made(added, err));
    return oa_value_extend(headers, added, err);
}
