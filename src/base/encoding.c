/* Hexadecimal, base64 and SHA-256, for ids, HTTP headers, wire bodies and digests. The caller
 * provides the room for a result of fixed size.
 *
 * libcrypto's 1.1.1 digest calls cannot fail, and spare us the milliseconds that OpenSSL 3 takes to
 * load its providers. */
#define OPENSSL_API_COMPAT 10101

#include "base/text.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <limits.h>
#include <string.h>

/* A multiple of 3, so that only the last piece is padded, and small enough for an int. */
#define BASE64_PIECE_BYTES ((size_t)3 << 20)

void oa__hex_encode(const uint8_t *bytes, size_t count, char *out) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < count; i++) {
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 0x0F];
    }
    *out = '\0';
}

static int hex_digit(char digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool oa__hex_decode(const char *text, size_t count, uint8_t *out) {
    for (size_t i = 0; i < count; i++) {
        int high = hex_digit(text[2 * i]);
        int low = high < 0 ? -1 : hex_digit(text[2 * i + 1]);
        if (low < 0)
            return false;
        out[i] = (uint8_t)(high * 16 + low);
    }
    return true;
}

void oa__base64_append(oa__buffer *out, const void *bytes, size_t length) {
    for (size_t at = 0; at < length; at += BASE64_PIECE_BYTES) {
        size_t piece = length - at < BASE64_PIECE_BYTES ? length - at : BASE64_PIECE_BYTES;
        char *encoded = oa__buffer_extend(out, (piece + 2) / 3 * 4);
        if (!encoded)
            return;
        EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)bytes + at, (int)piece);
    }
}

bool oa__base64_decode(oa__buffer *out, const char *text, size_t length) {
    size_t padding = 0;
    while (padding < 2 && padding < length && text[length - 1 - padding] == '=')
        padding++;
    /* OpenSSL would take "=" anywhere, and counts the padding as bytes. */
    if (length % 4 != 0 || length > INT_MAX || memchr(text, '=', length - padding))
        return false;
    size_t size = length / 4 * 3;
    unsigned char *bytes = (unsigned char *)oa__buffer_extend(out, size);
    if (!bytes)
        return true; /* the buffer has the failure */
    if (EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length) != (int)size)
        return false;
    oa__buffer_truncate(out, out->length - padding);
    return true;
}

void oa__sha256(const void *bytes, size_t length, uint8_t out[OA__SHA256_BYTES]) {
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, bytes, length);
    SHA256_Final(out, &context);
}

bool oa__sha256_file(FILE *file, uint8_t out[OA__SHA256_BYTES]) {
    SHA256_CTX context;
    SHA256_Init(&context);
    char bytes[BUFSIZ];
    while (!feof(file) && !ferror(file))
        SHA256_Update(&context, bytes, fread(bytes, 1, sizeof bytes, file));
    SHA256_Final(out, &context);
    return !ferror(file);
}
