/* Runs different branches at once, and merges their writes in the order of declaration
 * (pipeline-utilities §11). It is the body of a branches node's dispatch, and leaves the threads to
 * parallel.c. */
#include "graph/run/parallel.h"

#include "base/error.h"
#include "base/value/builders.h"
#include "graph/durable/progress.h"
#include "graph/run/attempt.h"
#include "graph/run/child.h"
#include "graph/run/task.h"

typedef struct branch {
    bool runs;
    bool finished;
    oa__writes writes; /* in the parent's fields */
    oa_value *error;   /* its item of `errors_field` */
} branch;

typedef struct branches {
    const oa__node *node;
    branch *items;
    oa__progress progress;
} branches;

static void branches_clear(branches *self) {
    for (size_t i = 0; self->items && i < self->node->child_def_count; i++) {
        oa__writes_clear(&self->items[i].writes);
        oa_value_free(self->items[i].error);
    }
    oa__free(self->items);
    oa__progress_clear(&self->progress);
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

/* A branch's result is stored as a list of `[field, value]`, or as its item of `errors_field`. */
static oa_status to_result(const branch *item, const oa__fields *fields, oa__result *out,
                           oa_error **err) {
    out->is_error = item->error != NULL;
    out->value = item->error ? oa_value_ref(item->error) : oa_value_new_list();
    for (size_t i = 0; i < item->writes.count; i++) {
        const oa__write *write = oa__writes_at(&item->writes, i);
        oa__list_push(&out->value,
                      oa_value_pack("[v, v]", oa__fields_name(fields, write->field), write->value));
    }
    return oa__made(out->value, err);
}

/* One that wrote a field which the graph has since lost stays unfinished, and runs again. */
static oa_status from_result(branch *item, const oa__fields *fields, const oa__result *result,
                             oa_error **err) {
    OA__WRITES(writes);
    for (size_t i = 0; !result->is_error && i < oa_value_count(result->value); i++) {
        const oa_value *write = oa_value_at(result->value, i);
        size_t field = oa__fields_find(fields, oa_value_at(write, 0));
        if (field == OA__NOT_FOUND || !oa_value_at(write, 1))
            return OA_OK;
        OA_TRY(oa__writes_add(&writes, field, oa_value_ref(oa_value_at(write, 1)), err));
    }
    item->finished = result->value != NULL;
    item->error = result->is_error ? oa_value_ref(result->value) : NULL;
    return oa__writes_extend(&item->writes, &writes, err);
}

/* Adds the node's entry to the record, takes over what an earlier invocation finished, and notes
 * the branches that have nothing left to do. */
static oa_status track(const oa_step *step, branches *self, oa_error **err) {
    const oa__fields *fields = step->dispatch->fields;
    size_t count = self->node->child_def_count;
    if (!self->progress.journal)
        OA_TRY(oa__progress_begin(&self->progress, step->dispatch, NULL, NULL, count, err));
    for (size_t i = 0; self->progress.journal && i < count; i++) {
        branch *item = &self->items[i];
        OA__RESULT(result) = {0};
        if (item->finished || !item->runs) {
            OA_TRY(to_result(item, fields, &result, err));
            OA_TRY(oa__progress_note_result(&self->progress, i, &result, err));
        } else {
            result = oa__progress_earlier_result(&self->progress, i);
            OA_TRY(from_result(item, fields, &result, err));
        }
    }
    return OA_OK;
}

static oa_status note_inline(const oa__parallel_plan *plan, size_t index, const oa_value *entry,
                             oa_error **err) {
    const branches *self = plan->context;
    OA__RESULT(result) = {.step = entry};
    OA_TRY(to_result(&self->items[index], plan->step->dispatch->fields, &result, err));
    return oa__progress_note_result(plan->progress, index, &result, err);
}

static oa_status run_branch(const oa__parallel_plan *plan, oa__child *child, size_t index,
                            oa_error **err) {
    branches *self = plan->context;
    const oa__child_def *child_def = &self->node->child_defs[index];
    branch *item = &self->items[index];
    oa_status status = run_child_def(child_def, child, plan->step->state, &item->writes, err);
    if (status) {
        oa__writes_clear(&item->writes);
        if (!oa__child_collects(child, *err))
            return status;
        OA_AUTO(oa_error) error = OA_MOVE(*err);
        item->error = oa__child_error_entry("branch_name", oa_value_ref(child_def->name), error);
        OA_TRY(oa__made(item->error, err));
    }
    item->finished = true;
    if (!plan->progress)
        return OA_OK;
    OA__RESULT(result) = {0};
    OA_TRY(to_result(item, plan->step->dispatch->fields, &result, err));
    oa__child_start_next_sibling(child);
    return oa__progress_complete(plan->progress, index, &result, err);
}

static bool is_skipped(const oa__parallel_plan *plan, size_t index) {
    const branches *self = plan->context;
    return !self->items[index].runs || self->items[index].finished;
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
    oa__task *task = step->dispatch->task;
    bool keeps_tree = step->dispatch->frame->invocation->keeps_tree;
    if (keeps_tree || task->restored)
        OA_TRY(track(step, &self, err));
    oa__parallel_plan plan = {.step = step,
                              .count = self.node->child_def_count,
                              .concurrency = self.node->fan_out.concurrency == 1 ? 1 : OA_UNLIMITED,
                              .progress =
                                  keeps_tree && self.progress.journal ? &self.progress : NULL,
                              .skip = is_skipped,
                              .run = run_branch,
                              .note_inline = note_inline,
                              .context = &self};
    size_t failed = 0;
    oa_status status = oa__parallel_run(&plan, &failed, err);
    const oa_value *name = self.node->child_defs[failed].name;
    if (status && !task->suspension)
        return branch_failed(step, name, status, err);
    if (status && keeps_tree)
        return status;
    /* Without a tree, only a suspension that will run this node again keeps its branches' work. */
    bool runs_again = status && !task->parent && !oa__task_suspends_after(task);
    OA_AUTO(oa_value) suspension = OA_MOVE(task->suspension);
    if (runs_again)
        OA_TRY(track(step, &self, err));
    OA_TRY(fan_in(step, &self, err));
    task->suspension = OA_MOVE(suspension);
    return status ? oa__parallel_suspended(step, "branch_name", oa_value_ref(name), err) : OA_OK;
}
