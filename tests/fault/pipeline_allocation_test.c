/* Each allocation fails in turn while a pipeline file waits inside a fan-out, is offered over MCP,
 * or has a tenant erased. The call says that memory ran out, and repeating it gives the right
 * result. */
#include "support/harness.h"

#include <openarmature/openarmature.h>

typedef struct fixture {
    oa_store *store;
    oa_pipeline *pipeline;
} fixture;

static void fixture_clear(fixture *self) {
    oa_pipeline_free(self->pipeline);
    oa_store_free(self->store);
}

/* Ends the faults. */
static fixture fixture_load(const char *path) {
    fixture self = {0};
    end_allocation_faults();
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &self.store, ERR));
    assert_ok(
        oa_pipeline_load(path, &(oa_pipeline_options){.store = self.store}, &self.pipeline, ERR));
    return self;
}

#define FIXTURE(name, path) \
    __attribute__((cleanup(fixture_clear))) fixture name = fixture_load(path)

static oa_status invoke(const fixture *self, oa_invoke_options options, oa_error **err) {
    OA_AUTO(oa_outcome) outcome = NULL;
    return oa_graph_invoke(oa_pipeline_graph(self->pipeline), NULL, &options, &outcome, err);
}

/* Ends the faults. */
static void assert_ok_or_out_of_memory(oa_status status) {
    end_allocation_faults();
    if (status != OA_OK)
        assert_contains(oa_error_summary(*ERR), "out of memory");
}

/* The run is stored as it was before the answer or as after it, and goes on from either. */
static oa_status answer_an_instance(void *path, oa_error **err) {
    FIXTURE(self, path);
    OA_AUTO(oa_value) signal = json("{'ok': true}");
    OA_AUTO(oa_value) record = NULL;
    oa_invoke_options answer = {.resume = "r", .signal = signal};
    assert_int_equal(invoke(&self, (oa_invoke_options){.invocation_id = "r"}, NULL),
                     OA_ERR_SUSPENDED);
    restart_allocation_faults();
    assert_ok_or_out_of_memory(invoke(&self, answer, ERR));
    oa_status status = invoke(&self, (oa_invoke_options){.resume = "r"}, NULL);
    assert_ok(status == OA_ERR_SUSPENDED ? invoke(&self, answer, ERR) : status);
    OA_TRY(oa_store_load_run(self.store, "r", &record, err));
    assert_json(oa_value_get(oa_value_get(record, "state"), "all"), "[true]");
    return OA_OK;
}

static void an_answer_inside_a_fan_out_counts_once(void **state) {
    const char *path = temp_file(
        "p.yaml",
        "state: {all: {type: list, default: [], reducer: append}}\n"
        "graphs: {g: {state: {ok: {type: bool, default: false}}, entry: a,\n"
        "             nodes: {a: {suspend: {accept: [ok]}}}}}\n"
        "entry: a\n"
        "nodes: {a: {fan_out: {graph: g, count: 1, collect_field: ok, target_field: all}}}");
    sweep_allocations(answer_an_instance, (void *)path);
}

static oa_status count(const oa_value *summary, void *total, oa_error **err) {
    ++*(int *)total;
    return OA_OK;
}

static oa_status erase_a_tenant(void *path, oa_error **err) {
    FIXTURE(self, path);
    OA_AUTO(oa_value) tenant = json("{'tenant': 'a'}");
    OA_AUTO(oa_value) receipt = NULL;
    OA_AUTO(oa_value) second_receipt = NULL;
    assert_ok(invoke(&self, (oa_invoke_options){.metadata = tenant, .session_id = "s"}, ERR));
    restart_allocation_faults();
    oa_erase_options options = {.metadata = tenant};
    oa_status status = oa_store_erase(self.store, &options, &receipt, ERR);
    assert_ok_or_out_of_memory(status);
    if (status != OA_OK)
        OA_TRY(oa_store_erase(self.store, &options, &second_receipt, err));
    int left = 0;
    OA_TRY(oa_store_list(self.store, &(oa_run_filter){0}, count, &left, err));
    OA_TRY(oa_store_find_sessions(self.store, NULL, NULL, count, &left, err));
    assert_int_equal(left, 0);
    return OA_OK;
}

#define ONE_NODE \
    "state: {n: {type: int, default: 0, session: true}}\nentry: a\nnodes: {a: {set: {n: 1}}}"

static void erasing_leaves_nothing_unnoticed(void **state) {
    sweep_allocations(erase_a_tenant, (void *)temp_file("p.yaml", ONE_NODE));
}

static oa_status list_and_call(void *pipeline, oa_error **err) {
    OA_AUTO(oa_value) list = json("{'jsonrpc': '2.0', 'id': 1, 'method': 'tools/list'}");
    OA_AUTO(oa_value) call = json("{'jsonrpc': '2.0', 'id': 2, 'method': 'tools/call',"
                                  " 'params': {'name': 'p', 'arguments': {'n': 3}}}");
    OA_AUTO(oa_value) result = json("{'status': 'completed', 'run_id': 'r', 'state': {'n': 1}}");
    OA_AUTO(oa_value) listed = NULL;
    OA_AUTO(oa_value) asked = NULL;
    OA_AUTO(oa_value) reply = NULL;
    OA_TRY(oa_mcp_server_receive(pipeline, list, NULL, NULL, &listed, err));
    const oa_value *listing = oa_value_get(oa_value_get(listed, "reply"), "result");
    assert_json(oa_value_get(oa_value_at(oa_value_get(listing, "tools"), 0), "name"), "'p'");
    OA_TRY(oa_mcp_server_receive(pipeline, call, NULL, NULL, &asked, err));
    assert_json(oa_value_get(oa_value_get(asked, "call"), "input"), "{'n': 3}");
    OA_TRY(oa_mcp_server_reply(oa_value_get(asked, "call"), result, "Ask.", &reply, err));
    const oa_value *shown = oa_value_get(oa_value_get(reply, "result"), "structuredContent");
    assert_json(oa_value_get(shown, "state"), "{'n': 1}");
    return OA_OK;
}

static void an_mcp_client_is_never_blamed(void **state) {
    FIXTURE(self, temp_file("p.yaml", ONE_NODE));
    sweep_allocations(list_and_call, self.pipeline);
}

int main(void) {
    return RUN_TESTS(TEST(an_answer_inside_a_fan_out_counts_once),
                     TEST(erasing_leaves_nothing_unnoticed), TEST(an_mcp_client_is_never_blamed));
}
