/* `oa search`: prints what an index of a pipeline file gives for a query, as a `search` node would
 * get it. main.c calls it. It makes no store where there is none. */
#include "options/inputs.h"
#include "options/stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>

static void print_result(const oa_value *result) {
    printf("%.3f  ", oa_value_float(oa_value_get(result, "score")));
    cli_put_safe(cli_text_at(result, "source"), stdout);
    if (cli_int_at(result, "page"))
        printf(", page %" PRId64, cli_int_at(result, "page"));
    putchar('\n');
    const char *text = cli_text_at(result, "text");
    const char *end = text + oa_value_count(oa_value_get(result, "text"));
    for (size_t length = 0; text < end; text += length + 1) {
        length = strcspn(text, "\r\n");
        if (length == 0)
            continue;
        fputs("       ", stdout);
        cli_put_safe_bytes(text, length, stdout);
        putchar('\n');
    }
}

static oa_status load(const cli_arguments *arguments, oa_pipeline **out, oa_error **err) {
    OA_AUTO(oa_value) overrides = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_read_overrides(arguments, &overrides, err));
    OA_TRY(cli_open_store_to_search(arguments, &store, err));
    oa_pipeline_options loading = {
        .store = store, .allow_missing_functions = OA_ON, .overrides = overrides};
    return oa_pipeline_load(cli_operand(arguments, 0), &loading, out, err);
}

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    uint64_t top_k = 0;
    OA_AUTO(oa_value) metadata = NULL;
    OA_AUTO(oa_value) query = oa_value_new_string(cli_operand(arguments, 2));
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_index) index = NULL;
    OA_TRY(cli_made(query, err));
    OA_TRY(cli_read_count(arguments, "top-k", &top_k, err));
    OA_TRY(cli_read_metadata(arguments, &metadata, err));
    OA_TRY(load(arguments, &pipeline, err));
    OA_TRY(oa_pipeline_index(pipeline, cli_operand(arguments, 1), &index, err));
    OA_AUTO(oa_value) results = NULL;
    oa_search_request request = {query, (int64_t)top_k, .metadata = metadata};
    oa_status status = oa_index_search(index, &request, &results, err);
    if (status && oa_error_category(*err))
        *exit_status = CLI_EXIT_FAILED; /* a model did */
    OA_TRY(status);
    if (oa_value_count(results) == 0)
        cli_say("oa: nothing found");
    for (size_t i = 0; i < oa_value_count(results); i++) {
        if (cli_value(arguments, "json"))
            OA_TRY(cli_print_json(oa_value_at(results, i), err));
        else
            print_result(oa_value_at(results, i));
    }
    return OA_OK;
}

static const cli_option options[] = {
    {"top-k", "N", "The most results to print (default: 5)"},
    {"meta", "KEY=TEXT", "Also search the memories of runs with this metadata", CLI_REPEATED},
    {"json", NULL, "Print one JSON object a line, best first"},
    CLI_OVERRIDE_OPTION,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_search_command = {
    .name = "search",
    .operands = "FILE NAME QUERY",
    .summary = "Print the passages of an index that best fit a query",
    .example = "oa search help.yaml handbook 'How long do refunds take?' --top-k 3",
    .options = options,
    .run = run,
};
