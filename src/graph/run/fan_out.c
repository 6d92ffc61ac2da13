/* Runs one graph for each item, and merges the results in the items' order (pipeline-utilities §9).
 * It is the body of a fan-out node's dispatch, and leaves the threads to parallel.c. */
#include "graph/run/parallel.h"

#include "base/error.h"
#include "graph/durable/progress.h"
#include "graph/run/attempt.h"
#include "graph/run/child.h"

#include <inttypes.h>

typedef struct fan_out {
    const oa__node *node;
    const oa_value *items; /* NULL in count mode */
    oa_value *first_state; /* of every instance, before it gets its item */
    oa__result *results;
    size_t count;
    oa__progress progress;
} fan_out;

static void fan_out_clear(fan_out *self) {
    for (size_t i = 0; self->results && i < self->count; i++)
        oa__result_clear(&self->results[i]);
    oa__free(self->results);
    oa_value_free(self->first_state);
    oa__progress_clear(&self->progress);
}

static oa_status resolve(const oa_step *step, oa_count_fn function, int64_t *number,
                         oa_error **err) {
    if (!function)
        return OA_OK;
    oa__task_start_next_sibling(step->dispatch->task);
    return oa__error_settle(err,
                            function(step->state, step->dispatch->frame->node->data, number, err));
}

static oa_status check_numbers(const oa__fan_out *settings, int64_t count, int64_t concurrency,
                               oa_error **err) {
    if (count < 0 || count > OA_FAN_OUT_MAX_COUNT)
        return oa__fail_as(err, "fan_out_invalid_count", NULL,
                           "the count must be from 0 to %d, not %" PRId64, OA_FAN_OUT_MAX_COUNT,
                           count);
    if (concurrency < 1)
        return oa__fail_as(err, "fan_out_invalid_concurrency", NULL,
                           "the concurrency must be at least 1, not %" PRId64, concurrency);
    if (count == 0 && settings->on_empty == OA_ON_EMPTY_RAISE)
        return oa__fail_as(
            err, "fan_out_empty", NULL,
            "there is nothing to fan out over: if that can be, set on_empty to noop");
    return OA_OK;
}

static oa_status begin(oa_step *step, int64_t count, int64_t concurrency, oa_error **err) {
    const oa__node *node = step->dispatch->frame->node;
    OA_AUTO(oa_value) fields = NULL;
    if (step->dispatch->frame->invocation->queue) {
        fields = oa_value_pack(
            "{s:{s:I, s:t, s:s, s:v}}", "fan_out_config", "item_count", count, "concurrency",
            concurrency == OA_UNBOUNDED ? oa_value_new_null() : oa_value_new_int(concurrency),
            "error_policy", oa__error_policy_name(node->error_policy), "parent_node_name",
            node->name);
        OA_TRY(oa__made(fields, err));
    }
    OA_TRY(oa__attempt_begin(step, OA_SCOPE_FAN_OUT, fields, err));
    return check_numbers(&node->fan_out, count, concurrency, err);
}

/* A field that middleware left unwritten keeps its place as null (§9.3). */
static oa_value *written_or_null(const oa__writes *writes, size_t field) {
    const oa_value *value = oa__writes_last(writes, field);
    return value ? oa_value_ref(value) : oa_value_new_null();
}

static oa_status run_child_def(const fan_out *self, oa__child *child, size_t index,
                               oa__result *result, oa_error **err) {
    const oa__child_def *child_def = &self->node->child_defs[0];
    OA_AUTO(oa_value) state = oa_value_ref(self->first_state);
    if (self->items)
        OA_TRY(oa__state_set(&child_def->graph->fields, &state, self->node->fan_out.item.index,
                             oa_value_at(self->items, index), err));
    OA__WRITES(writes);
    OA_TRY(oa__child_run(child, child_def, state, &writes, err));
    for (size_t i = 0; i < child_def->outputs.count; i++) {
        OA_AUTO(oa_value) extra = written_or_null(&writes, child_def->outputs.items[i].from);
        OA_TRY(oa_value_put(&result->extras, oa_value_key_at(child_def->outputs.names, i), extra,
                            err));
    }
    result->value = written_or_null(&writes, self->node->fan_out.collect.index);
    return OA_OK;
}

static oa_status run_instance(const oa__parallel_plan *plan, oa__child *child, size_t index,
                              oa_error **err) {
    fan_out *self = plan->context;
    oa__result *result = &self->results[index];
    OA_TRY(oa__progress_start(plan->progress, index, err));
    oa_status status = run_child_def(self, child, index, result, err);
    if (status && !oa__child_collects(child, *err))
        return status;
    if (status) {
        OA_AUTO(oa_error) error = OA_MOVE(*err);
        result->is_error = true;
        result->value =
            oa__child_error_entry("fan_out_index", oa_value_new_int((int64_t)index), error);
        OA_TRY(oa__made(result->value, err));
    }
    if (plan->progress)
        oa__child_start_next_sibling(child);
    return oa__progress_complete(plan->progress, index, result, err);
}

static bool is_done(const oa__parallel_plan *plan, size_t index) {
    const fan_out *self = plan->context;
    return self->results[index].value != NULL;
}

static oa_status gather(const fan_out *self, bool errors, oa_value **list, oa_error **err) {
    *list = oa_value_new_list();
    for (size_t i = 0; i < self->count; i++)
        if (self->results[i].value && self->results[i].is_error == errors)
            OA_TRY(oa_value_append(list, self->results[i].value, err));
    return OA_OK;
}

/* Whether each instance's value is itself a write that appends, and not one item of such a write.
 */
static bool appends_items(const oa__state_field *to, const oa__state_field *from) {
    const oa_reducer *reducer = to->reduction.reducer;
    return reducer->update_kind == OA_KIND_LIST && !reducer->combiner &&
           oa__type_is(from->type, OA_KIND_LIST) && !oa__type_holds(to->type, OA_KIND_LIST);
}

bool oa__fan_out_gives_item(const oa_graph *graph, const oa__node *node,
                            struct oa__field_mapping mapping) {
    return graph->fields.items[mapping.to].reduction.reducer->update_kind == OA_KIND_LIST &&
           !appends_items(&graph->fields.items[mapping.to],
                          &node->child_defs[0].graph->fields.items[mapping.from]);
}

static oa_status write_extra(oa_step *step, const fan_out *self, struct oa__field_mapping mapping,
                             oa_error **err) {
    const oa__fields *fields = step->dispatch->fields;
    const oa__state_field *field = &fields->items[mapping.to];
    bool as_list = field->reduction.reducer->update_kind == OA_KIND_LIST;
    bool spliced =
        appends_items(field, &self->node->child_defs[0].graph->fields.items[mapping.from]);
    OA_AUTO(oa_value) list = oa_value_new_list();
    for (size_t i = 0; i < self->count; i++) {
        const oa__result *result = &self->results[i];
        if (!result->value || result->is_error)
            continue;
        const oa_value *found = oa_value_find(result->extras, oa__fields_name(fields, mapping.to));
        const oa_value *extra = found ? found : oa_value_new_null();
        if (!as_list)
            OA_TRY(oa__writes_add(&step->writes, mapping.to, oa_value_ref(extra), err));
        else if (spliced && oa_value_kind(extra) == OA_KIND_LIST)
            OA_TRY(oa_value_extend(&list, extra, err));
        else
            OA_TRY(oa_value_append(&list, extra, err));
    }
    return as_list ? oa__writes_add(&step->writes, mapping.to, OA_MOVE(list), err) : OA_OK;
}

static oa_status fan_in(oa_step *step, const fan_out *self, oa_error **err) {
    const oa__node *node = self->node;
    const oa__projection *extras = &node->child_defs[0].outputs;
    OA_AUTO(oa_value) results = NULL;
    OA_AUTO(oa_value) errors = NULL;
    OA_TRY(gather(self, false, &results, err));
    OA_TRY(gather(self, true, &errors, err));
    oa__parallel_warn_of_unlisted(node, errors);
    OA_TRY(oa__writes_add(&step->writes, node->fan_out.target.index, OA_MOVE(results), err));
    for (size_t i = 0; i < extras->count; i++)
        OA_TRY(write_extra(step, self, extras->items[i], err));
    if (node->errors.name)
        OA_TRY(oa__writes_add(&step->writes, node->errors.index, OA_MOVE(errors), err));
    if (!node->fan_out.counted.name)
        return OA_OK;
    return oa__writes_add(&step->writes, node->fan_out.counted.index,
                          oa_value_new_int((int64_t)self->count), err);
}

static oa_status run_instances(oa_step *step, fan_out *self, int64_t concurrency, oa_error **err) {
    OA_TRY(oa__made(self->results = oa__calloc(self->count, sizeof *self->results), err));
    OA_TRY(oa__child_project_in(&self->node->child_defs[0], step->state, &self->first_state, err));
    OA_TRY(oa__progress_begin(&self->progress, step->dispatch, self->items, self->first_state,
                              self->count, err));
    for (size_t i = 0; self->progress.earlier && i < self->count; i++)
        self->results[i] = oa__progress_earlier_result(&self->progress, i);
    oa__parallel_plan plan = {.step = step,
                              .count = self->count,
                              .concurrency = (uint64_t)concurrency,
                              .progress = self->progress.journal ? &self->progress : NULL,
                              .skip = is_done,
                              .run = run_instance,
                              .context = self};
    size_t failed = 0;
    oa_status status = oa__parallel_run(&plan, &failed, err);
    oa__task *task = step->dispatch->task;
    if (status && !task->suspension)
        return oa_error_wrap(err, status, "instance %zu", failed);
    if (status && step->dispatch->frame->invocation->keeps_tree)
        return status;
    OA_AUTO(oa_value) suspension = OA_MOVE(task->suspension);
    OA_TRY(fan_in(step, self, err));
    task->suspension = OA_MOVE(suspension);
    if (status == OA_OK)
        return OA_OK;
    return oa__parallel_suspended(step, "fan_out_index", oa_value_new_int((int64_t)failed), err);
}

oa_status oa__run_fan_out(oa_step *step, oa_error **err) {
    __attribute__((cleanup(fan_out_clear))) fan_out self = {.node = step->dispatch->frame->node};
    const oa__fan_out *settings = &self.node->fan_out;
    int64_t count = settings->count;
    int64_t concurrency = settings->concurrency;
    if (settings->items.name) {
        self.items = oa_value_find(step->state, settings->items.name);
        count = oa_value_kind(self.items) == OA_KIND_LIST ? (int64_t)oa_value_count(self.items) : 0;
    }
    OA_TRY(resolve(step, settings->count_fn, &count, err));
    OA_TRY(resolve(step, settings->concurrency_fn, &concurrency, err));
    OA_TRY(begin(step, count, concurrency, err));
    self.count = (size_t)count;
    return run_instances(step, &self, concurrency, err);
}
