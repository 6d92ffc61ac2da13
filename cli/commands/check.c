/* `oa check`: loads a file without running it and, with --store, lists the unfinished runs and
 * the sessions that it could not continue. main.c calls it. Functions that only a host program
 * could give may be missing. */
#include "options/stores.h"
#include "terminal/terminal.h"

#include <string.h>

typedef struct tally {
    size_t seen, fit;
} tally;

typedef struct tallies {
    tally runs, sessions;
} tallies;

static oa_status print_finding(const oa_value *finding, void *data, oa_error **err) {
    (void)err;
    tallies *all = data;
    const char *run_id = cli_text_at(finding, "run_id");
    const char *problem = cli_text_at(finding, "problem");
    tally *kind = run_id ? &all->runs : &all->sessions;
    kind->seen++;
    kind->fit += !problem;
    if (!problem)
        return OA_OK;
    fputs(run_id ? "" : "session ", stdout);
    cli_put_safe(run_id ? run_id : cli_text_at(finding, "session_id"), stdout);
    printf(" could not %s: ", run_id ? "resume" : "be opened");
    cli_put_safe(problem, stdout);
    putchar('\n');
    return OA_OK;
}

static oa_status check_store(const cli_arguments *arguments, const oa_pipeline *pipeline,
                             int *exit_status, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_open_store_unchanged(arguments, &store, err));
    tallies all = {0};
    OA_TRY(oa_pipeline_check_store(pipeline, store, print_finding, &all, err));
    printf("%zu of %zu paused runs can resume.\n", all.runs.fit, all.runs.seen);
    if (all.sessions.seen > 0)
        printf("%zu of %zu sessions can be opened.\n", all.sessions.fit, all.sessions.seen);
    bool all_fit = all.runs.fit == all.runs.seen && all.sessions.fit == all.sessions.seen;
    *exit_status = all_fit ? CLI_EXIT_OK : CLI_EXIT_FAILED;
    return OA_OK;
}

static oa_status check(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    const char *path = cli_operand(arguments, 0);
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(oa_pipeline_load(path, &(oa_pipeline_options){.allow_missing_functions = OA_ON},
                            &pipeline, err));
    const oa_value *missing = oa_value_get(oa_pipeline_describe(pipeline), "missing_functions");
    for (size_t i = 0; i < oa_value_count(missing); i++)
        cli_say("oa: note: a host program must register the function \"%s\"",
                oa_value_string(oa_value_at(missing, i)));
    const oa_value *files = oa_value_get(oa_pipeline_describe(pipeline), "missing_files");
    bool allowed = cli_value(arguments, "allow-missing") != NULL;
    for (size_t i = 0; i < oa_value_count(files); i++)
        cli_say("%s%s", allowed ? "oa: note: " : "", oa_value_string(oa_value_at(files, i)));
    if (oa_value_count(files) > 0 && !allowed)
        return oa_fail(err, OA_ERR_INVALID,
                       "if the file is to run on a machine that has these, add --allow-missing");
    cli_put_safe(path, stdout);
    puts(": ok");
    const char *store = cli_named_store(arguments);
    /* OA_STORE may name a store that no run has made yet, so only the option asks for this. */
    if (!cli_value(arguments, "store") || !strcmp(store, "none"))
        return OA_OK;
    return check_store(arguments, pipeline, exit_status, err);
}

static const cli_option options[] = {
    {"store", "LOCATION",
     "Also list this store's runs and sessions that the file could not continue"},
    {"allow-missing", NULL, "Accept programs and prompt files that this machine lacks"},
    {0},
};

const cli_command cli_check_command = {
    .name = "check",
    .operands = "FILE",
    .summary = "Check a pipeline file, and run nothing",
    .example = "oa check triage.yaml --store .oa/store.db",
    .options = options,
    .run = check,
};
