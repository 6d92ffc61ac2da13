/* Where harvested content may appear, and that it appears nowhere else (proposals 0118, 0119). */
#include "support/harness.h"
#include "support/mock_server.h"
#include "support/recorder.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "graph/events/call.h"

#include <openarmature/sys/llm_provider.h>

#define LANGFUSE "langfuse.observation."
#define VECTOR_MARK "0.8675309"

typedef enum ending {
    SUCCEEDS = 1,
    FAILS = 2,
    EITHER = SUCCEEDS | FAILS
} ending;

/* The whole of what the specification maps. A place is "span name/attribute[/metadata key]". */
static const struct planted {
    const char *mark;
    const char *channel;
    ending when;
    const char *otel;
    const char *langfuse;
} planted[] = {
    {"MARK-prompt", "prompts", EITHER, "llm.complete/llm.input.messages;", "llm.complete/input;"},
    {"MARK-extras", "prompts", EITHER, "llm.complete/llm.request.extras;",
     "llm.complete/metadata/request_extras;"},
    {"MARK-reply", "replies", SUCCEEDS, "llm.complete/llm.output.content;", "llm.complete/output;"},
    {"MARK-asked", "replies", SUCCEEDS, "llm.complete/llm.output.tool_calls;", ""},
    {"MARK-text", "documents", EITHER, "embedding.complete/embedding.input.strings;",
     "embedding.complete/input;"},
    {"MARK-knob", "documents", EITHER, "embedding.complete/embedding.request.extras;", ""},
    {VECTOR_MARK, "vectors", SUCCEEDS, "", "embedding.complete/output;"},
    {"MARK-query", "documents", EITHER, "rerank.complete/rerank.query;", "rerank.complete/input;"},
    {"MARK-document", "documents", EITHER, "rerank.complete/rerank.documents;",
     "rerank.complete/input;"},
    {"MARK-echo", "documents", SUCCEEDS, "rerank.complete/rerank.results;",
     "rerank.complete/output;"},
    {"MARK-arguments", "tool_arguments", EITHER, "tool.call/tool.call.arguments;",
     "tool.call/input;"},
    {"MARK-result", "tool_results", SUCCEEDS, "tool.call/tool.call.result;", "tool.call/output;"},
    {"MARK-state", "state", EITHER, "", "work/input;work/output;"},
    {"MARK-image", "prompts", EITHER, "", ""},
    {"MARK-llm-error", "error_text", FAILS, "llm.complete/events;",
     "llm.complete/metadata/error_message;"},
    {"MARK-embedding-error", "error_text", FAILS, "embedding.complete/events;",
     "embedding.complete/metadata/error_message;"},
    {"MARK-rerank-error", "error_text", FAILS, "rerank.complete/events;",
     "rerank.complete/metadata/error_message;"},
    {"MARK-tool-error", "error_text", FAILS, "tool.call/events;",
     "tool.call/status_message;tool.call/metadata/error_message;"},
    {"MARK-node-error", "error_text", FAILS, "work/events;", ""},
};

#define IMAGE                                                                                   \
    "{'type': 'image', 'media_type': 'image/png', 'source': {'type': 'inline', 'base64_data': " \
    "'MARK-image'}}"

static bool failing;

static oa_status refuse(const char *message, oa_error **err) {
    oa_error_options options = {
        .category = "provider_unavailable", .type = "Down", .message = message};
    return oa_fail_with(err, OA_ERR_IO, &options, "HTTP 503");
}

static oa_status answer(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    (void)attempt, (void)data;
    if (failing)
        return refuse("MARK-llm-error", err);
    *out = json("{'message': {'role': 'assistant', 'content': 'MARK-reply', 'tool_calls': [{'id': "
                "'c', 'name': 'find', 'arguments': {'q': 'MARK-asked'}}]}, 'finish_reason': "
                "'tool_calls', 'response_id': 'r', 'response_model': 'm-1', 'usage': "
                "{'prompt_tokens': 9, 'completion_tokens': 1, 'total_tokens': 10}}");
    return OA_OK;
}

static void call_model(oa_step *step) {
    OA_AUTO(oa_value) request = json(
        "{'messages': [{'role': 'user', 'content': [{'type': 'text', 'text': 'MARK-prompt'}, " IMAGE
        "]}],"
        " 'tools': [{'name': 'find', 'description': 'd', 'parameters': {'type': 'object'}}],"
        " 'config': {'temperature': 0, 'note': 'MARK-extras'},"
        " 'prompt': {'name': 'p', 'group_name': 'g', 'token_budget': {'input_max_tokens': 1}}}");
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_value) response = NULL;
    assert_ok(oa_llm_new(&(oa_llm_provider){"mine", "m", answer}, &llm, ERR));
    oa_llm_request asked = {.messages = oa_value_get(request, "messages"),
                            .tools = oa_value_get(request, "tools"),
                            .config = oa_value_get(request, "config"),
                            .prompt = oa_value_get(request, "prompt"),
                            .step = step};
    assert_int_equal(oa_llm_complete(llm, &asked, &response, NULL), failing ? OA_ERR_IO : OA_OK);
}

/* As a provider reports a call. The kind of its failure follows that of its success. */
static void report_call(oa_step *step, oa_scope_kind scope, oa_event_kind success,
                        const char *request, const char *response, const char *failure) {
    OA_AUTO(oa__call) call = oa__call_open(step, scope, "m");
    OA_AUTO(oa_value) fields = json(request);
    OA_AUTO(oa_value) more = json(response);
    OA_AUTO(oa_error) error = NULL;
    if (failing)
        assert_int_equal(refuse(failure, &error), OA_ERR_IO);
    else
        assert_ok(oa_value_extend(&fields, more, ERR));
    oa__call_close(call, fields, error);
    oa__call_emit(call, success + failing, fields, error);
}

/* A tool's and a node's error have nothing but a summary, which is their author's text. */
static oa_status make_every_call(oa_step *step, oa_error **err) {
    call_model(step);
    report_call(
        step, OA_SCOPE_EMBEDDING, OA_EVENT_EMBEDDING,
        "{'model': 'm', 'input_strings': ['MARK-text'], 'request_extras': {'k': 'MARK-knob'}}",
        "{'output_vectors': [[" VECTOR_MARK "]], 'dimensions': 1, 'response_id': 'r'}",
        "MARK-embedding-error");
    report_call(step, OA_SCOPE_RERANK, OA_EVENT_RERANK,
                "{'model': 'm', 'query': 'MARK-query', 'documents': ['MARK-document'], 'top_k': 1}",
                "{'output_results': [{'index': 0, 'document': 'MARK-echo'}], 'result_count': 1}",
                "MARK-rerank-error");
    OA_AUTO(oa_value) data = json("[{'q': 'MARK-arguments'}, ['MARK-result', " IMAGE "]]");
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "find", "c", oa_value_at(data, 0));
    oa_status status = failing ? oa_fail(err, OA_ERR_FAILED, "MARK-tool-error") : OA_OK;
    oa_tool_call_end(call, oa_value_at(data, 1), status ? *err : NULL);
    return failing ? oa_fail(err, OA_ERR_FAILED, "MARK-node-error") : OA_OK;
}

/* The node's failure is isolated, so that event is in the stream as well. */
static oa_graph *planted_graph(void) {
    oa_builder *builder = one_node(make_every_call, NULL);
    chain(builder, "work", NULL);
    OA_AUTO(oa_middleware) isolation = oa_middleware_new_isolation(
        &(oa_isolation_options){.event_name = "caught", .degraded_update = oa_value_new_map()});
    oa_builder_add_middleware(builder, "work", isolation);
    return compiled(builder);
}

static void run_planted(oa_graph *graph) {
    OA_AUTO(oa_value) metadata = json("{'tenantId': 'acme'}");
    assert_ok(run_and_drain(graph, "{'item': ['MARK-state', " IMAGE "]}",
                            &(oa_invoke_options){.metadata = metadata}));
}

static const char *unprefixed(const char *name) {
    const char *prefix =
        strncmp(name, LANGFUSE, strlen(LANGFUSE)) == 0 ? LANGFUSE : "openarmature.";
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

static bool holds(const oa_value *value, const char *mark) {
    OA_AUTO(oa_value) text = NULL;
    assert_ok(oa_value_to_json(value ? value : oa_value_new_null(), 0, &text, ERR));
    return strstr(oa_value_string(text), mark) != NULL;
}

/* Looks into a span's attributes and an observation's metadata, and takes the rest whole. */
static void find_places(const oa_value *map, const char *path, const char *mark, oa__buffer *out) {
    for (size_t i = 0; i < oa_value_count(map); i++) {
        const char *key = unprefixed(oa_value_string(oa_value_key_at(map, i)));
        const oa_value *value = oa_value_at(map, i);
        OA__AUTO(char) deeper = oa__format("%s/%s", path, key);
        OA_AUTO(oa_value) metadata =
            strcmp(key, "metadata") == 0 ? json(oa_value_string(value)) : NULL;
        if (strcmp(key, "attributes") == 0)
            find_places(value, path, mark, out);
        else if (metadata)
            find_places(metadata, deeper, mark, out);
        else if (holds(value, mark))
            oa__buffer_format(out, "%s;", deeper);
    }
}

static void assert_places(const recorder *seen, const char *mark, const char *expected) {
    OA__BUFFER(places);
    for (size_t i = 0; i < oa_value_count(seen->spans); i++) {
        const oa_value *span = oa_value_at(seen->spans, i);
        find_places(span, unprefixed(oa_value_string(oa_value_get(span, "name"))), mark, &places);
    }
    if (strcmp(oa__buffer_text(&places), expected) != 0)
        fail_msg("%s is in \"%s\", not in \"%s\"", mark, oa__buffer_text(&places), expected);
    assert_false(holds(seen->logs, mark) || holds(seen->measurements, mark));
}

static bool described_as_sent(const oa_value *channels, const char *channel) {
    for (size_t i = 0; i < oa_value_count(channels); i++)
        if (strcmp(oa_value_string(oa_value_get(oa_value_at(channels, i), "channel")), channel) ==
            0)
            return oa_value_bool(oa_value_get(oa_value_at(channels, i), "sent"));
    fail_msg("no channel is called %s", channel);
    return false;
}

/* The test's own reading of the flags. */
typedef struct allowed {
    bool payload, state, error_text, llm_spans, vectors;
} allowed;

static bool is_allowed(const allowed *flags, const char *channel) {
    if (strcmp(channel, "prompts") == 0 || strcmp(channel, "replies") == 0)
        return flags->payload && flags->llm_spans;
    if (strcmp(channel, "vectors") == 0)
        return flags->vectors;
    if (strcmp(channel, "state") == 0)
        return flags->state;
    return strcmp(channel, "error_text") == 0 ? flags->error_text : flags->payload;
}

static void assert_mapped(const recorder *seen, bool langfuse, const allowed *flags,
                          const oa_value *channels) {
    for (const struct planted *row = planted; row < planted + OA__COUNT(planted); row++) {
        const char *places = langfuse ? row->langfuse : row->otel;
        bool sent = is_allowed(flags, row->channel);
        bool has_span = flags->llm_spans || strncmp(places, "llm.", 4) != 0;
        bool happens = row->when & (failing ? FAILS : SUCCEEDS);
        assert_places(seen, row->mark, sent && has_span && happens ? places : "");
        assert_int_equal(described_as_sent(channels, row->channel), sent);
    }
}

/* Counts through OA_DEFAULT, OA_ON and OA_OFF, one flag a digit. */
static oa_switch next_flag(unsigned *combination) {
    oa_switch flag = *combination % 3;
    *combination /= 3;
    return flag;
}

static void otel_gets_harvested_text_only_where_it_is_mapped(void **state) {
    for (unsigned combination = 0; combination < 2 * 3 * 3 * 3 * 3; combination++) {
        unsigned digits = combination / 2;
        failing = combination % 2;
        oa_otel_options options = {.enable_metrics = OA_ON};
        options.disable_provider_payload = next_flag(&digits);
        options.disable_exception_message = next_flag(&digits);
        options.disable_llm_spans = next_flag(&digits);
        options.disable_genai_semconv = next_flag(&digits);
        OA_AUTO(recorder) seen = recorder_new();
        OA_AUTO(oa_graph) graph = planted_graph();
        OA_AUTO(oa_value) channels = NULL;
        observe_otel(graph, seen->sink, &options);
        run_planted(graph);
        assert_ok(oa_otel_options_describe(&options, &channels, ERR));
        allowed flags = {.payload = options.disable_provider_payload == OA_OFF,
                         .error_text = options.disable_exception_message != OA_ON,
                         .llm_spans = options.disable_llm_spans != OA_ON};
        assert_mapped(seen, false, &flags, channels);
    }
}

/* Proposal 0119's repository check, on what is really written. */
static void assert_own_keys_are_reserved(const oa_value *span, const char *attribute) {
    OA_AUTO(oa_value) metadata = span_json(span, attribute);
    assert_json(oa_value_get(metadata, "tenantId"), "'acme'");
    for (size_t i = 0; i < oa_value_count(metadata); i++) {
        const char *key = oa_value_string(oa_value_key_at(metadata, i));
        OA_AUTO(oa_value) entry = oa_value_pack("{s:i}", key, 1);
        if (strcmp(key, "tenantId") != 0)
            assert_fails(oa_metadata_check(entry, ERR), OA_ERR_INVALID, NULL, key);
    }
}

static void langfuse_gets_harvested_text_only_where_it_is_mapped(void **state) {
    for (unsigned combination = 0; combination < 2 * 3 * 3 * 3; combination++) {
        unsigned digits = combination / 2;
        failing = combination % 2;
        oa_langfuse_options options = {0};
        options.disable_provider_payload = next_flag(&digits);
        options.disable_state_payload = next_flag(&digits);
        options.disable_llm_spans = next_flag(&digits);
        OA_AUTO(recorder) seen = recorder_new();
        OA_AUTO(oa_graph) graph = planted_graph();
        OA_AUTO(oa_value) channels = NULL;
        observe_langfuse(graph, seen->sink, &options);
        run_planted(graph);
        assert_ok(oa_langfuse_options_describe(&options, &channels, ERR));
        bool payload = options.disable_provider_payload == OA_OFF;
        allowed flags = {payload, options.disable_state_payload == OA_OFF, payload,
                         options.disable_llm_spans != OA_ON, payload};
        assert_mapped(seen, true, &flags, channels);
        assert_int_equal(oa_value_count(seen->spans), 5 + flags.llm_spans);
        for (size_t i = 0; i < oa_value_count(seen->spans); i++)
            assert_own_keys_are_reserved(oa_value_at(seen->spans, i), LANGFUSE "metadata");
        assert_own_keys_are_reserved(recorded_span(seen, "work", 1), "langfuse.trace.metadata");
    }
}

/* Over the wire: a reply, a tool call, and then a provider's error that repeats the prompt. */
static oa_status talk(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) messages = json("[{'role': 'user', 'content': 'SECRET prompt'}]");
    OA_AUTO(oa_value) reply = NULL;
    OA_AUTO(oa_value) never = NULL;
    oa_llm_request request = {.messages = messages};
    OA_TRY(oa_llm_complete(oa_step_data(step), &request, &reply, err));
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "find", NULL, oa_value_at(messages, 0));
    oa_tool_call_end(call, reply, NULL);
    return oa_llm_complete(oa_step_data(step), &request, &never, err);
}

static size_t count_in_requests(mock_server *server, const char *text) {
    size_t count = 0;
    for (size_t i = 0; i < mock_server_count(server); i++) {
        const mock_request *request = mock_server_request(server, i);
        const char *end = request->body + request->body_length;
        for (const char *at = request->body;
             (at = memmem(at, (size_t)(end - at), text, strlen(text))); at++)
            count++;
    }
    return count;
}

static void accept_all(mock_call *call, const mock_request *request, void *data) {
    (void)request, (void)data;
    mock_call_reply(call, &(mock_reply){.body = ""});
}

static void export_marked_run(const oa_otel_options *options, mock_server *otel,
                              mock_server *langfuse) {
    OA_AUTO(mock_server) model = mock_server_new(NULL);
    mock_server_queue(
        model,
        &(mock_reply){.body = "{\"choices\": [{\"finish_reason\": \"stop\", \"message\": "
                              "{\"role\": \"assistant\", \"content\": \"SECRET reply\"}}]}"});
    mock_server_queue(
        model,
        &(mock_reply){.status = 400, .body = "{\"error\": {\"message\": \"bad: SECRET prompt\"}}"});
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_sink) otel_sink = NULL;
    OA_AUTO(oa_sink) langfuse_sink = NULL;
    oa_exporter_options plain = {.gzip = OA_OFF};
    assert_ok(oa_llm_open(&(oa_provider_options){.base_url = mock_server_url(model), .model = "m"},
                          &llm, ERR));
    assert_ok(oa_otlp_exporter_open(mock_server_url(otel), &plain, &otel_sink, ERR));
    assert_ok(oa_langfuse_exporter_open(mock_server_url(langfuse), "pk", "sk", &plain,
                                        &langfuse_sink, ERR));
    OA_AUTO(oa_graph) graph = one_node_graph(talk, llm);
    OA_AUTO(oa_value) metadata = json("{'tenantId': 'acme'}");
    observe_otel(graph, otel_sink, options);
    observe_langfuse(graph, langfuse_sink, NULL);
    assert_int_not_equal(run_and_drain(graph, "{'item': 'SECRET state'}",
                                       &(oa_invoke_options){.metadata = metadata}),
                         OA_OK);
    assert_ok(oa_sink_flush(otel_sink, OA_UNLIMITED, ERR));
    assert_ok(oa_sink_flush(langfuse_sink, OA_UNLIMITED, ERR));
}

static void by_default_an_error_that_quotes_the_prompt_is_masked(void **state) {
    OA_AUTO(mock_server) otel = mock_server_new(&(mock_server_options){.handler = accept_all});
    OA_AUTO(mock_server) langfuse = mock_server_new(&(mock_server_options){.handler = accept_all});
    export_marked_run(NULL, otel, langfuse);
    assert_int_equal(count_in_requests(langfuse, LANGFUSE "type"), 5);
    assert_int_equal(count_in_requests(langfuse, "SECRET"), 0);
    assert_int_equal(count_in_requests(otel, "openarmature.user.tenantId"), 5);
    /* On the call, the node and the invocation. The bytes before the text are protobuf's framing.
     */
    assert_int_equal(count_in_requests(otel, "exception.message\x12\x0f\x0a\x0d"
                                             "bad: [masked]"),
                     3);
    assert_int_equal(count_in_requests(otel, "SECRET"), 0);
}

static void disable_exception_message_sends_no_text(void **state) {
    OA_AUTO(mock_server) both = mock_server_new(&(mock_server_options){.handler = accept_all});
    export_marked_run(&(oa_otel_options){.disable_exception_message = OA_ON}, both, both);
    assert_int_equal(count_in_requests(both, "exception.type"), 3);
    assert_int_equal(count_in_requests(both, "exception.message"), 0);
    assert_int_equal(count_in_requests(both, "SECRET"), 0);
}

int main(void) {
    return RUN_TESTS(TEST(otel_gets_harvested_text_only_where_it_is_mapped),
                     TEST(langfuse_gets_harvested_text_only_where_it_is_mapped),
                     TEST(by_default_an_error_that_quotes_the_prompt_is_masked),
                     TEST(disable_exception_message_sends_no_text));
}
