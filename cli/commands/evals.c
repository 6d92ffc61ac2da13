/* `oa evals`: lists the stored evaluations with their scores, as a table or as JSON lines. main.c
 * calls it. It reads no run. */
#include "options/stores.h"
#include "terminal/eval_words.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <time.h>

static oa_status print_json(const oa_value *evaluation, void *data, oa_error **err) {
    (void)data;
    return cli_print_json(evaluation, err);
}

static oa_status add_row(const oa_value *evaluation, void *data, oa_error **err) {
    (void)err;
    cli_table *table = data;
    const oa_value *checks = oa_value_get(evaluation, "checks");
    char began[sizeof "2000-01-01T00:00:00Z"] = "";
    time_t seconds = (time_t)cli_number_at(evaluation, "created_at");
    struct tm parts;
    if (!gmtime_r(&seconds, &parts) || !strftime(began, sizeof began, "%FT%TZ", &parts))
        began[0] = '\0';
    cli_table_add(table, "%s", cli_text_at(evaluation, "name"));
    cli_table_add(table, "%s", cli_text_at(evaluation, "pipeline"));
    cli_table_add(table, "%s", began);
    if (oa_value_bool(oa_value_get(evaluation, "finished"))) {
        cli_table_add(table, "%" PRId64, cli_int_at(evaluation, "cases"));
        cli_table_add_cost(table, oa_value_get(evaluation, "uncached_usage"));
        for (size_t i = 0; i < oa_value_count(checks); i++)
            cli_table_add(table, "%s %.3f", oa_value_string(oa_value_key_at(checks, i)),
                          cli_number_at(oa_value_at(checks, i), "mean"));
    } else {
        cli_table_add(table, "-");
        cli_table_add(table, "-");
        cli_table_add(table, "(unfinished)");
    }
    if (cli_int_at(oa_value_get(evaluation, "runs"), "scripted") > 0)
        cli_table_add(table, "(scripted)");
    cli_table_end_row(table);
    return OA_OK;
}

static oa_status list(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    static const char *const headings[] = {"NAME", "PIPELINE", "BEGAN", "CASES", "COST", "SCORES"};
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    CLI_TABLE(table);
    for (size_t i = 0; i < CLI_COUNT(headings); i++)
        cli_table_add(&table, "%s", headings[i]);
    cli_table_end_row(&table);
    bool wants_json = cli_value(arguments, "json") != NULL;
    if (store)
        OA_TRY(oa_eval_list(store, wants_json ? print_json : add_row, &table, err));
    if (oa_value_count(table.rows) > 1)
        OA_TRY(cli_table_print(&table, "", err));
    else if (!wants_json)
        cli_say("oa: no evaluations found");
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

static const cli_option options[] = {
    {"json", NULL, "Print each evaluation's figures, one JSON object a line"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_evals_command = {
    .name = "evals",
    .operands = "",
    .summary = "List the stored evaluations and their scores, oldest first",
    .example = "oa evals",
    .options = options,
    .run = list,
};
