/* The first line chooses a vendor. The rest is its answers about one batch, with a form feed
 * between each and the next, while that is submitted, looked for, collected and removed. */
#include "http_peer.h"

#include "base/memory.h"
#include "llm/batches/batches.h"

static fuzz_input answers;
static size_t piece_bytes;

/* One that begins with a 4 has the status 404. */
http_answer next_answer(void) {
    fuzz_input body = take_until(&answers, '\f');
    return (http_answer){body.length && *body.bytes == '4' ? 404 : 200, NULL, piece_bytes, body};
}

static oa_status take_result(void *endpoint, const oa__vendor_result *result, oa_error **err) {
    REQUIRE(result->body != NULL);
    if (result->status != 200)
        REQUIRE(!accepted(oa__endpoint_refuse(endpoint, result->status, result->body, NULL, ERR)));
    return OA_OK;
}

void fuzz(fuzz_input input) {
    static const oa__batch_api *const apis[] = {&oa__openai_batches, &oa__anthropic_batches,
                                                &oa__gemini_batches};
    static oa__endpoint *endpoint;
    static const oa__vendor vendor = {0};
    oa_provider_options options = {.api = "openai", .model = "m", .base_url = "http://127.0.0.1:1"};
    if (!endpoint)
        REQUIRE(oa__endpoint_new(&vendor, &options, &endpoint, ERR) == OA_OK);
    fuzz_input choices = take_line(&input);
    const oa__batch_api *api = apis[digit_at(choices, 0) % OA__COUNT(apis)];
    piece_bytes = digit_at(choices, 1);
    answers = input;

    oa__vendor_batch batch = {endpoint, "chat", "t", .count = 2, .sent_at = 1700000000};
    OA_AUTO(oa_value) submitted = NULL;
    OA_AUTO(oa_value) found = NULL;
    bool flag = false;
    if (accepted(api->submit(&batch, "{}\n", 3, &submitted, ERR)))
        REQUIRE(oa_value_string(submitted) != NULL);
    accepted(api->find(&batch, &found, &flag, ERR));
    batch.id = oa_value_string(found ? found : submitted);
    if (batch.id)
        accepted(api->collect(&batch, &(oa__result_reader){take_result, endpoint}, &flag, ERR));
    accepted(api->remove(&batch, ERR));
}
