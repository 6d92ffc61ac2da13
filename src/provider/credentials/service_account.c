/* Trades a Google service account's key file for an access token (RFC 7523), for Vertex. It reads
 * the file at each fetch, so a key that is rotated is picked up. It contacts only the file's own
 * `token_uri`, and never a metadata server. */
#include "base/clock.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "net/http.h"
#include "provider/credentials/jwt.h"
#include "provider/credentials/source.h"
#include "provider/failure.h"

#include <string.h>

#define SCOPE "https://www.googleapis.com/auth/cloud-platform"
#define GRANT "grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer&assertion="
#define ASSERTION_LIFETIME_S 3600
#define MAX_CODE_LENGTH 32

static const char *text_at(const oa_value *map, const char *key) {
    return oa_value_string(oa__field_text(map, key));
}

static oa_status read_account(const oa__fetch *fetch, oa_value **out, oa_error **err) {
    static const char *const needed[] = {"client_email", "private_key", "token_uri"};
    const char *path =
        oa__fetch_setting(fetch, "credentials_file", "GOOGLE_APPLICATION_CREDENTIALS");
    if (!path)
        return oa_fail(err, OA_ERR_NOT_FOUND,
                       "set credentials_file or GOOGLE_APPLICATION_CREDENTIALS, or use "
                       "api_key_command: [gcloud, auth, print-access-token]");
    if (strpbrk(path, "{\n"))
        return oa_fail(err, OA_ERR_INVALID, "give the path of its file, and not the file's text");
    OA__BUFFER(text);
    OA_TRY(oa__buffer_read_file(&text, path, OA__CREDENTIAL_MAX_BYTES, err));
    OA_TRY(oa__json_read_answer(oa__buffer_text(&text), text.length, out, err));
    if (!*out)
        return oa_fail(err, OA_ERR_INVALID, "%s is not JSON in UTF-8", path);
    if (!oa__field_is(*out, "type", "service_account"))
        return oa_fail(err, OA_ERR_INVALID,
                       "%s is not of the type service_account; for other logins, use "
                       "api_key_command: [gcloud, auth, print-access-token]",
                       path);
    for (size_t i = 0; i < OA__COUNT(needed); i++)
        if (!text_at(*out, needed[i]))
            return oa_fail(err, OA_ERR_INVALID, "%s has no %s", path, needed[i]);
    return OA_OK;
}

static oa_status write_grant(const oa_value *account, oa__buffer *out, oa_error **err) {
    int64_t now = (int64_t)(oa__wall_clock_ns() / OA__NS_PER_S);
    OA_AUTO(oa_value) claims = oa_value_pack(
        "{s:s, s:s, s:s, s:I, s:I}", "iss", text_at(account, "client_email"), "scope", SCOPE, "aud",
        text_at(account, "token_uri"), "iat", now, "exp", now + ASSERTION_LIFETIME_S);
    OA_TRY(oa__made(claims, err));
    OA__BUFFER(assertion);
    OA_TRY(oa__jwt_sign(claims, text_at(account, "private_key"), text_at(account, "private_key_id"),
                        &assertion, err));
    oa__buffer_format(out, "%s%s", GRANT, assertion.bytes);
    return oa__buffer_check(out, err);
}

/* Of the answer, only a code such as invalid_grant is repeated. */
static oa_status fail_refused(int status, const oa_value *answer, oa_error **err) {
    const char *code = text_at(answer, "error");
    bool is_code = code && strlen(code) <= MAX_CODE_LENGTH &&
                   !code[strspn(code, "abcdefghijklmnopqrstuvwxyz_")];
    bool may_pass = status >= 500 || status == 429 || status == 408;
    return oa__fail_as(err, may_pass ? "provider_unavailable" : "provider_authentication", NULL,
                       "the token server answered HTTP %d %s", status,
                       is_code ? code : "with no token");
}

oa_status oa__service_account_fetch(oa__fetch *fetch, oa_error **err) {
    OA_AUTO(oa_value) account = NULL;
    OA_TRY(read_account(fetch, &account, err));
    OA__BUFFER(grant);
    OA_TRY(write_grant(account, &grant, err));
    oa__http_request request = {
        .url = text_at(account, "token_uri"),
        .headers = &(oa__http_header){"Content-Type", "application/x-www-form-urlencoded"},
        .header_count = 1,
        .body = grant.bytes,
        .body_length = grant.length,
        .timeout_ms = OA__CREDENTIAL_TIMEOUT_MS,
        .max_response_bytes = OA__CREDENTIAL_MAX_BYTES,
        .cancel = fetch->cancel};
    OA_AUTO(oa__http_response) response = NULL;
    oa_status status = oa__http_send(fetch->http, &request, &response, err);
    if (status)
        return oa__fail_transport(status, fetch->cancel, err);

    const oa__buffer *body = oa__http_body(response);
    OA_AUTO(oa_value) answer = NULL;
    OA_TRY(oa__json_read_answer(oa__buffer_text(body), body->length, &answer, err));
    const char *token = text_at(answer, "access_token");
    if (oa__http_status(response) != 200 || !token)
        return fail_refused(oa__http_status(response), answer, err);
    if (oa__is_number(oa_value_get(answer, "expires_in")))
        fetch->lifetime_s = oa_value_float(oa_value_get(answer, "expires_in"));
    fetch->credential = oa_value_pack("{s:s}", "key", token);
    return oa__made(fetch->credential, err);
}
