/* Reads the records of CSV and TSV with libcsv, for table.c and header.c. It assumes the UTF-8 and
 * the line endings of text_copy.h. A sheet's records come from grid.c, and share the rest. */
#include "table/delimited.h"

#include "base/log.h"
#include "base/memory.h"
#include "table/grid.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

/* For a file whose quotes are text. UTF-8 never has this byte. */
#define NO_QUOTE 0xFF
/* Nor this, which stands for Markdown's `\|` while libcsv reads the line. */
#define HIDDEN_BAR '\xFE'

typedef struct record {
    struct csv_parser parser;
    oa_value *cells;
    size_t count;
    oa_status status;
    bool ended, has_hidden_bars;
} record;

static void record_clear(record *self) {
    oa_value_free(self->cells);
}

static void on_cell(void *bytes, size_t length, void *data) {
    record *self = data;
    for (size_t i = 0; self->has_hidden_bars && i < length; i++)
        if (((char *)bytes)[i] == HIDDEN_BAR)
            ((char *)bytes)[i] = '|';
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

/* Whether the line that was read last has as many cells as the header, if its quotes are text. */
static bool is_whole_row(const oa__table *file) {
    size_t cells = 1;
    for (size_t i = 0; i < file->text.length; i++)
        cells += file->text.line[i] == file->delimiter;
    return cells == oa_value_count(file->columns);
}

static bool is_markdown(const oa__table *file) {
    return file->delimiter == '|' && *file->text.line == '|';
}

static void hide_escaped_bars(oa__text_copy *text) {
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++) {
        bool is_escape = text->line[i] == '\\' && text->line[i + 1] == '|';
        text->line[kept++] = (char)(is_escape ? HIDDEN_BAR : text->line[i]);
        i += is_escape;
    }
    text->line[text->length = kept] = '\0';
}

static oa_status parse_lines(oa__table *file, record *self, oa__table_row *row, oa_error **err) {
    oa__text_copy *text = &file->text;
    bool are_whole_rows = true;
    for (size_t bytes = text->length; text->length > 0 && bytes <= OA__TABLE_MAX_ROW_BYTES + 1;
         bytes += text->length) {
        /* The cell's buffer grows by this much, which is enough for all of the record so far. */
        csv_set_blk_size(&self->parser, bytes + 1);
        bool parsed = feed(self, text->line, text->length);
        if (self->status || csv_error(&self->parser) == CSV_ENOMEM)
            return oa__made(NULL, err);
        if (self->ended && text->place.line == row->line)
            return OA_OK;
        are_whole_rows = are_whole_rows && (text->length == 1 || is_whole_row(file));
        row->has_doubtful_quotes = are_whole_rows;
        if (self->ended)
            return OA_OK;
        if (!parsed && text->place.line > row->line)
            break;
        if (!parsed)
            return oa__table_row_refuse(
                row, err, "text follows a closing quote; inside quotes, write \"\" for \"");
        OA_TRY(oa__text_copy_read_line(text, err));
    }
    return oa_fail(err, OA_ERR_INVALID,
                   "the row on line %" PRId64 " opens a quote that it does not close, or is longer "
                   "than %zu MiB",
                   row->line, OA__TABLE_MAX_ROW_BYTES >> 20);
}

oa_status oa__delimited_too_wide(const oa__table_row *row, oa_error **err) {
    return oa_fail(err, OA_ERR_LIMIT, "line %" PRId64 " has more than %d columns", row->line,
                   OA__TABLE_MAX_COLUMNS);
}

static oa_status parse_record(oa__table *file, record *self, oa__table_row *row, oa_error **err) {
    csv_init(&self->parser, 0);
    csv_set_realloc_func(&self->parser, resize_cell);
    csv_set_free_func(&self->parser, oa__free);
    csv_set_delim(&self->parser, (unsigned char)file->delimiter);
    if (file->has_plain_quotes)
        csv_set_quote(&self->parser, NO_QUOTE);
    csv_set_space_func(&self->parser, file->is_padded ? is_space : is_never_padding);
    oa_status status = parse_lines(file, self, row, err);
    csv_free(&self->parser);
    return status;
}

/* A line with no quotes and no padding needs no parser, and an empty one has no cells. */
static oa_status split_line(const oa__table *file, record *self, oa_error **err) {
    char *end = file->text.line + file->text.length - 1;
    for (char *cell = file->text.line; cell <= end && end > file->text.line;) {
        char *next = memchr(cell, file->delimiter, (size_t)(end - cell));
        size_t length = (size_t)((next ? next : end) - cell);
        on_cell(cell, length, self);
        cell += length + 1;
    }
    return self->status ? oa__nomem(err) : OA_OK;
}

oa_status oa__delimited_read(oa__table *file, oa__table_row *row, oa_error **err) {
    if (file->is_grid)
        return oa__grid_read(file, row, err);
    oa__text_copy *text = &file->text;
    oa__table_row_clear(row);
    OA_TRY(oa__text_copy_read_line(text, err));
    if (text->length == 0)
        return OA_OK;
    row->line = text->place.line;
    __attribute__((cleanup(record_clear)))
    record self = {.cells = oa_value_new_list(), .has_hidden_bars = is_markdown(file)};
    if (self.has_hidden_bars)
        hide_escaped_bars(text);
    bool is_plain = !file->is_padded && !memchr(text->line, '"', text->length);
    OA_TRY(is_plain ? split_line(file, &self, err) : parse_record(file, &self, row, err));
    if (self.count > OA__TABLE_MAX_COLUMNS)
        return oa__delimited_too_wide(row, err);
    row->cells = OA_MOVE(self.cells);
    return OA_OK;
}

size_t oa__filled_width(const oa_value *cells) {
    size_t width = oa_value_count(cells);
    for (size_t length = 0; width > 0; width--) {
        oa__cell_trim(oa_value_at(cells, width - 1), &length);
        if (length > 0)
            break;
    }
    return width;
}

/* The line under the header of a Markdown table: |---|:--:| */
static bool is_markdown_rule(const oa__table *file, const oa__table_row *row) {
    return file->delimiter == '|' && row->line == file->header_line + 1 &&
           strspn(file->text.line, "|-: \n") == file->text.length;
}

/* Files that were joined repeat their header, and so do the pages of a report. */
static bool repeats_header(const oa__table *file, const oa__table_row *row, size_t width) {
    for (size_t i = 0; i < width; i++)
        if (!oa_value_equal(oa_value_at(row->cells, i), oa_value_at(file->columns, i)))
            return false;
    return width > 1 && width == oa__filled_width(file->columns);
}

static bool is_filler(const oa__table *file, const oa__table_row *row, size_t width) {
    bool is_stray_fence = file->text.place.line == row->line && !strcmp(file->text.line, "```\n");
    return !row->problem && (width == 0 || is_markdown_rule(file, row) || is_stray_fence ||
                             repeats_header(file, row, width));
}

/* A cell of a TSV that has both tabs and line ends is more often several rows than one text. */
static bool has_joined_short_rows(const oa__table *file, const oa__table_row *row) {
    if (file->delimiter != '\t' || file->text.place.line == row->line)
        return false;
    for (size_t i = 0; i < oa_value_count(row->cells); i++) {
        const char *cell = oa_value_string(oa_value_at(row->cells, i));
        if (strchr(cell, '\t') && strchr(cell, '\n'))
            return true;
    }
    return false;
}

/* Such a cell is right by the standard, so it is read that way, but not in silence. */
static void warn_of_joined_lines(oa__table *file, const oa__table_row *row) {
    if (!row->cells || row->problem || file->has_warned_of_quotes ||
        oa_value_count(file->columns) < 2 ||
        !(row->has_doubtful_quotes || has_joined_short_rows(file, row)))
        return;
    file->has_warned_of_quotes = true;
    oa__log(OA_LOG_WARNING,
            "lines %" PRId64 " to %" PRId64 " each look like a row, but are read as one, because a "
            "cell's quotes enclose them",
            row->line, file->text.place.line);
}

oa_status oa__delimited_next(oa__table *file, oa__table_row *row, oa_error **err) {
    size_t width = 0;
    do {
        OA_TRY(oa__delimited_read(file, row, err));
        width = oa__filled_width(row->cells);
    } while (row->cells && is_filler(file, row, width));
    warn_of_joined_lines(file, row);
    if (row->problem || width <= oa_value_count(file->columns))
        return OA_OK;
    return oa__table_row_refuse(row, err,
                                "it has %zu cells and the header has %zu; put quotes around text "
                                "that has the separator in it",
                                width, oa_value_count(file->columns));
}

oa_status oa__delimited_detect_plain_quotes(oa__table *file, oa_error **err) {
    __attribute__((cleanup(oa__table_row_clear))) oa__table_row row = {0};
    oa_status status = OA_OK;
    OA_TRY(oa__table_rewind(file, err));
    do
        status = oa__delimited_read(file, &row, NULL);
    while (status == OA_OK && row.cells && !row.has_doubtful_quotes);
    file->has_plain_quotes = row.has_doubtful_quotes;
    return status == OA_ERR_NOMEM ? oa__nomem(err) : oa__table_rewind(file, err);
}
