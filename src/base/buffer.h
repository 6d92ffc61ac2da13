/* A growing byte buffer. It remembers a failed allocation, so a run of appends needs one check:
 *
 *     OA__BUFFER(text);
 *     oa__buffer_format(&text, "%d rows", count);
 *     return oa__buffer_to_value(&text, out, err);
 */
#ifndef OA_BASE_BUFFER_H
#define OA_BASE_BUFFER_H

#include <openarmature/value.h>

#include <stdarg.h>
#include <string.h>

/* Values share their parts, so the text of a small one can be of any length. */
#define OA__BUFFER_MAX_BYTES ((size_t)2 << 30)

typedef struct oa__buffer {
    char *bytes; /* NULL while empty; otherwise a NUL follows the last byte */
    size_t length;
    size_t capacity;
    size_t max_bytes; /* may be set while it is empty; 0: OA__BUFFER_MAX_BYTES */
    bool failed;
    bool is_full; /* it failed for that, and not for memory */
} oa__buffer;

/* Declares an empty buffer that is freed when it goes out of scope. */
#define OA__BUFFER(name) __attribute__((cleanup(oa__buffer_free))) oa__buffer name = {0}

/* Leaves the buffer empty and usable. */
void oa__buffer_free(oa__buffer *buffer);
void oa__buffer_append_string(oa__buffer *buffer, const char *text);
void oa__buffer_format(oa__buffer *buffer, const char *format, ...) OA_PRINTF(2, 3);
void oa__buffer_vformat(oa__buffer *buffer, const char *format, va_list arguments) OA_PRINTF(2, 0);
void oa__buffer_truncate(oa__buffer *buffer, size_t length);
/* The contents, never NULL. */
const char *oa__buffer_text(const oa__buffer *buffer);

/* Encoders append a few bytes at a time, so all but the growing is inline. */

/* Makes room for `more` bytes, or else fails the buffer. Only oa__buffer_extend() calls it. */
bool oa__buffer_grow(oa__buffer *buffer, size_t more);

/* Lengthens the buffer by `length` bytes for the caller to fill. NULL once it has failed. */
static inline char *oa__buffer_extend(oa__buffer *buffer, size_t length) {
    if (buffer->failed ||
        (length >= buffer->capacity - buffer->length && !oa__buffer_grow(buffer, length)))
        return NULL;
    char *added = buffer->bytes + buffer->length;
    buffer->length += length;
    added[length] = '\0';
    return added;
}

static inline void oa__buffer_append(oa__buffer *buffer, const void *bytes, size_t length) {
    char *added = length ? oa__buffer_extend(buffer, length) : NULL;
    if (added)
        memcpy(added, bytes, length);
}

static inline void oa__buffer_append_byte(oa__buffer *buffer, char byte) {
    char *added = oa__buffer_extend(buffer, 1);
    if (added)
        *added = byte;
}

/* OA_ERR_NOMEM or OA_ERR_LIMIT, if it has failed. */
OA_CHECKED oa_status oa__buffer_check(const oa__buffer *buffer, oa_error **err);
/* Checks the buffer and copies it into a string value. */
OA_CHECKED oa_status oa__buffer_to_value(const oa__buffer *buffer, oa_value **out, oa_error **err);
/* Appends a whole file. The error names the path: OA_ERR_NOT_FOUND, OA_ERR_LIMIT or OA_ERR_IO. */
OA_CHECKED oa_status oa__buffer_read_file(oa__buffer *buffer, const char *path, size_t max_bytes,
                                          oa_error **err);

#endif
