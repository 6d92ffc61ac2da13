/* Plans `--rerun-from`: gives each row that came to the node a new run id, and notes which run that
 * is to be a fork of. execute.c calls it before any row runs, and saves the plan with the row
 * index. The forks are made by whoever runs the rows, so a row that has its new id is never forked
 * again. */
#include "batch/batch.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "graph/durable/record.h"
#include "graph/history/fork.h"
#include "graph/history/node_path.h"

#include <inttypes.h>

/* Keys of the batch's entry: the latest rerun, as {node, execution, at}, and the node of each
 * execution that has planned forks. */
#define RERUN_KEY "rerun"
#define NODES_KEY "rerun_nodes"

const oa_value *oa__rerun_node_of(const oa_batch *batch, const oa__row_entry *entry) {
    if (entry->execution == batch->saved.execution)
        return batch->rerun.node;
    return oa_value_get(oa_value_get(batch->saved.entry, NODES_KEY),
                        oa__decimal_of(entry->execution).text);
}

static oa_status find_origin(const oa_batch *batch, const char *run_id, const oa_value *node,
                             oa_value **origin, oa_error **err) {
    oa_invoke_options options = {.fork = run_id, .fork_from = oa_value_string(node)};
    return oa__fork_origin(oa_pipeline_graph(batch->pipeline), &options, origin, err);
}

/* A row whose planned fork has not begun keeps that plan, unless this node comes earlier. */
static oa_status improves_on_plan(const oa_batch *batch, const oa__row_entry *entry,
                                  const char *run_id, const oa_value *origin, bool *improves,
                                  oa_error **err) {
    OA_AUTO(oa_value) planned = NULL;
    if (find_origin(batch, run_id, oa__rerun_node_of(batch, entry), &planned, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    *improves = !planned || oa__fork_precedes(origin, planned);
    return OA_OK;
}

/* Says whether the row is to run again. `run_id` is that of its run, or of the one that its planned
 * fork is of. */
static oa_status is_to_be_forked(oa_batch *batch, const oa__row_entry *entry, const char *run_id,
                                 bool is_planned, bool *forks, oa_error **err) {
    OA_AUTO(oa_value) origin = NULL;
    OA_AUTO(oa_error) refusal = NULL;
    oa_status status = find_origin(batch, run_id, batch->rerun.node, &origin, &refusal);
    batch->rerun.unreached += status == OA_ERR_NOT_FOUND && !is_planned;
    /* Without the state on record, the runner starts the row afresh. */
    *forks = status == OA_OK || status == OA_ERR_UNSUPPORTED;
    if (status)
        return *forks || status == OA_ERR_NOT_FOUND ? OA_OK : oa__fail_again(err, refusal);
    OA_TRY(oa__fork_check(oa_pipeline_graph(batch->pipeline), origin, err));
    if (is_planned)
        return improves_on_plan(batch, entry, run_id, origin, forks, err);
    /* A row that was under way may have come to the node since this rerun began. */
    *forks = !batch->rerun.repeats || oa_value_float(oa_value_get(origin, "last_saved_at")) <
                                          oa_value_float(oa_value_get(batch->rerun.mark, "at"));
    return OA_OK;
}

static oa_status plan_row(oa_batch *batch, int64_t row, oa_error **err) {
    const oa__batch_record *saved = &batch->saved;
    oa__row_entry entry;
    OA_TRY(oa__row_index_get(&batch->index, row, &entry, err));
    if (entry.execution >= oa_value_int(oa_value_get(batch->rerun.mark, "execution")))
        return OA_OK;
    char run_id[OA__BATCH_KEY_SIZE];
    OA_AUTO(oa_value) record = NULL;
    oa__row_run_id(run_id, saved, &entry);
    OA_TRY(oa_store_load_run(saved->store, run_id, &record, err));
    bool is_planned = !record && oa__row_origin_id(run_id, saved, &entry);
    bool is_erased = false;
    if (is_planned)
        OA_TRY(oa__batch_row_is_erased(batch, &entry, &is_erased, err));
    if (is_planned && !is_erased)
        OA_TRY(oa_store_load_run(saved->store, run_id, &record, err));
    bool forks = false;
    if (record)
        OA_TRY(oa__batch_selects(batch, oa_value_get(record, "metadata"), &forks, err));
    if (forks)
        OA_TRY(is_to_be_forked(batch, &entry, run_id, is_planned, &forks, err));
    if (!forks)
        return OA_OK;
    batch->rerun.planned++;
    batch->index.dropped_cost += is_planned ? 0 : oa__row_cost_of(record);
    return oa__row_index_fork(&batch->index, saved, row, is_planned, err);
}

static oa_status begin_rerun(oa_batch *batch, oa_error **err) {
    OA_AUTO(oa_value) path = NULL;
    OA_TRY(oa__node_path_find(oa_pipeline_graph(batch->pipeline), batch->rerun.name, &path, err));
    OA_TRY(oa__made(batch->rerun.node = oa__node_path_join(path), err));
    if (!batch->saved.entry)
        return oa_fail(
            err, OA_ERR_NOT_FOUND,
            "--rerun-from needs a batch that has run, and the store has none that writes to %s",
            batch->output_path);
    const oa_value *last = oa_value_get(batch->saved.entry, RERUN_KEY);
    batch->rerun.repeats =
        !batch->change && oa_value_equal(oa_value_get(last, "node"), batch->rerun.node);
    batch->rerun.mark = batch->rerun.repeats
                            ? oa_value_ref(last)
                            : oa_value_pack("{s:v, s:I, s:f}", "node", batch->rerun.node,
                                            "execution", batch->saved.execution, "at",
                                            (double)oa__wall_clock_ns() / (double)OA__NS_PER_S);
    return oa__made(batch->rerun.mark, err);
}

static void tell_of_plan(const oa_batch *batch) {
    const char *node = oa_value_string(batch->rerun.node);
    if (batch->rerun.planned > 0 || !batch->rerun.repeats)
        oa__send_notice(&batch->listener, "Rows that run again from %s: %" PRId64 ".", node,
                        batch->rerun.planned);
    else if (oa_value_bool(oa_value_get(batch->saved.entry, "finished")))
        oa__send_notice(&batch->listener,
                        "The rows have run again from %s, and nothing has changed since. To do it "
                        "once more, first give the command without --rerun-from.",
                        node);
    if (batch->rerun.unreached > 0)
        oa__send_notice(&batch->listener,
                        "Rows that never came to %s, and stay as they are: %" PRId64 ".", node,
                        batch->rerun.unreached);
}

oa_status oa__rerun_plan(oa_batch *batch, oa_error **err) {
    if (!batch->rerun.name)
        return OA_OK;
    OA_TRY(begin_rerun(batch, err));
    for (int64_t row = 1; row <= batch->index.rows; row++) {
        OA_TRY(oa_cancel_check(batch->cancel, err));
        oa_status status = plan_row(batch, row, err);
        if (status)
            return oa_error_wrap(err, status, "row %" PRId64, row);
    }
    tell_of_plan(batch);
    return OA_OK;
}

oa_status oa__rerun_describe(const oa_batch *batch, oa_value **changes, oa_error **err) {
    const oa_value *entry = batch->saved.entry;
    bool is_over = batch->change || oa_value_bool(oa_value_get(entry, "finished"));
    if (batch->rerun.mark || (is_over && oa__field(entry, RERUN_KEY)))
        OA_TRY(oa_value_set_take(changes, RERUN_KEY, OA_TEMP(oa_value_pack("v", batch->rerun.mark)),
                                 err));
    if (batch->rerun.planned == 0)
        return OA_OK;
    OA_AUTO(oa_value) nodes = oa_value_ref(oa__field(entry, NODES_KEY));
    OA_TRY(
        oa_value_set(&nodes, oa__decimal_of(batch->saved.execution).text, batch->rerun.node, err));
    return oa_value_set(changes, NODES_KEY, nodes, err);
}
