/* The text of a document, and its chunks.
 *
 *     OA_TRY(oa__document_read(path, &bytes, err));
 *     OA_TRY(oa__document_text(bytes.bytes, bytes.length, path, cancel, &text, &omission, err));
 *     OA_TRY(oa__document_chunks(text, 1200, 150, &chunks, err));
 *
 * In the text of a document that has pages, a form feed ends each of them.
 * Any thread may call these. */
#ifndef OA_DOCUMENT_DOCUMENT_H
#define OA_DOCUMENT_DOCUMENT_H

#include "base/buffer.h"

#include <openarmature/cancel.h>

/* Of a file, and of the text that comes out of it. */
#define OA__DOCUMENT_MAX_BYTES ((size_t)256 << 20)

/* The types of the errors of oa__document_text(). */
#define OA__DOCUMENT_UNSUPPORTED "file_unsupported" /* such as an image or a program */
#define OA__DOCUMENT_BROKEN "file_broken"
#define OA__DOCUMENT_ENCRYPTED "file_encrypted"
#define OA__DOCUMENT_NO_TEXT "file_has_no_text" /* a scan, or an empty file */
#define OA__DOCUMENT_PARTLY_SCANNED "file_partly_scanned"

/* Fails as oa__document_read() would, but reads nothing and does not name the path. */
OA_CHECKED oa_status oa__document_check_path(const char *path, oa_error **err);
/* Reads a plain file whole into an empty buffer. The error names the path. */
OA_CHECKED oa_status oa__document_read(const char *path, oa__buffer *out, oa_error **err);

/* Gives the text of a PDF, DOCX, HTML or plain file, as a string that is never blank. The bytes say
 * which it is, and `name` counts where they do not. The error does not name the file. If scanned
 * pages were left out, `*omission` says which. */
OA_CHECKED oa_status oa__document_text(const char *bytes, size_t length, const char *name,
                                       const oa_cancel *cancel, oa_value **out, oa_value **omission,
                                       oa_error **err);

typedef struct oa__document {
    const char *bytes; /* a NUL follows the last */
    size_t length;
    const char *media_type;
    const oa_cancel *cancel;
    bool keeps_layout; /* of a PDF's pages, with spaces, and not the order of reading */
    bool skips_scans;  /* a scanned page among pages of text is blank, and no failure */
} oa__document;

/* The text of a document whose type is known. */
OA_CHECKED oa_status oa__document_extract(const oa__document *document, oa_value **out,
                                          oa_error **err);
/* Fails in the same way for a PDF that is broken or encrypted. */
OA_CHECKED oa_status oa__pdf_page_count(const oa__document *pdf, int64_t *out, oa_error **err);

/* Cuts text into a list of `{text, page}`. A chunk has at most `size` characters, lies on one page
 * and is not blank. It ends at a paragraph, line, sentence or word, the first of these that leaves
 * it half full, and repeats at most `overlap` characters of the chunk before it on that page.
 * Pages count from 1, and `page` is null if the text has none. `overlap` is below `size`. */
OA_CHECKED oa_status oa__document_chunks(const oa_value *text, size_t size, size_t overlap,
                                         oa_value **out, oa_error **err);

#endif
