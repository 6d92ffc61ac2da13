/* Works out what open subgraphs, instances and branches would hand back to the outermost graph.
 * session.c calls it after a step, on that step's thread. It assumes that the frames around the
 * step are waiting for it, so their states do not change. */
#include "graph/durable/session_midway.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "graph/durable/session_merge.h"
#include "graph/run/parallel.h"

#include <string.h>

/* A field that the child has not set, or that does not fit yet, is the child's to finish. */
static oa_status hand_back(const oa__frame *child, const oa_value *inner, size_t from, size_t to,
                           bool as_item, oa_value **state, oa_error **err) {
    const oa_value *value = oa_value_at(inner, from);
    if (value == oa_value_at(child->graph->fields.defaults, from))
        return OA_OK;
    OA_AUTO(oa_value) write = as_item ? oa_value_pack("[v]", value) : oa_value_ref(value);
    if (!write ||
        oa__state_reduce(&child->parent->graph->fields, state, to, write, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    return OA_OK;
}

static oa_status hand_back_all(const oa__frame *child, const oa_value *inner, oa_value **state,
                               oa_error **err) {
    const oa__node *node = child->parent->node;
    bool is_instance = node->kind == OA_SCOPE_FAN_OUT;
    const oa__child_def *child_def =
        &node->child_defs[node->kind == OA_SCOPE_BRANCHES ? child->task->index : 0];
    if (is_instance)
        OA_TRY(hand_back(child, inner, node->fan_out.collect.index, node->fan_out.target.index,
                         true, state, err));
    for (size_t i = 0; i < child_def->outputs.count; i++) {
        struct oa__field_mapping mapping = child_def->outputs.items[i];
        bool as_item = is_instance && oa__fan_out_gives_item(child->parent->graph, node, mapping);
        OA_TRY(hand_back(child, inner, mapping.from, mapping.to, as_item, state, err));
    }
    return OA_OK;
}

oa_status oa__midway_state(const oa__frame *frame, const oa_value *state, oa_value **out,
                           oa_error **err) {
    OA_AUTO(oa_value) outer = oa_value_ref(state);
    for (; frame->parent; frame = frame->parent) {
        OA_AUTO(oa_value) inner = OA_MOVE(outer);
        outer = oa_value_ref(frame->parent->state);
        OA_TRY(hand_back_all(frame, inner, &outer, err));
    }
    *out = OA_MOVE(outer);
    return OA_OK;
}

/* That of a task begins with that of the task around it. */
static void write_path(oa__buffer *path, const oa__task *task) {
    if (!task->parent)
        return;
    write_path(path, task->parent);
    oa__buffer_format(path, "%zu/", task->index);
}

static oa_status forget_inside(oa_value **gains, const char *path, oa_error **err) {
    OA_AUTO(oa_value) all = oa_value_ref(*gains);
    for (size_t i = 0; i < oa_value_count(all); i++) {
        const char *key = oa_value_string(oa_value_key_at(all, i));
        if (strncmp(key, path, strlen(path)) == 0 && strcmp(key, path) != 0)
            OA_TRY(oa_value_remove(gains, key, err));
    }
    return OA_OK;
}

oa_status oa__midway_note(oa_value **gains, const oa__frame *frame, const oa__task *task,
                          const oa_value *state, const oa_value *kept, oa_error **err) {
    OA__BUFFER(path);
    write_path(&path, task);
    OA_TRY(oa__buffer_check(&path, err));
    OA_TRY(forget_inside(gains, path.bytes, err));
    const oa__frame *around = frame;
    while (around->task == task)
        around = around->parent;
    OA_AUTO(oa_value) before = NULL;
    OA_AUTO(oa_value) after = NULL;
    OA_AUTO(oa_value) fields = NULL;
    OA_AUTO(oa_value) gain = NULL;
    OA_TRY(oa__midway_state(around, around->state, &before, err));
    OA_TRY(oa__midway_state(frame, state, &after, err));
    OA_TRY(oa__session_fields(kept, after, &fields, err));
    OA_TRY(oa__session_change(before, fields, &gain, err));
    bool is_new = oa_value_count(gain) && !oa_value_equal(gain, oa_value_get(*gains, path.bytes));
    return is_new ? oa_value_set(gains, path.bytes, gain, err) : OA_OK;
}

oa_status oa__midway_join(const oa_value *gains, const oa__frame *frame, oa_value **out,
                          oa_error **err) {
    while (frame->task->parent)
        frame = frame->parent;
    OA_TRY(oa__midway_state(frame, frame->state, out, err));
    for (size_t i = 0; i < oa_value_count(gains); i++)
        OA_TRY(
            oa__session_apply(&frame->invocation->graph->fields, out, oa_value_at(gains, i), err));
    return OA_OK;
}
