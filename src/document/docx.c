/* Gives the text of a Word document: its headers, body, notes and footers, with tracked changes
 * accepted. document.c calls it. It streams the XML, and assumes nothing of the archive. */
#include "document/formats.h"

#include "base/format/zip.h"
#include "base/memory.h"
#include "document/docx_numbering.h"
#include "document/layout.h"

#include <stdio.h>
#include <string.h>

typedef struct reading {
    oa__layout layout;
    const oa__document *docx;
    uint64_t unpacked_bytes; /* of all the parts so far */
    size_t skipped_depth;    /* inside an element that is left out */
    size_t span;             /* of the open cell */
    bool in_text;
    oa__numbering numbering;
    oa__docx_paragraph paragraph;
} reading;

static void reading_clear(reading *self) {
    oa__numbering_clear(&self->numbering);
}

static bool is(const char *name, const char *wanted) {
    return !strcmp(name, wanted);
}

/* Deleted and moved-away text, the second copy of a text box, tab stops, earlier formats, and
 * reading aids. */
static bool is_left_out(const char *name) {
    return is(name, "del") || is(name, "moveFrom") || is(name, "Fallback") || is(name, "tabs") ||
           is(name, "pPrChange") || is(name, "rPrChange") || is(name, "rt");
}

static void note_property(oa__docx_paragraph *paragraph, const char *name,
                          const char **attributes) {
    char *property = is(name, "pStyle")  ? paragraph->style
                     : is(name, "numId") ? paragraph->list
                     : is(name, "ilvl")  ? paragraph->level
                                         : NULL;
    const char *value = property ? oa__xml_attribute(attributes, "val") : NULL;
    if (value && strlen(value) < OA__DOCX_ID_BYTES)
        (void)snprintf(property, OA__DOCX_ID_BYTES, "%s", value);
    else if (is(name, "pPr"))
        *paragraph = (oa__docx_paragraph){0};
    paragraph->is_deleted |= is(name, "del") || is(name, "moveFrom");
}

static oa_status start(void *data, const char *name, const char **attributes, oa_error **err) {
    reading *self = data;
    if (self->skipped_depth == 0)
        note_property(&self->paragraph, name, attributes);
    if (self->skipped_depth > 0 || is_left_out(name))
        self->skipped_depth++;
    else if (is(name, "t"))
        self->in_text = true;
    else if (is(name, "tab") || is(name, "ptab"))
        oa__layout_text(&self->layout, self->layout.open_cells ? " " : "\t", 1);
    else if (is(name, "noBreakHyphen"))
        oa__layout_text(&self->layout, "-", 1);
    else if (is(name, "br") || is(name, "cr") || is(name, "p"))
        oa__layout_gap(&self->layout, OA__GAP_LINE);
    else if (is(name, "r"))
        self->layout.is_raised = false;
    else if (is(name, "vertAlign"))
        self->layout.is_raised = oa__xml_attribute(attributes, "val") &&
                                 is(oa__xml_attribute(attributes, "val"), "superscript");
    else if (is(name, "tc"))
        oa__layout_begin_cell(&self->layout);
    else if (is(name, "gridSpan"))
        self->span = oa__layout_span(oa__xml_attribute(attributes, "val"));
    return is(name, "p") ? oa_cancel_check(self->docx->cancel, err) : OA_OK;
}

static oa_status end(void *data, const char *name, oa_error **err) {
    reading *self = data;
    self->in_text = false;
    if (self->skipped_depth > 0) {
        self->skipped_depth--;
    } else if (is(name, "pPr")) {
        OA_TRY(oa__numbering_mark(&self->numbering, &self->paragraph, &self->layout, err));
    } else if (is(name, "p") || is(name, "tbl")) {
        *self->layout.marker = '\0';
        oa__layout_gap(&self->layout, OA__GAP_PARAGRAPH);
    } else if (is(name, "tc")) {
        oa__layout_end_cell(&self->layout, self->span);
        self->span = 1;
    } else if (is(name, "tr")) {
        oa__layout_end_row(&self->layout);
    }
    return oa__buffer_check(self->layout.out, err);
}

static oa_status text(void *data, const char *bytes, size_t length, oa_error **err) {
    reading *self = data;
    if (self->in_text)
        oa__layout_text(&self->layout, bytes, length);
    return oa__buffer_check(self->layout.out, err);
}

/* Fills a map from each related part's path to the last word of its type, such as "header". */
static oa_status note_relationship(void *data, const char *name, const char **attributes,
                                   oa_error **err) {
    const char *type = oa__xml_attribute(attributes, "Type");
    const char *target = oa__xml_attribute(attributes, "Target");
    if (!is(name, "Relationship") || !type || !target || !strrchr(type, '/') ||
        oa__xml_attribute(attributes, "TargetMode"))
        return OA_OK;
    return oa_value_set_take(data, target, OA_TEMP(oa_value_new_string(strrchr(type, '/') + 1)),
                             err);
}

static oa_status read_relationships(oa__zip *zip, const char *part, oa_value **out,
                                    oa_error **err) {
    static const oa__xml_handlers handlers = {.start = note_relationship};
    return oa__zip_has(zip, part) ? oa__zip_read_xml(zip, part, &handlers, (void *)out, err)
                                  : OA_OK;
}

static oa_status read_part(oa__zip *zip, const char *part, const char *type, reading *self,
                           oa_error **err) {
    static const oa__xml_handlers content = {start, end, text};
    static const oa__xml_handlers definitions = {.start = oa__numbering_read};
    OA_TRY(oa__made(part, err));
    OA_TRY(oa_cancel_check(self->docx->cancel, err));
    self->unpacked_bytes += oa__zip_part_size(zip, part);
    OA_TRY(oa__unpacked_size_check(self->docx->length, self->unpacked_bytes, err));
    if (!is(type, "numbering") && !is(type, "styles"))
        return oa__zip_read_xml(zip, part, &content, self, err);
    return oa__zip_has(zip, part) ? oa__zip_read_xml(zip, part, &definitions, &self->numbering, err)
                                  : OA_OK;
}

static oa_status read_related(oa__zip *zip, const oa_value *related, const char *type,
                              reading *self, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(related); i++) {
        const char *target = oa_value_string(oa_value_key_at(related, i));
        if (!is(oa_value_string(oa_value_at(related, i)), type))
            continue;
        OA__AUTO(char) part =
            *target == '/' ? oa__strdup(target + 1) : oa__format("word/%s", target);
        OA_TRY(read_part(zip, part, type, self, err));
    }
    return OA_OK;
}

oa_status oa__docx_text(const oa__document *docx, oa__buffer *out, oa_error **err) {
    OA_AUTO(oa__zip) zip = NULL;
    OA_TRY(oa__zip_open_bytes(docx->bytes, docx->length, &zip, err));
    /* Word on the web gives the body the second name. */
    bool is_second =
        !oa__zip_has(zip, "word/document.xml") && oa__zip_has(zip, "word/document2.xml");
    const char *body = is_second ? "word/document2.xml" : "word/document.xml";
    OA_AUTO(oa_value) related = NULL;
    OA_TRY(read_relationships(
        zip, is_second ? "word/_rels/document2.xml.rels" : "word/_rels/document.xml.rels", &related,
        err));
    __attribute__((cleanup(reading_clear)))
    reading self = {.layout = {out}, .docx = docx, .span = 1};
    OA_TRY(read_related(zip, related, "numbering", &self, err));
    OA_TRY(read_related(zip, related, "styles", &self, err));
    OA_TRY(read_related(zip, related, "header", &self, err));
    OA_TRY(read_part(zip, body, "document", &self, err));
    OA_TRY(read_related(zip, related, "footnotes", &self, err));
    OA_TRY(read_related(zip, related, "endnotes", &self, err));
    return read_related(zip, related, "footer", &self, err);
}
