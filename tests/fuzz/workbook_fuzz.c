/* The input is a workbook's parts, with a form feed between each and the next: the sheet, the
 * shared strings, the styles, the workbook and its relationships. They are packed here, since a
 * fuzzer cannot guess an archive's checksums. One that begins with "PK" is the archive itself. */
#include "fuzz.h"

#include "base/memory.h"
#include "table/table.h"
#include "table/xlsx/zip_writer.h"

#include <string.h>
#include <sys/mman.h>

static void pack(fuzz_input input, FILE *file) {
    static const char *const names[] = {"sheet", "strings", "styles", "book", "_rels/book.rels"};
    char *texts[OA__COUNT(names)];
    __attribute__((cleanup(oa__zip_writer_clear))) oa__zip_writer zip = {0};
    REQUIRE(accepted(oa__zip_writer_open(&zip, file, ERR)));
    REQUIRE(accepted(oa__zip_writer_add_text(
        &zip, "_rels/.rels", "<Relationship Id='a' Type='officeDocument' Target='book'/>", ERR)));
    for (size_t i = 0; i < OA__COUNT(names); i++) {
        fuzz_input part = take_until(&input, '\f');
        texts[i] = oa__strndup(part.bytes, part.length);
        REQUIRE(accepted(oa__zip_writer_add_text(&zip, names[i], texts[i], ERR)));
    }
    REQUIRE(accepted(oa__zip_writer_finish(&zip, ERR)));
    for (size_t i = 0; i < OA__COUNT(names); i++)
        oa__free(texts[i]);
}

/* Rows come in order, and each cell is text and has a kind. */
static void read_rows(oa__table *table) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    REQUIRE(accepted(oa__table_rewind(table, ERR)));
    for (int64_t line = table->header_line;; line = row.line) {
        REQUIRE(accepted(oa__table_next(table, &row, ERR)));
        if (!row.cells)
            return;
        REQUIRE(row.line > line && oa_value_count(row.kinds) == oa_value_count(row.cells));
        REQUIRE(oa_value_count(row.cells) <= oa_value_count(table->columns));
        require_round_trip(row.cells);
    }
}

void fuzz(fuzz_input input) {
    FILE *file = fdopen(memfd_create("workbook", MFD_CLOEXEC), "w+");
    REQUIRE(file != NULL);
    if (input.length >= 4 && !memcmp(input.bytes, "PK\3\4", 4))
        REQUIRE(fwrite(input.bytes, 1, input.length, file) == input.length);
    else
        pack(input, file);
    REQUIRE(fflush(file) == 0);
    OA__AUTO(char) path = oa__format("/proc/self/fd/%d", fileno(file));
    OA_AUTO(oa_value) names = oa_value_pack("{s:b}", "text", true);
    __attribute__((cleanup(oa__table_close))) oa__table table = {0};
    if (accepted(oa__table_load(&table, path, &(oa__table_options){0}, ERR)) &&
        accepted(oa__table_find_columns(&table, path, names, ERR)))
        read_rows(&table);
    fclose(file);
}
