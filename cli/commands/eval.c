/* `oa eval`: turns its arguments into the options of eval.h, runs one evaluation for each variant,
 * prints and writes the reports, and chooses the exit status from the gate. */
#include "options/batches.h"
#include "options/calls.h"
#include "options/evaluations.h"
#include "options/inputs.h"
#include "options/stores.h"
#include "signals.h"
#include "terminal/batch_progress.h"
#include "terminal/batch_summary.h"
#include "terminal/eval_report.h"
#include "terminal/terminal.h"

#include <string.h>

enum {
    NAME_BYTES = 256
};

/* What the options point at. */
typedef struct request {
    oa_value *metadata, *columns, *metadata_columns, *overrides;
    oa_value *variants, *minimums, *against, *approved;
    oa_store *store;
    oa_cluster *cluster;
    cli_batch_display display;
    oa_pipeline_options loading;
    oa_batch_options batch;
    oa_eval_options options;
} request;

static void request_clear(request *self) {
    oa_value *values[] = {self->metadata, self->columns,  self->metadata_columns, self->overrides,
                          self->variants, self->minimums, self->against,          self->approved};
    for (size_t i = 0; i < CLI_COUNT(values); i++)
        oa_value_free(values[i]);
    oa_cluster_free(self->cluster);
    oa_store_free(self->store);
}

static oa_status read_batch_options(const cli_arguments *arguments, request *self, oa_error **err) {
    OA_TRY(cli_read_metadata(arguments, &self->metadata, err));
    OA_TRY(cli_read_columns(arguments, "column", &self->columns, err));
    OA_TRY(cli_read_columns(arguments, "meta-column", &self->metadata_columns, err));
    self->batch = (oa_batch_options){.pipeline = &self->loading,
                                     .encoding = cli_value(arguments, "encoding"),
                                     .sheet = cli_value(arguments, "sheet"),
                                     .columns = self->columns,
                                     .metadata_columns = self->metadata_columns,
                                     .metadata = self->metadata,
                                     .on_event = cli_show_batch_event,
                                     .data = &self->display,
                                     .retry_failed = cli_read_switch(arguments, "retry-failed")};
    OA_TRY(cli_read_concurrency(arguments, &self->batch.concurrency, err));
    OA_TRY(cli_read_count(arguments, "max-failures", &self->batch.max_failures, err));
    OA_TRY(cli_read_budget(arguments, &self->batch, err));
    self->batch.budget /= (double)oa_value_count(self->variants);
    OA_TRY(cli_read_overrides(arguments, &self->overrides, err));
    OA_TRY(cli_read_call_options(arguments, &self->loading, err));
    if (cli_value(arguments, "no-cache") && self->loading.cache == OA_ON)
        return oa_fail(err, OA_ERR_INVALID, "give --cache or --no-cache, not both");
    if (!cli_value(arguments, "no-cache") && self->loading.cache == OA_OFF)
        self->loading.cache = OA_DEFAULT;
    return cli_value(arguments, "queue") ? cli_open_cluster(arguments, &self->cluster, err) : OA_OK;
}

static oa_status overrides_of(const request *self, size_t variant, oa_value **out, oa_error **err) {
    *out = oa_value_ref(self->overrides);
    const oa_value *own = oa_value_at(self->variants, variant);
    return oa_value_count(own) > 0 ? oa_value_extend(out, own, err) : OA_OK;
}

/* So that a slip in the last variant shows before the first is paid for. */
static oa_status try_variants(const cli_arguments *arguments, const request *self, oa_error **err) {
    if (cli_value(arguments, "output") || !strcmp(cli_operand(arguments, 1), "-"))
        return oa_fail(err, OA_ERR_INVALID,
                       "--vary makes several evaluations, so it needs the cases in a file, and "
                       "takes --json in place of --output");
    for (size_t i = 0; i < oa_value_count(self->variants); i++) {
        OA_AUTO(oa_value) overrides = NULL;
        OA_AUTO(oa_pipeline) pipeline = NULL;
        OA_TRY(overrides_of(self, i, &overrides, err));
        oa_pipeline_options loading = self->loading;
        loading.overrides = overrides;
        OA_TRY(oa_pipeline_load(cli_operand(arguments, 0), &loading, &pipeline, err));
    }
    return OA_OK;
}

static oa_status read_request(const cli_arguments *arguments, request *self, oa_error **err) {
    OA_TRY(cli_check_report_path(arguments, "output", err));
    OA_TRY(cli_check_report_path(arguments, "junit", err));
    OA_TRY(cli_read_variants(arguments, &self->variants, err));
    OA_TRY(cli_read_minimums(arguments, &self->minimums, err));
    OA_TRY(read_batch_options(arguments, self, err));
    OA_TRY(cli_read_list(arguments, "approve", &self->approved, err));
    if (cli_value(arguments, "vary"))
        OA_TRY(try_variants(arguments, self, err));
    OA_AUTO(oa_value) first = NULL;
    OA_TRY(overrides_of(self, 0, &first, err));
    oa_pipeline_options trial = self->loading;
    trial.overrides = first;
    OA_TRY(cli_open_pipeline_store(arguments, trial, &self->store, err));
    self->loading.store = self->store;
    if (cli_value(arguments, "against"))
        OA_TRY(
            cli_load_evaluation(self->store, cli_value(arguments, "against"), &self->against, err));
    self->options = (oa_eval_options){.batch = &self->batch,
                                      .name = cli_value(arguments, "name"),
                                      .approved_tools = self->approved,
                                      .by = cli_value(arguments, "by"),
                                      .minimums = self->minimums,
                                      .against = self->against,
                                      .cluster = self->cluster};
    OA_TRY(cli_read_count(arguments, "repeat", &self->options.repeat, err));
    return cli_catch_signals(&self->batch.cancel, err);
}

static oa_status evaluate(const cli_arguments *arguments, request *self, size_t variant,
                          oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) overrides = NULL;
    OA_TRY(overrides_of(self, variant, &overrides, err));
    oa_pipeline_options loading = self->loading;
    oa_batch_options batch = self->batch;
    oa_eval_options options = self->options;
    loading.overrides = overrides;
    batch.pipeline = &loading;
    options.batch = &batch;
    char name[NAME_BYTES];
    if (options.name && cli_value(arguments, "vary")) {
        (void)snprintf(name, sizeof name, "%s-%zu", options.name, variant + 1);
        options.name = name;
    }
    self->display = (cli_batch_display){.rows_path = cli_operand(arguments, 1)};
    return oa_eval_run(cli_operand(arguments, 0), cli_operand(arguments, 1), &options, out, err);
}

static oa_status print_reports(const cli_arguments *arguments, const request *self,
                               const oa_value *evaluations, oa_error **err) {
    if (!cli_value(arguments, "json"))
        return cli_value(arguments, "vary")
                   ? cli_print_variants(evaluations, self->variants, err)
                   : cli_print_evaluation(arguments, oa_value_at(evaluations, 0), err);
    for (size_t i = 0; i < oa_value_count(evaluations); i++) {
        OA_AUTO(oa_value) shown = oa_value_ref(oa_value_at(evaluations, i));
        if (cli_value(arguments, "vary"))
            OA_TRY(oa_value_set(&shown, "variant", oa_value_at(self->variants, i), err));
        OA_TRY(cli_print_json(shown, err));
    }
    return OA_OK;
}

static oa_status write_reports(const cli_arguments *arguments, const oa_value *evaluations,
                               oa_error **err) {
    OA_AUTO(oa_value) xml = NULL;
    OA_AUTO(oa_value) json = NULL;
    if (cli_value(arguments, "junit")) {
        OA_TRY(oa_eval_to_junit(evaluations, &xml, err));
        OA_TRY(cli_write_report(arguments, "junit", xml, err));
    }
    if (!cli_value(arguments, "output"))
        return OA_OK;
    OA_TRY(oa_value_to_json(oa_value_at(evaluations, 0), OA_JSON_INDENTED, &json, err));
    return cli_write_report(arguments, "output", json, err);
}

static bool report_gate(const oa_value *evaluations) {
    bool has_passed = true;
    bool is_scripted = false;
    (void)fflush(stdout);
    for (size_t i = 0; i < oa_value_count(evaluations); i++) {
        const oa_value *evaluation = oa_value_at(evaluations, i);
        const oa_value *failures = oa_value_get(evaluation, "failures");
        has_passed &= oa_value_count(failures) == 0;
        is_scripted |= cli_int_at(oa_value_get(evaluation, "runs"), "scripted") > 0;
        for (size_t j = 0; j < oa_value_count(failures); j++)
            cli_say("oa: %s fails: %s", cli_text_at(evaluation, "name"),
                    cli_text_at(oa_value_at(failures, j), "message"));
    }
    if (is_scripted)
        cli_say("oa: note: these scores are of canned replies (\"scripted\"), and not of a model");
    return has_passed;
}

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    __attribute__((cleanup(request_clear))) request self = {0};
    OA_AUTO(oa_value) evaluations = NULL;
    OA_TRY(read_request(arguments, &self, err));
    for (size_t i = 0; i < oa_value_count(self.variants); i++) {
        OA_AUTO(oa_value) evaluation = NULL;
        oa_status status = evaluate(arguments, &self, i, &evaluation, err);
        const oa_value *unfinished = oa_value_get(evaluation, "unfinished");
        if (unfinished || status == OA_ERR_CANCELLED)
            *exit_status = cli_signal_exit_status() ? cli_signal_exit_status() : CLI_EXIT_PAUSED;
        OA_TRY(status);
        if (unfinished) {
            cli_print_batch_pause(arguments, unfinished);
            return cli_value(arguments, "json") ? cli_print_json(evaluation, err) : OA_OK;
        }
        OA_TRY(oa_value_append(&evaluations, evaluation, err));
    }
    *exit_status = CLI_EXIT_FAILED;
    if (cli_value(arguments, "vary"))
        OA_TRY(oa_eval_rank(&evaluations, err));
    OA_TRY(print_reports(arguments, &self, evaluations, err));
    bool has_passed = report_gate(evaluations);
    OA_TRY(write_reports(arguments, evaluations, err));
    *exit_status = has_passed ? CLI_EXIT_OK : CLI_EXIT_FAILED;
    return OA_OK;
}

static const cli_option options[] = {
    {"name", "NAME", "For `oa diff` and --against (default: the pipeline's, and a number)"},
    {"repeat", "N", "Run each case this many times"},
    {"by", "COLUMN", "Also give the scores for each value of this column"},
    {"min", "CHECK=SCORE", "Fail if the check's mean is lower", CLI_REPEATED},
    {"against", "NAME", "Fail if a check is worse than in this evaluation, or file"},
    {"vary", "KEY.PATH=A,B", "Compare these values of the file in one table", CLI_REPEATED},
    {"json", NULL, "Print the evaluation as JSON, which --against takes as a file"},
    {"output", "PATH", "Also write that JSON to this file"},
    {"junit", "PATH", "Also write a JUnit XML report"},
    {"approve", "TOOL", "Let this tool run although it needs approval", CLI_REPEATED},
    {"no-cache", NULL, "Ask the models again, where --cache is the default"},
    CLI_CALL_OPTIONS,
    CLI_OVERRIDE_OPTION,
    CLI_COLUMN_OPTIONS,
    CLI_META_OPTIONS,
    {"encoding", "NAME", "That of CASES, such as windows-1252 (default: UTF-8)"},
    CLI_CONCURRENCY_OPTION,
    {"budget", "AMOUNT", "Pause before runs and judges cost more; it is kept until `none`"},
    {"max-failures", "N", "Pause once N runs have failed"},
    {"retry-failed", NULL, "Also continue the failed runs, from their checkpoints"},
    CLI_QUEUE_OPTIONS,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_eval_command = {
    .name = "eval",
    .operands = "FILE CASES",
    .summary = "Run a pipeline over cases, and score it by its checks",
    .example = "oa eval tickets.yaml cases.csv --against main --min right_team=0.9",
    .options = options,
    .run = run,
};
