/* Takes the states out of a stored record, fits them to the graph, merges signals into them, and
 * puts them back. resume.c calls it, in that order. Each walk of the tree meets the children in the
 * same order, which is how a child finds its levels again. */
#include "graph/durable/levels.h"

#include "base/error.h"
#include "base/suggest.h"
#include "base/value/builders.h"
#include "graph/durable/child_tree.h"
#include "graph/durable/waits.h"
#include "schema/schema.h"

void oa__levels_clear(oa__levels *levels) {
    for (size_t i = 0; i < levels->count; i++) {
        oa_value_free(levels->items[i].state);
        oa_value_free(levels->items[i].node);
    }
    oa__free(levels->items);
    oa__free((void *)levels->graphs);
    oa_value_free(levels->record);
}

/* A walk of the tree. A path's mark is the innermost level of its child. */
typedef struct pass {
    oa__levels *levels;
    size_t next; /* the first level of the next child */
    oa_value **answers;
} pass;

static size_t level_around(const pass *self, const oa__tree_path *path) {
    return path->outer ? path->outer->mark : self->levels->outermost_count - 1;
}

/* Gives the first of a child's levels. An inline branch has none, and works in the one around it.
 */
static size_t enter_child(pass *self, oa__tree_path *path, const oa_value *child) {
    size_t first = self->next;
    self->next += oa_value_count(oa_value_get(child, "frames"));
    path->mark = self->next > first ? self->next - 1 : level_around(self, path);
    return first;
}

/* Reading. */

static oa_status count_child(oa__tree_path *path, oa_value **child, void *data, oa_error **err) {
    const oa_value *frames = oa_value_get(*child, "frames");
    if (frames && oa_value_kind(frames) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "the frames of an instance or a branch are no list");
    enter_child(data, path, *child);
    return OA_OK;
}

static oa_status add_level(oa__levels *levels, const oa_migration *outer, const oa_value *frame,
                           const oa_value *state, oa_error **err) {
    const oa_value *node = oa_value_get(frame, "node");
    size_t depth = outer ? outer->depth + 1 : 0;
    if (oa_value_kind(state) != OA_KIND_MAP || !oa_value_string(node))
        return oa_fail(err, OA_ERR_INVALID, "frame %zu lacks its state or its node", depth);
    levels->items[levels->count++] =
        (oa_migration){depth, oa_value_ref(state), oa_value_ref(node), outer};
    return OA_OK;
}

static oa_status read_child(oa__tree_path *path, oa_value **child, void *data, oa_error **err) {
    pass *self = data;
    oa_migration *items = self->levels->items;
    const oa_value *frames = oa_value_get(*child, "frames");
    size_t first = enter_child(self, path, *child);
    for (size_t i = first; i < self->next; i++) {
        const oa_migration *outer = &items[i == first ? level_around(self, path) : i - 1];
        OA_AUTO(oa_value) state = NULL;
        OA_TRY(oa__tree_get_state(oa_value_at(frames, i - first), outer->state, &state, err));
        OA_TRY(add_level(self->levels, outer, oa_value_at(frames, i - first), state, err));
        items[i].is_child = i == first;
        items[i].branch = i == first ? path->branch : NULL;
    }
    return OA_OK;
}

oa_status oa__levels_read(oa__levels *levels, const oa_value *record, const oa_value *frames,
                          oa_error **err) {
    const oa_value *parent_states = oa_value_get(record, "parent_states");
    size_t count = oa_value_count(frames);
    if (oa_value_kind(frames) != OA_KIND_LIST || count > OA_GRAPH_MAX_DEPTH ||
        count != oa_value_count(parent_states) + 1)
        return oa_fail(err, OA_ERR_INVALID, "it does not have one state for each frame");
    levels->record = oa_value_ref(record);
    levels->outermost_count = count;
    pass counting = {levels, count};
    OA_TRY(oa__tree_walk(record, count_child, &counting, NULL, err));
    levels->items = oa__calloc(counting.next, sizeof *levels->items);
    levels->graphs = (const oa_graph **)oa__calloc(counting.next, sizeof(oa_graph *));
    if (!levels->items || !levels->graphs)
        return oa__nomem(err);
    for (size_t i = 0; i < count; i++)
        OA_TRY(add_level(
            levels, i > 0 ? &levels->items[i - 1] : NULL, oa_value_at(frames, i),
            i + 1 < count ? oa_value_at(parent_states, i) : oa_value_get(record, "state"), err));
    return oa__tree_walk(record, read_child, &(pass){levels, count}, NULL, err);
}

/* Fitting. */

/* The graph's fields of a state, with a fork's changes. */
static oa_status change_state(const oa_graph *graph, const oa_value *changes, oa_value **state,
                              oa_error **err) {
    OA_AUTO(oa_value) changed = oa_value_new_map();
    for (size_t i = 0; i < graph->fields.count; i++) {
        const oa_value *name = oa__fields_name(&graph->fields, i);
        const oa_value *value =
            oa_value_find(oa_value_find(changes, name) ? changes : *state, name);
        if (value)
            OA_TRY(oa_value_put(&changed, name, value, err));
    }
    oa__value_assign(state, changed);
    return OA_OK;
}

/* It stops at a level that is not in the graph, which oa__levels_fit() then refuses. */
oa_status oa__levels_change(oa__levels *saved, const oa_graph *graph, const oa_value *changes,
                            oa_error **err) {
    if (oa_value_kind(changes) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the fields to set must be a map, not %s",
                       oa_kind_name(oa_value_kind(changes)));
    OA_AUTO(oa_value) known = NULL;
    for (size_t i = 0; graph && i < saved->count; i++) {
        OA_AUTO(oa_value) admitted = oa_value_ref(changes);
        OA_TRY(
            oa__state_change_files(&graph->fields, &admitted, oa__files_admit, saved->files, err));
        OA_TRY(change_state(graph, admitted, &saved->items[i].state, err));
        OA_TRY(oa_value_extend(&known, graph->fields.defaults, err));
        const oa__node *node = oa__graph_node(graph, oa_value_string(saved->items[i].node));
        graph = node && node->kind == OA_SCOPE_SUBGRAPH ? node->child_defs[0].graph : NULL;
    }
    for (size_t i = 0; i < oa_value_count(changes); i++)
        if (!oa_value_find(known, oa_value_key_at(changes, i)))
            return oa__fail_unknown("field", oa_value_string(oa_value_key_at(changes, i)), known,
                                    err);
    return OA_OK;
}

static const oa_graph *graph_of(const oa__levels *levels, const oa_migration *level) {
    return levels->graphs[level - levels->items];
}

static oa_status refuse_place(const oa_migration *level, const char *kind, oa_error **err) {
    const char *name = oa_value_string(level->node);
    return oa_fail(err, OA_ERR_INVALID, "it stands at \"%s\", which is no longer a %s",
                   name ? name : "", kind);
}

/* The graph that the node of the level around this one runs. */
static oa_status find_inner_graph(const oa__levels *levels, const oa_migration *level,
                                  const oa_graph **out, oa_error **err) {
    const oa__node *node =
        oa__graph_node(graph_of(levels, level->outer), oa_value_string(level->outer->node));
    const oa__child_def *child_def = oa__node_child(node, level->branch);
    if (child_def && child_def->graph && level->is_child == (node->kind != OA_SCOPE_SUBGRAPH)) {
        *out = child_def->graph;
        return OA_OK;
    }
    return refuse_place(level->outer,
                        level->branch     ? "node with the branch that it had begun"
                        : level->is_child ? "fan-out"
                                          : "subgraph",
                        err);
}

oa_status oa__levels_fit(oa__levels *levels, const oa_graph *graph, oa_error **err) {
    for (size_t i = 0; i < levels->count; i++) {
        oa_migration *level = &levels->items[i];
        if (level->outer)
            OA_TRY(find_inner_graph(levels, level, &graph, err));
        levels->graphs[i] = graph;
        const oa__node *node = oa__graph_node(graph, oa_value_string(level->node));
        if (!node)
            return refuse_place(level, "node", err);
        OA_AUTO(oa_value) state = NULL;
        OA_TRY(oa__state_new(&graph->fields, level->state, &state, err));
        oa__value_assign(&level->state, state);
        oa__value_assign(&level->node, node->name);
    }
    return OA_OK;
}

/* Answering. */

/* Sets one of the signal's entries in the innermost state that declares it. */
static oa_status merge_entry(oa__levels *levels, size_t innermost, oa_value **signal, size_t index,
                             oa_error **err) {
    OA_AUTO(oa_value) entry = NULL;
    OA_TRY(oa_value_put(&entry, oa_value_key_at(*signal, index), oa_value_at(*signal, index), err));
    for (const oa_migration *level = &levels->items[innermost]; level; level = level->outer) {
        const oa__fields *fields = &graph_of(levels, level)->fields;
        size_t field = oa__fields_find(fields, oa_value_key_at(entry, 0));
        if (field == OA__NOT_FOUND)
            continue;
        OA_TRY(oa__state_change_files(fields, &entry, oa__files_admit, levels->files, err));
        OA_TRY(oa_value_extend(signal, entry, err));
        return oa__state_set(fields, &levels->items[level - levels->items].state, field,
                             oa_value_at(entry, 0), err);
    }
    return oa__state_undeclared(oa_value_key_at(entry, 0), err);
}

/* Gives the signal as it is to be saved. */
static oa_status take_answer(const pass *self, size_t innermost, const oa_value *wait,
                             const oa_value *id, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) answer = oa_value_ref(oa_value_find(*self->answers, id));
    OA_AUTO(oa_value) signal = oa_value_ref(oa_value_get(answer, "answer"));
    if (oa_value_kind(signal) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "expected a map, got %s",
                       oa_kind_name(oa_value_kind(signal)));
    const oa_value *document = oa__field(wait, "schema");
    if (document && !oa_value_get(answer, "expired")) {
        OA_AUTO(oa__schema) schema = NULL;
        OA_TRY(oa__schema_compile(document, &schema, err));
        OA_TRY(oa__schema_validate(schema, signal, err));
    }
    bool merges = oa_value_bool(oa_value_get(wait, "merge_signal"));
    for (size_t i = 0; merges && i < oa_value_count(signal); i++)
        OA_TRY(merge_entry(self->levels, innermost, &signal, i, err));
    OA_TRY(oa_value_set(&answer, "answer", signal, err));
    oa__value_assign(out, signal);
    return oa_value_put(self->answers, id, answer, err);
}

static oa_status answer_child(oa__tree_path *path, oa_value **child, void *data, oa_error **err) {
    pass *self = data;
    enter_child(self, path, *child);
    const oa_value *wait = oa_value_get(*child, "suspension");
    const oa_value *id = oa_value_get(wait, "signal_id");
    if (!oa_value_string(id) || !oa_value_find(*self->answers, id))
        return OA_OK;
    OA_AUTO(oa_value) signal = NULL;
    oa_status status = take_answer(self, path->mark, wait, id, &signal, err);
    if (status)
        return oa_error_wrap(err, status, "\"%s\"", oa_value_string(id));
    /* An inline branch has no edge to go on along, so it has ended. */
    if (!oa_value_get(*child, "frames") &&
        oa_value_bool(oa_value_get(wait, "mark_node_completed"))) {
        oa_value_free(*child);
        return oa__made(*child = oa_value_pack("{s:s, s:[]}", "state", "completed", "result"), err);
    }
    OA_TRY(oa_value_remove(child, "suspension", err));
    return oa_value_set(child, "signal", signal, err);
}

/* Walks the tree, and keeps the visitor's changes. */
static oa_status rewrite_tree(pass *self, oa__tree_visit_fn visit, oa_error **err) {
    OA_AUTO(oa_value) tree = NULL;
    self->next = self->levels->outermost_count;
    OA_TRY(oa__tree_walk(self->levels->record, visit, self, &tree, err));
    return tree ? oa__tree_set(&self->levels->record, tree, err) : OA_OK;
}

oa_status oa__levels_answer(oa__levels *levels, oa_value **answers, oa_value **signal,
                            oa_error **err) {
    pass self = {levels, .answers = answers};
    const oa_value *suspension = oa_value_get(levels->record, "suspension");
    if (oa__waits_are_inside(suspension))
        return rewrite_tree(&self, answer_child, err);
    OA_AUTO(oa_value) id = oa_value_ref(oa_value_key_at(*answers, 0));
    return take_answer(&self, levels->outermost_count - 1, suspension, id, signal, err);
}

/* Writing. */

/* Children that have finished start again. If that is all there is, `*entry` becomes NULL, so that
 * the node may now have another number of them. */
static oa_status forget_results(oa_value **entry, oa_error **err) {
    OA_AUTO(oa_value) unbegun = oa_value_pack("{s:s}", "state", "not_started");
    OA_AUTO(oa_value) children = oa_value_ref(oa_value_get(*entry, "instances"));
    bool any_is_open = false;
    for (size_t i = 0; i < oa_value_count(children); i++) {
        any_is_open |= oa__field_is(oa_value_at(children, i), "state", "in_flight");
        if (oa__tree_is_completed(oa_value_at(children, i)))
            OA_TRY(oa_value_set_at(&children, i, unbegun, err));
    }
    if (any_is_open)
        return oa_value_set(entry, "instances", children, err);
    oa__value_assign(entry, NULL);
    return OA_OK;
}

static oa_status write_child(oa__tree_path *path, oa_value **child, void *data, oa_error **err) {
    pass *self = data;
    const oa_value *saved = oa_value_get(*child, "frames");
    size_t first = enter_child(self, path, *child);
    OA_AUTO(oa_value) frames = oa_value_ref(saved);
    for (size_t i = first; i < self->next; i++) {
        const oa_migration *level = &self->levels->items[i];
        OA_AUTO(oa_value) frame = oa_value_ref(oa_value_at(saved, i - first));
        OA_TRY(oa_value_set(&frame, "node", level->node, err));
        OA_TRY(oa__tree_put_state(&frame, level->state, level->outer->state, err));
        OA_TRY(oa_value_set_at(&frames, i - first, frame, err));
    }
    if (saved && !oa_value_equal(frames, saved))
        OA_TRY(oa_value_set(child, "frames", frames, err));
    OA_AUTO(oa_value) inner = oa_value_ref(oa__field(*child, "inner"));
    if (!inner || !self->levels->items[path->mark].outdates_results)
        return OA_OK;
    OA_TRY(forget_results(&inner, err));
    return inner ? oa_value_set(child, "inner", inner, err) : oa_value_remove(child, "inner", err);
}

oa_status oa__levels_write(oa__levels *levels, oa__resume_point *point, oa_error **err) {
    for (size_t i = 0; i < levels->outermost_count; i++) {
        OA_AUTO(oa_value) frame = oa_value_ref(oa_value_at(point->frames, i));
        OA_TRY(oa_value_append(&point->states, levels->items[i].state, err));
        OA_TRY(oa_value_set(&frame, "node", levels->items[i].node, err));
        OA_TRY(oa_value_set_at(&point->frames, i, frame, err));
    }
    OA_TRY(rewrite_tree(&(pass){levels}, write_child, err));
    if (!levels->items[levels->outermost_count - 1].outdates_results) {
        point->fan_outs = oa_value_ref(oa_value_get(levels->record, "fan_out_progress"));
        return OA_OK;
    }
    OA_AUTO(oa_value) tree = oa_value_ref(oa__tree_of(levels->record));
    OA_TRY(forget_results(&tree, err));
    return tree ? oa_value_append(&point->fan_outs, tree, err) : OA_OK;
}
