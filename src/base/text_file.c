/* Finds a file that must lie below a folder, and evens out how editors save text. Templates, prompt
 * folders and the pipeline loader call it. It assumes that nobody swaps links while it reads. */
#include "base/text_file.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static oa_status fail_to_find(const char *name, oa_error **err) {
    if (errno == ENOENT || errno == ENOTDIR)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no file \"%.120s\"", name);
    return oa_fail(err, OA_ERR_IO, "cannot read \"%.120s\": %s", name, strerror(errno));
}

oa_status oa__find_file_below(const char *root, const char *folder, const char *name,
                              oa_value **out, oa_error **err) {
    char real_root[PATH_MAX];
    char real[PATH_MAX];
    struct stat info;
    OA__AUTO(char) path = *name == '/' ? oa__strdup(name) : oa__format("%s/%s", folder, name);
    OA_TRY(oa__made(path, err));
    if (!realpath(root, real_root) || !realpath(path, real) || stat(real, &info) != 0)
        return fail_to_find(name, err);
    size_t length = strcmp(real_root, "/") ? strlen(real_root) : 0;
    if (strncmp(real, real_root, length) != 0 || (real[length] && real[length] != '/'))
        return oa_fail(err, OA_ERR_INVALID, "\"%.120s\" leads out of the folder %s", name,
                       real_root);
    /* Opening a pipe would wait for ever. */
    if (!S_ISREG(info.st_mode))
        return oa_fail(err, OA_ERR_INVALID, "\"%.120s\" is not a plain file", name);
    *out = oa_value_new_string(real + length + 1);
    return oa__made(*out, err);
}

oa_status oa__text_of_file(const char *bytes, size_t length, oa__buffer *out, oa_error **err) {
    size_t valid = strnlen(bytes, oa__utf8_valid_length(bytes, length));
    if (valid < length) {
        size_t line = 1;
        for (size_t i = 0; i < valid; i++)
            line += bytes[i] == '\n';
        return oa_fail(err, OA_ERR_INVALID, "line %zu is not UTF-8 text: save the file as UTF-8",
                       line);
    }
    for (size_t i = strncmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < length; i++)
        if (bytes[i] != '\r' || bytes[i + 1] != '\n')
            oa__buffer_append(out, bytes[i] == '\r' ? "\n" : bytes + i, 1);
    return oa__buffer_check(out, err);
}
