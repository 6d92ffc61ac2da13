/* An agent in a C program, with a C function as its tool and an approval in between. The model is
 * scripted; for a real one, give oa_llm_open() a `base_url` and a `model`. From this folder:
 *
 *     cc agent.c $(pkg-config --cflags --libs openarmature) && ./a.out
 */
#include <openarmature/openarmature.h>

static oa_status refund(const oa_tool_request *request, oa_value **out, oa_error **err) {
    printf("Refunding %.2f.\n", oa_value_float(oa_value_get(request->arguments, "amount")));
    return oa_value_set_take(out, "refund_id", OA_TEMP(oa_value_new_string(request->call_id)), err);
}

static oa_status make_agent(oa_graph **out, oa_error **err) {
    OA_AUTO(oa_value) parameters = oa_value_pack("{s:s, s:{s:{s:s}}}", "type", "object",
                                                 "properties", "amount", "type", "number");
    oa_tool_options guarded = {.name = "refund", .parameters = parameters, .approval = OA_ON};
    oa_provider_options model = {.api = "scripted", .replies_file = "agent/replies.yaml"};
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(oa_tool_new(refund, &guarded, &tool, err));
    OA_TRY(oa_llm_open(&model, &llm, err));
    OA_TRY(oa_store_open(":memory:", NULL, &store, err));
    oa_agent_options options = {.llm = llm, .tools = &tool, .tool_count = 1, .store = store};
    return oa_agent_new(&options, out, err);
}

/* With a store on disk, another process could do this days later: it needs only the two ids. */
static oa_status approve(oa_graph *agent, oa_outcome **outcome, oa_error **err) {
    OA_AUTO(oa_outcome) paused = OA_MOVE(*outcome);
    OA_AUTO(oa_value) signal = oa_value_pack(
        "{s:v, s:s}", "signal_id", oa_value_get(oa_outcome_suspension(paused), "signal_id"),
        "decision", "approve");
    oa_invoke_options options = {.resume = oa_outcome_run_id(paused), .signal = signal};
    puts("Approving.");
    return oa_graph_invoke(agent, NULL, &options, outcome, err);
}

int main(void) {
    OA_AUTO(oa_error) err = NULL;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) input = oa_value_pack("{s:s}", "user", "Order 1042 arrived broken");
    oa_status status = make_agent(&agent, &err);
    if (status == OA_OK)
        status = oa_graph_invoke(agent, input, NULL, &outcome, &err);
    while (status == OA_ERR_SUSPENDED)
        status = approve(agent, &outcome, &err);
    if (status != OA_OK) {
        oa_error_print(err, stderr);
        return 1;
    }
    puts(oa_value_string(oa_value_get(oa_outcome_state(outcome), "answer")));
    return 0;
}
