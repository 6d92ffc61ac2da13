/* Migrations of stored states, for checkpoints (pipeline-utilities §10.12) and for sessions. */
#ifndef OA_GRAPH_DURABLE_MIGRATION_H
#define OA_GRAPH_DURABLE_MIGRATION_H

#include <openarmature/builder.h>

typedef struct oa__migration_step {
    oa_value *from;
    oa_value *to;
    oa_migration_fn function;
    void *data;
} oa__migration_step;

typedef struct oa__migrations {
    const char *subject; /* "checkpoint" or "session", with which the categories begin */
    oa__migration_step *steps;
    size_t count;
    size_t capacity;
} oa__migrations;

/* One stored state, and the node where its graph stands. */
struct oa_migration {
    size_t depth;
    oa_value *state;
    oa_value *node;            /* NULL for a session */
    const oa_migration *outer; /* of the enclosing graph, which has each step before this one */
    const oa_value *branch;    /* the name of the branch whose graph this is, or NULL */
    bool is_child;             /* this is the graph of an instance or a branch */

    /* For a pipeline file's migrations, while a step runs. */
    oa_value *before;      /* the state before the step */
    bool outdates_results; /* set by the step: the node's finished children must run again */
};

oa_status oa__migrations_add(oa__migrations *migrations, const char *from, const char *to,
                             oa_migration_fn function, void *data, oa_error **err);
void oa__migrations_clear(oa__migrations *migrations);

/* Carries the subjects, each of which stands after its `outer`, along the shortest chain. A NULL
 * `from` is the version "". */
OA_CHECKED oa_status oa__migrations_run(const oa__migrations *migrations, const oa_value *from,
                                        const oa_value *to, oa_migration *subjects, size_t count,
                                        size_t *chain_length, oa_error **err);

#endif
