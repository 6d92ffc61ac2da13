/* Reads CSV and TSV with libcsv, for table.c: finds the delimiter and the header, and then gives
 * one record at a time. It assumes the UTF-8 and the line endings of text_copy.h. */
#include "table/delimited.h"

#include "base/memory.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* For a file of one column, whose commas are text. */
#define NO_DELIMITER '\x1f'

enum {
    CELL_GROWTH_BYTES = 16384
};

typedef struct record {
    struct csv_parser parser;
    oa_value *cells;
    size_t count;
    oa_status status;
    bool ended;
} record;

static void record_clear(record *self) {
    csv_free(&self->parser);
    oa_value_free(self->cells);
}

static void on_cell(void *bytes, size_t length, void *data) {
    record *self = data;
    if (self->status == OA_OK && ++self->count <= OA__TABLE_MAX_COLUMNS)
        self->status = oa_value_append_take(
            &self->cells, OA_TEMP(oa_value_new_text(bytes ? bytes : "", length)), NULL);
}

static void on_end(int terminator, void *data) {
    (void)terminator;
    ((record *)data)->ended = true;
}

static void *resize_cell(void *block, size_t size) {
    return oa__realloc(block, size, 1);
}

static int is_never_padding(unsigned char byte) {
    (void)byte;
    return 0;
}

static int is_space(unsigned char byte) {
    return byte == ' ';
}

/* Strict, or one stray quote would swallow the rows after it. The exception is a quote inside a
 * cell that did not begin with one, as in `5" disk`, whose meaning is plain. */
static bool feed(record *self, const char *bytes, size_t length) {
    for (const char *end = bytes + length; bytes < end;) {
        const char *quote = memchr(bytes, '"', (size_t)(end - bytes));
        size_t piece = quote == bytes ? 1 : (size_t)((quote ? quote : end) - bytes);
        bool is_text = quote == bytes && !self->parser.quoted;
        csv_set_opts(&self->parser, is_text ? CSV_REPALL_NL : CSV_REPALL_NL | CSV_STRICT);
        if (csv_parse(&self->parser, bytes, piece, on_cell, on_end, self) != piece)
            return false;
        bytes += piece;
    }
    return true;
}

static oa_status parse_lines(oa__text_copy *text, record *self, oa__table_row *row,
                             oa_error **err) {
    for (size_t bytes = text->length; text->length > 0 && bytes <= OA__TABLE_MAX_ROW_BYTES + 1;
         bytes += text->length) {
        bool parsed = feed(self, text->line, text->length);
        if (self->status || csv_error(&self->parser) == CSV_ENOMEM)
            return oa__made(NULL, err);
        if (self->ended)
            return OA_OK;
        if (!parsed && text->place.line > row->line)
            break;
        if (!parsed) {
            oa_status status =
                oa_fail(&row->problem, OA_ERR_INVALID,
                        "text follows a closing quote; inside quotes, write \"\" for \"");
            return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
        }
        OA_TRY(oa__text_copy_read_line(text, err));
    }
    return oa_fail(err, OA_ERR_INVALID,
                   "the row on line %" PRId64 " opens a quote that it does not close, or is longer "
                   "than %zu MiB",
                   row->line, OA__TABLE_MAX_ROW_BYTES >> 20);
}

static oa_status too_wide(const oa__table_row *row, oa_error **err) {
    return oa_fail(err, OA_ERR_LIMIT, "line %" PRId64 " has more than %d columns", row->line,
                   OA__TABLE_MAX_COLUMNS);
}

static oa_status read_record(oa__table *file, oa__table_row *row, oa_error **err) {
    oa__table_row_clear(row);
    OA_TRY(oa__text_copy_read_line(&file->text, err));
    if (file->text.length == 0)
        return OA_OK;
    row->line = file->text.place.line;
    __attribute__((cleanup(record_clear))) record self = {.cells = oa_value_new_list()};

    csv_init(&self.parser, 0);
    csv_set_realloc_func(&self.parser, resize_cell);
    csv_set_free_func(&self.parser, oa__free);
    csv_set_delim(&self.parser, (unsigned char)file->delimiter);
    csv_set_space_func(&self.parser, file->is_padded ? is_space : is_never_padding);
    csv_set_blk_size(&self.parser, CELL_GROWTH_BYTES);
    OA_TRY(parse_lines(&file->text, &self, row, err));
    if (self.count > OA__TABLE_MAX_COLUMNS)
        return too_wide(row, err);
    row->cells = OA_MOVE(self.cells);
    return OA_OK;
}

/* The number of cells up to the last that is not empty. */
static size_t filled_width(const oa_value *cells) {
    size_t width = oa_value_count(cells);
    for (size_t length = 0; width > 0; width--) {
        oa__cell_trim(oa_value_at(cells, width - 1), &length);
        if (length > 0)
            break;
    }
    return width;
}

/* Files that were joined repeat their header. */
static bool is_filler(const oa__table *file, const oa__table_row *row) {
    size_t width = filled_width(row->cells);
    return !row->problem &&
           (width == 0 || (width > 1 && oa_value_equal(row->cells, file->columns)));
}

oa_status oa__delimited_next(oa__table *file, oa__table_row *row, oa_error **err) {
    do {
        OA_TRY(read_record(file, row, err));
    } while (row->cells && is_filler(file, row));
    size_t width = filled_width(row->cells);
    if (!row->problem && width > oa_value_count(file->columns) &&
        oa_fail(&row->problem, OA_ERR_INVALID,
                "it has %zu cells and the header has %zu; put quotes around text that has the "
                "separator in it",
                width, oa_value_count(file->columns)) == OA_ERR_NOMEM)
        return oa__made(NULL, err);
    return OA_OK;
}

/* Finding the header: the first row that has every needed name. Failing that, of
 * the first rows under each delimiter, the one that has the most of the expected names, and then
 * the most cells, and then comes first. */

typedef struct candidate {
    size_t width;
    char delimiter;
    bool is_padded;
    oa__text_place place;
    size_t matches;
    bool is_enough;
} candidate;

static void count_matches(const oa_value *cells, const oa_value *names, candidate *row) {
    size_t needed = 0;
    size_t missing = 0;
    for (size_t i = 0; i < oa_value_count(names); i++) {
        bool found = false;
        for (size_t j = 0; j < oa_value_count(cells) && !found; j++)
            found = oa__table_same_name(oa_value_string(oa_value_key_at(names, i)),
                                        oa_value_string(oa_value_at(cells, j)));
        row->matches += found;
        needed += oa_value_bool(oa_value_at(names, i));
        missing += oa_value_bool(oa_value_at(names, i)) && !found;
    }
    bool is_padded_title = filled_width(cells) == 1 && oa_value_count(cells) > 1;
    row->is_enough = needed > 0 && missing == 0 && !is_padded_title;
}

static bool has_padding(const oa_value *cells) {
    for (size_t i = 1; i < oa_value_count(cells); i++)
        if (*oa_value_string(oa_value_at(cells, i)) != ' ')
            return false;
    return oa_value_count(cells) > 1;
}

static bool is_better(const candidate *found, const candidate *best) {
    if (found->is_enough != best->is_enough)
        return found->is_enough;
    if (found->is_enough && found->place.line != best->place.line)
        return found->place.line < best->place.line;
    if (found->matches != best->matches)
        return found->matches > best->matches;
    return found->width > best->width &&
           (found->matches > 0 || best->width < 2 || found->place.line <= best->place.line);
}

/* What cannot be read under this delimiter may be readable under another, but a first row that is
 * too wide is the header. */
static oa_status consider_rows(oa__table *file, const oa_value *names, candidate *best,
                               oa_error **err) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    for (size_t i = 0; i <= OA__TABLE_MAX_TITLE_ROWS; i++) {
        oa__text_place place = file->text.place;
        oa_status status = read_record(file, &row, NULL);
        if (status == OA_ERR_LIMIT && i == 0)
            return too_wide(&row, err);
        if (status == OA_ERR_NOMEM)
            return oa__nomem(err);
        if (status != OA_OK || !row.cells)
            break;
        candidate found = {oa_value_count(row.cells), file->delimiter, has_padding(row.cells),
                           place};
        count_matches(row.cells, names, &found);
        if (!row.problem && filled_width(row.cells) > 0 && is_better(&found, best))
            *best = found;
    }
    return OA_OK;
}

/* Excel's `sep=;` on the first line, which it may put in quotes. */
static char declared_delimiter(const oa__text_copy *text) {
    const char *line = text->length ? text->line + (*text->line == '"') : "";
    if (strncasecmp(line, "sep=", 4) != 0 || line[4] == '\n')
        return '\0';
    return line[4];
}

oa_status oa__delimited_open(oa__table *file, const oa_value *names, oa_error **err) {
    OA_TRY(oa__text_copy_read_line(&file->text, err));
    char declared[] = {declared_delimiter(&file->text), '\0'};
    oa__text_place top = *declared ? file->text.place : (oa__text_place){0};
    candidate best = {.delimiter = ',', .place = top};
    for (const char *delimiter = *declared ? declared : ",;\t|"; *delimiter; delimiter++) {
        file->delimiter = *delimiter;
        OA_TRY(oa__text_copy_seek(&file->text, top, err));
        OA_TRY(consider_rows(file, names, &best, err));
    }
    file->delimiter = best.delimiter;
    if (best.width == 1 && !*declared)
        file->delimiter = NO_DELIMITER;
    file->is_padded = best.is_padded;
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row header = {0};
    OA_TRY(oa__text_copy_seek(&file->text, best.place, err));
    OA_TRY(read_record(file, &header, err));
    file->columns = OA_MOVE(header.cells);
    file->header_line = header.line;
    file->first_row = file->text.place;
    return filled_width(file->columns) ? OA_OK : oa_fail(err, OA_ERR_INVALID, "it has no header");
}
