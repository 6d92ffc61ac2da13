/* Reads and writes the file of a recording, for recording.c. It assumes that people edit the file
 * and keep it in version control, and that several processes may add to it at once. */
#include "graph/calls/recording.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/text_file.h"
#include "base/value/builders.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_BYTES ((size_t)1 << 30)

/* Reading. */

static oa_status check_line(const oa_value *line, oa_error **err) {
    static const char *const kinds[] = {"llm", "embedding", "rerank", "search", "tool", "tools"};
    static const char *const texts[] = {"run", "at", "order"};
    if (oa_value_kind(line) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "expected a recorded call, which is a JSON object");
    size_t kind = 0;
    while (kind < OA__COUNT(kinds) && !oa__field_is(line, "kind", kinds[kind]))
        kind++;
    if (kind == OA__COUNT(kinds))
        return oa_fail(err, OA_ERR_INVALID,
                       "a recorded call needs a \"kind\": llm, embedding, rerank, tool or tools");
    if (!oa_value_string(oa_value_get(line, "name")) || !oa_value_get(line, "request"))
        return oa_fail(err, OA_ERR_INVALID, "a recorded call needs a \"name\" and a \"request\"");
    const oa_value *error = oa__field(line, "error");
    if (error ? oa_value_kind(error) != OA_KIND_MAP : !oa_value_get(line, "reply"))
        return oa_fail(err, OA_ERR_INVALID,
                       "a recorded call needs a \"reply\", or an \"error\" that is an object");
    if (oa__field_is(line, "kind", "tools") &&
        oa_value_kind(oa_value_get(line, "reply")) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "the \"reply\" of a server's tools must be a list");
    for (size_t i = 0; i < OA__COUNT(texts); i++)
        if (oa__field(line, texts[i]) && !oa_value_string(oa__field(line, texts[i])))
            return oa_fail(err, OA_ERR_INVALID, "its \"%s\" must be a string", texts[i]);
    return OA_OK;
}

static oa_status read_line(const char *text, size_t length, oa_value **lines, oa_error **err) {
    if (strspn(text, " \t") >= length)
        return OA_OK;
    if (strncmp(text, "<<<<<<<", strlen("<<<<<<<")) == 0)
        return oa_fail(err, OA_ERR_INVALID, "a merge conflict is not resolved");
    OA_AUTO(oa_value) line = NULL;
    OA_TRY(oa_value_parse_json(text, length, &line, err));
    OA_TRY(check_line(line, err));
    return oa_value_append(lines, line, err);
}

oa_status oa__recording_read(const char *path, oa_value **out, oa_error **err) {
    OA__BUFFER(bytes);
    OA__BUFFER(text);
    OA_TRY(oa__buffer_read_file(&bytes, path, MAX_FILE_BYTES, err));
    oa_status status = oa__text_of_file(oa__buffer_text(&bytes), bytes.length, &text, err);
    if (status)
        return oa_error_wrap(err, status, "%s", path);
    oa__buffer_free(&bytes);
    OA_AUTO(oa_value) lines = oa_value_new_list();
    for (size_t at = 0, number = 1, length; at < text.length; at += length + 1, number++) {
        const char *end = memchr(text.bytes + at, '\n', text.length - at);
        length = end ? (size_t)(end - text.bytes) - at : text.length - at;
        status = read_line(text.bytes + at, length, &lines, err);
        if (status)
            return oa_error_wrap(err, status, "%s:%zu", path, number);
    }
    *out = OA_MOVE(lines);
    return OA_OK;
}

/* Merging. */

static const char *text_of(const oa_value *line, const char *key) {
    const char *text = oa_value_string(oa_value_get(line, key));
    return text ? text : "";
}

static oa_status place_as(oa_value **runs, const oa_value *line, const char *order,
                          oa_error **err) {
    oa_value *lines = oa_value_ref(oa_value_get(*runs, text_of(line, "run")));
    if (!lines)
        lines = oa_value_new_map();
    oa__map_put_ref(&lines, order, line);
    return oa_value_set_take(runs, text_of(line, "run"), &lines, err);
}

oa_status oa__recording_place(oa_value **runs, const oa_value *line, oa_error **err) {
    return place_as(runs, line, text_of(line, "order"), err);
}

/* Lines that a person wrote may have no order, or the same one. They all stay, as they stand. */
static oa_status keep_old_line(oa_value **runs, const oa_value *line, size_t index,
                               oa_error **err) {
    const char *order = text_of(line, "order");
    if (!oa_value_get(oa_value_get(*runs, text_of(line, "run")), order))
        return place_as(runs, line, order, err);
    OA__AUTO(char) unique = oa__format("%s %zu", order, index);
    OA_TRY(oa__made(unique, err));
    return place_as(runs, line, unique, err);
}

static oa_status merge(const char *path, const oa_value *collected, const oa_value *restarted,
                       oa_value **runs, oa_error **err) {
    OA_AUTO(oa_value) old = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__recording_read(path, &old, &failure);
    if (status && status != OA_ERR_NOT_FOUND)
        return oa__fail_again(err, failure);
    for (size_t i = 0; i < oa_value_count(old); i++)
        if (!oa_value_get(restarted, text_of(oa_value_at(old, i), "run")))
            OA_TRY(keep_old_line(runs, oa_value_at(old, i), i, err));
    for (size_t i = 0; i < oa_value_count(collected); i++)
        for (size_t k = 0; k < oa_value_count(oa_value_at(collected, i)); k++)
            OA_TRY(oa__recording_place(runs, oa_value_at(oa_value_at(collected, i), k), err));
    return OA_OK;
}

/* Writing. */

static int compare_keys(const void *left, const void *right) {
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* Writes the lines that are `depth` maps down, in the order of their keys, with 9 before 10. */
static oa_status write_sorted(oa__buffer *text, const oa_value *value, int depth, oa_error **err) {
    if (depth == 0) {
        oa__json_write(text, value, 0);
        oa__buffer_append_byte(text, '\n');
        return OA_OK;
    }
    size_t count = oa_value_count(value);
    OA__AUTO(const char *) keys = (const char **)oa__calloc(count + 1, sizeof *keys);
    OA_TRY(oa__made((const void *)keys, err));
    for (size_t i = 0; i < count; i++)
        keys[i] = oa_value_string(oa_value_key_at(value, i));
    qsort((void *)keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        OA_TRY(write_sorted(text, oa_value_get(value, keys[i]), depth - 1, err));
    return OA_OK;
}

static oa_status cannot_write(const char *path, oa_error **err) {
    return oa__fail_errno(err, OA_ERR_IO, errno, "cannot write \"%s\"", path);
}

static void close_descriptor(const int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
}

/* The file that a link leads to is the one to replace. */
static oa_status find_target(const char *path, char **target, char **folder, oa_error **err) {
    char real[PATH_MAX];
    *target = oa__strdup(realpath(path, real) ? real : path);
    OA__AUTO(char) copy = *target ? oa__strdup(*target) : NULL;
    *folder = copy ? oa__strdup(dirname(copy)) : NULL;
    return oa__made(*folder, err);
}

oa_status oa__recording_check_writable(const char *path, oa_error **err) {
    OA__AUTO(char) target = NULL;
    OA__AUTO(char) folder = NULL;
    OA_TRY(find_target(path, &target, &folder, err));
    struct stat facts;
    if (stat(target, &facts) == 0 && !S_ISREG(facts.st_mode))
        return oa_fail(err, OA_ERR_INVALID, "cannot write \"%s\": it is not a plain file", path);
    return access(folder, W_OK | X_OK) == 0 ? OA_OK : cannot_write(path, err);
}

static bool replace_file(const char *target, const char *temporary, const oa__buffer *text) {
    FILE *file = fopen(temporary, "we");
    if (!file)
        return false;
    struct stat old;
    bool written = (stat(target, &old) != 0 || fchmod(fileno(file), old.st_mode & 0777) == 0) &&
                   fwrite(oa__buffer_text(text), 1, text->length, file) == text->length &&
                   fflush(file) == 0 && fsync(fileno(file)) == 0;
    if (fclose(file) == 0 && written && rename(temporary, target) == 0)
        return true;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

oa_status oa__recording_write(const char *path, const oa_value *collected,
                              const oa_value *restarted, oa_error **err) {
    OA__AUTO(char) target = NULL;
    OA__AUTO(char) folder = NULL;
    OA_TRY(find_target(path, &target, &folder, err));
    /* The lock is the folder's, since the file is replaced and may not exist yet. */
    __attribute__((cleanup(close_descriptor))) int lock = open(folder, O_RDONLY | O_CLOEXEC);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) != 0)
        return cannot_write(path, err);
    OA_AUTO(oa_value) runs = NULL;
    OA_TRY(merge(path, collected, restarted, &runs, err));
    OA__BUFFER(text);
    text.max_bytes = MAX_FILE_BYTES;
    OA_TRY(write_sorted(&text, runs, 2, err));
    oa_status status = oa__buffer_check(&text, err);
    if (status)
        return oa_error_wrap(err, status, "cannot write \"%s\"", path);
    OA__AUTO(char) temporary = oa__format("%s.partial", target);
    OA_TRY(oa__made(temporary, err));
    return replace_file(target, temporary, &text) ? OA_OK : cannot_write(path, err);
}
