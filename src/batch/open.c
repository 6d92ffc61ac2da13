/* Checks a batch's options, finds and locks the batch, loads its pipeline and opens its table, for
 * oa_batch_open(). It writes nothing in the store, and leaves the output alone. */
#include "batch/batch.h"

#include "base/memory.h"
#include "base/options.h"
#include "graph/durable/store_handle.h"

#include <string.h>
#include <sys/stat.h>

enum {
    LEASE_WAIT_MS = 1000 /* for a database to notice that the last holder has died */
};

static bool is_stdout(const char *output_path) {
    return output_path && !strcmp(output_path, "-");
}

static oa_status check_not_replaced(const char *output_path, const char *path, const char *content,
                                    oa_error **err) {
    struct stat output;
    struct stat input;
    if (!output_path || is_stdout(output_path) || !path || stat(output_path, &output) != 0 ||
        stat(path, &input) != 0 || input.st_dev != output.st_dev || input.st_ino != output.st_ino)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "--output would replace %s, which holds the %s: choose another name", path,
                   content);
}

static oa_status check_strings(const oa_value *strings, oa_kind kind, const char *option,
                               oa_error **err) {
    bool is_valid = !strings || oa_value_kind(strings) == kind;
    for (size_t i = 0; is_valid && i < oa_value_count(strings); i++)
        is_valid = oa_value_string(oa_value_at(strings, i)) != NULL;
    return is_valid ? OA_OK
                    : oa_fail(err, OA_ERR_INVALID, "`%s` must be a %s of strings", option,
                              kind == OA_KIND_MAP ? "map" : "list");
}

static oa_status keep_options(oa_batch *batch, const oa_batch_options *options, oa_error **err) {
    batch->cancel = options->cancel;
    batch->listener = (oa__batch_listener){options->on_event, options->data};
    batch->metadata = oa_value_ref(options->metadata);
    batch->where = oa_value_ref(options->where);
    batch->limit = options->limit ? options->limit : OA_UNLIMITED;
    batch->max_failures =
        options->max_failures < INT64_MAX ? (int64_t)options->max_failures : INT64_MAX;
    batch->retries_failed = oa__switch_is_on(options->retry_failed, false);
    batch->allows_changes = oa__switch_is_on(options->allow_changes, false);
    batch->is_dry_run = oa__switch_is_on(options->dry_run, false);
    if (options->rerun_from)
        OA_TRY(oa__made(batch->rerun.name = oa__strdup(options->rerun_from), err));
    OA_TRY(check_strings(options->where, OA_KIND_MAP, "where", err));
    OA_TRY(check_strings(options->columns, OA_KIND_MAP, "columns", err));
    OA_TRY(check_strings(options->metadata_columns, OA_KIND_MAP, "metadata_columns", err));
    OA_TRY(check_strings(options->keep, OA_KIND_LIST, "keep", err));
    OA_TRY(oa_metadata_check(batch->metadata, err));
    return oa__runner_concurrency(options->concurrency, &batch->concurrency, err);
}

/* Where there is no store, one in memory holds the results until they are written. */
static oa_status open_store(oa_batch *batch, oa_pipeline_options *loading, oa_error **err) {
    batch->store = oa_store_ref(loading->store);
    batch->has_store = batch->store != NULL;
    if (!batch->has_store)
        OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &batch->store, err));
    loading->store = batch->store;
    return OA_OK;
}

static oa_status find_record(oa_batch *batch, oa_error **err) {
    const oa__output_file *output = &batch->output;
    return oa__batch_record_find(&batch->saved, batch->store, output->target, output->from_store,
                                 output->digest, err);
}

oa_status oa__batch_lock(oa_batch *batch, oa_error **err) {
    OA_AUTO(oa_value) id = oa_value_new_string(batch->saved.id);
    OA_TRY(oa__made(id, err));
    oa_status status = oa__lease_take(&batch->lease, batch->store, OA__LEASE_BATCH, id,
                                      LEASE_WAIT_MS, batch->cancel, err);
    if (status != OA_ERR_CONFLICT)
        return status;
    if (!batch->output_path)
        return oa_fail(err, status, "another `oa eval` is running this evaluation");
    return oa_fail(err, status, "another `oa batch` is running the batch of %s",
                   batch->output.target);
}

static oa_status open_file(oa_batch *batch, oa__table_format *format, oa_error **err) {
    OA_TRY(oa__output_file_locate(&batch->output, batch->output_path, batch->store->file, err));
    oa_status status = oa__table_format_of(batch->output_path, format, err);
    if (status != OA_OK)
        return oa_error_wrap(err, status, "--output");
    if (!batch->is_dry_run)
        OA_TRY(oa__output_file_lock(&batch->output, err));
    return oa__output_file_inspect(&batch->output, err);
}

static oa_status find_and_lock(oa_batch *batch, oa_error **err) {
    OA_TRY(find_record(batch, err));
    if (batch->is_dry_run)
        return OA_OK;
    OA_TRY(oa__batch_lock(batch, err));
    /* Its last holder may have changed the record until just now. */
    return batch->saved.entry ? find_record(batch, err) : OA_OK;
}

static oa_status begin_record(oa_batch *batch, oa_error **err) {
    if (batch->rerun.name)
        return oa_fail(err, OA_ERR_INVALID, "a batch without an output has no rows to run again");
    batch->saved.store = batch->store;
    batch->saved.execution = 1;
    oa__batch_new_id(batch->saved.id);
    return batch->is_dry_run ? OA_OK : oa__batch_lock(batch, err);
}

void oa__batch_unlock(oa_batch *batch) {
    oa__lease_end(&batch->lease);
    oa__output_file_unlock(&batch->output);
}

static oa_status open_budget(oa_batch *batch, const oa_batch_options *options,
                             oa_pipeline_options *loading, oa_error **err) {
    const oa_value *kept = oa_value_get(batch->saved.entry, "budget");
    bool is_given = oa__switch_is_on(options->has_budget, options->budget != 0);
    if (!is_given && (options->has_budget == OA_OFF || oa_value_kind(kept) == OA_KIND_NULL))
        return OA_OK;
    batch->budget_limit = is_given ? options->budget : oa_value_float(kept);
    if (!(batch->budget_limit >= 0 && batch->budget_limit <= OA_BATCH_MAX_BUDGET))
        return oa_fail(err, OA_ERR_INVALID, "a batch's budget must be from 0 to %.0f",
                       OA_BATCH_MAX_BUDGET);
    if (loading->budget)
        return oa_fail(err, OA_ERR_INVALID,
                       "give a budget to the batch or to its pipeline, not to both");
    OA_TRY(oa__spend_new(batch->budget_limit, &batch->spend, &batch->budget, err));
    loading->budget = batch->budget;
    return OA_OK;
}

static oa_value *layout_settings(oa__table_format format, const oa_batch_options *options) {
    return oa_value_pack("{s:i, s:b, s:b, s:b, s:s}", "syntax", (int)format.syntax, "gzip",
                         format.is_gzip, "bom", !oa__switch_is_on(options->no_bom, false),
                         "flatten", oa__switch_is_on(options->flatten, false), "explode",
                         options->explode);
}

oa_status oa_batch_open_sized(const char *pipeline_path, const char *rows_path,
                              const char *output_path, const oa_batch_options *options, size_t size,
                              size_t pipeline_size, oa_batch **out, oa_error **err) {
    *out = NULL;
    oa_batch_options known;
    oa_pipeline_options loading;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(OA__READ_OPTIONS(loading, known.pipeline, pipeline_size, err));
    if (!pipeline_path)
        return oa_fail(err, OA_ERR_INVALID, "a batch needs the path of a pipeline");
    OA_TRY(check_not_replaced(output_path, pipeline_path, "pipeline", err));
    OA_TRY(check_not_replaced(output_path, rows_path, "rows", err));
    OA_AUTO(oa_batch) batch = OA__NEW(oa_batch);
    OA_TRY(oa__made(batch, err));
    if (output_path)
        OA_TRY(oa__made(batch->output_path = oa__strdup(output_path), err));
    OA_TRY(keep_options(batch, &known, err));
    OA_TRY(open_store(batch, &loading, err));
    bool prints = is_stdout(output_path);
    oa__table_format format = {OA__TABLE_JSON_LINES};
    if (output_path && !prints)
        OA_TRY(open_file(batch, &format, err));
    OA_TRY(oa__batch_input_load(&batch->table, rows_path, &known, batch->output.target, err));
    if (prints)
        OA_TRY(oa__output_file_locate_stdout(&batch->output, pipeline_path, &batch->table,
                                             batch->store->file, err));
    OA_TRY(output_path ? find_and_lock(batch, err) : begin_record(batch, err));
    OA_TRY(open_budget(batch, &known, &loading, err));
    if (!loading.budget && oa__waves_are_used(batch, &known)) {
        OA_TRY(oa__spend_new_unlimited(&batch->saved, &batch->budget, err));
        loading.budget = batch->budget;
    }
    OA_TRY(oa_pipeline_load(pipeline_path, &loading, &batch->pipeline, err));
    OA_TRY(oa__waves_open(batch, &known, &loading, &batch->waves, err));
    OA_TRY(oa__batch_input_bind(&batch->table, &known, oa_pipeline_graph(batch->pipeline), err));
    OA_TRY(oa__output_layout_open(&batch->layout, &batch->table, batch->pipeline,
                                  layout_settings(format, &known), err));
    *out = OA_MOVE(batch);
    return OA_OK;
}

oa_status oa__batch_open_given(const char *pipeline_path, const oa_value *rows, const char *id,
                               const oa_batch_options *options, oa_pipeline_options loading,
                               oa_batch **out, oa_error **err) {
    OA_AUTO(oa_batch) batch = OA__NEW(oa_batch);
    OA_TRY(oa__made(batch, err));
    oa__batch_record *saved = &batch->saved;
    batch->table.given = oa_value_ref(rows);
    if (options->provider_batch == OA_ON)
        return oa_fail(err, OA_ERR_INVALID, "an evaluation cannot use `provider_batch`");
    OA_TRY(keep_options(batch, options, err));
    OA_TRY(open_store(batch, &loading, err));
    saved->store = batch->store;
    (void)snprintf(saved->id, sizeof saved->id, "%s", id);
    OA_TRY(oa__batch_lock(batch, err));
    OA_TRY(oa_store_get(saved->store, OA__BATCHES, id, &saved->entry, err));
    saved->execution = oa_value_int(oa_value_get(saved->entry, OA__EXECUTION_KEY)) + 1;
    OA_TRY(open_budget(batch, options, &loading, err));
    OA_TRY(oa_pipeline_load(pipeline_path, &loading, &batch->pipeline, err));
    batch->table.graph = oa_pipeline_graph(batch->pipeline);
    *out = OA_MOVE(batch);
    return OA_OK;
}

void oa_batch_free(oa_batch *batch) {
    if (!batch)
        return;
    oa__batch_unlock(batch);
    oa__batch_counts_clear(&batch->before);
    oa__free(batch->completed);
    oa__output_file_close(&batch->output);
    oa__output_layout_close(&batch->layout);
    oa__row_index_close(&batch->index);
    oa__batch_input_close(&batch->table);
    oa_value_free(batch->saved.entry);
    oa__waves_free(batch->waves);
    oa_pipeline_free(batch->pipeline);
    oa_budget_free(batch->budget);
    oa_value_free(batch->metadata);
    oa_value_free(batch->where);
    oa_value_free(batch->change);
    oa_value_free(batch->pins);
    oa_value_free(batch->pending);
    oa__free(batch->rerun.name);
    oa_value_free(batch->rerun.node);
    oa_value_free(batch->rerun.mark);
    oa_store_free(batch->store);
    oa__free(batch->output_path);
    oa__free(batch);
}
