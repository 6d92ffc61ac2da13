/* Writes the text of paragraphs, lists and tables with the right space between them, for the DOCX
 * and HTML readers. It assumes that each cell that begins also ends. */
#include "document/layout.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SPAN = 64
};

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/* An exponent or a footnote's mark must not become more digits of the number beside it. */
static void part_numbers(oa__layout *layout, const char *text, size_t length) {
    oa__buffer *out = layout->out;
    bool is_signed = *text == '-' || (length >= 3 && !memcmp(text, "\u2212", 3));
    if (layout->is_raised != layout->was_raised && out->length > 0 && !out->failed &&
        is_digit(out->bytes[out->length - 1]) && (is_digit(*text) || is_signed))
        oa__buffer_append_byte(out, layout->is_raised ? '^' : ' ');
    layout->was_raised = layout->is_raised;
}

void oa__layout_text(oa__layout *layout, const char *text, size_t length) {
    static const char *const gaps[] = {"", " ", "\n", "\n\n"};
    if (length == 0)
        return;
    if (layout->out->length > 0)
        oa__buffer_append_string(layout->out, gaps[layout->gap]);
    for (; layout->tabs > 0; layout->tabs--)
        oa__buffer_append_byte(layout->out, '\t');
    if (layout->has_bullet)
        oa__buffer_append_string(layout->out, "- ");
    part_numbers(layout, text, length);
    oa__buffer_append(layout->out, text, length);
    layout->gap = OA__NO_GAP;
    layout->has_bullet = layout->cell_is_empty = false;
}

static void widen(oa__layout *layout, oa__gap gap) {
    if (gap > layout->gap)
        layout->gap = gap;
}

void oa__layout_gap(oa__layout *layout, oa__gap gap) {
    if (layout->open_cells == 0 && layout->tabs == 0)
        widen(layout, gap);
    else if (layout->open_cells > 0 && !layout->cell_is_empty)
        widen(layout, OA__GAP_SPACE);
}

void oa__layout_begin_cell(oa__layout *layout) {
    layout->open_cells++;
    layout->cell_is_empty = true;
}

void oa__layout_end_cell(oa__layout *layout, size_t span) {
    layout->open_cells--;
    layout->tabs += span;
    if (layout->gap == OA__GAP_SPACE)
        layout->gap = OA__NO_GAP;
}

void oa__layout_end_row(oa__layout *layout) {
    layout->tabs = 0;
    widen(layout, OA__GAP_LINE);
}

size_t oa__layout_span(const char *attribute) {
    unsigned long span = attribute ? strtoul(attribute, NULL, 10) : 1;
    return span >= 1 && span <= MAX_SPAN ? span : 1;
}
