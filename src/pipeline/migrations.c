/* Loads a file's `migrations`, and runs them on stored runs and sessions. durability.c calls it
 * before the outermost graph is compiled. A run that stands in a subgraph holds copies of its
 * parents' fields there, so a change to a field is made to each copy too. Only today's file is at
 * hand, so its `inputs` and `outputs` are taken to be those of the stored run. */
#include "graph/build/builder.h"
#include "pipeline/keys.h"
#include "pipeline/templated.h"

/* What a migration does to one graph. */
typedef struct change {
    const oa_value *settings;
    const oa__templated *set;
} change;

typedef struct file_migration {
    change outermost;
    change *inner;                  /* in the order of the `graphs` in its settings */
    const oa_graph *graph;          /* the outermost, which owns the arena */
    const oa_value *session_fields; /* the keys of a map */
    const struct file_migration *first, *next;
} file_migration;

/* NULL if the migration leaves that entry of `graphs` alone. */
static const change *change_to(const file_migration *plan, const oa_graph *graph) {
    if (graph == plan->graph)
        return &plan->outermost;
    const oa_value *graphs = oa_value_get(plan->outermost.settings, "graphs");
    for (size_t i = 0; !graph->is_agent && i < oa_value_count(graphs); i++)
        if (oa_value_equal(oa_value_key_at(graphs, i), graph->name))
            return &plan->inner[i];
    return NULL;
}

static const oa_value *setting(const change *what, const char *key) {
    return what ? oa_value_get(what->settings, key) : NULL;
}

/* Today's node for a stored name, which a later migration may have yet to change. */
static const oa__node *find_node(const file_migration *plan, const oa_graph *graph,
                                 const oa_value *name) {
    const oa__node *node = oa__graph_node(graph, oa_value_string(name));
    for (const file_migration *at = plan->first; at && !node; at = at->next) {
        const oa_value *renamed =
            oa_value_find(setting(change_to(at, graph), "rename_nodes"), name);
        name = renamed ? renamed : name;
        node = oa__graph_node(graph, oa_value_string(name));
    }
    return node;
}

/* The graph whose state this is. NULL if the file no longer has it, which resuming reports. */
static const oa_graph *graph_of(const file_migration *plan, const oa_migration *level) {
    if (!level->outer)
        return plan->graph;
    const oa_graph *outer = graph_of(plan, level->outer);
    const oa__node *node = outer ? find_node(plan, outer, level->outer->node) : NULL;
    const oa__child_def *child_def = oa__node_child(node, level->branch);
    return child_def ? child_def->graph : NULL;
}

/* Every template reads the state as it was stored. Only the fields in `kept` are set. */
static oa_status apply(const change *what, const oa_value *stored, const oa_value *kept,
                       oa_value **state, oa_error **err) {
    const oa_value *drop = setting(what, "drop");
    for (size_t i = 0; i < oa_value_count(drop); i++)
        OA_TRY(oa_value_remove(state, oa_value_string(oa_value_at(drop, i)), err));
    const oa_value *set = setting(what, "set");
    for (size_t i = 0; i < oa_value_count(set); i++) {
        const oa_value *field = oa_value_key_at(set, i);
        if (kept && !oa_value_find(kept, field))
            continue;
        OA_AUTO(oa_value) value = NULL;
        OA_TRY(oa__templated_render(oa__templated_at(what->set, i), stored, NULL, &value, err));
        OA_TRY(oa_value_put(state, field, value, err));
    }
    return OA_OK;
}

/* A subgraph's state, seen from a graph that encloses it. */
typedef struct nesting {
    const oa_migration *inner, *outer;
    const oa_graph *inner_graph, *outer_graph;
    const change *what; /* to the outer graph */
    oa_value *copies;   /* maps each inner field to the outer one that it is a copy of */
} nesting;

static void nesting_clear(nesting *self) {
    oa_value_free(self->copies);
}

/* Moves `copies` one graph outwards. An output that is still null is no copy yet. */
static oa_status step_out(nesting *self, const oa__child_def *child_def, oa_error **err) {
    OA_AUTO(oa_value) before = OA_MOVE(self->copies);
    const oa_value *outputs = child_def->outputs.names;
    for (size_t i = 0; i < oa_value_count(before); i++) {
        const oa_value *field = oa_value_key_at(before, i);
        const oa_value *source = oa_value_find(child_def->inputs.names, oa_value_at(before, i));
        const oa_value *stored = oa_value_find(self->inner->before, field);
        bool is_null = stored && oa_value_kind(stored) == OA_KIND_NULL;
        for (size_t j = 0; !source && !is_null && j < oa_value_count(outputs); j++)
            if (oa_value_equal(oa_value_at(outputs, j), oa_value_at(before, i)))
                source = oa_value_key_at(outputs, j);
        if (source)
            OA_TRY(oa_value_put(&self->copies, field, source, err));
    }
    return OA_OK;
}

static bool declares(const oa_graph *graph, const oa_value *field) {
    return oa__fields_find(&graph->fields, field) != OA__NOT_FOUND;
}

/* A stored field that the subgraph no longer declares is taken for a copy of its namesake. */
static bool is_former_copy(const nesting *self, const oa_value *field) {
    return oa_value_find(self->inner->before, field) && !declares(self->inner_graph, field);
}

/* The outer state as it was stored, but with the subgraph's own values, which may be newer. */
static oa_status make_view(const nesting *self, oa_value **view, oa_error **err) {
    const oa_value *stored = self->inner->before;
    *view = oa_value_ref(self->outer->before);
    for (size_t i = 0; i < oa_value_count(stored); i++) {
        const oa_value *field = oa_value_key_at(stored, i);
        const oa_value *original = oa_value_find(self->copies, field);
        if (original ? !oa_value_find(self->outer->before, original) : is_former_copy(self, field))
            original = field; /* the outer field has been renamed, perhaps from this name */
        if (original && oa_value_find(self->outer->before, original))
            OA_TRY(oa_value_put(view, original, oa_value_at(stored, i), err));
    }
    return OA_OK;
}

/* Where an outer field is renamed, the template reads a name that today's mappings do not have. It
 * then speaks for the copy only if that is one of the values which it replaces. */
static bool view_has_copy(const nesting *self, const oa_value *view, const oa_value *field,
                          const oa_value *original) {
    const oa_value *stored = oa_value_find(self->inner->before, field);
    if (!stored || oa_value_find(self->outer->before, original))
        return true;
    const oa_value *drop = setting(self->what, "drop");
    for (size_t i = 0; i < oa_value_count(drop); i++)
        if (oa_value_equal(stored, oa_value_find(view, oa_value_at(drop, i))))
            return true;
    return false;
}

static oa_status convert_copy(const nesting *self, const oa_value *view, size_t index,
                              const oa_value *field, oa_value **state, oa_error **err) {
    const oa_value *original = oa_value_key_at(setting(self->what, "set"), index);
    if (!view_has_copy(self, view, field, original)) {
        if (!setting(self->what, "drop"))
            return OA_OK; /* the outer field is new, and the inner one is as it was */
        return oa_fail(
            err, OA_ERR_INVALID,
            "cannot tell what \"%s\" should become in the graph \"%s\"; set it under the "
            "migration's \"graphs\"",
            oa_value_string(field), oa_value_string(self->inner_graph->name));
    }
    OA_AUTO(oa_value) value = NULL;
    OA_TRY(oa__templated_render(oa__templated_at(self->what->set, index), view, NULL, &value, err));
    return oa_value_put(state, field, value, err);
}

/* Makes the outer graph's change to the copies, apart from those that `own` sets. */
static oa_status convert_copies(const nesting *self, const change *own, oa_value **state,
                                oa_error **err) {
    OA_AUTO(oa_value) view = NULL;
    OA_TRY(make_view(self, &view, err));
    const oa_value *drop = setting(self->what, "drop");
    bool dropped = false;
    for (size_t i = 0; i < oa_value_count(drop); i++) {
        if (!is_former_copy(self, oa_value_at(drop, i)))
            continue;
        dropped = true;
        OA_TRY(oa_value_remove(state, oa_value_string(oa_value_at(drop, i)), err));
    }
    const oa_value *set = setting(self->what, "set");
    for (size_t i = 0; i < oa_value_count(set); i++) {
        const oa_value *original = oa_value_key_at(set, i);
        /* A later migration will rename this field again. */
        if (!declares(self->outer_graph, original) && (dropped || is_former_copy(self, original)))
            OA_TRY(convert_copy(self, view, i, original, state, err));
        for (size_t j = 0; j < oa_value_count(self->copies); j++) {
            const oa_value *field = oa_value_key_at(self->copies, j);
            if (oa_value_equal(oa_value_at(self->copies, j), original) &&
                !oa_value_find(setting(own, "set"), field))
                OA_TRY(convert_copy(self, view, i, field, state, err));
        }
    }
    return OA_OK;
}

/* Goes outwards, and so the outermost graph's change has the last word on a copy. */
static oa_status follow_outer_changes(const file_migration *plan, const oa_migration *level,
                                      const oa_graph *graph, oa_value **state, oa_error **err) {
    __attribute__((cleanup(nesting_clear))) nesting self = {.inner = level, .inner_graph = graph};
    for (size_t i = 0; i < graph->fields.count; i++) {
        const oa_value *field = oa__fields_name(&graph->fields, i);
        OA_TRY(oa_value_put(&self.copies, field, field, err));
    }
    for (; (self.outer = level->outer); level = self.outer) {
        self.outer_graph = graph_of(plan, self.outer);
        self.what = change_to(plan, self.outer_graph);
        const oa__node *node = find_node(plan, self.outer_graph, self.outer->node);
        OA_TRY(step_out(&self, oa__node_child(node, level->branch), err));
        OA_TRY(convert_copies(&self, change_to(plan, graph), state, err));
    }
    return OA_OK;
}

/* Whether the results that instances or branches have saved are in the old version's terms. Inside
 * a subgraph they may be on their way to any outer field. */
static bool outdates_results(const file_migration *plan, const oa_migration *level,
                             const oa__node *node, const oa_value *set) {
    if (!node || (node->kind != OA_SCOPE_FAN_OUT && node->kind != OA_SCOPE_BRANCHES))
        return false;
    bool outdated = oa_value_find(set, node->fan_out.target.name) != NULL;
    for (size_t i = 0; i < node->child_def_count; i++) {
        const oa__child_def *child_def = &node->child_defs[i];
        outdated |= setting(change_to(plan, child_def->graph), "set") != NULL;
        for (size_t j = 0; j < oa_value_count(child_def->outputs.names); j++)
            outdated |= oa_value_find(set, oa_value_key_at(child_def->outputs.names, j)) != NULL;
    }
    for (level = level->outer; level; level = level->outer)
        outdated |= setting(change_to(plan, graph_of(plan, level)), "set") != NULL;
    return outdated;
}

static oa_status migrate_run(oa_migration *level, oa_value **state, void *data, oa_error **err) {
    const file_migration *plan = data;
    const oa_graph *graph = graph_of(plan, level);
    if (!graph)
        return OA_OK;
    const change *own = change_to(plan, graph);
    const oa_value *renamed = oa_value_find(setting(own, "rename_nodes"), level->node);
    if (renamed)
        oa__value_assign(&level->node, renamed);
    OA_TRY(follow_outer_changes(plan, level, graph, state, err));
    level->outdates_results |=
        outdates_results(plan, level, find_node(plan, graph, level->node), setting(own, "set"));
    return apply(own, level->before, NULL, state, err);
}

static oa_status migrate_session(oa_migration *level, oa_value **state, void *data,
                                 oa_error **err) {
    const file_migration *plan = data;
    return apply(&plan->outermost, level->before, plan->session_fields, state, err);
}

static const oa__key_rule change_rules[] = {
    {"set", OA__MAP, .help = "Fields to replace, from templates over the stored state."},
    {"drop", OA__TEXT_LIST, .help = "Fields to remove."},
    {"rename_nodes", OA__TEXT_MAP, .help = "Maps old names of nodes to new ones."},
    {0},
};
static const oa__key_map change_map = {"graph_migration", change_rules};

/* Its fields and nodes may be those of any version, so their names are not checked. */
static oa_status load_change(const oa__part *part, oa__item *item, const oa__key_rule *more,
                             change *out, oa_error **err) {
    OA_TRY(more ? oa__read_more_keys(part, item, more, change_rules, &out->settings, err)
                : oa__read_keys(part, item, change_rules, &out->settings, err));
    oa__templated_options options = {.form = OA__TEMPLATE_VALUE, .any_name = true};
    return oa__templated_load_with(part, oa__given(item, "set"), &options, &out->set, err);
}

static const oa__key_rule migration_rules[] = {
    {"from", OA__TEXT, OA__REQUIRED, .help = "The version of the stored record."},
    {"to", OA__TEXT, OA__REQUIRED, .help = "The version that it becomes."},
    {"graphs", OA__MAP,
     .help = "Changes to the own fields and nodes of entries of `graphs`, by name.",
     .map = OA__NAMED(change_map)},
    {0},
};
const oa__key_map oa__migration_map = {"migration", migration_rules, change_rules};

static oa_status load_migration(const oa__part *part, oa__item *item, file_migration *plan,
                                oa_error **err) {
    const oa__loader *loader = part->loader;
    OA_TRY(load_change(part, item, migration_rules, &plan->outermost, err));
    oa__item *graphs = oa__given(item, "graphs");
    plan->inner = oa__arena_calloc(loader->arena, oa__count_of(graphs), sizeof *plan->inner);
    OA_TRY(oa__made(plan->inner, err));
    for (size_t i = 0; i < oa__count_of(graphs); i++) {
        OA_TRY(oa__look_up(loader, graphs->entries[i].key, "graph",
                           oa__value_of(oa__given(loader->root, "graphs")), NULL, err));
        OA_TRY(load_change(part, graphs->entries[i].node, NULL, &plan->inner[i], err));
    }
    const char *from = oa__setting_text(plan->outermost.settings, "from");
    const char *to = oa__setting_text(plan->outermost.settings, "to");
    oa_builder_add_migration(part->builder, from, to, migrate_run, plan);
    oa_builder_add_session_migration(part->builder, from, to, migrate_session, plan);
    return OA_OK;
}

oa_status oa__load_migrations(const oa__part *part, const oa_value *session_fields,
                              oa_error **err) {
    oa__item *items = oa__given(part->loader->root, "migrations");
    size_t count = oa__count_of(items);
    file_migration *plans = oa__arena_calloc(part->loader->arena, count, sizeof *plans);
    OA_TRY(oa__made(plans, err));
    for (size_t i = 0; i < count; i++) {
        plans[i] = (file_migration){.graph = part->builder->graph,
                                    .session_fields = session_fields,
                                    .first = plans,
                                    .next = i + 1 < count ? &plans[i + 1] : NULL};
        OA_TRY(load_migration(part, items->entries[i].node, &plans[i], err));
    }
    return OA_OK;
}
