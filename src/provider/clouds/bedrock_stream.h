/* The stream of Bedrock's runtime, read as the server-sent events that it stands for. */
#ifndef OA_PROVIDER_CLOUDS_BEDROCK_STREAM_H
#define OA_PROVIDER_CLOUDS_BEDROCK_STREAM_H

#include "net/aws_frames.h"
#include "net/sse.h"

/* Zero is a reader at the start of a stream. The fields are its own. */
typedef struct oa__bedrock_stream {
    oa__aws_frames frames;
    oa__buffer data;
    oa__sse_event event;
} oa__bedrock_stream;

void oa__bedrock_stream_free(oa__bedrock_stream *stream);
/* As oa__sse_read(). An exception becomes {error: {code, type, message}}, with the HTTP status that
 * it stands for as its code. */
OA_CHECKED oa_status oa__bedrock_stream_read(oa__bedrock_stream *stream,
                                             oa__http_response *response, const oa__sse_event **out,
                                             oa_error **err);

#endif
