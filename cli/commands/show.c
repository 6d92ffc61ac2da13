/* `oa show`: prints what a stored run did, step by step. main.c calls it. Unlike a trace, this
 * holds the run's states, prompts and replies. */
#include "options/stores.h"
#include "short_history.h"
#include "terminal/terminal.h"
#include "terminal/transcript.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Keeps only the step that --step names. After a crash, two steps may have one number. */
static oa_status choose_step(const char *number, oa_value **history, oa_error **err) {
    if (!*number || number[strspn(number, "0123456789")])
        return oa_fail(err, OA_ERR_INVALID,
                       "--step takes a step's number, such as 0, not \"%.80s\"", number);
    int64_t wanted = strtoll(number, NULL, 10);
    int64_t highest = -1;
    const oa_value *steps = oa_value_get(*history, "steps");
    OA_AUTO(oa_value) chosen = NULL;
    for (size_t i = 0; i < oa_value_count(steps); i++) {
        const oa_value *step = oa_value_get(oa_value_at(steps, i), "step");
        if (step && oa_value_int(step) == wanted)
            OA_TRY(oa_value_append(&chosen, oa_value_at(steps, i), err));
        if (step && oa_value_int(step) > highest)
            highest = oa_value_int(step);
    }
    if (chosen)
        return oa_value_set(history, "steps", chosen, err);
    if (highest < 0)
        return oa_fail(err, OA_ERR_NOT_FOUND, "the run has taken no step yet");
    return oa_fail(err, OA_ERR_NOT_FOUND, "the run has no step %.80s; its last is %" PRId64, number,
                   highest);
}

static oa_status show(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    (void)exit_status;
    const char *number = cli_value(arguments, "step");
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) history = NULL;
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    OA_TRY(cli_load_run(store, cli_operand(arguments, 0), &record, err));
    OA_TRY(oa_history_load(store, cli_text_at(record, "run_id"), &history, err));
    if (number)
        OA_TRY(choose_step(number, &history, err));
    else if (cli_value(arguments, "json"))
        OA_TRY(cli_shorten_history(&history, err));
    if (cli_value(arguments, "json"))
        return cli_print_json(history, err);
    return cli_print_transcript(history, number ? CLI_WHOLE : CLI_FOLDED, err);
}

static const cli_option options[] = {
    {"step", "N", "Only this step, with its texts whole"},
    {"json", NULL, "Print one JSON object, with every text whole"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_show_command = {
    .name = "show",
    .operands = "[ID]",
    .summary = "Show a run's steps, prompts and replies (default: the latest run's)",
    .example = "oa show ticket-7 --step 1",
    .options = options,
    .run = show,
};
