/* AWS's event stream. The first line gives the size of the pieces that it arrives in. Each further
 * line is a frame's headers and the next its payload, which get their lengths and checksums here,
 * so that the fuzzer gets past those. The lines are also tried as a stream by themselves. */
#include "fuzz.h"

#include "net/aws_frames.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

static void append_number(oa__buffer *out, size_t number) {
    uint32_t bytes = htobe32((uint32_t)number);
    oa__buffer_append(out, &bytes, sizeof bytes);
}

static void append_crc(oa__buffer *out, size_t start) {
    append_number(out, crc32_z(0, (const uint8_t *)out->bytes + start, out->length - start));
}

/* Gives the payloads, each followed by a newline, up to any damaged frame. */
static bool parse(fuzz_input stream, size_t piece_bytes, oa__buffer *payloads) {
    __attribute__((cleanup(oa__aws_frames_free))) oa__aws_frames frames = {0};
    for (size_t at = 0; at < stream.length; at += piece_bytes) {
        size_t left = stream.length - at;
        oa__aws_frames_feed(&frames, stream.bytes + at, left < piece_bytes ? left : piece_bytes);
        for (const oa__aws_frame *frame = NULL;;) {
            if (!accepted(oa__aws_frames_next(&frames, &frame, ERR)))
                return false;
            if (!frame)
                break;
            oa__buffer_append(payloads, frame->payload, frame->length);
            oa__buffer_append_byte(payloads, '\n');
        }
    }
    return true;
}

void fuzz(fuzz_input input) {
    size_t piece_bytes = 1 + digit_at(take_line(&input), 0);
    OA__BUFFER(found);
    parse(input, piece_bytes, &found);
    oa__buffer_truncate(&found, 0);

    OA__BUFFER(stream);
    OA__BUFFER(expected);
    while (input.length > 0) {
        fuzz_input headers = take_line(&input);
        fuzz_input payload = take_line(&input);
        size_t start = stream.length;
        append_number(&stream, 4 * sizeof(uint32_t) + headers.length + payload.length);
        append_number(&stream, headers.length);
        append_crc(&stream, start);
        oa__buffer_append(&stream, headers.bytes, headers.length);
        oa__buffer_append(&stream, payload.bytes, payload.length);
        append_crc(&stream, start);
        oa__buffer_append(&expected, payload.bytes, payload.length);
        oa__buffer_append_byte(&expected, '\n');
    }
    bool whole = parse((fuzz_input){stream.bytes, stream.length}, piece_bytes, &found);
    REQUIRE(whole ? found.length == expected.length : found.length < expected.length);
    REQUIRE(memcmp(oa__buffer_text(&found), oa__buffer_text(&expected), found.length) == 0);
}
