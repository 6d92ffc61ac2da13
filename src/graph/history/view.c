/* oa_history_load(): a run's steps in the order in which a person reads them, each with its calls.
 * `oa show` and hosts call it, on any thread. It only reads, so the run may be live. */
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/durable/child_tree.h"
#include "graph/durable/record.h"
#include "graph/durable/store_handle.h"
#include "graph/durable/waits.h"
#include "graph/history/join.h"
#include "graph/history/walk.h"

#include <openarmature/history.h>

#include <stdlib.h>

typedef struct row {
    const oa_value *step;
    size_t arrival;
    int64_t index; /* of its instance or branch, at the level that is being sorted */
} row;

static const oa_value *level_at(const row *item, size_t depth) {
    return oa_value_at(oa_value_get(item->step, "place"), depth);
}

static int compare_rows(const void *left, const void *right) {
    const row *a = left;
    const row *b = right;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    return a->arrival < b->arrival ? -1 : 1;
}

/* Where the rows end that have the same `key` as the first at this level of their place. */
static size_t count_alike(const row *rows, size_t count, size_t depth, const char *key) {
    const oa_value *first = oa_value_get(level_at(rows, depth), key);
    size_t alike = 1;
    while (alike < count && oa_value_equal(oa_value_get(level_at(rows + alike, depth), key), first))
        alike++;
    return alike;
}

/* Instances and branches end their steps in any order. This puts each one's together. */
static void group_rows(row *rows, size_t count, size_t depth) {
    for (size_t inside = 0; count > 0; rows += inside, count -= inside) {
        inside = count_alike(rows, count, depth, "node");
        if (!oa_value_get(level_at(rows, depth), "node"))
            continue;
        for (size_t i = 0; i < inside; i++)
            rows[i].index = oa_value_int(oa_value_get(level_at(rows + i, depth), "index"));
        qsort(rows, inside, sizeof *rows, compare_rows);
        for (size_t i = 0, child = 0; i < inside; i += child) {
            child = count_alike(rows + i, inside - i, depth, "index");
            group_rows(rows + i, child, depth + 1);
        }
    }
}

static oa_status group_steps(oa_value **steps, oa_error **err) {
    size_t count = oa_value_count(*steps);
    OA__AUTO(row) rows = oa__calloc(count, sizeof *rows);
    OA_TRY(oa__made(rows, err));
    for (size_t i = 0; i < count; i++)
        rows[i] = (row){oa_value_at(*steps, i), i};
    group_rows(rows, count, 0);
    OA_AUTO(oa_value) grouped = oa_value_new_list();
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_append(&grouped, rows[i].step, err));
    oa__value_assign(steps, grouped);
    return OA_OK;
}

static oa_status add_step(const oa__past_step *step, void *steps, oa_error **err) {
    return oa_value_append(steps, step->shown, err);
}

static oa_status add_fork(const oa_value *summary, void *forks, oa_error **err) {
    oa_value *fork =
        oa_value_pack("{s:v, s:v, s:v}", "run_id", oa_value_get(summary, "run_id"), "node",
                      oa_value_get(oa_value_get(summary, "labels"), "forked_at"), "status",
                      oa_value_get(summary, "status"));
    return oa_value_append_take(forks, &fork, err);
}

static oa_status add_links(oa_store *store, const oa_value *record, oa_value **history,
                           oa_error **err) {
    const oa_value *labels = oa_value_get(record, "labels");
    OA_AUTO(oa_value) link = oa_value_pack("{s:v}", "forked_from", oa_value_get(record, "run_id"));
    OA_AUTO(oa_value) forks = oa_value_new_list();
    OA_TRY(oa__made(link, err));
    if (store->backend.list)
        OA_TRY(oa_store_list(store, &(oa_run_filter){.labels = link}, add_fork, &forks, err));
    oa__map_put(history, "forked_from",
                oa_value_get(labels, "forked_from")
                    ? oa_value_pack("{s:v, s:v}", "run_id", oa_value_get(labels, "forked_from"),
                                    "node", oa_value_get(labels, "forked_at"))
                    : oa_value_new_null());
    oa__map_put_ref(history, "forks", forks);
    return oa__made(*history, err);
}

/* `owner` is a record, or an instance or a branch in one. `schemas` is a map by the waits' ids. */
static oa_status note_schema(const oa_value *owner, oa_value **schemas, oa_error **err) {
    const oa_value *wait = oa_value_get(owner, "suspension");
    const char *id = oa_value_string(oa_value_get(wait, "signal_id"));
    const oa_value *schema = oa__field(wait, "schema");
    return id && schema ? oa_value_set(schemas, id, schema, err) : OA_OK;
}

static oa_status note_child_schema(oa__tree_path *path, oa_value **child, void *schemas,
                                   oa_error **err) {
    (void)path;
    return note_schema(*child, schemas, err);
}

static oa_status add_schemas(const oa_value *record, oa_value **waits, oa_error **err) {
    OA_AUTO(oa_value) schemas = NULL;
    OA_TRY(note_schema(record, &schemas, err));
    OA_TRY(oa__tree_walk(record, note_child_schema, (void *)&schemas, NULL, err));
    for (size_t i = 0; i < oa_value_count(*waits); i++) {
        OA_AUTO(oa_value) wait = oa_value_ref(oa_value_at(*waits, i));
        const oa_value *schema = oa_value_find(schemas, oa_value_get(wait, "signal_id"));
        if (!schema)
            continue;
        OA_TRY(oa_value_set(&wait, "schema", schema, err));
        OA_TRY(oa_value_set_at(waits, i, wait, err));
    }
    return OA_OK;
}

oa_status oa_history_load(oa_store *store, const char *id, oa_value **out, oa_error **err) {
    static const char *const copied[] = {"run_id",        "graph",  "status", "session_id",
                                         "metadata",      "labels", "usage",  "started_at",
                                         "last_saved_at", "error",  NULL};
    *out = NULL;
    OA_AUTO(oa_value) steps = NULL;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa__history_walk(store, id, add_step, &steps, &record, err));
    const char *run_id = oa_value_string(oa_value_get(record, "run_id"));
    OA_TRY(oa__history_join_calls(store, run_id, &steps, err));
    OA_TRY(group_steps(&steps, err));
    OA_TRY(oa__history_mark_repeats(&steps, err));
    OA_AUTO(oa_value) history = oa__map_pick(record, copied);
    OA_AUTO(oa_value) signals = NULL;
    OA_TRY(oa__waits_list(record, &signals, err));
    oa__map_put(&history, "signal", oa_value_pack("v", oa_value_at(signals, 0)));
    OA_TRY(add_schemas(record, &signals, err));
    oa__map_put_ref(&history, "signals", signals);
    bool live = false;
    if (run_id && oa__record_status(record) == OA__RUN_RUNNING)
        OA_TRY(oa_store_run_is_live(store, run_id, &live, err));
    oa__map_put(&history, "live", oa_value_new_bool(live));
    OA_TRY(add_links(store, record, &history, err));
    oa__map_put_ref(&history, "state", oa__record_outermost_state(record));
    oa__map_put_ref(&history, "steps", steps);
    return oa__made(*out = OA_MOVE(history), err);
}
