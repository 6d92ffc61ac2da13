/* `oa run`: reads the input, loads the file and starts a new run. main.c calls it, and invocation.c
 * does the rest. The store is made if it does not exist. */
#include "commands/invocation.h"
#include "options/stores.h"

#include <string.h>

enum {
    MAX_LIST_BYTES = 400
};

/* The library lists no fields, since a remote caller may read its errors. */
static oa_status add_fields(const oa_error *refusal, const oa_value *fields, oa_error **err) {
    char list[MAX_LIST_BYTES] = "";
    size_t length = 0;
    for (size_t i = 0; i < oa_value_count(fields) && length < sizeof list; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", i ? ", " : "",
                                   oa_value_string(oa_value_key_at(fields, i)));
    const char *said = oa_error_summary(refusal);
    return oa_fail_with(err, OA_ERR_INVALID,
                        &(oa_error_options){.category = oa_error_category(refusal)},
                        "%s%s Its fields are %s%s", said, said[strlen(said) - 1] == '?' ? "" : ".",
                        list, length < sizeof list ? "" : "...");
}

/* An invocation that refused the input would leave a failed trace under the id, which is still
 * free. A session may supply what the input lacks. */
static oa_status check_input(const oa_graph *graph, const oa_value *input, const char *session_id,
                             oa_error **err) {
    OA_AUTO(oa_error) refusal = NULL;
    oa_status status = oa_graph_check_input(graph, input, &refusal);
    const oa_value *field = oa_value_get(oa_error_fields(refusal), "field");
    const oa_value *fields = oa_value_get(oa_graph_describe(graph), "fields");
    if (field && oa_value_count(fields) > 0 && !oa_value_find(fields, field))
        return add_fields(refusal, fields, err);
    if (status == OA_OK || session_id)
        return OA_OK;
    oa_error_free(*err);
    *err = OA_MOVE(refusal);
    return status;
}

static oa_status dry_run(const cli_arguments *arguments, oa_pipeline_options loading,
                         const oa_value *input, oa_error **err) {
    oa_invoke_options options = {.session_id = cli_value(arguments, "session")};
    OA_AUTO(oa_store) store = NULL;
    if (options.session_id)
        OA_TRY(cli_open_existing_store(arguments, &store, err));
    loading.store = store;
    return cli_dry_run(arguments, &loading, input, options, err);
}

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_value) input = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(cli_read_object(arguments, "input", &input, err));
    OA_AUTO(oa_value) overrides = NULL;
    OA_TRY(cli_read_overrides(arguments, &overrides, err));
    oa_pipeline_options loading = {.overrides = overrides};
    if (cli_value(arguments, "dry-run"))
        return dry_run(arguments, loading, input, err);
    OA_TRY(cli_read_call_options(arguments, &loading, err));
    OA_TRY(cli_load_pipeline(arguments, loading, &pipeline, err));
    const oa_value *labels = oa_value_get(oa_pipeline_describe(pipeline), "labels");
    oa_invoke_options options = {.invocation_id = cli_value(arguments, "id"),
                                 .correlation_id = cli_value(arguments, "correlation-id"),
                                 .session_id = cli_value(arguments, "session"),
                                 .labels = labels};
    if (options.session_id && !oa_graph_session_store(oa_pipeline_graph(pipeline)))
        return oa_fail(err, OA_ERR_INVALID, "--session needs a store, and the store is \"none\"");
    OA_TRY(check_input(oa_pipeline_graph(pipeline), input, options.session_id, err));
    return cli_invoke(arguments, pipeline, input, options, exit_status, err);
}

static const cli_option options[] = {
    {"input", "JSON|@PATH|-", "An object of the fields to start from"},
    {"id", "ID", "The run's id, new to the store (default: a UUID)"},
    {"correlation-id", "ID", "Ties the run to a request of yours (default: a UUID)"},
    {"session", "ID", "Start from this session's fields, and save them back"},
    CLI_DRY_RUN_OPTION,
    CLI_INVOCATION_OPTIONS,
    {0},
};

const cli_command cli_run_command = {
    .name = "run",
    .operands = "FILE",
    .summary = "Run a pipeline once, and print its result as JSON",
    .example =
        "oa run triage.yaml --input '{\"text\": \"The site is down\"}' --meta tenant=acme --trace",
    .options = options,
    .run = run,
};
