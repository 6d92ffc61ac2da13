/* What kind of file some bytes are. */
#ifndef OA_DOCUMENT_MEDIA_TYPE_H
#define OA_DOCUMENT_MEDIA_TYPE_H

#include <openarmature/common.h>

#define OA__MEDIA_PDF "application/pdf"
#define OA__MEDIA_DOCX "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
#define OA__MEDIA_HTML "text/html"
#define OA__MEDIA_OLD_OFFICE "application/x-ole-storage"

/* A static string. The bytes decide, and the name only counts where they do not. */
const char *oa__media_type_of(const char *bytes, size_t length, const char *name);
/* The usual ending of such a file's name, with its dot, or "". */
const char *oa__media_type_extension(const char *media_type);
/* `kind` is the start of a type, such as "image/". */
bool oa__media_type_is(const char *media_type, const char *kind);
bool oa__media_type_is_plain(const char *media_type);

#endif
