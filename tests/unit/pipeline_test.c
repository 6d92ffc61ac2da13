/* What only a host program can do with a pipeline file. tests/cli covers the format. */
#include "support/harness.h"

#include <openarmature/openarmature.h>

#define CHAT                                                                         \
    "state: {out: {type: string, default: ''}}\n"                                    \
    "prompts: [{dir: .}]\n"                                                          \
    "entry: a\n"                                                                     \
    "nodes: {a: {llm: {model: m, prompt: {name: hi}, into: out}, on_failure: {}}}\n" \
    "models:\n"                                                                      \
    "  unused: {}\n"                                                                 \
    "  m:\n"                                                                         \
    "    replies: [{when: {contains: old}, text: was old}, {text: was new}]\n"

static oa_status count(oa_step *step, oa_error **err) {
    return oa_step_write_take(step, "n", OA_TEMP(oa_value_new_int(*(int *)oa_step_data(step))),
                              err);
}

static oa_status twice(const oa_tool_request *request, oa_value **out, oa_error **err) {
    *out = oa_value_new_int(2 * oa_value_int(oa_value_get(request->arguments, "n")));
    return *out ? OA_OK : OA_ERR_NOMEM;
}

static oa_pipeline *load(const char *text, oa_pipeline_options options) {
    oa_pipeline *pipeline = NULL;
    assert_ok(oa_pipeline_load(temp_file("p.yaml", text), &options, &pipeline, ERR));
    return pipeline;
}

static void assert_ends_in(oa_graph *graph, const char *expected) {
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_graph_invoke(graph, NULL, NULL, &outcome, ERR));
    assert_json(oa_outcome_state(outcome), expected);
}

static void a_host_gives_functions_and_tools_and_keeps_the_graph(void **state) {
    int start = 21;
    oa_tool *tool = NULL;
    assert_ok(oa_tool_new(twice, &(oa_tool_options){.name = "twice"}, &tool, ERR));
    oa_pipeline_options options = {.functions = &(oa_pipeline_function){"count", count, &start},
                                   .function_count = 1,
                                   .tools = &tool,
                                   .tool_count = 1};
    oa_pipeline *pipeline =
        load("state: {n: {type: int, default: 0}}\nentry: a\nnodes:\n  a: {call: count, next: b}\n"
             "  b: {tool: {name: twice, arguments: {n: '{{ n }}'}, into: n}}",
             options);
    OA_AUTO(oa_graph) graph = oa_graph_ref(oa_pipeline_graph(pipeline));
    oa_pipeline_free(pipeline);
    oa_tool_free(tool);
    assert_ends_in(graph, "{'n': 42}");

    options.tool_count = 0;
    const char *path = temp_file("q.yaml", "entry: a\nnodes: {a: {call: conut}}");
    assert_fails(oa_pipeline_load(path, &options, &pipeline, ERR), OA_ERR_INVALID, NULL,
                 "q.yaml:2:19: unknown function \"conut\"; did you mean \"count\"?");
    assert_json(oa_value_get(oa_error_fields(*ERR), "column"), "19");
    assert_int_equal(oa_pipeline_load(path, NULL, &pipeline, NULL), OA_ERR_INVALID);
}

static void the_description_has_what_a_host_needs(void **state) {
    OA_AUTO(oa_pipeline) pipeline =
        load(CHAT "    price: {input: 2}\ntelemetry: {otel: false}", (oa_pipeline_options){0});
    OA_AUTO(oa_value) description = oa_value_ref(oa_pipeline_describe(pipeline));
    assert_contains(oa_value_string(oa_value_get(description, "file")), "/p.yaml");
    assert_ok(oa_value_remove(&description, "file", ERR));
    assert_ok(oa_value_remove(&description, "fingerprint", ERR));
    assert_json(oa_value_get(oa_value_get(description, "sources"), "the model \"m\""),
                "{'text': 'canned replies'}");
    assert_ok(oa_value_remove(&description, "sources", ERR));
    assert_json(oa_value_get(description, "sessions"), "'p'");
    assert_ok(oa_value_remove(&description, "sessions", ERR));
    const oa_value *missing = oa_value_get(description, "missing_files");
    assert_int_equal(oa_value_count(missing), 1);
    assert_contains(oa_value_string(oa_value_at(missing, 0)), "p.yaml:4:44: there is no file");
    assert_ok(oa_value_remove(&description, "missing_files", ERR));
    assert_json(
        description,
        "{'name': 'p', 'version': '1', 'input': ['out'], 'output': ['out'], 'labels': {'output': "
        "['out']},"
        " 'telemetry': {'otel': false, 'langfuse': {}}, 'models': {'m': {'api': 'scripted',"
        " 'model': null, 'price': {'input': 2.0, 'output': 0.0}}}, 'missing_functions': [],"
        " 'added_metadata': [], 'description': null, 'isolate_by': ['tenant', 'tenantId'],"
        " 'tools': [], 'record': true}");
}

static bool same_fingerprint(const char *left_text, const char *right_text) {
    OA_AUTO(oa_pipeline) left = load(left_text, (oa_pipeline_options){0});
    OA_AUTO(oa_pipeline) right = load(right_text, (oa_pipeline_options){0});
    return oa_value_equal(oa_value_get(oa_pipeline_describe(left), "fingerprint"),
                          oa_value_get(oa_pipeline_describe(right), "fingerprint"));
}

static void the_fingerprint_follows_content_and_not_layout(void **state) {
    assert_true(same_fingerprint(CHAT "    model: a", "# note\n" CHAT "    model:   'a'\r\n"));
    assert_false(same_fingerprint(CHAT "    model: a", CHAT "    model: b"));
}

static void pins_keep_a_prompt_across_loads(void **state) {
    OA_AUTO(oa_value) pins = NULL;
    OA_AUTO(oa_value) again = NULL;
    OA_AUTO(oa_pipeline) first = load(CHAT, (oa_pipeline_options){0});
    OA_AUTO(oa_pipeline) second = load(CHAT, (oa_pipeline_options){0});
    assert_fails(oa_pipeline_pin_prompts(first, NULL, NULL, &pins, ERR), OA_ERR_NOT_FOUND,
                 "prompt_not_found", "hi");
    temp_file("hi.j2", "old");
    assert_ok(oa_pipeline_pin_prompts(first, NULL, NULL, &pins, ERR));
    temp_file("hi.j2", "new");
    assert_ends_in(oa_pipeline_graph(first), "{'out': 'was old'}");
    assert_ends_in(oa_pipeline_graph(second), "{'out': 'was new'}");
    assert_ok(oa_pipeline_pin_prompts(second, pins, NULL, &again, ERR));
    assert_ends_in(oa_pipeline_graph(second), "{'out': 'was old'}");
}

static void a_budget_needs_prices_and_its_end_is_not_caught(void **state) {
    OA_AUTO(oa_budget) budget = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){.limit = 0.001}, &budget, ERR));
    oa_pipeline_options options = {.budget = budget};
    assert_fails(oa_pipeline_load(temp_file("p.yaml", CHAT), &options, &pipeline, ERR),
                 OA_ERR_INVALID, NULL, "the model \"m\" has no price");
    temp_file("hi.j2", "new");
    OA_AUTO(oa_llm) llm = NULL; /* the file's own canned replies would be free */
    OA_AUTO(oa_value) replies = oa_value_pack("[s]", "hello");
    assert_ok(
        oa_llm_open(&(oa_provider_options){.api = "scripted", .replies = replies}, &llm, ERR));
    options.models = &(oa_pipeline_model){"m", llm};
    options.model_count = 1;
    pipeline = load(CHAT "    price: {input: 1e6, output: 1e6}", options);
    assert_int_not_equal(oa_graph_invoke(oa_pipeline_graph(pipeline), NULL, NULL, &outcome, ERR),
                         OA_OK);
    assert_int_equal(oa_error_stop_reason(oa_outcome_error(outcome)), OA_STOP_BUDGET);
}

static const char everything[] =
    "state:\n"
    "  xs: {type: list, default: [1]}\n"
    "  ys: {type: list, default: [], reducer: append, session: true}\n"
    "  out: {type: any, default: null}\n"
    "output: [ys, out]\n"
    "models: {m: {replies: [{json: {n: 1}}], model: '${UNSET_VARIABLE:-m}'}}\n"
    "tools: {t: {command: [cat], env: {A: 1}}}\n"
    "prompts: [{dir: .}]\n"
    "migrations: [{from: 0, to: 1, set: {out: 1}}]\n"
    "graphs: {g: {state: {x: {type: int, default: 0}}, entry: a, nodes: {a: {set: {x: '{{ x + 1 "
    "}}'}}}}}\n"
    "entry: a\n"
    "nodes:\n"
    "  a: {llm: {model: m, user: hi, schema: {type: object}, into: out}, metadata: {k: 1}, next: "
    "b}\n"
    "  b: {tool: {name: t, arguments: '{{ out }}', into: out}, next: c}\n"
    "  c:\n"
    "    fan_out: {graph: g, items_field: xs, item_field: x, collect_field: x, target_field: ys}\n"
    "    next: [{if: ys, to: END}, {to: d}]\n"
    "  d: {branches: {b: {graph: g, when: xs}}, retry: {}, timeout_s: 1, on_failure: {}, next: e}\n"
    "  e: {suspend: {accept: [out]}}\n";

static oa_status load_and_run(void *path, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_load(path, NULL, &pipeline, err));
    OA_TRY(oa_graph_invoke(oa_pipeline_graph(pipeline), NULL, NULL, &outcome, err));
    OA_TRY(oa_pipeline_result(pipeline, outcome, &result, err));
    assert_json(oa_value_get(result, "state"), "{'ys': [2], 'out': {'n': 1}}");
    return OA_OK;
}

static void survives_allocation_failures(void **state) {
    sweep_allocations(load_and_run, (void *)temp_file("p.yaml", everything));
}

static oa_status try_several_files(void *path, oa_error **err) {
    OA_AUTO(oa_value) overrides =
        json("['models.m.config={seed: 1}', 'nodes.a.llm.messages.0.role=user']");
    OA_AUTO(oa_value) metadata = json("{'tone': 'dry'}");
    OA_AUTO(oa_value) request = NULL;
    OA_TRY(oa_pipeline_dry_run(path, &(oa_pipeline_options){.overrides = overrides}, NULL,
                               &(oa_invoke_options){.metadata = metadata}, &request, err));
    const oa_value *body = oa_value_get(request, "body");
    assert_json(oa_value_get(body, "messages"), "[{'content': 'Be dry.', 'role': 'user'}]");
    assert_json(oa_value_get(body, "seed"), "1");
    return OA_OK;
}

static void several_files_and_a_dry_run_survive_allocation_failures(void **state) {
    temp_file("common.yaml", "models: {m: {base_url: 'http://127.0.0.1:9', model: m}}");
    temp_file("schema.json", "{\"type\": \"object\"}");
    temp_file("user.md", "Be {% include ['none', 'tone-' ~ meta.tone] %}.");
    temp_file("tone-dry", "dry");
    const char *path =
        temp_file("p.yaml", "include: common.yaml\nstate: {out: {type: dict, default: {}}}\n"
                            "entry: a\nnodes: {a: {llm: {model: m, schema: schema.json, into: out, "
                            "messages: [{role: x, content: {file: user.md}}]}}}");
    sweep_allocations(try_several_files, (void *)path);
}

static void a_dry_run_calls_nothing_of_the_hosts(void **state) {
    /* With no data, the function would crash. */
    oa_pipeline_options options = {.functions = &(oa_pipeline_function){"count", count},
                                   .function_count = 1};
    OA_AUTO(oa_value) request = NULL;
    assert_ok(oa_pipeline_dry_run(temp_file("p.yaml", "entry: a\nnodes: {a: {call: count}}"),
                                  &options, NULL, NULL, &request, ERR));
    assert_json(request, "{'node': 'a', 'function': true}");
}

static void a_tool_runs_outside_a_graph_and_checks_its_arguments(void **state) {
    OA_AUTO(oa_value) schema = json("{'type': 'object', 'required': ['n']}");
    OA_AUTO(oa_value) arguments = json("{'n': 4}");
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_tool) tool = NULL;
    assert_fails(oa_tool_new(twice, NULL, &tool, ERR), OA_ERR_INVALID, NULL, "needs a name");
    assert_ok(
        oa_tool_new(twice, &(oa_tool_options){.name = "twice", .parameters = schema}, &tool, ERR));
    assert_fails(oa_tool_run(tool, NULL, NULL, &result, ERR), OA_ERR_INVALID, NULL,
                 "tool \"twice\"");
    assert_string_equal(oa_error_type(*ERR), "invalid_arguments");
    assert_ok(oa_tool_run(tool, arguments, NULL, &result, ERR));
    assert_json(result, "8");
}

int main(void) {
    return RUN_TESTS(
        TEST(a_host_gives_functions_and_tools_and_keeps_the_graph),
        TEST(the_description_has_what_a_host_needs),
        TEST(the_fingerprint_follows_content_and_not_layout), TEST(pins_keep_a_prompt_across_loads),
        TEST(a_budget_needs_prices_and_its_end_is_not_caught), TEST(survives_allocation_failures),
        TEST(several_files_and_a_dry_run_survive_allocation_failures),
        TEST(a_dry_run_calls_nothing_of_the_hosts),
        TEST(a_tool_runs_outside_a_graph_and_checks_its_arguments));
}
