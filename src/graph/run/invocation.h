/* One invocation, while it runs. These all live on the stacks of its threads:
 *
 *     invocation  one call of oa_graph_invoke(); a stored run may take several
 *     task        one thread of it: the outermost, a fan-out instance or a branch
 *     frame       one graph's loop in a task; a subgraph is a frame inside a frame
 *     dispatch    one pass through a chain of middleware to a node, an instance or a branch
 *     step        one layer of that chain
 */
#ifndef OA_GRAPH_RUN_INVOCATION_H
#define OA_GRAPH_RUN_INVOCATION_H

#include "graph/events/queue.h"
#include "graph/state/writes.h"

typedef struct oa__journal oa__journal;
typedef struct oa__session oa__session;
typedef struct oa__child oa__child;
typedef struct oa__progress oa__progress;
typedef struct oa__frame oa__frame;
typedef struct oa__resume_point oa__resume_point;

typedef struct oa__invocation {
    const oa_graph *graph;
    oa_scope *scope;
    oa__queue *queue;         /* NULL if nobody observes; then `scope` is the only one */
    oa__journal *journal;     /* NULL without a checkpointer */
    oa__session *session;     /* NULL without a session that is stored */
    struct oa_budget *budget; /* that of its options */
    struct oa__vendor_queue *vendor_queue; /* NULL unless its calls may be batched */
    oa__files files;
    bool keeps_tree; /* its instances and branches keep their own places */
    uint64_t max_steps;
    _Atomic int64_t next_step;
    pthread_mutex_t lock; /* guards the next two, and keeps steps and their events in one order */
    oa_value *usage;
    oa_value *incomplete; /* from the text of each such reply to its finish reason, or NULL */
    /* These are set only with a recording. */
    oa_value *recorded_as; /* the run's name in it */
    oa_value *replayed;    /* how many of each list of its lines are used, under `lock` */
    bool resumed;
    /* For calls/labels.h. */
    const oa_value *labels;  /* those of its options */
    oa_value *earlier_tools; /* the calls that have yet to answer one, under `lock` */

    _Atomic(oa_error *) fatal; /* the first failure that nothing may catch */
} oa__invocation;

/* Makes `error` end the whole invocation, whatever middleware or error policy lies above. */
oa_status oa__invocation_fail(oa__invocation *invocation, oa_status status, oa_error **err);

/* The caller's metadata in one task. */
typedef struct oa__metadata {
    oa_value *live;  /* what steps read */
    oa_value *added; /* the part of it that this task added, or NULL */
    oa_value *below; /* what the tasks inside it added: shown on its enclosing spans, never read */
} oa__metadata;

/* What the call log knows of one task, under the journal's lock. */
typedef struct oa__task_calls {
    int64_t logged;   /* the log's count after the task's last call */
    oa_value *latest; /* for each node and kind of call: [its last request, that call's number] */
} oa__task_calls;

typedef struct oa__task {
    struct oa__task *parent;
    size_t index; /* among its siblings */
    oa__metadata metadata;
    oa__task_calls calls;
    oa_scope *scope;                /* that encloses its steps */
    oa__child *starting;            /* set until its next sibling may start */
    oa_value *suspension;           /* set while one unwinds the task */
    oa__progress *progress;         /* of the node that this task is a child of, if that is saved */
    const oa__resume_point *resume; /* of a child, until its graph has used it */
    bool restored;        /* the node at which it resumes has an entry from an earlier invocation */
    uint64_t fan_outs;    /* how many have begun in it */
    bool collecting;      /* some enclosing node has the `collect` policy */
    atomic_bool ran_tool; /* here or in a task inside; the outermost's ends with a save */
} oa__task;

/* Where a saved task goes on: lists with an item for each of its frames, outermost first. */
struct oa__resume_point {
    size_t depth; /* of the first of those frames */
    oa_value *frames;
    oa_value *states;
    oa_value *signal; /* for the innermost frame's node, or NULL */
    /* The rest is the outermost task's alone. */
    oa__files *files;   /* that admits those of a signal or a fork; NULL for a mere check */
    oa_value *fan_outs; /* the record's new `fan_out_progress` */
    oa_value *answers;  /* as they are to be saved, or NULL */
};

struct oa__frame {
    oa__invocation *invocation;
    oa__task *task;
    const oa__frame *parent;
    size_t depth;
    const oa_graph *graph;
    oa_scope *scope;
    const oa_cancel *cancel;
    uint32_t attempt; /* of the retry around the frame */
    oa_value *state;
    const oa__node *node;
    uint64_t steps;                 /* completed in this frame, in any invocation */
    const oa__resume_point *resume; /* until the frame has used it */
    _Atomic(oa_value *) memo;       /* see oa__step_swap_memo() */
};

/* Runs the graph from its entry or its resume point. `frame->state` is the caller's to free, and
 * after a failure is the recoverable state. */
OA_CHECKED oa_status oa__frame_run(oa__frame *frame, oa_error **err);

/* An attempt whose node has started and whose end is yet to be told. */
typedef struct oa__attempt {
    oa_scope *scope;
    oa_value *pre_state;
    oa_value *fields;
} oa__attempt;

typedef struct oa__dispatch {
    oa__frame *frame; /* that holds the node */
    oa__task *task;
    oa_scope *scope;                /* that encloses the attempts */
    const oa_value *node_name;      /* NULL for an instance or a branch that runs a graph */
    const oa__child_def *child_def; /* NULL unless it is for an instance or a branch */
    const oa_value *child_state; /* the state that such a child was given, which has been checked */
    const oa__fields *fields;    /* that its steps write */
    const oa__chain *chain;
    oa_step_fn body; /* the innermost layer */
    const oa_cancel *cancel;
    const oa_value *signal;

    int64_t number; /* of the step; negative until an attempt takes one */
    uint32_t last_attempt;
    _Atomic uint32_t lines; /* how many of its calls a recording has been told of */
    oa__attempt open;
    oa_error *halt;         /* a cancellation, a suspension or a fatal error, latched */
    oa_error *finished;     /* an error of the body that needs no carrier */
    oa_value *paused_state; /* the frame's state, if a suspension changed it */
    oa_value *vendor_calls; /* from each id asked of a vendor queue to its reply's key, or null */
} oa__dispatch;

struct oa_step {
    oa__dispatch *dispatch;
    size_t layer;
    const oa_value *state;
    const oa_cancel *cancel;
    void *data;
    uint32_t attempt;
    uint32_t calls; /* of oa_step_next() */
    bool in_node;   /* it is a node's own function, not middleware */
    oa__writes writes;
    oa__metadata discarded; /* as the last failed attempt left it */
};

/* Runs the chain. On success the last attempt is still open, for the caller to end. */
OA_CHECKED oa_status oa__dispatch_run(oa__dispatch *dispatch, const oa_value *state,
                                      uint32_t attempt, oa__writes *out, oa_error **err);
void oa__dispatch_clear(oa__dispatch *dispatch);
#define OA__DISPATCH(name) __attribute__((cleanup(oa__dispatch_clear))) oa__dispatch name

/* oa_step_next(), for middleware that chooses the token or the attempt index. */
OA_CHECKED oa_status oa__step_next(oa_step *step, const oa_value *state, const oa_cancel *cancel,
                                   uint32_t attempt, oa_error **err);
/* Whether middleware may retry or absorb a failure of oa__step_next(). */
bool oa__step_may_recover(const oa_step *step, oa_status status);

/* The bodies of the four kinds of node. The first also runs an inline branch. */
oa_status oa__run_function(oa_step *step, oa_error **err);
oa_status oa__run_subgraph(oa_step *step, oa_error **err);
oa_status oa__run_fan_out(oa_step *step, oa_error **err);
oa_status oa__run_branches(oa_step *step, oa_error **err);

/* Lets the next sibling start. Call it before the task can block or enter user code. */
void oa__task_start_next_sibling(oa__task *task);

#endif
