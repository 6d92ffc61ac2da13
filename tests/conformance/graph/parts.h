/* What the files of this folder share. */
#ifndef CONFORMANCE_GRAPH_PARTS_H
#define CONFORMANCE_GRAPH_PARTS_H

#include "graph.h"

/* build.c */
/* The map that holds the outermost graph's `state`, `nodes` and `edges`. */
const fx *outer_graph(void);
oa_builder *build_graph(const fx *graph, const char *name);
oa_status compile_graph(oa_builder *builder, oa_graph **out, oa_error **err);
void compile_unused_subgraphs(void);

/* state.c, edges.c, middleware.c */
void add_state(oa_builder *builder, const fx *state);
void add_edges(oa_builder *builder, const fx *edges);
void add_graph_middleware(oa_builder *builder, const fx *middleware);

/* nodes.c */
void add_node(oa_builder *builder, const fx *node);
/* Lets directives that turn out never to run go unread. */
void plan_directives(const fx *directives);
/* The last run's calls of node bodies: {node, outer, attempt_index, state}. */
const oa_value *run_calls(void);

/* composites.c. The position of a running instance's item in the fan-out's list. */
int64_t instance_index(const oa_step *step);

/* run.c. The name of a list that is particular to the last run. */
const char *of_run(const char *name);
/* Reads `timeout_seconds`. */
uint64_t drain_timeout_ms(const fx *drain);
const oa_value *drain_summary(oa_status status, size_t undelivered);
uint64_t now_ms(void);
/* Records in "drains" by how much one outlasted its timeout. */
void record_drain(uint64_t started_ms, uint64_t timeout_ms);

/* events.c */
const oa_value *node_events(const oa_value *events);
extern const match_rule event_rules[];

/* event_invariants.c */
void check_event_invariants(const fx *block, const oa_value *events);

/* stores.c. The engine's saves are in "saves" as {reason, record}, and the records that it loaded
 * and saved for sessions in the run's "session_loads" and "session_saves". */
oa_store *watched_store(const oa_store_options *options, oa_store **inner);
/* The records of the saves that the specification counts. */
const oa_value *step_saves(void);
bool has_crashed(void);
/* Middleware for a fan-out with `abort_after_instance`, and for its instances. Once that instance
 * is saved, it starts nothing more and raises an error that has no category. */
oa_status run_until_aborted(oa_step *step, oa_error **err);

/* checkpoints.c */
#define SEEDED_RUN_ID "seeded-run"
const oa_value *stored_record(void);

#endif
