/* A private copy of a table's file, as UTF-8 with one kind of line ending. It can be read many
 * times, even if the original is a pipe or is edited meanwhile. */
#ifndef OA_TABLE_TEXT_COPY_H
#define OA_TABLE_TEXT_COPY_H

#include <openarmature/value.h>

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
} oa__text_copy;

/* `path` may be "-". `encoding` is iconv's name for it, or NULL for UTF-8. A byte order mark
 * overrules it. */
OA_CHECKED oa_status oa__text_copy_open(oa__text_copy *text, const char *path, const char *encoding,
                                        oa_error **err);
void oa__text_copy_close(oa__text_copy *text);
/* `length` is 0 at the end. */
OA_CHECKED oa_status oa__text_copy_read_line(oa__text_copy *text, oa_error **err);
OA_CHECKED oa_status oa__text_copy_seek(oa__text_copy *text, oa__text_place place, oa_error **err);
/* Whether the line that was read last is the file's last, and had no line ending. */
bool oa__text_copy_ended_abruptly(const oa__text_copy *text);

#endif
