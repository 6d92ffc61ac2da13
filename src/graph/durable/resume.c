/* Turns a stored record into a place to go on from: checks it, migrates its states, and takes in a
 * signal. admit.c calls it for every resume and fork. It assumes nothing of the record, which may
 * come from any store. */
#include "graph/durable/resume.h"

#include "base/error.h"
#include "base/suggest.h"
#include "graph/calls/labels.h"
#include "graph/durable/record.h"
#include "schema/schema.h"

void oa__resume_point_clear(oa__resume_point *point) {
    oa_value_free(point->frames);
    oa_value_free(point->states);
    oa_value_free(point->signal);
}

/* Gives a failure the category under which resuming refuses it. */
static oa_status refuse(oa_status status, const char *category, const char *what, oa_error **err) {
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    OA_AUTO(oa_error) cause = OA_MOVE(*err);
    oa_error_options options = {.cause = cause, .fields = oa_error_fields(cause)};
    return oa__fail_as(err, category, &options, "%s: %s", what, oa_error_summary(cause));
}

static oa_status check_waiting(const oa_value *record, const oa_invoke_options *options,
                               oa_error **err) {
    const oa_value *status = oa_value_get(record, "status");
    if (oa__record_status(record) != OA__RUN_SUSPENDED)
        return oa__fail_as(err, "suspension_record_invalid", NULL,
                           "run \"%.200s\" is not waiting for a signal: its status is %s%s",
                           options->resume,
                           oa_value_string(status) ? oa_value_string(status) : "unknown",
                           oa__record_status(record) == OA__RUN_COMPLETED
                               ? ""
                               : "; if it has stopped, resume it without one");
    const oa_value *awaited = oa_value_get(oa_value_get(record, "suspension"), "signal_id");
    if (options->signal_id && !oa__value_is(awaited, options->signal_id))
        return oa__fail_as(err, "suspension_record_invalid", NULL,
                           "the signal is stale: run \"%.200s\" is waiting for \"%s\"",
                           options->resume,
                           oa_value_string(awaited) ? oa_value_string(awaited) : "");
    return OA_OK;
}

/* An evaluation's run may be a copy of a real one. Approving it would do the real thing twice. */
static oa_status check_may_continue(const oa_value *record, const oa_invoke_options *options,
                                    oa_error **err) {
    if (!oa__is_evaluation_run(record) || oa_value_get(options->labels, OA__LABEL_SAMPLE))
        return OA_OK;
    return oa__fail_as(
        err, options->signal ? "suspension_record_invalid" : "checkpoint_record_invalid", NULL,
        "run \"%.200s\" is an evaluation's, and only `oa eval` continues it: give "
        "that --approve TOOL or --retry-failed, or fork the run",
        options->resume);
}

static oa_status refuse_damage(oa_status status, oa_error **err) {
    return refuse(status, "checkpoint_record_invalid", "the saved run is damaged", err);
}

oa_status oa__resume_load(const oa_graph *graph, const oa_invoke_options *options,
                          oa_value **record, oa_error **err) {
    if (graph->checkpointer)
        OA_TRY(oa_store_load_run(graph->checkpointer, options->resume, record, err));
    if (!*record) {
        oa_error_options absent = {.category = options->signal ? "suspension_record_invalid"
                                                               : "checkpoint_not_found"};
        return oa_fail_with(err, OA_ERR_NOT_FOUND, &absent, "there is no run \"%.200s\"%s",
                            options->resume,
                            graph->checkpointer ? " in the store" : ": the graph has no store");
    }
    OA_TRY(refuse_damage(oa__record_check(*record, err), err));
    OA_TRY(check_may_continue(*record, options, err));
    return options->signal ? check_waiting(*record, options, err) : OA_OK;
}

/* A record without frames goes on after its last completed position. */
static oa_status infer_frames(const oa_graph *graph, const oa_value *record, oa_value **frames,
                              oa_error **err) {
    const oa_value *positions = oa_value_get(record, "completed_positions");
    const oa_value *last = oa_value_at(positions, oa_value_count(positions) - 1);
    const oa_value *enclosing = oa_value_get(last, "namespace");
    for (size_t i = 0; i <= oa_value_count(enclosing); i++) {
        const oa_value *node = oa_value_at(enclosing, i);
        bool after = !node && last;
        if (!node)
            node = last ? oa_value_get(last, "node_name") : graph->entry->name;
        OA_TRY(oa_value_append_take(frames, OA_TEMP(oa__record_frame(node, after, 0)), err));
    }
    return OA_OK;
}

typedef struct levels {
    oa_migration items[OA_GRAPH_MAX_DEPTH];
    size_t count;
} levels;

static void levels_clear(levels *saved) {
    for (size_t i = 0; i < saved->count; i++) {
        oa_value_free(saved->items[i].state);
        oa_value_free(saved->items[i].node);
    }
}

static oa_status read_levels(const oa_value *record, const oa_value *frames, levels *saved,
                             oa_error **err) {
    const oa_value *parent_states = oa_value_get(record, "parent_states");
    size_t count = oa_value_count(frames);
    if (oa_value_kind(frames) != OA_KIND_LIST || count > OA_GRAPH_MAX_DEPTH ||
        count != oa_value_count(parent_states) + 1)
        return oa_fail(err, OA_ERR_INVALID, "it does not have one state for each frame");
    for (size_t i = 0; i < count; i++) {
        const oa_value *state =
            i + 1 < count ? oa_value_at(parent_states, i) : oa_value_get(record, "state");
        const oa_value *node = oa_value_get(oa_value_at(frames, i), "node");
        if (oa_value_kind(state) != OA_KIND_MAP || !oa_value_string(node))
            return oa_fail(err, OA_ERR_INVALID, "frame %zu lacks its state or its node", i);
        saved->items[saved->count++] = (oa_migration){i, oa_value_ref(state), oa_value_ref(node)};
    }
    return OA_OK;
}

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

/* It stops at a level that is not in the graph, which fit_levels() then refuses. */
static oa_status change_levels(const oa_graph *graph, const oa_value *changes, oa__files *files,
                               levels *saved, oa_error **err) {
    if (oa_value_kind(changes) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the fields to set must be a map, not %s",
                       oa_kind_name(oa_value_kind(changes)));
    OA_AUTO(oa_value) known = NULL;
    for (size_t i = 0; graph && i < saved->count; i++) {
        OA_AUTO(oa_value) admitted = oa_value_ref(changes);
        OA_TRY(oa__state_change_files(&graph->fields, &admitted, oa__files_admit, files, err));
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

static oa_status fit_levels(oa__resume_point *point, const oa_graph *graph, const levels *saved,
                            oa_error **err) {
    for (size_t i = 0; i < saved->count; i++) {
        const char *name = oa_value_string(saved->items[i].node);
        const oa__node *node = oa__graph_node(graph, name);
        bool encloses = i + 1 < saved->count;
        if (!node || (encloses && node->kind != OA_SCOPE_SUBGRAPH))
            return oa_fail(err, OA_ERR_INVALID, "it stands at \"%s\", which is no longer a %s",
                           name ? name : "", node ? "subgraph" : "node");
        OA_AUTO(oa_value) state = NULL;
        OA_AUTO(oa_value) frame = oa_value_ref(oa_value_at(point->frames, i));
        OA_TRY(oa__state_new(&graph->fields, saved->items[i].state, &state, err));
        OA_TRY(oa_value_append(&point->states, state, err));
        OA_TRY(oa_value_set(&frame, "node", node->name, err));
        OA_TRY(oa_value_set_at(&point->frames, i, frame, err));
        if (encloses)
            graph = node->child_defs[0].graph;
    }
    return OA_OK;
}

oa_status oa__resume_point_read(oa__resume_point *point, const oa_graph *graph,
                                const oa_value *record, const oa_value *changes,
                                size_t *migrations_run, oa_error **err) {
    const oa_value *frames = oa_value_get(record, "frames");
    if (oa_value_count(frames) > 0)
        point->frames = oa_value_ref(frames);
    else
        OA_TRY(infer_frames(graph, record, &point->frames, err));
    const oa_value *signal = oa_value_get(record, "signal");
    point->signal = oa_value_kind(signal) == OA_KIND_NULL ? NULL : oa_value_ref(signal);

    __attribute__((cleanup(levels_clear))) levels saved = {.count = 0};
    OA_TRY(refuse_damage(read_levels(record, point->frames, &saved, err), err));
    OA_TRY(oa__migrations_run(&graph->migrations, oa_value_get(record, "schema_version"),
                              graph->schema_version, saved.items, saved.count, migrations_run,
                              err));
    point->outdated_results = saved.items[saved.count - 1].outdates_results;
    if (changes) {
        OA_TRY(change_levels(graph, changes, point->files, &saved, err));
        return refuse(fit_levels(point, graph, &saved, err), "state_validation_error",
                      "the fork's state does not fit the graph", err);
    }
    const oa_value *fingerprint = oa_value_get(record, "fingerprint");
    bool changed = fingerprint &&
                   !oa_value_equal(fingerprint, oa_value_get(graph->description, "fingerprint"));
    return refuse(fit_levels(point, graph, &saved, err), "checkpoint_record_invalid",
                  changed ? "the graph has changed, and the saved run does not fit it"
                          : "the saved run does not fit the graph",
                  err);
}

oa_status oa_graph_check_record(const oa_graph *graph, const oa_value *record, oa_error **err) {
    __attribute__((cleanup(oa__resume_point_clear))) oa__resume_point point = {0};
    OA_AUTO(oa_error) error = NULL;
    size_t migrations_run = 0;
    if (refuse_damage(oa__record_check(record, &error), &error) ||
        oa__resume_point_read(&point, graph, record, NULL, &migrations_run, &error))
        return oa__fail_again(err, error);
    return OA_OK;
}

/* Sets a field in the innermost state that declares it. */
static oa_status merge_entry(oa__resume_point *point, const oa_graph *graph, const oa_value *name,
                             const oa_value *value, oa_error **err) {
    const oa_graph *owner = NULL;
    size_t level = 0;
    for (size_t i = 0; i < oa_value_count(point->frames); i++) {
        if (i > 0) {
            const oa_value *node = oa_value_get(oa_value_at(point->frames, i - 1), "node");
            graph = oa__graph_node(graph, oa_value_string(node))->child_defs[0].graph;
        }
        if (oa__fields_find(&graph->fields, name) != OA__NOT_FOUND) {
            owner = graph;
            level = i;
        }
    }
    if (!owner)
        return oa__state_undeclared(name, err);
    /* The signal is saved too, so it gets the file in place of its path or its bytes. */
    OA_AUTO(oa_value) entry = oa_value_new_map();
    OA_TRY(oa_value_put(&entry, name, value, err));
    OA_TRY(oa__state_change_files(&owner->fields, &entry, oa__files_admit, point->files, err));
    OA_TRY(oa_value_extend(&point->signal, entry, err));
    value = oa_value_at(entry, 0);
    OA_AUTO(oa_value) state = oa_value_ref(oa_value_at(point->states, level));
    OA_TRY(
        oa__state_set(&owner->fields, &state, oa__fields_find(&owner->fields, name), value, err));
    return oa_value_set_at(&point->states, level, state, err);
}

static oa_status take_signal(oa__resume_point *point, const oa_graph *graph,
                             const oa_value *suspension, const oa_value *signal, oa_error **err) {
    if (oa_value_kind(signal) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "expected a map, got %s",
                       oa_kind_name(oa_value_kind(signal)));
    const oa_value *document = oa_value_get(suspension, "schema");
    if (oa_value_kind(document) != OA_KIND_NULL) {
        OA_AUTO(oa__schema) schema = NULL;
        OA_TRY(oa__schema_compile(document, &schema, err));
        OA_TRY(oa__schema_validate(schema, signal, err));
    }
    oa__value_assign(&point->signal, signal);
    if (!oa_value_bool(oa_value_get(suspension, "merge_signal")))
        return OA_OK;
    for (size_t i = 0; i < oa_value_count(signal); i++)
        OA_TRY(merge_entry(point, graph, oa_value_key_at(signal, i), oa_value_at(signal, i), err));
    return OA_OK;
}

oa_status oa__resume_point_signal(oa__resume_point *point, const oa_graph *graph,
                                  const oa_value *record, const oa_value *signal, oa_error **err) {
    return refuse(take_signal(point, graph, oa_value_get(record, "suspension"), signal, err),
                  "suspension_resume_payload_invalid", "the signal does not fit", err);
}

oa_status oa__resume_point_write(const oa__resume_point *point, oa_value **record, oa_error **err) {
    OA_TRY(oa__record_set_place(record, point->frames, point->states, err));
    if (point->outdated_results)
        OA_TRY(oa__record_set_fan_outs(record, NULL, err));
    return oa__record_set_signal(record, point->signal, err);
}
