/* The first line chooses the wire and how it is asked, and the rest is the server's answer: events
 * or plain JSON. */
#include "http_peer.h"

#include "base/memory.h"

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

http_answer next_answer(void) {
    static const int statuses[] = {200, 400, 404, 429, 503, 200, 200, 200, 200, 200};
    return (http_answer){statuses[choices[STATUS]], NULL, choices[PIECE_BYTES], answer};
}

static oa_llm *chosen_model(void) {
    static const char *const apis[] = {"openai", "anthropic", "gemini", "openai-responses"};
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
        choices[i] = digit_at(line, i);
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
