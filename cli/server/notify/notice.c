/* Writes and signs a notice, for notifier.c. The headers, the signed text and the form of the
 * secret are those of Standard Webhooks 1.0.0, so its libraries can check what this sends. */
#include "notice.h"

#include "clock.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SECRET_PREFIX "whsec_"
#define BASE64_LENGTH(bytes) (((size_t)(bytes) + 2) / 3 * 4)

oa_status serve_secret_read(const char *text, serve_secret *out, oa_error **err) {
    size_t skipped = strlen(SECRET_PREFIX);
    const char *base64 = text && !strncmp(text, SECRET_PREFIX, skipped) ? text + skipped : "";
    size_t length = strcspn(base64, " \t\r\n");
    bool fits = length <= BASE64_LENGTH(SERVE_MAX_SECRET_BYTES) &&
                !base64[length + strspn(base64 + length, " \t\r\n")];
    out->length =
        fits ? EVP_DecodeBlock(out->bytes, (const unsigned char *)base64, (int)length) : 0;
    for (size_t i = length; i > 0 && base64[i - 1] == '='; i--)
        out->length--;
    if (out->length >= SERVE_MIN_SECRET_BYTES && out->length <= SERVE_MAX_SECRET_BYTES)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "--notify needs " SERVE_NOTIFY_SECRET_VARIABLE " to be " SECRET_PREFIX
                   " and the base64 of %d to %d bytes; make one with: echo " SECRET_PREFIX
                   "$(openssl rand -base64 32)",
                   SERVE_MIN_SECRET_BYTES, SERVE_MAX_SECRET_BYTES);
}

serve_notice *serve_notice_new(const char *id, const oa_value *subject) {
    uint64_t random[2];
    serve_notice *notice = subject && RAND_bytes((unsigned char *)random, sizeof random) == 1
                               ? malloc(sizeof *notice)
                               : NULL;
    if (!notice)
        return NULL;
    *notice = (serve_notice){.subject = oa_value_ref(subject)};
    if (id)
        (void)snprintf(notice->id, sizeof notice->id, "%s", id);
    else
        (void)snprintf(notice->id, sizeof notice->id, "msg_%016" PRIx64 "%016" PRIx64, random[0],
                       random[1]);
    return notice;
}

void serve_notice_free(serve_notice *notice) {
    if (!notice)
        return;
    oa_value_free(notice->subject);
    oa_value_free(notice->body);
    free(notice);
}

oa_status serve_notice_write(serve_notice *notice, const char *pipeline, const char *status,
                             time_t happened_at, oa_error **err) {
    char type[sizeof "run.completed"];
    char at[sizeof "2026-03-02T09:15:04Z"] = "";
    (void)snprintf(type, sizeof type, "run.%s", status);
    (void)strftime(at, sizeof at, "%FT%TZ", gmtime_r(&happened_at, &(struct tm){0}));
    OA_AUTO(oa_value) body = oa_value_pack(
        "{s:s, s:s, s:{s:v, s:s, s:s}}", "type", type, "timestamp", at, "data", "run_id",
        oa_value_get(notice->subject, "run_id"), "pipeline", pipeline, "status", status);
    OA_TRY(cli_made(body, err));
    notice->happened_at = happened_at;
    notice->due_ms = cli_now_ms();
    return oa_value_to_json(body, 0, &notice->body, err);
}

static bool add_header(serve_notice *notice, const char *start, const char *rest) {
    char line[128];
    (void)snprintf(line, sizeof line, "%s%s", start, rest);
    struct curl_slist *longer = curl_slist_append(notice->headers, line);
    if (longer)
        notice->headers = longer;
    return longer != NULL;
}

static bool sign(serve_notice *notice, const serve_secret *secret) {
    char now[sizeof "-9223372036854775808"];
    (void)snprintf(now, sizeof now, "%" PRId64, (int64_t)time(NULL));
    char *text = NULL;
    int length = asprintf(&text, "%s.%s.%s", notice->id, now, oa_value_string(notice->body));
    if (length < 0)
        return false;
    unsigned char mac[SHA256_DIGEST_LENGTH];
    bool is_signed = HMAC(EVP_sha256(), secret->bytes, secret->length, (unsigned char *)text,
                          (size_t)length, mac, NULL) != NULL;
    free(text);
    unsigned char base64[BASE64_LENGTH(sizeof mac) + 1];
    return is_signed && EVP_EncodeBlock(base64, mac, sizeof mac) > 0 &&
           add_header(notice, "webhook-id: ", notice->id) &&
           add_header(notice, "webhook-timestamp: ", now) &&
           add_header(notice, "webhook-signature: v1,", (char *)base64);
}

static size_t discard(const char *bytes, size_t size, size_t count, void *data) {
    (void)bytes, (void)data;
    return size * count;
}

/* No redirect is followed. Proxies and certificates are the environment's, as in http.h. */
bool serve_notice_begin_try(serve_notice *notice, const char *url, const serve_secret *secret) {
    const char *certificates = getenv("SSL_CERT_FILE");
    CURL *request = notice->request = curl_easy_init();
    return request && sign(notice, secret) &&
           add_header(notice, "Content-Type: ", "application/json") &&
           !curl_easy_setopt(request, CURLOPT_URL, url) &&
           !curl_easy_setopt(request, CURLOPT_HTTPHEADER, notice->headers) &&
           !curl_easy_setopt(request, CURLOPT_USERAGENT, "openarmature") &&
           !curl_easy_setopt(request, CURLOPT_POSTFIELDS, oa_value_string(notice->body)) &&
           !curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, discard) &&
           !curl_easy_setopt(request, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(request, CURLOPT_TIMEOUT, (long)SERVE_NOTICE_TIMEOUT_S) &&
           !curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(request, CURLOPT_QUICK_EXIT, 1L) &&
           !curl_easy_setopt(request, CURLOPT_PRIVATE, notice) &&
           (!certificates || !*certificates ||
            !curl_easy_setopt(request, CURLOPT_CAINFO, certificates));
}

void serve_notice_end_try(serve_notice *notice) {
    curl_easy_cleanup(OA_MOVE(notice->request));
    curl_slist_free_all(OA_MOVE(notice->headers));
}
