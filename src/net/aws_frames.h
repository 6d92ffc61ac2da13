/* AWS's binary event stream (application/vnd.amazon.eventstream).
 *
 * A frame is big-endian: its length, its headers' length, the CRC-32 of those two, the headers, the
 * payload, and the CRC-32 of all before. The stream may be split anywhere. */
#ifndef OA_NET_AWS_FRAMES_H
#define OA_NET_AWS_FRAMES_H

#include "base/buffer.h"

#define OA__AWS_FRAMES_TYPE "application/vnd.amazon.eventstream"
#define OA__AWS_MAX_FRAME_BYTES ((uint32_t)32 << 20)

typedef struct oa__aws_frame {
    oa_value *headers; /* a map of those that are strings */
    const char *payload;
    size_t length;
} oa__aws_frame;

/* Zero is a parser at the start of a stream. The fields are its own. */
typedef struct oa__aws_frames {
    oa__buffer input;
    size_t start; /* of the first unread frame */
    oa__aws_frame frame;
} oa__aws_frames;

void oa__aws_frames_free(oa__aws_frames *frames);
void oa__aws_frames_feed(oa__aws_frames *frames, const char *bytes, size_t length);
/* `*out` is NULL when the bytes fed so far hold no further frame, and lasts until the next call of
 * either function. A damaged frame is a transient OA_ERR_IO. */
OA_CHECKED oa_status oa__aws_frames_next(oa__aws_frames *frames, const oa__aws_frame **out,
                                         oa_error **err);

#endif
