/* Keeps a last row that was cut off, or that totals the others, from being run as data, and
 * likewise the notes under a total. table.c calls it for each row. Only a row that is labelled as a
 * total costs a second look at the file. */
#include "table/last_row.h"

#include "base/memory.h"
#include "table/cells.h"
#include "table/delimited.h"
#include "table/numerals.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
/* A spreadsheet shows each amount rounded, and adds up the unrounded ones. */
#define ROUNDING 0.005
#define MAX_NOTES 20

/* Whether the first cell that is not empty is a word for "total", with at most one more after it,
 * as in `Total (EUR)`. */
static bool is_called_total(const oa_value *cells) {
    static const char *const words[] = {"total",  "totals",      "totale",      "totaal",
                                        "totaux", "grand total", "sum",         "summe",
                                        "summa",  "suma",        "somme",       "somma",
                                        "soma",   "gesamt",      "gesamtsumme", "gesamtergebnis"};
    size_t length = 0;
    const char *word = NULL;
    for (size_t i = 0; i < oa_value_count(cells) && length == 0; i++)
        word = oa__cell_trim(oa_value_at(cells, i), &length);
    for (size_t i = 0; length > 0 && i < OA__COUNT(words); i++) {
        if ((*word | ('a' - 'A')) != *words[i])
            continue; /* as nearly every row does, and each comes here */
        size_t end = strlen(words[i]);
        if (length < end || strncasecmp(word, words[i], end) != 0)
            continue;
        size_t gap = strspn(word + end, " :(");
        if (end + gap >= length || (gap > 0 && !memchr(word + end + gap, ' ', length - end - gap)))
            return true;
    }
    return false;
}

/* Reads a cell such as -5, $1,234.50 or 12,5 kg. Anything else is NAN. */
static oa_status read_amount(const oa_value *cell, unsigned mark, double *out, oa_error **err) {
    size_t length = 0;
    const char *text = oa__cell_trim(cell, &length);
    size_t start = strcspn(text, DIGITS);
    while (length > start && !strchr(DIGITS, text[length - 1]))
        length--;
    *out = NAN;
    if (length <= start)
        return OA_OK;
    OA_AUTO(oa_value) digits = oa_value_new_text(text + start, length - start);
    OA_AUTO(oa_value) number = NULL;
    if (!digits || oa__cell_convert(digits, "float", mark, &number, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (number)
        *out = memchr(text, '-', start) ? -oa_value_float(number) : oa_value_float(number);
    return OA_OK;
}

static const unsigned marks[] = {OA__DECIMAL_POINT, OA__DECIMAL_COMMA};

/* `rests` has, for each column under each decimal mark, the total less the rows so far. */
static oa_status subtract(const oa__table_row *row, double *rests, size_t count, oa_error **err) {
    for (size_t i = 0; i < count; i++) {
        double amount = NAN;
        if (!isnan(rests[i]))
            OA_TRY(read_amount(oa_value_at(row->cells, i / 2), marks[i % 2], &amount, err));
        rests[i] -= isnan(amount) ? 0 : amount;
    }
    return OA_OK;
}

/* Sets `total_column` if a column adds up to this row's cell, or that is a sum which was never
 * computed. It moves the place of reading. */
static oa_status find_total(oa__table *file, const oa__table_row *last, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(last->cells) && !file->total_column; i++)
        if (oa__table_cell_kind(file, last, i) == OA__CELL_FORMULA &&
            !strncasecmp(oa_value_string(oa_value_at(last->cells, i)), "=SUM(", strlen("=SUM(")))
            file->total_column = oa_value_at(file->columns, i);
    size_t count = 2 * oa_value_count(last->cells);
    OA__AUTO(double) rests = oa__calloc(count, sizeof *rests);
    OA_TRY(oa__made(rests, err));
    for (size_t i = 0; i < count; i++) {
        OA_TRY(read_amount(oa_value_at(last->cells, i / 2), marks[i % 2], &rests[i], err));
        if (rests[i] == 0)
            rests[i] = NAN; /* any column of text adds up to that */
    }
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    double rows = 0;
    OA_TRY(oa__table_rewind(file, err));
    OA_TRY(oa__delimited_next(file, &row, err));
    while (row.cells && row.line < last->line) {
        rows++;
        OA_TRY(subtract(&row, rests, count, err));
        OA_TRY(oa__delimited_next(file, &row, err));
    }
    for (size_t i = 0; i < count && rows > 0 && !file->total_column; i++)
        if (fabs(rests[i]) <= ROUNDING * rows)
            file->total_column = oa_value_at(file->columns, i / 2);
    file->has_sought_total = true;
    return OA_OK;
}

/* A footnote has text in one cell, or is a sentence that its commas have split. */
static bool is_note(const oa__table *file, const oa_value *cells) {
    size_t filled = 0;
    bool is_prose = !file->is_padded && !is_called_total(cells);
    for (size_t i = 0, length = 0; i < oa_value_count(cells); i++) {
        oa__cell_trim(oa_value_at(cells, i), &length);
        if (length > 0 && filled++ > 0 && *oa_value_string(oa_value_at(cells, i)) != ' ')
            is_prose = false;
    }
    return filled <= 1 || is_prose;
}

/* Whether nothing but notes is left to read. */
static oa_status look_ahead(oa__table *file, bool *is_last, oa_error **err) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row next = {0};
    oa__text_place place = file->text.place;
    size_t notes = 0;
    do
        OA_TRY(oa__delimited_next(file, &next, err));
    while (next.cells && is_note(file, next.cells) && ++notes <= MAX_NOTES);
    *is_last = !next.cells;
    return oa__text_copy_seek(&file->text, place, err);
}

static oa_status check_note(oa__table *file, oa__table_row *row, oa_error **err) {
    bool is_last = false;
    OA_TRY(look_ahead(file, &is_last, err));
    if (!is_last)
        return OA_OK;
    return oa__table_row_refuse(row, err,
                                "it is a note under the total and not a row of data, so it was not "
                                "run: remove it, or move it up if it is data");
}

static oa_status check_total(oa__table *file, oa__table_row *row, oa_error **err) {
    oa__text_place place = file->text.place;
    bool is_last = false;
    OA_TRY(look_ahead(file, &is_last, err));
    if (is_last && !file->has_sought_total)
        OA_TRY(find_total(file, row, err));
    OA_TRY(oa__text_copy_seek(&file->text, place, err));
    if (!is_last || !file->total_column)
        return OA_OK;
    return oa__table_row_refuse(row, err,
                                "it is the total of the column \"%.80s\" and not a row of data, so "
                                "it was not run: remove it, or move it up if it is data",
                                oa_value_string(file->total_column));
}

oa_status oa__last_row_check(oa__table *file, oa__table_row *row, oa_error **err) {
    if (row->cells && !row->problem && file->total_column && is_note(file, row->cells))
        OA_TRY(check_note(file, row, err));
    if (!row->cells || row->problem)
        return OA_OK;
    size_t width = oa_value_count(row->cells);
    if (width < file->narrowest && oa__text_copy_ended_abruptly(&file->text))
        return oa__table_row_refuse(row, err,
                                    "it is cut off: the file ends after %zu of its %zu cells",
                                    width, file->narrowest);
    if (width < file->narrowest)
        file->narrowest = width;
    return width > 1 && is_called_total(row->cells) ? check_total(file, row, err) : OA_OK;
}
