/* Finds a workbook's sheets, shared strings and styles by following its relationships, and has the
 * chosen sheet copied. table.c calls it for any zip archive, so it also says what the others are.
 * ECMA-376 is the format. */
#include "table/xlsx/workbook.h"

#include "base/memory.h"
#include "base/suggest.h"
#include "table/temp_file.h"

#include <string.h>
#include <strings.h>

enum {
    MAX_SHEETS = 10000
};

/* What a part says of other parts. */
typedef struct relationships {
    const char *owner;
    oa_value *sheets; /* from each worksheet's id to its part */
    oa_value *main, *strings, *styles;
} relationships;

typedef struct contents {
    oa__workbook *workbook;
    const relationships *links;
    oa_value *parts;   /* from each worksheet's name to its part */
    oa_value *visible; /* a list of names */
} contents;

static void relationships_clear(relationships *self) {
    oa_value_free(self->sheets);
    oa_value_free(self->main);
    oa_value_free(self->strings);
    oa_value_free(self->styles);
}

static void contents_clear(contents *self) {
    oa_value_free(self->parts);
    oa_value_free(self->visible);
}

static void workbook_clear(oa__workbook *self) {
    oa__zip_free(self->zip);
    if (self->file)
        fclose(self->file);
    oa__shared_strings_clear(&self->strings);
    oa__number_formats_clear(&self->formats);
}

bool oa__xml_is_true(const char *attribute) {
    return attribute && (!strcmp(attribute, "1") || !strcmp(attribute, "true"));
}

static int folder_length(const char *part) {
    return strrchr(part, '/') ? (int)(strrchr(part, '/') + 1 - part) : 0;
}

/* A target is absolute, or relative to its owner's folder. */
static oa_status resolve(const char *owner, const char *target, oa_value **out, oa_error **err) {
    OA__BUFFER(path);
    oa__buffer_format(&path, "%.*s%s", *target == '/' ? 0 : folder_length(owner), owner,
                      target + (*target == '/'));
    return oa__buffer_to_value(&path, out, err);
}

static oa_status too_many_sheets(oa_error **err) {
    return oa_fail(err, OA_ERR_LIMIT, "it has more than %d sheets", MAX_SHEETS);
}

static oa_status on_relationship(void *data, const char *name, const char **attributes,
                                 oa_error **err) {
    relationships *self = data;
    const char *id = oa__xml_attribute(attributes, "Id");
    const char *type = oa__xml_attribute(attributes, "Type");
    const char *target = oa__xml_attribute(attributes, "Target");
    if (strcmp(name, "Relationship") != 0 || !id || !type || !target)
        return OA_OK;
    type += folder_length(type);
    OA_AUTO(oa_value) part = NULL;
    OA_TRY(resolve(self->owner, target, &part, err));
    if (!strcmp(type, "worksheet"))
        return oa_value_count(self->sheets) < MAX_SHEETS
                   ? oa_value_set(&self->sheets, id, part, err)
                   : too_many_sheets(err);
    if (!self->main && !strcmp(type, "officeDocument"))
        self->main = OA_MOVE(part);
    else if (!self->strings && !strcmp(type, "sharedStrings"))
        self->strings = OA_MOVE(part);
    else if (!self->styles && !strcmp(type, "styles"))
        self->styles = OA_MOVE(part);
    return OA_OK;
}

static oa_status read_relationships(oa__zip *zip, const char *owner, relationships *out,
                                    oa_error **err) {
    int folder = folder_length(owner);
    OA__AUTO(char) part = oa__format("%.*s_rels/%s.rels", folder, owner, owner + folder);
    OA_TRY(oa__made(part, err));
    out->owner = owner;
    if (!oa__zip_has(zip, part))
        return OA_OK;
    return oa__zip_read_xml(zip, part, &(oa__xml_handlers){.start = on_relationship}, out, err);
}

/* A sheet that is a chart has no part among the worksheets. */
static oa_status add_sheet(contents *self, const char **attributes, oa_error **err) {
    const char *name = oa__xml_attribute(attributes, "name");
    const char *id = oa__xml_attribute(attributes, "id");
    const char *state = oa__xml_attribute(attributes, "state");
    const oa_value *part = id ? oa_value_get(self->links->sheets, id) : NULL;
    if (!name || !part || oa_value_get(self->parts, name))
        return OA_OK;
    if (oa_value_count(self->parts) == MAX_SHEETS)
        return too_many_sheets(err);
    OA_TRY(oa_value_set(&self->parts, name, part, err));
    if (state && strcmp(state, "visible") != 0)
        return OA_OK;
    return oa_value_append_take(&self->visible, OA_TEMP(oa_value_new_string(name)), err);
}

static oa_status on_content(void *data, const char *name, const char **attributes, oa_error **err) {
    contents *self = data;
    if (!strcmp(name, "workbookPr") && oa__xml_is_true(oa__xml_attribute(attributes, "date1904")))
        self->workbook->formats.counts_from_1904 = true;
    if (!strcmp(name, "calcPr") && oa__xml_is_true(oa__xml_attribute(attributes, "fullCalcOnLoad")))
        self->workbook->awaits_calculation = true;
    return strcmp(name, "sheet") ? OA_OK : add_sheet(self, attributes, err);
}

/* Excel too takes no account of case in a sheet's name. */
static oa_status choose_sheet(oa__table *file, const contents *found, const char *name,
                              oa_error **err) {
    const oa_value *chosen = name ? NULL : oa_value_at(found->visible, 0);
    for (size_t i = 0; i < oa_value_count(found->parts) && !chosen; i++)
        if (!name || !strcasecmp(oa_value_string(oa_value_key_at(found->parts, i)), name))
            chosen = oa_value_key_at(found->parts, i);
    if (!chosen)
        return oa_error_wrap(err, oa__fail_unknown("sheet", name, found->parts, err), "--sheet");
    file->sheet = oa_value_ref(chosen);
    for (size_t i = 0; i < oa_value_count(found->visible) && !name; i++)
        if (!oa_value_equal(oa_value_at(found->visible, i), chosen))
            OA_TRY(oa_value_append(&file->other_sheets, oa_value_at(found->visible, i), err));
    return OA_OK;
}

static oa_status refuse_archive(const oa__zip *zip, oa_error **err) {
    static const char *const kinds[][2] = {{"content.xml", "an OpenDocument file, such as .ods"},
                                           {"xl/workbook.bin", "a binary workbook (.xlsb)"},
                                           {"Index/Document.iwa", "a Numbers file"},
                                           {"word/document.xml", "a Word document"}};
    for (size_t i = 0; i < OA__COUNT(kinds); i++)
        if (oa__zip_has(zip, kinds[i][0]))
            return oa_fail(err, OA_ERR_INVALID,
                           "it is %s, which cannot be read as a table: save it as .xlsx or CSV",
                           kinds[i][1]);
    return oa_fail(err, OA_ERR_INVALID,
                   "it is a zip archive, and not a workbook with a sheet: unpack it first");
}

/* An archive is read from its end, which a pipe does not allow. */
static oa_status open_archive(oa__workbook *self, oa__table_source *source, oa_error **err) {
    OA_TRY(oa__temp_file_open(&self->file, err));
    while (source->length > 0) {
        if (fwrite(source->bytes, 1, source->length, self->file) != source->length)
            return oa__temp_file_failed(err);
        self->size += source->length;
        OA_TRY(oa__table_source_advance(source, source->length, err));
    }
    if (fflush(self->file))
        return oa__temp_file_failed(err);
    return oa__zip_open_file(self->file, &self->zip, err);
}

/* Some programs name these two parts although they have nothing to put in them. */
static oa_status read_lookups(oa__workbook *self, const relationships *links, oa_error **err) {
    const char *strings = oa_value_string(links->strings);
    const char *styles = oa_value_string(links->styles);
    if (strings && oa__zip_has(self->zip, strings))
        OA_TRY(oa__shared_strings_read(&self->strings, self->zip, strings, err));
    if (styles && oa__zip_has(self->zip, styles))
        OA_TRY(oa__number_formats_read(&self->formats, self->zip, styles, err));
    return OA_OK;
}

oa_status oa__workbook_copy(oa__table *file, oa__table_source *source, const char *name,
                            oa_error **err) {
    __attribute__((cleanup(workbook_clear))) oa__workbook self = {0};
    __attribute__((cleanup(relationships_clear))) relationships package = {0};
    __attribute__((cleanup(relationships_clear))) relationships links = {0};
    __attribute__((cleanup(contents_clear))) contents found = {&self, &links};
    OA_TRY(open_archive(&self, source, err));
    OA_TRY(read_relationships(self.zip, "", &package, err));
    const char *main = oa_value_string(package.main);
    if (main && !oa__table_has_extension(main, ".bin"))
        OA_TRY(read_relationships(self.zip, main, &links, err));
    if (links.sheets)
        OA_TRY(oa__zip_read_xml(self.zip, main, &(oa__xml_handlers){.start = on_content}, &found,
                                err));
    if (!found.parts)
        return refuse_archive(self.zip, err);
    OA_TRY(choose_sheet(file, &found, name, err));
    OA_TRY(read_lookups(&self, &links, err));
    return oa__sheet_copy(file, &self, oa_value_string(oa_value_find(found.parts, file->sheet)),
                          err);
}
