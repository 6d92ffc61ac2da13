/* Our side of the benchmarks. Each workload builds its graph as a user would, times only the runs
 * and checks their result. */
#ifndef OA_BENCH_WORKLOADS_H
#define OA_BENCH_WORKLOADS_H

#include <openarmature/openarmature.h>

#define KILOBYTE 1000

typedef struct trial {
    int64_t size;
    const char *server;  /* the URL of bench_server */
    const char *scratch; /* a path that is free for a file */
    double cpu_s;        /* of every thread */
    double wall_s;
} trial;

typedef oa_status (*workload_fn)(trial *self, oa_error **err);

void trial_start(trial *self);
void trial_stop(trial *self);
/* Times one invocation and its drain, and compares a field, or its length, with the size. */
oa_status trial_invoke(trial *self, oa_graph *graph, const oa_value *input,
                       const oa_value *metadata, const char *field, oa_error **err);

/* A builder whose node `work` repeats until `n` reaches the size. It must call count(). */
oa_builder *loop_builder(trial *self, oa_step_fn work, void *data);
oa_status count(oa_step *step, oa_error **err);
/* Runs `work`, which reads `item` and writes `result`, for each number below the size. */
oa_status run_fan_out(trial *self, oa_step_fn work, void *data, int64_t concurrency,
                      oa_store *store, oa_error **err);
oa_status double_item(oa_step *step, oa_error **err);
oa_builder *history_builder(trial *self);
oa_value *kilobyte_of_text(void);

oa_status counter_loop(trial *self, oa_error **err);
oa_status three_node_chain(trial *self, oa_error **err);
oa_status history(trial *self, oa_error **err);
oa_status observed_history(trial *self, oa_error **err);
oa_status dedupe_append(trial *self, oa_error **err);
oa_status merge_by_key(trial *self, oa_error **err);
oa_status trivial_fan_out(trial *self, oa_error **err);
oa_status pipeline_loop(trial *self, oa_error **err);
oa_status traced_loop(trial *self, oa_error **err);
oa_status traced_model_loop(trial *self, oa_error **err);
oa_status model_calls(trial *self, oa_error **err);
oa_status held_calls(trial *self, oa_error **err);
oa_status bare_commits(trial *self, oa_error **err);
oa_status saved_loop(trial *self, oa_error **err);
oa_status saved_calls(trial *self, oa_error **err);
oa_status saved_history(trial *self, oa_error **err);
oa_status saved_fan_out(trial *self, oa_error **err);

#endif
