/* Sends a turn's tokens as the chunks of one streamed completion, for chat.c. A chunk cannot be
 * taken back, so each further reply, and each fresh attempt at one, begins a new paragraph. Of
 * calls that overlap, the first is followed. */
#include "chat.h"

#include <stdlib.h>
#include <string.h>

struct serve_chat_stream {
    http_request *request;
    bool sends_usage;
    oa_value *head;
    bool has_begun;
    oa_value *call_id;          /* of the call that is followed, or was last */
    bool following;             /* its attempt is still open */
    bool paragraph_due;         /* the next text is not part of the last */
    struct evbuffer *paragraph; /* the text since the last break */
};

/* `rest` is taken. */
static void send_chunk(serve_chat_stream *stream, oa_value *rest, const oa_value *extra) {
    OA_AUTO(oa_value) chunk = oa_value_ref(stream->head);
    bool made = chunk && rest && oa_value_extend(&chunk, rest, NULL) == OA_OK &&
                oa_value_extend(&chunk, extra, NULL) == OA_OK;
    oa_value_free(rest);
    http_send_event(stream->request, NULL, made ? chunk : NULL);
}

static oa_value *choice(oa_value *delta, const char *finish_reason) {
    return oa_value_pack("{s:[{s:i, s:t, s:s}]}", "choices", "index", 0, "delta", delta,
                         "finish_reason", finish_reason);
}

static void begin(serve_chat_stream *stream) {
    if (stream->has_begun)
        return;
    stream->has_begun = true;
    send_chunk(stream,
               choice(oa_value_pack("{s:s, s:s}", "role", "assistant", "content", ""), NULL), NULL);
}

static void say(serve_chat_stream *stream, const oa_value *text) {
    size_t said = evbuffer_get_length(stream->paragraph);
    begin(stream);
    if (stream->paragraph_due && said > 0) {
        send_chunk(stream, choice(oa_value_pack("{s:s}", "content", "\n\n"), NULL), NULL);
        evbuffer_drain(stream->paragraph, said);
    }
    stream->paragraph_due = false;
    evbuffer_add(stream->paragraph, oa_value_string(text), oa_value_count(text));
    send_chunk(stream, choice(oa_value_pack("{s:v}", "content", text), NULL), NULL);
}

static void hear_token(serve_chat_stream *stream, const oa_value *token) {
    const oa_value *call_id = oa_value_get(token, "call_id");
    if (!oa_value_equal(call_id, stream->call_id)) {
        if (stream->following || oa_value_int(oa_value_get(token, "chunk_index")) > 0)
            return;
        oa_value_free(stream->call_id);
        stream->call_id = oa_value_ref(call_id);
    }
    stream->paragraph_due |= !stream->following;
    stream->following = true;
    if (!strcmp(cli_text_at(token, "delta_kind"), "content"))
        say(stream, oa_value_get(token, "delta"));
}

void serve_chat_stream_name(serve_chat_stream *stream, const serve_pipeline *served,
                            const char *run_id) {
    stream->head = serve_completion_head(served, run_id, "chat.completion.chunk");
}

void serve_chat_stream_hear(serve_chat_stream *stream, const serve_run *run,
                            const oa_event *event) {
    const oa_value *fields = oa_event_fields(event);
    if (oa_event_get_kind(event) == OA_EVENT_RUN_ACCEPTED)
        serve_chat_stream_name(stream, run->pipeline, serve_run_id(run));
    else if (oa_event_get_kind(event) == OA_EVENT_LLM_TOKEN)
        hear_token(stream, fields);
    else if (oa_value_equal(oa_value_get(fields, "call_id"), stream->call_id))
        stream->following = false;
}

serve_chat_stream *serve_chat_stream_new(http_request *request, bool sends_usage) {
    serve_chat_stream *stream = malloc(sizeof *stream);
    struct evbuffer *paragraph = stream ? evbuffer_new() : NULL;
    if (!paragraph) {
        free(stream);
        return NULL;
    }
    *stream = (serve_chat_stream){request, sends_usage, .paragraph = paragraph};
    return stream;
}

void serve_chat_stream_free(void *data) {
    serve_chat_stream *stream = data;
    oa_value_free(stream->head);
    oa_value_free(stream->call_id);
    evbuffer_free(stream->paragraph);
    free(stream);
}

static bool was_last_said(const serve_chat_stream *stream, const oa_value *text) {
    size_t length = oa_value_count(text);
    if (length != evbuffer_get_length(stream->paragraph))
        return false;
    const void *said = evbuffer_pullup(stream->paragraph, -1);
    return said && memcmp(said, oa_value_string(text), length) == 0;
}

void serve_chat_stream_say(serve_chat_stream *stream, const oa_value *text) {
    stream->paragraph_due = true;
    if (oa_value_count(text) > 0 && !was_last_said(stream, text))
        say(stream, text);
}

void serve_chat_stream_end(serve_chat_stream *stream, const char *finish_reason,
                           const oa_value *extra, const oa_value *usage) {
    begin(stream);
    send_chunk(stream, choice(oa_value_new_map(), finish_reason), extra);
    if (stream->sends_usage)
        send_chunk(stream, oa_value_pack("{s:[], s:v}", "choices", "usage", usage), NULL);
    http_send_text(stream->request, "data: [DONE]\n\n");
}
