/* What `oa run` and `oa resume` share: one invocation, its result and its exit status. */
#ifndef CLI_INVOCATION_H
#define CLI_INVOCATION_H

#include "options/inputs.h"
#include "options/stores.h"

/* clang-format off */
#define CLI_INVOCATION_OPTIONS \
    CLI_META_OPTIONS, \
    CLI_OVERRIDE_OPTION, \
    {"max-steps", "N", "Fail after this many steps in any one graph (default: 10000)"}, \
    {"trace", NULL, "Also print the span tree, on standard error"}, \
    CLI_STORE_OPTION
/* clang-format on */

/* `options` has what is particular to the command. The rest comes from the options above. */
OA_CHECKED oa_status cli_invoke(const cli_arguments *arguments, const oa_pipeline *pipeline,
                                const oa_value *input, oa_invoke_options options, int *exit_status,
                                oa_error **err);

#endif
