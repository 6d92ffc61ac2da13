/* Runs different branches at once, and merges their writes in the order of declaration
 * (pipeline-utilities §11). It is the body of a branches node's dispatch, and leaves the threads to
 * parallel.c. */
#include "graph/run/parallel.h"

#include "base/error.h"
#include "graph/run/attempt.h"
#include "graph/run/child.h"

typedef struct branch {
    bool runs;
    oa__writes writes; /* in the parent's fields */
    oa_value *error;   /* its item of `errors_field` */
} branch;

typedef struct branches {
    const oa__node *node;
    branch *items;
} branches;

static void branches_clear(branches *self) {
    for (size_t i = 0; self->items && i < self->node->child_def_count; i++) {
        oa__writes_clear(&self->items[i].writes);
        oa_value_free(self->items[i].error);
    }
    oa__free(self->items);
}

static oa_status choose(const oa_step *step, branches *self, oa_error **err) {
    for (size_t i = 0; i < self->node->child_def_count; i++) {
        const oa__child_def *child_def = &self->node->child_defs[i];
        self->items[i].runs = true;
        if (!child_def->when)
            continue;
        oa__task_start_next_sibling(step->dispatch->task);
        oa_status status = oa__error_settle(
            err, child_def->when(step->state, child_def->data, &self->items[i].runs, err));
        if (status)
            return oa_error_wrap(err, status, "the condition of branch \"%s\"",
                                 oa_value_string(child_def->name));
    }
    return OA_OK;
}

static oa_status begin(oa_step *step, const branches *self, oa_error **err) {
    if (!step->dispatch->frame->invocation->queue)
        return oa__attempt_begin(step, OA_SCOPE_BRANCHES, NULL, err);
    OA_AUTO(oa_value) names = NULL;
    int running = 0;
    for (size_t i = 0; i < self->node->child_def_count; i++) {
        OA_TRY(oa_value_append(&names, self->node->child_defs[i].name, err));
        running += self->items[i].runs;
    }
    OA_AUTO(oa_value) fields = oa_value_pack(
        "{s:{s:v, s:i, s:s, s:v}}", "parallel_branches_config", "branch_names", names,
        "branch_count", running, "error_policy", oa__error_policy_name(self->node->error_policy),
        "parent_node_name", self->node->name);
    OA_TRY(oa__made(fields, err));
    return oa__attempt_begin(step, OA_SCOPE_BRANCHES, fields, err);
}

static oa_status run_child_def(const oa__child_def *child_def, oa__child *child,
                               const oa_value *parent_state, oa__writes *out, oa_error **err) {
    if (!child_def->graph)
        return oa__child_run(child, child_def, parent_state, out, err);
    OA_AUTO(oa_value) state = NULL;
    OA__WRITES(inner);
    OA_TRY(oa__child_project_in(child_def, parent_state, &state, err));
    OA_TRY(oa__child_run(child, child_def, state, &inner, err));
    for (size_t i = 0; i < child_def->outputs.count; i++) {
        const oa_value *value = oa__writes_last(&inner, child_def->outputs.items[i].from);
        if (value)
            OA_TRY(oa__writes_add(out, child_def->outputs.items[i].to, oa_value_ref(value), err));
    }
    return OA_OK;
}

static oa_status run_branch(const oa__parallel_plan *plan, oa__child *child, size_t index,
                            oa_error **err) {
    branches *self = plan->context;
    const oa__child_def *child_def = &self->node->child_defs[index];
    branch *result = &self->items[index];
    oa_status status = run_child_def(child_def, child, plan->step->state, &result->writes, err);
    if (status == OA_OK)
        return OA_OK;
    oa__writes_clear(&result->writes);
    if (!oa__child_collects(child, *err))
        return status;
    OA_AUTO(oa_error) error = OA_MOVE(*err);
    result->error = oa__child_error_entry("branch_name", oa_value_ref(child_def->name), error);
    return oa__made(result->error, err);
}

static bool is_skipped(const oa__parallel_plan *plan, size_t index) {
    const branches *self = plan->context;
    return !self->items[index].runs;
}

static oa_status fan_in(oa_step *step, const branches *self, oa_error **err) {
    OA_AUTO(oa_value) errors = NULL;
    for (size_t i = 0; i < self->node->child_def_count; i++) {
        OA_TRY(oa__writes_extend(&step->writes, &self->items[i].writes, err));
        if (self->items[i].error)
            OA_TRY(oa_value_append(&errors, self->items[i].error, err));
    }
    oa__parallel_warn_of_unlisted(self->node, errors);
    if (!errors || !self->node->errors.name)
        return OA_OK;
    return oa__writes_add(&step->writes, self->node->errors.index, OA_MOVE(errors), err);
}

static oa_status branch_failed(oa_step *step, const oa_value *name, oa_status status,
                               oa_error **err) {
    oa__dispatch *dispatch = step->dispatch;
    OA_AUTO(oa_value) facts = oa_value_pack("{s:v}", "branch_name", name);
    if (!facts || oa_error_wrap(err, status, "branch \"%s\"", oa_value_string(name)) != status)
        return oa__nomem(err);
    status = oa__node_failed("parallel_branches_branch_failed", dispatch->node_name, step->state,
                             facts, err);
    oa_error_free(dispatch->finished);
    dispatch->finished = oa_error_ref(*err);
    return status;
}

oa_status oa__run_branches(oa_step *step, oa_error **err) {
    __attribute__((cleanup(branches_clear))) branches self = {step->dispatch->frame->node, NULL};
    OA_TRY(oa__made(self.items = oa__calloc(self.node->child_def_count, sizeof *self.items), err));
    OA_TRY(choose(step, &self, err));
    OA_TRY(begin(step, &self, err));
    oa__parallel_plan plan = {.step = step,
                              .count = self.node->child_def_count,
                              .concurrency = self.node->fan_out.concurrency == 1 ? 1 : OA_UNLIMITED,
                              .skip = is_skipped,
                              .run = run_branch,
                              .context = &self};
    size_t failed = 0;
    oa_status status = oa__parallel_run(&plan, &failed, err);
    const oa_value *name = self.node->child_defs[failed].name;
    oa__task *task = step->dispatch->task;
    if (status && !task->suspension)
        return branch_failed(step, name, status, err);
    OA_AUTO(oa_value) suspension = OA_MOVE(task->suspension);
    OA_TRY(fan_in(step, &self, err));
    task->suspension = OA_MOVE(suspension);
    return status ? oa__parallel_suspended(step, "branch_name", oa_value_ref(name), err) : OA_OK;
}
