#include "http_peer.h"

#include "net/transfer.h"

#include <string.h>

typedef struct played_response {
    oa__http_response base;
    http_answer answer;
} played_response;

static void add_header(oa__http_response *response, const char *line) {
    if (line)
        oa__headers_add_line(&response->headers, line, strlen(line));
}

oa_status oa__transfer_start(oa_http *http, const oa__http_request *request, CURLU **url,
                             uint64_t deadline_ns, oa__http_response **out, oa_error **err) {
    CURLU_free(OA_MOVE(*url));
    struct curl_slist *headers = NULL;
    oa_status status = oa__headers_build(request, &headers, err);
    oa__headers_free(headers);
    OA_TRY(status);
    played_response *response = OA__NEW(played_response);
    REQUIRE(response != NULL);
    response->answer = next_answer();
    response->base.status = response->answer.status;
    fuzz_input body = response->answer.body;
    bool is_json = body.length && (*body.bytes == '{' || *body.bytes == '[');
    add_header(&response->base, is_json ? "Content-Type: application/json\r\n"
                                        : "Content-Type: text/event-stream\r\n");
    add_header(&response->base, response->answer.header);
    *out = &response->base;
    return OA_OK;
}

oa_status oa__transfer_wait(oa__http_response *response, oa__http_goal goal, oa_error **err) {
    if (goal == OA__HTTP_HEAD)
        return OA_OK;
    const http_answer *answer = &((played_response *)response)->answer;
    size_t count = answer->body.length - response->body_bytes;
    if (goal == OA__HTTP_MORE && answer->piece_bytes && answer->piece_bytes < count)
        count = answer->piece_bytes;
    oa__buffer_truncate(&response->body, 0);
    oa__buffer_append(&response->body, answer->body.bytes + response->body_bytes, count);
    response->body_bytes += count;
    return OA_OK;
}

void oa__http_response_free(oa__http_response *response) {
    if (!response)
        return;
    oa__buffer_free(&response->headers);
    oa__buffer_free(&response->body);
    oa__free(response);
}
