/* Writes the text of paragraphs, lists and tables with the right space between them, for the DOCX
 * and HTML readers. It assumes that each cell that begins also ends. */
#include "document/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SPAN = 64,
    MAX_ROMAN = 3999,
    LETTERS = 26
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
    oa__buffer_append_string(layout->out, layout->marker);
    part_numbers(layout, text, length);
    oa__buffer_append(layout->out, text, length);
    layout->gap = OA__NO_GAP;
    layout->cell_is_empty = false;
    *layout->marker = '\0';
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

void oa__layout_mark(oa__layout *layout, const char *text, size_t length) {
    size_t used = strlen(layout->marker);
    if (length >= sizeof layout->marker - used)
        return;
    memcpy(layout->marker + used, text, length);
    layout->marker[used + length] = '\0';
}

static void mark_roman(oa__layout *layout, int64_t number, bool is_upper) {
    static const struct {
        int value;
        char lower[3], upper[3];
    } signs[] = {{1000, "m", "M"}, {900, "cm", "CM"}, {500, "d", "D"}, {400, "cd", "CD"},
                 {100, "c", "C"},  {90, "xc", "XC"},  {50, "l", "L"},  {40, "xl", "XL"},
                 {10, "x", "X"},   {9, "ix", "IX"},   {5, "v", "V"},   {4, "iv", "IV"},
                 {1, "i", "I"}};
    for (size_t i = 0; number > 0; i++)
        for (; number >= signs[i].value; number -= signs[i].value)
            oa__layout_mark(layout, is_upper ? signs[i].upper : signs[i].lower,
                            strlen(signs[i].lower));
}

static void mark_letters(oa__layout *layout, int64_t number, char first) {
    if (number > LETTERS)
        mark_letters(layout, (number - 1) / LETTERS, first);
    char letter = (char)(first + (number - 1) % LETTERS);
    oa__layout_mark(layout, &letter, 1);
}

void oa__layout_mark_number(oa__layout *layout, int64_t number, char style) {
    char digits[24];
    if ((style == 'i' || style == 'I') && number > 0 && number <= MAX_ROMAN)
        mark_roman(layout, number, style == 'I');
    else if ((style == 'a' || style == 'A') && number > 0)
        mark_letters(layout, number, style);
    else
        oa__layout_mark(layout, digits,
                        (size_t)snprintf(digits, sizeof digits, "%" PRId64, number));
}

int64_t oa__layout_number(const char *attribute, int64_t otherwise) {
    char *end = NULL;
    int64_t number = attribute ? strtoll(attribute, &end, 10) : 0;
    return end != attribute && number >= INT32_MIN && number <= INT32_MAX ? number : otherwise;
}

size_t oa__layout_span(const char *attribute) {
    unsigned long span = attribute ? strtoul(attribute, NULL, 10) : 1;
    return span >= 1 && span <= MAX_SPAN ? span : 1;
}
