/* A program built against later headers may set an option that this library lacks. Every function
 * that takes a struct must then refuse it, and still release the data that came with it. */
#include "support/graphs.h"
#include "support/harness.h"
#include "support/mock_server.h"

#include <openarmature/sys/llm_provider.h>
#include <openarmature/sys/prompt_backend.h>
#include <openarmature/sys/retrieval_provider.h>
#include <openarmature/sys/store.h>

#include <stdlib.h>

/* A struct of this type and its size, with one more field, which is set. */
#define LATER(type, ...) &LATER_STRUCT(type, __VA_ARGS__).known, sizeof(type) + sizeof(uint64_t)
#define LATER_STRUCT(type, ...) \
    (struct {                   \
        type known;             \
        uint64_t added;         \
    }) {                        \
        {__VA_ARGS__}, 1        \
    }
#define OWNING .data = &released, .free_data = count_release
#define assert_refused(call) assert_fails(call, OA_ERR_UNSUPPORTED, NULL, "does not have")

static int released;

static void count_release(void *count) {
    ++*(int *)count;
}

static oa_status observe(const oa_event *event, void *data, oa_error **err) {
    return OA_OK;
}

static oa_status use_tool(const oa_tool_request *request, oa_value **out, oa_error **err) {
    return OA_OK;
}

static oa_status fetch(const char *name, const oa_prompt_fetch_options *options, void *data,
                       oa_value **record, oa_error **err) {
    return OA_OK;
}

static oa_status visit(const oa_value *summary, void *data, oa_error **err) {
    return OA_OK;
}

static oa_status compile(oa_builder *taken) {
    OA_AUTO(oa_builder) builder = taken;
    OA_AUTO(oa_graph) graph = NULL;
    chain(builder, "work", NULL);
    return oa_builder_compile(builder, &graph, ERR);
}

#define assert_builder_refuses(call)                     \
    do {                                                 \
        oa_builder *builder = one_node(increment, NULL); \
        call;                                            \
        assert_refused(compile(builder));                \
    } while (0)

static void the_builder_refuses(void **state) {
    OA_AUTO(oa_graph) inner = one_node_graph(increment, NULL);
    OA_AUTO(oa_store) store = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_builder_refuses(
        oa_builder_add_field_sized(builder, "a", "int", LATER(oa_field_options, 0)));
    assert_builder_refuses(
        oa_builder_add_agents_sized(builder, NULL, 1, LATER(oa_agent_options, 0)));
    assert_builder_refuses(
        oa_builder_add_subgraph_sized(builder, "a", inner, LATER(oa_subgraph_options, 0)));
    assert_builder_refuses(
        oa_builder_add_fan_out_sized(builder, "a", inner, LATER(oa_fan_out_options, 0)));
    assert_builder_refuses(
        oa_builder_add_branches_sized(builder, "a", LATER(oa_branches_options, 0)));
    assert_builder_refuses(
        (oa_builder_add_branches(builder, "a", NULL),
         oa_builder_add_branch_sized(builder, "a", "b", LATER(oa_branch_options, 0))));
    assert_builder_refuses(oa_builder_set_call_options_sized(builder, LATER(oa_call_options, 0)));
    assert_builder_refuses(
        oa_builder_set_session_store_sized(builder, store, LATER(oa_session_options, 0)));
    assert_builder_refuses(
        wrap(builder, NULL, oa_middleware_new_retry_sized(LATER(oa_retry_options, 0))));
    assert_builder_refuses(
        wrap(builder, NULL, oa_middleware_new_timing_sized(LATER(oa_timing_options, 0))));
    assert_builder_refuses(
        wrap(builder, NULL, oa_middleware_new_isolation_sized(LATER(oa_isolation_options, 0))));
}

static void runs_refuse(void **state) {
    OA_AUTO(oa_graph) graph = one_node_graph(increment, NULL);
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_harness) harness = NULL;
    OA_AUTO(oa_turn) dispatched = NULL;
    OA_AUTO(oa_turn) sent = NULL;
    OA_AUTO(oa_value) message = json("{'role': 'user', 'content': 'Hi'}");
    assert_refused(oa_graph_invoke_sized(graph, NULL, LATER(oa_invoke_options, 0), &outcome, ERR));
    assert_refused(oa_step_suspend_sized(NULL, "a", LATER(oa_suspend_options, 0), ERR));
    assert_refused(oa_pipeline_load_sized("a.yaml", LATER(oa_pipeline_options, 0), &pipeline, ERR));
    OA_AUTO(oa_value) request = NULL;
    assert_refused(oa_pipeline_dry_run_sized("a.yaml", LATER(oa_pipeline_options, 0), NULL, NULL, 0,
                                             &request, ERR));
    OA_AUTO(oa_async) async = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    assert_refused(
        oa_graph_start_sized(graph, NULL, LATER(oa_invoke_options, 0), NULL, 0, &async, ERR));
    assert_refused(
        oa_graph_start_sized(graph, NULL, NULL, 0, LATER(oa_async_options, 0), &async, ERR));
    assert_refused(oa_async_start_sized(NULL, NULL, LATER(oa_async_options, 0), &async, ERR));
    assert_refused(oa_tool_open_host_sized(LATER(oa_tool_options, 0), &tool, ERR));
    OA_AUTO(oa_telemetry) telemetry = NULL;
    assert_refused(oa_telemetry_start_sized(NULL, LATER(oa_telemetry_options, 0), &telemetry, ERR));
    assert_refused(oa_harness_new_sized(graph, LATER(oa_harness_options, 0), &harness, ERR));
    assert_ok(oa_harness_new(graph, &(oa_harness_options){.stateless = OA_ON}, &harness, ERR));
    assert_refused(oa_harness_dispatch_sized(harness, OA_PATH_STATELESS, NULL,
                                             LATER(oa_invoke_options, 0), &dispatched, ERR));
    assert_refused(
        oa_harness_send_sized(harness, "a", message, LATER(oa_invoke_options, 0), &sent, ERR));
}

static void batches_refuse(void **state) {
    OA_AUTO(oa_batch) batch = NULL;
    OA_AUTO(oa_cluster) cluster = NULL;
    oa_batch_options options = {.pipeline = &LATER_STRUCT(oa_pipeline_options, 0).known};
    assert_refused(oa_batch_open_sized("a", "b", "c", LATER(oa_batch_options, 0), 0, &batch, ERR));
    assert_refused(oa_batch_open_sized("a", "b", "c", &options, sizeof options,
                                       sizeof(oa_pipeline_options) + sizeof(uint64_t), &batch,
                                       ERR));
    OA_AUTO(oa_value) evaluation = NULL;
    oa_eval_options evaluating = {.batch = &LATER_STRUCT(oa_batch_options, 0).known};
    assert_refused(oa_eval_run_sized("a", "b", LATER(oa_eval_options, 0), 0, 0, &evaluation, ERR));
    assert_refused(oa_eval_run_sized("a", "b", &evaluating, sizeof evaluating,
                                     sizeof(oa_batch_options) + sizeof(uint64_t), 0, &evaluation,
                                     ERR));
    /* A build without libnats refuses these in other words. */
    assert_fails(oa_cluster_open_sized("", LATER(oa_cluster_options, 0), &cluster, ERR),
                 OA_ERR_UNSUPPORTED, NULL, NULL);
    assert_fails(oa_cluster_serve_sized(NULL, "a", LATER(oa_worker_options, 0), 0, ERR),
                 OA_ERR_UNSUPPORTED, NULL, NULL);
}

static void making_an_error_refuses(void **state) {
    assert_refused(oa_fail_with_sized(ERR, OA_ERR_IO, sizeof(oa_error_options) + sizeof(uint64_t),
                                      &LATER_STRUCT(oa_error_options, 0).known, "down"));
}

static void stores_refuse(void **state) {
    OA_AUTO(oa_store) store = NULL;
    released = 0;
    assert_refused(oa_store_new_sized(LATER(oa_store_backend, OWNING), NULL, 0, &store, ERR));
    assert_refused(oa_store_new_sized(&(oa_store_backend){OWNING}, sizeof(oa_store_backend),
                                      LATER(oa_store_options, 0), &store, ERR));
    assert_int_equal(released, 2);
    assert_refused(oa_store_open_sized(OA_STORE_MEMORY, LATER(oa_store_options, 0), &store, ERR));
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_refused(oa_store_list_sized(store, LATER(oa_run_filter, 0), visit, NULL, ERR));
    OA_AUTO(oa_value) receipt = NULL;
    assert_refused(oa_store_erase_sized(store, LATER(oa_erase_options, 0), &receipt, ERR));
    assert_refused(oa_store_prune_sized(store, LATER(oa_run_filter, 0), NULL, ERR));
    assert_refused(
        oa_store_list_sessions_sized(store, LATER(oa_session_filter, 0), visit, NULL, ERR));
}

static void chat_models_refuse(void **state) {
    OA_AUTO(oa_value) replies = json("['Hello']");
    OA_AUTO(oa_value) response = NULL;
    OA_AUTO(oa_http) http = NULL;
    OA_AUTO(oa_budget) budget = NULL;
    OA_AUTO(oa_llm) llm = NULL;
    OA_AUTO(oa_llm) limited = NULL;
    released = 0;
    assert_refused(oa_budget_new_sized(LATER(oa_budget_options, OWNING), &budget, ERR));
    assert_refused(oa_llm_new_sized(LATER(oa_llm_provider, OWNING), &llm, ERR));
    assert_int_equal(released, 2);
    assert_refused(oa_http_new_sized(LATER(oa_http_options, 0), &http, ERR));
    assert_refused(oa_llm_open_sized(LATER(oa_provider_options, 0), &llm, ERR));
    assert_ok(oa_llm_open(&(oa_provider_options){"scripted", .replies = replies}, &llm, ERR));
    assert_refused(oa_llm_limit_sized(llm, LATER(oa_limit_options, 0), &limited, ERR));
    assert_refused(oa_llm_complete_sized(llm, LATER(oa_llm_request, 0), 0, &response, ERR));
    oa_llm_request request = {.retry = &LATER_STRUCT(oa_retry_options, 0).known};
    assert_refused(oa_llm_complete_sized(llm, &request, sizeof request,
                                         sizeof(oa_retry_options) + sizeof(uint64_t), &response,
                                         ERR));
}

static void retrieval_models_refuse(void **state) {
    OA_AUTO(oa_value) response = NULL;
    OA_AUTO(oa_embedder) embedder = NULL;
    OA_AUTO(oa_embedder) limited_embedder = NULL;
    OA_AUTO(oa_reranker) reranker = NULL;
    OA_AUTO(oa_reranker) limited_reranker = NULL;
    released = 0;
    assert_refused(oa_embedder_new_sized(LATER(oa_retrieval_provider, OWNING), &embedder, ERR));
    assert_refused(oa_reranker_new_sized(LATER(oa_retrieval_provider, OWNING), &reranker, ERR));
    assert_int_equal(released, 2);
    assert_refused(oa_embedder_open_sized(LATER(oa_provider_options, 0), &embedder, ERR));
    assert_refused(oa_reranker_open_sized(LATER(oa_provider_options, 0), &reranker, ERR));
    assert_ok(oa_embedder_open(&(oa_provider_options){"scripted"}, &embedder, ERR));
    assert_ok(oa_reranker_open(&(oa_provider_options){"scripted"}, &reranker, ERR));
    assert_refused(
        oa_embedder_limit_sized(embedder, LATER(oa_limit_options, 0), &limited_embedder, ERR));
    assert_refused(
        oa_reranker_limit_sized(reranker, LATER(oa_limit_options, 0), &limited_reranker, ERR));
    assert_refused(
        oa_embedder_embed_sized(embedder, LATER(oa_embed_request, 0), 0, &response, ERR));
    assert_refused(
        oa_reranker_rerank_sized(reranker, LATER(oa_rerank_request, 0), 0, &response, ERR));
}

static void indexes_refuse(void **state) {
    OA_AUTO(oa_index) index = NULL;
    OA_AUTO(oa_value) answer = NULL;
    assert_refused(oa_index_open_sized(LATER(oa_index_options, "docs"), 0, &index, ERR));
    assert_ok(oa_index_open(&(oa_index_options){"docs"}, &index, ERR));
    assert_refused(oa_index_update_sized(index, LATER(oa_index_update_request, 0), &answer, ERR));
    assert_refused(oa_index_search_sized(index, LATER(oa_search_request, 0), &answer, ERR));
    assert_refused(oa_index_remember_sized(index, LATER(oa_remember_request, 0), ERR));
}

static void prompts_refuse(void **state) {
    OA_AUTO(oa_prompt_backend) backend = NULL;
    OA_AUTO(oa_prompt_manager) manager = NULL;
    OA_AUTO(oa_prompt) prompt = NULL;
    OA_AUTO(oa_value) rendered = NULL;
    released = 0;
    assert_refused(oa_prompt_backend_open_langfuse_sized(LATER(oa_langfuse_prompts_options, 0),
                                                         &backend, ERR));
    assert_refused(oa_prompt_backend_new_sized(fetch, LATER(oa_prompt_backend_options, OWNING),
                                               &backend, ERR));
    assert_ok(oa_prompt_backend_new(fetch, NULL, &backend, ERR));
    assert_refused(oa_prompt_manager_new_sized(
        &backend, 1, LATER(oa_prompt_manager_options, OWNING), &manager, ERR));
    assert_int_equal(released, 2);
    assert_ok(oa_prompt_manager_new(&backend, 1, NULL, &manager, ERR));
    assert_refused(oa_prompt_backend_fetch_sized(backend, "a", LATER(oa_prompt_fetch_options, 0),
                                                 &prompt, ERR));
    assert_refused(oa_prompt_manager_fetch_sized(manager, "a", LATER(oa_prompt_fetch_options, 0),
                                                 &prompt, ERR));
    assert_refused(oa_prompt_manager_get_sized(manager, "a", NULL,
                                               LATER(oa_prompt_fetch_options, 0), &rendered, ERR));
}

static void tools_and_agents_refuse(void **state) {
    OA_AUTO(oa_tool) tool = NULL;
    OA_AUTO(oa_mcp) server = NULL;
    OA_AUTO(oa_graph) agent = NULL;
    OA_AUTO(oa_value) result = NULL;
    released = 0;
    assert_refused(oa_tool_new_sized(use_tool, LATER(oa_tool_options, OWNING), &tool, ERR));
    assert_int_equal(released, 1);
    assert_refused(oa_tool_open_command_sized(LATER(oa_command_options, 0), &tool, ERR));
    assert_refused(oa_tool_open_http_sized(LATER(oa_http_tool_options, 0), &tool, ERR));
    assert_refused(oa_tool_open_graph_sized(NULL, LATER(oa_graph_tool_options, 0), &tool, ERR));
    assert_refused(oa_tool_with_policy_sized(NULL, LATER(oa_tool_policy, 0), &tool, ERR));
    assert_refused(oa_mcp_open_sized(LATER(oa_mcp_options, 0), &server, ERR));
    assert_refused(oa_agent_new_sized(LATER(oa_agent_options, 0), &agent, ERR));
    assert_ok(oa_tool_new(use_tool, &(oa_tool_options){"a"}, &tool, ERR));
    assert_refused(oa_tool_run_sized(tool, NULL, LATER(oa_tool_run_options, 0), &result, ERR));
}

static void observers_refuse(void **state) {
    OA_AUTO(oa_sink) sink = NULL;
    OA_AUTO(oa_observer) observer = NULL;
    OA_AUTO(oa_value) channels = NULL;
    released = 0;
    assert_refused(
        oa_observer_new_sized(observe, LATER(oa_observer_options, OWNING), &observer, ERR));
    assert_refused(oa_sink_new_sized(LATER(oa_sink_backend, OWNING), &sink, ERR));
    assert_ok(oa_sink_new(&(oa_sink_backend){0}, &sink, ERR));
    assert_refused(
        oa_langfuse_observer_new_sized(sink, LATER(oa_langfuse_options, OWNING), &observer, ERR));
    assert_int_equal(released, 3);
    assert_refused(oa_otel_observer_new_sized(sink, LATER(oa_otel_options, 0), &observer, ERR));
    assert_refused(oa_sink_send_span_sized(sink, LATER(oa_span, 0), ERR));
    assert_refused(oa_otel_options_describe_sized(LATER(oa_otel_options, 0), &channels, ERR));
    assert_refused(
        oa_langfuse_options_describe_sized(LATER(oa_langfuse_options, 0), &channels, ERR));
    assert_refused(oa_otel_options_read_sized(NULL, LATER(oa_otel_options, 0), ERR));
    assert_refused(oa_langfuse_options_read_sized(NULL, LATER(oa_langfuse_options, 0), ERR));
}

static void exporters_refuse(void **state) {
    const char *url = mock_refusing_url();
    setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url, 1);
    setenv("LANGFUSE_BASE_URL", url, 1);
    setenv("LANGFUSE_PUBLIC_KEY", "pk", 1);
    setenv("LANGFUSE_SECRET_KEY", "sk", 1);
    OA_AUTO(oa_sink) sink = NULL;
    assert_refused(oa_otlp_exporter_open_sized(url, LATER(oa_exporter_options, 0), &sink, ERR));
    assert_refused(oa_langfuse_exporter_open_sized(url, "pk", "sk", LATER(oa_exporter_options, 0),
                                                   &sink, ERR));
    assert_refused(
        oa_otlp_exporter_from_environment_sized(LATER(oa_exporter_options, 0), &sink, ERR));
    assert_refused(
        oa_langfuse_exporter_from_environment_sized(LATER(oa_exporter_options, 0), &sink, ERR));
}

int main(void) {
    return RUN_TESTS(TEST(the_builder_refuses), TEST(runs_refuse), TEST(batches_refuse),
                     TEST(making_an_error_refuses), TEST(stores_refuse), TEST(chat_models_refuse),
                     TEST(retrieval_models_refuse), TEST(indexes_refuse), TEST(prompts_refuse),
                     TEST(tools_and_agents_refuse), TEST(observers_refuse), TEST(exporters_refuse));
}
