/* Copies a file into a temporary one through iconv, and reads the copy by lines. table.c opens it.
 * Every line of the copy ends with a newline and, but for a JSON list's, fits the buffer that is
 * allocated once. */
#include "table/text_copy.h"

#include "base/memory.h"
#include "base/text.h"
#include "table/temp_file.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

typedef struct copy {
    oa__text_copy *to;
    oa__table_source *from;
    const char *encoding;
    int64_t line;
    size_t line_bytes;
    bool after_return;
} copy;

static oa_status too_long(int64_t line, oa_error **err) {
    return oa_fail(err, OA_ERR_LIMIT, "line %" PRId64 " is longer than %zu MiB", line,
                   OA__TABLE_MAX_ROW_BYTES >> 20);
}

/* Makes each line ending a newline, and gives the new length. */
static size_t unify_line_endings(copy *self, char *bytes, size_t length) {
    const char *end = bytes + length;
    char *kept = bytes;
    for (const char *next = bytes; next < end;) {
        next += self->after_return && *next == '\n';
        const char *found = memchr(next, '\r', (size_t)(end - next));
        size_t count = (size_t)((found ? found : end) - next);
        memmove(kept, next, count);
        kept += count;
        next += count + (found != NULL);
        self->after_return = found != NULL;
        if (found)
            *kept++ = '\n';
    }
    return (size_t)(kept - bytes);
}

static oa_status measure_lines(copy *self, const char *bytes, const char *end, oa_error **err) {
    oa__text_copy *to = self->to;
    for (;;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        self->line_bytes += (size_t)((newline ? newline : end) - bytes);
        if (to->is_json_list)
            self->line_bytes = MIN(self->line_bytes, OA__SOURCE_CHUNK_BYTES);
        to->longest_line = MAX(to->longest_line, self->line_bytes);
        if (self->line_bytes > OA__TABLE_MAX_ROW_BYTES)
            return too_long(self->line, err);
        if (!newline)
            return OA_OK;
        self->line++;
        self->line_bytes = 0;
        bytes = newline + 1;
    }
}

static oa_status append(copy *self, char *bytes, size_t length, oa_error **err) {
    length = unify_line_endings(self, bytes, length);
    OA_TRY(measure_lines(self, bytes, bytes + length, err));
    self->to->has_quotes |= memchr(bytes, '"', length) != NULL;
    return fwrite(bytes, 1, length, self->to->file) == length ? OA_OK : oa__temp_file_failed(err);
}

static bool starts_with(const copy *self, const char *bytes, size_t length) {
    return oa__table_source_starts_with(self->from, bytes, length);
}

/* The encoding that a byte order mark states, or NULL. */
static const char *stated_encoding(const copy *self) {
    if (starts_with(self, OA__BYTE_ORDER_MARK, strlen(OA__BYTE_ORDER_MARK)))
        return "UTF-8";
    if (starts_with(self, "\xFF\xFE\0\0", 4) || starts_with(self, "\0\0\xFE\xFF", 4))
        return "UTF-32";
    return starts_with(self, "\xFF\xFE", 2) || starts_with(self, "\xFE\xFF", 2) ? "UTF-16" : NULL;
}

/* Terminals' escapes and DOS's end of file are found in text, and the other control codes not. */
static bool has_control_codes(const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)bytes[i] < ' ' && (!bytes[i] || !strchr("\t\n\v\f\r\x1a\x1b", bytes[i])))
            return true;
    return false;
}

/* Looks at the first chunk. A cell may hold anything, but a header does not. */
static oa_status check_is_text(const copy *self, const char *text, size_t length, bool is_garbled,
                               oa_error **err) {
    const char *newline = memchr(text, '\n', length);
    if (!starts_with(self, "%PDF-", strlen("%PDF-")) &&
        !has_control_codes(text, newline ? (size_t)(newline - text) : length) &&
        !(is_garbled && !stated_encoding(self) &&
          has_control_codes(self->from->bytes, self->from->length)))
        return OA_OK;
    const char *raw = self->from->bytes;
    if (self->from->length >= 4 && !raw[0] != !raw[1] && !raw[0] == !raw[2] && !raw[1] == !raw[3])
        return oa_fail(err, OA_ERR_INVALID, "it looks like UTF-16: give --encoding UTF-16%s",
                       raw[0] ? "LE" : "BE");
    return oa_fail(err, OA_ERR_INVALID,
                   "it is a binary file, and not text or a workbook: save or unpack the table as "
                   "CSV or .xlsx");
}

static const char *skip_spaces(const char *text, const char *end) {
    while (text < end && *text && strchr(" \t\r\n", *text))
        text++;
    return text;
}

bool oa__starts_json_list(const char *text, size_t length) {
    const char *end = text + length;
    size_t mark = strlen(OA__BYTE_ORDER_MARK);
    if (length >= mark && !memcmp(text, OA__BYTE_ORDER_MARK, mark))
        text += mark;
    text = skip_spaces(text, end);
    if (text == end || *text != '[')
        return false;
    text = skip_spaces(text + 1, end);
    return text == end || *text == '{';
}

static oa_status transcode(copy *self, iconv_t converter, oa_error **err) {
    char converted[OA__SOURCE_CHUNK_BYTES];
    oa__table_source *from = self->from;
    for (bool is_first = true; from->length > 0; is_first = false) {
        /* iconv is slow to find that UTF-8 needs no converting. */
        size_t ready =
            strcmp(self->encoding, "UTF-8") ? 0 : oa__utf8_valid_length(from->bytes, from->length);
        char *in = from->bytes + ready;
        char *out = mempcpy(converted, from->bytes, ready);
        size_t left = from->length - ready;
        size_t room = sizeof converted - ready;
        int problem = iconv(converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        bool is_garbled =
            problem == EILSEQ || (problem == EINVAL && from->length < sizeof from->bytes);
        if (is_first) {
            OA_TRY(check_is_text(self, converted, sizeof converted - room, is_garbled, err));
            self->to->is_json_list = oa__starts_json_list(converted, sizeof converted - room);
        }
        OA_TRY(append(self, converted, sizeof converted - room, err));
        if (is_garbled)
            return oa_fail(err, OA_ERR_INVALID,
                           "line %" PRId64 " is not valid %s: save the file as CSV in UTF-8, or "
                           "name its encoding with --encoding, such as windows-1252",
                           self->line, self->encoding);
        OA_TRY(oa__table_source_advance(from, from->length - left, err));
    }
    self->to->lacked_last_newline = self->line_bytes > 0;
    if (self->to->lacked_last_newline)
        fputc('\n', self->to->file);
    return OA_OK;
}

oa_status oa__text_copy_open(oa__text_copy *text, oa_error **err) {
    return oa__temp_file_open(&text->file, err);
}

oa_status oa__text_copy_fill(oa__text_copy *text, oa__table_source *source, const char *encoding,
                             oa_error **err) {
    copy self = {.to = text, .from = source, .encoding = encoding ? encoding : "UTF-8", .line = 1};
    if (stated_encoding(&self))
        self.encoding = stated_encoding(&self);
    iconv_t converter = iconv_open("UTF-8", self.encoding);
    if ((intptr_t)converter == -1)
        return oa_fail(err, OA_ERR_INVALID, "--encoding: `iconv --list` does not have \"%.80s\"",
                       self.encoding);
    oa_status status = transcode(&self, converter, err);
    iconv_close(converter);
    return status;
}

oa_status oa__text_copy_write_line(oa__text_copy *text, const char *line, size_t length,
                                   oa_error **err) {
    text->place.line++;
    text->place.offset += (off_t)length + 1;
    if (length > OA__TABLE_MAX_ROW_BYTES)
        return too_long(text->place.line, err);
    if (length > text->longest_line)
        text->longest_line = length;
    if (fwrite(line, 1, length, text->file) != length || fputc('\n', text->file) == EOF)
        return oa__temp_file_failed(err);
    return OA_OK;
}

oa_status oa__text_copy_finish(oa__text_copy *text, oa_error **err) {
    text->end = text->size = ftello(text->file);
    if (fflush(text->file))
        return oa__temp_file_failed(err);
    return oa__made(text->line = oa__alloc(text->longest_line + sizeof "\n"), err);
}

void oa__text_copy_close(oa__text_copy *text) {
    if (text->file)
        fclose(text->file);
    oa__free(text->line);
}

oa_status oa__text_copy_read_line(oa__text_copy *text, oa_error **err) {
    *text->line = '\0';
    text->length = 0;
    if (text->place.offset >= text->end)
        return OA_OK;
    size_t room = text->longest_line + 1;
    if (!fgets_unlocked(text->line, (int)room + 1, text->file))
        return oa__temp_file_failed(err);
    const char *newline = memchr(text->line, '\n', room); /* since a line may hold NUL */
    size_t length = text->length = newline ? (size_t)(newline - text->line) + 1 : room;
    text->place.offset += (off_t)length;
    text->place.line++;
    /* Files that were joined have one at the start of each. */
    size_t mark = strlen(OA__BYTE_ORDER_MARK);
    if (length >= mark && !memcmp(text->line, OA__BYTE_ORDER_MARK, mark)) {
        text->length -= mark;
        memmove(text->line, text->line + mark, text->length + 1);
    }
    return OA_OK;
}

oa_status oa__text_copy_read_filled_line(oa__text_copy *text, char *first, oa_error **err) {
    size_t indent = 0;
    do {
        OA_TRY(oa__text_copy_read_line(text, err));
        indent = text->length ? strspn(text->line, " \t\n") : 0;
    } while (text->length > 0 && indent == text->length);
    *first = *(text->length ? text->line + indent : "");
    return OA_OK;
}

int oa__text_copy_read_byte(oa__text_copy *text) {
    int byte = text->place.offset < text->end ? getc_unlocked(text->file) : EOF;
    text->place.offset += byte != EOF;
    text->place.line += byte == '\n';
    return byte;
}

oa_status oa__text_copy_seek(oa__text_copy *text, oa__text_place place, oa_error **err) {
    text->place = place;
    return fseeko(text->file, place.offset, SEEK_SET) ? oa__temp_file_failed(err) : OA_OK;
}

bool oa__text_copy_ended_abruptly(const oa__text_copy *text) {
    return text->lacked_last_newline && text->place.offset == text->size;
}
