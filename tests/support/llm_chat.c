#include "support/llm_chat.h"

#include <openarmature/openarmature.h>

#include <stdlib.h>

/* The result is yours to free(). */
static char *requote(const char *before, const char *text, const char *after, const char *newline) {
    char *bytes = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&bytes, &length);
    (void)fputs(before, out);
    for (; *text; text++) {
        const char plain[] = {*text, 0};
        (void)fputs(*text == '\''   ? "\""
                    : *text == '`'  ? "\\\""
                    : *text == '\n' ? newline
                                    : plain,
                    out);
    }
    (void)fputs(after, out);
    assert_int_equal(fclose(out), 0);
    return bytes;
}

static oa_value *map_of(const char *entries) {
    char *text = requote("{", entries, "}", " ");
    oa_value *map = json(text);
    free(text);
    return map;
}

chat *chat_open(const oa_provider_options *options) {
    chat *self = calloc(1, sizeof *self);
    assert_non_null(self);
    self->server = mock_server_new(NULL);
    char url[256];
    (void)snprintf(url, sizeof url, "%s%s", mock_server_url(self->server),
                   options->base_url ? options->base_url : "");
    oa_provider_options full = *options;
    full.base_url = url;
    full.model = options->model ? options->model : "m";
    full.api_key = options->api_key ? options->api_key : CHAT_KEY;
    assert_ok(oa_llm_open(&full, &self->llm, ERR));
    return self;
}

chat *chat_new(const char *api, oa_switch lenient) {
    return chat_open(&(oa_provider_options){.api = api, .lenient = lenient});
}

static void forget_events(chat *self) {
    oa_value_free(OA_MOVE(self->tokens));
    oa_value_free(OA_MOVE(self->ending));
    oa_value_free(OA_MOVE(self->logs));
}

void chat_free(chat *self) {
    oa_llm_free(self->llm);
    oa_value_free(self->response);
    oa_value_free(self->sent);
    forget_events(self);
    mock_server_free(self->server);
    free(self);
}

void chat_queue(chat *self, mock_reply reply) {
    char *body = requote("", reply.body ? reply.body : "", "", "\n");
    reply.body = body;
    mock_server_queue(self->server, &reply);
    free(body);
}

void chat_reply(chat *self, int status, const char *body) {
    chat_queue(self, (mock_reply){.status = status, .body = body});
}

char *chat_events(const char *lines) {
    return requote("data: ", lines, "\n\n", "\n\ndata: ");
}

void chat_stream(chat *self, const char *lines, mock_ending ending) {
    char *body = chat_events(lines);
    mock_server_queue(self->server,
                      &(mock_reply){.headers = MOCK_EVENT_STREAM, .body = body, .ending = ending});
    free(body);
}

static uint64_t no_backoff(const oa_step *step) {
    return 0;
}

static oa_status ask_again(const oa_error *failure, void *data, oa_value **out, oa_error **err) {
    *out = oa_value_new_string("Again");
    return OA_OK;
}

static oa_status ask(chat *self, const oa_value *request, const oa_value *messages) {
    oa_retry_options retry = {.max_attempts =
                                  (uint64_t)oa_value_int(oa_value_get(request, "attempts")),
                              .backoff_ms = no_backoff};
    oa_value_free(self->response);
    return oa_llm_complete(
        self->llm,
        &(oa_llm_request){
            .messages = messages,
            .tools = oa_value_get(request, "tools"),
            .tool_choice = oa_value_get(request, "tool_choice"),
            .config = oa_value_get(request, "config"),
            .response_schema = oa_value_get(request, "response_schema"),
            .retry = retry.max_attempts ? &retry : NULL,
            .reask = oa_value_get(request, "reask") ? ask_again : NULL,
            .prompt_cache = oa_value_get(request, "prompt_cache") ? OA_ON : OA_DEFAULT,
            .stream = oa_value_bool(oa_value_get(request, "stream")) ? OA_ON : OA_OFF},
        &self->response, ERR);
}

oa_status chat_ask(chat *self, const char *request) {
    OA_AUTO(oa_value) given = map_of(request);
    OA_AUTO(oa_value) greeting = json("[{'role': 'user', 'content': 'Hi'}]");
    const oa_value *messages = oa_value_get(given, "messages");
    return ask(self, given, messages ? messages : greeting);
}

typedef struct watched {
    chat *chat;
    const char *request;
    oa_status status;
} watched;

static oa_status ask_in_node(oa_step *step, oa_error **err) {
    watched *call = oa_step_data(step);
    call->status = chat_ask(call->chat, call->request);
    return OA_OK;
}

static oa_status keep_event(const oa_event *event, void *data, oa_error **err) {
    chat *self = data;
    const oa_value *fields = oa_event_fields(event);
    oa_event_kind kind = oa_event_get_kind(event);
    if (kind == OA_EVENT_LLM_COMPLETION || kind == OA_EVENT_LLM_FAILED)
        self->ending = oa_value_ref(fields);
    if (kind == OA_EVENT_LOG)
        return oa_value_append(&self->logs, fields, err);
    if (kind != OA_EVENT_LLM_TOKEN)
        return OA_OK;
    oa_value *token =
        oa_value_pack("[v, v]", oa_value_get(fields, "delta_kind"), oa_value_get(fields, "delta"));
    return oa_value_append_take(&self->tokens, &token, err);
}

oa_status chat_watch(chat *self, const char *request) {
    forget_events(self);
    watched call = {self, request};
    OA_AUTO(oa_builder) builder = oa_builder_new("chat");
    oa_builder_add_node(builder, "ask", ask_in_node, &call);
    oa_builder_set_entry(builder, "ask");
    oa_builder_add_end_edge(builder, "ask");
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_int_equal(oa_builder_compile(builder, &graph, NULL), OA_OK);
    assert_int_equal(
        oa_observer_new(keep_event, &(oa_observer_options){.data = self}, &observer, NULL), OA_OK);
    assert_int_equal(oa_graph_add_observer(graph, observer, NULL), OA_OK);
    assert_int_equal(oa_graph_invoke(graph, NULL, NULL, &outcome, NULL), OA_OK);
    assert_int_equal(oa_graph_drain(graph, OA_UNLIMITED, NULL, NULL), OA_OK);
    return call.status;
}

oa_status chat_continue(chat *self, const char *request, const char *next) {
    OA_AUTO(oa_value) given = map_of(request);
    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}, v, t]", "role", "user", "content",
                                               "Hi", chat_got(self, "message"), json(next));
    return ask(self, given, messages);
}

const oa_value *value_at(const oa_value *value, const char *path) {
    while (*path) {
        char key[64];
        size_t length = strcspn(path, "/");
        (void)snprintf(key, sizeof key, "%.*s", (int)length, path);
        value = oa_value_kind(value) == OA_KIND_LIST ? oa_value_at(value, strtoul(key, NULL, 10))
                                                     : oa_value_get(value, key);
        path += length + (path[length] == '/');
    }
    return value;
}

const oa_value *chat_got(const chat *self, const char *path) {
    return value_at(self->response, path);
}

const mock_request *chat_request(const chat *self) {
    const mock_request *request =
        mock_server_request(self->server, mock_server_count(self->server) - 1);
    assert_non_null(request);
    return request;
}

const oa_value *chat_sent(chat *self, const char *path) {
    oa_value_free(self->sent);
    self->sent = json(chat_request(self)->body);
    return value_at(self->sent, path);
}
