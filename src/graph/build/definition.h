/* What a graph is made of. The builder fills in the names, and compiling resolves them to indices.
 * After that, only the list of observers changes. */
#ifndef OA_GRAPH_BUILD_DEFINITION_H
#define OA_GRAPH_BUILD_DEFINITION_H

#include <openarmature/graph.h>

#include "base/value/value.h"
#include "graph/durable/migration.h"
#include "graph/run/middleware.h"
#include "graph/state/state.h"

#include <openarmature/calls.h>

#include <pthread.h>

typedef struct oa__node oa__node;
typedef struct oa__queue_list oa__queue_list;

/* Fields that cross into or out of a nested graph. */
typedef struct oa__projection {
    oa_value *names; /* a map from each receiving field to its source, or NULL */
    struct oa__field_mapping {
        size_t to;
        size_t from;
        bool same_type;
    } * items;
    size_t count;
    size_t implied; /* how many of the last items nobody asked for; they cross only if they fit */
} oa__projection;

/* What a composite node runs: a subgraph, each instance of a fan-out, or one branch. */
typedef struct oa__child_def {
    oa_value *name;  /* of a branch */
    oa_graph *graph; /* NULL for an inline branch */
    oa__projection inputs;
    oa__projection outputs;
    oa__chain chain;
    oa_step_fn call;
    oa_when_fn when;
    void *data;
    bool detached;
} oa__child_def;

/* A field that an option names. Its index is OA__NOT_FOUND if the option was left out. */
typedef struct oa__field_ref {
    oa_value *name;
    size_t index;
} oa__field_ref;

typedef struct oa__fan_out {
    oa__field_ref items, item, collect, target, counted;
    int64_t count;
    oa_count_fn count_fn;
    int64_t concurrency;
    oa_count_fn concurrency_fn;
    oa_on_empty on_empty;
} oa__fan_out;

typedef struct oa__edge {
    bool declared;
    const oa__node *next; /* without a `route`; NULL is the end */
    oa_route_fn route;
    void *data;
    oa_value *targets; /* a list of {to, label?}; NULL if the edge may lead anywhere */
} oa__edge;

struct oa__node {
    oa_value *name;
    oa_scope_kind kind; /* node, subgraph, fan-out or branches */
    oa_step_fn function;
    void *data;
    bool only_computes; /* its function and its edge neither wait nor act, except to read a file */
    oa__chain chain;
    oa__edge edge;

    oa__child_def *child_defs;
    size_t child_def_count;
    size_t child_def_capacity;
    oa_error_policy error_policy;
    oa__field_ref errors;
    oa__fan_out fan_out;
};

typedef struct oa__kept {
    void *data;
    oa_free_fn free_data;
} oa__kept;

typedef struct oa__session_setup {
    oa_store *store;
    oa_value *name;   /* NULL: the graph's */
    oa_value *fields; /* a list, or NULL for all */
    oa_value *schema_version;
    bool auto_save;
    oa__migrations migrations;
} oa__session_setup;

struct oa_graph {
    oa__refs refs;
    oa_value *name;
    oa__fields fields;

    oa__node *nodes;
    size_t node_count;
    size_t node_capacity;
    oa_value *node_names; /* a map whose keys stand in the order of `nodes` */
    const oa__node *entry;

    oa_graph **nested; /* every graph inside this one, at any depth, once each */
    size_t nested_count;
    size_t nested_capacity;
    size_t depth;
    bool keeps_tree; /* it, or a graph inside it, has OA_RESUME_TREE */
    bool shares_fields_both_ways;
    bool is_agent;                                   /* for telemetry */
    bool is_part_of_agent;                           /* it has `is_agent` too */
    bool (*is_uncollectable)(const oa_error *error); /* may be NULL */

    oa_store *checkpointer;
    oa_call_options calls; /* it holds a reference to their recording */
    oa_value *schema_version;
    oa__migrations migrations;
    oa__session_setup session;
    oa_value *isolate_by; /* a list of metadata keys, or NULL for the default */

    oa_value *warnings;
    oa_value *description;
    oa_value *no_usage; /* that of every invocation that calls no model */

    oa__kept *kept;
    size_t kept_count;
    size_t kept_capacity;

    oa__queue_list *queue_list;
    pthread_mutex_t observers_lock;
    oa_observer **observers;
    atomic_size_t observer_count; /* read without the lock to skip taking it */
    size_t observer_capacity;
};

/* NULL if memory ran out. */
oa_graph *oa__graph_new(const char *name);
/* NULL if there is no such node. */
oa__node *oa__graph_node(const oa_graph *graph, const char *name);
/* The branch of that name or, for NULL, what a subgraph or a fan-out runs. NULL if there is none.
 */
const oa__child_def *oa__node_child(const oa__node *node, const oa_value *branch);
/* Sets `description`, from a graph that is otherwise compiled. */
OA_CHECKED oa_status oa__graph_write_description(oa_graph *graph, oa_error **err);

#endif
