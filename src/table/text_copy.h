/* A private copy of a table's file, as UTF-8 with one kind of line ending. It can be read many
 * times, even if the original is a pipe or is edited meanwhile. */
#ifndef OA_TABLE_TEXT_COPY_H
#define OA_TABLE_TEXT_COPY_H

#include "table/source.h"

#include <sys/types.h>

#define OA__TABLE_MAX_ROW_BYTES ((size_t)16 << 20)
#define OA__BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct oa__text_place {
    off_t offset;
    int64_t line; /* how many lines come before it */
} oa__text_place;

typedef struct oa__text_copy {
    FILE *file;
    oa__text_place place;
    char *line; /* the last one read, with its newline and no byte order mark */
    size_t length;
    size_t longest_line; /* in bytes, without its newline */
    off_t end;           /* where reading stops, which its owner may move up */
    off_t size;
    bool lacked_last_newline, has_quotes;
    /* Such a text may be one line of any length, so it is to be read by bytes. */
    bool is_json_list;
} oa__text_copy;

/* Makes an empty copy. Fill it or write its lines, and then finish it. */
OA_CHECKED oa_status oa__text_copy_open(oa__text_copy *text, oa_error **err);
/* `encoding` is iconv's name for the source's, or NULL for UTF-8. A byte order mark overrules it.
 */
OA_CHECKED oa_status oa__text_copy_fill(oa__text_copy *text, oa__table_source *source,
                                        const char *encoding, oa_error **err);
/* Adds a line, which is given without its newline. `place` is then the copy's end. */
OA_CHECKED oa_status oa__text_copy_write_line(oa__text_copy *text, const char *line, size_t length,
                                              oa_error **err);
OA_CHECKED oa_status oa__text_copy_finish(oa__text_copy *text, oa_error **err);
void oa__text_copy_close(oa__text_copy *text);
/* `length` is 0 at the end. */
OA_CHECKED oa_status oa__text_copy_read_line(oa__text_copy *text, oa_error **err);
/* The same for the next that is not blank. Gives its first character, or NUL at the end. */
OA_CHECKED oa_status oa__text_copy_read_filled_line(oa__text_copy *text, char *first,
                                                    oa_error **err);
/* EOF at the end. */
int oa__text_copy_read_byte(oa__text_copy *text);
OA_CHECKED oa_status oa__text_copy_seek(oa__text_copy *text, oa__text_place place, oa_error **err);
/* Whether the line that was read last is the file's last, and had no line ending. */
bool oa__text_copy_ended_abruptly(const oa__text_copy *text);

/* Whether the text begins as a JSON list of objects does, as far as it goes. */
bool oa__starts_json_list(const char *text, size_t length);

#endif
