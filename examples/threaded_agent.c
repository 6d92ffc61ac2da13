/* One agent inside a host that gives each customer a thread. Its tool is a C function that waits
 * for approval, and that learns the tenant from the run's metadata, not from the model. */
#include <openarmature/openarmature.h>

#include <pthread.h>

/* For a real model, give oa_llm_open() a base_url and a model in place of these. */
static const char REPLIES[] = "- {when: {role: tool}, text: Your order is refunded.}\n"
                              "- tool_calls: [{name: refund, arguments: {order: 1042}}]\n";
static const char PARAMETERS[] =
    "{type: object, properties: {order: {type: integer}}, required: [order]}";

typedef struct customer {
    const char *tenant;
    oa_graph *agent;
    pthread_t thread;
    oa_outcome *outcome;
    oa_error *error;
} customer;

/* Calls overlap, one on each customer's thread. */
static oa_status refund(const oa_tool_request *request, oa_value **out, oa_error **err) {
    (void)err;
    printf("refunding order %d of %s\n",
           (int)oa_value_int(oa_value_get(request->arguments, "order")),
           oa_value_string(oa_value_get(oa_step_metadata(request->step), "tenant")));
    *out = oa_value_new_bool(true);
    return OA_OK;
}

static oa_status build(oa_graph **out, oa_error **err) {
    OA_AUTO(oa_value) replies = NULL;
    OA_AUTO(oa_value) parameters = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(oa_value_parse_yaml(REPLIES, OA_TERMINATED, &replies, err));
    OA_TRY(oa_value_parse_yaml(PARAMETERS, OA_TERMINATED, &parameters, err));
    OA_TRY(oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = replies}, &llm, err));
    oa_tool_options options = {.name = "refund",
                               .description = "Refunds an order.",
                               .parameters = parameters,
                               .approval = OA_ON};
    OA_TRY(oa_tool_new(refund, &options, &tool, err));
    OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &store, err));
    return oa_agent_new(
        &(oa_agent_options){.llm = llm, .tools = &tool, .tool_count = 1, .store = store}, out, err);
}

/* A real host would show the suspension's metadata to a person, and may answer days later. */
static oa_status approve(customer *self, const oa_cancel *deadline) {
    OA_AUTO(oa_outcome) paused = OA_MOVE(self->outcome);
    OA_AUTO(oa_value) answer = oa_value_pack(
        "{s:v, s:s}", "signal_id", oa_value_get(oa_outcome_suspension(paused), "signal_id"),
        "decision", "approve");
    oa_invoke_options options = {
        .resume = oa_outcome_run_id(paused), .signal = answer, .cancel = deadline};
    return oa_graph_invoke(self->agent, NULL, &options, &self->outcome, &self->error);
}

static void *serve(void *data) {
    customer *self = data;
    OA_AUTO(oa_value) input = oa_value_pack("{s:s}", "user", "Please refund order 1042.");
    OA_AUTO(oa_value) metadata = oa_value_pack("{s:s}", "tenant", self->tenant);
    OA_AUTO(oa_cancel) deadline = oa_cancel_new(NULL, 60000);
    oa_invoke_options options = {.metadata = metadata, .cancel = deadline};
    oa_status status = oa_graph_invoke(self->agent, input, &options, &self->outcome, &self->error);
    while (status == OA_ERR_SUSPENDED)
        status = approve(self, deadline);
    return NULL;
}

static bool finish(customer *self) {
    pthread_join(self->thread, NULL);
    OA_AUTO(oa_outcome) outcome = self->outcome;
    OA_AUTO(oa_error) error = self->error;
    if (oa_outcome_ending(outcome) != OA_COMPLETED) {
        oa_error_print(error, stderr);
        return false;
    }
    printf("%s: %s\n", self->tenant,
           oa_value_string(oa_value_get(oa_outcome_state(outcome), "answer")));
    return true;
}

int main(void) {
    OA_AUTO(oa_error) err = NULL;
    OA_AUTO(oa_graph) agent = NULL;
    if (build(&agent, &err)) {
        oa_error_print(err, stderr);
        return 1;
    }
    customer customers[] = {{.tenant = "acme", .agent = agent},
                            {.tenant = "globex", .agent = agent},
                            {.tenant = "initech", .agent = agent}};
    size_t count = sizeof customers / sizeof *customers;
    size_t started = 0;
    while (started < count &&
           pthread_create(&customers[started].thread, NULL, serve, &customers[started]) == 0)
        started++;
    size_t served = 0;
    for (size_t i = 0; i < started; i++)
        served += finish(&customers[i]);
    return served == count ? 0 : 1;
}
