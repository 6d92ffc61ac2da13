/* `oa trace`: prints a run's stored spans as a waterfall, or writes them as a page. main.c calls
 * it. It assumes that the output will be passed on, and so shows no state. */
#include "options/stores.h"
#include "terminal/terminal.h"
#include "terminal/trace_page.h"
#include "terminal/waterfall.h"

/* The run's result without its state, and without a pause's metadata, which may be a tool's
 * arguments: a trace is made to be passed on. */
static oa_status summarise(const oa_value *record, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_stored_result(NULL, record, &result, err));
    const oa_value *error = oa_value_get(result, "error");
    *out = oa_value_pack(
        "{s:v, s:v, s:v, s:v, s:v, s:v?, s:v?, s:v?}", "run_id", oa_value_get(result, "run_id"),
        "pipeline", oa_value_get(record, "graph"), "status", oa_value_get(result, "status"),
        "metadata", oa_value_get(result, "metadata"), "usage", oa_value_get(result, "usage"),
        "error", oa_value_get(error, "category"), "node", oa_value_get(error, "node"), "signal_id",
        oa_value_get(oa_value_get(result, "signal"), "signal_id"));
    return cli_made(*out, err);
}

static void print_if_any(const char *before, const char *text) {
    if (text) {
        fputs(before, stdout);
        cli_put_safe(text, stdout);
    }
}

static oa_status print_heading(const oa_value *run, const oa_value *rows, oa_error **err) {
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(oa_value_to_json(oa_value_get(run, "metadata"), 0, &metadata, err));
    print_if_any("run       ", cli_text_at(run, "run_id"));
    print_if_any("\nstatus    ", cli_text_at(run, "status"));
    print_if_any(" at ", cli_text_at(run, "node"));
    print_if_any(": ", cli_text_at(run, "error"));
    print_if_any(", waits for ", cli_text_at(run, "signal_id"));
    if (oa_value_count(oa_value_get(run, "metadata")) > 0)
        print_if_any("\nmetadata  ", oa_value_string(metadata));
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        const oa_value *row = oa_value_at(rows, i);
        print_if_any("\nstarted   ", cli_text_at(row, "started"));
        if (cli_text_at(row, "started"))
            print_if_any(", trace ", cli_text_at(row, "trace_id"));
    }
    fputs("\n\n", stdout);
    return OA_OK;
}

static oa_status trace(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) run = NULL;
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    OA_TRY(cli_load_run(store, cli_operand(arguments, 0), &record, err));
    OA_TRY(summarise(record, &run, err));
    OA_TRY(oa_trace_load(store, cli_text_at(run, "run_id"), &rows, err));
    *exit_status = CLI_EXIT_FAILED;
    if (oa_value_count(rows) == 0)
        return oa_fail(err, OA_ERR_NOT_FOUND,
                       "the run \"%s\" has no spans: it has only just begun, was killed in its "
                       "first seconds, or was run by a program that keeps none",
                       cli_text_at(run, "run_id"));
    const char *path = cli_value(arguments, "html");
    if (path) {
        OA_TRY(cli_write_trace_page(run, rows, path, err));
        cli_say("oa: wrote %zu spans to %s", oa_value_count(rows), path);
    } else {
        OA_TRY(print_heading(run, rows, err));
        cli_print_waterfall(rows, stdout);
    }
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

static const cli_option options[] = {
    {"html", "PATH", "Write one self-contained page, in place of printing"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_trace_command = {
    .name = "trace",
    .operands = "[ID]",
    .summary = "Show a run's spans as a waterfall (default: the latest run's)",
    .example = "oa trace order-1042 --html trace.html",
    .options = options,
    .run = trace,
};
