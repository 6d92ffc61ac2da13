/* The first line chooses the wire and how it is asked, and the rest is the server's answer: events
 * or plain JSON. This file stands in for net/transfer.c, so nothing is sent. */
#include "fuzz.h"

#include "net/transfer.h"

#include <string.h>

/* The places of digits in the first line. */
enum {
    WIRE,
    LENIENT,
    REQUEST,
    STATUS,
    PIECE_BYTES,
    CHOICE_COUNT
};

static fuzz_input answer;
static size_t choices[CHOICE_COUNT];

oa_status oa__transfer_start(oa_http *http, const oa__http_request *request, CURLU **url,
                             uint64_t deadline_ns, oa__http_response **out, oa_error **err) {
    static const int statuses[] = {200, 400, 404, 429, 503, 200, 200, 200, 200, 200};
    static const char type[] = "Content-Type: application/json\r\n";
    oa__http_response *response = OA__NEW(oa__http_response);
    REQUIRE(response != NULL);
    response->status = statuses[choices[STATUS]];
    if (answer.length && *answer.bytes == '{')
        oa__headers_add_line(&response->headers, type, sizeof type - 1);
    CURLU_free(OA_MOVE(*url));
    *out = response;
    return OA_OK;
}

oa_status oa__transfer_wait(oa__http_response *response, oa__http_goal goal, oa_error **err) {
    if (goal == OA__HTTP_HEAD)
        return OA_OK;
    size_t count = answer.length - response->body_bytes;
    if (goal == OA__HTTP_MORE && choices[PIECE_BYTES] && choices[PIECE_BYTES] < count)
        count = choices[PIECE_BYTES];
    oa__buffer_truncate(&response->body, 0);
    oa__buffer_append(&response->body, answer.bytes + response->body_bytes, count);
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

static oa_llm *chosen_model(void) {
    static const char *const apis[] = {"openai", "anthropic", "gemini"};
    static oa_llm *models[OA__COUNT(apis)][2];
    size_t wire = choices[WIRE] % OA__COUNT(apis);
    size_t lenient = choices[LENIENT] % 2;
    oa_provider_options options = {.api = apis[wire],
                                   .model = "m",
                                   .base_url = "http://127.0.0.1:1",
                                   .lenient = lenient ? OA_ON : OA_OFF,
                                   .native_structured_output = OA_ON};
    if (!models[wire][lenient])
        REQUIRE(oa_llm_open(&options, &models[wire][lenient], ERR) == OA_OK);
    return models[wire][lenient];
}

/* The reply's message must be fit to send back, which is what an agent does with it. */
static void converse(oa_llm_request request) {
    OA_AUTO(oa_value) response = NULL;
    OA_AUTO(oa_value) next = NULL;
    if (!accepted(oa_llm_complete(chosen_model(), &request, &response, ERR)))
        return;
    REQUIRE(oa_value_string(oa_value_get(response, "text")) != NULL);
    const oa_value *message = oa_value_get(response, "message");
    const oa_value *call = oa_value_at(oa_value_get(message, "tool_calls"), 0);
    OA_AUTO(oa_value) messages = oa_value_pack(
        "[v, v, {s:s, s:s, s:v?}]", oa_value_at(request.messages, 0), message, "role",
        call ? "tool" : "user", "content", "x", "tool_call_id", oa_value_get(call, "id"));
    request.messages = messages;
    accepted(oa_llm_complete(chosen_model(), &request, &next, ERR));
}

void fuzz(fuzz_input input) {
    fuzz_input line = take_line(&input);
    for (size_t i = 0; i < CHOICE_COUNT; i++)
        choices[i] = i < line.length ? (size_t)(line.bytes[i] & 0x0F) % 10 : 0;
    answer = input;
    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", "Hi");
    OA_AUTO(oa_value) schema = oa_value_pack("{s:s, s:[s]}", "type", "object", "required", "a");
    OA_AUTO(oa_value) tools =
        oa_value_pack("[{s:s, s:s, s:v}]", "name", "f", "description", "", "parameters", schema);
    OA_AUTO(oa_value) config = oa_value_pack("{s:i}", "max_tokens", 9);
    converse((oa_llm_request){.messages = messages,
                              .config = config,
                              .tools = choices[REQUEST] & 1 ? tools : NULL,
                              .response_schema = choices[REQUEST] & 2 ? schema : NULL,
                              .stream = choices[REQUEST] & 4 ? OA_OFF : OA_ON});
}
