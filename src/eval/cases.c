/* Reads a table of cases into memory, for evaluate.c: each case's id, the columns that checks see,
 * and the input of its runs, from which expected values are kept. Reading the table is the batch's
 * work, so every format and encoding that a batch takes is taken here. */
#include "base/error.h"
#include "base/value/builders.h"
#include "batch/digest.h"
#include "batch/row_index.h"
#include "eval/evaluation.h"
#include "eval/results.h"
#include "graph/calls/labels.h"
#include "table/cells.h"

#include <inttypes.h>

#define MAX_RUNS 1000000 /* cases times repeats */

typedef struct reading {
    oa__evaluation *evaluation;
    oa__batch_input table;
    oa_value *names; /* from each name in `case` to its column's index */
    oa_value *lines; /* from the text of each id to the line that has it */
    size_t id_column;
} reading;

static void reading_clear(reading *self) {
    oa__batch_input_close(&self->table);
    oa_value_free(self->names);
    oa_value_free(self->lines);
}

/* The column that a name means, whatever its case and spaces, or OA__NOT_FOUND. */
static size_t find_column(const reading *self, const char *name) {
    const oa_value *columns = self->table.file.columns;
    size_t found = OA__NOT_FOUND;
    for (size_t i = 0; i < oa_value_count(columns); i++) {
        if (oa__value_is(oa_value_at(columns, i), name))
            return i;
        if (oa__table_same_name(oa_value_string(oa_value_at(columns, i)), name))
            found = i;
    }
    return found;
}

static oa_status name_column(reading *self, const oa_value *name, size_t column, oa_error **err) {
    OA_AUTO(oa_value) index = oa_value_new_int((int64_t)column);
    return oa_value_put(&self->names, name, index, err);
}

/* A column has its own name, and any other spelling by which a check reads it. */
static oa_status name_columns(reading *self, oa_error **err) {
    const oa_value *columns = self->table.file.columns;
    const oa_value *read = self->evaluation->checks->columns;
    for (size_t i = 0; i < oa_value_count(columns); i++)
        if (oa_value_count(oa_value_at(columns, i)) > 0)
            OA_TRY(name_column(self, oa_value_at(columns, i), i, err));
    for (size_t i = 0; i < oa_value_count(read); i++) {
        const char *name = oa_value_string(oa_value_key_at(read, i));
        size_t column = find_column(self, name);
        if (column != OA__NOT_FOUND)
            OA_TRY(name_column(self, oa_value_key_at(read, i), column, err));
        else if (oa_value_bool(oa_value_at(read, i)))
            return oa_error_wrap(err, oa__fail_unknown("column", name, columns, err),
                                 "a check reads case.%.80s, which %s lacks", name,
                                 self->table.path);
    }
    const char *by = self->evaluation->options.by;
    if (by && find_column(self, by) == OA__NOT_FOUND)
        return oa_error_wrap(err, oa__fail_unknown("column", by, columns, err), "--by");
    return OA_OK;
}

/* Whether a check reads the column that would fill this field. One that can read any column is
 * taken to read those that name an output. Cases that were made from runs have only inputs there.
 */
static bool is_read(const reading *self, const oa_value *field, const oa_value *column) {
    const oa__evaluation *evaluation = self->evaluation;
    const oa_value *read = evaluation->checks->columns;
    for (size_t i = 0; i < oa_value_count(read); i++)
        if (oa_value_equal(oa_value_find(self->names, oa_value_key_at(read, i)), column))
            return true;
    if ((!evaluation->checks->reads_all_columns && !evaluation->options.check_count) ||
        oa_value_get(self->names, OA__RECORDED))
        return false;
    const oa_value *outputs = oa_value_get(oa_pipeline_describe(evaluation->pipeline), "output");
    for (size_t i = 0; i < oa_value_count(outputs); i++)
        if (oa_value_equal(oa_value_at(outputs, i), field))
            return true;
    return false;
}

static oa_status withhold_expected(reading *self, oa_error **err) {
    const oa_value *declared = oa_value_get(oa_graph_describe(self->table.graph), "fields");
    oa__batch_listener listener = oa__evaluation_listener(self->evaluation);
    OA_AUTO(oa_value) filled = oa_value_ref(self->table.fields);
    for (size_t i = 0; i < oa_value_count(filled); i++) {
        const oa_value *field = oa_value_key_at(filled, i);
        if (!oa_value_get(oa_value_find(declared, field), "default") ||
            oa_value_find(self->evaluation->batch_options.columns, field) ||
            !is_read(self, field, oa_value_at(filled, i)))
            continue;
        const char *name = oa_value_string(field);
        oa__send_notice(
            &listener,
            "The column for \"%s\" is for the checks, and no input. To make it one, add "
            "--column %s.",
            name, name);
        OA_TRY(oa_value_remove(&self->table.fields, name, err));
    }
    return OA_OK;
}

static oa_status read_columns(const reading *self, const oa__input_row *row, oa_value **out,
                              oa_error **err) {
    *out = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(self->names); i++) {
        size_t column = (size_t)oa_value_int(oa_value_at(self->names, i));
        const oa_value *cell = oa__table_cell(&self->table.file, &row->raw, column);
        size_t length = 0;
        /* Spaces around a typed cell cannot be seen, and would fail a comparison. */
        const char *text = oa__cell_trim(cell, &length);
        OA_AUTO(oa_value) value =
            self->table.file.is_json ? oa_value_ref(cell) : oa_value_new_text(text, length);
        if (cell || !self->table.file.is_json)
            OA_TRY(oa_value_put(out, oa_value_key_at(self->names, i), value, err));
    }
    return OA_OK;
}

static const oa_value *given_id(const reading *self, const oa_value *columns) {
    const oa_value *run_id = oa__field_text(oa_value_get(columns, OA__RECORDED), "run_id");
    const oa_value *name = oa_value_at(self->table.file.columns, self->id_column);
    /* An `id` that is a run's input need not tell two runs apart. */
    if (!name || (run_id && oa_value_get(self->table.fields, "id")))
        return run_id;
    const oa_value *id = oa__present(oa_value_find(columns, name));
    return id && !oa__value_is(id, "") ? id : run_id;
}

/* Equal rows are told apart by their order. */
static oa_status derive_id(reading *self, const oa__input_row *row, oa_value **out,
                           oa_error **err) {
    OA_AUTO(oa_value) content = oa_value_pack("[v, v]", row->input, row->metadata);
    int64_t digest = 0;
    OA_TRY(oa__made(content, err));
    OA_TRY(oa__digest_value(content, &digest, err));
    OA__BUFFER(id);
    oa__buffer_format(&id, "%016" PRIx64, (uint64_t)digest);
    OA_TRY(oa__buffer_check(&id, err));
    int64_t count = oa_value_int(oa_value_get(self->lines, id.bytes)) + 1;
    OA_TRY(oa_value_set_take(&self->lines, id.bytes, OA_TEMP(oa_value_new_int(count)), err));
    if (count > 1)
        oa__buffer_format(&id, "-%" PRId64, count);
    return oa__buffer_to_value(&id, out, err);
}

static oa_status choose_id(reading *self, const oa__input_row *row, const oa_value *columns,
                           oa_value **out, oa_error **err) {
    *out = oa_value_ref(given_id(self, columns));
    if (!*out)
        return derive_id(self, row, out, err);
    OA_AUTO(oa_value) key = NULL;
    OA_TRY(oa__cell_as_text(*out, &key, err));
    const oa_value *earlier = oa_value_find(self->lines, key);
    if (earlier)
        return oa_fail(err, OA_ERR_INVALID,
                       "line %" PRId64 " has the same id as line %" PRId64
                       ", and cases are paired by their ids",
                       row->raw.line, oa_value_int(earlier));
    OA_AUTO(oa_value) line = oa_value_new_int(row->raw.line);
    return oa_value_put(&self->lines, key, line, err);
}

/* A case that was made from a run has that run's metadata, and so finds its tenant's calls.
 * The digest makes an edit to one of its files a new evaluation. */
static oa_status add_rows(oa__evaluation *self, const oa__input_row *row, int64_t digest,
                          const oa_value *recorded, oa_error **err) {
    OA_AUTO(oa_value) metadata = oa_value_new_map();
    OA_TRY(oa_metadata_check(oa__field(recorded, "metadata"), err));
    OA_TRY(oa_value_extend(&metadata, oa__field(recorded, "metadata"), err));
    OA_TRY(oa_value_extend(&metadata, row->metadata, err));
    if (self->options.repeat > MAX_RUNS - oa_value_count(self->rows))
        return oa_fail(err, OA_ERR_LIMIT, "an evaluation has at most %d runs, repeats included",
                       MAX_RUNS);
    for (int64_t sample = 0; sample < (int64_t)self->options.repeat; sample++) {
        oa_value *made = oa_value_pack(
            "{s:I, s:v, s:v, s:{s:I, s:v?, s:v?}}", "digest", digest, "input", row->input,
            "metadata", metadata, "labels", OA__LABEL_SAMPLE, sample, OA__LABEL_TOOLS_FROM,
            oa__field_text(recorded, "run_id"), OA__LABEL_APPROVED, self->options.approved_tools);
        OA_TRY(oa_value_append_take(&self->rows, &made, err));
    }
    return OA_OK;
}

static oa_status add_case(reading *self, oa__input_row *row, oa_error **err) {
    OA_AUTO(oa_value) columns = NULL;
    OA_AUTO(oa_value) id = NULL;
    int64_t digest = 0;
    OA_TRY(oa__row_digest(&self->table, row, &digest, err));
    if (row->raw.problem)
        return oa__fail_again(err, row->raw.problem);
    OA_TRY(read_columns(self, row, &columns, err));
    OA_TRY(choose_id(self, row, columns, &id, err));
    oa_status status =
        add_rows(self->evaluation, row, digest, oa_value_get(columns, OA__RECORDED), err);
    if (status != OA_OK)
        return oa_error_wrap(err, status, "line %" PRId64, row->raw.line);
    return oa_value_append_take(&self->evaluation->cases,
                                OA_TEMP(oa_value_pack("{s:v, s:v}", "id", id, "case", columns)),
                                err);
}

oa_status oa__cases_read(oa__evaluation *self, const char *path, oa_error **err) {
    __attribute__((cleanup(reading_clear))) reading table = {self};
    __attribute__((cleanup(oa__input_row_clear))) oa__input_row row = {0};
    OA_TRY(oa__batch_input_load(&table.table, path, &self->batch_options, NULL, err));
    OA_TRY(oa__batch_input_bind(&table.table, &self->batch_options,
                                oa_pipeline_graph(self->pipeline), err));
    path = table.table.path;
    table.id_column = find_column(&table, "id");
    OA_TRY(name_columns(&table, err));
    OA_TRY(withhold_expected(&table, err));
    OA_TRY(oa__batch_input_rewind(&table.table, err));
    OA_TRY(oa__batch_input_next(&table.table, &row, err));
    while (row.raw.cells) {
        oa_status status = add_case(&table, &row, err);
        if (status != OA_OK)
            return oa_error_wrap(err, status, "%s", path);
        OA_TRY(oa__batch_input_next(&table.table, &row, err));
    }
    return self->cases ? OA_OK : oa_fail(err, OA_ERR_INVALID, "%s has no cases", path);
}
