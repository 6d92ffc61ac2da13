/* A private copy of a row file, as UTF-8 with one kind of line ending. It can be read many times,
 * even if the original is a pipe or is edited meanwhile. */
#ifndef CLI_BATCH_TEXT_H
#define CLI_BATCH_TEXT_H

#include "command.h"

#define ROWS_MAX_ROW_BYTES ((size_t)16 << 20)

typedef struct text_place {
    off_t offset;
    int64_t line; /* how many lines come before it */
} text_place;

typedef struct row_text {
    FILE *file;
    text_place place;
    char *line; /* the last one read, with its newline and no byte order mark */
    size_t length, capacity;
} row_text;

/* `path` may be "-". `encoding` is iconv's name for it, or NULL for UTF-8. */
OA_CHECKED oa_status text_open(row_text *text, const char *path, const char *encoding,
                               oa_error **err);
void text_close(row_text *text);
/* `length` is 0 at the end. */
OA_CHECKED oa_status text_read_line(row_text *text, oa_error **err);
OA_CHECKED oa_status text_seek(row_text *text, text_place place, oa_error **err);

#endif
