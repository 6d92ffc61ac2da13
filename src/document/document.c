/* Reads a document's file, and gives its text with the reader of its format, for the index and for
 * files.c. It assumes nothing of the bytes, which may come from anyone. */
#include "document/formats.h"

#include "base/error.h"
#include "document/media_type.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

oa_status oa__document_read(const char *path, oa__buffer *out, oa_error **err) {
    oa_status status = oa__document_check_path(path, err);
    if (status)
        return oa_error_wrap(err, status, "%.200s", path);
    return oa__buffer_read_file(out, path, OA__DOCUMENT_MAX_BYTES, err);
}

oa_status oa__document_check_path(const char *path, oa_error **err) {
    struct stat info;
    if (stat(path, &info) != 0 || access(path, R_OK) != 0)
        return oa__fail_errno(err, errno == ENOENT ? OA_ERR_NOT_FOUND : OA_ERR_IO, errno,
                              "the file cannot be read");
    /* Opening a pipe would wait for ever. */
    if (!S_ISREG(info.st_mode))
        return oa_fail(err, OA_ERR_INVALID, "it is not a plain file");
    if ((uint64_t)info.st_size > OA__DOCUMENT_MAX_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "it is larger than %zu MiB",
                       OA__DOCUMENT_MAX_BYTES >> 20);
    return OA_OK;
}

/* Office wraps what it encrypts in the container of its old formats. */
static oa_status refuse_old_office(const oa__document *document, oa_error **err) {
    static const char stream[] = "E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k\0a\0g\0e";
    if (memmem(document->bytes, document->length, stream, sizeof stream))
        return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_ENCRYPTED,
                                 "it is encrypted: save it without a password");
    return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_UNSUPPORTED,
                             "it is in an old Office format, such as .doc: save it as DOCX or PDF");
}

static oa_status read_format(const oa__document *document, oa__buffer *out, oa_error **err) {
    const char *type = document->media_type;
    if (oa__media_type_is(type, OA__MEDIA_PDF))
        return oa__pdf_text(document, out, err);
    if (oa__media_type_is(type, OA__MEDIA_DOCX))
        return oa__docx_text(document, out, err);
    if (oa__media_type_is(type, OA__MEDIA_HTML))
        return oa__html_text(document, out, err);
    if (oa__media_type_is_plain(type))
        return oa__plain_text(document, NULL, out, err);
    if (oa__media_type_is(type, OA__MEDIA_OLD_OFFICE))
        return refuse_old_office(document, err);
    return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_UNSUPPORTED,
                             "it is %s, and text comes only from PDF, DOCX, HTML and plain files",
                             type);
}

bool oa__text_is_blank(const char *text, size_t length) {
    for (size_t at = 0; at < length; at++) {
        if (!strncmp(text + at, "\u00A0", 2))
            at++;
        else if ((unsigned char)text[at] > ' ')
            return false;
    }
    return true;
}

static oa_status extract(const oa__document *document, oa_value **out, oa_value **omission,
                         oa_error **err) {
    if (document->length == 0)
        return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_NO_TEXT, "it is empty, so it has no text");
    OA__BUFFER(text);
    text.max_bytes = OA__DOCUMENT_MAX_BYTES;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = read_format(document, &text, &failure);
    if (status == OA_ERR_INVALID && !oa_error_type(failure))
        return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_BROKEN, "%s", oa_error_summary(failure));
    OA_TRY(oa__fail_again(err, failure));
    OA_TRY(oa__buffer_check(&text, err));
    bool is_pdf = oa__media_type_is(document->media_type, OA__MEDIA_PDF);
    OA_AUTO(oa_value) scans = NULL;
    if (is_pdf && !oa__text_is_blank(text.bytes, text.length))
        OA_TRY(oa__pdf_drop_scans(document, &text, &scans, err));
    if (oa__text_is_blank(text.bytes, text.length))
        return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_NO_TEXT, "it has no text%s",
                                 is_pdf ? ", and may be a scan: run OCR on it, or give a model the "
                                          "file itself"
                                        : "");
    OA_TRY(oa__buffer_to_value(&text, out, err));
    *omission = OA_MOVE(scans);
    return OA_OK;
}

oa_status oa__document_extract(const oa__document *document, oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) text = NULL;
    OA_AUTO(oa_value) omission = NULL;
    OA_TRY(extract(document, &text, &omission, err));
    if (omission && !document->skips_scans)
        return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_PARTLY_SCANNED,
                                 "%s: run OCR on it, give a model the file itself, or pass "
                                 "`skip_scans=true` to the filter",
                                 oa_value_string(omission));
    *out = OA_MOVE(text);
    return OA_OK;
}

oa_status oa__document_text(const char *bytes, size_t length, const char *name,
                            const oa_cancel *cancel, oa_value **out, oa_value **omission,
                            oa_error **err) {
    *out = *omission = NULL;
    oa__document document = {bytes, length, oa__media_type_of(bytes, length, name), cancel};
    return extract(&document, out, omission, err);
}
