/* A layer of your own: a provider that hands each request to other models. This one asks a spare
 * model when the first is down. Each model keeps its own price, and usage is counted once. */
#include <openarmature/openarmature.h>
#include <openarmature/sys/llm_provider.h>

typedef struct models {
    oa_llm *first, *spare;
} models;

static oa_status first_or_spare(oa_llm_attempt *attempt, void *data, oa_value **out,
                                oa_error **err) {
    const models *both = data;
    oa_status status = oa_llm_attempt_forward(attempt, both->first, NULL, out, err);
    if (status == OA_OK || !oa_error_is_transient(*err))
        return status;
    oa_error_free(OA_MOVE(*err));
    return oa_llm_attempt_forward(attempt, both->spare, NULL, out, err);
}

/* Canned replies stand in for a server. */
static oa_status open_model(const char *script, double price, oa_llm **out, oa_error **err) {
    OA_AUTO(oa_value) replies = NULL;
    OA_AUTO(oa_llm) bare = NULL;
    OA_TRY(oa_value_parse_json(script, OA_TERMINATED, &replies, err));
    OA_TRY(oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = replies}, &bare, err));
    return oa_llm_limit(bare, &(oa_limit_options){.input_price = price}, out, err);
}

static oa_status run(oa_error **err) {
    OA_AUTO(oa_llm) first = NULL;
    OA_AUTO(oa_llm) spare = NULL;
    OA_TRY(open_model("[{\"error\": {\"status\": 503}}]", 100, &first, err));
    OA_TRY(open_model("[{\"text\": \"The spare answers.\","
                      " \"usage\": {\"prompt_tokens\": 10, \"completion_tokens\": 4}}]",
                      1200, &spare, err));
    oa_llm_provider layer = {.system = "mine",
                             .model = "first-or-spare",
                             .complete = first_or_spare,
                             .data = &(models){first, spare},
                             .streams = OA_ON};
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_llm_new(&layer, &llm, err));

    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", "Hello");
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_complete(llm, &(oa_llm_request){.messages = messages}, &response, err));
    printf("%s (%d tokens in, %.3f)\n", oa_value_string(oa_value_get(response, "text")),
           (int)oa_value_int(oa_value_get(oa_value_get(response, "usage"), "prompt_tokens")),
           oa_value_float(oa_value_get(response, "cost")));
    return OA_OK;
}

int main(void) {
    OA_AUTO(oa_error) err = NULL;
    if (run(&err) == OA_OK)
        return 0;
    oa_error_print(err, stderr);
    return 1;
}
