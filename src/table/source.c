/* Reads a table's file a chunk at a time, through zlib if it begins as gzip does. table.c opens it
 * and looks at the first chunk to choose a reader. It reads the file once, and never seeks. */
#include "table/source.h"

#include "base/format/zip.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

static oa_status read_file(FILE *file, void *bytes, size_t room, size_t *length, oa_error **err) {
    *length = feof(file) ? 0 : fread(bytes, 1, room, file);
    return ferror(file) ? oa_fail(err, OA_ERR_IO, "%s", strerror(errno)) : OA_OK;
}

/* A gzip file may be several, joined end to end. */
static oa_status inflate_some(oa__table_source *source, oa_error **err) {
    z_stream *stream = &source->stream;
    if (source->is_between_members)
        inflateReset(stream);
    stream->next_out = (unsigned char *)source->bytes + source->length;
    stream->avail_out = (unsigned)(sizeof source->bytes - source->length);
    int result = inflate(stream, Z_NO_FLUSH);
    size_t count = sizeof source->bytes - source->length - stream->avail_out;
    source->length += count;
    source->unpacked_size += count;
    source->is_between_members = result == Z_STREAM_END;
    if (result == Z_MEM_ERROR)
        return oa__nomem(err);
    if (result != Z_OK && result != Z_STREAM_END)
        return oa_fail(err, OA_ERR_INVALID, "its gzip data is %s",
                       result == Z_BUF_ERROR ? "cut off" : "damaged");
    return oa__unpacked_size_check(source->packed_size, source->unpacked_size, err);
}

static oa_status unpack(oa__table_source *source, oa_error **err) {
    z_stream *stream = &source->stream;
    while (source->length < sizeof source->bytes) {
        if (stream->avail_in == 0) {
            size_t count = 0;
            OA_TRY(read_file(source->file, source->packed, sizeof source->packed, &count, err));
            if (count == 0 && source->is_between_members)
                return OA_OK;
            stream->next_in = source->packed;
            stream->avail_in = (unsigned)count;
            source->packed_size += count;
        }
        OA_TRY(inflate_some(source, err));
    }
    return OA_OK;
}

oa_status oa__table_source_advance(oa__table_source *source, size_t count, oa_error **err) {
    source->length -= count;
    memmove(source->bytes, source->bytes + count, source->length);
    if (source->is_gzip)
        return unpack(source, err);
    OA_TRY(read_file(source->file, source->bytes + source->length,
                     sizeof source->bytes - source->length, &count, err));
    source->length += count;
    return OA_OK;
}

bool oa__table_source_starts_with(const oa__table_source *source, const char *bytes,
                                  size_t length) {
    return source->length >= length && !memcmp(source->bytes, bytes, length);
}

oa_status oa__table_source_open(oa__table_source *source, const char *path, oa_error **err) {
    source->file = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
    if (!source->file)
        return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
    OA_TRY(oa__table_source_advance(source, 0, err));
    if (!oa__table_source_starts_with(source, "\x1F\x8B", 2))
        return OA_OK;
    if (inflateInit2(&source->stream, GZIP_WINDOW_BITS) != Z_OK)
        return oa__nomem(err);
    source->is_gzip = true;
    memcpy(source->packed, source->bytes, source->length);
    source->stream.next_in = source->packed;
    source->stream.avail_in = (unsigned)source->length;
    source->packed_size = source->length;
    source->length = 0;
    return unpack(source, err);
}

void oa__table_source_close(oa__table_source *source) {
    if (source->is_gzip)
        inflateEnd(&source->stream);
    if (source->file && source->file != stdin)
        fclose(source->file);
}
