/* The first line chooses a table's format and encoding, and the rest is its file or a workbook's
 * parts. Each cell is converted to each type. */
#include "fuzz.h"

#include "base/memory.h"
#include "table/cells.h"
#include "table/table.h"

#include <zlib.h>

/* The places of digits in the first line. */
enum {
    FORMAT,
    ENCODING,
    GZIP
};

enum {
    WORKBOOK = 9,
    MAX_CONVERTED_CELLS = 32
};

static const char *write_table(fuzz_input choices, fuzz_input contents) {
    static const char *const parts[] = {"sheet",           "strings",     "styles", "book",
                                        "_rels/book.rels", "_rels/.rels", NULL};
    static const char *const names[] = {"t.csv", "t.tsv", "t.txt", "t.json", "t.jsonl"};
    if (digit_at(choices, FORMAT) == WORKBOOK)
        return write_archive("t.xlsx", parts, contents);
    const char *path = write_file(names[digit_at(choices, FORMAT) % OA__COUNT(names)], contents);
    if (digit_at(choices, GZIP) == 1) {
        gzFile packed = gzopen(path, "wb1");
        REQUIRE(packed && gzfwrite(contents.bytes, 1, contents.length, packed) == contents.length &&
                gzclose(packed) == Z_OK);
    }
    return path;
}

static void convert(const oa_value *cell) {
    static const char *const types[] = {"string", "int",  "float",     "bool",
                                        "any",    "dict", "list<int>", "list<string>"};
    for (size_t i = 0; cell && i < OA__COUNT(types); i++) {
        OA_AUTO(oa_value) value = NULL;
        if (accepted(oa__cell_convert(cell, types[i], oa__cell_decimal_mark(cell), &value, ERR)))
            require_round_trip(value);
    }
}

static bool is_blank(const oa_value *cell) {
    size_t length = 0;
    return oa__cell_trim(cell, &length) && length == 0;
}

/* Rows come in order, and one that has no problem has nothing beyond the last column. */
static size_t read_rows(oa__table *table, size_t conversions) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    REQUIRE(accepted(oa__table_rewind(table, ERR)));
    size_t count = 0;
    for (int64_t line = table->header_line; accepted(oa__table_next(table, &row, ERR)) && row.cells;
         line = row.line, count++) {
        REQUIRE(row.line > line || table->is_json_list);
        REQUIRE(!table->sheet || oa_value_count(row.kinds) == oa_value_count(row.cells));
        for (size_t i = oa_value_count(table->columns); oa_value_at(row.cells, i); i++)
            REQUIRE(row.problem || is_blank(oa_value_at(row.cells, i)));
        require_round_trip(row.cells);
        for (size_t i = 0; conversions && i < oa_value_count(table->columns); i++, conversions--)
            convert(oa__table_cell_as_written(table, &row, i));
    }
    return count;
}

void fuzz(fuzz_input input) {
    static const char *const encodings[10] = {NULL, "windows-1252", "UTF-16LE", "SHIFT_JIS"};
    fuzz_input choices = take_line(&input);
    const char *path = write_table(choices, input);
    oa__table_options options = {.encoding = encodings[digit_at(choices, ENCODING)]};
    OA_AUTO(oa_value) names = oa_value_pack("{s:b, s:b}", "text", true, "n", false);
    __attribute__((cleanup(oa__table_close))) oa__table table = {0};
    if (accepted(oa__table_load(&table, path, &options, ERR)) &&
        accepted(oa__table_find_columns(&table, path, names, ERR)))
        REQUIRE(read_rows(&table, MAX_CONVERTED_CELLS) == read_rows(&table, 0));
}
