/* The input is an MCP server's answers, one for each request, with a form feed between them. The
 * first line of each chooses how it is sent over HTTP. Both transports get them, list the tools and
 * call the first. This file stands in for base/process.c, so nothing is started. */
#include "http_peer.h"

#include "base/buffer.h"
#include "base/process.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The places of digits in an answer's first line. */
enum {
    STATUS,
    HAS_SESSION,
    PIECE_BYTES
};

static fuzz_input answers;

http_answer next_answer(void) {
    static const int statuses[] = {200, 202, 400, 401, 404, 429, 503, 200, 200, 200};
    fuzz_input body = take_until(&answers, '\f');
    fuzz_input line = take_line(&body);
    return (http_answer){line.length ? statuses[digit_at(line, STATUS)] : 503,
                         digit_at(line, HAS_SESSION) ? "Mcp-Session-Id: s\r\n" : NULL,
                         digit_at(line, PIECE_BYTES), body};
}

/* Takes the place of oa_cancel_sleep(), which would pause before each stream that is resumed. */
oa_status skip_sleep(const oa_cancel *cancel, uint64_t ms,
                     oa_error **err) __asm__("__wrap_oa_cancel_sleep");
oa_status skip_sleep(const oa_cancel *cancel, uint64_t ms, oa_error **err) {
    return OA_OK;
}

/* A link that broke may still be closing when the next starts, so each has its own streams. The
 * id of a "process" holds them, and is beyond any real one. */
#define FIRST_ID (INT_MAX / 2)
#define DESCRIPTOR_COUNT 1024

static int input_of(const oa__process *process) {
    return (process->id - FIRST_ID) / DESCRIPTOR_COUNT;
}

static int output_of(const oa__process *process) {
    return (process->id - FIRST_ID) % DESCRIPTOR_COUNT;
}

oa_status oa__process_check(const oa_value *command, const oa_value *env, oa_error **err) {
    return OA_OK;
}

oa_status oa__process_start(const oa__process_plan *plan, oa__process *out, oa_error **err) {
    int input = dup(plan->streams[STDIN_FILENO]);
    int output = dup(plan->streams[STDOUT_FILENO]);
    REQUIRE(input >= 0 && output >= 0 && output < DESCRIPTOR_COUNT);
    out->id = FIRST_ID + input * DESCRIPTOR_COUNT + output;
    return OA_OK;
}

/* A refusal follows each answer, so that no request is left waiting. */
static void answer_request(const oa__process *process, fuzz_input line) {
    OA_AUTO(oa_value) message = NULL;
    if (oa_value_parse_json(line.bytes, line.length, &message, NULL) ||
        !oa_value_get(message, "method"))
        return;
    fuzz_input body = next_answer().body;
    OA__BUFFER(text);
    oa__buffer_append(&text, body.bytes, body.length);
    oa__buffer_format(&text, "\n{\"jsonrpc\": \"2.0\", \"id\": %d, \"error\": {}}\n",
                      (int)oa_value_int(oa_value_get(message, "id")));
    REQUIRE(send(output_of(process), text.bytes, text.length, MSG_NOSIGNAL) > 0);
}

/* The client asks this after each write, which makes it the server's turn. */
bool oa__process_has_exited(const oa__process *process) {
    OA__BUFFER(written);
    char chunk[BUFSIZ];
    ssize_t count = 0;
    while ((count = recv(input_of(process), chunk, sizeof chunk, MSG_DONTWAIT)) > 0)
        oa__buffer_append(&written, chunk, (size_t)count);
    for (fuzz_input rest = {written.bytes, written.length}; count < 0 && rest.length;)
        answer_request(process, take_line(&rest));
    return count == 0;
}

int oa__process_end(oa__process *process) {
    close(input_of(process));
    close(output_of(process));
    return 0;
}

static void use_server(const oa_mcp_options *options) {
    OA_AUTO(oa_mcp) server = NULL;
    OA_AUTO(oa_value) tools = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_value) result = NULL;
    REQUIRE(oa_mcp_open(options, &server, ERR) == OA_OK);
    if (!accepted(oa_mcp_list_tools(server, NULL, &tools, ERR)) || !oa_value_count(tools))
        return;
    const char *name = oa_value_string(oa_value_get(oa_value_at(tools, 0), "name"));
    REQUIRE(strncmp(name, "m.", 2) == 0);
    if (accepted(oa_mcp_find_tool(server, name, NULL, &tool, ERR)) &&
        accepted(oa_tool_run(tool, NULL, NULL, &result, ERR)))
        require_round_trip(result);
}

void fuzz(fuzz_input input) {
    OA_AUTO(oa_value) command = oa_value_pack("[s]", "none");
    answers = input;
    use_server(&(oa_mcp_options){.name = "m", .url = "http://127.0.0.1:1"});
    answers = input;
    use_server(&(oa_mcp_options){.name = "m", .command = command, .max_output_bytes = 2048});
}
