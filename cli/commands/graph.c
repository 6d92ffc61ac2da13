/* `oa graph`: loads a file and prints oa_graph_to_mermaid() of its graph. main.c calls it.
 * Functions that only a host program could give may be missing. */
#include "options/arguments.h"

static oa_status draw(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_value) chart = NULL;
    OA_TRY(oa_pipeline_load(cli_operand(arguments, 0),
                            &(oa_pipeline_options){.allow_missing_functions = OA_ON}, &pipeline,
                            err));
    OA_TRY(oa_graph_to_mermaid(oa_pipeline_graph(pipeline), &chart, err));
    fputs(oa_value_string(chart), stdout);
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

const cli_command cli_graph_command = {
    .name = "graph",
    .operands = "FILE",
    .summary = "Draw a pipeline as a Mermaid flowchart",
    .example = "oa graph triage.yaml > triage.mmd",
    .run = draw,
};
