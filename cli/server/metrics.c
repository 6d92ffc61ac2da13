/* Adds up the runs that end, and writes the server's figures in Prometheus's text format. It runs
 * on the loop, which alone changes them. */
#include "metrics.h"

#include "call.h"

#include <math.h>
#include <stdlib.h>

/* A run's usage covers its earlier turns too. */
static double added(const serve_run *run, const oa_value *usage, const char *key) {
    return fmax(0, oa_value_float(oa_value_get(usage, key)) -
                       oa_value_float(oa_value_get(run->earlier_usage, key)));
}

void serve_count_run(const serve_run *run, uint64_t duration_ms) {
    const oa_outcome *outcome = run->turn ? oa_turn_outcome(run->turn) : NULL;
    if (!outcome)
        return;
    serve_totals *totals = &run->server->totals;
    oa_ending ending = oa_outcome_ending(outcome);
    http_histogram_add(ending == OA_FAILED      ? &totals->failed
                       : ending == OA_SUSPENDED ? &totals->suspended
                                                : &totals->completed,
                       duration_ms);
    totals->input_tokens += added(run, oa_outcome_usage(outcome), "input_tokens");
    totals->output_tokens += added(run, oa_outcome_usage(outcome), "output_tokens");
    totals->cost += added(run, oa_outcome_usage(outcome), "cost");
}

static void write_number(const char *name, const char *type, const char *help, double number,
                         FILE *out) {
    http_metric_begin(name, type, help, out);
    fprintf(out, "%s %.15g\n", name, number);
}

static void write_runs(const serve_server *server, FILE *out) {
    const serve_totals *totals = &server->totals;
    const char *name = "oa_run_duration_seconds";
    http_metric_begin(name, "histogram", "From a run's start or signal to its end or pause.", out);
    http_histogram_write(&totals->completed, name, "status=\"completed\"", out);
    http_histogram_write(&totals->suspended, name, "status=\"suspended\"", out);
    http_histogram_write(&totals->failed, name, "status=\"failed\"", out);
    write_number("oa_runs_in_flight", "gauge", "Runs that this server is working on.",
                 (double)server->run_count, out);
    write_number("oa_runs_in_flight_limit", "gauge", "The value of --max-runs.",
                 (double)server->settings.max_runs, out);
    write_number("oa_model_input_tokens_total", "counter", "Tokens that runs sent to models.",
                 totals->input_tokens, out);
    write_number("oa_model_output_tokens_total", "counter", "Tokens that models sent to runs.",
                 totals->output_tokens, out);
    write_number("oa_model_cost_total", "counter", "What those cost, in the prices' currency.",
                 totals->cost, out);
    write_number("process_start_time_seconds", "gauge", "When the server started, in Unix time.",
                 (double)server->started_at, out);
}

oa_status serve_get_metrics(http_request *request, oa_error **err) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    OA_TRY(cli_made(out, err));
    http_write_metrics(request, out);
    write_runs(serve_call_of(request)->server, out);
    bool whole = !ferror(out);
    whole &= fclose(out) == 0;
    if (whole)
        http_reply_bytes(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text,
                         length);
    free(text);
    return whole ? OA_OK : cli_made(NULL, err);
}
