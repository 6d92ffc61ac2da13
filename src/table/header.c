/* Finds the delimiter and the header of CSV, TSV or a sheet, for table.c, by reading its first rows
 * under each delimiter in turn.
 *
 * The header is the first row that has every needed name. Failing that, it is the one with the most
 * of the expected names, and then the most cells. Whatever is above it is dropped as a title, so a
 * row is considered only if the rows above it do not look like a table that it belongs to, under
 * any delimiter. If a few of them do, the file can be read in two ways, and is refused. */
#include "table/header.h"

#include "base/memory.h"
#include "table/delimited.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define DELIMITERS ",;\t|"

enum {
    /* How many rows of a table's shape, such as `Printed by,Ann`, could be a title if an empty row
     * parts them from the header. Under more, a row is surely data. */
    MAX_TITLE_PAIRS = 6
};

typedef struct candidate {
    oa__text_place place;
    int64_t line;
    size_t width, filled; /* all of its cells, and those that are not empty */
    size_t matches;
    char delimiter;
    bool is_padded, is_enough;
} candidate;

/* The file's first rows, under one delimiter. */
typedef struct reading {
    candidate rows[OA__TABLE_MAX_TITLE_ROWS + 2];
    size_t count;
} reading;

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
    bool is_padded_title = oa__filled_width(cells) == 1 && oa_value_count(cells) > 1;
    row->is_enough = needed > 0 && missing == 0 && !is_padded_title;
}

/* A Markdown row ends with its delimiter, and so with an empty cell. */
static bool has_padding(const oa_value *cells) {
    size_t width = oa__filled_width(cells);
    for (size_t i = 1; i < width; i++)
        if (*oa_value_string(oa_value_at(cells, i)) != ' ')
            return false;
    return width > 1;
}

static candidate describe(const oa__table *file, const oa__table_row *row, oa__text_place place,
                          const oa_value *names) {
    candidate found = {.place = place,
                       .line = row->line,
                       .width = oa_value_count(row->cells),
                       .delimiter = file->delimiter,
                       .is_padded = !file->is_grid && has_padding(row->cells)};
    for (size_t i = 0, length = 0; i < found.width; i++) {
        oa__cell_trim(oa_value_at(row->cells, i), &length);
        found.filled += length > 0;
    }
    if (!row->problem)
        count_matches(row->cells, names, &found);
    return found;
}

/* The rows above one that have its shape. One with a space after each comma is prose. */
typedef struct likeness {
    size_t rows;
    int64_t first_line; /* of those, or 0 */
    bool is_parted;     /* by an empty row, or there are none */
} likeness;

static likeness compare_above(const reading *self, size_t index) {
    const candidate *row = &self->rows[index];
    likeness above = {.is_parted = true};
    for (const candidate *other = self->rows; other < row; other++) {
        bool is_alike = other->filled >= row->filled && (row->is_padded || !other->is_padded);
        if (is_alike && above.rows++ == 0)
            above.first_line = other->line;
        above.is_parted = other->filled == 0 || (above.is_parted && !is_alike);
    }
    return above;
}

static bool is_under_title(const reading *self, size_t index) {
    likeness above = compare_above(self, index);
    return above.is_parted && above.rows <= MAX_TITLE_PAIRS;
}

/* In a file of one column, a row with commas is wider than most of those below it. If it is prose,
 * few of them have just as many. */
static bool is_above_rows(const reading *self, size_t index) {
    const candidate *row = &self->rows[index];
    size_t below = 0;
    size_t fitting = 0;
    for (const candidate *other = row + 1; other < self->rows + self->count; other++) {
        bool fits =
            row->width == 1 || (row->is_padded ? other->width == row->width : other->width > 1);
        below += other->filled > 0;
        fitting += other->filled > 0 && fits;
    }
    return fitting > 0 && 2 * fitting >= below;
}

static bool has_cells(const candidate *row) {
    return row->filled > 1 && (!row->is_padded || row->delimiter == '|');
}

/* Whether a line goes on with a table above it. Under another delimiter, such a line is one cell
 * that happens to list some words. */
static bool continues_table(const reading *self, int64_t line) {
    for (size_t i = 0; i < self->count; i++) {
        const candidate *row = &self->rows[i];
        if (row->place.line == line)
            return has_cells(row) && !is_under_title(self, i);
    }
    return false;
}

static bool may_be_header(const reading *readings, size_t count, const reading *self,
                          size_t index) {
    size_t first = 0;
    while (first < index && self->rows[first].filled == 0)
        first++;
    const candidate *row = &self->rows[index];
    if (row->filled == 0 || index == first)
        return row->filled > 0;
    for (const reading *other = readings; other < readings + count; other++)
        if (other != self && continues_table(other, row->place.line))
            return false;
    if (row->matches > 1 && row->matches == row->filled)
        return compare_above(self, index).rows <= MAX_TITLE_PAIRS;
    return is_under_title(self, index) && is_above_rows(self, index);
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
static oa_status read_top(oa__table *file, const oa_value *names, reading *out, oa_error **err) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    for (out->count = 0; out->count < OA__COUNT(out->rows); out->count++) {
        oa__text_place place = file->text.place;
        oa_status status = oa__delimited_read(file, &row, NULL);
        if (status == OA_ERR_LIMIT && out->count == 0)
            return oa__delimited_too_wide(&row, err);
        if (status == OA_ERR_NOMEM)
            return oa__nomem(err);
        if (status != OA_OK || !row.cells)
            break;
        out->rows[out->count] = describe(file, &row, place, names);
    }
    return OA_OK;
}

static void choose(const reading *readings, size_t count, candidate *best) {
    for (const reading *self = readings; self < readings + count; self++)
        for (size_t i = 0; i < self->count && i <= OA__TABLE_MAX_TITLE_ROWS; i++)
            if (may_be_header(readings, count, self, i) && is_better(&self->rows[i], best))
                *best = self->rows[i];
}

/* Rows above the header that are as wide as it, under any delimiter, may be data. */
static oa_status check_title(const reading *readings, size_t count, const candidate *header,
                             oa_error **err) {
    for (const reading *self = readings; self < readings + count; self++) {
        for (size_t i = 0; i < self->count; i++) {
            const candidate *row = &self->rows[i];
            if (row->line != header->line ||
                (row->delimiter != header->delimiter && !has_cells(row)))
                continue;
            int64_t other = compare_above(self, i).first_line;
            if (other)
                return oa_fail(err, OA_ERR_INVALID,
                               "its header could be line %" PRId64 " or line %" PRId64
                               ": if it is the second, remove the lines above it; if it is the "
                               "first, give its columns the fields' names, or use --column",
                               other, row->line);
        }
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

/* In a header of two levels, a merged cell spans the names below it, and the other names are merged
 * down through both rows. */
static bool is_lower_header(const oa__table *file, const oa__table_row *lower) {
    bool repeats = false;
    bool adds = false;
    bool is_spanned = false;
    for (size_t i = 0; i < oa_value_count(lower->cells); i++) {
        const oa_value *name = oa_value_at(lower->cells, i);
        const oa_value *above = oa_value_at(file->columns, i);
        bool is_repeated = oa_value_equal(name, above);
        if (oa__table_cell_kind(file, lower, i) != OA__CELL_TEXT)
            return false;
        if (oa_value_count(above) > 0)
            is_spanned = !is_repeated;
        repeats |= oa_value_count(name) > 0 && is_repeated;
        adds |= oa_value_count(name) > 0 && oa_value_count(above) == 0 && is_spanned;
    }
    return repeats && adds;
}

static oa_status descend_header(oa__table *file, oa_error **err) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    OA_TRY(oa__delimited_read(file, &row, err));
    while (is_lower_header(file, &row)) {
        for (size_t i = 0; i < oa_value_count(row.cells); i++)
            if (oa_value_count(oa_value_at(row.cells, i)) > 0)
                OA_TRY(oa_value_set_at(&file->columns, i, oa_value_at(row.cells, i), err));
        file->header_line = row.line;
        file->first_row = file->text.place;
        OA_TRY(oa__delimited_read(file, &row, err));
    }
    return OA_OK;
}

oa_status oa__header_find(oa__table *file, const oa_value *names, oa_error **err) {
    OA_TRY(oa__text_copy_read_line(&file->text, err));
    char declared[] = {declared_delimiter(&file->text), '\0'};
    oa__text_place top = *declared ? file->text.place : file->first_row;
    candidate best = {.delimiter = ',', .place = top};
    const char *delimiters = *declared ? declared : file->is_grid ? "," : DELIMITERS;
    reading readings[sizeof DELIMITERS - 1];
    for (size_t i = 0; delimiters[i]; i++) {
        file->delimiter = delimiters[i];
        OA_TRY(oa__text_copy_seek(&file->text, top, err));
        OA_TRY(read_top(file, names, &readings[i], err));
    }
    choose(readings, strlen(delimiters), &best);
    OA_TRY(check_title(readings, strlen(delimiters), &best, err));
    file->delimiter = best.delimiter;
    if (best.width == 1 && !*declared)
        file->delimiter = OA__NO_DELIMITER;
    file->is_padded = best.is_padded;
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row header = {0};
    OA_TRY(oa__text_copy_seek(&file->text, best.place, err));
    OA_TRY(oa__delimited_read(file, &header, err));
    file->columns = OA_MOVE(header.cells);
    file->header_line = header.line;
    file->first_row = file->text.place;
    if (file->is_grid)
        OA_TRY(descend_header(file, err));
    return oa__filled_width(file->columns) ? OA_OK
                                           : oa_fail(err, OA_ERR_INVALID, "it has no header");
}
