/* Copies a file into a temporary one through iconv, and reads the copy by lines. table.c opens it.
 * Every line of the copy ends with a newline, and fits the buffer that is allocated once. */
#include "table/text_copy.h"

#include "base/memory.h"
#include "table/temp_file.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    CHUNK_BYTES = 16384
};

typedef struct copy {
    oa__text_copy *to;
    int64_t line;
    size_t line_bytes;
    bool after_return;
} copy;

static oa_status append(copy *self, const char *bytes, const char *end, oa_error **err) {
    for (; bytes < end; bytes++) {
        bool ends_line = *bytes == '\r' || *bytes == '\n';
        if (*bytes != '\n' || !self->after_return) {
            putc_unlocked(ends_line ? '\n' : *bytes, self->to->file);
            self->line += ends_line;
            self->line_bytes = ends_line ? 0 : self->line_bytes + 1;
        }
        self->after_return = *bytes == '\r';
        if (self->line_bytes > self->to->longest_line)
            self->to->longest_line = self->line_bytes;
        if (self->line_bytes > OA__TABLE_MAX_ROW_BYTES)
            return oa_fail(err, OA_ERR_LIMIT, "line %" PRId64 " is longer than %zu MiB", self->line,
                           OA__TABLE_MAX_ROW_BYTES >> 20);
    }
    return ferror(self->to->file) ? oa__temp_file_failed(err) : OA_OK;
}

static oa_status transcode(FILE *from, iconv_t converter, const char *encoding, oa__text_copy *to,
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
        fputc('\n', to->file);
    return fflush(to->file) ? oa__temp_file_failed(err) : OA_OK;
}

static oa_status copy_from(FILE *from, const char *encoding, oa__text_copy *to, oa_error **err) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return oa_fail(err, OA_ERR_INVALID, "--encoding: `iconv --list` does not have \"%.80s\"",
                       encoding);
    oa_status status = transcode(from, converter, encoding, to, err);
    iconv_close(converter);
    return status;
}

oa_status oa__text_copy_open(oa__text_copy *text, const char *path, const char *encoding,
                             oa_error **err) {
    OA_TRY(oa__temp_file_open(&text->file, err));
    FILE *from = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
    if (!from)
        return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
    oa_status status = copy_from(from, encoding ? encoding : "UTF-8", text, err);
    if (from != stdin)
        fclose(from);
    OA_TRY(status);
    OA_TRY(oa__made(text->line = oa__alloc(text->longest_line + sizeof "\n"), err));
    return oa__text_copy_seek(text, (oa__text_place){0}, err);
}

void oa__text_copy_close(oa__text_copy *text) {
    if (text->file)
        fclose(text->file);
    oa__free(text->line);
}

oa_status oa__text_copy_read_line(oa__text_copy *text, oa_error **err) {
    size_t length = 0;
    for (int byte = 0;
         byte != '\n' && length <= text->longest_line && (byte = getc_unlocked(text->file)) != EOF;)
        text->line[length++] = (char)byte;
    text->line[length] = '\0';
    text->length = length;
    if (ferror(text->file))
        return oa__temp_file_failed(err);
    if (length == 0)
        return OA_OK;
    text->place.offset += (off_t)length;
    text->place.line++;
    /* Files that were joined have one at the start of each. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (!strncmp(text->line, BYTE_ORDER_MARK, mark)) {
        text->length -= mark;
        memmove(text->line, text->line + mark, text->length + 1);
    }
    return OA_OK;
}

oa_status oa__text_copy_seek(oa__text_copy *text, oa__text_place place, oa_error **err) {
    text->place = place;
    return fseeko(text->file, place.offset, SEEK_SET) ? oa__temp_file_failed(err) : OA_OK;
}
