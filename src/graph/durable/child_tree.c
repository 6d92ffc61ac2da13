/* Reads and walks the stored places of instances and branches. progress.c, waits.c and resume.c
 * call it. It works on values alone, takes no lock, and assumes nothing of a stored record. */
#include "graph/durable/child_tree.h"

#include "base/value/builders.h"
#include "graph/durable/record.h"

/* A text this short costs less to store again than to refer to. */
#define SHORT_TEXT_BYTES 64

const oa_value *oa__tree_of(const oa_value *record) {
    const oa_value *entry = oa_value_at(oa_value_get(record, "fan_out_progress"), 0);
    return oa_value_bool(oa_value_get(entry, "tree")) ? entry : NULL;
}

oa_status oa__tree_set(oa_value **record, const oa_value *entry, oa_error **err) {
    OA_AUTO(oa_value) entries = oa_value_ref(oa_value_get(*record, "fan_out_progress"));
    OA_TRY(oa_value_set_at(&entries, 0, entry, err));
    return oa__record_set_fan_outs(record, entries, err);
}

/* The field of `outer` that holds this very value, if it is worth referring to. */
static const oa_value *lender_of(const oa_value *value, const oa_value *outer) {
    if (oa_value_count(value) <= (oa_value_string(value) ? SHORT_TEXT_BYTES : 0))
        return NULL;
    for (size_t i = 0; i < oa_value_count(outer); i++)
        if (oa_value_at(outer, i) == value)
            return oa_value_key_at(outer, i);
    return NULL;
}

oa_status oa__tree_put_state(oa_value **frame, const oa_value *state, const oa_value *outer,
                             oa_error **err) {
    OA_AUTO(oa_value) own = oa_value_ref(state);
    OA_AUTO(oa_value) shared = NULL;
    for (size_t i = 0; i < oa_value_count(state); i++) {
        const oa_value *lender = lender_of(oa_value_at(state, i), outer);
        if (!lender)
            continue;
        OA_TRY(oa_value_put(&shared, oa_value_key_at(state, i), lender, err));
        OA_TRY(oa_value_set_at(&own, i, oa_value_new_null(), err));
    }
    OA_TRY(oa_value_set(frame, "state", own, err));
    return shared ? oa_value_set(frame, "shared", shared, err)
                  : oa_value_remove(frame, "shared", err);
}

oa_status oa__tree_get_state(const oa_value *frame, const oa_value *outer, oa_value **out,
                             oa_error **err) {
    const oa_value *shared = oa_value_get(frame, "shared");
    OA_AUTO(oa_value) state = oa_value_ref(oa_value_get(frame, "state"));
    if (oa_value_kind(state) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "an instance or a branch lacks its state");
    for (size_t i = 0; oa_value_key_at(shared, i); i++) {
        const oa_value *value = oa_value_find(outer, oa_value_at(shared, i));
        if (!value)
            return oa_fail(err, OA_ERR_INVALID, "an instance or a branch lacks one of its inputs");
        OA_TRY(oa_value_put(&state, oa_value_key_at(shared, i), value, err));
    }
    *out = OA_MOVE(state);
    return OA_OK;
}

bool oa__tree_is_completed(const oa_value *child) {
    return oa__field_is(child, "state", "completed");
}

const oa_value *oa__tree_blocking_wait(const oa_value *child) {
    const oa_value *first = oa__field(child, "suspension");
    const oa_value *inside = oa_value_get(oa_value_get(child, "inner"), "instances");
    for (size_t i = 0; i < oa_value_count(inside); i++) {
        if (oa__tree_is_completed(oa_value_at(inside, i)))
            continue;
        const oa_value *wait = oa__tree_blocking_wait(oa_value_at(inside, i));
        if (!wait)
            return NULL;
        first = first ? first : wait;
    }
    return first;
}

typedef struct visitor {
    oa__tree_visit_fn visit;
    void *data;
} visitor;

static oa_status walk_entry(visitor self, const oa__tree_path *outer, const oa_value *frames,
                            oa_value **entry, oa_error **err);

static oa_status walk_child(visitor self, oa__tree_path *path, oa_value **child, oa_error **err) {
    OA_TRY(self.visit(path, child, self.data, err));
    OA_AUTO(oa_value) inner = oa_value_ref(oa__field(*child, "inner"));
    if (!inner)
        return OA_OK;
    OA_TRY(walk_entry(self, path, oa_value_get(*child, "frames"), &inner, err));
    return inner == oa_value_get(*child, "inner") ? OA_OK
                                                  : oa_value_set(child, "inner", inner, err);
}

static oa_status walk_entry(visitor self, const oa__tree_path *outer, const oa_value *frames,
                            oa_value **entry, oa_error **err) {
    const oa_value *saved = oa_value_get(*entry, "instances");
    OA_AUTO(oa_value) children = oa_value_ref(saved);
    for (size_t i = 0; i < oa_value_count(saved); i++) {
        OA_AUTO(oa_value) child = oa_value_ref(oa_value_at(saved, i));
        if (!oa__field(child, "frames") && !oa__field(child, "suspension"))
            continue;
        oa__tree_path path = {outer, frames, oa_value_at(oa_value_get(*entry, "branches"), i), i};
        OA_TRY(walk_child(self, &path, &child, err));
        if (child != oa_value_at(saved, i))
            OA_TRY(oa_value_set_at(&children, i, child, err));
    }
    return children == saved ? OA_OK : oa_value_set(entry, "instances", children, err);
}

oa_status oa__tree_walk(const oa_value *record, oa__tree_visit_fn visit, void *data,
                        oa_value **changed, oa_error **err) {
    OA_AUTO(oa_value) entry = oa_value_ref(oa__tree_of(record));
    OA_TRY(walk_entry((visitor){visit, data}, NULL, oa_value_get(record, "frames"), &entry, err));
    if (changed)
        *changed = OA_MOVE(entry);
    return OA_OK;
}
