/* Invokes a pipeline once with its telemetry, asks for any approvals, and prints the result and the
 * command that would continue it. `oa run`, `resume` and `fork` call it, with the pipeline already
 * loaded. */
#include "commands/invocation.h"

#include "options/stores.h"
#include "signals.h"
#include "terminal/approval.h"
#include "terminal/terminal.h"
#include "terminal/waterfall.h"

#include <stdlib.h>
#include <string.h>

enum {
    APPROVAL_BYTES = 256
};

static int exit_status_of(const oa_outcome *outcome) {
    if (oa_outcome_ending(outcome) == OA_COMPLETED)
        return CLI_EXIT_OK;
    if (cli_signal_exit_status())
        return cli_signal_exit_status();
    return oa_outcome_ending(outcome) == OA_SUSPENDED ? CLI_EXIT_PAUSED : CLI_EXIT_FAILED;
}

/* These two put the run's id and the store into a command, before and after its other options. An
 * id is URL-safe, so it needs no quotes. */
static void put_run(const cli_arguments *arguments, const char *id) {
    const char *store = cli_value(arguments, "store");
    if (*id != '-')
        fprintf(stderr, " %s", id);
    if (store) {
        fputs(" --store ", stderr);
        cli_put_quoted(cli_without_secrets(store), stderr);
    }
}

static void end_command(const char *id) {
    if (*id == '-')
        fprintf(stderr, " -- %s", id);
    fputc('\n', stderr);
}

static void print_show_command(const cli_arguments *arguments, const oa_outcome *outcome) {
    fputs("oa: to see why, with what was sent and what came back:\n  oa show", stderr);
    put_run(arguments, oa_outcome_run_id(outcome));
    end_command(oa_outcome_run_id(outcome));
}

static void print_resume_command(const cli_arguments *arguments, const oa_outcome *outcome) {
    const char *id = oa_outcome_run_id(outcome);
    fputs("  oa resume ", stderr);
    cli_put_quoted(cli_operand(arguments, 0), stderr);
    put_run(arguments, id);
    cli_put_overrides(arguments, stderr);
    cli_put_call_options(arguments, stderr);
    if (cli_is_approval(oa_outcome_suspension(outcome))) {
        char answer[APPROVAL_BYTES];
        (void)snprintf(answer, sizeof answer, "{\"signal_id\": \"%s\", \"decision\": \"approve\"}",
                       cli_text_at(oa_outcome_suspension(outcome), "signal_id"));
        fputs(" --signal ", stderr);
        cli_put_quoted(answer, stderr);
    } else if (oa_outcome_ending(outcome) == OA_SUSPENDED) {
        if (oa_value_count(oa_outcome_signals(outcome)) > 1) {
            fputs(" --signal-id ", stderr);
            cli_put_quoted(cli_text_at(oa_outcome_suspension(outcome), "signal_id"), stderr);
        }
        fputs(" --signal '{}'", stderr);
    }
    end_command(id);
}

void cli_explain_outcome(const cli_arguments *arguments, const oa_graph *graph,
                         const oa_outcome *outcome) {
    bool stored = oa_graph_checkpointer(graph) != NULL;
    cli_warn_if_scripted(oa_outcome_usage(outcome));
    if (oa_outcome_ending(outcome) == OA_COMPLETED)
        return;
    if (oa_outcome_ending(outcome) == OA_SUSPENDED &&
        oa_value_count(oa_outcome_signals(outcome)) == 0) {
        cli_say("oa: the run waits for a vendor's batch. Repeat its `oa batch` to collect that.");
        return;
    }
    if (oa_value_count(oa_outcome_signals(outcome)) > 1)
        cli_say(
            "oa: the result's \"signals\" lists %zu waits. Answer them in any order, or together "
            "with --all or --signals. The first:",
            oa_value_count(oa_outcome_signals(outcome)));
    if (cli_is_approval(oa_outcome_suspension(outcome))) {
        cli_say("oa: a call of %s waits for approval. To give it (or \"deny\"):",
                cli_text_at(oa_value_get(oa_outcome_suspension(outcome), "metadata"), "tool"));
    } else if (oa_outcome_ending(outcome) == OA_SUSPENDED) {
        cli_say("oa: the run waits for the signal \"%s\". Put your answer between the braces:",
                cli_text_at(oa_outcome_suspension(outcome), "signal_id"));
    } else if (cli_signal_exit_status()) {
        cli_say(stored ? "oa: stopped. To continue:"
                       : "oa: stopped, with no store to continue from");
    } else {
        cli_report(oa_outcome_error(outcome));
        if (stored) {
            print_show_command(arguments, outcome);
            cli_say("oa: to try again from the last saved step:");
        }
    }
    if (stored)
        print_resume_command(arguments, outcome);
}

static oa_status print_trace(oa_store *store, const oa_outcome *outcome, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa_trace_load(store, oa_outcome_run_id(outcome), &rows, err));
    cli_print_waterfall(rows, stderr);
    return OA_OK;
}

static oa_status print_result(const oa_pipeline *pipeline, const oa_outcome *outcome,
                              oa_error **err) {
    OA_AUTO(oa_value) result = NULL;
    OA_TRY(oa_pipeline_result(pipeline, outcome, &result, err));
    OA_TRY(cli_print_json(result, err));
    (void)fflush(stdout);
    return OA_OK;
}

/* Goes on for as long as the run asks for approval and the person at the terminal answers. */
static oa_status settle_approvals(oa_graph *graph, const oa_invoke_options *first,
                                  oa_outcome **outcome, oa_error **err) {
    __attribute__((cleanup(cli_approvals_clear))) cli_approvals approvals = {0};
    while (oa_outcome_ending(*outcome) == OA_SUSPENDED && cli_can_ask()) {
        OA_AUTO(oa_value) answers = NULL;
        OA_TRY(cli_ask_approvals(&approvals, *outcome, &answers, err));
        if (!answers)
            break;
        oa_invoke_options options = *first;
        options.resume = oa_outcome_run_id(*outcome);
        options.fork = options.fork_from = NULL;
        options.signal = NULL;
        options.signal_id = NULL;
        options.signals = answers;
        options.metadata = NULL; /* the run has it, and its nodes may have changed it since */
        oa_outcome *next = NULL;
        oa_status status = oa_graph_invoke(graph, NULL, &options, &next, err);
        const char *category = oa_error_category(*err);
        if (next) {
            oa_outcome_free(*outcome);
            *outcome = next;
        } else if (category && strcmp(category, "suspension_resume_payload_invalid") == 0) {
            cli_report(*err);
        } else {
            return status;
        }
    }
    return OA_OK;
}

/* @param[out] outcome NULL if the run was refused. */
static oa_status run_and_print(const cli_arguments *arguments, const oa_pipeline *pipeline,
                               const oa_value *input, const oa_invoke_options *options,
                               oa_outcome **outcome, int *exit_status, oa_error **err) {
    oa_graph *graph = oa_pipeline_graph(pipeline);
    oa_status status = oa_graph_invoke(graph, input, options, outcome, err);
    if (!*outcome) {
        *exit_status = cli_signal_exit_status();
        return status;
    }
    *exit_status = CLI_EXIT_FAILED;
    OA_TRY(settle_approvals(graph, options, outcome, err));
    OA_TRY(print_result(pipeline, *outcome, err));
    *exit_status = exit_status_of(*outcome);
    cli_explain_outcome(arguments, graph, *outcome);
    return OA_OK;
}

static oa_status invoke(const cli_arguments *arguments, const oa_pipeline *pipeline,
                        const oa_value *input, const oa_invoke_options *options, int *exit_status,
                        oa_error **err) {
    OA_AUTO(oa_store) span_store = oa_store_ref(oa_graph_checkpointer(oa_pipeline_graph(pipeline)));
    if (!span_store && cli_value(arguments, "trace"))
        OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &span_store, err));
    OA_AUTO(oa_telemetry) telemetry = NULL;
    OA_TRY(oa_telemetry_start(pipeline, &(oa_telemetry_options){.span_store = span_store},
                              &telemetry, err));
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_status status =
        run_and_print(arguments, pipeline, input, options, &outcome, exit_status, err);
    oa_telemetry_finish(telemetry, NULL);
    OA_TRY(status);
    return cli_value(arguments, "trace") ? print_trace(span_store, outcome, err) : OA_OK;
}

static void explain_request(const oa_value *request) {
    if (oa_value_kind(request) == OA_KIND_NULL)
        cli_say("oa: with this input, the run makes no request");
    else if (oa_value_get(request, "scripted"))
        cli_say("oa: this model has canned replies, so there is no URL or wire body to show");
    else if (!oa_value_get(request, "model"))
        cli_say("oa: this comes before any model's request, and a dry run does not make it");
    if (oa_value_get(request, "tools_left_out"))
        cli_say("oa: the real request also has the MCP tools, which only their server can list");
}

static bool lacks_index(const oa_error *error) {
    const char *type = oa_error_type(error);
    return error &&
           ((type && !strcmp(type, "index_not_built")) || lacks_index(oa_error_cause(error)));
}

oa_status cli_dry_run(const cli_arguments *arguments, const oa_pipeline_options *loading,
                      const oa_value *input, oa_invoke_options options, oa_error **err) {
    OA_AUTO(oa_value) metadata = NULL;
    OA_AUTO(oa_value) request = NULL;
    OA_TRY(cli_read_metadata(arguments, &metadata, err));
    options.metadata = metadata;
    options.allow_file_paths = OA_ON;
    const char *path = cli_operand(arguments, 0);
    oa_status status = oa_pipeline_dry_run(path, loading, input, &options, &request, err);
    /* The store is left alone unless the run turns out to search an index. */
    if (status && !loading->store && lacks_index(*err)) {
        OA_AUTO(oa_store) store = NULL;
        oa_pipeline_options with_store = *loading;
        OA_TRY(cli_open_store_to_search(arguments, &store, err));
        with_store.store = store;
        status = oa_pipeline_dry_run(path, &with_store, input, &options, &request, err);
    }
    OA_TRY(status);
    explain_request(request);
    return cli_print_json(request, err);
}

oa_status cli_open_store_of_run(const cli_arguments *arguments, oa_store **out, oa_error **err) {
    OA_TRY(cli_open_existing_store(arguments, out, err));
    return *out ? OA_OK
                : oa_fail(err, OA_ERR_NOT_FOUND,
                          "there is no run \"%.200s\": this folder has no store; see --store",
                          cli_operand(arguments, 1));
}

oa_status cli_load_for_stored_run(const cli_arguments *arguments, cli_run_use use,
                                  oa_pipeline **out, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_open_store_of_run(arguments, &store, err));
    OA_AUTO(oa_value) overrides = NULL;
    OA_TRY(cli_read_overrides(arguments, &overrides, err));
    const oa_cancel *cancel = NULL;
    OA_AUTO(oa_budget) budget = NULL;
    OA_TRY(cli_stop_token(&cancel, err));
    if (use == CLI_CONTINUE_RUN)
        OA_TRY(oa_batch_find_budget(store, cli_operand(arguments, 1), cancel, &budget, err));
    oa_pipeline_options loading = {.store = store, .overrides = overrides, .budget = budget};
    OA_TRY(cli_read_call_options(arguments, &loading, err));
    return oa_pipeline_load(cli_operand(arguments, 0), &loading, out, err);
}

oa_status cli_invoke(const cli_arguments *arguments, const oa_pipeline *pipeline,
                     const oa_value *input, oa_invoke_options options, int *exit_status,
                     oa_error **err) {
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(cli_read_metadata(arguments, &metadata, err));
    OA_TRY(cli_read_count(arguments, "max-steps", &options.max_steps, err));
    OA_TRY(cli_catch_signals(&options.cancel, err));
    options.metadata = metadata;
    options.allow_file_paths = OA_ON;
    options.traceparent = getenv("TRACEPARENT");
    options.tracestate = getenv("TRACESTATE");
    return invoke(arguments, pipeline, input, &options, exit_status, err);
}
