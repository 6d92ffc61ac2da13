/* What a workbook's numbers mean. A date is a count of days, which only its style tells apart. */
#ifndef OA_TABLE_XLSX_NUMBER_FORMATS_H
#define OA_TABLE_XLSX_NUMBER_FORMATS_H

#include "base/buffer.h"
#include "base/format/zip.h"
#include "table/table.h"

/* The day that a workbook counts 1970-01-01 as, unless it counts from 1904. */
#define OA__XLSX_UNIX_DAY 25569
#define OA__SECONDS_PER_DAY 86400

typedef struct oa__number_format {
    bool has_date, has_time, is_duration;
    uint8_t digits; /* to which zeros fill a whole number, as in a postal code; or 0 */
} oa__number_format;

typedef struct oa__number_formats {
    oa__number_format *styles;
    size_t count, capacity;
    bool counts_from_1904;
} oa__number_formats;

OA_CHECKED oa_status oa__number_formats_read(oa__number_formats *formats, oa__zip *zip,
                                             const char *part, oa_error **err);
void oa__number_formats_clear(oa__number_formats *formats);

/* Appends the text of a numeric cell, whose value is written as `stored`, and gives its kind.
 * A computed one is rounded to the 15 digits that Excel shows, so 0.1 + 0.2 is 0.3. */
oa__cell_kind oa__number_formats_apply(const oa__number_formats *formats, size_t style,
                                       const char *stored, bool is_computed, oa__buffer *out);

#endif
