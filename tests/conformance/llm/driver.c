/* Makes the calls of an llm-provider case through the real wire, each from the one node of a graph
 * that the real OTel observer watches. */
#include "graph/graph.h"
#include "llm/provider.h"

#include <openarmature/sys/llm_provider.h>
#include <openarmature/sys/sink.h>

#define FORCED_TOOL "<request_tool_choice_name>"

static mock_server *server;
static mock_reply *replies;
static size_t reply_count, answered;
static oa_llm *model;
static provider_call latest;

provider_call *latest_call(void) {
    return &latest;
}

mock_server *provider_server(void) {
    return server;
}

const oa_value *sent_bodies(void) {
    const oa_value *bodies = PACK("[]");
    for (size_t i = latest.first_request; i < mock_server_count(server); i++)
        push(&bodies, from_json(mock_server_request(server, i)->body));
    return bodies;
}

const oa_value *last_served_body(void) {
    size_t count = mock_server_count(server);
    const char *body = count && count <= reply_count ? replies[count - 1].body : NULL;
    return body ? from_json(body) : NULL;
}

/* ---- The server and the model. ---- */

/* An entry is the data of one event, or {event, data}. */
static const char *event_stream(const oa_value *entries) {
    const char *text = "";
    EACH (entry, entries) {
        const char *name = oa_value_string(oa_value_get(entry, "event"));
        const oa_value *data = name ? oa_value_get(entry, "data") : entry;
        text = text_of("%s%sdata: %s\n\n", text, name ? text_of("event: %s\n", name) : "",
                       oa_value_string(data) ? oa_value_string(data) : json_of(data));
    }
    return text;
}

static void add_reply(const fx *spec) {
    mock_reply reply = {.status = (int)fx_int(fx_get(spec, "status")), .headers = ""};
    if (fx_get(spec, "stream_body")) {
        reply.headers = MOCK_EVENT_STREAM;
        reply.body = event_stream(fx_value(fx_get(spec, "stream_body")));
    } else if (fx_get(spec, "body")) {
        reply.body = json_of(fx_value(fx_get(spec, "body")));
    }
    FX_EACH (header, fx_get(spec, "headers"))
        reply.headers = text_of("%s: %s\n%s", fx_key(header), fx_string(header), reply.headers);
    if (fx_bool(fx_get(spec, "connection_failure")))
        reply.ending = MOCK_HANG_UP;
    replies[reply_count++] = reply;
}

/* A reply may repeat the name of the tool that the request forces. */
static void answer(mock_call *call, const mock_request *request, void *data) {
    (void)data;
    mock_reply reply = answered < reply_count ? replies[answered++] : (mock_reply){.status = 501};
    if (reply.body && strstr(reply.body, FORCED_TOOL))
        reply.body =
            fill_in(reply.body, FORCED_TOOL, dig(from_json(request->body), "tool_choice/name"));
    mock_call_reply(call, &reply);
}

static void free_server(void *data) {
    mock_server_free(data);
}

static void free_model(void *data) {
    oa_llm_free(data);
}

/* A user's provider that cannot stream. It has the real wire do its work. */
static oa_status pass_on(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    const oa_value *messages = oa_value_get(oa_llm_attempt_request(attempt), "messages");
    return oa_llm_complete(inner, &(oa_llm_request){.messages = messages}, out, err);
}

/* A fixture does not name its model, but its server repeats the name. */
static const char *model_name(const fx *mock, const char *api) {
    const fx *echo = fx_search(mock, "model");
    if (echo)
        return oa_value_string(fx_peek(echo));
    return same(api, "gemini") ? "gemini-test" : "test-model";
}

static oa_llm *open_model(const fx *spec, const char *url) {
    const fx *mock = fx_get(spec, "mock_provider");
    const fx *abilities = fx_get(mock, "capabilities");
    const fx *native = fx_get(abilities, "supports_native_response_format");
    bool stub = fx_is(fx_get(spec, "mapping"), "streaming_unsupported_stub");
    const char *api = stub ? NULL : fx_string(fx_get(spec, "mapping"));
    oa_provider_options options = {
        .api = api,
        .model = model_name(mock, api),
        .base_url = url,
        .native_structured_output =
            fx_switch(native ? native : fx_get(abilities, "supports_native_structured_output"))};
    oa_llm *llm = NULL;
    MUST(oa_llm_open(&options, &llm, WHY));
    if (stub)
        MUST(oa_llm_new(&(oa_llm_provider){"stub", options.model, pass_on, .data = llm,
                                           .free_data = free_model},
                        &llm, WHY));
    defer(free_model, llm);
    return llm;
}

/* ---- One call. ---- */

static oa_status note_retry(oa_step *step, const oa_error *error, oa_error **err) {
    (void)error;
    (void)err;
    record("retries", integer(oa_step_attempt_index(step)));
    return OA_OK;
}

static oa_llm_request read_request(const fx *call) {
    oa_llm_request request = {.messages = fx_value(fx_get(call, "messages")),
                              .tools = fx_value(fx_get(call, "tools")),
                              .tool_choice = fx_value(fx_get(call, "tool_choice")),
                              .config = fx_value(fx_get(call, "config")),
                              .response_schema = fx_value(fx_get(call, "response_schema")),
                              .stream = fx_switch(fx_get(call, "stream"))};
    read_call_retry(fx_get(call, "retry"), &request);
    if (request.retry) {
        oa_retry_options *policy = scratch(sizeof *policy);
        *policy = *request.retry;
        policy->on_retry = note_retry;
        request.retry = policy;
    }
    return request;
}

const oa_value *answer_whole(const oa_value *body) {
    OA_AUTO(mock_server) other = mock_server_new(NULL);
    mock_server_queue(other, &(mock_reply){.body = json_of(body)});
    oa_llm_request request = read_request(latest.spec);
    request.stream = OA_OFF;
    oa_value *response = NULL;
    MUST(oa_llm_complete(open_model(fx_case(), mock_server_url(other)), &request, &response, WHY));
    return keep(response);
}

static oa_status call_model(oa_step *step, oa_error **err) {
    oa_value *response = NULL;
    oa_status status = fx_choice(fx_get(latest.spec, "operation"), "complete|ready")
                           ? oa_llm_ready(model, oa_step_cancel(step), err)
                           : oa_llm_complete(model, oa_step_data(step), &response, err);
    latest.response = keep(response);
    latest.error = status ? keep_error(oa_error_ref(*err)) : NULL;
    return status;
}

static oa_status take_span(const oa_span *span, void *data, oa_error **err) {
    (void)data;
    oa_value *described = NULL;
    OA_TRY(oa_span_describe(span, &described, err));
    record("spans", keep(described));
    return OA_OK;
}

static oa_status take_token(const oa_event *event, void *data, oa_error **err) {
    (void)data;
    (void)err;
    if (oa_event_get_kind(event) == OA_EVENT_LLM_TOKEN)
        record("tokens", oa_event_fields(event));
    return OA_OK;
}

static void run_in_graph(const fx *call) {
    oa_llm_request request = read_request(call);
    OA_AUTO(oa_builder) builder = oa_builder_new("provider");
    oa_builder_add_node(builder, "call", call_model, &request);
    oa_builder_set_entry(builder, "call");
    oa_builder_add_end_edge(builder, "call");
    if (fx_is(fx_get(fx_get(call, "retry_middleware"), "classifier"), "default"))
        oa_builder_add_middleware(
            builder, "call",
            keep_middleware(oa_middleware_new_retry(make_retry(fx_get(call, "retry_middleware")))));
    OA_AUTO(oa_graph) graph = NULL;
    OA_AUTO(oa_sink) sink = NULL;
    OA_AUTO(oa_observer) otel = NULL;
    MUST(oa_builder_compile(builder, &graph, WHY));
    MUST(oa_sink_new(&(oa_sink_backend){.span = take_span}, &sink, WHY));
    MUST(oa_otel_observer_new(sink, NULL, &otel, WHY));
    MUST(oa_graph_add_observer(graph, otel, WHY));
    MUST(oa_graph_add_observer(graph, make_observer(take_token, NULL), WHY));
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (oa_graph_invoke(graph, NULL, NULL, &outcome, &failure) && !latest.error)
        give_up(call, "the graph failed: %s", oa_error_summary(failure));
    MUST(oa_graph_drain(graph, OA_UNLIMITED, NULL, WHY));
}

/* `expectations` is the call itself, or the case that holds it. */
static void make_call(const fx *call, const fx *expectations) {
    latest = (provider_call){.spec = call,
                             .first_request = mock_server_count(server),
                             .first_token = oa_value_count(recorded("tokens")),
                             .inputs_before = json_of(fx_peek(call))};
    run_in_graph(call);
    FX_EACH (entry, expectations)
        if (strncmp(fx_key(entry), "expected_wire_request", strlen("expected_wire_request")) == 0 ||
            same(fx_key(entry), "expected_wire_url"))
            check_assertion(entry);
    check_assertions(fx_get(expectations, "expected"));
    if (latest.error && !latest.error_expected)
        complain(call, "the call failed: %s", oa_error_summary(latest.error));
}

static void run_provider_case(const fx *spec) {
    const fx *mock = fx_get(spec, "mock_provider");
    const fx *health = fx_get(mock, "health_endpoint");
    replies = scratch((fx_count(fx_get(mock, "responses")) + 1) * sizeof *replies);
    FX_EACH (reply, fx_get(mock, "responses"))
        add_reply(reply);
    if (health)
        add_reply(health);
    server = mock_server_new(&(mock_server_options){.handler = answer});
    defer(free_server, server);
    model = open_model(spec, mock_server_url(server));

    FX_EACH (call, fx_get(spec, "calls"))
        make_call(call, call);
    if (fx_get(spec, "call"))
        make_call(fx_get(spec, "call"), spec);
    if (fx_get(spec, "expected_wire_bytes_identical"))
        check_assertion(fx_get(spec, "expected_wire_bytes_identical"));

    size_t requests = mock_server_count(server);
    if (requests > reply_count)
        complain(mock, "the server had %zu requests, more than it has replies for", requests);
    if (health)
        expect(fx_get(health, "path"),
               string(requests ? mock_server_request(server, 0)->target : NULL));
}

REGISTER(driver, NULL, {"llm-provider", run_provider_case});
