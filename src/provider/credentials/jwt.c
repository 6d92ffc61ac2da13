/* Signs the token that a Google service account trades for access, and reads when a command's token
 * expires. It verifies nothing, since only the server that takes a token has to trust it. */
#include "provider/credentials/jwt.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <string.h>

/* Enough for a key of 16,384 bits, the most that libcrypto takes. */
#define MAX_SIGNATURE_BYTES 2048

bool oa__is_jwt(const char *text) {
    const char *dot = strchr(text, '.');
    return strncmp(text, "eyJ", strlen("eyJ")) == 0 && dot && strchr(dot + 1, '.'); /* {" */
}

/* Turns one base64 alphabet into the other. */
static void translate(oa__buffer *text, size_t start, const char *from, const char *to) {
    for (size_t i = start; i < text->length; i++) {
        const char *found = strchr(from, text->bytes[i]);
        if (found)
            text->bytes[i] = to[found - from];
    }
}

oa_value *oa__jwt_claims(const char *text) {
    if (!oa__is_jwt(text))
        return oa_value_new_null();
    const char *claims = strchr(text, '.') + 1;
    size_t length = strcspn(claims, ".");
    OA__BUFFER(padded);
    oa__buffer_append(&padded, claims, length);
    oa__buffer_append(&padded, "===", (4 - length % 4) % 4);
    translate(&padded, 0, "-_", "+/");
    OA__BUFFER(json);
    bool valid = oa__base64_decode(&json, oa__buffer_text(&padded), padded.length);
    if (padded.failed || json.failed)
        return NULL;
    return valid ? oa__json_or_null(oa__buffer_text(&json), json.length) : oa_value_new_null();
}

static void append_base64url(oa__buffer *out, const void *bytes, size_t length) {
    size_t start = out->length;
    oa__base64_append(out, bytes, length);
    if (out->failed)
        return;
    oa__buffer_truncate(out, start + strcspn(out->bytes + start, "="));
    translate(out, start, "+/", "-_");
}

static void append_part(oa__buffer *out, const oa_value *part) {
    OA__BUFFER(json);
    oa__json_write(&json, part, 0);
    out->failed |= json.failed;
    append_base64url(out, json.bytes, json.length);
}

static bool sign(const char *pem, const oa__buffer *text, uint8_t *signature, size_t *length) {
    BIO *source = BIO_new_mem_buf(pem, -1);
    /* Given no passphrase at all, libcrypto would ask for one on the terminal. */
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, NULL, (void *)"") : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool made =
        key && context && EVP_PKEY_is_a(key, "RSA") &&
        EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(context, signature, length, (const uint8_t *)text->bytes, text->length) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(source);
    ERR_clear_error();
    return made;
}

oa_status oa__jwt_sign(const oa_value *claims, const char *private_key_pem, const char *key_id,
                       oa__buffer *out, oa_error **err) {
    OA_AUTO(oa_value) header =
        oa_value_pack("{s:s, s:s, s:s?}", "alg", "RS256", "typ", "JWT", "kid", key_id);
    OA_TRY(oa__made(header, err));
    append_part(out, header);
    oa__buffer_append_byte(out, '.');
    append_part(out, claims);
    OA_TRY(oa__buffer_check(out, err));
    uint8_t signature[MAX_SIGNATURE_BYTES];
    size_t length = sizeof signature;
    if (!sign(private_key_pem, out, signature, &length))
        return oa_fail(err, OA_ERR_INVALID, "its private key is not an unencrypted RSA key in PEM");
    oa__buffer_append_byte(out, '.');
    append_base64url(out, signature, length);
    return oa__buffer_check(out, err);
}
