/* Unwraps Claude's events from the frames of Bedrock's runtime, for the endpoint. It assumes that a
 * failure arrives as a frame, under HTTP 200, and that frames of unknown types can be skipped. */
#include "provider/clouds/bedrock_stream.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"

#include <strings.h>

void oa__bedrock_stream_free(oa__bedrock_stream *stream) {
    oa__aws_frames_free(&stream->frames);
    oa__buffer_free(&stream->data);
}

static int status_of(const char *exception) {
    static const struct {
        const char *name;
        int status;
    } known[] = {{"throttlingException", 429},
                 {"validationException", 400},
                 {"accessDeniedException", 403},
                 {"serviceUnavailableException", 503}};
    for (size_t i = 0; i < OA__COUNT(known); i++)
        if (strcasecmp(exception, known[i].name) == 0)
            return known[i].status;
    return 500;
}

/* Leaves `out` empty for a frame that holds no event. */
static oa_status unwrap(const oa__aws_frame *frame, oa__buffer *out, oa_error **err) {
    OA_AUTO(oa_value) payload = NULL;
    OA_TRY(oa__json_read_answer(frame->payload, frame->length, &payload, err));
    const oa_value *exception = oa__field_text(frame->headers, ":exception-type");
    const oa_value *message = oa__field_text(payload, "message");
    if (!exception) {
        exception = oa__field_text(frame->headers, ":error-code");
        message = oa__field_text(frame->headers, ":error-message");
    }
    if (exception) {
        OA_AUTO(oa_value) failure = oa_value_pack("{s:{s:i, s:v, s:v}}", "error", "code",
                                                  status_of(oa_value_string(exception)), "type",
                                                  exception, "message", message);
        OA_TRY(oa__made(failure, err));
        oa__json_write(out, failure, 0);
    } else if (oa__field_is(frame->headers, ":event-type", "chunk")) {
        const oa_value *bytes = oa_value_get(payload, "bytes");
        bool valid = oa_value_string(bytes) &&
                     oa__base64_decode(out, oa_value_string(bytes), oa_value_count(bytes));
        if (!valid && !out->failed)
            return oa_fail(err, OA_ERR_IO, "a chunk of Bedrock's stream has no bytes in base64");
    }
    return oa__buffer_check(out, err);
}

oa_status oa__bedrock_stream_read(oa__bedrock_stream *stream, oa__http_response *response,
                                  const oa__sse_event **out, oa_error **err) {
    *out = NULL;
    oa__buffer_truncate(&stream->data, 0);
    while (stream->data.length == 0) {
        const oa__aws_frame *frame = NULL;
        OA_TRY(oa__aws_frames_next(&stream->frames, &frame, err));
        if (frame) {
            OA_TRY(unwrap(frame, &stream->data, err));
            continue;
        }
        OA_TRY(oa__http_read(response, err));
        const oa__buffer *more = oa__http_body(response);
        if (more->length == 0)
            return OA_OK;
        oa__aws_frames_feed(&stream->frames, more->bytes, more->length);
    }
    stream->event = (oa__sse_event){"message", stream->data.bytes, stream->data.length, ""};
    *out = &stream->event;
    return OA_OK;
}
