/* Keeps the entry of a fan-out or a branches node in the run record as its children move, and reads
 * their results and places back on a resume. fan_out.c, branches.c and the journal call it from
 * each child's thread, so it takes the journal's lock. */
#include "graph/durable/progress.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/durable/child_tree.h"
#include "graph/durable/journal.h"
#include "graph/durable/record.h"

#define BASIS_BYTES 16

void oa__result_clear(oa__result *result) {
    oa_value_free(result->value);
    oa_value_free(result->extras);
}

void oa__progress_clear(oa__progress *progress) {
    oa_value_free(progress->earlier);
    oa_value_free(progress->name);
    oa_value_free(progress->namespace);
    oa_value_free(progress->lineage);
    oa_value_free(progress->basis);
}

static const oa_value *entries_of(const oa__journal *journal) {
    const oa_value *entries = oa_value_get(journal->record, "fan_out_progress");
    return oa_value_kind(entries) == OA_KIND_LIST ? entries : NULL;
}

static bool is_tree(const oa__progress *progress) {
    return progress->journal->invocation->keeps_tree;
}

static bool lies_in_child(const oa__progress *progress) {
    return is_tree(progress) && progress->task->parent;
}

static size_t find_entry(const oa__progress *progress) {
    const oa_value *entries = entries_of(progress->journal);
    for (size_t i = 0; i < oa_value_count(entries); i++)
        if (oa_value_equal(oa_value_get(oa_value_at(entries, i), "basis"), progress->basis))
            return i;
    return OA__NOT_FOUND;
}

/* An entry that another implementation wrote has no basis, and is known by its place alone. */
static size_t find_entry_by_place(const oa__progress *progress) {
    const oa_value *entries = entries_of(progress->journal);
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const oa_value *entry = oa_value_at(entries, i);
        const oa_value *lineage = oa_value_get(entry, "enclosing_fan_out_lineage");
        if (!oa_value_get(entry, "basis") &&
            oa_value_equal(oa_value_get(entry, "fan_out_node_name"), progress->name) &&
            oa_value_equal(oa_value_get(entry, "namespace"), progress->namespace) &&
            (oa_value_count(lineage) ? oa_value_equal(lineage, progress->lineage)
                                     : oa_value_count(progress->lineage) == 0))
            return i;
    }
    return OA__NOT_FOUND;
}

static const oa_value *instance_at(const oa__progress *progress, size_t index);
static oa_status put_instance(const oa__progress *progress, size_t index, oa_value *instance,
                              oa_error **err);

static const oa_value *entry_of(const oa__progress *progress) {
    if (lies_in_child(progress))
        return oa_value_get(instance_at(progress->task->progress, progress->task->index), "inner");
    return oa_value_at(entries_of(progress->journal), find_entry(progress));
}

/* Replaces an item of the flat list, or adds one if `at` is OA__NOT_FOUND. */
static oa_status put_in_list(oa__journal *journal, size_t at, const oa_value *entry,
                             oa_error **err) {
    OA_AUTO(oa_value) entries = oa_value_ref(entries_of(journal));
    OA_TRY(at == OA__NOT_FOUND ? oa_value_append(&entries, entry, err)
                               : oa_value_set_at(&entries, at, entry, err));
    return oa__record_set_fan_outs(&journal->record, entries, err);
}

static oa_status put_entry(const oa__progress *progress, const oa_value *entry, oa_error **err) {
    if (!lies_in_child(progress))
        return put_in_list(progress->journal, find_entry(progress), entry, err);
    const oa__task *task = progress->task;
    OA_AUTO(oa_value) child = oa_value_ref(instance_at(task->progress, task->index));
    OA_TRY(oa_value_set(&child, "inner", entry, err));
    return put_instance(task->progress, task->index, OA_MOVE(child), err);
}

static const oa_value *instance_at(const oa__progress *progress, size_t index) {
    return oa_value_at(oa_value_get(entry_of(progress), "instances"), index);
}

/* Each part is taken out of the one around it while it changes. Unless a save holds it too, it then
 * has one owner, and changes in place. So the path is copied once for each save, not for each
 * child. */
static oa_status put_listed_instance(const oa__progress *progress, size_t index,
                                     const oa_value *instance, oa_error **err) {
    oa_value **record = &progress->journal->record;
    size_t at = find_entry(progress);
    OA_AUTO(oa_value) entries = oa_value_ref(entries_of(progress->journal));
    OA_AUTO(oa_value) entry = oa_value_ref(oa_value_at(entries, at));
    OA_AUTO(oa_value) instances = oa_value_ref(oa_value_get(entry, "instances"));
    /* An earlier change failed halfway. */
    if (!instances)
        return oa__nomem(err);
    OA_TRY(oa__record_set_fan_outs(record, NULL, err));
    OA_TRY(oa_value_set_at(&entries, at, oa_value_new_null(), err));
    OA_TRY(oa_value_set(&entry, "instances", oa_value_new_null(), err));
    OA_TRY(oa_value_set_at(&instances, index, instance, err));
    OA_TRY(oa_value_set(&entry, "instances", instances, err));
    OA_TRY(oa_value_set_at(&entries, at, entry, err));
    return oa__record_set_fan_outs(record, entries, err);
}

/* Takes `instance`. */
static oa_status put_instance(const oa__progress *progress, size_t index, oa_value *instance,
                              oa_error **err) {
    OA_AUTO(oa_value) taken = instance;
    if (!lies_in_child(progress))
        return put_listed_instance(progress, index, taken, err);
    OA_AUTO(oa_value) entry = oa_value_ref(entry_of(progress));
    OA_AUTO(oa_value) instances = oa_value_ref(oa_value_get(entry, "instances"));
    OA_TRY(oa_value_set_at(&instances, index, taken, err));
    OA_TRY(oa_value_set(&entry, "instances", instances, err));
    return put_entry(progress, entry, err);
}

/* The lineage of a fan-out inside instance `index`. */
static oa_status lineage_inside(const oa__progress *progress, size_t index, oa_value **out,
                                oa_error **err) {
    *out = oa_value_ref(progress->lineage);
    oa_value *link =
        oa_value_pack("{s:v, s:v, s:I}", "namespace", progress->namespace, "fan_out_node_name",
                      progress->name, "fan_out_index", (int64_t)index);
    return oa_value_append_take(out, &link, err);
}

static oa_status identify(oa__progress *progress, const oa__dispatch *dispatch,
                          const oa_value *items, const oa_value *first_state, size_t count,
                          oa_error **err) {
    oa__task *task = dispatch->task;
    progress->name = oa_value_ref(dispatch->node_name);
    OA_TRY(oa__made(progress->namespace = oa__frame_namespace(dispatch->frame), err));
    if (!task->progress) {
        /* The record's own frames and state say which fan-out this is, and what it was given. */
        progress->lineage = oa_value_new_list();
        return oa__made(progress->basis = oa_value_new_string("outermost"), err);
    }
    OA_TRY(lineage_inside(task->progress, task->index, &progress->lineage, err));
    const oa_value *parts[] = {task->progress->basis, progress->namespace, progress->name, items,
                               first_state};
    OA__BUFFER(text);
    oa__buffer_format(&text, "%zu %ju %zu ", task->index, (uintmax_t)task->fan_outs++, count);
    for (size_t i = 0; i < sizeof parts / sizeof(oa_value *); i++)
        oa__json_write(&text, parts[i], 0);
    OA_TRY(oa__buffer_check(&text, err));
    uint8_t digest[OA__SHA256_BYTES];
    char hex[2 * BASIS_BYTES + 1];
    oa__sha256(text.bytes, text.length, digest);
    oa__hex_encode(digest, BASIS_BYTES, hex);
    return oa__made(progress->basis = oa_value_new_string(hex), err);
}

/* These two give NULL if memory ran out. */

static oa_value *not_started(void) {
    return oa_value_pack("{s:s, s:b}", "state", "not_started", "result_is_error", false);
}

static oa_value *new_entry(const oa__progress *progress, size_t count) {
    OA_AUTO(oa_value) unbegun = not_started();
    oa_value *instances = oa_value_new_list();
    for (size_t i = 0; i < count; i++)
        oa__list_push(&instances, oa_value_ref(unbegun));
    if (lies_in_child(progress))
        return oa_value_pack("{s:t}", "instances", instances);
    return oa_value_pack("{s:v, s:v, s:v, s:v, s:I, s:t}", "basis", progress->basis,
                         "fan_out_node_name", progress->name, "namespace", progress->namespace,
                         "enclosing_fan_out_lineage", progress->lineage, "instance_count",
                         (int64_t)count, "instances", instances);
}

/* Branches are known by their names, since the graph may have been edited. */
static oa_status match_branches(const oa__node *node, oa_value **entry, oa_error **err) {
    const oa_value *saved_names = oa_value_get(*entry, "branches");
    oa_value *names = oa_value_new_list();
    oa_value *children = oa_value_new_list();
    for (size_t i = 0; i < node->child_def_count; i++) {
        const oa_value *saved = NULL;
        for (size_t j = 0; j < oa_value_count(saved_names); j++)
            if (oa_value_equal(oa_value_at(saved_names, j), node->child_defs[i].name))
                saved = oa_value_at(oa_value_get(*entry, "instances"), j);
        oa__list_push(&names, oa_value_ref(node->child_defs[i].name));
        oa__list_push(&children, saved ? oa_value_ref(saved) : not_started());
    }
    oa__map_put(entry, "branches", names);
    oa__map_put(entry, "instances", children);
    return oa__made(*entry, err);
}

/* Notes the place of the node, and gives the entry that an earlier invocation left for it, if any.
 * `*at` is where the flat list has that one. */
static oa_status take_place(const oa__progress *progress, const oa__dispatch *dispatch, size_t *at,
                            oa_value **earlier, oa_error **err) {
    oa__journal *journal = progress->journal;
    oa__task *task = dispatch->task;
    bool restored = task->restored;
    task->restored = false;
    if (!task->parent) {
        if (!restored)
            OA_TRY(oa__record_set_fan_outs(&journal->record, NULL, err));
        OA_TRY(oa__journal_place(journal, dispatch->frame, false, err));
    } else if (is_tree(progress)) {
        *earlier = restored ? oa_value_ref(entry_of(progress)) : NULL;
        OA_TRY(oa__progress_note_place(task, dispatch->frame, false, err));
    }
    if (*earlier || !progress->basis)
        return OA_OK;
    *at = find_entry(progress);
    if (*at == OA__NOT_FOUND)
        *at = find_entry_by_place(progress);
    *earlier = oa_value_ref(oa_value_at(entries_of(journal), *at));
    return OA_OK;
}

static oa_status enter(oa__progress *progress, const oa__dispatch *dispatch, size_t count,
                       oa_error **err) {
    const oa__node *node = dispatch->frame->node;
    bool has_branches = node->kind == OA_SCOPE_BRANCHES;
    size_t at = OA__NOT_FOUND;
    OA_AUTO(oa_value) entry = NULL;
    OA_TRY(take_place(progress, dispatch, &at, &entry, err));
    bool adopts = entry && has_branches == (oa_value_get(entry, "branches") != NULL);
    if (!adopts) {
        oa_value_free(entry);
        OA_TRY(oa__made(entry = new_entry(progress, count), err));
    }
    if (has_branches)
        OA_TRY(match_branches(node, &entry, err));
    const oa_value *instances = oa_value_get(entry, "instances");
    if (oa_value_kind(instances) != OA_KIND_LIST || oa_value_count(instances) != count)
        return oa__fail_as(err, "checkpoint_record_invalid", NULL,
                           "fan-out \"%s\" was saved with %zu instances and now has %zu",
                           oa_value_string(node->name), oa_value_count(instances), count);
    progress->earlier = adopts ? oa_value_ref(instances) : NULL;
    if (lies_in_child(progress))
        return put_entry(progress, entry, err);
    OA_TRY(oa_value_set(&entry, "basis", progress->basis, err));
    if (is_tree(progress))
        OA_TRY(oa_value_set(&entry, "tree", oa_value_new_bool(true), err));
    return put_in_list(progress->journal, at, entry, err);
}

/* A tree has nested entries in the flat list only if the run began without OA_RESUME_TREE. */
static bool needs_basis(const oa__progress *progress) {
    if (!lies_in_child(progress))
        return true;
    OA__LOCKED(&progress->journal->lock);
    return progress->task->progress->basis && oa_value_count(entries_of(progress->journal)) > 1;
}

oa_status oa__progress_begin(oa__progress *progress, const oa__dispatch *dispatch,
                             const oa_value *items, const oa_value *first_state, size_t count,
                             oa_error **err) {
    oa__journal *journal = dispatch->frame->invocation->journal;
    if (!journal || (dispatch->task->parent && !dispatch->task->progress))
        return OA_OK;
    progress->journal = journal;
    progress->task = dispatch->task;
    if (needs_basis(progress))
        OA_TRY(identify(progress, dispatch, items, first_state, count, err));
    OA__LOCKED(&journal->lock);
    return oa__journal_changed(journal, enter(progress, dispatch, count, err), err);
}

oa__result oa__progress_earlier_result(const oa__progress *progress, size_t index) {
    const oa_value *child = oa_value_at(progress->earlier, index);
    if (!child || !oa__tree_is_completed(child))
        return (oa__result){0};
    return (oa__result){oa_value_ref(oa_value_get(child, "result")),
                        oa_value_ref(oa_value_get(child, "extra_outputs")),
                        oa_value_bool(oa_value_get(child, "result_is_error"))};
}

const oa_value *oa__progress_earlier_wait(const oa__progress *progress, size_t index) {
    return progress && progress->earlier
               ? oa__tree_blocking_wait(oa_value_at(progress->earlier, index))
               : NULL;
}

/* resume.c has checked the frames, unless the record put this entry at the wrong node. */
static oa_status restore_states(const oa_value *outer, const oa_graph *graph,
                                oa__resume_point *point, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(point->frames); i++) {
        const oa_value *frame = oa_value_at(point->frames, i);
        const oa__node *node =
            graph ? oa__graph_node(graph, oa_value_string(oa_value_get(frame, "node"))) : NULL;
        if (!node)
            return oa__fail_as(err, "checkpoint_record_invalid", NULL,
                               "a saved instance or branch does not fit the graph");
        OA_AUTO(oa_value) saved = NULL;
        OA_AUTO(oa_value) state = NULL;
        OA_TRY(oa__tree_get_state(frame, outer, &saved, err));
        OA_TRY(oa__state_new(&graph->fields, saved, &state, err));
        OA_TRY(oa_value_append(&point->states, state, err));
        outer = state;
        graph = node->kind == OA_SCOPE_SUBGRAPH ? node->child_defs[0].graph : NULL;
    }
    return OA_OK;
}

oa_status oa__progress_restore(oa__task *task, const oa__frame *frame, const oa_graph *graph,
                               oa__resume_point *point, oa_error **err) {
    if (!task->progress || !task->progress->earlier)
        return OA_OK;
    const oa_value *child = oa_value_at(task->progress->earlier, task->index);
    const oa_value *metadata = oa__field(child, "metadata");
    if (metadata) {
        OA_TRY(oa_metadata_check(metadata, err));
        OA_TRY(oa_value_extend(&task->metadata.live, metadata, err));
        OA_TRY(oa_value_extend(&task->metadata.added, metadata, err));
    }
    point->signal = oa_value_ref(oa__field(child, "signal"));
    if (oa_value_count(oa_value_get(child, "frames")) == 0)
        return OA_OK;
    point->frames = oa_value_ref(oa_value_get(child, "frames"));
    point->depth = frame->depth + 1;
    OA_TRY(restore_states(frame->state, graph, point, err));
    task->resume = point;
    task->restored = oa__field(child, "inner") != NULL;
    return OA_OK;
}

oa_status oa__progress_start(oa__progress *progress, size_t index, oa_error **err) {
    /* In a tree, a child that has no place yet starts from its beginning in any case. */
    if (!progress || is_tree(progress))
        return OA_OK;
    oa_value *instance = oa_value_pack("{s:s, s:b, s:[]}", "state", "in_flight", "result_is_error",
                                       false, "completed_inner_positions");
    OA__LOCKED(&progress->journal->lock);
    return oa__journal_changed(progress->journal, put_instance(progress, index, instance, err),
                               err);
}

static oa_status list_own_frames(const oa__frame *frame, bool after, oa_value **frames,
                                 oa_error **err) {
    if (frame->parent->task == frame->task)
        OA_TRY(list_own_frames(frame->parent, false, frames, err));
    OA_AUTO(oa_value) saved = oa__record_frame(frame->node->name, after, frame->steps);
    OA_TRY(oa__made(saved, err));
    OA_TRY(oa__tree_put_state(&saved, frame->state, frame->parent->state, err));
    return oa_value_append(frames, saved, err);
}

/* The task around this one is waiting for it, so its metadata does not change. */
static oa_status list_own_metadata(const oa__task *task, oa_value **own, oa_error **err) {
    const oa_value *live = task->metadata.live;
    const oa_value *given = task->parent->metadata.live;
    for (size_t i = 0; live != given && i < oa_value_count(live); i++)
        if (oa_value_find(given, oa_value_key_at(live, i)) != oa_value_at(live, i))
            OA_TRY(oa_value_put(own, oa_value_key_at(live, i), oa_value_at(live, i), err));
    return OA_OK;
}

oa_status oa__progress_note_place(const oa__task *task, const oa__frame *frame, bool after,
                                  oa_error **err) {
    OA_AUTO(oa_value) frames = NULL;
    OA_AUTO(oa_value) metadata = NULL;
    OA_AUTO(oa_value) wait = oa_value_ref(task->suspension);
    if (frame->task == task)
        OA_TRY(list_own_frames(frame, after, &frames, err));
    OA_TRY(list_own_metadata(task, &metadata, err));
    if (wait)
        OA_TRY(oa_value_set(&wait, "epoch", oa_value_get(task->progress->journal->record, "epoch"),
                            err));
    return put_instance(task->progress, task->index,
                        oa_value_pack("{s:s, s:v?, s:v?, s:v?}", "state", "in_flight", "frames",
                                      frames, "metadata", metadata, "suspension", wait),
                        err);
}

oa_status oa__progress_note_position(const oa__task *task, oa_value **position, oa_error **err) {
    OA_TRY(oa_value_set_take(position, "fan_out_index",
                             OA_TEMP(oa_value_new_int((int64_t)task->index)), err));
    OA_AUTO(oa_value) instance = oa_value_ref(instance_at(task->progress, task->index));
    OA_AUTO(oa_value) positions = oa_value_ref(oa_value_get(instance, "completed_inner_positions"));
    OA_TRY(oa_value_append(&positions, *position, err));
    OA_TRY(oa_value_set(&instance, "completed_inner_positions", positions, err));
    return put_instance(task->progress, task->index, OA_MOVE(instance), err);
}

static bool lies_within(const oa_value *entry, const oa_value *lineage) {
    const oa_value *its = oa_value_get(entry, "enclosing_fan_out_lineage");
    for (size_t i = oa_value_count(lineage); i-- > 0;)
        if (!oa_value_equal(oa_value_at(its, i), oa_value_at(lineage, i)))
            return false;
    return true;
}

/* The last entry fills each gap, so that the store sees few of them move. */
static oa_status drop_nested_entries(const oa__progress *progress, size_t index, oa_error **err) {
    OA_AUTO(oa_value) entries = oa_value_ref(entries_of(progress->journal));
    size_t count = oa_value_count(entries);
    if (count <= 1 || !progress->basis)
        return OA_OK;
    OA_AUTO(oa_value) lineage = NULL;
    OA_TRY(lineage_inside(progress, index, &lineage, err));
    for (size_t i = count; i-- > 0;) {
        if (!lies_within(oa_value_at(entries, i), lineage))
            continue;
        OA_AUTO(oa_value) last = oa_value_ref(oa_value_at(entries, --count));
        OA_TRY(oa_value_set_at(&entries, i, last, err));
    }
    OA_TRY(oa_value_slice(&entries, 0, count, err));
    return oa__record_set_fan_outs(&progress->journal->record, entries, err);
}

static oa_status put_result(const oa__progress *progress, size_t index, oa_value *instance,
                            oa_error **err) {
    OA_TRY(put_instance(progress, index, instance, err));
    OA_TRY(drop_nested_entries(progress, index, err));
    bool is_kept = is_tree(progress) || !progress->task->parent;
    return is_kept ? oa__record_advance(&progress->journal->record, err) : OA_OK;
}

static oa_status keep_result(const oa__progress *progress, size_t index, const oa__result *result,
                             bool saves, oa_error **err) {
    if (!progress)
        return OA_OK;
    oa__journal *journal = progress->journal;
    oa_value *instance =
        oa_value_pack("{s:s, s:b, s:v, s:v?}", "state", "completed", "result_is_error",
                      result->is_error, "result", result->value, "extra_outputs", result->extras);
    OA__LOCKED(&journal->lock);
    OA_TRY(oa__journal_add_entry(journal, result->step, err));
    OA_TRY(oa__journal_changed(journal, put_result(progress, index, instance, err), err));
    return saves ? oa__journal_commit(journal, OA_SAVE_INSTANCE_STEP, err) : OA_OK;
}

oa_status oa__progress_complete(oa__progress *progress, size_t index, const oa__result *result,
                                oa_error **err) {
    return keep_result(progress, index, result, true, err);
}

oa_status oa__progress_note_result(oa__progress *progress, size_t index, const oa__result *result,
                                   oa_error **err) {
    return keep_result(progress, index, result, false, err);
}
