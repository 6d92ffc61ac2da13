/* Loads a pipeline file, gives its `call` node a C function, and runs it. From this folder:
 *
 *     cc host.c $(pkg-config --cflags --libs openarmature) && ./a.out
 */
#include <openarmature/openarmature.h>

static oa_status look_up_plan(oa_step *step, oa_error **err) {
    const oa_value *plans = oa_step_data(step);
    const oa_value *plan = oa_value_find(plans, oa_step_get(step, "customer"));
    if (!plan)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no such customer");
    return oa_step_write(step, "plan", plan, err);
}

int main(void) {
    OA_AUTO(oa_value) plans = oa_value_pack("{s:s, s:s}", "Ada", "team", "Grace", "free");
    oa_pipeline_function functions[] = {{"look_up_plan", look_up_plan, plans}};
    oa_pipeline_options options = {.functions = functions, .function_count = 1};

    OA_AUTO(oa_error) err = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_value) input = oa_value_pack("{s:s}", "customer", "Ada");
    if (oa_pipeline_load("host/pipeline.yaml", &options, &pipeline, &err) ||
        oa_graph_invoke(oa_pipeline_graph(pipeline), input, NULL, &outcome, &err)) {
        oa_error_print(err, stderr);
        return 1;
    }
    puts(oa_value_string(oa_value_get(oa_outcome_state(outcome), "greeting")));
    return 0;
}
