/* Reads the number formats of a workbook's styles, and turns numeric cells into text, for sheet.c.
 * Dates come out as in ISO 8601 and numbers in full, however the sheet shows them, since that
 * depends on its reader's locale and may drop digits. */
#include "table/xlsx/number_formats.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

enum {
    MAX_STYLES = 1000000,
    MAX_ZEROS = 30, /* beyond which a number keeps its exponent */
    DAYS_TO_1904 = 1462,
    FALSE_LEAP_DAY = 60, /* Excel has a 29 February 1900 */
    DAYS_TO_10000 = 2958466,
    MS_PER_DAY = OA__SECONDS_PER_DAY * 1000
};

static bool is_between(long number, long first, long last) {
    return number >= first && number <= last;
}

/* Those from 27 to 36 and from 50 on are East Asian and Thai. */
static oa__number_format built_in(long id) {
    bool is_duration = id == 46 || id == 79;
    bool is_time = is_between(id, 18, 21) || is_between(id, 32, 33) || is_between(id, 45, 47) ||
                   is_between(id, 75, 76) || is_between(id, 78, 80);
    bool is_either = is_between(id, 14, 22) || is_between(id, 27, 36) || is_between(id, 50, 58) ||
                     is_between(id, 71, 81);
    return (oa__number_format){is_either && !is_time, is_time || id == 22 || id == 77, is_duration};
}

/* The length of what begins here, if it is shown as it is or is a colour, a condition or a locale.
 */
static size_t literal_length(const char *code) {
    if (strchr("\\_*", *code))
        return code[1] ? 2 : 1;
    const char *end = *code == '"'   ? strchr(code + 1, '"')
                      : *code == '[' ? strchr(code, ']')
                                     : NULL;
    return end ? (size_t)(end + 1 - code) : 0;
}

/* An "m" is a minute beside hours or seconds, and otherwise a month. */
static oa__number_format parse_code(const char *code) {
    oa__number_format format = {0};
    size_t zeros = strspn(code, "0");
    if (!code[zeros] && zeros > 1 && zeros <= MAX_ZEROS)
        format.digits = (uint8_t)zeros;
    bool has_m = false;
    for (size_t length = 0; *code && *code != ';'; code += length ? length : 1) {
        length = literal_length(code);
        if (strchr("#0?", *code) && !format.has_date && !format.has_time)
            break; /* any letters that follow are a unit */
        if (*code == '[' && length > 2 && strspn(code + 1, "hHmMsS") == length - 2)
            format.is_duration = format.has_time = true;
        format.has_date |= !length && strchr("yYdD", *code);
        format.has_time |= !length && strchr("hHsS", *code);
        has_m |= !length && strchr("mM", *code);
    }
    format.has_date |= has_m && !format.has_time;
    return format;
}

typedef struct reading {
    oa__number_formats *formats;
    oa_value *codes; /* from each id of the workbook's own to its format, as the bytes of an int */
    bool is_in_codes, is_in_styles;
} reading;

static void reading_clear(reading *self) {
    oa_value_free(self->codes);
}

static oa_status add_code(reading *self, const char *id, const char *code, oa_error **err) {
    oa__number_format format = parse_code(code);
    int64_t bytes = 0;
    memcpy(&bytes, &format, sizeof format);
    return oa_value_set_take(&self->codes, id, OA_TEMP(oa_value_new_int(bytes)), err);
}

static oa_status add_style(reading *self, const char *id, oa_error **err) {
    oa__number_formats *formats = self->formats;
    OA_TRY(OA__RESERVE(formats->styles, formats->capacity, formats->count + 1, err));
    oa__number_format *format = &formats->styles[formats->count++];
    *format = built_in(strtol(id, NULL, 10));
    int64_t bytes = oa_value_int(oa_value_get(self->codes, id));
    if (oa_value_get(self->codes, id))
        memcpy(format, &bytes, sizeof *format);
    return OA_OK;
}

/* `<numFmt>` and `<xf>` also stand in other lists, which no cell refers to. */
static void note_list(reading *self, const char *name, bool is_open) {
    if (!strcmp(name, "numFmts"))
        self->is_in_codes = is_open;
    else if (!strcmp(name, "cellXfs"))
        self->is_in_styles = is_open;
}

static oa_status on_start(void *data, const char *name, const char **attributes, oa_error **err) {
    reading *self = data;
    const char *id = oa__xml_attribute(attributes, "numFmtId");
    const char *code = oa__xml_attribute(attributes, "formatCode");
    note_list(self, name, true);
    if (oa_value_count(self->codes) + self->formats->count > MAX_STYLES)
        return oa_fail(err, OA_ERR_LIMIT, "it has more than %d styles", MAX_STYLES);
    if (self->is_in_codes && id && code)
        return add_code(self, id, code, err);
    return self->is_in_styles && !strcmp(name, "xf") ? add_style(self, id ? id : "0", err) : OA_OK;
}

static oa_status on_end(void *data, const char *name, oa_error **err) {
    (void)err;
    note_list(data, name, false);
    return OA_OK;
}

oa_status oa__number_formats_read(oa__number_formats *formats, oa__zip *zip, const char *part,
                                  oa_error **err) {
    __attribute__((cleanup(reading_clear))) reading self = {formats};
    return oa__zip_read_xml(zip, part, &(oa__xml_handlers){on_start, on_end}, &self, err);
}

void oa__number_formats_clear(oa__number_formats *formats) {
    oa__free(formats->styles);
}

static void append_time(oa__buffer *out, int64_t ms) {
    oa__buffer_format(out, "%02" PRId64 ":%02" PRId64 ":%02" PRId64, ms / 3600000, ms / 60000 % 60,
                      ms / 1000 % 60);
    if (ms % 1000)
        oa__buffer_format(out, ".%03" PRId64, ms % 1000);
}

static void append_date(oa__buffer *out, double days, oa__number_format format, bool is_from_1904) {
    int64_t ms = llround(days * MS_PER_DAY);
    if (format.is_duration || (ms < MS_PER_DAY && !(format.has_date && is_from_1904))) {
        append_time(out, ms);
        return;
    }
    int64_t day = ms / MS_PER_DAY + (is_from_1904 ? DAYS_TO_1904 : 0);
    time_t seconds = (day + (day < FALSE_LEAP_DAY) - OA__XLSX_UNIX_DAY) * OA__SECONDS_PER_DAY;
    struct tm date;
    gmtime_r(&seconds, &date);
    oa__buffer_format(out, "%04d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
    if (format.has_time || ms % MS_PER_DAY) {
        oa__buffer_append_byte(out, 'T');
        append_time(out, ms % MS_PER_DAY);
    }
}

static void append_zeros(oa__buffer *out, long count) {
    for (long i = 0; i < count; i++)
        oa__buffer_append_byte(out, '0');
}

/* With no exponent, which would spoil a long id, and with no ".0". */
static void append_number(oa__buffer *out, double number) {
    if (number < 0)
        oa__buffer_append_byte(out, '-');
    size_t start = out->length;
    oa__text_append_float(out, fabs(number));
    if (out->failed)
        return;
    const char *text = out->bytes + start;
    const char *mark = strchr(text, 'e');
    long exponent = mark ? strtol(mark + 1, NULL, 10) : 0;
    if (!mark && !strcmp(out->bytes + out->length - 2, ".0"))
        oa__buffer_truncate(out, out->length - 2);
    if (!mark || labs(exponent) > MAX_ZEROS)
        return;
    char digits[MAX_ZEROS];
    int fraction = text[1] == '.' ? (int)(mark - text - 2) : 0;
    (void)snprintf(digits, sizeof digits, "%c%.*s", *text, fraction, text + 2);
    oa__buffer_truncate(out, start);
    oa__buffer_append_string(out, exponent < 0 ? "0." : "");
    append_zeros(out, -exponent - 1);
    oa__buffer_append_string(out, digits);
    append_zeros(out, exponent - fraction);
}

static double round_as_shown(double number) {
    char text[sizeof "-1.23456789012345e+308"];
    locale_t own = uselocale(oa__c_locale());
    (void)snprintf(text, sizeof text, "%.14e", number);
    uselocale(own);
    double rounded = number;
    return oa__text_parse_float(text, strlen(text), &rounded) ? rounded : number;
}

oa__cell_kind oa__number_formats_apply(const oa__number_formats *formats, size_t style,
                                       const char *stored, bool is_computed, oa__buffer *out) {
    oa__number_format format = style < formats->count ? formats->styles[style] : built_in(0);
    size_t length = strlen(stored);
    double number = 0;
    if (!oa__text_parse_float(stored, length, &number)) {
        oa__buffer_append_string(out, stored);
        return OA__CELL_TEXT;
    }
    if ((format.has_date || format.has_time) && number >= 0 && number < DAYS_TO_10000) {
        append_date(out, number, format, formats->counts_from_1904);
        return OA__CELL_DATE;
    }
    /* Some programs write an integer with more digits than a double has. */
    if (strspn(stored + (*stored == '-'), DIGITS) + (*stored == '-') < length) {
        append_number(out, is_computed ? round_as_shown(number) : number);
        return OA__CELL_NUMBER;
    }
    bool is_filled = *stored != '-' && length < format.digits;
    append_zeros(out, is_filled ? (long)(format.digits - length) : 0);
    oa__buffer_append_string(out, stored);
    return is_filled ? OA__CELL_TEXT : OA__CELL_NUMBER;
}
