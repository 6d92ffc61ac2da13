/* Keeps a fan-out's entry in the run record as its instances start and finish, and reads finished
 * results back on a resume. fan_out.c calls it from each instance's thread, so it takes the
 * journal's lock. */
#include "graph/durable/progress.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/text.h"
#include "base/thread.h"
#include "graph/durable/journal.h"
#include "graph/durable/record.h"

#define BASIS_BYTES 16

void oa__result_clear(oa__result *result) {
    oa_value_free(result->value);
    oa_value_free(result->extras);
}

void oa__progress_clear(oa__progress *progress) {
    oa_value_free(progress->name);
    oa_value_free(progress->namespace);
    oa_value_free(progress->lineage);
    oa_value_free(progress->basis);
}

static const oa_value *entries_of(const oa__journal *journal) {
    const oa_value *entries = oa_value_get(journal->record, "fan_out_progress");
    return oa_value_kind(entries) == OA_KIND_LIST ? entries : NULL;
}

/* Replaces an entry, or adds one if `at` is OA__NOT_FOUND. */
static oa_status put_entry(oa__journal *journal, size_t at, const oa_value *entry, oa_error **err) {
    OA_AUTO(oa_value) entries = oa_value_ref(entries_of(journal));
    OA_TRY(at == OA__NOT_FOUND ? oa_value_append(&entries, entry, err)
                               : oa_value_set_at(&entries, at, entry, err));
    return oa__record_set_fan_outs(&journal->record, entries, err);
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

static oa_status add_entry(const oa__progress *progress, size_t count, oa_error **err) {
    OA_AUTO(oa_value) waiting =
        oa_value_pack("{s:s, s:b}", "state", "not_started", "result_is_error", false);
    OA_AUTO(oa_value) instances = oa_value_new_list();
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_append(&instances, waiting, err));
    OA_AUTO(oa_value) entry = oa_value_pack(
        "{s:v, s:v, s:v, s:v, s:I, s:v}", "basis", progress->basis, "fan_out_node_name",
        progress->name, "namespace", progress->namespace, "enclosing_fan_out_lineage",
        progress->lineage, "instance_count", (int64_t)count, "instances", instances);
    return put_entry(progress->journal, OA__NOT_FOUND, entry, err);
}

static oa_status adopt_entry(const oa__progress *progress, size_t at, oa__result *results,
                             size_t count, oa_error **err) {
    OA_AUTO(oa_value) entry = oa_value_ref(oa_value_at(entries_of(progress->journal), at));
    const oa_value *instances = oa_value_get(entry, "instances");
    if (oa_value_kind(instances) != OA_KIND_LIST || oa_value_count(instances) != count)
        return oa__fail_as(err, "checkpoint_record_invalid", NULL,
                           "fan-out \"%s\" was saved with %zu instances and now has %zu",
                           oa_value_string(progress->name), oa_value_count(instances), count);
    for (size_t i = 0; i < count; i++) {
        const oa_value *instance = oa_value_at(instances, i);
        if (oa__value_is(oa_value_get(instance, "state"), "completed"))
            results[i] = (oa__result){oa_value_ref(oa_value_get(instance, "result")),
                                      oa_value_ref(oa_value_get(instance, "extra_outputs")),
                                      oa_value_bool(oa_value_get(instance, "result_is_error"))};
    }
    OA_TRY(oa_value_set(&entry, "basis", progress->basis, err));
    return put_entry(progress->journal, at, entry, err);
}

static oa_status enter(const oa__progress *progress, const oa__dispatch *dispatch,
                       oa__result *results, size_t count, oa_error **err) {
    oa__journal *journal = progress->journal;
    if (!dispatch->task->parent) {
        if (!journal->restored)
            OA_TRY(oa__record_set_fan_outs(&journal->record, NULL, err));
        journal->restored = false;
        OA_TRY(oa__journal_place(journal, dispatch->frame, false, err));
    }
    size_t at = find_entry(progress);
    if (at == OA__NOT_FOUND)
        at = find_entry_by_place(progress);
    return at == OA__NOT_FOUND ? add_entry(progress, count, err)
                               : adopt_entry(progress, at, results, count, err);
}

oa_status oa__progress_begin(oa__progress *progress, const oa__dispatch *dispatch,
                             const oa_value *items, const oa_value *first_state,
                             oa__result *results, size_t count, oa_error **err) {
    oa__journal *journal = dispatch->frame->invocation->journal;
    if (!journal || (dispatch->task->parent && !dispatch->task->progress))
        return OA_OK;
    progress->journal = journal;
    OA_TRY(identify(progress, dispatch, items, first_state, count, err));
    OA__LOCKED(&journal->lock);
    return oa__journal_changed(journal, enter(progress, dispatch, results, count, err), err);
}

static const oa_value *instance_at(const oa__progress *progress, size_t index) {
    const oa_value *entry = oa_value_at(entries_of(progress->journal), find_entry(progress));
    return oa_value_at(oa_value_get(entry, "instances"), index);
}

/* Takes `instance`. */
static oa_status put_instance(const oa__progress *progress, size_t index, oa_value *instance,
                              oa_error **err) {
    OA_AUTO(oa_value) taken = instance;
    size_t at = find_entry(progress);
    OA_AUTO(oa_value) entry = oa_value_ref(oa_value_at(entries_of(progress->journal), at));
    OA_AUTO(oa_value) instances = oa_value_ref(oa_value_get(entry, "instances"));
    OA_TRY(oa_value_set_at(&instances, index, taken, err));
    OA_TRY(oa_value_set(&entry, "instances", instances, err));
    return put_entry(progress->journal, at, entry, err);
}

oa_status oa__progress_start(oa__progress *progress, size_t index, oa_error **err) {
    if (!progress)
        return OA_OK;
    oa_value *instance = oa_value_pack("{s:s, s:b, s:[]}", "state", "in_flight", "result_is_error",
                                       false, "completed_inner_positions");
    OA__LOCKED(&progress->journal->lock);
    return oa__journal_changed(progress->journal, put_instance(progress, index, instance, err),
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
    if (count <= 1)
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

oa_status oa__progress_complete(oa__progress *progress, size_t index, const oa__result *result,
                                oa_error **err) {
    if (!progress)
        return OA_OK;
    oa__journal *journal = progress->journal;
    oa_value *instance =
        oa_value_pack("{s:s, s:b, s:v, s:v?}", "state", "completed", "result_is_error",
                      result->is_error, "result", result->value, "extra_outputs", result->extras);
    OA__LOCKED(&journal->lock);
    OA_TRY(oa__journal_changed(journal, put_instance(progress, index, instance, err), err));
    OA_TRY(oa__journal_changed(journal, drop_nested_entries(progress, index, err), err));
    if (oa_value_count(progress->lineage) == 0)
        OA_TRY(oa__journal_changed(journal, oa__record_advance(&journal->record, err), err));
    return oa__journal_commit(journal, OA_SAVE_INSTANCE_STEP, err);
}
