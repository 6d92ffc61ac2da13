/* MCP over stdio, against tests/support/mcp_server.py. */
#include "base/buffer.h"
#include "support/harness.h"

#include <openarmature/mcp.h>

#include <pthread.h>
#include <stdlib.h>

enum {
    CALLERS = 32
};

static oa_mcp *server_with(const char *quirk, oa_mcp_options options) {
    OA_AUTO(oa_value) command =
        oa_value_pack("[sss s?]", "python3", OA_SOURCE_DIR "/tests/support/mcp_server.py",
                      temp_path("log"), quirk);
    oa_mcp *server = NULL;
    options.name = "fake";
    options.command = command;
    assert_ok(oa_mcp_open(&options, &server, ERR));
    return server;
}

static oa_status call(oa_mcp *server, const char *name, const char *arguments, oa_value **out) {
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_value) given = json(arguments);
    oa_value_free(OA_MOVE(*out));
    OA_TRY(oa_mcp_find_tool(server, name, NULL, &tool, ERR));
    return oa_tool_run(tool, given, &(oa_tool_run_options){.call_id = "key-1"}, out, ERR);
}

static size_t times_logged(const char *part) {
    OA__BUFFER(log);
    assert_ok(oa__buffer_read_file(&log, temp_path("log"), SIZE_MAX / 2, ERR));
    size_t count = 0;
    for (const char *at = oa__buffer_text(&log); (at = strstr(at, part)); at++)
        count++;
    return count;
}

static void assert_ends(long pid) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/cmdline", pid);
    for (int tries = 0; tries < 6000; tries++) {
        OA__BUFFER(command);
        if (oa__buffer_read_file(&command, path, 4096, NULL) != OA_OK || command.length == 0)
            return;
        assert_ok(oa_cancel_sleep(NULL, 10, ERR));
    }
    fail_msg("process %ld is still running", pid);
}

static void lists_every_page_once_and_leaves_out_what_cannot_be_called(void **state) {
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    OA_AUTO(oa_value) tools = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    assert_ok(oa_mcp_list_tools(server, NULL, &tools, ERR));
    assert_int_equal(oa_value_count(tools), 8);
    assert_json(oa_value_at(tools, 7),
                "{'name': 'fake.spawn', 'description': 'The spawn tool.', 'parameters': "
                "{'type': 'object', 'properties': {'text': {'type': 'string'}}}}");
    assert_fails(oa_mcp_find_tool(server, "fake.unusable", NULL, &tool, ERR), OA_ERR_NOT_FOUND,
                 NULL, "no tool \"fake.unusable\"");
    assert_int_equal(times_logged("notifications/initialized"), 1);
    assert_int_equal(times_logged("tools/list"), 4);
}

static void a_changed_list_is_asked_for_again(void **state) {
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    assert_ok(call(server, "fake.grow", "{}", &result));
    assert_ok(oa_mcp_find_tool(server, "fake.late", NULL, &tool, ERR));
}

static void noise_and_requests_may_come_before_the_reply(void **state) {
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    OA_AUTO(oa_value) result = NULL;
    assert_ok(call(server, "fake.echo", "{'text': 'two\\nlines'}", &result));
    assert_json(result, "'two\\nlines'");
    assert_ok(call(server, "fake.grow", "{}", &result));
    assert_int_equal(times_logged("\"id\":6,\"result\":{}"), 1);
    assert_int_equal(times_logged("\"id\":\"sample\",\"error\":{\"code\":-32601"), 1);
    assert_int_equal(times_logged("\"openarmature/call_id\":\"key-1\""), 2);
    assert_int_equal(times_logged("quoted"), 0);
}

static void results_are_text_unless_their_structure_says_more(void **state) {
    static const char *const cases[][2] = {
        {"{'result': {}}", "''"},
        {"{'result': {'content': [{'type': 'text', 'text': '42'}]}}", "'42'"},
        {"{'result': {'content': [{'type': 'text', 'text': 'a'}], 'structuredContent': {'c': "
         "'a'}}}",
         "'a'"},
        {"{'result': {'content': [{'type': 'text', 'text': 'a'}], 'structuredContent': {'n': 1}}}",
         "{'n': 1}"},
        {"{'result': {'content': [{'type': 'image', 'mimeType': 'image/png', 'data': 'AAAA'},"
         " {'type': 'resource', 'resource': {'uri': 'a:b', 'text': 'inside'}},"
         " {'type': 'resource_link', 'uri': 'a:c'}]}}",
         "'[image image/png]\\ninside\\n[resource_link a:c]'"}};
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    OA_AUTO(oa_value) result = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_ok(call(server, "fake.raw", cases[i][0], &result));
        assert_json(result, cases[i][1]);
    }
}

static void a_stateless_server_is_spoken_to_in_its_own_version(void **state) {
    OA_AUTO(oa_mcp) server = server_with("stateless", (oa_mcp_options){0});
    OA_AUTO(oa_value) result = NULL;
    assert_ok(call(server, "fake.raw", "{'result': {'structuredContent': [1]}}", &result));
    assert_json(result, "[1]");
    assert_int_equal(times_logged("notifications/initialized"), 0);
    assert_int_equal(times_logged("\"openarmature/call_id\":\"key-1\""), 1);
    assert_fails(call(server, "fake.raw",
                      "{'result': {'resultType': 'input_required', 'inputRequests': {'a': {}}}}",
                      &result),
                 OA_ERR_FAILED, NULL, "asks for input");
    assert_fails(call(server, "fake.raw", "{'result': {'resultType': 'task'}}", &result),
                 OA_ERR_FAILED, NULL, "a type that we do not know");
}

static void failures_keep_the_servers_text_out_of_their_summary(void **state) {
    static const char *const cases[][2] = {
        {"{'result': {'isError': true, 'content': [{'type': 'text', 'text': 'secret'}]}}",
         "mcp_tool_failed"},
        {"{'error': {'code': -32602, 'message': 'secret'}}", "mcp_error"}};
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    OA_AUTO(oa_value) result = NULL;
    for (size_t i = 0; i < 2; i++) {
        assert_fails(call(server, "fake.raw", cases[i][0], &result), OA_ERR_FAILED, NULL, "fake");
        assert_string_equal(oa_error_type(*ERR), cases[i][1]);
        assert_json(oa_error_message(*ERR), "'secret'");
        assert_lacks(oa_error_summary(*ERR), "secret");
    }
    assert_fails(call(server, "fake.raw", "{'result': 1}", &result), OA_ERR_FAILED, NULL,
                 "neither");
}

static void a_call_that_is_given_up_is_cancelled_and_the_server_kept(void **state) {
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_value) result = NULL;
    assert_ok(oa_mcp_find_tool(server, "fake.hang", NULL, &tool, ERR));
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, 1000);
    assert_fails(oa_tool_run(tool, NULL, &(oa_tool_run_options){.cancel = cancel}, &result, ERR),
                 OA_ERR_TIMEOUT, NULL, NULL);
    assert_ok(call(server, "fake.grow", "{}", &result));
    assert_int_equal(times_logged("notifications/cancelled\",\"params\":{\"requestId\":6}"), 1);
    assert_int_equal(times_logged("\"pid\""), 1);
}

static void a_server_that_dies_explains_itself_and_is_started_again(void **state) {
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    OA_AUTO(oa_value) result = NULL;
    assert_ok(call(server, "fake.spawn", "{}", &result)); /* which holds its output open */
    long helper = strtol(oa_value_string(result), NULL, 10);
    assert_fails(call(server, "fake.die", "{}", &result), OA_ERR_IO, NULL, "has ended");
    assert_true(oa_error_is_transient(*ERR));
    assert_contains(oa_value_string(oa_error_message(*ERR)), "on fire");
    assert_ok(call(server, "fake.echo", "{'text': 'back'}", &result));
    assert_int_equal(times_logged("\"name\":\"die\""), 1);
    assert_ends(helper);
}

static void a_server_that_will_not_stop_is_killed_with_its_children(void **state) {
    oa_mcp *server = server_with("stubborn", (oa_mcp_options){0});
    OA_AUTO(oa_value) helper = NULL;
    assert_ok(call(server, "fake.spawn", "{}", &helper));
    oa_mcp_free(server);
    OA__BUFFER(log);
    assert_ok(oa__buffer_read_file(&log, temp_path("log"), SIZE_MAX / 2, ERR));
    assert_ends(strtol(log.bytes + strlen("{\"pid\":"), NULL, 10));
    assert_ends(strtol(oa_value_string(helper), NULL, 10));
}

static void messages_have_a_size_limit(void **state) {
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){.max_output_bytes = 200000});
    OA_AUTO(oa_value) result = NULL;
    assert_fails(call(server, "fake.flood", "{'count': 200000}", &result), OA_ERR_LIMIT, NULL,
                 "more than 200000 bytes");
    assert_ok(call(server, "fake.flood", "{'count': 199000}", &result));
    assert_int_equal(oa_value_count(result), 199000);
}

static void assert_unusable(oa_mcp *taken, oa_status status, const char *summary) {
    OA_AUTO(oa_mcp) server = taken;
    OA_AUTO(oa_value) tools = NULL;
    assert_fails(oa_mcp_list_tools(server, NULL, &tools, ERR), status, NULL, summary);
}

static oa_mcp *program(const char *words, uint64_t timeout_ms) {
    OA_AUTO(oa_value) command = json(words);
    oa_mcp *server = NULL;
    oa_mcp_options options = {.name = "x", .command = command, .timeout_ms = timeout_ms};
    assert_ok(oa_mcp_open(&options, &server, ERR));
    return server;
}

static void a_server_that_cannot_be_used_says_why(void **state) {
    OA_AUTO(oa_value) misspelt = json("['eco']");
    assert_unusable(server_with("ancient", (oa_mcp_options){0}), OA_ERR_FAILED, "version");
    assert_unusable(server_with("endless", (oa_mcp_options){0}), OA_ERR_LIMIT, "10000 tools");
    assert_unusable(server_with(NULL, (oa_mcp_options){.approval_for = misspelt}), OA_ERR_NOT_FOUND,
                    "\"eco\" is to need approval");
    assert_unusable(program("['./absent']", 0), OA_ERR_IO, "cannot start ./absent");
    assert_unusable(program("['sleep', '600']", 50), OA_ERR_TIMEOUT, "within 50 ms");
}

typedef struct caller {
    pthread_t thread;
    oa_mcp *server;
    char text[16];
    oa_value *result;
} caller;

static void *gather(void *data) {
    caller *self = data;
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_value) arguments = oa_value_pack("{s:s, s:i}", "text", self->text, "count", CALLERS);
    if (oa_mcp_find_tool(self->server, "fake.gather", NULL, &tool, NULL) == OA_OK)
        (void)!oa_tool_run(tool, arguments, NULL, &self->result, NULL);
    return NULL;
}

static void callers_share_one_process_and_each_gets_its_own_reply(void **state) {
    OA_AUTO(oa_mcp) server = server_with(NULL, (oa_mcp_options){0});
    caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.server = server};
        (void)snprintf(callers[i].text, sizeof callers[i].text, "caller %d", i);
        assert_int_equal(pthread_create(&callers[i].thread, NULL, gather, &callers[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        OA_AUTO(oa_value) result = callers[i].result;
        assert_non_null(result);
        assert_string_equal(oa_value_string(result), callers[i].text);
    }
    assert_int_equal(times_logged("\"pid\""), 1);
}

/* A shell, since the sweep starts the server hundreds of times. */
static oa_status list_from_shell(void *data, oa_error **err) {
    OA_AUTO(oa_mcp) server = NULL;
    OA_AUTO(oa_value) tools = NULL;
    OA_TRY(oa_mcp_open(&(oa_mcp_options){.name = "x", .command = data}, &server, err));
    OA_TRY(oa_mcp_list_tools(server, NULL, &tools, err));
    assert_json(tools, "[]");
    return OA_OK;
}

static void running_out_of_memory_is_a_clean_error(void **state) {
    OA_AUTO(oa_value) command = oa_value_pack(
        "[sssss]", "sh", "-c", "read -r a && echo \"$0\" && read -r a && read -r a && echo \"$1\"",
        "{\"jsonrpc\": \"2.0\", \"id\": 1, \"result\": {\"protocolVersion\": \"2024-11-05\"}}",
        "{\"jsonrpc\": \"2.0\", \"id\": 2, \"result\": {\"tools\": []}}");
    sweep_allocations(list_from_shell, command);
}

int main(void) {
    return RUN_TESTS(TEST(lists_every_page_once_and_leaves_out_what_cannot_be_called),
                     TEST(a_changed_list_is_asked_for_again),
                     TEST(noise_and_requests_may_come_before_the_reply),
                     TEST(results_are_text_unless_their_structure_says_more),
                     TEST(a_stateless_server_is_spoken_to_in_its_own_version),
                     TEST(failures_keep_the_servers_text_out_of_their_summary),
                     TEST(a_call_that_is_given_up_is_cancelled_and_the_server_kept),
                     TEST(a_server_that_dies_explains_itself_and_is_started_again),
                     TEST(a_server_that_will_not_stop_is_killed_with_its_children),
                     TEST(messages_have_a_size_limit), TEST(a_server_that_cannot_be_used_says_why),
                     TEST(callers_share_one_process_and_each_gets_its_own_reply),
                     TEST(running_out_of_memory_is_a_clean_error));
}
