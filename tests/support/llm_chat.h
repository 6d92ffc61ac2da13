/* A chat model on a mock server. In every text here, ' stands for " and ` for \". */
#ifndef OA_TESTS_LLM_CHAT_H
#define OA_TESTS_LLM_CHAT_H

#include "support/harness.h"
#include "support/mock_server.h"

#include <openarmature/llm.h>

#define CHAT_KEY "sk-test-0123456789"
/* An OpenAI answer with this message and finish reason. */
#define OPENAI_ANSWER(message, reason) \
    "{'choices': [{'message': {" message "}, 'finish_reason': '" reason "'}]}"
#define OPENAI_HELLO OPENAI_ANSWER("'content': 'Hello'", "stop")
#define ANTHROPIC_ANSWER(blocks, reason) "{'content': [" blocks "], 'stop_reason': '" reason "'}"
#define ANTHROPIC_HELLO ANTHROPIC_ANSWER("{'type': 'text', 'text': 'Hello'}", "end_turn")
#define GEMINI_ANSWER(parts, reason) \
    "{'candidates': [{'content': {'parts': [" parts "]}, 'finishReason': '" reason "'}]}"
#define GEMINI_HELLO GEMINI_ANSWER("{'text': 'Hello'}", "STOP")
/* Lines of streams. */
#define DELTA(fields) "{'choices': [{'delta': {" fields "}}]}"
#define CALL(fields) DELTA("'tool_calls': [{" fields "}]") "\n"
#define FINISH(reason) "{'choices': [{'delta': {}, 'finish_reason': '" reason "'}]}"
#define BLOCK(index, block) \
    "{'type': 'content_block_start', 'index': " #index ", 'content_block': {" block "}}\n"
#define MORE(index, delta) \
    "{'type': 'content_block_delta', 'index': " #index ", 'delta': {" delta "}}\n"
/* Parts of a request. */
#define STREAM "'stream': true"
#define TOOL_RESULT "{'role': 'tool', 'tool_call_id': 'c1', 'content': 'sun'}"
#define WEATHER_TOOL                                                                        \
    "'tools': [{'name': 'weather', 'parameters': {'type': 'object', 'properties': {'city':" \
    " {'type': 'string'}}}}]"
#define COUNT_SCHEMA                                                                              \
    "'response_schema': {'type': 'object', 'properties': {'n': {'type': 'integer'}}, 'required':" \
    " ['n']}"

typedef struct chat {
    mock_server *server;
    oa_llm *llm;
    oa_value *response; /* the latest */
    oa_value *sent;
    oa_value *tokens, *ending, *logs; /* the events of the latest chat_watch() */
} chat;

/* The base URL is the server's and then `options->base_url`. The model and key have defaults. */
chat *chat_open(const oa_provider_options *options);
chat *chat_new(const char *api, oa_switch lenient);
void chat_free(chat *self);
OA_DEFINE_AUTO(chat);

void chat_queue(chat *self, mock_reply reply);
void chat_reply(chat *self, int status, const char *body);
/* A stream with one event for each line, yours to free(); and the same, queued. */
char *chat_events(const char *lines);
void chat_stream(chat *self, const char *lines, mock_ending ending);

/* Calls the model, leaving a failure in ERR. `request` is the inside of a map with the names of
 * oa_llm_request, and `attempts` for retries without backoff. The messages default to "Hi". */
oa_status chat_ask(chat *self, const char *request);
/* The same inside a run. It keeps each token as [kind, text], the fields of the typed event, and
 * those of each log record. */
oa_status chat_watch(chat *self, const char *request);
/* Asks again with "Hi", the latest response's message and then `next`, a message. */
oa_status chat_continue(chat *self, const char *request, const char *next);

/* What lies at a path such as "message/content/0" in the latest response, or the latest request. */
const oa_value *chat_got(const chat *self, const char *path);
const oa_value *chat_sent(chat *self, const char *path);
const mock_request *chat_request(const chat *self);
const oa_value *value_at(const oa_value *value, const char *path);

#endif
