/* The texts that a workbook's cells refer to by number, and the form that any text has there. */
#ifndef OA_TABLE_XLSX_SHARED_STRINGS_H
#define OA_TABLE_XLSX_SHARED_STRINGS_H

#include "base/buffer.h"
#include "base/format/zip.h"

/* Gathers the plain text of `<si>` or `<is>`, which may be in runs of different fonts. */
typedef struct oa__rich_text {
    oa__buffer text; /* still with its escapes */
    bool is_in_text, is_in_phonetics;
} oa__rich_text;

/* Call it as each element opens and closes. */
void oa__rich_text_note(oa__rich_text *rich, const char *element, bool is_open);
/* Adds the text if it is part of the whole. */
OA_CHECKED oa_status oa__rich_text_add(oa__rich_text *rich, const char *text, size_t length,
                                       oa_error **err);

/* Whether the text begins with an escape, such as `_x000D_`, and the UTF-16 unit that it means. */
bool oa__xlsx_read_escape(const char *text, uint32_t *unit);
/* Appends the text with its escapes undone. */
void oa__xlsx_unescape(oa__buffer *out, const char *text);

typedef struct oa__shared_strings {
    FILE *texts, *ends;
    uint64_t count, size;
} oa__shared_strings;

OA_CHECKED oa_status oa__shared_strings_read(oa__shared_strings *strings, oa__zip *zip,
                                             const char *part, oa_error **err);
/* Appends one of them. `index` is below `count`. */
OA_CHECKED oa_status oa__shared_strings_get(const oa__shared_strings *strings, uint64_t index,
                                            oa__buffer *out, oa_error **err);
void oa__shared_strings_clear(oa__shared_strings *strings);

#endif
