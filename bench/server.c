/* A loopback server for both sides of the benchmarks: a model that answers after 200 ms, or as
 * many as its argument says, and a collector that accepts everything. Under /tickets/, the model
 * answers as examples/tickets asks. Under /together/N/, it answers once N calls have arrived. It
 * prints its URL, and ends when its input does. */
#include "support/mock_server.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COMPLETION(content)                                                                    \
    "{\"id\": \"1\", \"model\": \"slow\", \"choices\": [{\"index\": 0, \"message\":"           \
    " {\"role\": \"assistant\", \"content\": \"" content "\"}, \"finish_reason\": \"stop\"}]," \
    " \"usage\": {\"prompt_tokens\": 1, \"completion_tokens\": 1, \"total_tokens\": 2}}"

#define TOGETHER "/together/"

/* The count of requests at which this one's group is whole, or 0 if it is in no group. */
static size_t end_of_group(const mock_request *request) {
    static size_t end;
    if (strncmp(request->target, TOGETHER, strlen(TOGETHER)) != 0)
        return 0;
    if (request->index >= end)
        end = request->index + strtoul(request->target + strlen(TOGETHER), NULL, 10);
    return end;
}

static void answer(mock_call *call, const mock_request *request, void *data) {
    const mock_reply completion = {
        .delay_ms = *(const unsigned *)data,
        .after_requests = end_of_group(request),
        .body = strstr(request->target, "/tickets/")
                    ? COMPLETION("{\\\"team\\\": \\\"support\\\", \\\"urgent\\\": false}")
                    : COMPLETION("pong")};
    static const mock_reply accepted = {.headers = "Content-Type: application/x-protobuf",
                                        .body = ""};
    mock_call_reply(call, strstr(request->target, "/chat/completions") ? &completion : &accepted);
}

int main(int count, char **words) {
    unsigned delay_ms = count > 1 ? (unsigned)strtoul(words[1], NULL, 10) : 200;
    OA_AUTO(mock_server) server = mock_server_new(
        &(mock_server_options){.handler = answer, .data = &delay_ms, .forget_requests = true});
    if (puts(mock_server_url(server)) < 0 || fflush(stdout))
        return 1;
    while (getchar() != EOF)
        continue;
    return 0;
}
