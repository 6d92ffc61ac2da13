/* The readers of each format, for document.c. Each appends UTF-8 to `out`, and assumes nothing of
 * the bytes. A summary begins with "it", and quotes none of them. */
#ifndef OA_DOCUMENT_FORMATS_H
#define OA_DOCUMENT_FORMATS_H

#include "document/document.h"

/* Fails with OA_ERR_INVALID and one of the types in document.h. */
#define OA__DOCUMENT_FAIL(err, error_type, ...) \
    oa_fail_with(err, OA_ERR_INVALID, &(oa_error_options){.type = (error_type)}, __VA_ARGS__)

OA_CHECKED oa_status oa__pdf_text(const oa__document *pdf, oa__buffer *out, oa_error **err);
/* Runs one of poppler's programs with the PDF as its input. Takes the command. */
OA_CHECKED oa_status oa__pdf_run(oa_value *command, const oa__document *pdf, oa__buffer *out,
                                 oa_error **err);
/* Empties the pages of the PDF's `text` that are scans, and gives a sentence that names them, or
 * NULL. */
OA_CHECKED oa_status oa__pdf_drop_scans(const oa__document *pdf, oa__buffer *text,
                                        oa_value **omission, oa_error **err);
/* Whether a text has nothing but white space. */
bool oa__text_is_blank(const char *text, size_t length);
OA_CHECKED oa_status oa__docx_text(const oa__document *docx, oa__buffer *out, oa_error **err);
OA_CHECKED oa_status oa__html_text(const oa__document *html, oa__buffer *out, oa_error **err);
/* `encoding` is iconv's name for it, or NULL for UTF-8. A byte order mark overrules it. */
OA_CHECKED oa_status oa__plain_text(const oa__document *plain, const char *encoding,
                                    oa__buffer *out, oa_error **err);

#endif
