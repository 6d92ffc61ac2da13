/* The workloads that call bench_server as a model, from a fan-out with no bound. */
#include "workloads.h"

#include <string.h>

static oa_status ask(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) messages = oa_value_pack("[{s:s, s:s}]", "role", "user", "content", "ping");
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_complete(oa_step_data(step), &(oa_llm_request){.messages = messages}, &response,
                           err));
    if (strcmp(oa_value_string(oa_value_get(response, "text")), "pong") != 0)
        return oa_fail(err, OA_ERR_FAILED, "the model's reply is wrong");
    return double_item(step, err);
}

static oa_status call_all(trial *self, const char *url, oa_error **err) {
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_llm_open(&(oa_provider_options){.base_url = url, .model = "slow"}, &llm, err));
    return run_fan_out(self, ask, llm, OA_UNBOUNDED, NULL, err);
}

oa_status model_calls(trial *self, oa_error **err) {
    return call_all(self, self->server, err);
}

/* No call is answered before the last has arrived, so all are in flight at once. */
oa_status held_calls(trial *self, oa_error **err) {
    char url[256];
    (void)snprintf(url, sizeof url, "%s/together/%lld/v1", self->server, (long long)self->size);
    return call_all(self, url, err);
}
