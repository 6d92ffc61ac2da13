/* Reads a document's file, and gives its text, for the index and for the `text` filter. It assumes
 * nothing of the bytes, which may come from anyone. */
#include "document/document.h"

#include "base/text_file.h"

#include <string.h>
#include <sys/stat.h>

oa_status oa__document_read(const char *path, oa__buffer *out, oa_error **err) {
    struct stat info;
    /* Opening a pipe would wait for ever. */
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return oa_fail(err, OA_ERR_INVALID, "%s is not a plain file", path);
    return oa__buffer_read_file(out, path, OA__DOCUMENT_MAX_BYTES, err);
}

oa_status oa__document_text(const char *bytes, size_t length, const char *name,
                            const oa_cancel *cancel, oa_value **out, oa_error **err) {
    (void)name;
    *out = NULL;
    OA__BUFFER(text);
    OA_TRY(oa_cancel_check(cancel, err));
    OA_TRY(oa__text_of_file(bytes ? bytes : "", length, &text, err));
    if (strspn(oa__buffer_text(&text), " \t\n\v\f") == text.length)
        return oa_fail_with(err, OA_ERR_INVALID, &(oa_error_options){.type = OA__DOCUMENT_NO_TEXT},
                            "it has no text");
    return oa__buffer_to_value(&text, out, err);
}
