/* Grows byte buffers, and reads files into them. Any part of the library that builds text calls it.
 * A buffer belongs to one thread at a time, and once an append has failed, later ones do nothing.
 */
#include "base/buffer.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FIRST_CAPACITY 128
#define READ_BYTES 16384

void oa__buffer_free(oa__buffer *buffer) {
    oa__free(buffer->bytes);
    *buffer = (oa__buffer){0};
}

static size_t most_bytes(const oa__buffer *buffer) {
    return buffer->max_bytes ? buffer->max_bytes : OA__BUFFER_MAX_BYTES;
}

static bool grow(oa__buffer *buffer, size_t more) {
    size_t most = most_bytes(buffer);
    buffer->is_full = more > most - buffer->length;
    if (buffer->is_full)
        return false;
    size_t needed = buffer->length + more + 1;
    if (needed < FIRST_CAPACITY)
        needed = FIRST_CAPACITY;
    if (OA__RESERVE(buffer->bytes, buffer->capacity, needed, NULL) != OA_OK)
        return false;
    if (buffer->capacity > most)
        buffer->capacity = most + 1;
    return true;
}

bool oa__buffer_grow(oa__buffer *buffer, size_t more) {
    buffer->failed = !grow(buffer, more);
    return !buffer->failed;
}

void oa__buffer_append_string(oa__buffer *buffer, const char *text) {
    oa__buffer_append(buffer, text, strlen(text));
}

void oa__buffer_vformat(oa__buffer *buffer, const char *format, va_list arguments) {
    char first_try[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(first_try, sizeof first_try, format, arguments);
    if (length < 0) {
        buffer->failed = true;
    } else if ((size_t)length < sizeof first_try) {
        oa__buffer_append(buffer, first_try, (size_t)length);
    } else {
        char *added = oa__buffer_extend(buffer, (size_t)length);
        if (added)
            (void)vsnprintf(added, (size_t)length + 1, format, again);
    }
    va_end(again);
}

void oa__buffer_format(oa__buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    oa__buffer_vformat(buffer, format, arguments);
    va_end(arguments);
}

void oa__buffer_truncate(oa__buffer *buffer, size_t length) {
    if (length < buffer->length) {
        buffer->length = length;
        buffer->bytes[length] = '\0';
    }
}

const char *oa__buffer_text(const oa__buffer *buffer) {
    return buffer->bytes ? buffer->bytes : "";
}

oa_status oa__buffer_check(const oa__buffer *buffer, oa_error **err) {
    if (buffer->is_full)
        return oa_fail(err, OA_ERR_LIMIT, "the text would be longer than %zu bytes",
                       most_bytes(buffer));
    return buffer->failed ? oa__nomem(err) : OA_OK;
}

oa_status oa__buffer_to_value(const oa__buffer *buffer, oa_value **out, oa_error **err) {
    *out = NULL;
    OA_TRY(oa__buffer_check(buffer, err));
    *out = oa_value_new_text(oa__buffer_text(buffer), buffer->length);
    return oa__made(*out, err);
}

static oa_status fail_to_read(const char *path, oa_error **err) {
    oa_status status = errno == ENOENT || errno == ENOTDIR ? OA_ERR_NOT_FOUND : OA_ERR_IO;
    return oa__fail_errno(err, status, errno, "cannot read %s", path);
}

static oa_status read_to_end(oa__buffer *buffer, int file, const char *path, size_t max_bytes,
                             oa_error **err) {
    char chunk[READ_BYTES];
    for (size_t total = 0; !buffer->failed;) {
        ssize_t count = read(file, chunk, sizeof chunk);
        if (count == 0)
            return OA_OK;
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return fail_to_read(path, err);
        total += (size_t)count;
        if (total > max_bytes)
            return oa_fail(err, OA_ERR_LIMIT, "%s is larger than %zu bytes", path, max_bytes);
        oa__buffer_append(buffer, chunk, (size_t)count);
    }
    return oa__nomem(err);
}

oa_status oa__buffer_read_file(oa__buffer *buffer, const char *path, size_t max_bytes,
                               oa_error **err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_to_read(path, err);
    size_t start = buffer->length;
    oa_status status = read_to_end(buffer, file, path, max_bytes, err);
    close(file);
    if (status != OA_OK)
        oa__buffer_truncate(buffer, start);
    return status;
}
