/* Streams the XML parts of a zip archive, which is what a workbook or a Word document is.
 * Threads: one at a time. */
#ifndef OA_BASE_FORMAT_ZIP_H
#define OA_BASE_FORMAT_ZIP_H

#include <openarmature/value.h>

/* Packed data may unpack to this size, or to this many times its own, whichever is more. */
#define OA__UNPACKED_MAX_BYTES ((uint64_t)100 << 20)
#define OA__UNPACKED_MAX_RATIO 200
#define OA__XML_MAX_DEPTH 1000

/* OA_ERR_LIMIT if `unpacked` bytes are too many for a file of `packed` bytes. */
OA_CHECKED oa_status oa__unpacked_size_check(uint64_t packed, uint64_t unpacked, oa_error **err);

typedef struct oa__zip oa__zip;

/* The bytes, or the file, must outlast the archive. The file must be seekable, and stays yours.
 * OA_ERR_INVALID if it is no zip archive, or is cut off. */
OA_CHECKED oa_status oa__zip_open_bytes(const void *bytes, size_t length, oa__zip **out,
                                        oa_error **err);
OA_CHECKED oa_status oa__zip_open_file(FILE *file, oa__zip **out, oa_error **err);
void oa__zip_free(oa__zip *zip);
OA_DEFINE_AUTO(oa__zip);

/* A part is named by its path, such as "word/document.xml", in any case. */
bool oa__zip_has(const oa__zip *zip, const char *part);
/* What the archive says that the part unpacks to, or 0. Reading holds it to that. */
uint64_t oa__zip_part_size(const oa__zip *zip, const char *part);

/* Any of these may be NULL, and a failure ends the reading. An element's name has lost its prefix,
 * so `<w:p>` is "p". Text is UTF-8, has no NUL after it, and may come in several pieces. */
typedef struct oa__xml_handlers {
    oa_status (*start)(void *data, const char *name, const char **attributes, oa_error **err);
    oa_status (*end)(void *data, const char *name, oa_error **err);
    oa_status (*text)(void *data, const char *text, size_t length, oa_error **err);
} oa__xml_handlers;

/* Fails with OA_ERR_LIMIT, before it reads anything, if the part unpacks past the limit. Fails with
 * OA_ERR_INVALID if it is missing, encrypted or damaged. */
OA_CHECKED oa_status oa__zip_read_xml(oa__zip *zip, const char *part,
                                      const oa__xml_handlers *handlers, void *data, oa_error **err);
/* The value of the attribute that has this name after any prefix, or NULL. */
const char *oa__xml_attribute(const char **attributes, const char *name);

#endif
