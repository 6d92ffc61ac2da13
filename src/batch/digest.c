/* Computes the digests that row_index.c and output_file.c store. They are part of the stored format
 * (docs/durability.md), so what is hashed must not change. */
#include "batch/digest.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

static int64_t shorten(const uint8_t *hash) {
    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof bits; i++)
        bits = bits << 8 | hash[i];
    return (int64_t)bits;
}

oa_status oa__digest_value(const oa_value *value, int64_t *out, oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(value, OA_JSON_SORTED, &json, err));
    uint8_t hash[OA__SHA256_BYTES];
    oa__sha256(oa_value_string(json), oa_value_count(json), hash);
    *out = shorten(hash);
    return OA_OK;
}

oa_status oa__digest_file(FILE *file, oa_value **out, oa_error **err) {
    uint8_t hash[OA__SHA256_BYTES];
    if (fseeko(file, 0, SEEK_SET) != 0 || !oa__sha256_file(file, hash))
        return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
    return oa__made(*out = oa_value_new_int(shorten(hash)), err);
}
