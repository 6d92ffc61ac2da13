/* Parses AWS's binary event stream, for Bedrock's streamed replies. It trusts no length until the
 * checksum over it has matched, and assumes that one thread reads a stream. */
#include "net/aws_frames.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <string.h>
#include <zlib.h>

enum {
    LENGTH_BYTES = 4,
    CRC_BYTES = 4,
    PRELUDE_BYTES = 2 * LENGTH_BYTES + CRC_BYTES,
    BYTES_TYPE = 6,
    STRING_TYPE = 7
};

typedef struct cursor {
    const uint8_t *at, *end;
} cursor;

void oa__aws_frames_free(oa__aws_frames *frames) {
    oa__buffer_free(&frames->input);
    oa_value_free(frames->frame.headers);
}

void oa__aws_frames_feed(oa__aws_frames *frames, const char *bytes, size_t length) {
    oa__buffer *input = &frames->input;
    if (frames->start > 0) {
        memmove(input->bytes, input->bytes + frames->start, input->length - frames->start);
        oa__buffer_truncate(input, input->length - frames->start);
        frames->start = 0;
    }
    oa__buffer_append(input, bytes, length);
}

static uint32_t big_endian(const uint8_t *bytes, size_t count) {
    uint32_t number = 0;
    for (size_t i = 0; i < count; i++)
        number = number << 8 | bytes[i];
    return number;
}

static bool ends_in_crc(const uint8_t *bytes, uint32_t length) {
    return crc32(0, bytes, length - CRC_BYTES) == big_endian(bytes + length - CRC_BYTES, CRC_BYTES);
}

static oa_status damaged(oa_error **err) {
    return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.transient = OA_ON},
                        "a frame of the server's event stream is damaged");
}

/* NULL if there are not so many bytes. */
static const uint8_t *take(cursor *from, size_t count) {
    if (count > (size_t)(from->end - from->at))
        return NULL;
    from->at += count;
    return from->at - count;
}

/* Takes bytes that follow their own length. */
static const uint8_t *take_counted(cursor *from, size_t length_bytes, size_t *length) {
    const uint8_t *prefix = take(from, length_bytes);
    *length = prefix ? big_endian(prefix, length_bytes) : 0;
    return prefix ? take(from, *length) : NULL;
}

static oa_status read_header(cursor *from, oa_value **headers, oa_error **err) {
    /* true, false, four integers, bytes, a string, a time and a UUID */
    static const uint8_t sizes[] = {0, 0, 1, 2, 4, 8, 0, 0, 8, 16};
    size_t name_length = 0;
    size_t length = 0;
    const uint8_t *name = take_counted(from, 1, &name_length);
    const uint8_t *type = name ? take(from, 1) : NULL;
    if (!type || *type >= OA__COUNT(sizes))
        return damaged(err);
    const uint8_t *value = *type == BYTES_TYPE || *type == STRING_TYPE
                               ? take_counted(from, 2, &length)
                               : take(from, sizes[*type]);
    if (!value)
        return damaged(err);
    if (*type != STRING_TYPE)
        return OA_OK;
    OA_AUTO(oa_value) key = oa_value_new_text((const char *)name, name_length);
    OA_AUTO(oa_value) text = oa_value_new_text((const char *)value, length);
    return key && text ? oa_value_put(headers, key, text, err) : oa__nomem(err);
}

oa_status oa__aws_frames_next(oa__aws_frames *frames, const oa__aws_frame **out, oa_error **err) {
    *out = NULL;
    OA_TRY(oa__buffer_check(&frames->input, err));
    size_t available = frames->input.length - frames->start;
    if (available < PRELUDE_BYTES)
        return OA_OK;
    const uint8_t *bytes = (const uint8_t *)frames->input.bytes + frames->start;
    uint32_t length = big_endian(bytes, LENGTH_BYTES);
    uint32_t header_bytes = big_endian(bytes + LENGTH_BYTES, LENGTH_BYTES);
    if (!ends_in_crc(bytes, PRELUDE_BYTES) || length < PRELUDE_BYTES + CRC_BYTES ||
        header_bytes > length - PRELUDE_BYTES - CRC_BYTES)
        return damaged(err);
    if (length > OA__AWS_MAX_FRAME_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "a frame of the server's event stream has over %u bytes",
                       OA__AWS_MAX_FRAME_BYTES);
    if (available < length)
        return OA_OK;
    if (!ends_in_crc(bytes, length))
        return damaged(err);

    oa__aws_frame *frame = &frames->frame;
    oa_value_free(OA_MOVE(frame->headers));
    cursor headers = {bytes + PRELUDE_BYTES, bytes + PRELUDE_BYTES + header_bytes};
    while (headers.at < headers.end)
        OA_TRY(read_header(&headers, &frame->headers, err));
    frame->payload = (const char *)headers.end;
    frame->length = length - PRELUDE_BYTES - header_bytes - CRC_BYTES;
    frames->start += length;
    *out = frame;
    return OA_OK;
}
