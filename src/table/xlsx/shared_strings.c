/* Reads a workbook's shared strings into temporary files, where sheet.c looks them up. They are
 * most of a sheet's text, so in memory they would grow with its rows. */
#include "table/xlsx/shared_strings.h"

#include "base/memory.h"
#include "base/text.h"
#include "table/temp_file.h"
#include "table/text_copy.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ESCAPE_BYTES = sizeof "_x0000_" - 1,
    HIGH_SURROGATES = 0xD800,
    LOW_SURROGATES = 0xDC00,
    SURROGATES_END = 0xE000
};

/* `<rPh>` has the pronunciation that is shown above Japanese text. */
void oa__rich_text_note(oa__rich_text *rich, const char *element, bool is_open) {
    if (!strcmp(element, "rPh"))
        rich->is_in_phonetics = is_open;
    else if (!strcmp(element, "t"))
        rich->is_in_text = is_open && !rich->is_in_phonetics;
}

oa_status oa__rich_text_add(oa__rich_text *rich, const char *text, size_t length, oa_error **err) {
    if (rich->is_in_text)
        oa__buffer_append(&rich->text, text, length);
    if (rich->text.length > OA__TABLE_MAX_ROW_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "a cell is longer than %zu MiB",
                       OA__TABLE_MAX_ROW_BYTES >> 20);
    return oa__buffer_check(&rich->text, err);
}

bool oa__xlsx_read_escape(const char *text, uint32_t *unit) {
    if (text[0] != '_' || text[1] != 'x' || strspn(text + 2, "0123456789abcdefABCDEF") != 4 ||
        text[ESCAPE_BYTES - 1] != '_')
        return false;
    *unit = (uint32_t)strtoul(text + 2, NULL, 16);
    return true;
}

/* Moves past one escape, or the two of a surrogate pair. */
static uint32_t read_code_point(const char **text, uint32_t unit) {
    uint32_t low = 0;
    *text += ESCAPE_BYTES;
    if (unit < HIGH_SURROGATES || unit >= SURROGATES_END)
        return unit;
    if (unit >= LOW_SURROGATES || !oa__xlsx_read_escape(*text, &low) || low < LOW_SURROGATES ||
        low >= SURROGATES_END)
        return 0xFFFD;
    *text += ESCAPE_BYTES;
    return 0x10000 + ((unit - HIGH_SURROGATES) << 10) + (low - LOW_SURROGATES);
}

void oa__xlsx_unescape(oa__buffer *out, const char *text) {
    while (*text) {
        uint32_t unit = 0;
        if (oa__xlsx_read_escape(text, &unit)) {
            oa__utf8_append(out, read_code_point(&text, unit));
        } else {
            size_t length = 1 + strcspn(text + 1, "_");
            oa__buffer_append(out, text, length);
            text += length;
        }
    }
}

typedef struct reading {
    oa__shared_strings *strings;
    oa__rich_text rich;
    oa__buffer plain;
} reading;

static void reading_clear(reading *self) {
    oa__buffer_free(&self->rich.text);
    oa__buffer_free(&self->plain);
}

/* `ends` begins with a 0, so each text lies between two neighbours there. */
static oa_status write_end(oa__shared_strings *strings, oa_error **err) {
    size_t count = fwrite(&strings->size, sizeof strings->size, 1, strings->ends);
    return count == 1 && !ferror(strings->texts) ? OA_OK : oa__temp_file_failed(err);
}

static oa_status on_start(void *data, const char *name, const char **attributes, oa_error **err) {
    (void)attributes, (void)err;
    oa__rich_text_note(&((reading *)data)->rich, name, true);
    return OA_OK;
}

static oa_status on_text(void *data, const char *text, size_t length, oa_error **err) {
    return oa__rich_text_add(&((reading *)data)->rich, text, length, err);
}

static oa_status on_end(void *data, const char *name, oa_error **err) {
    reading *self = data;
    oa__rich_text_note(&self->rich, name, false);
    if (strcmp(name, "si") != 0)
        return OA_OK;
    oa__buffer_truncate(&self->plain, 0);
    oa__xlsx_unescape(&self->plain, oa__buffer_text(&self->rich.text));
    oa__buffer_truncate(&self->rich.text, 0);
    OA_TRY(oa__buffer_check(&self->plain, err));
    self->strings->size +=
        fwrite(oa__buffer_text(&self->plain), 1, self->plain.length, self->strings->texts);
    self->strings->count++;
    return write_end(self->strings, err);
}

oa_status oa__shared_strings_read(oa__shared_strings *strings, oa__zip *zip, const char *part,
                                  oa_error **err) {
    __attribute__((cleanup(reading_clear))) reading self = {strings};
    OA_TRY(oa__temp_file_open(&strings->texts, err));
    OA_TRY(oa__temp_file_open(&strings->ends, err));
    OA_TRY(write_end(strings, err));
    OA_TRY(oa__zip_read_xml(zip, part, &(oa__xml_handlers){on_start, on_end, on_text}, &self, err));
    return fflush(strings->texts) || fflush(strings->ends) ? oa__temp_file_failed(err) : OA_OK;
}

static oa_status read_at(FILE *file, uint64_t offset, void *bytes, size_t length, oa_error **err) {
    ssize_t count = pread(fileno(file), bytes, length, (off_t)offset);
    return count == (ssize_t)length ? OA_OK : oa__temp_file_failed(err);
}

oa_status oa__shared_strings_get(const oa__shared_strings *strings, uint64_t index, oa__buffer *out,
                                 oa_error **err) {
    uint64_t bounds[2];
    OA_TRY(read_at(strings->ends, index * sizeof *bounds, bounds, sizeof bounds, err));
    size_t length = (size_t)(bounds[1] - bounds[0]);
    char *room = oa__buffer_extend(out, length);
    return room ? read_at(strings->texts, bounds[0], room, length, err)
                : oa__buffer_check(out, err);
}

void oa__shared_strings_clear(oa__shared_strings *strings) {
    if (strings->texts)
        fclose(strings->texts);
    if (strings->ends)
        fclose(strings->ends);
}
