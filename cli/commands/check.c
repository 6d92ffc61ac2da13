/* `oa check`: loads a file without running it and, with --store, lists the unfinished runs and
 * the sessions that it could not continue. main.c calls it. Functions that only a host program
 * could give may be missing. */
#include "options/stores.h"
#include "terminal/terminal.h"

#include <string.h>

typedef struct survey {
    const oa_pipeline *pipeline;
    oa_store *store;
    size_t seen, stranded;
} survey;

static void report(survey *all, const char *id, const char *what, const oa_error *problem) {
    all->stranded++;
    cli_put_safe(id, stdout);
    printf(" could not %s: ", what);
    cli_put_safe(oa_error_summary(problem), stdout);
    putchar('\n');
}

static oa_status check_run(const oa_value *summary, void *data, oa_error **err) {
    survey *all = data;
    const char *id = cli_text_at(summary, "run_id");
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_error) problem = NULL;
    OA_TRY(oa_store_load_run(all->store, id, &record, err));
    all->seen += record != NULL;
    if (record && oa_graph_check_record(oa_pipeline_graph(all->pipeline), record, &problem))
        report(all, id, "resume", problem);
    return OA_OK;
}

/* A session without an owner goes to the first pipeline that opens it, which may be this one. */
static oa_status check_session(const oa_value *summary, void *data, oa_error **err) {
    survey *all = data;
    const char *id = cli_text_at(summary, "session_id");
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_error) problem = NULL;
    OA_TRY(oa_store_load_session(all->store, id, &record, err));
    const char *owner = cli_text_at(oa_value_get(record, "owner"), "name");
    const char *ours = cli_text_at(oa_pipeline_describe(all->pipeline), "sessions");
    if (!record || (owner && strcmp(owner, ours) != 0))
        return OA_OK;
    all->seen++;
    if (oa_graph_check_session(oa_pipeline_graph(all->pipeline), record, &problem)) {
        fputs("session ", stdout);
        report(all, id, "be opened", problem);
    }
    return OA_OK;
}

static oa_status check_store(const cli_arguments *arguments, const oa_pipeline *pipeline,
                             int *exit_status, oa_error **err) {
    static const char *const unfinished[] = {"suspended", "cancelled", "running"};
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    survey runs = {pipeline, store};
    for (size_t i = 0; i < CLI_COUNT(unfinished); i++) {
        oa_run_filter filter = {.status = unfinished[i],
                                .graph = cli_text_at(oa_pipeline_describe(pipeline), "name")};
        OA_TRY(oa_store_list(store, &filter, check_run, &runs, err));
    }
    printf("%zu of %zu paused runs can resume.\n", runs.seen - runs.stranded, runs.seen);
    survey sessions = {pipeline, store};
    OA_TRY(oa_store_list_sessions(store, NULL, check_session, &sessions, err));
    if (sessions.seen > 0)
        printf("%zu of %zu sessions can be opened.\n", sessions.seen - sessions.stranded,
               sessions.seen);
    *exit_status = runs.stranded || sessions.stranded ? CLI_EXIT_FAILED : CLI_EXIT_OK;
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
