/* Finds in a run's history where a fork of it begins. invoke.c calls it, and then goes on from the
 * result as it does from a stored record. It only reads the original, which may still be live. */
#include "graph/history/fork.h"

#include "base/error.h"
#include "base/value/builders.h"
#include "graph/durable/record.h"
#include "graph/durable/resume.h"
#include "graph/history/change.h"
#include "graph/history/node_path.h"
#include "graph/history/walk.h"

typedef struct search {
    oa_value *path;        /* of the node */
    const oa_graph *graph; /* that holds it; NULL if only a migration knows the name */
    int64_t steps;         /* that have been seen of this run */
    int64_t max_steps;     /* of a run that was forked, those that its fork built on */

    /* Where the run last came to the node. It may try several times, or wait, before it leaves, and
     * a signal may change the states meanwhile. So only the first sight of a visit counts. */
    oa_value *visit;
    bool visiting;

    /* Where it would have come to a node that has been added since. */
    oa_value *approach;
    oa_value *left; /* the path of a node that leads there, while its outcome is yet to be seen */
} search;

static void search_clear(search *self) {
    oa_value_free(self->path);
    oa_value_free(self->visit);
    oa_value_free(self->approach);
    oa_value_free(self->left);
}

/* `steps` is how many lead up to the place. */
static oa_status keep(oa_value **place, int64_t steps, const oa_value *states, const oa_value *save,
                      const oa_value *earlier, oa_error **err) {
    oa_value_free(*place);
    *place = oa_value_pack("{s:I, s:v, s:v, s:v}", "steps", steps, "states", states, "save", save,
                           "earlier", earlier);
    return oa__made(*place, err);
}

static bool leads_to_node(const search *self, const oa_value *path) {
    size_t depth = oa_value_count(self->path) - 1;
    if (!self->graph || oa_value_count(path) != depth + 1 ||
        oa__common_items(path, self->path) < depth)
        return false;
    const oa__node *node = oa__graph_node(self->graph, oa_value_string(oa_value_at(path, depth)));
    return node && !node->edge.route && node->edge.next &&
           oa_value_equal(node->edge.next->name, oa_value_at(self->path, depth));
}

static bool is_entry(const search *self) {
    return self->graph && oa_value_count(self->path) == 1 &&
           oa_value_equal(self->graph->entry->name, oa_value_at(self->path, 0));
}

static oa_status note_approach(search *self, const oa__past_step *step, oa_error **err) {
    if (oa__field_is(step->shown, "kind", "start") && is_entry(self) &&
        !oa_value_get(oa_value_get(step->save, "labels"), "forked_from"))
        return keep(&self->approach, self->steps, step->after, step->save, step->earlier, err);
    if (self->left && step->before) {
        OA_AUTO(oa_value) left = OA_MOVE(self->left);
        /* The same node again is a pause that was cancelled, and so was never passed. */
        if (oa__common_items(left, step->path) + 1 == oa_value_count(left))
            OA_TRY(keep(&self->approach, self->steps - 1, step->before, step->save, step->earlier,
                        err));
    }
    if (!step->leaves_path || !leads_to_node(self, step->path))
        return OA_OK;
    if (step->after)
        return keep(&self->approach, self->steps, step->after, step->save, step->save, err);
    oa__value_assign(&self->left, step->path);
    return OA_OK;
}

static oa_status note_step(const oa__past_step *step, void *data, oa_error **err) {
    search *self = data;
    if (self->steps == self->max_steps)
        return OA_OK;
    self->steps++;
    OA_TRY(note_approach(self, step, err));
    if (!step->path)
        return OA_OK;
    size_t length = oa_value_count(self->path);
    bool inside = oa__common_items(self->path, step->path) == length;
    if (inside && step->before && !self->visiting) {
        OA_TRY(keep(&self->visit, self->steps - 1, step->before, step->save, step->earlier, err));
        self->visiting = oa_value_count(step->before) >= length;
    }
    if (!inside || (step->leaves_path && oa_value_count(step->path) == length))
        self->visiting = false;
    return OA_OK;
}

/* A node that a migration renames goes by its old name in the history, so that name will do. */
static oa_status choose_node(search *self, const oa_graph *graph, const char *name,
                             oa_error **unknown, oa_error **err) {
    if (oa__node_path_find(graph, name, &self->path, unknown) == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (*unknown)
        return oa__made(self->path = oa__node_path_split(name), err);
    for (size_t i = 0; i + 1 < oa_value_count(self->path); i++)
        graph =
            oa__graph_node(graph, oa_value_string(oa_value_at(self->path, i)))->child_defs[0].graph;
    self->graph = graph;
    return OA_OK;
}

static oa_status make_origin(const search *self, const oa_graph *graph, const oa_value *place,
                             const oa_value *metadata, oa_value **out, oa_error **err) {
    const oa_value *save = oa_value_get(place, "save");
    const oa_value *earlier = oa_value_get(place, "earlier");
    OA_AUTO(oa_value) node = oa__node_path_join(self->path);
    OA_AUTO(oa_value) states = oa_value_ref(oa_value_get(place, "states"));
    OA_TRY(oa__made(node, err));
    if (oa_value_count(states) < oa_value_count(self->path))
        return oa_fail(err, OA_ERR_UNSUPPORTED,
                       "the state before \"%s\" is not on record: release 1.0.0, and a store with "
                       "no history, did not keep every step",
                       oa_value_string(node));
    OA_TRY(oa_value_slice(&states, 0, oa_value_count(self->path), err));
    OA_AUTO(oa_value) all = oa_value_ref(oa__field(earlier, "metadata"));
    OA_TRY(oa_value_extend(&all, metadata, err));
    OA_AUTO(oa_value) labels =
        oa_value_pack("{s:v, s:v, s:v}", "forked_from", oa_value_get(save, "run_id"), "forked_at",
                      node, "forked_after", oa_value_get(place, "steps"));
    OA_TRY(oa__made(labels, err));
    /* The state may hold canned replies, which must not pass for a model's. */
    OA_AUTO(oa_value) usage = oa_value_ref(graph->no_usage);
    oa__map_put_ref(&usage, "scripted", oa_value_get(oa_value_get(earlier, "usage"), "scripted"));
    OA_AUTO(oa_value) own = oa_value_pack("{s:v?, s:v, s:t}", "metadata", all, "labels", labels,
                                          "usage", OA_MOVE(usage));
    OA_TRY(oa__made(own, err));
    return oa__record_fork_origin(save, self->path, states, own, out, err);
}

static oa_status search_run(search *self, oa_store *store, const char *id, oa_value **last,
                            oa_error **err) {
    self->steps = 0;
    oa_value_free(OA_MOVE(self->left));
    OA_TRY(oa__history_walk(store, id, note_step, self, last, err));
    if (!self->left || self->steps == self->max_steps || oa_value_count(self->path) > 1 ||
        oa__record_status(*last) != OA__RUN_COMPLETED)
        return OA_OK;
    OA_AUTO(oa_value) states = oa_value_pack("[v]", oa__record_outermost_state(*last));
    OA_TRY(oa__made(states, err));
    return keep(&self->approach, self->steps, states, *last, *last, err);
}

static double started_at(const oa_value *record) {
    return oa_value_float(oa_value_get(record, "started_at"));
}

/* A fork's past goes on in its original, up to where the two parted. */
static oa_status search_lineage(search *self, oa_store *store, const char *id, oa_error **err) {
    OA_AUTO(oa_value) run = NULL;
    OA_TRY(search_run(self, store, id, &run, err));
    while (!self->visit && !self->approach) {
        OA_AUTO(oa_value) fork = OA_MOVE(run);
        OA_AUTO(oa_value) original = NULL;
        const oa_value *labels = oa_value_get(fork, "labels");
        id = oa_value_string(oa_value_get(labels, "forked_from"));
        if (id)
            OA_TRY(oa_store_load_run(store, id, &original, err));
        /* The original may have been pruned, and its id used again. */
        if (!original || started_at(original) >= started_at(fork))
            break;
        self->max_steps = oa_value_int(oa_value_get(labels, "forked_after"));
        OA_TRY(search_run(self, store, id, &run, err));
    }
    return OA_OK;
}

oa_status oa__fork_origin(const oa_graph *graph, const oa_invoke_options *options, oa_value **out,
                          oa_error **err) {
    if (!graph->checkpointer)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no run \"%.200s\": the graph has no store",
                       options->fork);
    __attribute__((cleanup(search_clear))) search self = {.max_steps = INT64_MAX};
    OA_AUTO(oa_error) unknown = NULL;
    OA_TRY(choose_node(&self, graph, options->fork_from, &unknown, err));
    OA_TRY(search_lineage(&self, graph->checkpointer, options->fork, err));
    const oa_value *place = self.visit ? self.visit : self.approach;
    const oa_value *version = oa_value_get(oa_value_get(place, "save"), "schema_version");
    if (unknown && (!place || oa_value_equal(version, graph->schema_version)))
        return oa__fail_again(err, unknown);
    if (!place)
        return oa_fail_with(
            err, OA_ERR_NOT_FOUND, &(oa_error_options){.category = OA__NODE_NOT_REACHED},
            "run \"%.200s\" never came to \"%.200s\"", options->fork, options->fork_from);
    return make_origin(&self, graph, place, options->metadata, out, err);
}

oa_status oa__fork_check(const oa_graph *graph, const oa_value *origin, oa_error **err) {
    __attribute__((cleanup(oa__resume_point_clear))) oa__resume_point point = {0};
    OA_AUTO(oa_error) error = NULL;
    size_t migrations_run = 0;
    if (oa__resume_point_read(&point, graph, origin, oa_value_new_map(), NULL, &migrations_run,
                              &error))
        return oa__fail_again(err, error);
    return OA_OK;
}

static int64_t steps_before(const oa_value *origin) {
    return oa_value_int(oa_value_get(oa_value_get(origin, "labels"), "forked_after"));
}

bool oa__fork_precedes(const oa_value *origin, const oa_value *other) {
    return started_at(origin) < started_at(other) ||
           (started_at(origin) <= started_at(other) && steps_before(origin) < steps_before(other));
}
