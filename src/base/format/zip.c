/* Unpacks a part of a zip archive with libzip, and feeds it to expat a chunk at a time. The readers
 * of workbooks and Word documents call it. It trusts nothing that the archive says of its sizes. */
#include "base/format/zip.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <expat.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

enum {
    CHUNK_BYTES = 65536
};

struct oa__zip {
    zip_t *archive;
    uint64_t size;
};

oa_status oa__unpacked_size_check(uint64_t packed, uint64_t unpacked, oa_error **err) {
    if (unpacked <= OA__UNPACKED_MAX_BYTES || unpacked / OA__UNPACKED_MAX_RATIO <= packed)
        return OA_OK;
    return oa_fail(err, OA_ERR_LIMIT,
                   "it unpacks to more than %" PRIu64 " MiB, and more than %d times its size",
                   OA__UNPACKED_MAX_BYTES >> 20, OA__UNPACKED_MAX_RATIO);
}

static oa_status unpacking_failed(zip_error_t *error, oa_error **err) {
    int code = zip_error_code_zip(error);
    if (code == ZIP_ER_MEMORY)
        return oa__nomem(err);
    if (code == ZIP_ER_NOPASSWD)
        return oa_fail(err, OA_ERR_INVALID, "it is encrypted: save it without a password");
    return oa_fail(err, OA_ERR_INVALID, "it is damaged or cut off (%s)", zip_error_strerror(error));
}

/* Takes the source, which is NULL if `error` says why. */
static oa_status open_source(zip_source_t *source, zip_error_t *error, uint64_t size, oa__zip **out,
                             oa_error **err) {
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, error) : NULL;
    oa_status status = archive ? OA_OK : unpacking_failed(error, err);
    zip_error_fini(error);
    if (!archive) {
        zip_source_free(source);
        return status;
    }
    *out = OA__NEW(oa__zip);
    if (*out)
        **out = (oa__zip){.archive = archive, .size = size};
    else
        zip_discard(archive);
    return oa__made(*out, err);
}

oa_status oa__zip_open_bytes(const void *bytes, size_t length, oa__zip **out, oa_error **err) {
    *out = NULL;
    zip_error_t error;
    zip_error_init(&error);
    return open_source(zip_source_buffer_create(bytes, length, 0, &error), &error, length, out,
                       err);
}

oa_status oa__zip_open_file(FILE *file, oa__zip **out, oa_error **err) {
    *out = NULL;
    struct stat facts;
    int descriptor = fstat(fileno(file), &facts) ? -1 : fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return oa__fail_errno(err, OA_ERR_IO, errno, "cannot read it");
    FILE *own = fdopen(descriptor, "rb"); /* libzip closes the one that it is given */
    if (!own) {
        close(descriptor);
        return oa__nomem(err);
    }
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_filep_create(own, 0, -1, &error);
    if (!source)
        fclose(own);
    return open_source(source, &error, (uint64_t)facts.st_size, out, err);
}

void oa__zip_free(oa__zip *zip) {
    if (zip)
        zip_discard(zip->archive);
    oa__free(zip);
}

bool oa__zip_has(const oa__zip *zip, const char *part) {
    return zip_name_locate(zip->archive, part, ZIP_FL_NOCASE) >= 0;
}

uint64_t oa__zip_part_size(const oa__zip *zip, const char *part) {
    zip_stat_t facts;
    return zip_stat(zip->archive, part, ZIP_FL_NOCASE, &facts) ? 0 : facts.size;
}

static const char *without_prefix(const char *name) {
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *oa__xml_attribute(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2)
        if (!strcmp(without_prefix(*attributes), name) && strncmp(*attributes, "xmlns:", 6) != 0)
            return attributes[1];
    return NULL;
}

typedef struct reading {
    zip_file_t *file;
    XML_Parser parser;
    const oa__xml_handlers *handlers;
    void *data;
    size_t depth;
    oa_status status;
    oa_error **err;
} reading;

static void reading_clear(reading *self) {
    if (self->file)
        zip_fclose(self->file);
    XML_ParserFree(self->parser);
}

/* Expat may call a handler or two after it was told to stop, so each looks at the status first. */
static void note(reading *self, oa_status status) {
    self->status = status;
    if (status != OA_OK)
        XML_StopParser(self->parser, XML_FALSE);
}

static void on_start(void *data, const char *name, const char **attributes) {
    reading *self = data;
    if (self->status == OA_OK && ++self->depth > OA__XML_MAX_DEPTH)
        note(self, oa_fail(self->err, OA_ERR_LIMIT, "its XML is nested more than %d deep",
                           OA__XML_MAX_DEPTH));
    if (self->status == OA_OK && self->handlers->start)
        note(self, self->handlers->start(self->data, without_prefix(name), attributes, self->err));
}

static void on_end(void *data, const char *name) {
    reading *self = data;
    self->depth--;
    if (self->status == OA_OK && self->handlers->end)
        note(self, self->handlers->end(self->data, without_prefix(name), self->err));
}

static void on_text(void *data, const char *text, int length) {
    reading *self = data;
    if (self->status == OA_OK && self->handlers->text)
        note(self, self->handlers->text(self->data, text, (size_t)length, self->err));
}

/* Office files may not have one, and its entities could expand without bound. */
static void on_doctype(void *data, const char *name, const char *system_id, const char *public_id,
                       int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    reading *self = data;
    note(self, oa_fail(self->err, OA_ERR_INVALID, "it is damaged (its XML has a DOCTYPE)"));
}

static void *resize_block(void *block, size_t size) {
    return oa__realloc(block, size, 1);
}

static oa_status parsing_failed(const reading *self, const char *part, oa_error **err) {
    enum XML_Error code = XML_GetErrorCode(self->parser);
    if (self->status != OA_OK)
        return self->status;
    if (code == XML_ERROR_NO_MEMORY)
        return oa__nomem(err);
    return oa_fail(err, OA_ERR_INVALID, "it is damaged (%.80s: %s)", part, XML_ErrorString(code));
}

static oa_status feed(reading *self, const char *part, uint64_t size, oa_error **err) {
    for (zip_int64_t length = 1; length > 0; size -= (uint64_t)length) {
        void *chunk = XML_GetBuffer(self->parser, CHUNK_BYTES);
        OA_TRY(oa__made(chunk, err));
        length = zip_fread(self->file, chunk, CHUNK_BYTES);
        if (length < 0)
            return unpacking_failed(zip_file_get_error(self->file), err);
        if ((uint64_t)length > size)
            return oa_fail(err, OA_ERR_INVALID, "it is damaged (%.80s is longer than it says)",
                           part);
        if (XML_ParseBuffer(self->parser, (int)length, length == 0) != XML_STATUS_OK)
            return parsing_failed(self, part, err);
    }
    return OA_OK;
}

oa_status oa__zip_read_xml(oa__zip *zip, const char *part, const oa__xml_handlers *handlers,
                           void *data, oa_error **err) {
    static const XML_Memory_Handling_Suite memory = {oa__alloc, resize_block, oa__free};
    zip_stat_t facts;
    if (zip_stat(zip->archive, part, ZIP_FL_NOCASE, &facts))
        return oa_fail(err, OA_ERR_INVALID, "it is damaged (it lacks %.80s)", part);
    OA_TRY(oa__unpacked_size_check(zip->size, facts.size, err));
    __attribute__((cleanup(reading_clear)))
    reading self = {.handlers = handlers, .data = data, .err = err};
    self.file = zip_fopen_index(zip->archive, facts.index, 0);
    if (!self.file)
        return unpacking_failed(zip_get_error(zip->archive), err);
    OA_TRY(oa__made(self.parser = XML_ParserCreate_MM(NULL, &memory, NULL), err));
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, on_start, on_end);
    XML_SetCharacterDataHandler(self.parser, on_text);
    XML_SetStartDoctypeDeclHandler(self.parser, on_doctype);
    return feed(&self, part, facts.size, err);
}
