/* Lays out the paragraphs and tables of a marked-up document as plain text. A blank line parts
 * paragraphs. A table has a line for each row, with a tab between cells. */
#ifndef OA_DOCUMENT_LAYOUT_H
#define OA_DOCUMENT_LAYOUT_H

#include "base/buffer.h"

#define OA__MAX_MARKER_BYTES 128
#define OA__BULLET "- "

typedef enum oa__gap {
    OA__NO_GAP,
    OA__GAP_SPACE,
    OA__GAP_LINE,
    OA__GAP_PARAGRAPH
} oa__gap;

/* Set `out`, and zero the rest. */
typedef struct oa__layout {
    oa__buffer *out;
    oa__gap gap; /* these three go before the next text */
    size_t tabs;
    char marker[OA__MAX_MARKER_BYTES]; /* of a list's item, such as "- " or "3.1 " */
    size_t open_cells;                 /* tables nest */
    bool cell_is_empty;
    bool is_raised; /* the reader sets this for the text of a superscript */
    bool was_raised;
} oa__layout;

void oa__layout_text(oa__layout *layout, const char *text, size_t length);
/* Of the gaps between two texts, the widest is written. Inside a cell it is a space. */
void oa__layout_gap(oa__layout *layout, oa__gap gap);
void oa__layout_begin_cell(oa__layout *layout);
/* `span` is how many columns the cell takes. */
void oa__layout_end_cell(oa__layout *layout, size_t span);
void oa__layout_end_row(oa__layout *layout);
/* Adds to the marker, unless that leaves it too long. */
void oa__layout_mark(oa__layout *layout, const char *text, size_t length);
/* Adds an item's number to it. `style` is how the first item is written: one of "1aAiI". */
void oa__layout_mark_number(oa__layout *layout, int64_t number, char style);
/* The number that an attribute's value stands for, or `otherwise` if it is NULL or no number. */
int64_t oa__layout_number(const char *attribute, int64_t otherwise);
/* The span that an attribute's value, or NULL, stands for. */
size_t oa__layout_span(const char *attribute);

#endif
