/* A host with a loop of its own, such as a game or a server. It starts an agent without blocking,
 * prints the tokens as they come, and answers the agent's tool on its own thread. From this folder:
 *
 *     cc poll_loop.c $(pkg-config --cflags --libs openarmature) && ./a.out
 */
#include <openarmature/openarmature.h>

#include <poll.h>
#include <string.h>

enum {
    FRAME_MS = 16
};

static oa_status make_agent(oa_graph **out, oa_error **err) {
    oa_provider_options model = {.api = "scripted", .replies_file = "agent/replies.yaml"};
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_TRY(oa_tool_open_host(&(oa_tool_options){.name = "refund"}, &tool, err));
    OA_TRY(oa_llm_open(&model, &llm, err));
    oa_agent_options options = {.llm = llm, .tools = &tool, .tool_count = 1, .stream = OA_ON};
    return oa_agent_new(&options, out, err);
}

static oa_status handle(oa_async *async, const oa_event *event, oa_error **err) {
    const oa_value *fields = oa_event_fields(event);
    if (oa_event_get_kind(event) == OA_EVENT_LLM_TOKEN) {
        if (!strcmp(oa_value_string(oa_value_get(fields, "delta_kind")), "content"))
            fputs(oa_value_string(oa_value_get(fields, "delta")), stdout);
        return OA_OK;
    }
    /* The answer could also come many frames later, such as when a person has clicked. */
    const oa_value *amount = oa_value_get(oa_value_get(fields, "arguments"), "amount");
    printf("Refunding %.2f.\n", oa_value_float(amount));
    int64_t request = oa_value_int(oa_value_get(fields, "request"));
    OA_AUTO(oa_value) result = oa_value_pack("{s:I}", "refund_id", request);
    return oa_async_answer(async, request, result, NULL, err);
}

static oa_status run(oa_error **err) {
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_async) async = NULL;
    OA_AUTO(oa_value) input = oa_value_pack("{s:s}", "user", "Order 1042 arrived broken");
    oa_async_options watching = {.events = OA_EVENT_BIT(OA_EVENT_LLM_TOKEN)};
    OA_TRY(make_agent(&agent, err));
    OA_TRY(oa_graph_start(agent, input, NULL, &watching, &async, err));
    while (!oa_async_ended(async)) {
        poll(&(struct pollfd){.fd = oa_async_fd(async), .events = POLLIN}, 1, FRAME_MS);
        for (const oa_event *event; (event = oa_async_next(async));)
            OA_TRY(handle(async, event, err));
        /* The host's own work goes here. */
    }
    putchar('\n');
    return oa_async_finish(async, NULL, err);
}

int main(void) {
    OA_AUTO(oa_error) err = NULL;
    if (run(&err) == OA_OK)
        return 0;
    oa_error_print(err, stderr);
    return 1;
}
