#include "digest.h"

#include <errno.h>
#include <openssl/evp.h>
#include <string.h>

static int64_t shorten(const unsigned char *hash) {
    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof bits; i++)
        bits = bits << 8 | hash[i];
    return (int64_t)bits;
}

oa_status digest_value(const oa_value *value, int64_t *out, oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(value, OA_JSON_SORTED, &json, err));
    unsigned char hash[EVP_MAX_MD_SIZE];
    if (!EVP_Digest(oa_value_string(json), oa_value_count(json), hash, NULL, EVP_sha256(), NULL))
        return cli_made(NULL, err);
    *out = shorten(hash);
    return OA_OK;
}

oa_status digest_file(FILE *file, oa_value **out, oa_error **err) {
    unsigned char bytes[BUFSIZ];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool hashed = context && EVP_DigestInit(context, EVP_sha256());
    rewind(file);
    while (hashed && !feof(file) && !ferror(file))
        hashed = EVP_DigestUpdate(context, bytes, fread(bytes, 1, sizeof bytes, file));
    hashed = hashed && EVP_DigestFinal(context, bytes, NULL);
    EVP_MD_CTX_free(context);
    if (ferror(file))
        return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
    return cli_made(*out = hashed ? oa_value_new_int(shorten(bytes)) : NULL, err);
}
