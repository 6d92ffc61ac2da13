/** @file
 *  The builder collects a graph's state, nodes and edges, in any order, and compiles them.
 *
 *      OA_AUTO(oa_builder) builder = oa_builder_new("greeter");
 *      oa_builder_add_field(builder, "name", "string", NULL);
 *      oa_builder_add_node(builder, "greet", greet, NULL);
 *      oa_builder_set_entry(builder, "greet");
 *      oa_builder_add_end_edge(builder, "greet");
 *      OA_TRY(oa_builder_compile(builder, &graph, err));
 *
 *  It remembers its first failure and oa_builder_compile() reports it, so wiring needs no checks.
 *  A NULL builder or middleware counts as out of memory. A compile error's fields name the `node`
 *  or the `field` at fault.
 *
 *  Threads: one at a time.
 */
#ifndef OPENARMATURE_BUILDER_H
#define OPENARMATURE_BUILDER_H

#include <openarmature/middleware.h>
#include <openarmature/reducer.h>

OA_BEGIN_DECLS

typedef struct oa_builder oa_builder;
typedef struct oa_graph oa_graph;
typedef struct oa_store oa_store;

/** How many graphs may enclose one another. */
#define OA_GRAPH_MAX_DEPTH 64

/** @param name Shown in spans, stored runs and diagrams. May be NULL. */
OA_API oa_builder *oa_builder_new(const char *name);
OA_API void oa_builder_free(oa_builder *builder);
OA_DEFINE_AUTO(oa_builder);

/** Checks the graph and hands it over. After that, the builder is good only for freeing. */
OA_API OA_CHECKED oa_status oa_builder_compile(oa_builder *builder, oa_graph **out, oa_error **err);

/** Ties user data to the life of the graph. It is released at once if the builder has failed. */
OA_API void oa_builder_keep(oa_builder *builder, void *data, oa_free_fn free_data);

/* State. */

typedef struct oa_field_options {
    /** Without a default, the field is a required input. A null default also allows null. */
    const oa_value *default_value;
    const char *default_json;  /**< The default as JSON text, in place of `default_value`. */
    const oa_reducer *reducer; /**< NULL: the last write wins. */
    int64_t max_len;           /**< For `bounded_append`. */
    const char *key;           /**< For `dedupe_append` and `merge_by_key`: the entry of an item. */
    oa_key_fn key_fn;          /**< In place of `key`. */
    oa_reduce_fn reduce_fn;    /**< In place of `reducer`. */
    void *data;                /**< For `key_fn` and `reduce_fn`. */
} oa_field_options;

OA_API void oa_builder_add_field_sized(oa_builder *builder, const char *name, const char *type,
                                       const oa_field_options *options, size_t size);
/** @param type `string`, `int`, `float` (which accepts integers), `bool`, `any`, `list`, `list<T>`,
 *              `dict`, `dict<string,T>` or a record such as `{id: int, note: string?}`. After any
 *              type, `?` allows null, and lets a record leave the entry out. */
static inline void oa_builder_add_field(oa_builder *builder, const char *name, const char *type,
                                        const oa_field_options *options) {
    oa_builder_add_field_sized(builder, name, type, options, sizeof *options);
}

/* Nodes. */

OA_API void oa_builder_add_node(oa_builder *builder, const char *name, oa_step_fn function,
                                void *data);
OA_API void oa_builder_set_entry(oa_builder *builder, const char *name);

/** Wraps a node, or every node of this graph if `node` is NULL. What is added first is outermost,
 *  and a graph's middleware lies outside a node's. */
OA_API void oa_builder_add_middleware(oa_builder *builder, const char *node,
                                      const oa_middleware *middleware);

/** With none of the four projections, nothing goes in and fields of the same name come out. */
typedef struct oa_subgraph_options {
    const oa_value *inputs;       /**< A map from the subgraph's fields to the parent's. */
    const oa_value *outputs;      /**< A map from the parent's fields to the subgraph's. */
    const oa_value *projects_in;  /**< A list of names, in place of the two maps. */
    const oa_value *projects_out; /**< Likewise. With either list, nothing else crosses. */
    oa_switch detached;           /**< OA_ON: the subgraph gets a trace of its own. */
    uint32_t reserved;
} oa_subgraph_options;

OA_API void oa_builder_add_subgraph_sized(oa_builder *builder, const char *name, oa_graph *graph,
                                          const oa_subgraph_options *options, size_t size);
/** Adds a compiled graph as a node. Its own checkpointer and session store go unused there. */
static inline void oa_builder_add_subgraph(oa_builder *builder, const char *name, oa_graph *graph,
                                           const oa_subgraph_options *options) {
    oa_builder_add_subgraph_sized(builder, name, graph, options, sizeof *options);
}

typedef enum oa_error_policy {
    OA_FAIL_FAST = 0, /**< The first failure cancels the others and fails the node. */
    OA_COLLECT = 1    /**< All run to their end, and failures go to `errors_field`. */
} oa_error_policy;

typedef enum oa_on_empty {
    OA_ON_EMPTY_RAISE = 0, /**< Fail with `fan_out_empty`. */
    OA_ON_EMPTY_NOOP = 1
} oa_on_empty;

/** As a concurrency: every instance at once. */
#define OA_UNBOUNDED INT64_MAX
/** The most instances that one fan-out may have. */
#define OA_FAN_OUT_MAX_COUNT 10000000

/** Works out a count or a concurrency from the state. Threads: as oa_step_fn. */
typedef oa_status (*oa_count_fn)(const oa_value *state, void *data, int64_t *out, oa_error **err);

/** pipeline-utilities §9. Give `items_field` with `item_field`, or else a count. */
typedef struct oa_fan_out_options {
    const char *items_field;   /**< The parent's list: one instance for each item. */
    const char *item_field;    /**< The instance's field that receives the item. */
    int64_t count;             /**< In place of the items. See `has_count`. */
    oa_count_fn count_fn;      /**< In place of `count`. */
    const char *collect_field; /**< The instance's field that holds its result. */
    const char *target_field;  /**< The parent's field that is written the list of results. */
    const char *count_field;   /**< The parent's field that is written the count. */
    /** The parent's list that gets a `{fan_out_index, category, message}` for each failure. */
    const char *errors_field;
    const oa_value *inputs; /**< A map from the instance's fields to the parent's. */
    /** A map from the parent's fields to the instance's. The instances' values go through the
     *  reducer in turn. A field that appends gains the items of a list field, unless its own items
     *  are declared to be lists, and gains any other value as one item. */
    const oa_value *extra_outputs;
    int64_t concurrency;        /**< 0: 10. Each running instance has a thread. */
    oa_count_fn concurrency_fn; /**< In place of `concurrency`. */
    void *data;                 /**< For the two functions. */
    /** Wraps each instance, outermost first. It reads and writes the instance's fields. */
    const oa_middleware *const *instance_middleware;
    size_t instance_middleware_count;
    oa_error_policy error_policy;
    oa_on_empty on_empty;
    oa_switch detached;  /**< OA_ON: each instance gets a trace of its own. */
    oa_switch has_count; /**< OA_ON makes a `count` of 0 mean none, not absent. */
} oa_fan_out_options;

OA_API void oa_builder_add_fan_out_sized(oa_builder *builder, const char *name, oa_graph *graph,
                                         const oa_fan_out_options *options, size_t size);
/** Adds a node that runs `graph` many times at once, and merges the results in index order. */
static inline void oa_builder_add_fan_out(oa_builder *builder, const char *name, oa_graph *graph,
                                          const oa_fan_out_options *options) {
    oa_builder_add_fan_out_sized(builder, name, graph, options, sizeof *options);
}

typedef struct oa_branches_options {
    /** The parent's list that gets a `{branch_name, category, message}` for each failure. */
    const char *errors_field;
    oa_error_policy error_policy;
    uint32_t reserved;
} oa_branches_options;

OA_API void oa_builder_add_branches_sized(oa_builder *builder, const char *name,
                                          const oa_branches_options *options, size_t size);
/** Adds a node that runs its branches at once, and merges their writes in the order of adding. */
static inline void oa_builder_add_branches(oa_builder *builder, const char *name,
                                           const oa_branches_options *options) {
    oa_builder_add_branches_sized(builder, name, options, sizeof *options);
}

/** Says from the state whether a branch runs. Threads: as oa_step_fn. */
typedef oa_status (*oa_when_fn)(const oa_value *state, void *data, bool *out, oa_error **err);

/** pipeline-utilities §11.1.1. Give `graph` or `call`. */
typedef struct oa_branch_options {
    oa_graph *graph;
    const oa_value *inputs;  /**< A map from the graph's fields to the parent's. */
    const oa_value *outputs; /**< A map from the parent's fields to the graph's. */
    oa_step_fn call;         /**< Reads and writes the parent's fields. */
    oa_when_fn when;         /**< NULL: always. */
    void *data;              /**< For `call` and `when`. */
    /** Wraps the branch, outermost first. It reads and writes the fields that the branch does. */
    const oa_middleware *const *middleware;
    size_t middleware_count;
} oa_branch_options;

OA_API void oa_builder_add_branch_sized(oa_builder *builder, const char *node, const char *name,
                                        const oa_branch_options *options, size_t size);
/** Adds a branch to a node that oa_builder_add_branches() has already added. */
static inline void oa_builder_add_branch(oa_builder *builder, const char *node, const char *name,
                                         const oa_branch_options *options) {
    oa_builder_add_branch_sized(builder, node, name, options, sizeof *options);
}

/* Edges. Each node has exactly one. */

/** The choice that a conditional edge makes. It lasts until the edge's function returns. */
typedef struct oa_route oa_route;
/** Calls oa_route_to() or oa_route_end(). Threads: as oa_step_fn. */
typedef oa_status (*oa_route_fn)(oa_route *route, oa_error **err);

OA_API void oa_builder_add_edge(oa_builder *builder, const char *from, const char *to);
/** Ends the graph after `from`. */
OA_API void oa_builder_add_end_edge(oa_builder *builder, const char *from);
OA_API void oa_builder_add_conditional_edge(oa_builder *builder, const char *from,
                                            oa_route_fn function, void *data);
/** Declares where a conditional edge can lead, for the check of unreachable nodes and for
 *  diagrams. An edge that declares nothing counts as leading anywhere.
 *  @param to    NULL is the end.
 *  @param label The condition in words, or NULL. */
OA_API void oa_builder_add_route_target(oa_builder *builder, const char *from, const char *to,
                                        const char *label);

OA_API void *oa_route_data(const oa_route *route);
/** The state, with the node's writes merged. */
OA_API const oa_value *oa_route_state(const oa_route *route);
OA_API const oa_value *oa_route_get(const oa_route *route, const char *field);
/** Fails with `routing_error` if there is no such node. */
OA_API OA_CHECKED oa_status oa_route_to(oa_route *route, const char *node, oa_error **err);
OA_API OA_CHECKED oa_status oa_route_end(oa_route *route);

/* Durability. */

/** Saves every run after each step, so that it can be resumed and can suspend. A save that fails
 *  ends the run with `checkpoint_save_failed`, which no middleware can catch. */
OA_API void oa_builder_set_checkpointer(oa_builder *builder, oa_store *store);

/** What a run keeps of the instances and branches that have not finished. */
typedef enum oa_resume_mode {
    /** The specification's, and the default. They start over after a crash, and one that suspends
     *  cancels its siblings. */
    OA_RESUME_RESTART = 0,
    /** Each goes on from its own last step, at any depth. One that suspends waits by itself, with
     *  no thread, and the run suspends when nothing else can move. See docs/durability.md. */
    OA_RESUME_TREE = 1
} oa_resume_mode;

/** A whole run has OA_RESUME_TREE if any of its graphs does, as agents and pipeline files do. */
OA_API void oa_builder_set_resume_mode(oa_builder *builder, oa_resume_mode mode);

typedef struct oa_session_options {
    const oa_value *fields;     /**< A list of the fields that a session keeps. NULL: all. */
    const char *schema_version; /**< NULL: the state's. */
    /** OA_DEFAULT: on. It is saved after a tool call, and when a run completes or suspends. */
    oa_switch auto_save;
    uint32_t reserved;
    const char *name; /**< Graphs share sessions only under one name. NULL: the graph's. */
} oa_session_options;

OA_API void oa_builder_set_session_store_sized(oa_builder *builder, oa_store *store,
                                               const oa_session_options *options, size_t size);
/** A run with a `session_id` then waits for that session's running turn, and starts from its
 *  fields. A session is known by its name, its id and the run's `isolate_by` values. */
static inline void oa_builder_set_session_store(oa_builder *builder, oa_store *store,
                                                const oa_session_options *options) {
    oa_builder_set_session_store_sized(builder, store, options, sizeof *options);
}

/** Runs whose metadata differs in any of these keys share no session, cached reply or memory.
 *  @param keys A list of strings, which may be empty. The default is `tenant` and `tenantId`,
 *              and any keys of the graphs inside this one. */
OA_API void oa_builder_set_isolate_by(oa_builder *builder, const oa_value *keys);

/** Names the shape of the state in checkpoints and sessions. The default is "". */
OA_API void oa_builder_set_schema_version(oa_builder *builder, const char *version);

/** One stored state on its way to another version. It lasts until the function returns. */
typedef struct oa_migration oa_migration;
/** Changes `*state` as an oa_reduce_fn does, and must be pure. For a run saved inside subgraphs it
 *  is called for each graph's state. Threads: the caller of oa_graph_invoke(). */
typedef oa_status (*oa_migration_fn)(oa_migration *migration, oa_value **state, void *data,
                                     oa_error **err);

/** Carries checkpoints from one version to another. The shortest chain of migrations is used. */
OA_API void oa_builder_add_migration(oa_builder *builder, const char *from, const char *to,
                                     oa_migration_fn function, void *data);
/** The same for sessions. */
OA_API void oa_builder_add_session_migration(oa_builder *builder, const char *from, const char *to,
                                             oa_migration_fn function, void *data);

/** 0 for the outermost graph's state, 1 for that of a subgraph in it, and so on. */
OA_API size_t oa_migration_depth(const oa_migration *migration);
/** Says that a node of the graph whose state is being migrated has a new name. */
OA_API OA_CHECKED oa_status oa_migration_rename_node(oa_migration *migration, const char *from,
                                                     const char *to, oa_error **err);

OA_END_DECLS

#endif
