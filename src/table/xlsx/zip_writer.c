/* Has libzip write an archive into an open file, for workbook_writer.c. Given a path, it would make
 * a file of its own beside it, which a crash would leave behind. The same parts always give the
 * same bytes. */
#include "table/xlsx/zip_writer.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <time.h>

enum {
    COMPRESSION_LEVEL = 3 /* libzip's own, 9, takes several times as long */
};

static zip_int64_t note_failure(oa__zip_writer *zip, int code, int number) {
    zip_error_set(&zip->error, code, number);
    return -1;
}

/* To libzip, this is a file that does not exist yet. So it reads nothing. */
static zip_int64_t serve(void *data, void *bytes, zip_uint64_t length, zip_source_cmd_t command) {
    oa__zip_writer *zip = data;
    const zip_source_args_seek_t *seek = bytes;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: return note_failure(zip, ZIP_ER_READ, ENOENT);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&zip->error, bytes, length);
    case ZIP_SOURCE_WRITE:
        return fwrite(bytes, 1, length, zip->file) == length
                   ? (zip_int64_t)length
                   : note_failure(zip, ZIP_ER_WRITE, errno);
    case ZIP_SOURCE_SEEK_WRITE:
        return fseeko(zip->file, seek->offset, seek->whence)
                   ? note_failure(zip, ZIP_ER_WRITE, errno)
                   : 0;
    case ZIP_SOURCE_TELL_WRITE: return ftello(zip->file);
    default: return 0;
    }
}

static oa_status failed(zip_error_t *error, oa_error **err) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return oa__nomem(err);
    return oa_fail(err, OA_ERR_IO, "%s", zip_error_strerror(error));
}

oa_status oa__zip_writer_open(oa__zip_writer *zip, FILE *file, oa_error **err) {
    zip->file = file;
    zip_source_t *target = zip_source_function_create(serve, zip, &zip->error);
    zip->archive = target ? zip_open_from_source(target, ZIP_CREATE, &zip->error) : NULL;
    if (zip->archive)
        return OA_OK;
    zip_source_free(target);
    return failed(&zip->error, err);
}

/* An archive has local times, from 1980 on. */
static oa_status add(oa__zip_writer *zip, const char *name, zip_source_t *part, oa_error **err) {
    zip_int64_t index = part ? zip_file_add(zip->archive, name, part, 0) : -1;
    if (index < 0)
        zip_source_free(part);
    time_t start = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_isdst = -1});
    if (index < 0 || zip_file_set_mtime(zip->archive, (zip_uint64_t)index, start, 0) ||
        zip_set_file_compression(zip->archive, (zip_uint64_t)index, ZIP_CM_DEFLATE,
                                 COMPRESSION_LEVEL))
        return failed(zip_get_error(zip->archive), err);
    return OA_OK;
}

oa_status oa__zip_writer_add_text(oa__zip_writer *zip, const char *name, const char *text,
                                  oa_error **err) {
    return add(zip, name, zip_source_buffer(zip->archive, text, strlen(text), 0), err);
}

oa_status oa__zip_writer_take_file(oa__zip_writer *zip, const char *name, FILE **file,
                                   oa_error **err) {
    zip_source_t *part = zip_source_filep(zip->archive, *file, 0, -1);
    if (!part)
        fclose(*file);
    *file = NULL;
    return add(zip, name, part, err);
}

oa_status oa__zip_writer_finish(oa__zip_writer *zip, oa_error **err) {
    if (zip_close(zip->archive) != 0)
        return failed(zip_get_error(zip->archive), err);
    zip->archive = NULL;
    return OA_OK;
}

void oa__zip_writer_clear(oa__zip_writer *zip) {
    if (zip->archive)
        zip_discard(zip->archive);
    zip_error_fini(&zip->error);
}
