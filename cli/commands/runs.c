/* `oa runs`: lists the stored runs that fit the filters, as a table or as JSON lines. main.c calls
 * it. It is given no pipeline file, so it relies on each run's labels for the output fields. */
#include "options/inputs.h"
#include "options/stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

typedef struct listing {
    oa_store *store;
    size_t count, left_out;
} listing;

static const char *const statuses[] = {"running", "suspended", "completed", "failed"};

/* A result shows a cancelled run as failed, and so does a listing. */
static const char *status_of(const oa_value *summary) {
    const char *status = cli_text_at(summary, "status");
    if (!status)
        return "";
    return strcmp(status, "cancelled") ? status : "failed";
}

static bool has_failed(const oa_value *summary, void *data) {
    (void)data;
    return !strcmp(status_of(summary), "failed");
}

static oa_status read_status(const char *status, oa_run_filter *filter, oa_error **err) {
    for (size_t i = 0; status && i < CLI_COUNT(statuses); i++)
        if (!strcmp(status, statuses[i]))
            filter->status = status;
    if (status && !filter->status)
        return oa_fail(err, OA_ERR_INVALID,
                       "--status must be running, suspended, completed or failed");
    if (status && !strcmp(status, "failed")) {
        filter->status = NULL;
        filter->accept = has_failed;
    }
    return OA_OK;
}

static oa_status print_json(const oa_value *summary, void *data, oa_error **err) {
    listing *all = data;
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_store_load_run(all->store, cli_text_at(summary, "run_id"), &record, err));
    if (!record)
        return OA_OK; /* it was pruned meanwhile */
    all->count++;
    cli_warn_if_scripted(oa_value_get(record, "usage"));
    OA_TRY(oa_pipeline_stored_result(NULL, record, &result, err));
    return cli_print_json(result, err);
}

static oa_status print_case(const oa_value *summary, void *data, oa_error **err) {
    listing *all = data;
    OA_AUTO(oa_value) made = NULL;
    OA_TRY(oa_eval_case_from_run(all->store, cli_text_at(summary, "run_id"), &made, err));
    all->count += made != NULL;
    all->left_out += made == NULL;
    return made ? oa_value_print(made, stdout, err) : OA_OK;
}

static void print_columns(const char *id, const char *status, const char *graph, const char *time) {
    const char *cells[] = {id, status, graph, time};
    static const size_t widths[] = {36, 9, 14, 20};
    for (size_t i = 0; i < CLI_COUNT(cells); i++) {
        cli_put_padded(cells[i], widths[i], stdout);
        fputs("  ", stdout);
    }
}

static oa_status print_row(const oa_value *summary, void *data, oa_error **err) {
    listing *all = data;
    if (all->count++ == 0) {
        print_columns("RUN", "STATUS", "PIPELINE", "SAVED");
        puts("METADATA");
    }
    char saved[sizeof "2000-01-01T00:00:00Z"] = "";
    time_t seconds = (time_t)oa_value_float(oa_value_get(summary, "last_saved_at"));
    struct tm parts;
    if (!gmtime_r(&seconds, &parts) || !strftime(saved, sizeof saved, "%FT%TZ", &parts))
        saved[0] = '\0';
    print_columns(cli_text_at(summary, "run_id"), status_of(summary), cli_text_at(summary, "graph"),
                  saved);
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(oa_value_to_json(oa_value_get(summary, "metadata"), 0, &metadata, err));
    cli_put_safe(oa_value_string(metadata), stdout);
    const char *category = cli_text_at(oa_value_get(summary, "error"), "category");
    const char *awaited = cli_text_at(oa_value_get(summary, "suspension"), "signal_id");
    if (category || awaited) {
        fputs(category ? "  " : "  waits for ", stdout);
        cli_put_safe(category ? category : awaited, stdout);
    }
    int64_t waits = cli_int_at(oa_value_get(summary, "suspension"), "waits");
    if (waits > 1)
        printf(" and %" PRId64 " more", waits - 1);
    if (oa_value_get(oa_value_get(summary, "usage"), "scripted"))
        fputs("  scripted", stdout);
    putchar('\n');
    cli_warn_if_scripted(oa_value_get(summary, "usage"));
    return OA_OK;
}

static oa_status list(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_value) where = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_read_pairs(arguments, "where", &where, err));
    oa_run_filter filter = {.metadata = where};
    filter.graph = cli_value(arguments, "pipeline");
    OA_TRY(read_status(cli_value(arguments, "status"), &filter, err));
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    listing all = {store};
    oa_summary_fn print = cli_value(arguments, "json") ? print_json : print_row;
    if (store)
        OA_TRY(oa_store_list(store, &filter, cli_value(arguments, "cases") ? print_case : print,
                             &all, err));
    if (all.left_out > 0)
        cli_say("oa: note: %zu left out: evaluations' own runs, forks, and runs whose start or end "
                "is not in the store",
                all.left_out);
    else if (all.count == 0)
        cli_say("oa: no runs found");
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

static const cli_option options[] = {
    CLI_WHERE_OPTION,
    {"status", "STATUS", "Only those running, suspended, completed or failed"},
    {"pipeline", "NAME", "Only those of the pipeline that has this name"},
    {"json", NULL, "Print each run's result, one JSON object a line"},
    {"cases", NULL, "Print each run's inputs and outputs, as a case for `oa eval`"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_runs_command = {
    .name = "runs",
    .operands = "",
    .summary = "List the stored runs, oldest first",
    .example = "oa runs --where tenant=acme --status failed",
    .options = options,
    .run = list,
};
