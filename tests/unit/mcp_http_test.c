/* MCP over streamable HTTP. */
#include "support/harness.h"
#include "support/mock_server.h"

#include <openarmature/mcp.h>

#define REPLY(id, result) "{\"jsonrpc\": \"2.0\", \"id\": " #id ", \"result\": " result "}"
#define DONE(id) REPLY(id, "{\"content\": [{\"type\": \"text\", \"text\": \"done\"}]}")
#define EVENT(data) "event: message\ndata: " data "\n\n"

typedef struct remote {
    mock_server *mock;
    oa_mcp *server;
    oa_tool *tool;
    oa_value *result;
} remote;

#define REMOTE(name) __attribute__((cleanup(remote_clear))) remote name = {0}

static void remote_clear(remote *self) {
    oa_value_free(OA_MOVE(self->result));
    oa_tool_free(OA_MOVE(self->tool));
    oa_mcp_free(OA_MOVE(self->server));
    mock_server_free(self->mock);
}

static void queue(const remote *self, mock_reply reply) {
    mock_server_queue(self->mock, &reply);
}

/* Answers the three requests that open a session. The first call in it has the id 3. */
static void queue_opening(const remote *self, const char *headers) {
    queue(self, (mock_reply){.headers = headers,
                             .body = REPLY(1, "{\"protocolVersion\": \"2025-03-26\"}")});
    queue(self, (mock_reply){.status = 202});
    queue(self, (mock_reply){.body = REPLY(2, "{\"tools\": [{\"name\": \"work\", \"inputSchema\": "
                                              "{\"type\": \"object\"}}]}")});
}

static oa_status try_to_open(remote *self, oa_mcp_options options) {
    self->mock = mock_server_new(NULL);
    options.name = "web";
    options.url = mock_server_url(self->mock);
    assert_ok(oa_mcp_open(&options, &self->server, ERR));
    assert_int_equal(mock_server_count(self->mock), 0);
    queue_opening(self, "Mcp-Session-Id: first");
    return oa_mcp_find_tool(self->server, "web.work", NULL, &self->tool, ERR);
}

static void open_remote(remote *self, oa_mcp_options options) {
    assert_ok(try_to_open(self, options));
}

/* Repeats a scenario with more time, for as long as it says that a limit cut it short. On a busy
 * machine, any short limit may also end a request that is meant to get through. */
static void with_enough_time(bool (*scenario)(uint64_t timeout_ms)) {
    for (uint64_t timeout_ms = 250; !scenario(timeout_ms); timeout_ms *= 2)
        assert_in_range(timeout_ms, 0, 30000);
}

static oa_status work(remote *self) {
    oa_value_free(OA_MOVE(self->result));
    return oa_tool_run(self->tool, NULL, NULL, &self->result, ERR);
}

static const char *header(const remote *self, size_t request, const char *name) {
    const char *value = mock_request_header(mock_server_request(self->mock, request), name);
    return value ? value : "absent";
}

/* False if the last request did not arrive within the one second that it is given. */
static bool carry_and_end_a_session(void) {
    REMOTE(web);
    OA_AUTO(oa_value) headers = json("{'Authorization': 'Bearer key'}");
    open_remote(&web, (oa_mcp_options){.headers = headers});
    queue(&web, (mock_reply){.body = DONE(3)});
    assert_ok(work(&web));
    assert_json(web.result, "'done'");
    oa_tool_free(OA_MOVE(web.tool));
    oa_mcp_free(OA_MOVE(web.server));
    if (mock_server_count(web.mock) < 5)
        return false;
    assert_string_equal(header(&web, 0, "Mcp-Session-Id"), "absent");
    assert_string_equal(header(&web, 0, "Accept"), "application/json, text/event-stream");
    for (size_t i = 1; i < 5; i++) {
        assert_string_equal(header(&web, i, "Mcp-Session-Id"), "first");
        assert_string_equal(header(&web, i, "MCP-Protocol-Version"), "2025-03-26");
        assert_string_equal(header(&web, i, "Authorization"), "Bearer key");
    }
    assert_string_equal(mock_server_request(web.mock, 4)->method, "DELETE");
    return true;
}

static void a_session_is_carried_and_ended(void **state) {
    for (int tries = 1; !carry_and_end_a_session(); tries++)
        assert_in_range(tries, 1, 30);
}

static void a_stream_may_hold_other_messages_and_stay_open(void **state) {
    REMOTE(web);
    open_remote(&web, (oa_mcp_options){0});
    static const char events[] =
        EVENT("{\"jsonrpc\": \"2.0\", \"method\": \"notifications/progress\"}")
            EVENT("{\"jsonrpc\": \"2.0\", \"id\": 3, \"method\": \"ping\"}")
                EVENT("[" REPLY(99, "{}") ", " DONE(3) "]");
    queue(&web, (mock_reply){.headers = MOCK_EVENT_STREAM,
                             .body = events,
                             .piece_bytes = 7,
                             .ending = MOCK_STALL});
    queue(&web, (mock_reply){.status = 202});
    assert_ok(work(&web));
    assert_json(web.result, "'done'");
    assert_string_equal(mock_server_request(web.mock, 4)->body,
                        "{\"jsonrpc\":\"2.0\",\"id\":3,\"result\":{}}");
}

static void a_stream_that_breaks_off_is_resumed_and_the_call_is_not_repeated(void **state) {
    REMOTE(web);
    open_remote(&web, (oa_mcp_options){0});
    queue(&web, (mock_reply){.headers = MOCK_EVENT_STREAM,
                             .body = "id: e7\ndata:\n\nid: e8\ndata: {",
                             .ending = MOCK_CUT_OFF});
    queue(&web, (mock_reply){.headers = MOCK_EVENT_STREAM, .body = EVENT(DONE(3))});
    assert_ok(work(&web));
    assert_string_equal(mock_server_request(web.mock, 4)->method, "GET");
    assert_string_equal(header(&web, 4, "Last-Event-ID"), "e7");

    queue(&web, (mock_reply){.headers = MOCK_EVENT_STREAM, .body = ": nothing\n\n"});
    assert_fails(work(&web), OA_ERR_IO, NULL, "without a reply");
    assert_int_equal(mock_server_count(web.mock), 6);
}

static void a_forgotten_session_is_opened_again(void **state) {
    REMOTE(web);
    open_remote(&web, (oa_mcp_options){0});
    queue(&web, (mock_reply){.status = 404});
    queue_opening(&web, "Mcp-Session-Id: second");
    queue(&web, (mock_reply){.body = DONE(3)});
    assert_ok(work(&web));
    assert_string_equal(header(&web, 4, "Mcp-Session-Id"), "absent");
    assert_string_equal(header(&web, 7, "Mcp-Session-Id"), "second");
}

static bool time_out_in_a_session(uint64_t timeout_ms) {
    REMOTE(web);
    if (try_to_open(&web, (oa_mcp_options){.timeout_ms = timeout_ms}) == OA_ERR_TIMEOUT)
        return false;
    queue(&web, (mock_reply){.ending = MOCK_SILENCE});
    char summary[64];
    (void)snprintf(summary, sizeof summary, "\"web\" did not answer within %d ms", (int)timeout_ms);
    assert_fails(work(&web), OA_ERR_TIMEOUT, NULL, summary);
    assert_string_equal(oa_error_type(*ERR), "mcp_timeout");
    const mock_request *notice = mock_server_request(web.mock, 4);
    return notice && strstr(notice->body, "{\"requestId\":3}");
}

static void a_timeout_tells_the_server_to_stop(void **state) {
    with_enough_time(time_out_in_a_session);
}

static void bad_answers_are_clear_failures(void **state) {
    REMOTE(web);
    open_remote(&web, (oa_mcp_options){.max_output_bytes = 200});
    queue(&web, (mock_reply){.status = 401, .body = "{\"error\": {\"message\": \"bad key k1\"}}"});
    assert_fails(work(&web), OA_ERR_FAILED, NULL, "HTTP 401");
    assert_null(oa_error_message(*ERR));
    queue(&web, (mock_reply){.status = 502, .body = "<html>"});
    assert_fails(work(&web), OA_ERR_IO, NULL, "HTTP 502");
    assert_true(oa_error_is_transient(*ERR));
    queue(&web, (mock_reply){.body = "<html>"});
    assert_fails(work(&web), OA_ERR_FAILED, NULL, "cannot be read as JSON");
    queue(&web, (mock_reply){.body = DONE(6) DONE(6) DONE(6)});
    assert_fails(work(&web), OA_ERR_LIMIT, NULL, "more than 200 bytes");
}

#define REFUSAL(code) "{\"jsonrpc\": \"2.0\", \"id\": null, \"error\": {\"code\": " #code "}}"
#define LISTED(id, schema) \
    REPLY(id,              \
          "{\"ttlMs\": 3600000, \"tools\": [{\"name\": \"wörk\", \"inputSchema\": " schema "}]}")

/* The list of tools is the third request. */
static void start_stateless(remote *self, const char *discovery, uint64_t timeout_ms) {
    self->mock = mock_server_new(NULL);
    oa_mcp_options options = {
        .name = "web", .url = mock_server_url(self->mock), .timeout_ms = timeout_ms};
    assert_ok(oa_mcp_open(&options, &self->server, ERR));
    queue(self, (mock_reply){.status = 400, .body = REFUSAL(-32022)});
    queue(self, (mock_reply){.body = discovery});
}

#define DISCOVERED REPLY(2, "{\"supportedVersions\": [\"2026-07-28\"]}")

static void a_stateless_call_has_the_headers_that_the_newest_schema_asks_for(void **state) {
    REMOTE(web);
    start_stateless(&web, DISCOVERED, 0);
    queue(&web, (mock_reply){.body = LISTED(3, "{}")});
    queue(&web, (mock_reply){.status = 400, .body = REFUSAL(-32020)});
    queue(&web, (mock_reply){.body = LISTED(5, "{\"properties\": {\"n\": {\"type\": \"integer\", "
                                               "\"x-mcp-header\": \"N\"}}}")});
    queue(&web, (mock_reply){.body = REPLY(6, "{\"resultType\": \"input_required\", "
                                              "\"requestState\": \"half\"}")});
    queue(&web, (mock_reply){.body = DONE(7)});
    OA_AUTO(oa_value) arguments = json("{'n': 4}");
    assert_ok(oa_mcp_find_tool(web.server, "web.wörk", NULL, &web.tool, ERR));
    assert_ok(oa_tool_run(web.tool, arguments, NULL, &web.result, ERR));
    assert_json(web.result, "'done'");
    assert_string_equal(header(&web, 1, "Mcp-Method"), "server/discover");
    assert_string_equal(header(&web, 3, "Mcp-Param-N"), "absent");
    assert_string_equal(header(&web, 6, "Mcp-Param-N"), "4");
    assert_string_equal(header(&web, 6, "Mcp-Name"), "=?base64?d8O2cms=?=");
    assert_string_equal(header(&web, 6, "MCP-Protocol-Version"), "2026-07-28");
    assert_contains(mock_server_request(web.mock, 6)->body, "\"requestState\":\"half\"");
}

static void a_stateless_list_expires_and_leaves_out_a_bad_mark(void **state) {
    REMOTE(web);
    start_stateless(&web, DISCOVERED, 0);
    queue(&web, (mock_reply){.body = REPLY(3, "{\"ttlMs\": 0, \"tools\": [{\"name\": \"old\"}]}")});
    queue(&web, (mock_reply){.body = LISTED(4, "{\"properties\": {\"n\": {\"type\": \"string\", "
                                               "\"x-mcp-header\": \"two words\"}}}")});
    assert_ok(oa_mcp_list_tools(web.server, NULL, &web.result, ERR));
    assert_int_equal(oa_value_count(web.result), 1);
    oa_value_free(OA_MOVE(web.result));
    assert_ok(oa_cancel_sleep(NULL, 1001, ERR));
    assert_ok(oa_mcp_list_tools(web.server, NULL, &web.result, ERR));
    assert_json(web.result, "[]");
}

static bool time_out_without_a_session(uint64_t timeout_ms) {
    REMOTE(web);
    start_stateless(&web, DISCOVERED, timeout_ms);
    queue(&web, (mock_reply){.body = LISTED(3, "{}")});
    queue(&web, (mock_reply){.ending = MOCK_SILENCE});
    oa_status found = oa_mcp_find_tool(web.server, "web.wörk", NULL, &web.tool, ERR);
    if (found == OA_ERR_TIMEOUT)
        return false;
    assert_ok(found);
    assert_fails(work(&web), OA_ERR_TIMEOUT, NULL, "did not answer");
    size_t count = mock_server_count(web.mock);
    assert_in_range(count, 3, 4);
    return count == 4;
}

static void a_stateless_call_is_cancelled_by_closing_it(void **state) {
    with_enough_time(time_out_without_a_session);
}

static void a_server_of_a_later_version_is_refused_with_its_versions(void **state) {
    REMOTE(web);
    start_stateless(&web, REPLY(2, "{\"supportedVersions\": [\"2030-01-01\"]}"), 0);
    assert_fails(oa_mcp_list_tools(web.server, NULL, &web.result, ERR), OA_ERR_FAILED, NULL,
                 "a version of the protocol that we do not");
    assert_contains(oa_value_string(oa_error_message(*ERR)), "2030-01-01");
}

int main(void) {
    return RUN_TESTS(TEST(a_session_is_carried_and_ended),
                     TEST(a_stream_may_hold_other_messages_and_stay_open),
                     TEST(a_stream_that_breaks_off_is_resumed_and_the_call_is_not_repeated),
                     TEST(a_forgotten_session_is_opened_again),
                     TEST(a_timeout_tells_the_server_to_stop), TEST(bad_answers_are_clear_failures),
                     TEST(a_stateless_call_has_the_headers_that_the_newest_schema_asks_for),
                     TEST(a_stateless_list_expires_and_leaves_out_a_bad_mark),
                     TEST(a_stateless_call_is_cancelled_by_closing_it),
                     TEST(a_server_of_a_later_version_is_refused_with_its_versions));
}
