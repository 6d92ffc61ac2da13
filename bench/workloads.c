/* bench_workloads NAME SIZE SERVER SCRATCH runs one workload and prints what it cost. */
#include "workloads.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct {
    const char *name;
    workload_fn run;
} workloads[] = {
    {"loop", counter_loop},
    {"chain", three_node_chain},
    {"history", history},
    {"observed_history", observed_history},
    {"dedupe_append", dedupe_append},
    {"merge_by_key", merge_by_key},
    {"fan_out", trivial_fan_out},
    {"pipeline_loop", pipeline_loop},
    {"traced_loop", traced_loop},
    {"traced_model_loop", traced_model_loop},
    {"model_calls", model_calls},
    {"held_calls", held_calls},
    {"bare_commits", bare_commits},
    {"saved_loop", saved_loop},
    {"saved_calls", saved_calls},
    {"saved_history", saved_history},
    {"saved_fan_out", saved_fan_out},
};

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void trial_start(trial *self) {
    self->cpu_s -= seconds(CLOCK_PROCESS_CPUTIME_ID);
    self->wall_s -= seconds(CLOCK_MONOTONIC);
}

void trial_stop(trial *self) {
    self->cpu_s += seconds(CLOCK_PROCESS_CPUTIME_ID);
    self->wall_s += seconds(CLOCK_MONOTONIC);
}

oa_status trial_invoke(trial *self, oa_graph *graph, const oa_value *input,
                       const oa_value *metadata, const char *field, oa_error **err) {
    OA_AUTO(oa_outcome) outcome = NULL;
    oa_invoke_options options = {.metadata = metadata, .max_steps = OA_UNLIMITED};
    trial_start(self);
    OA_TRY(oa_graph_invoke(graph, input, &options, &outcome, err));
    OA_TRY(oa_graph_drain(graph, OA_UNLIMITED, NULL, err));
    trial_stop(self);

    const oa_value *result = oa_value_get(oa_outcome_state(outcome), field);
    bool is_list = oa_value_kind(result) == OA_KIND_LIST;
    bool right = (is_list ? (int64_t)oa_value_count(result) : oa_value_int(result)) == self->size;
    for (size_t i = 0; right && input && is_list && i < oa_value_count(result); i++)
        right = oa_value_int(oa_value_at(result, i)) == 2 * (int64_t)i;
    return right ? OA_OK : oa_fail(err, OA_ERR_FAILED, "the field \"%s\" is wrong", field);
}

/* Like the peers, a workload first runs small, so that neither side is timed while it starts up. */
static oa_status measure(workload_fn run, trial *self, oa_error **err) {
    char scratch[4096];
    (void)snprintf(scratch, sizeof scratch, "%s-warm-up", self->scratch);
    OA_TRY(run(&(trial){.size = 10, .server = self->server, .scratch = scratch}, err));
    return run(self, err);
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 5 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) != 0)
            continue;
        trial self = {.size = strtoll(argv[2], NULL, 10), .server = argv[3], .scratch = argv[4]};
        OA_AUTO(oa_error) err = NULL;
        if (measure(workloads[i].run, &self, &err)) {
            oa_error_print(err, stderr);
            return 1;
        }
        printf("{\"cpu_s\": %.9f, \"wall_s\": %.9f}\n", self.cpu_s, self.wall_s);
        return 0;
    }
    (void)fputs("usage: bench_workloads NAME SIZE SERVER SCRATCH\n", stderr);
    return 2;
}
