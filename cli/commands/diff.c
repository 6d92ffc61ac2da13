/* `oa diff`: loads two evaluations, each from the store or a file, and prints their comparison.
 * main.c calls it. It only reports: `oa eval --against` is the gate. */
#include "options/evaluations.h"
#include "options/stores.h"
#include "terminal/eval_diff.h"
#include "terminal/terminal.h"

static oa_status compare(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_value) before = NULL;
    OA_AUTO(oa_value) after = NULL;
    OA_AUTO(oa_value) diff = NULL;
    if (!cli_wants_no_store(arguments))
        OA_TRY(cli_open_existing_store(arguments, &store, err));
    OA_TRY(cli_load_evaluation(store, cli_operand(arguments, 0), &before, err));
    OA_TRY(cli_load_evaluation(store, cli_operand(arguments, 1), &after, err));
    OA_TRY(oa_eval_diff(before, after, &diff, err));
    OA_TRY(cli_value(arguments, "json") ? cli_print_json(diff, err) : cli_print_diff(diff, err));
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

static const cli_option options[] = {
    {"json", NULL, "Print the comparison as JSON"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "Say what got better and worse between two evaluations",
    .example = "oa diff main new-prompt",
    .options = options,
    .run = compare,
};
