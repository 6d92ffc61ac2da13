/* Writes a value as JSON with a checksum, and reads it back. Every row of the SQL store that holds
 * a value goes through here. It assumes that a stored row may be damaged. */
#include "store/sql.h"

#include "base/format/json.h"

#include <string.h>
#include <zlib.h>

static int64_t checksum(int64_t seed, const char *bytes, size_t length) {
    return (int64_t)crc32_z((uint32_t)seed, (const Bytef *)bytes, length);
}

void oa__body_free(oa__body *body) {
    oa_value_free(OA_MOVE(body->text));
}

int64_t oa__body_seed(const char *key) {
    return key ? checksum(0, key, strlen(key)) : 0;
}

oa_status oa__body_from_json(const oa__buffer *json, int64_t seed, oa__body *out, oa_error **err) {
    oa__body_free(out);
    if (json->is_full)
        return oa_fail(err, OA_ERR_LIMIT, "the record is above the store's limit of %zu MiB",
                       OA__SQL_MAX_BODY_BYTES >> 20);
    out->checksum = checksum(seed, oa__buffer_text(json), json->length);
    return oa__buffer_to_value(json, &out->text, err);
}

oa_status oa__body_encode(const oa_value *value, int64_t seed, oa__body *out, oa_error **err) {
    OA__BODY_BUFFER(json);
    oa__json_write(&json, value, 0);
    return oa__body_from_json(&json, seed, out, err);
}

oa_status oa__body_decode(const oa_value *row, size_t column, int64_t seed, oa_value **out,
                          oa_error **err) {
    const oa_value *json = oa_value_at(row, column + 1);
    const char *text = oa_value_string(json);
    if (!text)
        return oa_fail(err, OA_ERR_INVALID, "its contents are missing");
    if (checksum(seed, text, oa_value_count(json)) != oa_value_int(oa_value_at(row, column)))
        return oa_fail(err, OA_ERR_INVALID, "its checksum does not match");
    return oa_value_parse_json(text, oa_value_count(json), out, err);
}

oa_status oa__sql_damaged(const oa__sql_store *store, oa_status status, const char *what,
                          const char *key, oa_error **err) {
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    return oa_fail(err, OA_ERR_IO, "store \"%s\": %s \"%s\" is damaged: %s", store->name, what,
                   key ? key : "", oa_error_summary(err ? *err : NULL));
}
