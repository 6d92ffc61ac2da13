/* Reads batches from a store alone, for oa_batch_list() and oa_batch_load(). It has neither the
 * pipeline nor the table, and assumes that another process may be running the batch meanwhile. */
#include "batch/batch.h"

#include "base/memory.h"
#include "batch/scripted_rows.h"
#include "graph/durable/erase.h"

#include <string.h>

static oa_value *describe(const char *id, const oa_value *entry) {
    int64_t rows = oa_value_int(oa_value_get(entry, "rows")) +
                   oa_value_int(oa_value_get(entry, OA__UNCHECKED_ROWS_KEY));
    return oa_value_pack("{s:s, s:v, s:I, s:v, s:v, s:b}", "id", id, "output",
                         oa_value_get(entry, "output"), "rows", rows, "budget",
                         oa_value_get(entry, "budget"), "saved_at", oa_value_get(entry, "saved_at"),
                         "finished", oa_value_bool(oa_value_get(entry, "finished")));
}

typedef struct listener {
    oa_summary_fn visit;
    void *data;
} listener;

static oa_status list_batch(const char *id, const oa_value *entry, void *data, oa_error **err) {
    const listener *caller = data;
    if (oa_value_get(entry, OA__EVALUATION))
        return OA_OK;
    OA_AUTO(oa_value) batch = describe(id, entry);
    OA_TRY(oa__made(batch, err));
    return caller->visit(batch, caller->data, err);
}

oa_status oa_batch_list(oa_store *store, oa_summary_fn visit, void *data, oa_error **err) {
    return oa__documents_visit(store, OA__BATCHES, NULL, list_batch, &(listener){visit, data}, err);
}

typedef struct tally {
    listener caller;
    oa__batch_record saved;
    oa__row_runs runs;
    oa_value *pipeline;
    oa__batch_counts counts;
} tally;

static void tally_clear(tally *self) {
    oa_value_free(self->saved.entry);
    oa__row_runs_clear(&self->runs);
    oa_value_free(self->pipeline);
    oa__batch_counts_clear(&self->counts);
}

static oa_status count_run(const oa_value *summary, void *data, oa_error **err) {
    tally *self = data;
    const oa_value *run_id = oa_value_get(summary, "run_id");
    int64_t row = oa__row_runs_find(&self->runs, oa_value_string(run_id));
    const oa_value *error = oa_value_get(summary, "error");
    if (!row)
        return OA_OK; /* its row has another run by now, or has gone */
    self->counts.cost += oa__row_cost_of(summary);
    if (!self->pipeline)
        self->pipeline = oa_value_ref(oa_value_get(summary, "graph"));
    self->counts.rows[oa__row_status_of(summary)]++;
    self->counts.scripted += oa__row_is_scripted(summary);
    if (oa__row_status_of(summary) == OA__ROW_FAILED)
        OA_TRY(oa__batch_count_failure(
            &self->counts, oa_value_string(oa_value_get(error, "category")), 1, row,
            oa_value_string(run_id), oa_value_string(oa_value_get(error, "message")), err));
    if (!self->caller.visit)
        return OA_OK;
    OA_AUTO(oa_value) numbered = oa_value_ref(summary);
    OA_TRY(oa_value_set_take(&numbered, "row", OA_TEMP(oa_value_new_int(row)), err));
    return self->caller.visit(numbered, self->caller.data, err);
}

/* An erasure that was cut short leaves the run beside its mark, and the run has been counted. */
static oa_status count_erased_run(const char *key, const oa_value *cost, void *data,
                                  oa_error **err) {
    tally *self = data;
    const char *run_id = strrchr(key, '/') + 1;
    if (!oa__row_runs_find(&self->runs, run_id))
        return OA_OK;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(self->saved.store, run_id, &record, err));
    self->counts.cost += record ? 0 : oa_value_float(cost);
    return OA_OK;
}

static oa_status is_live(oa_store *store, const oa_value *id, bool *live, oa_error **err) {
    OA__LEASE(lease);
    oa_status status = oa__lease_take(&lease, store, OA__LEASE_BATCH, id, 0, NULL, err);
    *live = status == OA_ERR_CONFLICT;
    return *live ? OA_OK : status;
}

static oa_status add_figures(const tally *self, oa_value **batch, oa_error **err) {
    const int64_t *rows = self->counts.rows;
    int64_t rest = oa_value_int(oa_value_get(*batch, "rows")) - rows[OA__ROW_COMPLETED] -
                   rows[OA__ROW_FAILED] - rows[OA__ROW_SUSPENDED];
    bool finished = oa_value_bool(oa_value_get(*batch, "finished"));
    int64_t invalid = finished ? rest - rows[OA__ROW_PENDING] : 0;
    double spent = 0;
    bool live = false;
    OA_TRY(oa__spend_so_far(&self->saved, self->counts.cost, &spent, err));
    OA_TRY(is_live(self->saved.store, oa_value_get(*batch, "id"), &live, err));
    /* clang-format off */
    OA_AUTO(oa_value) figures = oa_value_pack("{s:v, s:b, s:I, s:I, s:I, s:I, s:I, s:I, s:f, s:t}",
        "pipeline", self->pipeline,
        "live", live,
        "completed", rows[OA__ROW_COMPLETED],
        "failed", rows[OA__ROW_FAILED] + invalid,
        "suspended", rows[OA__ROW_SUSPENDED],
        "pending", rest - invalid,
        "invalid", invalid,
        "scripted", self->counts.scripted,
        "spent", spent,
        "failures", self->counts.failures ? oa_value_ref(self->counts.failures) : oa_value_new_map());
    /* clang-format on */
    OA_TRY(oa__made(figures, err));
    return oa_value_extend(batch, figures, err);
}

oa_status oa_batch_load(oa_store *store, const char *id, oa_summary_fn visit, void *data,
                        oa_value **out, oa_error **err) {
    *out = NULL;
    __attribute__((cleanup(tally_clear))) tally self = {{visit, data}, {store}};
    if (id && strlen(id) < sizeof self.saved.id)
        OA_TRY(oa_store_get(store, OA__BATCHES, id, &self.saved.entry, err));
    if (!self.saved.entry)
        return oa_fail(err, OA_ERR_NOT_FOUND, "the store has no batch \"%.200s\"", id ? id : "");
    (void)snprintf(self.saved.id, sizeof self.saved.id, "%s", id);
    self.saved.execution = oa_value_int(oa_value_get(self.saved.entry, OA__EXECUTION_KEY)) + 1;
    OA_AUTO(oa_value) labels = oa_value_pack("{s:s}", "batch", id);
    OA_AUTO(oa_value) batch = describe(id, self.saved.entry);
    OA_TRY(oa__made(labels ? batch : NULL, err));
    OA_TRY(oa__row_runs_load(&self.runs, &self.saved, err));
    OA_TRY(oa_store_list(store, &(oa_run_filter){.labels = labels}, count_run, &self, err));
    char erased[OA__BATCH_KEY_SIZE];
    (void)snprintf(erased, sizeof erased, OA__ERASED_ROW_KEY, self.saved.id, "");
    OA_TRY(oa__documents_visit(store, OA__BATCH_PARTS, erased, count_erased_run, &self, err));
    OA_TRY(add_figures(&self, &batch, err));
    *out = OA_MOVE(batch);
    return OA_OK;
}
