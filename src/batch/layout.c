/* Lays a row and its result out as lines of JSON or rows of cells, for output.c. It knows nothing
 * of the store or of the file. The layout is no part of a batch, so it may differ each time. */
#include "batch/layout.h"

#include "base/memory.h"
#include "base/suggest.h"
#include "base/value/builders.h"
#include "table/cells.h"

#include <string.h>

static bool has_name(const oa_value *names, const oa_value *name) {
    for (size_t i = 0; i < oa_value_count(names); i++)
        if (oa_value_equal(oa_value_at(names, i), name))
            return true;
    return false;
}

static oa_status read_exploded(oa__output_layout *layout, const char *path, oa_error **err) {
    for (const char *key = path, *end = NULL; !end || *end; key = end + 1) {
        end = key + strcspn(key, ".");
        OA_TRY(oa_value_append_take(&layout->exploded,
                                    OA_TEMP(oa_value_new_text(key, (size_t)(end - key))), err));
    }
    const oa_value *name = oa_value_at(layout->exploded, 0);
    if (!has_name(layout->fields, name))
        return oa__fail_unknown("output field", oa_value_string(name), layout->fields, err);
    const oa_value *declared = oa_value_get(oa_graph_describe(layout->table->graph), "fields");
    const char *type = oa_value_string(oa_value_get(oa_value_find(declared, name), "type"));
    bool is_nested = oa_value_count(layout->exploded) > 1;
    if (oa__cell_may_hold(type, is_nested ? "dict" : "list"))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "the field \"%s\" has the type %s, and not %s",
                   oa_value_string(name), type,
                   is_nested ? "dict" : "list; name a list inside it as FIELD.KEY");
}

/* A table has all of the input's columns, unless some were chosen. */
static size_t kept_count(const oa__output_layout *layout) {
    return oa_value_count(layout->table->kept ? layout->table->kept : layout->table->file.columns);
}

static size_t kept_column(const oa__output_layout *layout, size_t index) {
    const oa_value *kept = layout->table->kept;
    return kept ? (size_t)oa_value_int(oa_value_at(kept, index)) : index;
}

oa_status oa__output_layout_open(oa__output_layout *layout, const oa__batch_input *table,
                                 const oa_pipeline *pipeline, oa_value *settings, oa_error **err) {
    OA_TRY(oa__made(layout->settings = settings, err));
    layout->table = table;
    layout->fields = oa_value_get(oa_pipeline_describe(pipeline), "output");
    layout->flattens = oa_value_bool(oa_value_get(settings, "flatten"));
    layout->format =
        (oa__table_format){(oa__table_syntax)oa_value_int(oa_value_get(settings, "syntax")),
                           oa_value_bool(oa_value_get(settings, "gzip")),
                           oa_value_bool(oa_value_get(settings, "bom"))};
    layout->shapes = oa__calloc(oa_value_count(layout->fields), sizeof *layout->shapes);
    OA_TRY(oa__made(layout->shapes, err));
    const char *explode = oa_value_string(oa_value_get(settings, "explode"));
    oa_status status = explode ? read_exploded(layout, explode, err) : OA_OK;
    if (status != OA_OK)
        return oa_error_wrap(err, status, "--explode");
    /* Before any row is paid for. The last three are `status`, `error` and `scripted`. */
    if (layout->format.syntax == OA__TABLE_XLSX)
        status =
            oa__workbook_check_width(kept_count(layout) + oa_value_count(layout->fields) + 3, err);
    return status ? oa_error_wrap(err, status, "--output") : OA_OK;
}

void oa__output_layout_reset(oa__output_layout *layout) {
    for (size_t i = 0; layout->shapes && i < oa_value_count(layout->fields); i++)
        oa__shape_clear(&layout->shapes[i]);
    layout->growth = 0;
    oa_value_free(OA_MOVE(layout->last_result));
    oa_value_free(OA_MOVE(layout->last_cells));
}

void oa__output_layout_close(oa__output_layout *layout) {
    oa__output_layout_reset(layout);
    oa__free(layout->shapes);
    oa_value_free(layout->exploded);
    oa_value_free(layout->settings);
}

/* Puts names before those in `*header`. One that is there already gets the prefix. */
static oa_status prepend_names(const oa_value *names, const char *prefix, oa_value **header,
                               oa_error **err) {
    OA_AUTO(oa_value) later = OA_MOVE(*header);
    for (size_t i = 0; i < oa_value_count(names); i++) {
        const oa_value *name = oa_value_at(names, i);
        OA__AUTO(char) text =
            oa__format("%s%s", has_name(later, name) ? prefix : "", oa_value_string(name));
        OA_TRY(oa__made(text, err));
        OA_TRY(oa_value_append_take(header, OA_TEMP(oa_value_new_string(text)), err));
    }
    return oa_value_extend(header, later, err);
}

oa_status oa__output_layout_begin(oa__output_layout *layout, oa__table_writer *writer,
                                  oa_error **err) {
    layout->growth_at_header = layout->growth;
    if (oa__table_format_is_json(layout->format))
        return OA_OK;
    OA_AUTO(oa_value) inputs = NULL;
    OA_AUTO(oa_value) outputs = NULL;
    OA_AUTO(oa_value) header = oa_value_pack(layout->has_scripted_column ? "[s, s, s]" : "[s, s]",
                                             "status", "error", "scripted");
    OA_TRY(oa__made(header, err));
    for (size_t i = 0; i < kept_count(layout); i++)
        OA_TRY(oa_value_append(
            &inputs, oa_value_at(layout->table->file.columns, kept_column(layout, i)), err));
    for (size_t i = 0; i < oa_value_count(layout->fields); i++)
        OA_TRY(oa__shape_add_names(&layout->shapes[i],
                                   oa_value_string(oa_value_at(layout->fields, i)), &outputs, err));
    OA_TRY(prepend_names(outputs, "output.", &header, err));
    OA_TRY(prepend_names(inputs, "input.", &header, err));
    return oa__table_writer_add(writer, header, err);
}

static oa_status add_cell(oa_value **cells, const oa_value *cell, oa_error **err) {
    return oa_value_append(cells, cell ? cell : oa_value_new_null(), err);
}

static oa_value *error_cell(const oa_value *error) {
    if (!error)
        return oa_value_new_null();
    const char *category = oa_value_string(oa_value_get(error, "category"));
    OA__AUTO(char) text = oa__format("%s: %s", category ? category : "unknown",
                                     oa_value_string(oa_value_get(error, "message")));
    return text ? oa_value_new_string(text) : NULL;
}

/* The defaults of a row that has not completed would pass for its results. */
static const oa_value *final_state(const oa_value *result) {
    return oa__value_is(oa_value_get(result, "status"), "completed") ? oa_value_get(result, "state")
                                                                     : NULL;
}

static oa_status add_outputs(oa__output_layout *layout, const oa_value *state, oa_value **cells,
                             oa_error **err) {
    for (size_t i = 0; i < oa_value_count(layout->fields); i++) {
        const oa_value *value = oa_value_find(state, oa_value_at(layout->fields, i));
        if (layout->flattens)
            OA_TRY(oa__shape_widen(&layout->shapes[i], value, &layout->growth, err));
        if (layout->growth > OA__TABLE_MAX_COLUMNS)
            return oa_fail(
                err, OA_ERR_LIMIT,
                "the results have more than %d keys: repeat the command without --flatten",
                OA__TABLE_MAX_COLUMNS);
        OA_TRY(oa__shape_add_cells(&layout->shapes[i], value, cells, err));
    }
    return OA_OK;
}

static oa_status make_result_cells(oa__output_layout *layout, const oa_value *result,
                                   oa_error **err) {
    oa_value **cells = &layout->last_cells;
    oa_value_free(OA_MOVE(layout->last_result));
    oa_value_free(OA_MOVE(*cells));
    OA_TRY(add_outputs(layout, final_state(result), cells, err));
    OA_TRY(add_cell(cells, oa_value_get(result, "status"), err));
    OA_TRY(oa_value_append_take(cells, OA_TEMP(error_cell(oa_value_get(result, "error"))), err));
    if (layout->has_scripted_column)
        OA_TRY(add_cell(cells, oa_value_get(result, "scripted"), err));
    layout->last_result = oa_value_ref(result);
    return OA_OK;
}

static oa_status write_cells(oa__output_layout *layout, const oa__table_row *row,
                             const oa_value *result, oa__table_writer *writer, oa_error **err) {
    const oa__table *file = &layout->table->file;
    if (result != layout->last_result)
        OA_TRY(make_result_cells(layout, result, err));
    /* What follows an outgrown header is only read for more columns. */
    if (oa__output_layout_is_outgrown(layout))
        return OA_OK;
    for (size_t i = 0, count = kept_count(layout); i < count; i++) {
        size_t column = kept_column(layout, i);
        OA_TRY(oa__table_writer_add_cell(writer, oa__table_cell_as_written(file, row, column),
                                         oa__table_cell_kind(file, row, column), err));
    }
    return oa__table_writer_add(writer, layout->last_cells, err);
}

static oa_status copy_kept(const oa__output_layout *layout, const oa__table_row *row,
                           oa_value **out, oa_error **err) {
    const oa__table *file = &layout->table->file;
    for (size_t i = 0; i < kept_count(layout); i++) {
        const oa_value *cell = oa__table_cell(file, row, kept_column(layout, i));
        OA_AUTO(oa_value) missing = file->is_json ? oa_value_new_null() : oa_value_new_string("");
        OA_TRY(
            oa_value_put(out, oa_value_key_at(layout->table->kept, i), cell ? cell : missing, err));
    }
    return OA_OK;
}

/* `item` is the number of the exploded list's item, or 0. */
static oa_status write_json(const oa__output_layout *layout, const oa__table_row *row,
                            const oa_value *result, size_t item, oa__table_writer *writer,
                            oa_error **err) {
    if (!layout->exploded && !layout->table->kept && !layout->flattens)
        return oa__table_writer_add(writer, result, err);
    OA_AUTO(oa_value) line = NULL;
    OA_TRY(oa_value_set(&line, "row", oa_value_get(result, "row"), err));
    if (layout->exploded)
        OA_TRY(oa_value_set_take(
            &line, "item", OA_TEMP(item ? oa_value_new_int((int64_t)item) : oa_value_new_null()),
            err));
    OA_AUTO(oa_value) columns = NULL;
    if (layout->table->kept) {
        OA_TRY(copy_kept(layout, row, &columns, err));
        OA_TRY(oa_value_set(&line, "columns", columns, err));
    }
    OA_TRY(oa_value_extend(&line, result, err));
    OA_AUTO(oa_value) state = NULL;
    if (layout->flattens) {
        OA_TRY(oa__flatten_map(oa_value_get(result, "state"), &state, err));
        OA_TRY(oa_value_set(&line, "state", state, err));
    }
    return oa__table_writer_add(writer, line, err);
}

static oa_status write_line(oa__output_layout *layout, const oa__table_row *row,
                            const oa_value *result, size_t item, oa__table_writer *writer,
                            oa_error **err) {
    return oa__table_format_is_json(layout->format)
               ? write_json(layout, row, result, item, writer, err)
               : write_cells(layout, row, result, writer, err);
}

/* Replaces what `key`, and then the keys of the path from `depth` on, lead to. */
static oa_status replace(oa_value **map, const char *key, const oa_value *path, size_t depth,
                         const oa_value *item, oa_error **err) {
    const char *next = oa_value_string(oa_value_at(path, depth));
    OA_AUTO(oa_value) inner = oa_value_ref(next ? oa_value_get(*map, key) : item);
    if (next)
        OA_TRY(replace(&inner, next, path, depth + 1, item, err));
    return oa_value_set(map, key, inner, err);
}

/* A row whose list is empty keeps one line, or it would seem to be missing. */
oa_status oa__output_layout_write(oa__output_layout *layout, const oa__table_row *row,
                                  const oa_value *result, oa__table_writer *writer,
                                  oa_error **err) {
    const oa_value *list = layout->exploded ? final_state(result) : NULL;
    for (size_t i = 0; i < oa_value_count(layout->exploded); i++)
        list = oa_value_find(list, oa_value_at(layout->exploded, i));
    if (oa_value_kind(list) != OA_KIND_LIST)
        return write_line(layout, row, result, 0, writer, err);
    for (size_t i = 0; i == 0 || i < oa_value_count(list); i++) {
        const oa_value *item = oa_value_at(list, i);
        OA_AUTO(oa_value) own = oa_value_ref(result);
        OA_TRY(replace(&own, "state", layout->exploded, 0, item ? item : oa_value_new_null(), err));
        OA_TRY(write_line(layout, row, own, item ? i + 1 : 0, writer, err));
    }
    return OA_OK;
}
