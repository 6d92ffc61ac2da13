/* Small nodes and graphs for tests of the engine. */
#ifndef OA_TESTS_GRAPHS_H
#define OA_TESTS_GRAPHS_H

#include <openarmature/openarmature.h>

/* Nodes. */

/* Writes its data, which is a JSON map. */
oa_status write_update(oa_step *step, oa_error **err);
/* Adds one to `n`. */
oa_status increment(oa_step *step, oa_error **err);
/* Fails with its data as the category, which may be NULL. */
oa_status fail_with_category(oa_step *step, oa_error **err);
/* Sleeps until it is cancelled. */
oa_status sleep_for_ever(oa_step *step, oa_error **err);

/* Wiring. */

/* `default_json` and `reducer` may be NULL. */
void add_field(oa_builder *builder, const char *name, const char *type, const char *default_json,
               const oa_reducer *reducer);
/* Takes the middleware. */
void wrap(oa_builder *builder, const char *node, oa_middleware *middleware);
/* A retry that does not wait. */
oa_middleware *prompt_retry(uint64_t max_attempts);
/* Makes the nodes, named in a list that ends with NULL, run in that order from entry to end. */
void chain(oa_builder *builder, ...);
/* Starts at `work`, and leads back to it until `n` is `*limit`. */
void loop_until(oa_builder *builder, int64_t *limit);
/* Compiles and frees a builder that must be sound. */
oa_graph *compiled(oa_builder *builder);

/* A builder with the fields `item` and `n`, and one node, `work`. */
oa_builder *one_node(oa_step_fn function, void *data);
oa_graph *one_node_graph(oa_step_fn function, void *data);
/* Adds `items`, `results` and a fan-out, `each`, that collects the instances' `n`. */
void add_fan_out(oa_builder *builder, oa_graph *inner, oa_fan_out_options options);

/* Keeps oa_event_describe() of each event, with `scope` set to the name of its scope. */
typedef struct recording {
    oa_observer *observer;
    oa_graph *graph;
    oa_value *events;
} recording;

/* Serves one invocation at a time. It also records scopes. */
void record(recording *into, oa_graph *graph);
void recording_clear(recording *kept);
#define RECORDING(name) __attribute__((cleanup(recording_clear))) recording name = {0}
/* Drains, and compares a list that has the values under two keys for each event of the kind. */
void assert_recorded(const recording *from, const char *kind, const char *first, const char *second,
                     const char *expected);

/* Running. `input` is JSON or NULL, the error goes to ERR, and an earlier outcome is freed. */

oa_status invoke(oa_graph *graph, const char *input, oa_outcome **outcome);
oa_status invoke_with(oa_graph *graph, const char *input, oa_invoke_options options,
                      oa_outcome **outcome);

#endif
