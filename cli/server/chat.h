/* OpenAI's chat routes, for a pipeline that has the field `messages`. */
#ifndef CLI_SERVER_CHAT_H
#define CLI_SERVER_CHAT_H

#include "call.h"

oa_status serve_post_chat(http_request *request, oa_error **err);
oa_status serve_get_models(http_request *request, oa_error **err);

/* The keys that a completion or a chunk begins with. NULL if memory ran out. */
oa_value *serve_completion_head(const serve_pipeline *served, const char *run_id,
                                const char *object);

/* chat_messages.c */

/* Converts and checks OpenAI's messages, from the one at `first` on. */
OA_CHECKED oa_status serve_read_messages(const oa_value *given, size_t first, oa_value **out,
                                         oa_error **err);
/* A string, or the text blocks of a list joined into one. NULL if memory ran out. */
oa_value *serve_text_of(const oa_value *content);
/* The texts of a list, with a blank line between any that are not empty. NULL likewise. */
oa_value *serve_join_paragraphs(const oa_value *texts);

/* chat_stream.c */

typedef struct serve_chat_stream serve_chat_stream;

/* The kinds of event that a stream must hear. */
#define SERVE_CHAT_EVENTS (OA_EVENT_BIT(OA_EVENT_LLM_TOKEN) | OA_EVENT_BIT(OA_EVENT_SCOPE_CLOSED))

/* NULL if memory ran out. */
serve_chat_stream *serve_chat_stream_new(http_request *request, bool sends_usage);
void serve_chat_stream_free(void *data);
/* Before anything is said. Hearing that a run is accepted does this. */
void serve_chat_stream_name(serve_chat_stream *stream, const serve_pipeline *served,
                            const char *run_id);
void serve_chat_stream_hear(serve_chat_stream *stream, const serve_run *run, const oa_event *event);
/* Sends a text, unless it is the one that was last streamed. */
void serve_chat_stream_say(serve_chat_stream *stream, const oa_value *text);
/* `extra` has more keys for the chunk that ends the choice. It may be NULL. */
void serve_chat_stream_end(serve_chat_stream *stream, const char *finish_reason,
                           const oa_value *extra, const oa_value *usage);

#endif
