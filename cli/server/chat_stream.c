/* Sends a turn's tokens as the chunks of one streamed completion, for chat.c. A chunk cannot be
 * taken back, so each further reply, and each fresh attempt at one, begins a new paragraph. Of
 * calls that overlap, the first is followed. */
#include "chat.h"

#include <string.h>

struct serve_chat_stream {
    serve_exchange *exchange;
    pthread_mutex_t mutex; /* for the rest */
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
    serve_send_event(stream->exchange, NULL, made ? OA_MOVE(chunk) : NULL);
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

static oa_status hear(const oa_event *event, void *data, oa_error **err) {
    (void)err;
    serve_chat_stream *stream = data;
    const oa_value *fields = oa_event_fields(event);
    pthread_mutex_lock(&stream->mutex);
    if (oa_event_get_kind(event) == OA_EVENT_LLM_TOKEN)
        hear_token(stream, fields);
    else if (oa_value_equal(oa_value_get(fields, "call_id"), stream->call_id))
        stream->following = false;
    pthread_mutex_unlock(&stream->mutex);
    return OA_OK;
}

static void on_accepted(const char *run_id, const char *invocation_id, void *data) {
    serve_chat_stream *stream = data;
    serve_on_accepted(run_id, invocation_id, stream->exchange);
    pthread_mutex_lock(&stream->mutex);
    stream->head = serve_completion_head(stream->exchange->server, "chat.completion.chunk", run_id);
    pthread_mutex_unlock(&stream->mutex);
}

static void release(void *data) {
    serve_chat_stream *stream = data;
    serve_exchange_free(stream->exchange);
    oa_value_free(stream->head);
    oa_value_free(stream->call_id);
    if (stream->paragraph)
        evbuffer_free(stream->paragraph);
    pthread_mutex_destroy(&stream->mutex);
    free(stream);
}

oa_status serve_chat_stream_open(serve_turn *turn, serve_chat_stream **out, oa_error **err) {
    serve_chat_stream *stream = calloc(1, sizeof *stream);
    OA_TRY(cli_made(stream, err));
    *stream = (serve_chat_stream){.exchange = serve_exchange_ref(turn->exchange),
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .paragraph = evbuffer_new()};
    oa_observer_options options = {
        .data = stream,
        .free_data = release,
        .ignore = ~(OA_EVENT_BIT(OA_EVENT_LLM_TOKEN) | OA_EVENT_BIT(OA_EVENT_SCOPE_CLOSED)),
        .scopes = OA_ON};
    OA_TRY(serve_turn_stream(turn, hear, &options, err));
    turn->options.on_accepted = on_accepted;
    turn->options.data = *out = stream;
    return cli_made(stream->paragraph, err);
}

static bool was_last_said(const serve_chat_stream *stream, const oa_value *text) {
    size_t length = oa_value_count(text);
    if (length != evbuffer_get_length(stream->paragraph))
        return false;
    const void *said = evbuffer_pullup(stream->paragraph, -1);
    return said && memcmp(said, oa_value_string(text), length) == 0;
}

void serve_chat_stream_say(serve_chat_stream *stream, const oa_value *text) {
    pthread_mutex_lock(&stream->mutex);
    stream->paragraph_due = true;
    if (oa_value_count(text) > 0 && !was_last_said(stream, text))
        say(stream, text);
    pthread_mutex_unlock(&stream->mutex);
}

void serve_chat_stream_end(serve_chat_stream *stream, const char *finish_reason,
                           const oa_value *extra, const oa_value *usage) {
    pthread_mutex_lock(&stream->mutex);
    begin(stream);
    send_chunk(stream, choice(oa_value_new_map(), finish_reason), extra);
    if (usage)
        send_chunk(stream, oa_value_pack("{s:[], s:v}", "choices", "usage", usage), NULL);
    serve_send_text(stream->exchange, "data: [DONE]\n\n");
    pthread_mutex_unlock(&stream->mutex);
}
