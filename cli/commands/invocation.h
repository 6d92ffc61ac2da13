/* What `oa run`, `resume` and `fork` share: one invocation, its result and its exit status. */
#ifndef CLI_INVOCATION_H
#define CLI_INVOCATION_H

#include "options/calls.h"
#include "options/inputs.h"
#include "options/stores.h"

/* clang-format off */
#define CLI_INVOCATION_OPTIONS \
    CLI_META_OPTIONS, \
    CLI_OVERRIDE_OPTION, \
    {"max-steps", "N", "Fail after this many steps in any one graph (default: 10000)"}, \
    {"trace", NULL, "Also print the span tree, on standard error"}, \
    CLI_CALL_OPTIONS, \
    CLI_STORE_OPTION
#define CLI_DRY_RUN_OPTION \
    {"dry-run", NULL, "Call nothing; print the first request as it would be sent"}
/* clang-format on */

/* For the operands FILE ID: opens the store, which must exist already. */
OA_CHECKED oa_status cli_open_store_of_run(const cli_arguments *arguments, oa_store **out,
                                           oa_error **err);
/* Also loads the file. A run that is continued keeps to the budget of its batch. */
typedef enum cli_run_use {
    CLI_CONTINUE_RUN,
    CLI_COPY_RUN
} cli_run_use;
OA_CHECKED oa_status cli_load_for_stored_run(const cli_arguments *arguments, cli_run_use use,
                                             oa_pipeline **out, oa_error **err);

/* `options` has what is particular to the command. The rest comes from the options above. */
OA_CHECKED oa_status cli_invoke(const cli_arguments *arguments, const oa_pipeline *pipeline,
                                const oa_value *input, oa_invoke_options options, int *exit_status,
                                oa_error **err);
/* Says why a run has not completed, and gives the command that continues it. */
void cli_explain_outcome(const cli_arguments *arguments, const oa_graph *graph,
                         const oa_outcome *outcome);
/* Prints the first request that such an invocation would make. */
OA_CHECKED oa_status cli_dry_run(const cli_arguments *arguments, const oa_pipeline_options *loading,
                                 const oa_value *input, oa_invoke_options options, oa_error **err);

#endif
