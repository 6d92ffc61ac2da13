/* A node that runs different branches at once, and merges their writes (pipeline-utilities §11). */
#include "graph/run/fork.h"

#include "base/error.h"
#include "graph/run/attempt.h"
#include "graph/run/unit.h"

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
    for (size_t i = 0; self->items && i < self->node->unit_count; i++) {
        oa__writes_clear(&self->items[i].writes);
        oa_value_free(self->items[i].error);
    }
    oa__free(self->items);
}

static oa_status choose(const oa_step *step, branches *self, oa_error **err) {
    for (size_t i = 0; i < self->node->unit_count; i++) {
        const oa__unit *unit = &self->node->units[i];
        self->items[i].runs = true;
        if (!unit->when)
            continue;
        oa__lane_open_gate(step->dispatch->lane);
        oa_status status =
            oa__error_settle(err, unit->when(step->state, unit->data, &self->items[i].runs, err));
        if (status)
            return oa_error_wrap(err, status, "the condition of branch \"%s\"",
                                 oa_value_string(unit->name));
    }
    return OA_OK;
}

static oa_status begin(oa_step *step, const branches *self, oa_error **err) {
    if (!step->dispatch->frame->run->queue)
        return oa__attempt_begin(step, OA_SCOPE_BRANCHES, NULL, err);
    OA_AUTO(oa_value) names = NULL;
    int running = 0;
    for (size_t i = 0; i < self->node->unit_count; i++) {
        OA_TRY(oa_value_append(&names, self->node->units[i].name, err));
        running += self->items[i].runs;
    }
    OA_AUTO(oa_value) fields = oa_value_pack(
        "{s:{s:v, s:i, s:s, s:v}}", "parallel_branches_config", "branch_names", names,
        "branch_count", running, "error_policy", oa__error_policy_name(self->node->error_policy),
        "parent_node_name", self->node->name);
    OA_TRY(oa__made(fields, err));
    return oa__attempt_begin(step, OA_SCOPE_BRANCHES, fields, err);
}

static oa_status run_unit(const oa__unit *unit, oa__child *child, const oa_value *parent_state,
                          oa__writes *out, oa_error **err) {
    if (!unit->graph)
        return oa__child_run(child, unit, parent_state, out, err);
    OA_AUTO(oa_value) state = NULL;
    OA__WRITES(inner);
    OA_TRY(oa__unit_project_in(unit, parent_state, &state, err));
    OA_TRY(oa__child_run(child, unit, state, &inner, err));
    for (size_t i = 0; i < unit->outputs.count; i++) {
        const oa_value *value = oa__writes_last(&inner, unit->outputs.items[i].from);
        if (value)
            OA_TRY(oa__writes_add(out, unit->outputs.items[i].to, oa_value_ref(value), err));
    }
    return OA_OK;
}

static oa_status run_branch(const oa__fork_plan *plan, oa__child *child, size_t index,
                            oa_error **err) {
    branches *self = plan->context;
    const oa__unit *unit = &self->node->units[index];
    branch *result = &self->items[index];
    oa_status status = run_unit(unit, child, plan->step->state, &result->writes, err);
    if (status == OA_OK)
        return OA_OK;
    oa__writes_clear(&result->writes);
    if (!oa__child_collects(child, *err))
        return status;
    OA_AUTO(oa_error) error = OA_MOVE(*err);
    result->error = oa__child_error_entry("branch_name", oa_value_ref(unit->name), error);
    return oa__made(result->error, err);
}

static bool is_skipped(const oa__fork_plan *plan, size_t index) {
    const branches *self = plan->context;
    return !self->items[index].runs;
}

static oa_status fan_in(oa_step *step, const branches *self, oa_error **err) {
    OA_AUTO(oa_value) errors = NULL;
    for (size_t i = 0; i < self->node->unit_count; i++) {
        OA_TRY(oa__writes_extend(&step->writes, &self->items[i].writes, err));
        if (self->items[i].error)
            OA_TRY(oa_value_append(&errors, self->items[i].error, err));
    }
    oa__fork_warn_of_unlisted(self->node, errors);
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
    OA_TRY(oa__made(self.items = oa__calloc(self.node->unit_count, sizeof *self.items), err));
    OA_TRY(choose(step, &self, err));
    OA_TRY(begin(step, &self, err));
    oa__fork_plan plan = {.step = step,
                          .count = self.node->unit_count,
                          .concurrency = OA_UNLIMITED,
                          .skip = is_skipped,
                          .run = run_branch,
                          .context = &self};
    size_t failed = 0;
    oa_status status = oa__fork_run(&plan, &failed, err);
    const oa_value *name = self.node->units[failed].name;
    oa__lane *lane = step->dispatch->lane;
    if (status && !lane->suspension)
        return branch_failed(step, name, status, err);
    OA_AUTO(oa_value) suspension = OA_MOVE(lane->suspension);
    OA_TRY(fan_in(step, &self, err));
    lane->suspension = OA_MOVE(suspension);
    return status ? oa__fork_suspended(step, "branch_name", oa_value_ref(name), err) : OA_OK;
}
