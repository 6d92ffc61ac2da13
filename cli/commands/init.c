/* `oa init`: has oa_pipeline_init() write a pipeline to start from, and prints what to type next.
 * main.c calls it. Every kind has the files that those commands name. */
#include "options/arguments.h"
#include "terminal/terminal.h"

static oa_status init(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    const char *kind = cli_operand(arguments, 0) ? cli_operand(arguments, 0) : "classify";
    const char *folder = cli_operand(arguments, 1);
    OA_AUTO(oa_value) paths = NULL;
    OA_TRY(oa_pipeline_init(kind, folder ? folder : ".", &paths, err));
    puts("Wrote:");
    for (size_t i = 0; i < oa_value_count(paths); i++) {
        fputs("  ", stdout);
        cli_put_safe(oa_value_string(oa_value_at(paths, i)), stdout);
        putchar('\n');
    }
    puts("It answers from canned replies, so it needs no key. Try:");
    if (folder) {
        fputs(*folder == '-' ? "  cd -- " : "  cd ", stdout);
        cli_put_quoted(folder, stdout);
        putchar('\n');
    }
    puts("  oa run pipeline.yaml --input @input.json\n"
         "  oa show\n"
         "  oa run pipeline.yaml --input @input.json --dry-run\n"
         "  oa batch pipeline.yaml cases.csv --output results.csv\n"
         "  oa eval pipeline.yaml cases.csv\n"
         "To see the runs in a browser, use `oa ui pipeline.yaml`.\n"
         "For a real model, set OPENAI_BASE_URL, MODEL and OPENAI_API_KEY.");
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

const cli_command cli_init_command = {
    .name = "init",
    .operands = "[KIND] [FOLDER]",
    .summary = "Write a pipeline to start from: classify, extract, agent or rag",
    .example = "oa init extract invoices",
    .run = init,
};
