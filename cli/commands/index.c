/* `oa index`: adds files to an index of a pipeline file, or brings it up to date, and says what
 * that did. main.c calls it. The store is made if it does not exist. */
#include "options/batches.h"
#include "options/inputs.h"
#include "options/stores.h"
#include "signals.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

typedef struct progress {
    bool is_shown; /* on a terminal */
    size_t files;
    oa_value *problems;
} progress;

static oa_status note_file(const oa_value *file, void *data, oa_error **err) {
    progress *self = data;
    if (self->is_shown)
        fputs(CLEAR_LINE, stderr);
    if (cli_text_at(file, "problem")) {
        cli_say("oa: %s %s: %s", cli_text_at(file, "status"), cli_text_at(file, "source"),
                cli_text_at(file, "problem"));
        OA_TRY(oa_value_append(&self->problems, file, err));
    }
    if (self->is_shown)
        fprintf(stderr, "Files so far: %zu", ++self->files);
    return OA_OK;
}

static void print_report(const oa_value *report) {
    static const char *const counts[] = {"added",   "changed", "unchanged",
                                         "removed", "skipped", "failed"};
    for (size_t i = 0; i < CLI_COUNT(counts); i++)
        printf("%s%" PRId64 " %s", i ? ", " : "Files: ", cli_int_at(report, counts[i]), counts[i]);
    printf(".\nPassages: %" PRId64 " in the index, %" PRId64 " embedded now",
           cli_int_at(report, "passages"), cli_int_at(report, "embedded"));
    if (oa_value_get(report, "cost"))
        printf(", at a cost of %.6f", oa_value_float(oa_value_get(report, "cost")));
    puts(".");
}

static oa_status load(const cli_arguments *arguments, oa_pipeline **out, oa_error **err) {
    if (cli_wants_no_store(arguments))
        return oa_fail(err, OA_ERR_INVALID, "`oa index` needs a store, and the store is \"none\"");
    OA_AUTO(oa_value) overrides = NULL;
    OA_AUTO(oa_budget) budget = NULL;
    oa_batch_options asked = {0};
    OA_TRY(cli_read_overrides(arguments, &overrides, err));
    OA_TRY(cli_read_budget(arguments, &asked, err));
    if (asked.has_budget == OA_ON)
        OA_TRY(oa_budget_new(&(oa_budget_options){.limit = asked.budget}, &budget, err));
    oa_pipeline_options loading = {
        .budget = budget, .allow_missing_functions = OA_ON, .overrides = overrides};
    return cli_load_pipeline(arguments, loading, out, err);
}

static oa_status update(const cli_arguments *arguments, oa_index *index, oa_value **report,
                        oa_error **err) {
    OA_AUTO(oa_value) paths = NULL;
    for (size_t i = 2; cli_operand(arguments, i); i++)
        OA_TRY(oa_value_append_take(&paths, OA_TEMP(oa_value_new_string(cli_operand(arguments, i))),
                                    err));
    progress seen = {.is_shown = isatty(STDERR_FILENO), .problems = oa_value_new_list()};
    oa_index_update_request request = {.paths = paths,
                                       .only = cli_value(arguments, "only") ? OA_ON : OA_OFF,
                                       .rebuild = cli_value(arguments, "rebuild") ? OA_ON : OA_OFF,
                                       .visit = note_file,
                                       .data = &seen};
    OA_TRY(cli_catch_signals(&request.cancel, err));
    oa_status status = oa_index_update(index, &request, report, err);
    OA_AUTO(oa_value) problems = seen.problems;
    if (seen.is_shown)
        fputs(CLEAR_LINE, stderr);
    return status ? status : oa_value_set(report, "problems", problems, err);
}

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_index) index = NULL;
    OA_TRY(load(arguments, &pipeline, err));
    OA_TRY(oa_pipeline_index(pipeline, cli_operand(arguments, 1), &index, err));
    OA_AUTO(oa_value) report = NULL;
    oa_status status = update(arguments, index, &report, err);
    if (cli_signal_exit_status())
        *exit_status = cli_signal_exit_status();
    else if (report && (status || cli_int_at(report, "failed")))
        *exit_status = CLI_EXIT_FAILED;
    if (status && report)
        cli_say("oa: what was embedded is saved. To continue, repeat the command%s.",
                cli_value(arguments, "rebuild") ? " without --rebuild" : "");
    OA_TRY(status);
    if (cli_value(arguments, "json"))
        return cli_print_json(report, err);
    print_report(report);
    return OA_OK;
}

static const cli_option options[] = {
    {"only", NULL, "Drop the index's other files"},
    {"rebuild", NULL, "Embed everything again, as when a server's model was swapped"},
    {"budget", "AMOUNT", "Stop before spending more"},
    {"json", NULL, "Print the counts as JSON"},
    CLI_OVERRIDE_OPTION,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_index_command = {
    .name = "index",
    .operands = "FILE NAME [PATH...]",
    .summary = "Add files and folders to an index, embedding only what changed",
    .example = "oa index help.yaml handbook docs/",
    .options = options,
    .run = run,
};
