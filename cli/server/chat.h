/* OpenAI's chat routes, for a pipeline that has the field `messages`. */
#ifndef CLI_SERVE_CHAT_H
#define CLI_SERVE_CHAT_H

#include "turn.h"

oa_status serve_post_chat(serve_exchange *exchange, oa_error **err);
oa_status serve_get_models(serve_exchange *exchange, oa_error **err);

/* The keys that a completion or a chunk begins with. NULL if memory ran out. */
oa_value *serve_completion_head(const serve_server *server, const char *object, const char *run_id);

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

/* Streams the turn's tokens to its client. The stream lasts as long as the turn. */
OA_CHECKED oa_status serve_chat_stream_open(serve_turn *turn, serve_chat_stream **out,
                                            oa_error **err);
/* Sends a text, unless it is the one that was last streamed. */
void serve_chat_stream_say(serve_chat_stream *stream, const oa_value *text);
/* `extra` has more keys for the chunk that ends the choice. It and `usage` may be NULL. */
void serve_chat_stream_end(serve_chat_stream *stream, const char *finish_reason,
                           const oa_value *extra, const oa_value *usage);

#endif
