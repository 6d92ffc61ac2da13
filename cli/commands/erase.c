/* `oa erase`: removes what the store holds of a person, a session or a run, and prints the receipt.
 * main.c calls it. It makes no store where there is none. */
#include "options/inputs.h"
#include "options/stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static void print_line(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    cli_put_safe(text ? text : "", stdout);
    puts(after);
}

static void print_removed(const oa_value *receipt) {
    const oa_value *runs = oa_value_get(receipt, "runs");
    const oa_value *sessions = oa_value_get(receipt, "sessions");
    int64_t spans = oa_value_int(oa_value_get(receipt, "spans"));
    printf("Erased %zu run%s, %zu session%s and %" PRId64 " span%s.\n", oa_value_count(runs),
           plural(oa_value_count(runs)), oa_value_count(sessions), plural(oa_value_count(sessions)),
           spans, plural((uint64_t)spans));
    int64_t memories = cli_int_at(receipt, "memories");
    if (memories > 0)
        printf("Erased %" PRId64 " memor%s.\n", memories, memories == 1 ? "y" : "ies");
    for (size_t i = 0; i < oa_value_count(sessions); i++)
        print_line("  session ", cli_text_at(oa_value_at(sessions, i), "session_id"), "");
    for (size_t i = 0; i < oa_value_count(runs); i++)
        print_line("  run ", oa_value_string(oa_value_at(runs, i)), "");
}

static void print_traces(const oa_value *traces) {
    if (oa_value_count(traces) > 0)
        puts("These traces were sent to a backend. Delete them there:");
    for (size_t i = 0; i < oa_value_count(traces); i++) {
        const char *backend = cli_text_at(oa_value_at(traces, i), "backend");
        fputs("  ", stdout);
        cli_put_padded(backend ? backend : "unknown", sizeof "langfuse", stdout);
        print_line("", cli_text_at(oa_value_at(traces, i), "trace_id"),
                   backend ? "" : " (stored by 1.0.0, so it may not have been sent)");
    }
}

static void print_what_is_left(const oa_value *receipt) {
    const oa_value *batches = oa_value_get(receipt, "batches");
    for (size_t i = 0; i < oa_value_count(batches); i++) {
        int64_t rows = oa_value_int(oa_value_get(oa_value_at(batches, i), "rows"));
        const char *evaluation = cli_text_at(oa_value_at(batches, i), "evaluation");
        if (evaluation) {
            printf("%" PRId64 " run%s of the evaluation ", rows, plural((uint64_t)rows));
            print_line("", evaluation, " went. Remove them from its cases and reports too.");
            continue;
        }
        printf("%" PRId64 " row%s of the batch that writes ", rows, plural((uint64_t)rows));
        print_line("", cli_text_at(oa_value_at(batches, i), "output"), " went.");
        puts("  Its files are as they were. Remove the rows from its input, and repeat it.");
    }
    const oa_value *live = oa_value_get(receipt, "live");
    for (size_t i = 0; i < oa_value_count(live); i++) {
        const char *run_id = cli_text_at(oa_value_at(live, i), "run_id");
        print_line(run_id ? "Not erased: run " : "Not erased: session ",
                   run_id ? run_id : cli_text_at(oa_value_at(live, i), "session_id"),
                   run_id ? " is running." : " has a turn that is running.");
    }
}

static oa_status erase(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_value) where = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_read_pairs(arguments, "where", &where, err));
    oa_erase_options chosen = {.metadata = where,
                               .session_id = cli_value(arguments, "session"),
                               .run_id = cli_value(arguments, "run")};
    if (oa_value_count(where) == 0 && !chosen.session_id && !chosen.run_id)
        return oa_fail(err, OA_ERR_INVALID, "say what to erase, with --where, --session or --run");
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    /* A receipt for nothing, from the wrong folder, would pass for an erasure. */
    if (!store)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no store here: name one with --store");
    OA_AUTO(oa_value) receipt = NULL;
    oa_status status = oa_store_erase(store, &chosen, &receipt, err);
    if (!receipt)
        return status;
    *exit_status = CLI_EXIT_FAILED;
    if (cli_value(arguments, "json")) {
        OA_TRY(cli_print_json(receipt, err));
    } else {
        print_removed(receipt);
        print_traces(oa_value_get(receipt, "traces"));
        print_what_is_left(receipt);
    }
    if (status == OA_OK)
        *exit_status = CLI_EXIT_OK;
    return status;
}

static const cli_option options[] = {
    {"where", "KEY=TEXT", "The runs with this metadata, and their sessions", CLI_REPEATED},
    {"session", "ID", "A session and all its turns; add --where to name its tenant"},
    {"run", "ID", "One run, unless it is in a session that has other turns"},
    {"json", NULL, "Print the receipt as JSON"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_erase_command = {
    .name = "erase",
    .operands = "",
    .summary = "Remove a person, a session or a run from the store, with a receipt",
    .example = "oa erase --where user=ada",
    .options = options,
    .run = erase,
};
