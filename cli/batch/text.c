#include "text.h"

#include "scratch.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    CHUNK_BYTES = 16384
};

typedef struct copy {
    FILE *to;
    int64_t line;
    size_t line_bytes;
    bool after_return;
} copy;

static oa_status append(copy *self, const char *bytes, const char *end, oa_error **err) {
    for (; bytes < end; bytes++) {
        bool ends_line = *bytes == '\r' || *bytes == '\n';
        if (*bytes != '\n' || !self->after_return) {
            putc_unlocked(ends_line ? '\n' : *bytes, self->to);
            self->line += ends_line;
            self->line_bytes = ends_line ? 0 : self->line_bytes + 1;
        }
        self->after_return = *bytes == '\r';
        if (self->line_bytes > ROWS_MAX_ROW_BYTES)
            return oa_fail(err, OA_ERR_LIMIT, "line %" PRId64 " is longer than %zu MiB", self->line,
                           ROWS_MAX_ROW_BYTES >> 20);
    }
    return ferror(self->to) ? scratch_failed(err) : OA_OK;
}

static oa_status transcode(FILE *from, iconv_t converter, const char *encoding, FILE *to,
                           oa_error **err) {
    copy self = {.to = to, .line = 1};
    char raw[CHUNK_BYTES];
    char converted[CHUNK_BYTES];
    for (size_t waiting = 0; waiting > 0 || !feof(from);) {
        waiting += fread(raw + waiting, 1, sizeof raw - waiting, from);
        if (ferror(from))
            return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
        char *in = raw;
        char *out = converted;
        size_t room = sizeof converted;
        int problem = iconv(converter, &in, &waiting, &out, &room) == (size_t)-1 ? errno : 0;
        OA_TRY(append(&self, converted, out, err));
        if (problem == EILSEQ || (problem == EINVAL && feof(from)))
            return oa_fail(err, OA_ERR_INVALID,
                           "line %" PRId64 " is not valid %s: save the file as CSV in UTF-8, or "
                           "name its encoding with --encoding, such as windows-1252 or UTF-16",
                           self.line, encoding);
        memmove(raw, in, waiting);
    }
    if (self.line_bytes > 0)
        fputc('\n', to);
    return fflush(to) ? scratch_failed(err) : OA_OK;
}

static oa_status copy_from(FILE *from, const char *encoding, FILE *to, oa_error **err) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return oa_fail(err, OA_ERR_INVALID, "--encoding: `iconv --list` does not have \"%.80s\"",
                       encoding);
    oa_status status = transcode(from, converter, encoding, to, err);
    iconv_close(converter);
    return status;
}

oa_status text_open(row_text *text, const char *path, const char *encoding, oa_error **err) {
    OA_TRY(scratch_open(&text->file, err));
    FILE *from = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
    if (!from)
        return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
    oa_status status = copy_from(from, encoding ? encoding : "UTF-8", text->file, err);
    if (from != stdin)
        fclose(from);
    return status ? status : text_seek(text, (text_place){0}, err);
}

void text_close(row_text *text) {
    if (text->file)
        fclose(text->file);
    free(text->line);
}

oa_status text_read_line(row_text *text, oa_error **err) {
    ssize_t length = getline(&text->line, &text->capacity, text->file);
    text->length = length > 0 ? (size_t)length : 0;
    if (length < 0)
        return feof(text->file) ? OA_OK : scratch_failed(err);
    text->place.offset += length;
    text->place.line++;
    /* Files that were joined have one at the start of each. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (!strncmp(text->line, BYTE_ORDER_MARK, mark)) {
        text->length -= mark;
        memmove(text->line, text->line + mark, text->length + 1);
    }
    return OA_OK;
}

oa_status text_seek(row_text *text, text_place place, oa_error **err) {
    text->place = place;
    return fseeko(text->file, place.offset, SEEK_SET) ? scratch_failed(err) : OA_OK;
}
