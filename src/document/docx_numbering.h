/* The numbers that Word shows before a list's items and numbered headings. A document does not
 * store them: they are counted, by the definitions in its numbering and styles. */
#ifndef OA_DOCUMENT_DOCX_NUMBERING_H
#define OA_DOCUMENT_DOCX_NUMBERING_H

#include "document/layout.h"

#define OA__DOCX_ID_BYTES 256

/* Zero is one without definitions. */
typedef struct oa__numbering {
    oa_value *facts;  /* by a key such as "abstractNum 3 0 numFmt": the owner, a level and a name */
    oa_value *counts; /* by such keys too */
    struct {
        const char *kind;
        char id[OA__DOCX_ID_BYTES];
        int64_t level;
    } open; /* the definition that is being read */
} oa__numbering;

/* What a paragraph's own properties say. A text is empty if they do not. */
typedef struct oa__docx_paragraph {
    char style[OA__DOCX_ID_BYTES], list[OA__DOCX_ID_BYTES], level[OA__DOCX_ID_BYTES];
    bool is_deleted;
} oa__docx_paragraph;

void oa__numbering_clear(oa__numbering *self);
/* The `start` handler for the parts with the numbering and the styles. */
OA_CHECKED oa_status oa__numbering_read(void *numbering, const char *name, const char **attributes,
                                        oa_error **err);
/* If the paragraph is an item, counts it and gives the layout its marker. */
OA_CHECKED oa_status oa__numbering_mark(oa__numbering *self, const oa__docx_paragraph *paragraph,
                                        oa__layout *layout, oa_error **err);

#endif
