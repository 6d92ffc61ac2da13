/* `mock_llm`, `mock_llm_stream` and `calls_llm`: a real provider against a server on loopback. */
#include "parts.h"

#include "support/mock_server.h"

#include <pthread.h>

#define DEFAULT_MODEL "test-model"

static mock_server *server;
static pthread_once_t server_started = PTHREAD_ONCE_INIT;

static void free_server(void *data) {
    mock_server_free(data);
}

static const oa_value *error_body(const fx *raises) {
    return PACK("{s:{s:s?, s:s}}", "error", "type", fx_string(fx_get(raises, "error_type")),
                "message", text_or_repeat(raises, "message"));
}

mock_server *serve_replies(const fx *replies) {
    mock_server *made = mock_server_new(NULL);
    defer_last(free_server, made);
    FX_EACH (reply, replies) {
        const fx *raises = fx_get(reply, "raises");
        int status = (int)fx_int(fx_get(reply, "status"));
        const oa_value *body = raises ? error_body(raises) : fx_value(fx_get(reply, "body"));
        mock_server_queue(
            made, &(mock_reply){.status = raises && !status ? 503 : status, .body = json_of(body)});
    }
    return made;
}

/* An error as the first chunk is the response's status. Later, it cuts the stream off. */
static void queue_stream(const fx *chunks) {
    mock_reply reply = {.headers = MOCK_EVENT_STREAM, .body = ""};
    FX_EACH (chunk, chunks) {
        int status = (int)fx_int(fx_get(fx_get(chunk, "error"), "status"));
        if (!status)
            reply.body = text_of("%sdata: %s\n\n", reply.body, json_of(fx_value(chunk)));
        else if (*reply.body)
            reply.ending = MOCK_CUT_OFF;
        else
            reply = (mock_reply){.status = status, .body = "{}"};
    }
    if (!reply.status && !reply.ending)
        reply.body = text_of("%sdata: [DONE]\n\n", reply.body);
    mock_server_queue(server, &reply);
}

static void start_server(void) {
    const fx *mock = fx_get(fx_case(), "mock_llm");
    server = serve_replies(fx_kind(mock) == OA_KIND_MAP ? fx_get(mock, "responses") : mock);
    FX_EACH (call, fx_get(fx_case(), "mock_llm_stream")) {
        if (fx_kind(call) == OA_KIND_LIST)
            queue_stream(call);
        FX_EACH (attempt, fx_get(call, "wire_attempts"))
            queue_stream(attempt);
    }
}

static void prepare_server(const fx *replies) {
    (void)replies;
    pthread_once(&server_started, start_server);
}

static void free_llm(void *llm) {
    oa_llm_free(llm);
}

oa_llm *case_llm(const char *model) {
    prepare_server(NULL);
    const fx *provider = fx_get(fx_case(), "provider");
    fx_choice(fx_get(provider, "type"), "openai_compatible");
    const fx *abilities = fx_get(fx_get(fx_case(), "mock_llm"), "capabilities");
    oa_provider_options options = {
        .native_structured_output = fx_switch(fx_get(abilities, "supports_native_response_format")),
        .model = model ? model : DEFAULT_MODEL,
        .base_url = mock_server_url(server),
        .system = fx_string(fx_get(provider, "genai_system"))};
    oa_llm *llm = NULL;
    MUST(oa_llm_open(&options, &llm, WHY));
    defer(free_llm, llm);
    return llm;
}

static const oa_value *synthetic_base64(const fx *spec) {
    size_t bytes = (size_t)fx_int(fx_get(spec, "bytes"));
    const oa_value *image = string(memset(scratch(bytes + 1), 'A', bytes));
    record("synthetic_images", image);
    return image;
}

/* The value, with `content_repeat` and `base64_data_synthetic` spelled out at any depth. */
static const oa_value *spelled_out(const fx *place) {
    if (fx_count(place) == 0)
        return fx_value(place);
    const oa_value *value = NULL;
    FX_EACH (entry, place) {
        if (fx_kind(place) == OA_KIND_LIST)
            push(&value, spelled_out(entry));
        else if (same(fx_key(entry), "content_repeat"))
            put(&value, "content", string(text_or_repeat(place, "content")));
        else if (same(fx_key(entry), "base64_data_synthetic"))
            put(&value, "base64_data", synthetic_base64(entry));
        else
            put(&value, fx_key(entry), spelled_out(entry));
    }
    return value;
}

static oa_status reask(const oa_error *failure, void *data, oa_value **out, oa_error **err) {
    (void)err;
    const oa_value *fields = oa_error_fields(failure);
    const char *text = oa_value_string(fx_peek(data));
    text = fill_in(text, "{error_message}", oa_value_get(fields, "error_message"));
    *out = oa_value_new_string(
        fill_in(text, "{output_content}", oa_value_get(fields, "output_content")));
    return OA_OK;
}

void read_call_retry(const fx *retry, oa_llm_request *request) {
    const fx *correction = fx_get(fx_get(retry, "reask"), "template");
    request->retry = retry ? make_retry(retry) : NULL;
    request->per_attempt_override = fx_value(fx_get(retry, "per_attempt_override"));
    request->reask = fx_string(correction) ? reask : NULL;
    request->data = (void *)correction;
}

/* A call that names its own `response` needs no `mock_llm`. */
static void queue_own_response(const fx *response) {
    const oa_value *body = PACK("{s:s, s:[{s:i, s:{s:s, s:v}, s:s}]}", "model", DEFAULT_MODEL,
                                "choices", "index", 0, "message", "role", "assistant", "content",
                                fx_value(response), "finish_reason", "stop");
    mock_server_queue(server, &(mock_reply){.body = json_of(body)});
}

oa_status call_llm(oa_step *step, const fx *call, oa_llm_request request, oa_error **err) {
    oa_llm *llm = case_llm(fx_string(fx_get(call, "model")));
    const char *field = fx_string(fx_get(call, "stores_response_in"));
    if (fx_get(call, "response"))
        queue_own_response(fx_get(call, "response"));
    if (fx_get(call, "messages"))
        request.messages = spelled_out(fx_get(call, "messages"));
    else if (!request.messages)
        request.messages = PACK("[{s:s, s:s}]", "role", "user", "content", "hello");
    if (fx_get(call, "config"))
        request.config = fx_value(fx_get(call, "config"));
    request.tools = fx_value(fx_get(call, "tools"));
    request.response_schema = fx_value(fx_get(call, "response_schema"));
    read_call_retry(fx_get(call, "retry"), &request);
    request.stream = fx_switch(fx_get(call, "stream"));
    request.step = step;
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_complete(llm, &request, &response, err));
    record("llm_responses", response);
    return field ? oa_step_write(step, field, oa_value_get(response, "text"), err) : OA_OK;
}

static oa_status calls_llm(oa_step *step, const fx *call, oa_error **err) {
    oa_llm_request request = {0};
    FX_EACH (sibling, fx_parent(call)) {
        const llm_directive *directive = FIND(llm_directive, fx_key(sibling));
        if (directive)
            OA_TRY(directive->shape(&request, sibling, err));
    }
    return call_llm(step, call, request, err);
}

static oa_status call_from_wrapper(oa_step *step, const fx *call, oa_error **err) {
    OA_TRY(call_llm(step, call, (oa_llm_request){0}, err));
    if (!fx_bool(fx_get(call, "await_event_delivery")))
        return OA_OK;
    return oa_graph_drain_events_for(case_graph(), oa_step_invocation_id(step), OA_UNLIMITED, NULL,
                                     err);
}

static oa_status call_around(oa_step *step, oa_error **err) {
    const fx *call = oa_step_data(step);
    bool after = fx_choice(fx_get(call, "phase"), "pre|post");
    if (!after)
        OA_TRY(call_from_wrapper(step, call, err));
    OA_TRY(oa_step_next(step, NULL, err));
    return after ? call_from_wrapper(step, call, err) : OA_OK;
}

const oa_value *llm_span_entries(const oa_value *spans) {
    const oa_value *entries = PACK("[]");
    EACH (attributes,
          pluck(where(spans, "name", string("openarmature.llm.complete")), "attributes"))
        push(&entries,
             PACK("{s:v, s:v, s:v}", "attributes", attributes, "attempt_index",
                  oa_value_get(attributes, "openarmature.llm.attempt_index"), "error_category",
                  oa_value_get(attributes, "openarmature.error.category")));
    return entries;
}

static void wrap_with_call(oa_builder *builder, const char *node, const fx *call) {
    oa_builder_add_middleware(builder, node,
                              keep_middleware(oa_middleware_new(call_around, (void *)call, NULL)));
}

REGISTER(case_directive, NULL, {"mock_llm", prepare_server}, {"mock_llm_stream", prepare_server});
REGISTER(node_directive, NULL, {"calls_llm", calls_llm},
         {"calls_llm_from_wrapper", .wrap = wrap_with_call});
