/* Builds the graph of session_graph.h and runs its turns, for tests. */
#include "support/session_graph.h"

#include <unistd.h>

_Atomic bool chat_mended, chat_holding;
_Atomic int chat_payments;

static oa_status pay(const oa_tool_request *request, oa_value **out, oa_error **err) {
    chat_payments++;
    return OA_OK;
}

static oa_status act(oa_step *step, oa_error **err) {
    if (strcmp(oa_value_string(oa_step_get(step, "word")), "pay") != 0)
        return OA_OK;
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_tool_new(pay, &(oa_tool_options){.name = "pay"}, &tool, err));
    OA_TRY(oa_tool_run(tool, NULL, &(oa_tool_run_options){.step = step}, &result, err));
    return oa_step_write_take(step, "log", OA_TEMP(oa_value_pack("[s]", "paid")), err);
}

static oa_status answer(oa_step *step, oa_error **err) {
    const char *word = oa_value_string(oa_step_get(step, "word"));
    if (strcmp(word, "wait") == 0 && !oa_step_signal(step))
        return oa_step_suspend(step, "go", &(oa_suspend_options){.mark_node_completed = OA_OFF},
                               err);
    if ((strcmp(word, "fail") == 0 || strcmp(word, "pay") == 0) && !chat_mended)
        return oa_fail(err, OA_ERR_FAILED, "the model is down");
    if (strcmp(word, "hold") == 0)
        for (chat_holding = true; chat_holding;)
            usleep(1000);
    char reply[64];
    snprintf(reply, sizeof reply, "%s!", word);
    OA_TRY(oa_step_write_take(step, "notes", OA_TEMP(oa_value_pack("{s:b}", word, true)), err));
    return oa_step_write_take(step, "log", OA_TEMP(oa_value_pack("[s]", reply)), err);
}

oa_graph *session_graph(const char *name, oa_store *store, const oa_session_options *options) {
    oa_builder *builder = oa_builder_new(name);
    add_field(builder, "word", "string", "\"\"", NULL);
    add_field(builder, "log", "list", "[]", oa_reducer_append());
    add_field(builder, "notes", "dict", "{}", oa_reducer_merge());
    oa_builder_add_node(builder, "act", act, NULL);
    oa_builder_add_node(builder, "answer", answer, NULL);
    chain(builder, "act", "answer", NULL);
    oa_builder_set_checkpointer(builder, store);
    oa_builder_set_session_store(builder, store, options);
    chat_mended = false;
    chat_payments = 0;
    return compiled(builder);
}

oa_status chat_turn(oa_graph *graph, const char *session_id, const char *metadata,
                    const char *run_id, const char *word, oa_error **err) {
    OA_AUTO(oa_value) labels = metadata ? json(metadata) : NULL;
    OA_AUTO(oa_value) input = oa_value_pack("{s:s, s:[s]}", "word", word, "log", word);
    if (!input)
        return oa_fail(err, OA_ERR_NOMEM, "out of memory");
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_invoke_options options = {
        .session_id = session_id, .metadata = labels, .invocation_id = run_id};
    return oa_graph_invoke(graph, input, &options, &outcome, err);
}

oa_status chat_resume(oa_graph *graph, const char *run_id, const char *signal, oa_error **err) {
    OA_AUTO(oa_value) payload = signal ? json(signal) : NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    return oa_graph_invoke(graph, NULL, &(oa_invoke_options){.resume = run_id, .signal = payload},
                           &outcome, err);
}

static void assert_log(const oa_value *record, const char *expected) {
    const oa_value *log = oa_value_get(oa_value_get(record, "state"), "log");
    assert_json(log ? log : oa_value_new_null(), expected);
}

void assert_session_log(oa_store *store, const char *key, const char *expected) {
    OA_AUTO(oa_value) record = NULL;
    assert_ok(oa_store_load_session(store, key, &record, ERR));
    assert_log(record, expected);
}

void assert_run_log(oa_store *store, const char *run_id, const char *expected) {
    OA_AUTO(oa_value) record = NULL;
    assert_ok(oa_store_load_run(store, run_id, &record, ERR));
    assert_log(record, expected);
}
