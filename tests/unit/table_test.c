/* What the command's tests cannot reach of src/table/: a sheet's last row, the seams between a
 * file's chunks, a full disk, and running out of memory. */
#include "support/harness.h"

#include "table/writer.h"
#include "table/xlsx/workbook.h"

#include <string.h>

#define WRITER(name) __attribute__((cleanup(oa__table_writer_close))) oa__table_writer name = {0}

static void close_file(FILE **file) {
    fclose(*file);
}

/* Gives the columns, and then each row's cells. */
static oa_status read_table(const char *path, const char *sheet, oa_value **out, oa_error **err) {
    __attribute__((cleanup(oa__table_close))) oa__table table = {0};
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    OA_TRY(oa__table_load(&table, path, &(oa__table_options){.sheet = sheet}, err));
    OA_TRY(oa__table_find_columns(&table, path, NULL, err));
    OA_TRY(oa__table_rewind(&table, err));
    OA_TRY(oa_value_append(out, table.columns, err));
    OA_TRY(oa__table_next(&table, &row, err));
    while (row.cells) {
        OA_TRY(oa_value_append(out, row.cells, err));
        OA_TRY(oa__table_next(&table, &row, err));
    }
    return OA_OK;
}

static oa_status write_table(const char *name, const char *path, const oa_value *rows,
                             oa_error **err) {
    __attribute__((cleanup(close_file))) FILE *file = fopen(path, "we");
    setbuf(file, NULL);
    WRITER(writer);
    oa__table_format format;
    OA_TRY(oa__table_format_of(name, &format, err));
    OA_TRY(oa__table_writer_open(&writer, file, format, err));
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        OA_AUTO(oa_value) row = oa_value_ref(oa_value_at(rows, i));
        if (i > 0 && !oa__table_format_is_json(format)) {
            OA_TRY(oa__table_writer_add_cell(&writer, oa_value_at(row, 0), OA__CELL_DATE, err));
            OA_TRY(oa_value_slice(&row, 1, oa_value_count(row), err));
        }
        OA_TRY(oa__table_writer_add(&writer, row, err));
    }
    return oa__table_writer_finish(&writer, err);
}

static void rows_past_a_sheets_last_go_on_in_the_next(void **state) {
    const char *path = temp_file("full.xlsx", "");
    __attribute__((cleanup(close_file))) FILE *file = fopen(path, "we");
    OA_AUTO(oa_value) rows = json("[['n'], ['last'], ['next']]");
    WRITER(writer);
    assert_ok(oa__table_writer_open(&writer, file, (oa__table_format){OA__TABLE_XLSX}, ERR));
    assert_ok(oa__table_writer_add(&writer, oa_value_at(rows, 0), ERR));
    writer.workbook.sheets[0].rows = OA__SHEET_MAX_ROWS - 1;
    assert_ok(oa__table_writer_add(&writer, oa_value_at(rows, 1), ERR));
    assert_ok(oa__table_writer_add(&writer, oa_value_at(rows, 2), ERR));
    assert_ok(oa__table_writer_finish(&writer, ERR));
    assert_int_equal(fflush(file), 0);
    assert_int_equal(writer.workbook.sheets[0].rows, OA__SHEET_MAX_ROWS);
    OA_AUTO(oa_value) second = NULL;
    assert_ok(read_table(path, "Results 2", &second, ERR));
    assert_json(second, "[['n'], ['next']]");
}

static void the_end_of_a_chunk_may_split_anything(void **state) {
    static const char tail[] = "\r\n\"\xE2\x82\xAC\r\n\r\",\r\xE2\x82\xAC,\r\n";
    for (size_t inside = 0; inside < sizeof tail; inside++) {
        OA__BUFFER(text);
        oa__buffer_format(&text, "a,b\n1,%0*d%s",
                          (int)(OA__SOURCE_CHUNK_BYTES - strlen("a,b\n1,") - inside), 0, tail);
        OA_AUTO(oa_value) found = NULL;
        assert_ok(read_table(temp_file("seam.csv", text.bytes), NULL, &found, ERR));
        assert_ok(oa_value_slice(&found, 2, oa_value_count(found), ERR));
        assert_json(found, "[['\\u20ac\\n\\n', ''], ['\\u20ac', '']]");
    }
}

static void a_full_disk_is_an_error(void **state) {
    static const char *const names[] = {"a.xlsx", "a.csv", "a.json", "a.tsv.gz"};
    OA_AUTO(oa_value) rows = json("[['a'], ['b']]");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_fails(write_table(names[i], "/dev/full", rows, ERR), OA_ERR_IO, NULL, "No space");
}

static oa_status write_and_read(void *name, oa_error **err) {
    pause_allocation_faults();
    const char *path = temp_file(name, "");
    OA_AUTO(oa_value) rows = json("[['day', 'n', 'text'], ['2024-03-01', 1.5, '<b>']]");
    resume_allocation_faults();
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(write_table(name, path, rows, err));
    OA_TRY(read_table(path, NULL, &found, err));
    end_allocation_faults();
    assert_json(found, "[['day', 'n', 'text'], ['2024-03-01', '1.5', '<b>']]");
    return OA_OK;
}

static oa_status read_list(void *path, oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(read_table(path, NULL, &found, err));
    end_allocation_faults();
    assert_json(found, "[['a'], {'a': 1}, {'a': 2}]");
    return OA_OK;
}

static void running_out_of_memory_is_never_a_wrong_table(void **state) {
    static char workbook[] = "sweep.xlsx";
    sweep_allocations(write_and_read, workbook);
    sweep_allocations(read_list, (void *)temp_file("list.json", "[{\"a\": 1}, {\"A\": 2}]"));
}

int main(void) {
    return RUN_TESTS(TEST(rows_past_a_sheets_last_go_on_in_the_next),
                     TEST(the_end_of_a_chunk_may_split_anything), TEST(a_full_disk_is_an_error),
                     TEST(running_out_of_memory_is_never_a_wrong_table));
}
