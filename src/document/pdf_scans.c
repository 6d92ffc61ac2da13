/* Finds the pages of a PDF that are only a picture, perhaps with a stamp such as a Bates number or
 * a watermark. document.c calls it. It asks poppler for each report at most once, and only if a
 * page leaves doubt. docs/files.md has the rule. */
#include "document/formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A logo is smaller, and a till's receipt is larger. */
    MIN_SCAN_SQUARE_INCHES = 8,
    MAX_STAMP_CHARACTERS = 300,
    MAX_NAMED_PAGES = 10,
    POINTS_PER_INCH = 72
};

/* Each is a share of the page: of its area, of a side, and of its shorter side. */
#define MIN_STAMPED_SCAN (1.0 / 3)
#define MARGIN (1.0 / 8)
#define MAX_STAMP_HEIGHT (1.0 / 30)

/* What a program has said of all pages, which are read in order. */
typedef struct report {
    oa__buffer text;
    const char *rest; /* NULL until it has run */
} report;

typedef struct survey {
    const oa__document *pdf;
    report pictures, visible_lines, all_lines, level_text;
    long level_pages_passed;
} survey;

static void survey_clear(survey *self) {
    oa__buffer_free(&self->pictures.text);
    oa__buffer_free(&self->visible_lines.text);
    oa__buffer_free(&self->all_lines.text);
    oa__buffer_free(&self->level_text.text);
}

/* Takes the command. */
static oa_status fill(report *self, oa_value *command, const oa__document *pdf, oa_error **err) {
    OA_TRY(oa__pdf_run(command, pdf, &self->text, err));
    self->rest = oa__buffer_text(&self->text);
    return OA_OK;
}

/* Reads the lines of one page from `*lines`, which is what is left of `pdfimages -list`. A scanner
 * may cut a page into strips, so its pictures are added up. A mask is part of the picture before
 * it. */
static double picture_square_inches(const char **lines, long page) {
    enum {
        PAGE = 0,
        WIDTH = 3,
        HEIGHT = 4,
        X_PER_INCH = 12,
        Y_PER_INCH = 13,
        COLUMNS
    };
    double area = 0;
    while (**lines && strtol(*lines, NULL, 10) <= page) {
        double figures[COLUMNS] = {0};
        const char *end = strchrnul(*lines, '\n');
        const char *at = *lines;
        for (size_t i = 0; i < COLUMNS && (at += strspn(at, " ")) < end; i++) {
            figures[i] = (double)strtol(at, NULL, 10);
            /* This stands for the two numbers of an object. */
            i += !strncmp(at, "[inline]", strlen("[inline]"));
            at += strcspn(at, " \n");
        }
        bool is_mask = memmem(*lines, (size_t)(end - *lines), "mask ", strlen("mask "));
        if ((long)figures[PAGE] == page && !is_mask && figures[X_PER_INCH] > 0 &&
            figures[Y_PER_INCH] > 0)
            area += figures[WIDTH] / figures[X_PER_INCH] * figures[HEIGHT] / figures[Y_PER_INCH];
        *lines = end + (*end != '\0');
    }
    return area;
}

/* Leaves out white space, and the bytes that continue a character. */
static size_t count_characters(const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += (unsigned char)text[i] > ' ' && ((unsigned char)text[i] & 0xC0) != 0x80;
    return count;
}

typedef struct page_text {
    double width, height; /* in points */
    size_t bytes;         /* of its lines */
    size_t large;         /* characters in lines that are too large for a stamp */
    bool has_body;        /* a smaller line is outside the margins */
} page_text;

/* `name` is such as ` top="`. */
static double attribute(const char *tag, const char *name) {
    const char *found = memmem(tag, strcspn(tag, ">"), name, strlen(name));
    return found ? (double)strtol(found + strlen(name), NULL, 10) : 0;
}

/* The length is negative for a line that is upside down, and 0 for one on its side. */
static bool is_in_margin(double start, double length, double side) {
    return fmax(start, start + length) <= side * MARGIN ||
           fmin(start, start + length) >= side * (1 - MARGIN);
}

static bool is_at_edge(const char *line, const page_text *page) {
    return is_in_margin(attribute(line, " top=\""), attribute(line, " height=\""), page->height) ||
           is_in_margin(attribute(line, " left=\""), attribute(line, " width=\""), page->width);
}

static bool starts(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* Reads one page from what is left of `pdftohtml -xml`, in which no text has a "<". */
static page_text read_page(const char **tags, long number) {
    page_text page = {0};
    bool is_inside = false;
    bool is_large = false;
    for (; *(*tags = strchrnul(*tags, '<')); ++*tags) {
        const char *tag = *tags;
        if (starts(tag, "<page ")) {
            long found = (long)attribute(tag, " number=\"");
            if (found > number)
                break;
            is_inside = found == number;
            if (is_inside)
                page = (page_text){attribute(tag, " width=\""), attribute(tag, " height=\"")};
        } else if (is_inside && starts(tag, "<text ")) {
            const char *text = strchrnul(tag, '>');
            const char *end = strstr(text, "</text>");
            page.bytes += end ? (size_t)(end - text) : 0;
            is_large =
                attribute(tag, " height=\"") > fmin(page.width, page.height) * MAX_STAMP_HEIGHT;
            page.has_body |= !is_large && !is_at_edge(tag, &page);
        } else if (starts(tag, "</text>")) {
            is_large = false;
        }
        const char *after = tag + strcspn(tag, ">");
        if (is_large && *after)
            page.large += count_characters(after + 1, strcspn(after + 1, "<"));
    }
    return page;
}

static oa_status describe_page(survey *self, report *lines, long number, page_text *out,
                               oa_error **err) {
    if (!lines->rest) /* it wants a name for its output, which it does not use */
        OA_TRY(fill(lines,
                    oa_value_pack("[sss ssss s? ss]", "pdftohtml", "-xml", "-i", "-stdout",
                                  "-nodrm", "-zoom", "1",
                                  lines == &self->all_lines ? "-hidden" : NULL, "-", "out"),
                    self->pdf, err));
    *out = read_page(&lines->rest, number);
    return OA_OK;
}

/* Counts the characters of a page that are not set at a slant, as a watermark is. Poppler also
 * leaves out the word that is drawn next after a slanted one. */
static oa_status count_level_characters(survey *self, long number, size_t *out, oa_error **err) {
    report *level = &self->level_text;
    if (!level->rest)
        OA_TRY(fill(level,
                    oa_value_pack("[ssssss]", "pdftotext", "-nodiag", "-enc", "UTF-8", "-", "-"),
                    self->pdf, err));
    for (; self->level_pages_passed < number - 1; self->level_pages_passed++) {
        level->rest = strchrnul(level->rest, '\f');
        level->rest += *level->rest != '\0';
    }
    *out = count_characters(level->rest, strcspn(level->rest, "\f"));
    return OA_OK;
}

/* No paper has the shape of a screen. A slide's caption may stand where a stamp would. */
static bool is_slide(const page_text *page) {
    static const double shapes[] = {4.0 / 3, 16.0 / 10, 16.0 / 9};
    static const double tolerance = 0.01;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (fabs(page->width - page->height * shapes[i]) <= page->width * tolerance)
            return true;
    return false;
}

/* Text that is not drawn is OCR's, which has read the picture. */
static oa_status has_only_stamps(survey *self, long number, size_t characters, double square_inches,
                                 bool *answer, oa_error **err) {
    page_text visible = {0};
    page_text all = {0};
    OA_TRY(describe_page(self, &self->visible_lines, number, &visible, err));
    double square_points = square_inches * POINTS_PER_INCH * POINTS_PER_INCH;
    if (!visible.bytes || visible.has_body || is_slide(&visible) ||
        square_points < visible.width * visible.height * MIN_STAMPED_SCAN)
        return OA_OK;
    size_t level = characters;
    if (visible.large)
        OA_TRY(count_level_characters(self, number, &level, err));
    if (visible.large + level > characters)
        return OA_OK; /* some of its large type is level, and so no watermark */
    OA_TRY(describe_page(self, &self->all_lines, number, &all, err));
    *answer = all.bytes == visible.bytes;
    return OA_OK;
}

static oa_status is_scan(survey *self, long number, const char *text, size_t length, bool *answer,
                         oa_error **err) {
    bool is_blank = oa__text_is_blank(text, length);
    size_t characters = count_characters(text, length);
    if (!is_blank && characters > MAX_STAMP_CHARACTERS)
        return OA_OK;
    if (!self->pictures.rest)
        OA_TRY(fill(&self->pictures, oa_value_pack("[s, s, s]", "pdfimages", "-list", "-"),
                    self->pdf, err));
    double area = picture_square_inches(&self->pictures.rest, number);
    if (area < MIN_SCAN_SQUARE_INCHES)
        return OA_OK;
    *answer = is_blank;
    return is_blank ? OA_OK : has_only_stamps(self, number, characters, area, answer, err);
}

oa_status oa__pdf_drop_scans(const oa__document *pdf, oa__buffer *text, oa_value **omission,
                             oa_error **err) {
    __attribute__((cleanup(survey_clear))) survey self = {pdf};
    OA__BUFFER(kept);
    OA__BUFFER(numbers);
    const char *start = oa__buffer_text(text);
    const char *stop = start + text->length;
    size_t count = 0;
    long page = 1;
    for (const char *end = NULL; (end = memchr(start, '\f', (size_t)(stop - start)));
         start = end + 1, page++) {
        bool is_dropped = false;
        OA_TRY(is_scan(&self, page, start, (size_t)(end - start), &is_dropped, err));
        start = is_dropped ? end : start;
        oa__buffer_append(&kept, start, (size_t)(end + 1 - start));
        if (is_dropped && ++count <= MAX_NAMED_PAGES)
            oa__buffer_format(&numbers, "%s%ld", count > 1 ? ", " : "", page);
    }
    if (count == 0)
        return OA_OK;
    OA_TRY(oa__buffer_check(&kept, err));
    OA_TRY(oa__buffer_check(&numbers, err));
    oa__buffer whole = *text;
    *text = kept;
    kept = whole;
    OA__BUFFER(sentence);
    oa__buffer_format(&sentence, "it has only a picture, such as a scan, on page%s %s%s",
                      count > 1 ? "s" : "", numbers.bytes,
                      count > MAX_NAMED_PAGES ? " and more" : "");
    return oa__buffer_to_value(&sentence, omission, err);
}
