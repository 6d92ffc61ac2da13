/* Lets a repeat of a finished batch do without reading its runs. output.c saves the counts with a
 * digest of all that went into them and into the output, and execute.c uses them for as long as
 * that digest is the same. It assumes that the row index is built. */
#include "batch/batch.h"

#include "base/memory.h"
#include "batch/digest.h"
#include "graph/durable/store_handle.h"

/* In the batch's entry. It has no failure's message, since erasing the run would leave that. */
#define LAST_KEY "last_finished"

oa_status oa__finished_digest_runs(const oa_batch *batch, oa_value **out, oa_error **err) {
    const oa_store *store = batch->store;
    if (!store->digest_runs || !batch->output_path || batch->output.is_stdout || batch->waves)
        return OA_OK;
    return store->digest_runs(store->backend.data, "batch", batch->saved.id, out, err);
}

static oa_status digest_basis(oa_batch *batch, const oa_value *runs, int64_t *out, oa_error **err) {
    const oa_value *entry = batch->saved.entry;
    OA_AUTO(oa_value) table = NULL;
    OA_TRY(oa__batch_input_identify(&batch->table, &table, err));
    /* clang-format off */
    OA_AUTO(oa_value) basis = oa_value_pack("[s, [v, v], [v, v, v], [v, v, I, v], v]",
        oa_version(),
        batch->output.digest, batch->layout.settings,
        oa_pipeline_describe(batch->pipeline), oa_graph_describe(batch->table.graph),
        oa_value_get(entry, "changed_at"),
        table, oa_value_get(entry, OA__ROW_INDEX_KEY), (int64_t)batch->index.problems,
        batch->metadata,
        runs);
    /* clang-format on */
    OA_TRY(oa__made(basis, err));
    /* As text, since the digest of a map leaves out the order of its keys, and columns have one. */
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(basis, 0, &json, err));
    return oa__digest_value(json, out, err);
}

oa_status oa__finished_save(oa_batch *batch, const oa_value *runs, const oa__batch_counts *counts,
                            oa_error **err) {
    if (counts->unread > 0)
        return OA_OK; /* the digest would be the same once their files are back */
    int64_t basis = 0;
    OA_TRY(digest_basis(batch, runs, &basis, err));
    OA_AUTO(oa_value) failures = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(counts->failures); i++) {
        const oa_value *group = oa_value_at(counts->failures, i);
        oa_value *item = oa_value_pack("{s:v, s:v}", "row", oa_value_get(group, "row"), "count",
                                       oa_value_get(group, "count"));
        OA_TRY(oa_value_append_take(&failures, &item, err));
    }
    /* clang-format off */
    return oa__batch_record_update(&batch->saved,
        oa_value_pack("{s:{s:I, s:I, s:I, s:I, s:f, s:v}}", LAST_KEY,
            "basis", basis,
            "completed", counts->rows[OA__ROW_COMPLETED],
            "scripted", counts->scripted,
            "outdated", counts->outdated,
            "cost", counts->cost,
            "failures", failures),
        err);
    /* clang-format on */
}

oa_status oa__finished_check(oa_batch *batch, oa_error **err) {
    const oa_value *last = oa_value_get(batch->saved.entry, LAST_KEY);
    OA_AUTO(oa_value) runs = NULL;
    if (last && !batch->index.fresh && !batch->index.first_change)
        OA_TRY(oa__finished_digest_runs(batch, &runs, err));
    if (!runs)
        return OA_OK;
    int64_t basis = 0;
    OA_TRY(digest_basis(batch, runs, &basis, err));
    batch->is_unchanged = basis == oa_value_int(oa_value_get(last, "basis"));
    return OA_OK;
}

oa_status oa__finished_counts(oa_batch *batch, oa__batch_counts *counts, oa_error **err) {
    const oa_value *last = oa_value_get(batch->saved.entry, LAST_KEY);
    counts->rows[OA__ROW_COMPLETED] = oa_value_int(oa_value_get(last, "completed"));
    counts->scripted = oa_value_int(oa_value_get(last, "scripted"));
    counts->outdated = oa_value_int(oa_value_get(last, "outdated"));
    counts->cost = oa_value_float(oa_value_get(last, "cost"));
    return oa__batch_count_failures(batch, oa_value_get(last, "failures"), counts, err);
}
