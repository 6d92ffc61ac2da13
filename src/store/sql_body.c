/* Compresses lines of JSON and gives them a checksum, and reads them back. Every row of the SQL
 * store that holds a value goes through here, on any thread. It assumes that a stored row may be
 * damaged. */
#include "store/sql.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/value/value.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 1

struct oa__body_codec {
    ZSTD_CDict *compressor;
    ZSTD_DDict *decompressor;
    /* Making a context takes longer than using it on a small row, so the last of each kind is kept.
     * A thread that finds none makes its own. */
    _Atomic(ZSTD_CCtx *) spare_compression;
    _Atomic(ZSTD_DCtx *) spare_decompression;
};

/* Line breaks are left out, so rows can be joined and keep the checksum of the last. */
static int64_t checksum(int64_t seed, const char *bytes, size_t length) {
    uLong sum = (uint32_t)seed;
    for (const char *end = bytes + length; bytes < end;) {
        const char *line_end = memchr(bytes, '\n', (size_t)(end - bytes));
        sum = crc32_z(sum, (const Bytef *)bytes, (size_t)((line_end ? line_end : end) - bytes));
        bytes = line_end ? line_end + 1 : end;
    }
    return (int64_t)sum;
}

void oa__body_free(oa__body *body) {
    oa_value_free(OA_MOVE(body->blob));
}

int64_t oa__body_seed(const char *key) {
    return key ? (int64_t)crc32_z(0, (const Bytef *)key, strlen(key)) : 0;
}

void oa__body_codec_free(oa__body_codec *codec) {
    if (!codec)
        return;
    ZSTD_freeCCtx(codec->spare_compression);
    ZSTD_freeDCtx(codec->spare_decompression);
    ZSTD_freeCDict(codec->compressor);
    ZSTD_freeDDict(codec->decompressor);
    oa__free(codec);
}

oa_status oa__sql_use_dictionary(oa__sql_store *store, const oa_value *dictionary, oa_error **err) {
    const char *bytes = oa_value_string(dictionary);
    size_t length = oa_value_count(dictionary);
    oa__body_codec *codec = oa__calloc(1, sizeof *codec);
    OA_TRY(oa__made(codec, err));
    oa__body_codec_free(store->codec);
    store->codec = codec;
    codec->compressor = bytes ? ZSTD_createCDict(bytes, length, COMPRESSION_LEVEL) : NULL;
    codec->decompressor = bytes ? ZSTD_createDDict(bytes, length) : NULL;
    if (codec->compressor && codec->decompressor)
        return OA_OK;
    return oa_fail(err, OA_ERR_IO, "its dictionary cannot be read");
}

/* Given room for the worst case, only a lack of memory can fail this. */
static size_t compress_into(oa__body_codec *codec, void *out, size_t room,
                            const oa__buffer *lines) {
    ZSTD_CCtx *context = atomic_exchange(&codec->spare_compression, NULL);
    context = context ? context : ZSTD_createCCtx();
    if (!context)
        return 0;
    ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
    ZSTD_CCtx_refCDict(context, codec->compressor);
    ZSTD_CCtx_setParameter(context, ZSTD_c_dictIDFlag, 0);
    size_t length = ZSTD_compress2(context, out, room, oa__buffer_text(lines), lines->length);
    ZSTD_freeCCtx(atomic_exchange(&codec->spare_compression, context));
    return ZSTD_isError(length) ? 0 : length;
}

oa_status oa__body_from_lines(const oa__sql_store *store, const oa__buffer *lines, int64_t seed,
                              oa__body *out, oa_error **err) {
    oa__body_free(out);
    if (lines->is_full)
        return oa_fail(err, OA_ERR_LIMIT, "the record is above the store's limit of %zu MiB",
                       OA__SQL_MAX_BODY_BYTES >> 20);
    OA_TRY(oa__buffer_check(lines, err));
    out->checksum = checksum(seed, oa__buffer_text(lines), lines->length);
    size_t room = ZSTD_compressBound(lines->length);
    OA__AUTO(char) frame = oa__alloc(room);
    size_t length = frame ? compress_into(store->codec, frame, room, lines) : 0;
    out->blob = length ? oa__value_new_bytes(frame, length) : NULL;
    return oa__made(out->blob, err);
}

oa_status oa__body_encode(const oa__sql_store *store, const oa_value *value, int64_t seed,
                          oa__body *out, oa_error **err) {
    OA__BODY_BUFFER(json);
    oa__json_write(&json, value, 0);
    return oa__body_from_lines(store, &json, seed, out, err);
}

oa_status oa__body_to_lines(const oa__sql_store *store, const oa_value *row, size_t column,
                            int64_t seed, oa__buffer *out, oa_error **err) {
    const oa_value *blob = oa_value_at(row, column + 1);
    const char *frame = oa_value_string(blob);
    if (!frame)
        return oa_fail(err, OA_ERR_INVALID, "its contents are missing");
    /* The codes for an unknown size and for a bad frame are above the limit too. */
    unsigned long long length = ZSTD_getFrameContentSize(frame, oa_value_count(blob));
    if (length == 0 || length > OA__SQL_MAX_BODY_BYTES)
        return oa_fail(err, OA_ERR_INVALID, "it cannot be decompressed");
    char *text = oa__buffer_extend(out, length);
    OA_TRY(oa__made(text, err));
    oa__body_codec *codec = store->codec;
    ZSTD_DCtx *context = atomic_exchange(&codec->spare_decompression, NULL);
    context = context ? context : ZSTD_createDCtx();
    OA_TRY(oa__made(context, err));
    size_t result = ZSTD_decompress_usingDDict(context, text, length, frame, oa_value_count(blob),
                                               codec->decompressor);
    ZSTD_freeDCtx(atomic_exchange(&codec->spare_decompression, context));
    if (result != length)
        return oa_fail(err, OA_ERR_INVALID, "it cannot be decompressed");
    if (checksum(seed, text, length) != oa_value_int(oa_value_at(row, column)))
        return oa_fail(err, OA_ERR_INVALID, "its checksum does not match");
    return OA_OK;
}

oa_status oa__body_decode(const oa__sql_store *store, const oa_value *row, size_t column,
                          int64_t seed, oa_value **out, oa_error **err) {
    OA__BUFFER(json);
    OA_TRY(oa__body_to_lines(store, row, column, seed, &json, err));
    return oa_value_parse_json(json.bytes, json.length, out, err);
}

oa_status oa__sql_damaged(const oa__sql_store *store, oa_status status, const char *what,
                          const char *key, oa_error **err) {
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    return oa_fail(err, OA_ERR_IO, "store \"%s\": %s \"%s\" is damaged: %s", store->name, what,
                   key ? key : "", oa_error_summary(err ? *err : NULL));
}
