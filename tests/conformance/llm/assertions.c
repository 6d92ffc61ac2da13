/* The assertions and invariants of llm-provider cases. */
#include "graph/graph.h"
#include "llm/provider.h"

/* ---- What came back. ---- */

/* `required_keys` must be there, as the server sent them if it sent one body, and `equals` as
 * written. */
static bool has_raw(const fx *expected, const oa_value *response) {
    const oa_value *raw = oa_value_get(response, "raw");
    const oa_value *served = last_served_body();
    FX_EACH (key, fx_get(expected, "required_keys")) {
        const oa_value *value = oa_value_get(raw, fx_string(key));
        if (!value || (served && !oa_value_equal(value, oa_value_get(served, fx_string(key)))))
            return mismatch(key, raw);
    }
    FX_EACH (entry, fx_get(expected, "equals"))
        if (!matches(entry, oa_value_get(raw, fx_key(entry)), MATCH_EXACT | MATCH_VERBATIM, NULL))
            return false;
    return true;
}

static const match_rule response_rules[] = {{"raw_check", .test = has_raw},
                                            {"content", MATCH_CLOSED | MATCH_VERBATIM},
                                            {"tool_calls", MATCH_CLOSED},
                                            {"parsed", MATCH_CLOSED},
                                            {NULL}};

static const oa_value *response(const fx *expected) {
    (void)expected;
    return latest_call()->response;
}

static void raises(const fx *expected) {
    provider_call *call = latest_call();
    call->error_expected = true;
    expect_error(expected, call->error);
    expect(fx_get(expected, "retry_after_seconds"),
           dig(oa_error_fields(call->error), "retry_after_seconds"));
}

static const oa_value *succeeded(const fx *expected) {
    (void)expected;
    return boolean(!latest_call()->error);
}

static const oa_value *llm_spans(const fx *expected) {
    (void)expected;
    return llm_span_entries(recorded("spans"));
}

static const oa_value *token_events(const fx *expected) {
    const oa_value *events = PACK("[]");
    (void)expected;
    EACH (event, recorded("tokens"))
        if (event_index >= latest_call()->first_token)
            push(&events, event);
    return events;
}

static const oa_value *no_tokens(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded("tokens")) == 0);
}

static const oa_value *inputs_unchanged(const fx *expected) {
    (void)expected;
    return boolean(same(latest_call()->inputs_before, json_of(fx_peek(latest_call()->spec))));
}

/* ---- What was sent. ---- */

static const char *only_target(const fx *expected) {
    if (oa_value_count(sent_bodies()) != 1)
        give_up(expected, "the call made %zu requests", oa_value_count(sent_bodies()));
    return mock_server_request(provider_server(), latest_call()->first_request)->target;
}

/* Gemini takes the model in the URL, and the format has a fixture write it as a key of the body. */
static const oa_value *wire_request(const fx *expected) {
    const char *target = only_target(expected);
    const char *prefix = "/v1beta/models/";
    const oa_value *body = last_of(sent_bodies());
    if (!fx_is(fx_get(fx_case(), "mapping"), "gemini"))
        return body;
    if (oa_value_get(body, "model") || strncmp(target, prefix, strlen(prefix)) != 0)
        give_up(expected, "the model is not in the URL alone: %s", target);
    const char *name = target + strlen(prefix);
    put(&body, "model", string(text_of("%.*s", (int)strcspn(name, ":"), name)));
    return body;
}

/* The path and the query, since the host is the mock's. */
static const oa_value *wire_url(const fx *expected) {
    return string(only_target(expected));
}

/* The copies of a caller's schema are exact even where the rest of a request is not. */
static const match_rule schema_rules[] = {{"schema", MATCH_EXACT},
                                          {"input_schema", MATCH_EXACT},
                                          {"responseJsonSchema", MATCH_EXACT},
                                          {"parameters", MATCH_EXACT},
                                          {NULL}};

static bool system_quotes_schema(const fx *expected, const oa_value *body) {
    const char *text = oa_value_string(dig(body, "messages/0/content"));
    const char *quoted = text ? strchr(text, '{') : NULL;
    const oa_value *schema = fx_peek(fx_get(latest_call()->spec, "response_schema"));
    return fx_bool(expected) == (quoted && oa_value_equal(from_json(quoted), schema));
}

static const match_rule check_rules[] = {
    {"system_message_content_references_schema", .test = system_quotes_schema}, {NULL}};

static void absent_keys(const fx *expected) {
    FX_EACH (key, expected)
        if (oa_value_get(wire_request(expected), fx_string(key)))
            complain(key, "the request has this key");
}

static void identical_bytes(const fx *expected) {
    const char *first = NULL;
    FX_EACH (index, fx_get(expected, "calls")) {
        const mock_request *request = mock_server_request(provider_server(), (size_t)fx_int(index));
        if (!request || (first && (first == request->body || !same(first, request->body))))
            complain(index, "this is not another request with the same bytes");
        first = first || !request ? first : request->body;
    }
}

static const oa_value *wire_requests(const fx *expected) {
    const oa_value *given = fx_peek(fx_get(latest_call()->spec, "messages"));
    const oa_value *requests = PACK("[]");
    EACH (body, sent_bodies()) {
        const oa_value *appended = PACK("[]");
        EACH (message, oa_value_get(body, "messages"))
            if (message_index >= oa_value_count(given))
                push(&appended, message);
            else if (!oa_value_equal(message, oa_value_at(given, message_index)))
                complain(expected, "request %zu changed the caller's messages", body_index);
        push(&requests, PACK("{s:v, s:v}", "sampling", body, "appended_messages", appended));
    }
    return requests;
}

static const oa_value *request_count(const fx *expected) {
    (void)expected;
    return count_of(sent_bodies());
}

REGISTER(assertion, "llm-provider", {"response", response, 0, response_rules},
         {"raises", .check = raises}, {"success", succeeded}, {"llm_spans", llm_spans},
         {"no_token_events_emitted", no_tokens}, {"caller_messages_unmodified", inputs_unchanged},
         {"provider_call_count", request_count}, {"wire_requests", wire_requests},
         {"expected_wire_request", wire_request, MATCH_EXACT},
         {"expected_wire_request_includes", wire_request, MATCH_DOCUMENT, schema_rules},
         {"expected_wire_request_count", request_count}, {"expected_wire_url", wire_url},
         {"token_events", token_events, MATCH_VERBATIM},
         {"expected_wire_request_checks", wire_request, 0, check_rules},
         {"expected_wire_request_absent_keys", .check = absent_keys},
         {"expected_wire_bytes_identical", .check = identical_bytes});

/* ---- Invariants. ---- */

static const oa_value *no_request(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(sent_bodies()) == 0);
}

static const oa_value *one_request(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(sent_bodies()) == 1);
}

static const oa_value *no_backoff(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(recorded("retries")) == 0);
}

static const oa_value *span_for_each_request(const fx *expected) {
    return boolean(oa_value_count(llm_spans(expected)) == oa_value_count(sent_bodies()));
}

static const oa_value *raw_usage_is_verbatim(const fx *expected) {
    (void)expected;
    const oa_value *served = fx_peek(fx_search(fx_get(fx_case(), "mock_provider"), "usage"));
    return boolean(served &&
                   same(json_of(served), json_of(dig(latest_call()->response, "raw/usage"))));
}

static const oa_value *same_as_unstreamed(const fx *expected) {
    (void)expected;
    const oa_value *streamed = latest_call()->response;
    return boolean(streamed &&
                   oa_value_equal(streamed, answer_whole(oa_value_get(streamed, "raw"))));
}

REGISTER(invariant, "llm-provider", {"no_request_issued", no_request}, {"*_pre_send", no_request},
         {"no_silent_atomic_fallback", no_request}, {"*_neither_dropped_nor_forwarded", no_request},
         {"*_not_silently_overridden", no_request},
         {"extras_stream_not_smuggled_to_wire", no_request},
         {"exactly_one_attempt_issued", one_request},
         {"second_mock_response_never_consumed", one_request},
         {"no_backoff_sleep_invoked", no_backoff},
         {"n_attempts_emit_n_llm_spans", span_for_each_request},
         {"caller_*_unmutated", inputs_unchanged},
         {"raw_usage_*_verbatim_malformed", raw_usage_is_verbatim},
         {"terminal_chunk_usage_preserved_verbatim_on_raw", raw_usage_is_verbatim},
         {"*_equal*_non_streamed_equivalent", same_as_unstreamed},
         {"*_shape_identical_to_non_streamed", same_as_unstreamed});
