/* A chat provider of your own. This one shouts the last message back, after turning the first
 * request away. The library does the retrying, the checks, the cost and the telemetry. */
#include <openarmature/openarmature.h>
#include <openarmature/sys/llm_provider.h>

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static oa_value *in_capitals(const char *text) {
    char *copy = strdup(text);
    for (char *at = copy; at && *at; at++)
        *at = (char)toupper((unsigned char)*at);
    oa_value *value = copy ? oa_value_new_string(copy) : NULL;
    free(copy);
    return value;
}

static oa_status shout(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    atomic_int *requests = data;
    /* The summary must be safe to export. A server's own words go in `message`. */
    if (++*requests == 1)
        return oa_fail_with(
            err, OA_ERR_FAILED,
            &(oa_error_options){.category = "provider_rate_limit", .message = "Not now."},
            "the shouter is busy");

    const oa_value *messages = oa_value_get(oa_llm_attempt_request(attempt), "messages");
    const oa_value *last =
        oa_value_get(oa_value_at(messages, oa_value_count(messages) - 1), "content");
    if (!oa_value_string(last))
        return oa_fail_with(err, OA_ERR_INVALID,
                            &(oa_error_options){.category = "provider_unsupported_content_block"},
                            "the shouter reads only text");
    int letters = (int)oa_value_count(last);
    *out = oa_value_pack("{s:{s:s, s:t}, s:s, s:{s:i, s:i}}", "message", "role", "assistant",
                         "content", in_capitals(oa_value_string(last)), "finish_reason", "stop",
                         "usage", "prompt_tokens", letters, "completion_tokens", letters);
    return *out ? OA_OK : OA_ERR_NOMEM;
}

static uint64_t ten_ms(const oa_step *step) {
    (void)step;
    return 10;
}

static oa_status run(oa_error **err) {
    atomic_int requests = 0;
    oa_llm_provider provider = {
        .system = "shouter", .model = "loud-1", .complete = shout, .data = &requests};
    OA_AUTO(oa_llm) bare = NULL;
    OA_AUTO(oa_llm) priced = NULL;
    OA_TRY(oa_llm_new(&provider, &bare, err));
    OA_TRY(oa_llm_limit(bare, &(oa_limit_options){.output_price = 1000}, &priced, err));

    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", "hello");
    oa_llm_request request = {.messages = messages,
                              .retry = &(oa_retry_options){.backoff_ms = ten_ms}};
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_complete(priced, &request, &response, err));
    printf("%s, after %d requests, for %.3f\n", oa_value_string(oa_value_get(response, "text")),
           requests, oa_value_float(oa_value_get(response, "cost")));
    return OA_OK;
}

int main(void) {
    OA_AUTO(oa_error) err = NULL;
    if (run(&err) == OA_OK)
        return 0;
    oa_error_print(err, stderr);
    return 1;
}
