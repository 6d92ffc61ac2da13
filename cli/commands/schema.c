/* `oa schema`: prints the JSON Schema of pipeline files, from oa_pipeline_schema(), for editors.
 * main.c calls it. */
#include "options/arguments.h"

static oa_status print(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    (void)arguments;
    OA_AUTO(oa_value) schema = NULL;
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(oa_pipeline_schema(&schema, err));
    OA_TRY(oa_value_to_json(schema, OA_JSON_INDENTED, &text, err));
    puts(oa_value_string(text));
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

const cli_command cli_schema_command = {
    .name = "schema",
    .operands = "",
    .summary = "Print the JSON Schema of pipeline files, for editors",
    .example = "oa schema > pipeline.schema.json",
    .run = print,
};
